"""What a plan's page shows, and its plot of each strategy's cost beside the bound."""

import matplotlib

from packbench.benchmarks.planning import costs, steps
from packbench.benchmarks.planning.result import Plan
from packbench.benchmarks.planning.tables import HOURS_A_MONTH, money
from packbench.benchmarks.report.figures import COLOURS, new_axes
from packbench.benchmarks.report.fleets import drawn_fleets, node_list
from packbench.cluster.plan.placement import TODAY
from packbench.core.errors import counted
from packbench.formats.picture import STYLE, Picture
from packbench.formats.table import Table
from packbench.formats.terminal import printable

# Larger fleets are drawn as small tiles, whose names show on pointing at them.
_MOST_NAMED_NODES = 24


def page_values(plan: Plan) -> dict[str, object]:
    """Return what plan.html needs."""
    best, fleets = plan.best, drawn_fleets(plan)
    tiles = [[tile for group in fleet.groups for tile in group.tiles] for fleet in fleets]
    outcome = f"{counted(best['pods'], 'pod')} on {counted(best['nodes'] or 0, 'node')}"
    if plan.has_prices and best["cost"] is not None:
        outcome += f", for {money(plan.has_prices)(best['cost'])}"
    return {
        "best": best,
        "outcome": outcome,
        "remarks": plan.remarks,
        "notes": plan.notes,
        "fleets": fleets,
        "has_names": all(len(its) <= _MOST_NAMED_NODES for its in tiles),
        "has_bars": any(tile.bars for its in tiles for tile in its),
        "marks": sorted({tile.mark for its in tiles for tile in its} - {""}),
        "tables": _whole_tables(plan),
    }


def _whole_tables(plan: Plan) -> dict[str, Table]:
    """Return the command's tables with every line, and the list of nodes."""
    found = plan.tables() | {"every-node": node_list(plan)}
    scale, unit = (HOURS_A_MONTH, "a month") if plan.has_prices else (1, "nodes")
    today = (row for row in plan.rows if row["strategy"] == TODAY and row is not plan.best)
    found |= costs.tables(plan.best, next(today, None), scale, unit, most=None)
    for row in plan.rows:
        if "moves" in row:
            found |= steps.tables(row, money(plan.has_prices), most=None)
    return found


def plan_costs(plan: Plan) -> Picture:
    rows = [row for row in plan.rows if row["cost"] is not None]
    scale, unit = (HOURS_A_MONTH, "cost a month") if plan.has_prices else (1, "nodes")
    colours = [COLOURS[1] if row["unplaced"] else COLOURS[0] for row in rows]
    with matplotlib.rc_context(STYLE):
        figure, axes = new_axes(max(2.4, 0.8 + 0.3 * len(rows)))
        axes.barh(range(len(rows)), [row["cost"] * scale for row in rows], 0.6, color=colours)
        for bound in {row["lower_bound"] for row in rows} - {None}:
            axes.axvline(bound * scale, color=COLOURS[-1], linestyle="--", linewidth=1)
        axes.set_yticks(range(len(rows)), [printable(row["strategy"]) for row in rows])
        axes.set(xlabel=unit, ylim=(max(len(rows), 1) - 0.4, -0.6))
    caption = "The dashed line is the proved bound. An orange bar leaves pods unplaced."
    return Picture("costs", "Cost by strategy", caption, figure)
