"""`packbench pack`"""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from packbench.api import arguments
from packbench.api.isolated import solve_isolated
from packbench.benchmarks.instances.cases import Reading
from packbench.cli import options
from packbench.cli.console import INTERRUPTED, NO, progress, say, show, write_json, write_line
from packbench.cli.options import flag, option
from packbench.cli.table_options import ItemsAndBins, wording_for
from packbench.core.errors import InputError, quoted, some_of
from packbench.core.instance import Instance
from packbench.core.intake import MAX_PODS
from packbench.core.result import Result
from packbench.formats import number_list
from packbench.formats.new_file import refuse_existing, save_bytes
from packbench.formats.packing_table import (
    commonest,
    headline,
    left_out,
    node_table,
    pattern_records,
    pod_records,
    resource_table,
)
from packbench.formats.table import Format, write_records
from packbench.formats.text import Source
from packbench.formats.wording import Wording
from packbench.runtime.context import Context

EXAMPLE = """\
Pack six pods onto the fewest nodes of size 4:
  packbench pack 3 3 3 2 2 1 --capacity 4
"""

_SHOWN_PATTERNS = 1000
_SHOWN_IN_A_TERMINAL = 100
# Numbers and separators, perhaps with a suffix such as Gi.
_SIZES = re.compile(r"[-+]?[\d.][\d.,;/ eE+-]*(?:[a-zA-Z]{1,3}(?:[,; ].*)?)?")


def pack(
    inputs: Annotated[
        list[str],
        options.argument(
            "INPUT",
            f"One file of pods, - for standard input, or the sizes themselves. {options.TABLES}",
        ),
    ],
    strategy: Annotated[
        str | None, options.strategy("NAME", "The one strategy that packs, such as ffd.", "exact")
    ] = None,
    capacity: options.Capacity = None,
    nodes: options.Nodes = None,
    resources: options.Resources = None,
    maximize: options.Maximize = None,
    max_pods: options.MaxPods = None,
    input_format: options.InputFormat = None,
    name: Annotated[
        str | None,
        option("NAME", "The instance to pack, if the file holds several.", flags=["--instance"]),
    ] = None,
    time_limit: Annotated[
        float | None,
        option("SECONDS", "Stop after this long, and show the best packing found.", 60),
    ] = None,
    seed: Annotated[int | None, options.seed("for --shuffle and for the strategy.")] = None,
    shuffle: Annotated[bool, flag("--shuffle", "Let the pods arrive in a random order.")] = False,
    plugin: Annotated[list[Path] | None, options.plugin("Choose one with -s.")] = None,
    priority: Annotated[list[str] | None, options.priority("Pack with")] = None,
    heuristic: Annotated[list[str] | None, options.heuristic("Pack with")] = None,
    items_and_bins: ItemsAndBins = False,
    style: Annotated[
        Format,
        options.style(
            "Print the nodes as a table, each pod's node as CSV, or the solution that `verify` "
            "reads as JSON."
        ),
    ] = Format.TABLE,
    show_all: Annotated[bool, flag("--all", "Show every row of a long table.")] = False,
    draw: Annotated[
        Path | None, option("FILE", "Also draw the packing in a new .svg or .png file.")
    ] = None,
) -> None:
    """Pack one instance and show the nodes.

    It exits 1 if it finds no packing.
    """
    arguments.load_plugins(plugin)
    functions = arguments.load_functions(priority, heuristic)
    named = [] if strategy is None else [strategy]
    chosen, *others = arguments.with_added(functions, named) or ["exact"]
    if others or "," in str(chosen):
        raise InputError("`pack` takes one strategy. `packbench run` compares several.")
    if draw is not None:
        if draw.suffix.lower() not in (".svg", ".png"):
            raise InputError(f"{draw}: --draw takes a file that ends in .svg or .png.")
        refuse_existing(draw)
    instance = one_instance(
        inputs, options.reading(capacity, nodes, resources, maximize, input_format, max_pods), name
    )
    with progress(None) as update:
        result = solve_isolated(
            instance,
            chosen,
            time_limit,
            seed or 0,
            shuffle=shuffle,
            on_progress=lambda context: update(0, _bounds(context)),
        )
    wording = wording_for(items_and_bins)
    _print(instance, result, style, show_all, wording)
    if draw is not None:
        _draw(result, draw, wording)
    if result.stop_reason == "interrupted":
        raise typer.Exit(INTERRUPTED)
    if result.nodes is None:
        raise typer.Exit(NO)


