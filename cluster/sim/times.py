"""Read a column of times: seconds or another unit, or ISO 8601 timestamps."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from packbench.cluster.sim.model import SECOND
from packbench.core.errors import InputError, quoted
from packbench.formats.sheet import Sheet
from packbench.formats.titles import read_title
from packbench.formats.units import SECONDS, Dimension, Measure, find_unit

_AMOUNT = re.compile(
    r"([+-]?(?:\d{1,20}\.?\d{0,40}|\.\d{1,40})(?:[eE][+-]?\d{1,2})?)\s*([A-Za-z]*)", re.ASCII
)
_DATE = re.compile(r"'?\d{4}[-/]\d\d[-/]\d\d")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def holds_dates(sheet: Sheet, column: str) -> bool:
    return bool(_DATE.match(next(filter(None, sheet.text(column)), "")))


def read_times(sheet: Sheet, column: str) -> list[int | None]:
    """Return milliseconds, or None for an empty cell. A timestamp with no zone is in UTC."""
    cells, is_dated = sheet.text(column), holds_dates(sheet, column)
    unit = SECONDS if is_dated else _unit_of(sheet, column)
    times: list[int | None] = []
    for row, cell in enumerate(cells if is_dated else sheet.numbers(column, blank="")):
        try:
            if cell:
                times.append(_timestamp(cell) if is_dated else _elapsed(cell, unit))
            else:
                times.append(None)
        except (ValueError, OverflowError):
            wanted = "a timestamp" if is_dated else "a time, such as 90 or 2 h, or a timestamp"
            raise InputError(
                f"{sheet.place(row)}, {column}: {quoted(cells[row])} is not {wanted}, "
                "such as 2026-01-31T09:00:00Z."
            ) from None
    return times


def _unit_of(sheet: Sheet, column: str) -> Measure:
    unit = read_title(column).unit or SECONDS
    in_time = find_unit(unit.name, Dimension.TIME)
    if in_time is None or in_time.dimension is not Dimension.TIME:
        cause = f"{sheet.quoted(column)} is not in ms, s, min, h or d."
        raise sheet.source.error(sheet.header_line, cause)
    return in_time


def _elapsed(cell: str, usual: Measure) -> int:
    match = _AMOUNT.fullmatch(cell)
    unit = find_unit(match[2], Dimension.TIME) if match and match[2] else usual
    if match is None or unit is None or unit.dimension is not Dimension.TIME:
        raise ValueError(cell)
    if unit is SECONDS:
        return round(Decimal(match[1]) * SECOND)
    return round(Fraction(Decimal(match[1])) * unit.factor * SECOND)


def _timestamp(cell: str) -> int:
    if not _DATE.match(cell):
        raise ValueError(cell)
    cell = re.sub(r"(?<=[ T])(?=\d:)", "0", cell)
    moment = datetime.fromisoformat(cell.lstrip("'").replace("/", "-").removesuffix(" UTC").upper())
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)
