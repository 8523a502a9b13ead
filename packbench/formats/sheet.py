"""A table as columns of text: finds the delimiter and the header, whatever lies around them."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeVar

from packbench.core.errors import InputError, quoted
from packbench.formats.separators import MIXED_FRACTION, plain_numbers
from packbench.formats.stray_rows import (
    CODE_FENCE,
    EMPTY,
    Row,
    note_rows_above,
    refuse_totals,
    without_strays,
)
from packbench.formats.text import Source
from packbench.formats.titles import column_name, is_known, read_title
from packbench.formats.units import split_amount

_DELIMITERS = (",", ";", "\t", "|", " ")
_USUAL_MARK = {",": ".", ";": ","}
_HEADER_SEARCH_ROWS = 30
# What people write for an amount that they do not know.
UNKNOWN = frozenset(["", "?", "<unknown>", "n/a", "#n/a", "na", "nan", "null", "tbd", "unknown"])
# A code fence, or a line that Markdown and database shells draw.
_DECORATION = re.compile(CODE_FENCE.pattern + r"|[-=+:|_*\s\u2500-\u257f]{3,}")

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Sheet:
    """A table whose cells are still text. Each row keeps its line number."""

    source: Source
    delimiter: str
    header_line: int
    header: list[str]
    rows: list[Row]
    # Each title as the file spells it.
    written: Mapping[str, str] = field(default_factory=dict)

    def place(self, row: int) -> str:
        """Name a row's file and line, for a message."""
        return self.source.at(self.rows[row][0])

    def quoted(self, name: str) -> str:
        """Quote a column's title, for a message."""
        return quoted(self.written.get(name, name), 60)

    def only(self, rows: Collection[int]) -> "Sheet":
        """Return the sheet with these rows alone."""
        return replace(self, rows=[self.rows[row] for row in rows])

    def cells(self, index: int) -> list[str]:
        """Return the cells of the column at a position."""
        return [cells[index] if index < len(cells) else "" for _, cells in self.rows]

    def text(self, name: str | None) -> list[str]:
        """Return a column's cells. Those of no column, None, are empty."""
        if name is None:
            return [""] * len(self.rows)
        if self.header.count(name) > 1:
            raise self.source.error(self.header_line, f"two columns are named {quoted(name)}.")
        return self.cells(self.header.index(name))

    def each(self, name: str, cells: list[str], read: Callable[[str], _Value]) -> list[_Value]:
        """Read each distinct cell of a column once. An error names the first line that has it."""
        values = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = read(cell)
            except InputError as error:
                raise InputError(f"{self.place(cells.index(cell))}, {name}: {error}") from None
        return [values[cell] for cell in cells]

    def holds_numbers(self, name: str) -> bool:
        """Whether at least half of a column's known cells are amounts."""
        # One bad cell must not hide a whole resource.
        cells = self.cells(self.header.index(name))
        known = [one for one in cells if one not in EMPTY and one.lower() not in UNKNOWN]
        amounts = {cell for cell in set(known) if split_amount(cell)}
        return 2 * sum(cell in amounts for cell in known) >= max(len(known), 1)

    def numbers(self, name: str, blank: str | None = None, whole: bool = False) -> list[str]:
        """Return a column respelled with decimal points. An empty cell becomes `blank`."""
        cells = ["" if cell in EMPTY else cell for cell in self.text(name)]
        if blank is None and "" in cells:
            raise self.source.error(self.rows[cells.index("")][0], f"{name} is empty.")
        tidy = {cell: _without_remarks(cell) if cell else blank or "" for cell in set(cells)}
        return self.respelled([tidy[cell] for cell in cells], whole)

    def respelled(self, cells: list[str], whole: bool = False) -> list[str]:
        """Return a cell for each row with decimal points, and no grouping."""
        usual_mark = "." if self.source.is_grid else _USUAL_MARK.get(self.delimiter)
        return plain_numbers(cells, self.place, usual_mark, whole)


def _without_remarks(cell: str) -> str:
    """Keep only the number and the unit of a cell such as "3 pcs" or "2 vCPUs (shared)"."""
    number, word = split_amount(cell) or (cell, "")
    return cell if word and cell.endswith(word) else f"{number} {word}".rstrip()


def find_sheet(source: Source, expected: Collection[str] = ()) -> Sheet | None:
    """Read a file's table, or return None if it has no header.

    A title that is `expected` is enough by itself. Others must be over rows that look like a table.
    """
    header = find_header(source, expected)
    return None if header is None else _sheet(source, *header)


def find_header(source: Source, expected: Collection[str] = ()) -> tuple[int, str] | None:
    """Return the position of the row that has the most known titles, and its delimiter."""
    best: tuple[int, int, int, str] | None = None
    for delimiter in _delimiters(source):
        head = _head(source, delimiter)
        for position, cells in enumerate(head):
            below = head[position + 1 :]
            if hits := _known_titles(cells, below, delimiter, expected):
                # A lone column reads alike under any delimiter. Prefer one that splits no row.
                whole_rows = sum(len(row) <= len(cells) for row in below) - len(below)
                if best is None or (hits, whole_rows) > best[:2]:
                    best = (hits, whole_rows, position, delimiter)
    return _unfamiliar_header(source) if best is None else best[2:]


