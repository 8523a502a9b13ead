"""`packbench hunt`"""

from pathlib import Path
from typing import Annotated

from packbench.api import arguments
from packbench.api import hunt as api
from packbench.benchmarks.experiment.store import new_folder
from packbench.benchmarks.hunt.result import HuntResult, save_instance
from packbench.cli import options
from packbench.cli.console import progress, say, show, write_line, write_record
from packbench.cli.options import flag, option
from packbench.core.errors import InputError, counted, some_of
from packbench.formats.packing_table import node_table
from packbench.formats.table import Format

EXAMPLE = """\
Find pods that fit 2 nodes, and for which first-fit decreasing needs 3:
  packbench hunt ffd --optimum 2
"""


def hunt(
    strategy: Annotated[
        str | None,
        options.argument(
            "[STRATEGY]", "The strategy to break, unless --priority or --heuristic gives it."
        ),
    ] = None,
    optimum: Annotated[
        int | None,
        options.count(
            "Try only instances whose optimum is N nodes. Otherwise it is from 1 to 10.",
            api.MAX_OPTIMUM,
        ),
    ] = None,
    against: Annotated[
        str | None, option("NAME", "Measure against this strategy in place of the optimum.")
    ] = None,
    capacity: Annotated[
        int | None,
        option("N", "Give every instance this capacity, such as 150. Otherwise it varies."),
    ] = None,
    min_size: Annotated[
        int | None, option("N", "Try no smaller pod. This needs --capacity.")
    ] = None,
    max_size: Annotated[
        int | None, option("N", "Try no larger pod. This needs --capacity.")
    ] = None,
    resources: Annotated[int, options.count("Give each pod N resources.", api.MAX_RESOURCES)] = 1,
    max_pods: Annotated[
        int | None,
        options.count("Allow at most N pods on a node in every instance.", api.MAX_PODS_ON_A_NODE),
    ] = None,
    conflicts: Annotated[
        bool, flag("--conflicts", "Also vary which pods may not share a node.")
    ] = False,
    time_limit: Annotated[
        float | None,
        option(
            "SECONDS",
            "The time for the whole hunt. It ends early if it meets the strategy's guarantee.",
            60,
        ),
    ] = None,
    seed: Annotated[int | None, options.seed("for the search and the strategies.")] = None,
    plugin: Annotated[
        list[Path] | None, options.plugin("Name one as STRATEGY or in --against.")
    ] = None,
    priority: Annotated[list[str] | None, options.priority("Break, or name in --against,")] = None,
    heuristic: Annotated[
        list[str] | None, options.heuristic("Break, or name in --against,")
    ] = None,
    out: Annotated[
        Path | None,
        option("FILE", "Save the worst instance in this new JSON file.", options.NEW_FOLDER),
    ] = None,
    style: Annotated[
        Format,
        options.style(
            "Print the packings as tables, or the instance and its packings as one JSON or CSV "
            "record."
        ),
    ] = Format.TABLE,
) -> None:
    """Search for the instance on which a strategy does worst."""
    arguments.load_plugins(plugin)
    target = _target(strategy, against, arguments.load_functions(priority, heuristic))
    with progress(None) as update:

        def show_worst(nodes: int, baseline: int) -> None:
            update(0, f"worst so far: {counted(nodes, 'node')} against {baseline}")

        found = api.hunt(
            target,
            optimum=optimum,
            against=against,
            capacity=capacity,
            min_size=min_size,
            max_size=max_size,
            resources=resources,
            max_pods=max_pods,
            conflicts=conflicts,
            time_limit=time_limit,
            seed=seed or 0,
            out=out,
            on_progress=show_worst,
        )
    if style in (Format.JSON, Format.CSV):
        write_record(found.to_dict(), style)
    else:
        _show_packings(found, style)
        _show_summary(found)
    path = api.instance_path(out or new_folder())
    if out is None:
        save_instance(found, path)
    say(f"Saved in {path}")


def _target(strategy: str | None, against: str | None, loaded: list[str]) -> str:
    """Return the strategy to break. Each function from a file must be that, or its rival."""
    named = {name.partition(":")[0] for name in (strategy, against) if name}
    unnamed = [name for name in loaded if name.partition(":")[0] not in named]
    if strategy is None and not unnamed:
        raise InputError("Name the strategy to break, or give --priority or --heuristic.")
    target = unnamed.pop(0) if strategy is None else strategy
    if unnamed:
        raise InputError(
            f"A hunt breaks one strategy, {target}, so {some_of(unnamed)} would not be used. "
            f"To measure against it, add --against {unnamed[0]}."
        )
    return target


def _show_packings(found: HuntResult, style: Format) -> None:
    packings = [(one.strategy, one) for one in (found.result, found.against) if one]
    for label, result in [*packings, ("optimum", found.optimum)]:
        write_line(f"{label}: {counted(result.nodes or 0, 'node')}")
        write_line()
        show(node_table(found.instance, result, style, found.instance.pods), style)
        write_line()


def _show_summary(found: HuntResult) -> None:
    instance = found.instance
    proved = "proved" if found.optimum.status == "optimal" else "not proved"
    write_line(f"Capacity {instance.show(instance.capacities[0])}, pods in arrival order:")
    write_line(" ".join(instance.show(size) for size in instance.sizes))
    if instance.max_pods:
        write_line(f"At most {counted(instance.max_pods, 'pod')} on a node.")
    if instance.conflicts:
        write_line("Pods that may not share a node, counted from 0:")
        write_line(" ".join(f"{first}-{second}" for first, second in instance.conflicts))
    write_line(
        f"{counted(found.result.nodes or 0, 'node')} against {found.baseline.nodes}: "
        f"a ratio of {found.ratio:.3f}. "
        f"The optimum is {proved}. {found.trials:,} instances were tried."
    )
    if found.ratio <= 1:
        write_line("No instance was found on which it loses.")
    elif found.tight:
        write_line("This meets the strategy's guarantee, so nothing worse exists at this optimum.")
