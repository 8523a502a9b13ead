"""One sheet of an .xlsx workbook, as rows of text."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import cache
from typing import Any

import openpyxl

from packbench.core.errors import InputError, InputWarning, note, quoted, some_of
from packbench.formats import text
from packbench.formats.text import value_text
from packbench.formats.units import is_unit

# `zipfile` unpacks the other methods without a bound on their size.
_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# In a number format, [$€-407] is a currency and [$-409] only a locale.
_CURRENCY = re.compile(r"\[\$([A-Z]{3}|[$€£¥₹])[-\]]|(?<!\[)([$€£¥₹])")
_LITERAL = re.compile(r'"\s*([^"]+?)\s*"')


def workbook_rows(raw: bytes, label: str, sheet_name: str | None) -> Iterator[list[str]]:
    """Yield the rows of the named sheet, or else of the first one that shows anything."""
    try:
        _check_archive(raw, label)
        sheet = _chosen(_open(raw, data_only=True), sheet_name, label)
        blanks = set()
        for row in sheet.iter_rows():
            blanks |= {cell.coordinate for cell in row if _may_be_a_formula(cell)}
            yield [_cell_text(cell) for cell in row]
        if blanks:
            _refuse_formulas(_open(raw, data_only=False)[sheet.title], blanks, label)
    except (InputError, InputWarning, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise InputError(
            f"{label}: this is a zip file, but no .xlsx workbook that can be read "
            f"({quoted(error, 80)}). Save it as CSV or .xlsx."
        ) from None


def _check_archive(raw: bytes, label: str) -> None:
    members = zipfile.ZipFile(io.BytesIO(raw)).infolist()
    if sum(member.file_size for member in members) > text.MAX_FILE_BYTES:
        raise text.too_large(label, unpacked=True)
    if any(member.compress_type not in _COMPRESSIONS for member in members):
        raise zipfile.BadZipFile("unknown compression")


def _open(raw: bytes, data_only: bool) -> Any:
    # Its warnings are about styles and drawings that it could not save again.
    warnings.filterwarnings("ignore", module="openpyxl")
    book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=data_only)
    # Some programs state a smaller range than they fill.
    for sheet in book.worksheets:
        sheet.reset_dimensions()
    return book


def _chosen(book: Any, name: str | None, label: str) -> Any:
    if name is not None:
        for sheet in book.worksheets:
            if sheet.title.lower() == name.lower():
                return sheet
        titles = some_of([quoted(sheet.title) for sheet in book.worksheets], 10)
        raise InputError(f"{label}: there is no sheet {quoted(name)}. There are: {titles}.")
    filled = [sheet for sheet in book.worksheets if any(map(any, sheet.values))]
    first, *others = sorted(filled or book.worksheets[:1], key=lambda s: s.sheet_state != "visible")
    if others:
        note(
            f"{label}: the sheet {quoted(first.title)} was read, and not "
            f"{some_of([quoted(sheet.title) for sheet in others])}. "
            f"To read another, write {label}:{others[0].title}."
        )
    return first


def _may_be_a_formula(cell: Any) -> bool:
    """Whether the file has this cell, but no value for it."""
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")


def _refuse_formulas(sheet: Any, blanks: set[str], label: str) -> None:
    for row in sheet.iter_rows():
        for cell in row:
            if cell.data_type == "f" and cell.coordinate in blanks:
                raise InputError(
                    f"{label}, cell {cell.coordinate}: the file has a formula, but not its value. "
                    "Open it in a spreadsheet program, and save it again."
                )


def _cell_text(cell: Any) -> str:
    if isinstance(cell.value, int | float) and not isinstance(cell.value, bool):
        return f"{value_text(cell.value)} {_shown_unit(cell.number_format or '')}".rstrip()
    return value_text(cell.value)


@cache
def _shown_unit(number_format: str) -> str:
    """Return the currency or the unit that a format such as 0.0 "GiB" shows beside a number."""
    if currency := _CURRENCY.search(number_format):
        return currency[1] or currency[2]
    # Commas at the end of the digits show thousands, so the unit is not the stored value's.
    if re.search(r"[0#],+(?![0#,])|\[[<>]", number_format):
        return ""
    return next(filter(is_unit, _LITERAL.findall(number_format)), "")
