"""Which of the nodes' columns each of the pods' columns asks for."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any, Protocol

from packbench.core.errors import InputError, quoted, some_of
from packbench.core.intake import NodeType
from packbench.core.scaling import read_distinct
from packbench.core.types import is_list
from packbench.formats.pod_limits import MAX_PODS
from packbench.formats.size_column import Cells, SizeColumn, in_one_unit
from packbench.formats.titles import CPU, GPU, MEMORY, read_title

# Each pod takes one of a node's `pods`, as in Kubernetes.
SLOTS = "pods"
# On a node, "max_weight" and "cpu_capacity" offer weight and CPU.
_OFFERING_WORDS = re.compile(r"max(imum)?|total|allocatable|available|capacity|limit")


class Nodes(Protocol):
    """Node types whose capacities are still columns, as they were written."""

    @property
    def label(self) -> str: ...

    @property
    def types(self) -> Sequence[NodeType]:
        """Each type, with nothing in its capacity but any limit on pods."""

    @property
    def resources(self) -> Sequence[str]:
        """The columns' titles. They are "" where capacities come in order, with no names."""

    def column(self, position: int) -> SizeColumn: ...

    def note_unused(self, used: Collection[str]) -> None: ...


class GivenNodes:
    """Node types that came as objects, and not as a table."""

    def __init__(self, nodes: Sequence[NodeType], label: str) -> None:
        self.label = label
        self._capacities: list[Any] = [node.capacity for node in nodes]
        self.types = [replace(node, capacity=_limit_in(node.capacity)) for node in nodes]
        if all(isinstance(one, Mapping) for one in self._capacities):
            names = dict.fromkeys(name for one in self._capacities for name in one)
            self.resources = [name for name in names if name != MAX_PODS]
        else:
            self._capacities = [list(one) if is_list(one) else [one] for one in self._capacities]
            self.resources = [""] * len(self._capacities[0])

    @staticmethod
    def can_hold(nodes: Any) -> bool:
        """Whether these are node types with capacities of one shape. `Instance` judges others."""
        if not isinstance(nodes, Sequence) or not all(isinstance(one, NodeType) for one in nodes):
            return False
        shapes = {_shape(node.capacity) for node in nodes}
        return len(shapes) == 1 and all(shapes)

    def column(self, position: int) -> SizeColumn:
        name = self.resources[position]
        cells = [one.get(name, 0) if name else one[position] for one in self._capacities]
        return SizeColumn(name, cells, self._place)

    def _place(self, row: int) -> str:
        is_one = self.label == "`capacity=`"
        return self.label if is_one else f"node type {quoted(self.types[row].name)}"

    def note_unused(self, used: Collection[str]) -> None:
        """Say nothing: a node may offer more than pods ask for."""


def _limit_in(capacity: Any) -> dict[str, Any]:
    has_limit = isinstance(capacity, Mapping) and MAX_PODS in capacity
    return {MAX_PODS: capacity[MAX_PODS]} if has_limit else {}


def _shape(capacity: Any) -> int | str | None:
    if isinstance(capacity, Mapping):
        is_named = all(isinstance(name, str) and name for name in capacity)
        return "named" if is_named and capacity.keys() - {MAX_PODS} else None
    if is_list(capacity):
        return len(capacity) if isinstance(capacity, Sized) else None
    return 1


def match_titles(asked: Sequence[str], offered: Sequence[str], where: str) -> dict[str, str]:
    """Return the offered title for each asked one that has one: the same, or else its synonym."""
    pairs = {title: title for title in asked if title in offered}
    spellings: list[Callable[[str], str]] = [str, lambda title: _OFFERING_WORDS.sub("", title)]
    for respelled in spellings:
        free = [title for title in offered if title not in pairs.values()]
        found = {
            title: _one_of(
                [one for one in free if _is_synonym(title, respelled(one))], title, where
            )
            for title in asked
            if title not in pairs
        }
        for title, match in found.items():
            if match is not None:
                rivals = [other for other, theirs in found.items() if theirs == match]
                if _one_of(rivals, match, where) == title:
                    pairs[title] = match
    return pairs


