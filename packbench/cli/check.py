"""`packbench check`"""

from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from packbench.cli import options
from packbench.cli.console import NO, as_flags, progress, write_json, write_line
from packbench.cli.options import option

EXAMPLE = """\
In the checkout, check that a function packs as first-fit decreasing does:
  packbench check docs/example/ffd.py --same-as ffd --instances 100
"""


class Style(StrEnum):
    TEXT = "text"
    JSON = "json"


def check(
    function: Annotated[
        str,
        options.argument(
            "FILE[:FUNCTION]",
            "A Python function of (sizes, capacity). It returns a node count, the node of each "
            "pod, or a list of bins.",
        ),
    ],
    same_as: Annotated[
        str | None, option("NAME", "Require the same node count as this strategy, such as ffd.")
    ] = None,
    max_ratio: Annotated[
        str | None, option("RATIO", "Allow at most this multiple of the optimum, such as 11/9.")
    ] = None,
    offset: Annotated[
        str, option("NODES", "Allow so many nodes beyond --max-ratio, such as 2/3.")
    ] = "0",
    instances: Annotated[int | None, option("N", "The number of instances to try.", 500)] = None,
    max_length: Annotated[
        int | None, option("N", "Give the function at most N pods in one call.")
    ] = None,
    max_capacity: Annotated[int | None, option("N", "The largest capacity to try.", "2^55")] = None,
    decimals: Annotated[
        int | None,
        option(
            "N", "The most decimal places in a size.", "3 if the function takes floats, or else 0"
        ),
    ] = None,
    time_limit: Annotated[
        float | None,
        option(
            "SECONDS",
            "The time for one call of the function. A call with over 100 pods gets three times as "
            "long.",
            10,
        ),
    ] = None,
    seed: Annotated[int | None, options.seed("for the instances that are tried.")] = None,
    plugin: Annotated[list[Path] | None, options.plugin("Name one in --same-as.")] = None,
    style: Annotated[
        Style, options.style("Print the findings as text, or as one JSON object.")
    ] = Style.TEXT,
) -> None:
    """Test your own packing function, such as an FFD.

    It calls the function on many instances, and shrinks each kind of failure to a small example.
    It exits 1 if there is one.
    """
    # No other command needs these.
    from packbench.api import arguments
    from packbench.api import check as api
    from packbench.benchmarks.check.subjects import FileFunction
    from packbench.benchmarks.check.survey import Survey

    arguments.load_plugins(plugin)
    limits = api.limits_of(max_ratio, offset, same_as)
    scope = api.scope_of(
        api.DEFAULT_INSTANCES if instances is None else instances,
        seed or 0,
        api.DEFAULT_TIME_LIMIT if time_limit is None else time_limit,
        max_length,
        max_capacity,
        decimals,
    )
    with (
        closing(FileFunction(function, scope.time_limit)) as subject,
        progress(scope.instances) as update,
    ):
        report = Survey(subject, limits, scope).run(update)
    report.notes = [as_flags(note) for note in report.notes]
    if style is Style.JSON:
        write_json(report.to_dict())
    else:
        for line in report.lines():
            write_line(line)
    if report.failures:
        raise typer.Exit(NO)
