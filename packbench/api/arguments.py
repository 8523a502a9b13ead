"""The arguments that public functions share with the commands. Each takes a flag's text too."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from fractions import Fraction
from numbers import Real
from pathlib import Path
from typing import TypeAlias

from packbench.cluster.kube.model import Cluster
from packbench.cluster.kube.profile import read_profiles
from packbench.cluster.plan.node_types import (
    STANDARD_RESOURCES,
    Demand,
    demand_of,
    read_node_types,
    scaled_amounts,
)
from packbench.cluster.plan.supply import Supply
from packbench.core.errors import InputError, quoted
from packbench.formats.catalog import Catalog, catalog_sheet, parse_amounts, refuse_both
from packbench.formats.matching import match_titles
from packbench.formats.sheet import Sheet
from packbench.formats.size_column import SizeColumn, in_one_unit
from packbench.formats.text import Source
from packbench.formats.titles import column_name
from packbench.runtime.plugins import StrategyLike, load_plugin

FilePath: TypeAlias = str | os.PathLike[str]
FilePaths: TypeAlias = FilePath | Iterable[FilePath]
# "a,b" or ["a", "b"].
Names: TypeAlias = str | Iterable[str]
# "cpu=4,memory=16Gi" or {"cpu": 4, "memory": "16Gi"}.
Pairs: TypeAlias = str | Mapping[str, str | float]

_MOST_HEADROOM = 99


def file_names(given: FilePaths, argument: str = "files") -> list[str]:
    """Return one path, or several, as a list that is not empty."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    paths = list(given) if isinstance(given, Iterable) and several else [given]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(f"`{argument}=` takes a path or a list of paths, not {quoted(given)}.")
    return [os.fspath(path) for path in paths if isinstance(path, str | os.PathLike)]


def listed(given: Names | None) -> list[str]:
    """Split one text, or each of several, at its commas."""
    if given is None:
        return []
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"A name must be text, not {quoted(text)}.")
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


def pairs_text(given: Pairs) -> str:
    """Spell a mapping as key=value pairs with commas between them."""
    if isinstance(given, Mapping):
        return ",".join(f"{key}={value}" for key, value in given.items())
    return str(given)


def check_choice(argument: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"`{argument}=` takes {' or '.join(choices)}, not {quoted(value)}.")


def strategy_names(given: Names | None) -> list[str]:
    names = listed(given)
    if given and not names:
        raise InputError("`strategy=` names no strategy. `packbench list` shows them all.")
    return names


def strategies(given: StrategyLike | Iterable[StrategyLike] | None) -> list[StrategyLike]:
    """List some functions, or names, or both. A text is split at its commas."""
    if not (callable(given) or isinstance(given, Iterable)) or isinstance(given, str):
        return [*strategy_names(given)]
    several = list(given) if isinstance(given, Iterable) else [given]
    return [one for part in several for one in ([part] if callable(part) else strategy_names(part))]


def profile_strategies(profile: FilePath | None) -> list[str]:
    """Check a scheduler profile, and return the strategy that follows it, if there is one."""
    if not profile:
        return []
    path = os.fspath(profile)
    return [f"kube-default:profile={path}"] if read_profiles(path) else []


def load_plugins(paths: FilePaths | None) -> list[str]:
    """Run plug-in files, and return the names of the strategies that they register."""
    names = []
    for path in file_names(paths, "plugin") if paths else []:
        added = load_plugin(Path(path))
        if not (added.strategies or added.extensions):
            raise InputError(
                f"{path}: it registers no strategy. Load a function priority(item, bins) with "
                f"`priority={path}`, or one of (sizes, capacity) with `heuristic={path}`."
            )
        names += [strategy.name for strategy in added.strategies]
    return names


def load_functions(priority: FilePaths | None, heuristic: FilePaths | None) -> list[str]:
    """Register the function in each `FILE[:FUNCTION]`, and return the strategies' names."""
    if not (priority or heuristic):
        return []
    from packbench.api.function_files import register_files

    priorities = file_names(priority, "priority") if priority else []
    return register_files(priorities, file_names(heuristic, "heuristic") if heuristic else [])


def with_added(added: Sequence[str], strategies: Sequence[StrategyLike]) -> list[StrategyLike]:
    """Put some strategies before the others, but for those that the others name."""
    named = {str(spelling).partition(":")[0] for spelling in strategies}
    return [*(name for name in added if name not in named), *strategies]


def catalog(nodes: FilePath | None, capacity: Pairs | None) -> Sheet | None:
    """Return the node types as a table. A capacity is a table of one row."""
    refuse_both(capacity, nodes)
    if capacity is None:
        if not isinstance(nodes, str | os.PathLike | None):
            raise InputError("`nodes=` takes the path of a catalog of node types.")
        return None if nodes is None else catalog_sheet(Path(nodes))
    row = {"name": "node", **parse_amounts(pairs_text(capacity), "capacity")}
    source = Source("`capacity=`", "capacity", "", has_lines=False)
    return Sheet(source, ",", 0, list(row), [(1, list(map(str, row.values())))])


def zone_names(zones: Names | None) -> list[str]:
    return list(dict.fromkeys(" ".join(listed(zones)).split()))


def column_names(resources: Names | None) -> list[str] | None:
    return [column_name(name) for name in listed(resources)] or None


def supply(
    cluster: Cluster,
    nodes: FilePath | None,
    capacity: Pairs | None,
    zones: Names | None,
    reserved: Pairs | None = None,
    headroom: float = 0,
    optional: Collection[str] = (),
) -> Supply:
    """Return the nodes that can be bought for a cluster. They may lack `optional` resources."""
    if not isinstance(headroom, Real) or not 0 <= headroom <= _MOST_HEADROOM:
        raise InputError(
            f"`headroom=` is a percentage from 0 to {_MOST_HEADROOM}, not {quoted(headroom)}."
        )
    sheet = catalog(nodes, capacity)
    if sheet is None and (zones or reserved):
        raise InputError(
            "`zones=` and `reserved=` describe new nodes, so they need `nodes=` or `capacity=`."
        )
    written = _reserved(reserved) if reserved else {}
    demand = demand_of(cluster, optional)
    kept_free = {name: SizeColumn(name, [], str) for name in written}
    demand = Demand({**kept_free, **demand.requests}, demand.required)
    types = []
    if sheet is not None:
        types = read_node_types(Catalog(sheet, hourly=True), cluster.scales, demand)
    amounts = scaled_amounts(written, cluster.scales)
    offered = list(dict.fromkeys(name for node, _ in types for name in node.allocatable))
    for name in amounts:
        if name not in offered:
            raise InputError(f"`reserved=`: {quoted(name)} is not one of {', '.join(offered)}.")
    return Supply(types, zone_names(zones), amounts, Fraction(str(headroom)) / 100)


def _reserved(given: Pairs) -> dict[str, object]:
    """Return the amounts to keep free, in bytes and cores."""
    amounts = {}
    for title, amount in parse_amounts(pairs_text(given), "reserved").items():
        name = match_titles([title], STANDARD_RESOURCES, "`reserved=`").get(title, title)
        column = SizeColumn(title, [amount], lambda _: "`reserved=`")
        amounts[name] = in_one_unit(column, SizeColumn(name, [], str), base=True)[0][0]
    return amounts
