"""Pods as a table: a column for each resource, and perhaps names, counts and rules."""

from collections.abc import Sequence

from packbench.core.errors import note, quoted
from packbench.core.instance import Instance
from packbench.formats import titles
from packbench.formats.columns import Columns, is_incidental
from packbench.formats.matching import SLOTS, match_titles
from packbench.formats.request import Request
from packbench.formats.rule_columns import read_rules, take_rule_columns
from packbench.formats.sheet import Sheet, find_header, find_sheet

_SIZES = ("size", "sizes", "cpu", "cpus", "cpu_request", "cores", "memory", "weight", "length")
_EXPECTED = (*_SIZES, *titles.POD_NAME.titles, *titles.POD_COUNT.titles, "pod_name")
_NEVER_SIZES = ("value", "profit", "priority", "start", "end", "group", "namespace")


def resembles(request: Request) -> bool:
    """Whether the file has the header of a table."""
    return find_header(request.source, _expected(request)) is not None


def _expected(request: Request) -> set[str]:
    return {*_EXPECTED, *request.node_resources, *(request.resources or ())}


def read(request: Request) -> list[Instance]:
    """Read a table of pods as one instance."""
    sheet = find_sheet(request.source, _expected(request))
    if sheet is None:
        raise request.source.error(None, "no header names a column such as size or cpu.")
    columns = Columns(sheet, request.resources or request.node_resources)
    name = columns.take_name(titles.POD_NAME)
    rule_titles = take_rule_columns(columns, request)
    value = columns.take(titles.VALUE) if request.maximize == "value" else None
    columns.skip(columns.find(titles.VALUE), 'it counts only with `maximize="value"`')
    count = columns.take_count(titles.POD_COUNT, titles.WEAK_POD_COUNT)
    resources = _resource_columns(columns, request)
    columns.use(resources)
    sizes = {
        one: sheet.numbers(one, blank=None if len(resources) == 1 else "0") for one in resources
    }
    if SLOTS in request.node_resources and SLOTS not in sizes and not request.resources:
        sizes[SLOTS] = ["1"] * len(sheet.rows)
    names = sheet.text(name)
    instance = request.instance(
        sizes,
        sheet.place,
        counts=sheet.numbers(count, blank="1", whole=True) if count else None,
        values=sheet.numbers(value) if value else None,
        pod_names=names if name else None,
        **read_rules(sheet, rule_titles, request, names),
    )
    columns.note_unused()
    note_doubtful_rows(sheet)
    return [instance]


def note_doubtful_rows(sheet: Sheet) -> None:
    """Note the first row that has only a name, and the first that looks like a comment."""
    lone = (row for row in sheet.rows if len(row[1]) == 1 < len(sheet.header))
    for line, (cell,) in lone:
        if not sheet.holds_numbers(sheet.header[0]):
            note(
                f"{sheet.source.at(line)}: {quoted(cell)} was read as a pod that asks for nothing."
            )
        break
    if hashed := next((row for row in sheet.rows if row[1][0].startswith("#")), None):
        note(
            f"{sheet.source.at(hashed[0])}: {quoted(hashed[1][0])} was read as a pod. "
            "A comment starts with # and a space."
        )


def named_columns(columns: Columns, names: Sequence[str]) -> list[str]:
    """Return the columns that the user named as sizes."""
    sheet = columns.sheet
    found = match_titles(names, columns.free, sheet.source.at(sheet.header_line))
    if missing := [name for name in names if name not in found]:
        raise sheet.source.error(sheet.header_line, f"there is no column {quoted(missing[0])}.")
    return [found[name] for name in dict.fromkeys(names)]


def asked_columns(columns: Columns, offered: Sequence[str]) -> list[str]:
    """Return the columns that nodes offer, and any others of numbers that could be resources."""
    sheet = columns.sheet
    likely = [one for one in columns.free if one in offered or columns.holds_numbers(one)]
    matched = match_titles(likely, offered, sheet.source.at(sheet.header_line))
    return [title for title in likely if title in matched or not is_incidental(title)]


def _resource_columns(columns: Columns, request: Request) -> list[str]:
    """Return the columns to read as sizes."""
    if request.resources:
        return named_columns(columns, request.resources)
    offered = request.node_resources
    columns.skip(one for one in _NEVER_SIZES if one not in offered)
    asked = asked_columns(columns, offered)
    width = (
        len([one for one in request.offered.resources if one != SLOTS]) if request.offered else 1
    )
    if not offered and width > 1:
        return asked if len(asked) == width else columns.numeric
    if asked and (width > 1 or match_titles(asked, offered, columns.sheet.source.label)):
        return asked
    resource = _size_column(columns, asked)
    reason = f"sizes come from {columns.sheet.quoted(resource)}"
    columns.skip((title for title in asked if title != resource), reason)
    return [resource]


def _size_column(columns: Columns, asked: list[str]) -> str:
    """Return the one column of sizes, where nodes have a single capacity."""
    sheet = columns.sheet
    plain = [title for title in columns.free if title in _SIZES]
    usual = [title for title in asked if titles.read_title(title).resource in _SIZES]
    if not sheet.rows:
        usual = [title for title in columns.free if titles.is_resource(title)]
    candidates = plain or usual or asked or columns.numeric
    if len(candidates) == 1:
        return candidates[0]
    cause = "no column holds sizes. Name one size or cpu"
    if candidates:
        example = ",".join(f"{name}=..." for name in candidates)
        cause = f'there are several resources. Give each a capacity, as in `capacity="{example}"`'
    raise sheet.source.error(sheet.header_line, f"{cause}.")
