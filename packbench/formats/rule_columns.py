"""The columns of a pod table that hold placement rules."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from packbench.core.arrays import Ints
from packbench.core.errors import InputError, quoted, some_of
from packbench.formats.columns import Columns
from packbench.formats.named_rules import all_pairs, note_shared_limit, rows_by_name
from packbench.formats.pod_limits import read_limit
from packbench.formats.request import Request
from packbench.formats.sheet import Sheet
from packbench.formats.stray_rows import EMPTY
from packbench.formats.titles import letters_of

_TITLES = {
    "conflicts": (
        "conflicts",
        "conflict",
        "conflictswith",
        "conflictwith",
        "incompatible",
        "incompatiblewith",
        "antiaffinity",
    ),
    "max_per_node": ("maxpernode", "maxperbin", "maxperhost", "maxreplicaspernode"),
    "allowed_types": (
        "allowedtypes",
        "allowedtype",
        "allowednodes",
        "allowednodetypes",
        "nodetypes",
        "instancetypes",
    ),
}
# These may only say where a pod runs now, as in what `pack` prints.
_DOUBTFUL = ("nodetype", "instancetype")
_ANY_TYPE = ("*", "any", "all")


def rule_of(title: str) -> str | None:
    """Return the rule that a column of this title holds, if it holds one."""
    return next((rule for rule, titles in _TITLES.items() if letters_of(title) in titles), None)


def take_rule_columns(columns: Columns, request: Request) -> dict[str, str]:
    """Return the title of the column that holds each rule."""
    sheet, titles = columns.sheet, dict[str, str]()
    for title in columns.free:
        if (rule := rule_of(title)) and titles.setdefault(rule, title) != title:
            cause = f"{quoted(titles[rule])} and {quoted(title)} hold the same rule. Keep one."
            raise sheet.source.error(sheet.header_line, cause)
    columns.use([*titles.values(), *(["id"] if "conflicts" in titles else [])])
    if request.nodes and "allowed_types" not in titles and "node" not in sheet.header:
        doubtful = [title for title in columns.free if letters_of(title) in _DOUBTFUL]
        columns.skip(doubtful, "if it is a rule, name it node_types")
    return titles


def read_rules(
    sheet: Sheet, titles: Mapping[str, str], request: Request, names: list[str]
) -> dict[str, Any]:
    """Return the table's rules, as arguments of `Instance`."""
    rules: dict[str, Any] = {}
    if "conflicts" in titles:
        rules["conflicts"] = _conflicts(sheet, titles["conflicts"], names)
    if "max_per_node" in titles:
        rules["max_per_node"] = _limits(sheet, titles["max_per_node"], names)
    if "allowed_types" in titles:
        rules["allowed_types"] = _allowed_types(sheet, titles["allowed_types"], request)
    return rules


def _split(cell: str, known: Collection[str]) -> list[str]:
    """Split a list at semicolons, bars, commas and spaces, but keep each known name whole."""
    if cell in known:
        return [cell]
    if cell in EMPTY:
        return []
    parts = [part.strip(" \"'") for part in re.split(r"[;|,\n]", cell.strip("[]"))]
    names: list[str] = []
    for part in parts:
        words = part.split()
        is_one = part in known or (len(words) > 1 and not any(word in known for word in words))
        names += [part] if is_one else words
    return names


def _conflicts(sheet: Sheet, column: str, names: list[str]) -> Ints:
    rows = rows_by_name(sheet.text("id") if "id" in sheet.header else []) | rows_by_name(names)

    def others(cell: str) -> list[str]:
        listed = _split(cell, rows)
        if unknown := [name for name in listed if name not in rows]:
            advice = "" if rows else " Add a column of names."
            raise InputError(f"no pod is named {quoted(unknown[0])}.{advice}")
        return listed

    citing = defaultdict(list)
    for row, listed in enumerate(sheet.each(column, sheet.text(column), others)):
        for name in listed:
            citing[name].append(row)
    return all_pairs([(left, rows[name]) for name, left in citing.items()], sheet.source.label)


def _limits(sheet: Sheet, column: str, names: list[str]) -> list[int | None]:
    limits = sheet.each(column, sheet.numbers(column, "", whole=True), read_limit)
    limited = (name for name, limit in zip(names, limits, strict=True) if limit)
    note_shared_limit(limited, sheet.source.label)
    return limits


def _allowed_types(sheet: Sheet, column: str, request: Request) -> list[list[str] | None]:
    known = (
        [str(node.name) for node in request.offered.types]
        if request.offered and request.nodes
        else []
    )

    def types(cell: str) -> list[str] | None:
        if cell.lower() in _ANY_TYPE and cell not in known:
            return None
        listed = _split(cell, known)
        if known and (unknown := [name for name in listed if name not in known]):
            listing = some_of(known, 10)
            raise InputError(f"there is no node type {quoted(unknown[0])}. There are: {listing}.")
        return listed or None

    return sheet.each(column, sheet.text(column), types)
