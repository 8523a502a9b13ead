"""Rows as a notebook shows them: the table that their command prints, and its notes."""

import html
from collections.abc import Sequence

from packbench.benchmarks.analysis.excess import ExcessByFamily, has_excess
from packbench.benchmarks.analysis.summary import Summary
from packbench.benchmarks.experiment.rows import Row
from packbench.benchmarks.planning import tables as plans
from packbench.benchmarks.simulation import tables as replays
from packbench.formats.table import Table, render, render_html
from packbench.formats.terminal import printable


def as_html(rows: Sequence[Row]) -> str:
    table, notes = _summary(rows)
    return "\n".join([render_html(table), *(f"<p>{html.escape(note)}</p>" for note in notes)])


def as_text(rows: Sequence[Row]) -> str:
    table, notes = _summary(rows)
    return "\n".join([render(table), *notes])


def _summary(rows: Sequence[Row]) -> tuple[Table, list[str]]:
    if "autoscaler" in rows[0]:
        table, notes = replays.cost_table(rows), replays.remarks(rows, bound_cut_short=False)
    elif "unplaced" in rows[0]:
        has_prices = any(row["cost"] != row["nodes"] for row in rows)
        table, notes = plans.cost_table(rows, has_prices), iter(())
    else:
        summary = Summary(rows)
        excess = ExcessByFamily(rows) if has_excess(rows) else None
        table, notes = summary.table(excess), summary.notes()
    return table, [printable(note) for note in notes]
