"""`packbench run`"""

import shlex
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import typer

from packbench.api.compare import benchmark_of
from packbench.benchmarks.analysis.excess import ExcessByFamily
from packbench.benchmarks.analysis.summary import Summary, instance_table
from packbench.benchmarks.experiment.audit import Tally
from packbench.benchmarks.experiment.instance_run import InstanceOutcome
from packbench.benchmarks.experiment.rows import Row
from packbench.benchmarks.experiment.runner import Runner
from packbench.benchmarks.experiment.validation import Problems
from packbench.benchmarks.instances.suite import MOST_REPEATS
from packbench.cli import options
from packbench.cli.console import INTERRUPTED, NO, say, show, write_line
from packbench.cli.experiments import caller, show_excess
from packbench.cli.options import flag, option
from packbench.cli.table_options import ItemsAndBins, Metric, wording_for
from packbench.core.errors import InputError, counted
from packbench.core.numbers import exact, read_number
from packbench.formats.table import Format, write_records
from packbench.formats.wording import Wording

EXAMPLE = """\
Compare three heuristics with the optimum on their known worst cases:
  packbench run worst-cases -s ffd,best-fit,next-fit
"""


def run(
    targets: Annotated[
        list[str] | None,
        options.argument(
            "[INPUT]...",
            "Suites, instance files or folders of them. `packbench list suites` names the "
            "built-in suites.  [default: the suite `default`]",
        ),
    ] = None,
    strategy: Annotated[
        list[str] | None,
        options.strategy(
            "NAMES",
            "The strategies to compare, such as ffd,next-k-fit:k=3.",
            "the suite's own, or for files ffd, first-fit, best-fit, next-fit and exact",
        ),
    ] = None,
    capacity: options.Capacity = None,
    nodes: options.Nodes = None,
    resources: options.Resources = None,
    maximize: options.Maximize = None,
    max_pods: options.MaxPods = None,
    input_format: options.InputFormat = None,
    time_limit: Annotated[
        float | None,
        option("SECONDS", "The time for each strategy on each instance.", "the suite's own, or 60"),
    ] = None,
    seed: Annotated[
        int | None,
        options.seed(
            "for generated instances, arrival orders and strategies.", "the suite's own, or 0"
        ),
    ] = None,
    shuffle: Annotated[
        bool, flag("--shuffle", "Put the pods of each instance in one random arrival order.")
    ] = False,
    orders: Annotated[
        int | None,
        options.count("Repeat each instance in N random arrival orders.", MOST_REPEATS, 0),
    ] = None,
    repeats: Annotated[
        int | None, options.count("Repeat each strategy with N seeds.", MOST_REPEATS)
    ] = None,
    plugin: Annotated[
        list[Path] | None, options.plugin("Without -s, they join the comparison.")
    ] = None,
    priority: Annotated[list[str] | None, options.priority("Add to the comparison")] = None,
    heuristic: Annotated[list[str] | None, options.heuristic("Add to the comparison")] = None,
    profile: Annotated[str | None, options.profile("Add a strategy that follows")] = None,
    call_extenders: options.CallExtenders = False,
    jobs: Annotated[str, options.jobs("Solve instances")] = "1",
    scheduler: Annotated[
        str | None,
        options.scheduler("Solve the instances"),
    ] = None,
    per_instance: Annotated[
        bool, flag("--per-instance", "List each instance in place of the totals by family.")
    ] = False,
    max_ratio: Annotated[
        str | None,
        option(
            "RATIO",
            "Exit 1 unless every ratio to the optimum is proved to be at most this, such as 11/9.",
        ),
    ] = None,
    certify: Annotated[
        bool, flag("--certify", "Save and verify the proof of each optimum and bound.")
    ] = False,
    out: Annotated[
        Path | None,
        options.results_folder(
            "Save the rows here. Rows that the folder already holds are not computed again."
        ),
    ] = None,
    metric: Annotated[
        Metric,
        typer.Option(
            case_sensitive=False,
            help="Show the ratio to the optimum, or the percent excess over the volume bound, for "
            "which no optimum is sought.",
        ),
    ] = Metric.RATIO,
    items_and_bins: ItemsAndBins = False,
    style: Annotated[
        Format, options.style("Print the summary as a table, or every row as JSON or CSV.")
    ] = Format.TABLE,
) -> None:
    """Compare strategies with the optimum on many instances.

    It exits 1 if a strategy fails, breaches its guarantee or exceeds --max-ratio.
    """
    by_excess = metric is Metric.EXCESS
    if by_excess and maximize:
        raise InputError("--maximize has no volume bound, so it cannot go with --metric excess.")
    runner = Runner(caller(), jobs, scheduler, out)
    printer = _Printer(_ratio(max_ratio), by_excess, wording_for(items_and_bins))
    benchmark = benchmark_of(
        targets or [],
        options.reading(capacity, nodes, resources, maximize, input_format, max_pods),
        strategy=strategy,
        plugin=plugin,
        priority=priority,
        heuristic=heuristic,
        profile=profile,
        call_extenders=call_extenders,
        time_limit=time_limit,
        seed=seed,
        shuffle=shuffle,
        orders=orders,
        repeats=repeats,
        certify=certify,
        # The excess needs no optimum, but a limit on the ratio and a certificate do.
        optimum=not by_excess or max_ratio is not None or certify,
    )
    with closing(runner.run(benchmark)) as outcomes:
        printer.show(outcomes, style, per_instance)
    printer.conclude(runner.folder, certify)


