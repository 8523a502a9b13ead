"""A plan's tables and remarks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import zip_longest

from packbench.benchmarks.analysis.summary import ratios
from packbench.benchmarks.experiment.rows import Row
from packbench.cluster.plan.changes import ON_DEMAND, SPOT
from packbench.core.errors import counted, some_of
from packbench.formats import prices
from packbench.formats.table import Table, mark_best

HOURS_A_MONTH = prices.HOURS_A_MONTH
_TYPES_A_LINE = 4


def _monthly(cost: float | None) -> str:
    return "" if cost is None else f"{cost * HOURS_A_MONTH:,.2f}"


def money(has_prices: bool) -> Callable[[float], str]:
    """Return the function that writes a cost with its period, or as a number of nodes.

    >>> money(True)(0.1), money(False)(1)
    ('73.00 a month', '1 node')
    """
    if has_prices:
        return lambda cost: f"{_monthly(cost)} a month"
    return lambda cost: counted(int(cost), "node") if cost == int(cost) else f"{cost:,.1f} nodes"


def _is_partial(row: Row, rows: Sequence[Row]) -> bool:
    fewest = min(len(one["unplaced"]) for one in rows)
    return row["cost"] is not None and row.get("partial", len(row["unplaced"]) > fewest)


def _shares(row: Row, part: str) -> str:
    resources = (row.get("resources") or {}).values()
    return " ".join(f"{use[part] / (use['capacity'] or 1):4.0%}" for use in resources)


def cost_table(rows: Sequence[Row], has_prices: bool) -> Table:
    """Return each strategy's nodes, cost and use of resources."""
    cells: list[list[object]] = [
        [
            row["strategy"],
            "out of time" if row["nodes"] is None else row["nodes"],
            *([_monthly(row["cost"])] if has_prices else []),
            "partial" if _is_partial(row, rows) else ratios(row["ratio_low"], row["ratio_high"]),
            _shares(row, "used"),
            _shares(row, "stranded"),
            len(row["unplaced"]),
        ]
        for row in rows
    ]
    column = 2 if has_prices else 1
    for row, line in zip(rows, cells, strict=True):
        if _is_partial(row, rows):
            line[column] = f"({line[column]})"
    # Only a plan that places every pod that can be placed has a ratio.
    costs = [None if row["ratio_low"] is None else row["cost"] for row in rows]
    mark_best(cells, column, costs)
    price = ["cost a month"] if has_prices else []
    titles = ["nodes", *price, "ratio", "cpu, mem", "stranded", "unplaced"]
    return Table.of(["strategy"], titles, cells)


def node_table(rows: Sequence[Row]) -> Table:
    """Return how many nodes of each type each strategy uses."""
    lines = []
    for row in rows:
        types = _counted_types(row["node_types"])
        for start in range(0, len(types), _TYPES_A_LINE):
            strategy = "" if start else row["strategy"]
            lines.append([strategy, ", ".join(types[start : start + _TYPES_A_LINE])])
    return Table.of(["strategy", "nodes by type"], [], lines)


def _counted_types(types: Mapping[str, int]) -> list[str]:
    return [f"{count}×{kind}" for kind, count in types.items()]


def pool_table(rows: Sequence[Row]) -> Table:
    """Return each pool's nodes by type, with a column for each of some rows."""
    lines: list[Sequence[str]] = []
    for pool in dict.fromkeys(pool for row in rows for pool in row["pools"]):
        columns = [_counted_types(row["pools"].get(pool, {})) or ["none"] for row in rows]
        lines += zip_longest([pool or "(no pool)"], *columns, fillvalue="")
    return Table.of(["pool", *(row["strategy"] for row in rows)], [], lines)


def bound_remark(rows: Sequence[Row], bound: float, has_prices: bool) -> str:
    amount = money(has_prices)(bound)
    unmet = "" if any(row["status"] == "optimal" for row in rows) else " No plan here meets it."
    if all(row["lower_bound"] is None for row in rows) and any(row["unplaced"] for row in rows):
        return "No bound is proved for all the pods."
    return f"The proved bound is {amount}: {rows[0]['bound_reason']}.{unmet}"


def unplaced_remark(row: Row) -> str:
    return f"Not placed by {row['strategy']}: {some_of(row['unplaced'])}."


def partial_remarks(rows: Sequence[Row]) -> Iterator[str]:
    if any(_is_partial(row, rows) for row in rows):
        yield "A partial row leaves pods out, so its figure in brackets cannot be compared."


def change_remarks(rows: Sequence[Row], best: Row) -> Iterator[str]:
    """Say which rows put workloads on another architecture, or onto or off spot nodes."""
    makers: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        for change in row["changes"]:
            makers[change].append(row)
    for change, its in makers.items():
        shown = best if best in its else its[-1]
        title, caution = {
            SPOT: ("A change to spot", "Those can be taken away at short notice."),
            ON_DEMAND: ("A change from spot", "Check that the catalog prices both."),
        }.get(change, ("A change of architecture", "Their images must be built for it."))
        others = [row["strategy"] for row in its if row is not shown]
        also = f" There is such a change in {some_of(others, len(others))} too." if others else ""
        yield (
            f"{title}: {shown['strategy']} puts pods of {some_of(shown['changes'][change], 3)} "
            f"on {change} nodes. {caution}{also}"
        )


def message_remarks(rows: Sequence[Row]) -> Iterator[str]:
    """Yield each message once, after the strategies that have it."""
    senders: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        senders[row["message"]].append(row["strategy"])
    return (f"{', '.join(names)}: {message}" for message, names in senders.items() if message)


def survival_remarks(rows: Sequence[Row], loss: str) -> Iterator[str]:
    """Say whether each row survives the loss of any one `loss`."""
    for row in rows:
        if row["lost_with"]:
            yield f"{row['strategy']} does not survive the loss of {some_of(row['lost_with'])}."
        elif row["lost_with"] is not None:
            yield f"{row['strategy']} survives the loss of any one {loss}."
