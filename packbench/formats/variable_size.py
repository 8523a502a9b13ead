"""Variable-sized bin packing: a section of node types, and then a section of pods.

Each section opens with its number of lines. A node type's line has its capacity, stock and cost,
and a pod's has its size and demand.
"""

import re

from packbench.core.errors import InputError, quoted
from packbench.core.instance import Instance
from packbench.core.intake import NodeType
from packbench.core.numbers import read_count, read_number
from packbench.formats.request import Request
from packbench.formats.stray_rows import Row
from packbench.formats.text import Source

_SEPARATOR = re.compile(r"[\s,;]+")
_COUNT = re.compile(r"(\d{1,18})[\s,;]*")


def resembles(source: Source) -> bool:
    """Whether the file opens with a count, so many lines of three values, and another count."""
    count = _COUNT.fullmatch(source.lines[0][1])
    if count is None or not 0 < int(count[1]) < len(source.lines) - 2:
        return False
    types = int(count[1])
    return (
        bool(_COUNT.fullmatch(source.lines[types + 1][1]))
        and all(len(_cells(line)) == 3 for _, line in source.lines[1 : types + 1])
        and len(_cells(source.lines[types + 2][1])) == 2
    )


def read(request: Request) -> list[Instance]:
    """Read the one instance in a file of node types and pods."""
    source = request.source
    types = _section(source, 0, "node types", ("a capacity", "a stock", "a cost"))
    pods = _section(source, len(types) + 1, "sizes", ("a size", "a demand"))
    if extra := source.lines[len(types) + len(pods) + 2 :]:
        raise source.error(
            extra[0][0], f"{len(pods)} lines of sizes are announced, but more follow."
        )
    nodes = [_node_type(source, f"type-{n}", row) for n, row in enumerate(types, start=1)]
    sizes, counts = [cells[0] for _, cells in pods], [cells[1] for _, cells in pods]
    return [
        request.instance(sizes, lambda row: source.at(pods[row][0]), nodes=nodes, counts=counts)
    ]


def _cells(line: str) -> list[str]:
    return [cell for cell in _SEPARATOR.split(line) if cell]


def _section(source: Source, start: int, what: str, wanted: tuple[str, ...]) -> list[Row]:
    """Return the rows of the section whose count is at index `start` of the lines."""
    if start >= len(source.lines):
        raise source.error(None, f"the file ends before the number of {what}.")
    first_line, text = source.lines[start]
    if not (count := _COUNT.fullmatch(text)):
        raise source.error(first_line, f"expected the number of {what}, but found {quoted(text)}.")
    rows = [(n, _cells(line)) for n, line in source.lines[start + 1 : start + 1 + int(count[1])]]
    for number, cells in rows:
        if len(cells) != len(wanted):
            listed = f"{', '.join(wanted[:-1])} and {wanted[-1]}"
            raise source.error(number, f"expected {listed}, but found {len(cells)} values.")
    if len(rows) < int(count[1]):
        raise source.error(
            first_line, f"{count[1]} lines of {what} are announced, but {len(rows)} follow."
        )
    return rows


def _node_type(source: Source, name: str, row: Row) -> NodeType:
    number, (capacity, stock, cost) = row
    try:
        if not read_number(capacity):
            raise InputError("a node's capacity must be above 0.")
        read_number(cost)
        return NodeType(name, capacity, cost, read_count(stock))
    except InputError as error:
        raise source.error(number, error) from None