def _ratio(text: str | None) -> Fraction | None:
    try:
        return None if text is None else exact(read_number(text))
    except InputError as error:
        raise InputError(f"--max-ratio: {error}") from None


class _Printer:
    """Prints a run's rows as they come, and its verdict at the end."""

    def __init__(self, max_ratio: Fraction | None, by_excess: bool, wording: Wording) -> None:
        self._summary = Summary()
        self._excess = ExcessByFamily() if by_excess else None
        self._wording = wording
        self._problems = Problems(max_ratio)
        self._tally = Tally()
        self._reused = 0
        self._interrupted = False

    def show(self, outcomes: Iterator[InstanceOutcome], style: Format, per_instance: bool) -> None:
        rows = self._counted_rows(outcomes)
        if self._excess is not None and not per_instance:
            deque(rows, maxlen=0)
            show_excess(self._excess, style)
        elif style in (Format.JSON, Format.CSV):
            write_records(rows, style, sys.stdout)
        elif per_instance:
            show(instance_table(rows, self._excess is not None), style, self._wording)
        else:
            deque(rows, maxlen=0)
            show(self._summary.table(), style, self._wording)
            if (by_resource := self._summary.resource_table()).rows:
                write_line()
                show(by_resource, style)

    def _counted_rows(self, outcomes: Iterator[InstanceOutcome]) -> Iterator[Row]:
        """Yield each row, and add it to the totals. Ctrl-C ends the rows early."""
        try:
            for outcome in outcomes:
                self._summary.add(outcome.rows)
                if self._excess is not None:
                    self._excess.add(outcome.rows)
                self._problems.add(outcome.rows, outcome.breaches)
                self._reused += outcome.reused
                if outcome.audit is not None:
                    self._tally.add(outcome.audit)
                yield from outcome.rows
        except KeyboardInterrupt:
            self._interrupted = True

    def conclude(self, folder: Path | None, is_certified: bool) -> None:
        """Print the notes and the verdict, and exit with the code for it."""
        sys.stdout.flush()
        notes = self._summary.notes()
        if self._excess is not None:
            notes = self._excess.notes()
        for line in [*notes, *self._problems.lines()]:
            say(line)
        verdict = "" if self._problems.count else " No guarantee or bound was breached."
        stopped = "Interrupted after " if self._interrupted else ""
        say(f"{stopped}{counted(self._summary.instances, 'instance')}.{verdict}")
        for line in self._tally.lines() if is_certified else []:
            say(line)
        reused = f" ({self._reused:,} rows were there already)" if self._reused else ""
        say(f"Saved in {folder}{reused}")
        if is_certified:
            say(f"To check it all again: packbench verify {shlex.quote(str(folder))}")
        if self._interrupted or self._problems.count or self._tally.failed:
            raise typer.Exit(INTERRUPTED if self._interrupted else NO)
