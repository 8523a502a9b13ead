"""`packbench report`"""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from packbench.benchmarks.analysis.changes import Change
from packbench.benchmarks.analysis.selection import selected
from packbench.benchmarks.experiment.saved import SavedRun
from packbench.benchmarks.planning.result import Plan
from packbench.benchmarks.report import tables
from packbench.benchmarks.report.findings import Findings
from packbench.benchmarks.report.loading import Results, changes_between, load_pair, load_results
from packbench.benchmarks.simulation.result import Simulation
from packbench.cli import options
from packbench.cli.console import progress, say, show, write_json, write_line
from packbench.cli.experiments import show_excess, show_results
from packbench.cli.options import option
from packbench.cli.table_options import ItemsAndBins, Metric, wording_for
from packbench.core.errors import InputError, counted
from packbench.formats.table import Format, write_records

EXAMPLE = """\
Save a run, rank its strategies and write a page with plots:
  packbench run worst-cases -s ffd,best-fit --out study
  packbench report study --out report.html
"""

_LISTED_CHANGES = 40


def report(
    results: Annotated[
        Path, options.argument("RESULTS", "A folder that `run`, `plan` or `simulate` saved.")
    ],
    newer: Annotated[
        Path | None,
        options.argument("[NEWER]", "A second folder, to list what got better and what got worse."),
    ] = None,
    out: Annotated[
        Path | None, option("FILE", "Also write the report as one HTML page that works offline.")
    ] = None,
    figures: Annotated[
        Path | None,
        option("FOLDER", "Also write the plots as SVG and PDF files, and the tables as LaTeX."),
    ] = None,
    strategy: Annotated[
        list[str] | None,
        options.strategy(
            "NAMES", "Report only on these strategies of a run, such as ffd,best-fit.", "all"
        ),
    ] = None,
    family: Annotated[
        list[str] | None,
        option(
            "NAMES",
            "Report only on these families of a run's instances, with commas between them.",
            "all",
        ),
    ] = None,
    metric: Annotated[
        Metric,
        typer.Option(
            case_sensitive=False,
            help="Rank by the ratio to the optimum, or show the percent excess over the volume "
            "bound for each family.",
        ),
    ] = Metric.RATIO,
    items_and_bins: ItemsAndBins = False,
    style: Annotated[
        Format,
        options.style("Print the ranking or the changes as a table, or as JSON or CSV records."),
    ] = Format.TABLE,
) -> None:
    """Rank and draw saved results, or compare two folders."""
    by_excess = metric is Metric.EXCESS
    if newer is not None and (out or figures or by_excess):
        raise InputError("--out, --figures and --metric take one folder of results, not two.")
    loaded: Sequence[Results] = load_pair(results, newer) if newer else [load_results(results)]
    runs = [one for one in loaded if isinstance(one, SavedRun)]
    if not runs and (strategy or family or by_excess or items_and_bins):
        raise InputError(
            f"{results}: --strategy, --family, --metric and --items-and-bins are for the results "
            "of `run`, and these are of `plan` or `simulate`."
        )
    if strategy or family:
        loaded = selected(runs, strategy or [], family or [])
    if newer is not None:
        _show_changes(changes_between(*loaded), style)
    elif isinstance(saved := loaded[0], SavedRun):
        found = Findings(saved, by_excess, wording_for(items_and_bins))
        _write(found, len(saved.rows), out, figures)
        _show_findings(found, style)
    else:
        _write(saved, len(saved.rows), out, figures)
        show_results(saved, style)


def _write(
    results: Findings | Plan | Simulation, rows: int, out: Path | None, figures: Path | None
) -> None:
    if out is None and figures is None:
        return
    # Matplotlib is slow to import.
    from packbench.benchmarks.report.page import page_path, report_of

    page = None if out is None else page_path(out)
    say(f"Drawing the report of {counted(rows, 'row')}.")
    with progress(None) as update:
        update(0, "Making the tables and plots.")
        report_of(results).write(page, figures, partial(update, 0))
    for path in filter(None, (page, figures)):
        say(f"Saved in {path}")


def _show_findings(found: Findings, style: Format) -> None:
    if style is Format.TABLE:
        write_line(found.verdict)
        write_line()
    if found.by_excess:
        show_excess(found.excess, style)
        notes = [*found.excess.notes(), *tables.caveats(found.saved, found.wording)]
    else:
        _show_ranking(found, style)
        notes = found.caveats
    sys.stdout.flush()
    for note in notes:
        say(note)


def _show_ranking(found: Findings, style: Format) -> None:
    ranking = list(map(asdict, found.ranked))
    if style is Format.JSON:
        write_json({"ranking": ranking, "pairs": list(map(asdict, found.pairs))})
    elif style is Format.CSV:
        write_records(ranking, style, sys.stdout)
    else:
        show(tables.ranking_table(found.ranked), style)
        if found.pairs:
            write_line()
            show(tables.pair_table(found.pairs), style)


def _show_changes(found: list[Change], style: Format) -> None:
    if style in (Format.JSON, Format.CSV):
        write_records(map(asdict, found), style, sys.stdout)
        return
    show(tables.change_summary(found), style)
    moved = [
        change
        for direction in ("worse", "better")
        for change in found
        if change.change == direction
    ]
    write_line()
    if moved:
        show(tables.change_list(moved[:_LISTED_CHANGES]), style)
    elif any(change.change == "same" for change in found):
        write_line("Nothing got better or worse.")
    else:
        write_line("The two folders have no strategy and instance in common.")
    if len(moved) > _LISTED_CHANGES:
        say(f"... and {len(moved) - _LISTED_CHANGES:,} more. --format csv lists them all.")
