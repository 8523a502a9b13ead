"""The prices of a dump's nodes: from the catalog, estimated, or by their hardware."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from statistics import median

from packbench.cluster.kube.model import ZONE, Node
from packbench.cluster.kube.quantities import Amounts
from packbench.cluster.plan.hardware import UNNAMED, architecture, is_serverless, is_spot
from packbench.core.errors import some_of
from packbench.formats.prices import HOURS_A_MONTH

# The steps to a unit in an estimated price, and in a measure of hardware.
_PRICE_STEPS, _HARDWARE_STEPS = 10_000, 10
_MEMORY_PER_CPU, _CPUS_PER_GPU = 4 * 2**30, 8
HARDWARE_MEASURE = "4Gi of memory counts as one CPU, and a GPU as 8"


def are_priced(nodes: Sequence[Node]) -> bool:
    """Return whether costs are prices. With none given, each node costs 1."""
    return any(node.cost != 1 for node in nodes)


def rows_by_kind(rows: Sequence[Node]) -> dict[str, list[Node]]:
    """Return a catalog's rows under the instance type that each describes."""
    by_kind = defaultdict(list)
    for row in rows:
        if row.kind != UNNAMED:
            by_kind[row.kind].append(row)
    return dict(by_kind)


def with_prices(nodes: Sequence[Node], rows: Sequence[Node]) -> tuple[list[Node], list[str]]:
    """Return each node at the price of its row, or else at an estimate, and notes on that."""
    by_kind, priced = rows_by_kind(rows), []
    estimates: dict[str, Fraction] = {}
    substitutes: dict[str, None] = {}
    for node in nodes:
        if is_serverless(node):
            cost = Fraction(0)
        elif node.kind in by_kind:
            row = max(by_kind[node.kind], key=lambda row: _likeness(row, node))
            cost = row.cost
            if is_spot(row) != is_spot(node):
                substitutes[f"{'spot' if is_spot(node) else 'on-demand'} {node.kind}"] = None
        else:
            cost = _estimate(node, rows)
            estimates.setdefault(node.name if node.kind == UNNAMED else node.kind, cost)
        priced.append(replace(node, cost=cost))
    return priced, list(_notes(estimates, list(substitutes)))


def _likeness(row: Node, node: Node) -> tuple[bool, bool, int]:
    agree = [node.labels[key] == value for key, value in row.labels.items() if key in node.labels]
    in_zone = row.labels.get(ZONE) in (None, node.labels.get(ZONE))
    return is_spot(row) == is_spot(node), in_zone, sum(agree) - 2 * agree.count(False)


def _estimate(node: Node, rows: Sequence[Node]) -> Fraction:
    """Return a node's size at the median rate of the types that are most like it."""
    # Too low a price would flatter the plans that keep it, and too high a one those that do not.
    alike = [row for row in rows if _price_class(row) == _price_class(node)]
    rate = median(row.cost / hardware_cost(row.allocatable) for row in alike or rows)
    price = rate * hardware_cost(node.allocatable)
    return Fraction(math.ceil(price * _PRICE_STEPS), _PRICE_STEPS)


def _price_class(node: Node) -> tuple[str, bool, bool]:
    return architecture(node), is_spot(node), bool(_gpus(node.allocatable))


def _gpus(amounts: Amounts) -> int:
    return sum(amount for name, amount in amounts.items() if name.endswith("/gpu"))


def _notes(estimates: dict[str, Fraction], substitutes: list[str]) -> Iterator[str]:
    if estimates:
        each = [
            f"{float(cost) * HOURS_A_MONTH:,.2f} for {kind}" for kind, cost in estimates.items()
        ]
        yield (
            f"The catalog has no price for {some_of(list(estimates))}, so costs and savings are "
            f"estimates. By size, at its median rate, a month comes to {some_of(each)}. No more "
            "such nodes are bought."
        )
    if substitutes:
        yield (
            f"The catalog has no price for {some_of(substitutes)}, so the type's other price "
            "stands in. A `spot` column tells the two apart."
        )


def differ_in_size(nodes: Sequence[Node]) -> bool:
    return len({hardware_cost(node.allocatable) for node in nodes}) > 1


def hardware_cost(amounts: Amounts) -> Fraction:
    """Return a node's size as one number, by `HARDWARE_MEASURE`.

    >>> float(hardware_cost({"cpu": 4000, "memory": 16 * 2**30}))
    8.0
    """
    cpus = amounts.get("cpu", 0) / 1000 + amounts.get("memory", 0) / _MEMORY_PER_CPU
    size = cpus + _gpus(amounts) * _CPUS_PER_GPU
    return Fraction(max(round(size * _HARDWARE_STEPS), 1), _HARDWARE_STEPS)