def _unfamiliar_header(source: Source) -> tuple[int, str] | None:
    """Find a first line of words, over rows that are as wide."""
    for delimiter in _delimiters(source)[:4]:
        head = _head(source, delimiter)
        is_regular = len(head) > 1 and len(head[0]) > 1 and len(set(map(len, head))) == 1
        if is_regular and all(title[:1].isalpha() for title in head[0]):
            return 0, delimiter
    return None


def _head(source: Source, delimiter: str) -> list[list[str]]:
    return [row for _, row in islice(_rows(source, delimiter, False), _HEADER_SEARCH_ROWS)]


def _delimiters(source: Source) -> tuple[str, ...]:
    return ("\t",) if source.is_grid else _DELIMITERS


def _known_titles(
    cells: list[str], below: list[list[str]], delimiter: str, expected: Collection[str]
) -> int:
    """Count the known titles in a row, or return 0 if it cannot be the header."""
    sure = sum(column_name(cell) in expected for cell in cells)
    hits = sum(column_name(cell) in expected or is_known(cell) for cell in cells)
    if not hits or (hits == 1 and any(map(split_amount, cells))):
        return 0
    if delimiter == " ":
        is_regular = {len(row) for row in below} == {len(cells)}
        is_list = all(MIXED_FRACTION.fullmatch(" ".join(row)) for row in below)
        return hits if sure and is_regular and not is_list else 0
    if sure:
        return hits
    if len(cells) == 1:
        # Without a unit, this is only the title of a list.
        has_unit = read_title(cells[0]).unit is not None
        return int(has_unit and all(len(row) == 1 and _is_one_amount(row[0]) for row in below))
    return hits if hits > 1 or all(len(row) <= len(cells) for row in below) else 0


def _is_one_amount(cell: str) -> bool:
    number, _ = split_amount(cell) or ("", "")
    return len(number.split()) == 1 or bool(MIXED_FRACTION.fullmatch(number))


def _sheet(source: Source, position: int, delimiter: str) -> Sheet:
    """Read the table whose header is the row at `position`."""
    everything = list(_rows(source, delimiter))
    (header_line, titles), *rows = everything[position:]
    header = [column_name(title) for title in titles]
    rows = [row for row in rows if not _repeats(row[1], header)]
    note_rows_above(source, everything[:position], len(header))
    if len(header) == 1 and delimiter != ",":
        _refuse_ambiguous_commas(source, rows)
    written = dict(zip(header, titles, strict=True))
    sheet = Sheet(source, delimiter, header_line, header, rows, written)
    _refuse_long_rows(sheet)
    if any(len(cells) < len(header) or "" in cells for _, cells in rows):
        numeric = [n for n, name in enumerate(header) if name and sheet.holds_numbers(name)]
        sheet = replace(sheet, rows=without_strays(source, delimiter, rows, numeric, len(header)))
    refuse_totals(source, sheet.rows)
    return sheet


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Whether a row is the header again, as where files were joined."""
    return len(cells) == len(header) and all(map(str.__eq__, map(column_name, cells), header))


def _rows(source: Source, delimiter: str, strict: bool = True) -> Iterator[Row]:
    """Yield the rows that are neither blank nor comments. Unless `strict`, only the first few."""
    text = source.text if strict else source.text[:100_000]
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    done = 0
    try:
        for raw in reader:
            if strict and reader.line_num > done + 1:
                # A quote that is left open swallows rows. Only a strict reader objects.
                spanned = lines[done : reader.line_num]
                next(csv.reader(spanned, delimiter=delimiter, skipinitialspace=True, strict=True))
            done = reader.line_num
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if delimiter == "|" and lines[done - 1].lstrip().startswith("|"):
                del cells[:1]
            is_comment = len(cells) > 0 and cells[0].startswith("# ")
            if cells and not is_comment and not _DECORATION.fullmatch("".join(cells)):
                yield reader.line_num, cells
    except csv.Error:
        if strict:
            raise source.error(done + 1, "a quote is left open, or a cell is too long.") from None


def _refuse_ambiguous_commas(source: Source, rows: list[Row]) -> None:
    for line, cells in rows:
        if re.fullmatch(r"\d+,\d+", cells[0]) and not source.is_grid:
            raise source.error(line, _ambiguous_comma_message(cells[0]))


def _ambiguous_comma_message(text: str) -> str:
    point = text.replace(",", ".")
    return (
        f"{quoted(text)} could be {point} or two values. "
        f"Separate the columns with semicolons, or write {point}."
    )


def _refuse_long_rows(sheet: Sheet) -> None:
    for line, cells in sheet.rows:
        if len(cells) <= len(sheet.header):
            continue
        split = re.search(r"(?<![^,])\d+,\d+(?![^,])", sheet.delimiter.join(cells))
        if split and sheet.delimiter == ",":
            raise sheet.source.error(line, _ambiguous_comma_message(split[0]))
        raise sheet.source.error(
            line, f"there are {len(cells)} values, but the header has {len(sheet.header)} columns."
        )
