"""Read timed actions on nodes from a table of `time`, `action`, `node` and `value`."""

from fnmatch import fnmatchcase

from packbench.cluster.kube.model import Node
from packbench.cluster.plan.node_types import read_taint
from packbench.cluster.sim.model import NodeEvent
from packbench.cluster.sim.times import holds_dates, read_times
from packbench.core.errors import InputError, note, quoted
from packbench.formats import titles
from packbench.formats.columns import Columns
from packbench.formats.sheet import find_sheet
from packbench.formats.text import Source

ACTIONS = ("cordon", "uncordon", "drain", "taint", "untaint", "label", "fail", "interrupt")
_COLUMNS = ("time", "action", "node")


def read_events(source: Source, origin: int, is_dated: bool) -> list[NodeEvent]:
    """Read events, with their times counted from the first arrival, `origin`.

    Events use the trace's clock. Beside a trace of timestamps, seconds count from `origin` already.
    """
    sheet = find_sheet(source, _COLUMNS)
    no_header = source.error(None, "events need the header time,action,node,value.")
    if sheet is None:
        raise no_header
    columns = Columns(sheet)
    times, *others = map(columns.take, (titles.TIME, titles.ACTION, titles.NODE, titles.VALUE))
    if times is None or None in others[:2]:
        raise no_header
    if holds_dates(sheet, times) and not is_dated:
        raise source.error(
            sheet.rows[0][0], "timestamps need a trace that has them. Write seconds."
        )
    if is_dated and not holds_dates(sheet, times):
        origin = 0
    rows = zip(read_times(sheet, times), *map(sheet.text, others), strict=True)
    events = []
    for row, (time, action, node, value) in enumerate(rows):
        place, action = sheet.place(row), action.lower()
        if action not in ACTIONS:
            raise InputError(f"{place}: {quoted(action)} is not one of {', '.join(ACTIONS)}.")
        lacks_value = not value and action in ("taint", "untaint", "label")
        if time is None or not node or lacks_value:
            raise InputError(f"{place}: a cell that {action} needs is empty.")
        if action == "taint":
            read_taint(value, place)
        if time < origin:
            note(f"{place}: this is before the first pod arrives, so it happens then.")
        events.append(NodeEvent(max(time - origin, 0), action, node, value, place))
    columns.note_unused()
    return events


def applies_to(event: NodeEvent, node: Node) -> bool:
    """Return whether an event names a node: by name, a pattern such as large-*, or a label."""
    key, is_label, value = event.nodes.partition("=")
    return node.labels.get(key) == value if is_label else fnmatchcase(node.name, event.nodes)