def _is_synonym(one: str, other: str) -> bool:
    if "/" in one and "/" in other and "." in one and "." in other:
        # Two vendors' GPUs.
        return False
    resource = read_title(one).resource
    return bool(resource) and resource == read_title(other.strip("_")).resource


def _one_of(titles: list[str], wanted: str, where: str) -> str | None:
    # Where a list has cores too, it is vCPUs that are scheduled.
    titles = [title for title in titles if "vcpu" in title] or titles
    if len(titles) > 1:
        both = " and ".join(map(quoted, titles[:2]))
        raise InputError(f"{where}: {both} could each be {quoted(wanted)}. Rename or remove one.")
    return titles[0] if titles else None


def match_resources(asked: Sequence[str], offered: Sequence[str], where: str) -> dict[str, str]:
    """Match titles. Where each side has one size, the two match whatever they are called."""
    pairs = match_titles(asked, offered, where)
    ours, theirs = ([one for one in titles if one != SLOTS] for titles in (asked, offered))
    # CPU is never memory, and one vendor's GPU is not another's.
    are_distinct = {read_title(one).resource for one in (*ours, *theirs)} <= {CPU, MEMORY, GPU}
    if len(ours) == len(theirs) == 1 and not are_distinct:
        pairs[ours[0]] = theirs[0]
    return pairs


def lacking(resource: str, nodes: Nodes, way_out: str) -> str:
    """Word the error for a resource that pods ask for, and nodes do not have."""
    has = some_of(list(nodes.resources), 8)
    return f"Pods ask for {quoted(resource)}, which no node has. {nodes.label} has {has}. {way_out}"


def fit(
    sizes: Sequence[SizeColumn], nodes: Nodes, where: str, way_out: str
) -> tuple[list[Cells], list[str], list[NodeType]]:
    """Return the sizes, the resources' names and the node types, all in the pods' units.

    `way_out` is advice for pods that ask for a resource which the nodes lack.
    """
    offered = list(nodes.resources)
    names = [column.name for column in sizes]
    if all(names) and all(offered):
        pairs = match_resources(names, offered, where)
        positions = [offered.index(pairs[name]) if name in pairs else None for name in names]
    elif len(names) == len(offered):
        positions = list(range(len(offered)))
        names = names if all(names) else offered
    elif all(offered):
        raise InputError(f"Pods have {len(names)} resources, but nodes have {len(offered)}.")
    else:
        raise InputError(
            f"{nodes.column(0).place(0)}: pods have {len(names)} resources, but {len(offered)} "
            "capacities are given."
        )
    cells, capacities = [], {}
    for number, (column, position) in enumerate(zip(sizes, positions, strict=True)):
        offer = SizeColumn("", [], column.place) if position is None else nodes.column(position)
        asked, capacities[number] = in_one_unit(column, offer)
        cells.append(asked)
        if position is None and column.name != MAX_PODS and _asks(asked, column):
            raise InputError(lacking(column.name, nodes, way_out))
        read_distinct(list(capacities[number]), offer.place)
    nodes.note_unused([offered[position] for position in positions if position is not None])
    return cells, names, _with_capacities(nodes.types, names, list(capacities.values()))


def _asks(cells: Cells, column: SizeColumn) -> bool:
    return any(read_distinct(list(cells), column.place)[0])


def _with_capacities(
    types: Sequence[NodeType], names: list[str], columns: list[Cells]
) -> list[NodeType]:
    filled = []
    for row, node in enumerate(types):
        amounts = [column[row] if len(column) else 0 for column in columns]
        assert isinstance(node.capacity, Mapping)
        named = {**dict(zip(names, amounts, strict=True)), **node.capacity}
        filled.append(replace(node, capacity=named if all(names) else amounts))
    return filled