def _draw(result: Result, path: Path, wording: Wording) -> None:
    if result.nodes is None:
        say("There is no packing, so nothing was drawn.")
        return
    # Matplotlib is slow to import.
    from packbench.formats.packing_picture import pattern_picture

    save_bytes(path, pattern_picture(result, path.suffix.lower().removeprefix("."), wording))
    say(f"Saved in {path}")


def _bounds(context: Context) -> str:
    shown = context.instance.shown_objective
    best = "none yet" if context.best is None else shown(context.best.objective)
    return f"bound {shown(context.lower_bound)}, best packing {best}"


def one_instance(inputs: list[str], reading: Reading, name: str | None) -> Instance:
    """Read the instance that the arguments give: a list of sizes, or one in a file."""
    for text in inputs:
        if re.match(r"--?[A-Za-z]", text):
            raise InputError(f"There is no option {quoted(text)}. See --help.")
    is_sizes = _SIZES.fullmatch(inputs[0])
    if len(inputs) > 1 and Path(inputs[0]).is_file() and not is_sizes:
        raise InputError("Give one file. `packbench run` takes several.")
    if len(inputs) > 1 or (is_sizes and not Path(inputs[0]).exists()):
        if not reading.has_nodes:
            raise InputError("Sizes on the command line need --capacity.")
        source = Source("The sizes given", "sizes", "\t".join(inputs), has_lines=False)
        return number_list.read(reading.request(source))[0]
    instances = reading.read(inputs[0])
    matching = [instance for instance in instances if name in (None, instance.name)]
    if len(matching) != 1:
        names = some_of([instance.name for instance in instances], 3)
        raise InputError(
            f"{inputs[0]}: the file holds {len(instances)} instances ({names}). "
            "Choose one with --instance NAME, or use `packbench run`."
        )
    return matching[0]


def _print(
    instance: Instance, result: Result, style: Format, show_all: bool, wording: Wording
) -> None:
    if style is Format.JSON:
        write_json(result.to_dict())
    if result.nodes is None:
        say(f"{result.status.capitalize()}: {result.message}")
    elif style is Format.CSV and instance.pods > MAX_PODS:
        say(f"There are more than {MAX_PODS:,} pods, so the rows list patterns.")
        write_records(pattern_records(instance, result), style, sys.stdout)
    elif style is Format.CSV:
        write_records(pod_records(instance, result), style, sys.stdout)
    elif style is not Format.JSON:
        _print_tables(instance, result, style, show_all, wording)


def _print_tables(
    instance: Instance, result: Result, style: Format, show_all: bool, wording: Wording
) -> None:
    patterns = len(result.patterns or [])
    most = _SHOWN_IN_A_TERMINAL if sys.stdout.isatty() else _SHOWN_PATTERNS
    shown = patterns if show_all else min(patterns, most)
    show(node_table(instance, result, style, shown), style, wording)
    if shown < patterns:
        nodes = sum(pattern.copies for pattern in commonest(result, shown))
        sys.stdout.flush()
        say(
            f"The {shown:,} commonest of {patterns:,} patterns are shown, with {nodes:,} of the "
            f"{result.nodes:,} {wording('nodes')}. --all shows the rest."
        )
    if len(instance.resources) > 1:
        write_line()
        show(resource_table(instance, result), style, wording)
    if style is Format.TABLE:
        if missing := left_out(instance, result):
            write_line()
            write_line(f"Left out: {', '.join(missing)}")
        write_line()
        write_line(headline(instance, result, wording))
