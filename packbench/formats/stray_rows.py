"""The rows of a table that are not data: footnotes, headings and totals."""

import contextlib
import math
import re
from collections.abc import Sequence

from packbench.core.errors import note, quoted
from packbench.formats.text import Source
from packbench.formats.units import split_amount

Row = tuple[int, list[str]]
# What kubectl and people write for nothing.
EMPTY = frozenset(["<none>", "none", "None", "-", "--", "\u2013", "\u2014"])
CODE_FENCE = re.compile(r"(```|~~~)\w*")
_TOTAL = re.compile(
    r"\**((?i:(grand |sub-?)?(total|sum)s?)|Average|Mean|Summe|Gesamt|Somme|Suma|Totaa?le?)"
    r"([:* ].*)?"
)
_KUBERNETES_NAME = re.compile(r"[a-z0-9][a-z0-9./_-]*")
_FOOTER_ROWS = 3


def note_rows_above(source: Source, rows: Sequence[Row], width: int) -> None:
    """Note a row above the header that could be data, and not a title."""
    for line, cells in rows:
        if len(cells) == width and any(map(split_amount, cells)):
            note(f"{source.at(line)}: this row is above the header, so it was not read.")
            return


def without_strays(
    source: Source, delimiter: str, rows: list[Row], numeric: Sequence[int], width: int
) -> list[Row]:
    """Leave out, with a note, the text below a table. Raise InputError on any amid its rows.

    `numeric` has the positions of the columns that hold numbers.
    """
    lacking = [row for row in rows if numeric and _has_no_amount(row[1], numeric, width)]
    lines = source.text.split("\n") if lacking else []
    strays = {line for line, cells in lacking if not _is_pod(cells, delimiter in lines[line - 1])}
    end = len(rows)
    while end and rows[end - 1][0] in strays:
        end -= 1
    for line, cells in rows[:end]:
        if line in strays:
            raise source.error(
                line,
                f"{quoted(_label(cells))} has no amounts, so it could be a heading or a row of "
                "zeros. Remove the line, or write 0.",
            )
    for line, cells in rows[end:]:
        note(f"{source.at(line)}: {quoted(_label(cells))} has no amounts, so it was not read.")
    return rows[:end]


def _label(cells: list[str]) -> str:
    return next(filter(None, cells))


def _has_no_amount(cells: list[str], numeric: Sequence[int], width: int) -> bool:
    if any(cells[column] for column in numeric if 0 < column < len(cells)):
        return False
    if numeric[0] != 0 or not cells[0]:
        return True
    return len(cells) < width and not split_amount(cells[0]) and cells[0] not in EMPTY


def _is_pod(cells: list[str], has_delimiters: bool) -> bool:
    """Whether a row with no amounts is a pod that requests nothing, as kubectl lists such."""
    return has_delimiters and bool(_KUBERNETES_NAME.fullmatch(_label(cells)))


def refuse_totals(source: Source, rows: Sequence[Row]) -> None:
    """Raise InputError on a row that looks like a spreadsheet's total."""
    rows = rows if len(rows) > 1 else []
    labels = [(line, cells[0]) for line, cells in rows]
    labels += [(line, _label(cells)) for line, cells in rows[-_FOOTER_ROWS:]]
    advice = "could sum up the rows above. Remove or rename the row."
    for line, label in labels:
        if _TOTAL.fullmatch(label):
            raise source.error(line, f"{quoted(label)} {advice}")
    if len(rows) > 2 and _ends_in_unlabelled_total([cells for _, cells in rows]):
        raise source.error(rows[-1][0], f"this row has no name, and {advice}")


def _ends_in_unlabelled_total(rows: list[list[str]]) -> bool:
    *above, last = rows
    if last[0] or not all(cells[0] for cells in above):
        return False
    for *parts, whole in zip(*rows, strict=False):
        with contextlib.suppress(ValueError):
            if float(whole) and math.isclose(sum(map(float, parts)), float(whole)):
                return True
    return False
