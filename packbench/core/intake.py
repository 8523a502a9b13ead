"""The shapes in which pods, counts and nodes may be given, brought to one shape each."""

import math
from collections.abc import Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from packbench.core.arrays import Ints
from packbench.core.errors import InputError, quoted
from packbench.core.numbers import Unit, read_count, read_number
from packbench.core.scaling import Place, Scaled, read_distinct, scale_column
from packbench.core.types import Amount, Capacity, is_list

# The most pods that are listed one by one, and the most that counts may add up to.
MAX_PODS = 100_000_000
MAX_COUNTED_PODS = 10**15
AIMS = ("pods", "value")


@dataclass(frozen=True)
class NodeType:
    """A kind of node.

    Parameters
    ----------
    name
        What tables call it.
    capacity
        What it holds: a number, a list by resource, or a mapping by resource name.
    cost
        The price of one node.
    count
        How many are in stock. None is unlimited.

    Examples
    --------
    >>> import packbench
    >>> types = [NodeType("small", 4, cost=3), NodeType("large", 8, cost=5, count=1)]
    >>> packbench.pack([4, 4, 4], nodes=types, strategy="exact").cost
    8
    """

    name: str
    capacity: Capacity
    cost: Amount = 1
    count: int | None = None


@dataclass(frozen=True)
class CheckedNodeType:
    """A node type with one valid amount for each resource, still in the user's units."""

    name: str
    capacity: list[Amount]
    cost: Amount
    count: int | None


def check_pod_count(pods: int, limit: int = MAX_PODS) -> None:
    if pods > limit:
        raise InputError(f"{pods:,} pods are more than the limit of {limit:,}.")


def as_names(names: Iterable[str] | None) -> Sequence[str] | None:
    """Return names as a list. One name alone is not split into its letters."""
    if names is None:
        return None
    return [names] if isinstance(names, str) else list(names)


def as_table(
    sizes: Any, resources: Sequence[str] | None, place: Place
) -> tuple[list[NDArray[Any]], Sequence[str] | None]:
    """Return one array for each resource, and their names if known. No pods give no columns."""
    if hasattr(sizes, "columns"):
        sizes = {str(name): sizes[name] for name in sizes.columns}
    if isinstance(sizes, Mapping):
        if not all(is_list(column) for column in sizes.values()):
            raise InputError("A mapping of sizes must hold a list for each resource.")
        columns = [_as_column(_as_rows(column)) for column in sizes.values()]
        if len({len(column) for column in columns}) > 1:
            raise InputError("Every resource needs a size for every pod.")
        return columns, resources or [str(name) for name in sizes]
    rows = _as_rows(sizes)
    if not len(rows):
        return [], resources
    if not is_list(rows[0]):
        return [_as_column(rows)], resources
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.shape[1]:
        return list(rows.T), resources
    width = len(list(rows[0])) or 1
    for position, row in enumerate(rows):
        if not is_list(row) or len(list(row)) != width:
            raise InputError(f"{place(position)}: {quoted(row)} is not a list of {width} sizes.")
    return [_as_column(list(column)) for column in zip(*rows, strict=True)], resources


def _as_rows(values: Any) -> list[Any] | NDArray[Any]:
    if not is_list(values):
        raise InputError(f"Expected a list of numbers, not {quoted(values)}.")
    if isinstance(values, Sized):
        check_pod_count(len(values))
    if isinstance(values, np.ma.MaskedArray):
        return list(values.tolist())
    return np.asarray(values) if hasattr(values, "__array__") else list(values)


def _as_column(values: list[Any] | NDArray[Any]) -> NDArray[Any]:
    """Return the values as an array, which is numeric only if that changes none of them."""
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return values
    kinds = set(map(type, values))
    if kinds <= {int, np.int64}:
        with suppress(OverflowError):
            return np.fromiter(values, np.int64, len(values))
    if kinds <= {float, np.float64}:
        return np.array(values, dtype=np.float64)
    return np.fromiter(values, dtype=object, count=len(values))


