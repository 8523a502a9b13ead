"""`packbench list`"""

import sys
import tomllib
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from packbench.api import arguments
from packbench.benchmarks.instances.generators import GENERATORS
from packbench.benchmarks.instances.scenarios import shipped
from packbench.benchmarks.instances.suite import SHIPPED
from packbench.benchmarks.instances.workloads import WORKLOADS
from packbench.cli import options
from packbench.cli.console import show, write_line
from packbench.core.registry import Choice, Strategy, strategies
from packbench.core.spec import defaults_of, spell_spec
from packbench.formats.table import Format, Table, write_records
from packbench.runtime.plugins import load_installed

EXAMPLE = """\
Show each strategy's parameters and guarantee:
  packbench list strategies
"""


class Kind(StrEnum):
    STRATEGIES = "strategies"
    GENERATORS = "generators"
    SUITES = "suites"
    WORKLOADS = "workloads"
    SCENARIOS = "scenarios"

    @property
    def singular(self) -> str:
        return "strategy" if self is Kind.STRATEGIES else self.removesuffix("s")


@dataclass(frozen=True)
class _Entry:
    name: str
    summary: str
    parameters: dict[str, object] = field(default_factory=dict)
    guarantee: str | None = None
    reference: str | None = None


# The columns of a kind that is listed alone, where they differ from the summary.
_DETAILS: dict[Kind | None, list[str]] = {
    Kind.STRATEGIES: ["parameters", "guarantee"],
    Kind.GENERATORS: ["parameters"],
    Kind.WORKLOADS: ["parameters"],
}


def show_list(
    kind: Annotated[
        Kind | None,
        options.argument(
            "[KIND]",
            "Show one kind in more detail: strategies, generators, suites, workloads or scenarios.",
        ),
    ] = None,
    plugin: Annotated[list[Path] | None, options.plugin("They are listed with the rest.")] = None,
    priority: Annotated[list[str] | None, options.priority("Also list")] = None,
    heuristic: Annotated[list[str] | None, options.heuristic("Also list")] = None,
    style: Annotated[
        Format, options.style("Print a table for each kind, or a JSON or CSV record for each name.")
    ] = Format.TABLE,
) -> None:
    """Name the strategies, generators, suites and workloads.

    It also names the scenarios that `simulate` replays.
    """
    load_installed()
    arguments.load_plugins(plugin)
    arguments.load_functions(priority, heuristic)
    kinds = [kind] if kind else list(Kind)
    if style in (Format.JSON, Format.CSV):
        records = ({"kind": one.singular} | vars(entry) for one in kinds for entry in _entries(one))
        write_records(records, style, sys.stdout)
        return
    columns = _DETAILS.get(kind, ["summary"])
    for position, one in enumerate(kinds):
        if position:
            write_line()
        rows = [[_cell(entry, name) for name in ["name", *columns]] for entry in _entries(one)]
        show(Table.of([one.singular, *columns], [], rows), style)


def _cell(entry: _Entry, column: str) -> str:
    if column == "parameters":
        return spell_spec("", entry.parameters).removeprefix(":")
    return getattr(entry, column) or ""


def _entries(kind: Kind) -> list[_Entry]:
    match kind:
        case Kind.STRATEGIES:
            return [_strategy_entry(one) for one in strategies()]
        case Kind.GENERATORS:
            return [_Entry(one.name, one.summary, one.defaults) for one in GENERATORS.values()]
        case Kind.WORKLOADS:
            return [_Entry(name, f.__doc__ or "", defaults_of(f)) for name, f in WORKLOADS.items()]
        case Kind.SCENARIOS:
            return [_Entry(name, one.description) for name, one in shipped().items()]
        case Kind.SUITES:
            return [
                _Entry(name, tomllib.loads(path.read_text("utf-8"))["description"])
                for name, path in SHIPPED.items()
            ]


def _strategy_entry(strategy: Strategy) -> _Entry:
    guarantee = Choice(strategy, {}).guarantee
    return _Entry(
        strategy.name,
        strategy.summary,
        dict(strategy.defaults),
        None if guarantee is None else str(guarantee),
        strategy.reference or None,
    )