def as_counts(counts: Any, rows: int, place: Place | None) -> Ints | None:
    """Return how many pods each row of sizes stands for."""
    if counts is None:
        return None
    given = _as_rows(counts)
    if len(given) != rows:
        raise InputError(f"There are {len(given)} counts for {rows} sizes.")
    if isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind in "iu":
        given = given.tolist()
    numbers = []
    for row, count in enumerate(given):
        try:
            numbers.append(count if type(count) is int and count >= 0 else read_count(count))
        except InputError as error:
            where = f"{place(row)}, count" if place else f"counts[{row}]"
            raise InputError(f"{where}: {error}") from None
    check_pod_count(sum(numbers), MAX_COUNTED_PODS)
    return np.array(numbers, dtype=np.int64)


def as_values(maximize: str | None, values: Any, rows: int, place: Place | None) -> Scaled | None:
    """Return what placing each row's pods is worth, or None if every pod must be placed."""
    if maximize not in (None, *AIMS):
        raise InputError(f'maximize must be "pods" or "value", not {quoted(maximize)}.')
    if maximize == "pods":
        return Scaled(np.ones(rows, np.int64), [], Unit())
    if values is None:
        if maximize:
            raise InputError("To maximize value, each pod needs a value.")
        return None
    column = _as_column(_as_rows(values))
    if len(column) != rows:
        raise InputError(f"There are {len(column)} values for {rows} sizes.")

    def where(row: int) -> str:
        return f"{place(row)}, value" if place else f"values[{row}]"

    largest = max(read_distinct(column.tolist(), where)[0], default=1) or 1
    scaled = scale_column(column, [math.ceil(largest)], where)
    if scaled.remainders is not None:
        raise InputError("The values share no scale within 2^62. Round them.")
    return scaled


def as_catalog(
    capacity: Any, nodes: Iterable[NodeType] | None, resources: Sequence[str] | None, width: int
) -> tuple[list[CheckedNodeType], Sequence[str]]:
    """Return the checked node types, and the resources' names."""
    if (capacity is None) == (nodes is None):
        raise InputError("Give either a capacity or a list of node types.")
    catalog = [NodeType("node", capacity)] if nodes is None else _as_list(nodes)
    if not catalog or not all(isinstance(node, NodeType) for node in catalog):
        raise InputError("`nodes` must be a list of at least one NodeType.")
    if resources is None:
        resources = _resource_names(catalog, width)
    if width and width != len(resources):
        raise InputError(f"Pods have {width} resources, but nodes have {len(resources)}.")
    places = ["capacity" if nodes is None else f"node type {quoted(n.name)}" for n in catalog]
    checked = [_checked(node, at, resources) for node, at in zip(catalog, places, strict=True)]
    return checked, resources


def _as_list(nodes: Any) -> list[NodeType]:
    return list(nodes) if is_list(nodes) else [nodes]


def _resource_names(catalog: list[NodeType], width: int) -> list[str]:
    named = [node.capacity for node in catalog if isinstance(node.capacity, Mapping)]
    if named:
        return list(dict.fromkeys(str(name) for capacity in named for name in capacity))
    first = catalog[0].capacity
    width = width or (len(list(first)) if is_list(first) else 1)
    return unnamed_resources(width)


def unnamed_resources(width: int) -> list[str]:
    """Return what resources are called where neither pods nor nodes name them."""
    return ["size"] if width == 1 else [f"r{number + 1}" for number in range(width)]


def _checked(node: NodeType, where: str, resources: Sequence[str]) -> CheckedNodeType:
    if isinstance(node.capacity, Mapping):
        if node.capacity and node.capacity.keys().isdisjoint(resources):
            offered = ", ".join(map(str, node.capacity))
            raise InputError(f"{where}: it has {offered}, but pods ask for {', '.join(resources)}.")
        amounts = [node.capacity.get(name, 0) for name in resources]
    else:
        amounts = list(node.capacity) if is_list(node.capacity) else [node.capacity]
    try:
        if len(amounts) != len(resources):
            raise InputError(
                f"pods have {len(resources)} resources, but {len(amounts)} capacities are given."
            )
        numbers = [read_number(amount) for amount in amounts]
        if not any(numbers):
            raise InputError("a node's capacity must be above 0.")
        read_number(node.cost)
        count = None if node.count is None else read_count(node.count)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return CheckedNodeType(str(node.name), amounts, node.cost, count)
