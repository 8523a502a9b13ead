"""Writing tables and records. Every format escapes the user's text."""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import compress
from typing import Any, TextIO

from packbench.formats import latex
from packbench.formats.terminal import encodable, printable
from packbench.formats.wording import Wording


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"
    LATEX = "latex"


@dataclass(frozen=True)
class Column:
    title: str
    numeric: bool = True
    # Whether the title is a user's name, which is never reworded.
    is_name: bool = False
    # The cell that says nothing. LaTeX drops a column that holds no other.
    empty: str = ""


class Best(str):
    """A cell with the best value of its column, which LaTeX and HTML set in bold."""


@dataclass(frozen=True)
class Table:
    """Cells as people read them. JSON and CSV are written from records instead."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[object]]
    # Whether the first column names blocks of rows, which LaTeX sets apart.
    has_blocks: bool = False

    @staticmethod
    def of(
        texts: Sequence[str], numbers: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> "Table":
        """Return the usual table: columns of text, and then columns of numbers."""
        return Table([*(Column(title, False) for title in texts), *map(Column, numbers)], rows)

    def reworded(self, wording: Wording) -> "Table":
        """Return this table with its own titles in other words."""
        columns = [c if c.is_name else replace(c, title=wording(c.title)) for c in self.columns]
        return replace(self, columns=columns)


def mark_best(rows: Sequence[list[object]], column: int, values: Sequence[float | None]) -> None:
    """Mark a column's cell of least value, and those that read the same. None cannot be best."""
    rivals = [(value, row) for value, row in zip(values, rows, strict=True) if value is not None]
    if len(rows) < 2 or not rivals:
        return
    best = min(rivals, key=lambda rival: rival[0])[1][column]
    for _, row in rivals:
        if row[column] == best:
            row[column] = Best(best)


_MIN_TEXT_WIDTH = 12


def render(
    table: Table,
    style: Format = Format.TABLE,
    width: int | None = None,
    encoding: str | None = None,
) -> str:
    """Return a table as text that `encoding` has. Long text cells are cut to fit `width`."""
    # Cells are respelled before they are measured, so that the columns stay aligned.
    table = _as_text(table, encoding, latex.SPELLINGS if style is Format.LATEX else ())
    if style is Format.LATEX:
        return _latex(table)
    if style is Format.MARKDOWN:
        return _tabulated(table.columns, table.rows, "pipe", _markdown)
    rows = table.rows if width is None else _narrowed(table, width, encodable("…", encoding))
    return _tabulated(table.columns, rows, "simple", str)


def render_html(table: Table) -> str:
    """Return a table as an HTML element, for a notebook."""
    table = _as_text(table)
    return _tabulated(table.columns, table.rows, "unsafehtml", _html)


def _as_text(table: Table, encoding: str | None = None, kept: Container[str] = ()) -> Table:
    """Return a table whose titles and cells are text that is safe to show."""

    def text(cell: object) -> str:
        shown = "" if cell is None else encodable(printable(str(cell)), encoding, kept)
        return Best(shown) if isinstance(cell, Best) else shown

    columns = [replace(column, title=text(column.title)) for column in table.columns]
    return replace(table, columns=columns, rows=[list(map(text, row)) for row in table.rows])


def _tabulated(
    columns: Sequence[Column],
    rows: Sequence[Sequence[Any]],
    layout: str,
    escape: Callable[[str], str],
) -> str:
    import tabulate

    alignments = ["right" if column.numeric else "left" for column in columns]
    # tabulate widens every column by two, and has no option for it but this.
    padding, tabulate.MIN_PADDING = tabulate.MIN_PADDING, 0
    try:
        text = tabulate.tabulate(
            [[escape(cell) for cell in row] for row in rows],
            [escape(column.title) for column in columns],
            tablefmt=layout,
            colalign=alignments if rows else None,
            disable_numparse=True,
        )
    finally:
        tabulate.MIN_PADDING = padding
    return "\n".join(line.rstrip() for line in text.split("\n"))


def _markdown(cell: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", cell)


def _html(cell: str) -> str:
    return f"<strong>{html.escape(cell)}</strong>" if isinstance(cell, Best) else html.escape(cell)


def _latex_cell(cell: str) -> str:
    return rf"\textbf{{{latex.escape(cell)}}}" if isinstance(cell, Best) else latex.escape(cell)


def _latex(table: Table) -> str:
    """Return a booktabs table, without the columns that say nothing."""
    is_kept = [
        not table.rows or any(row[n] not in ("", column.empty) for row in table.rows)
        for n, column in enumerate(table.columns)
    ]
    columns = list(compress(table.columns, is_kept))
    rows = [list(compress(row, is_kept)) for row in table.rows]
    lines = _tabulated(columns, rows, "latex_raw", _latex_cell).split("\n")
    _, header, *body, end = (line for line in lines if line != r"\hline")
    # tabulate declares no columns for a table without rows.
    alignments = "".join("r" if column.numeric else "l" for column in columns)
    ruled = [rf"\begin{{tabular}}{{{alignments}}}", r"\toprule", header]
    block = None
    for row, line in zip(table.rows, body, strict=True):
        if block is None or (table.has_blocks and row[0] not in ("", block)):
            ruled.append(r"\midrule")
            block = row[0]
        ruled.append(line)
    return "\n".join([*ruled, r"\bottomrule", end])


def _narrowed(table: Table, width: int, ellipsis: str) -> list[list[str]]:
    """Shorten the widest columns of text until the table fits `width`."""
    columns, rows = table.columns, [list(map(str, row)) for row in table.rows]
    least = [len(column.title) for column in columns]
    widths = [max([least[n], *(len(row[n]) for row in rows)]) for n in range(len(columns))]
    texts = [n for n, column in enumerate(columns) if not column.numeric]
    while texts and sum(widths) + 2 * (len(widths) - 1) > width:
        widest = max(texts, key=widths.__getitem__)
        if widths[widest] <= max(_MIN_TEXT_WIDTH, least[widest]):
            texts.remove(widest)
        else:
            widths[widest] -= 1
    return [
        [shortened(cell, limit, ellipsis) for cell, limit in zip(row, widths, strict=True)]
        for row in rows
    ]


def shortened(cell: str, limit: int, ellipsis: str = "…") -> str:
    """Shorten a cell to `limit` characters."""
    # The middle goes, since names of instances and strategies differ at their ends.
    if len(cell) <= limit:
        return cell
    kept = limit - len(ellipsis)
    return cell[: kept // 2] + ellipsis + cell[kept // 2 - kept :]


def write_records(records: Iterable[Mapping[str, Any]], style: Format, stream: TextIO) -> None:
    """Write records as a JSON list or as CSV, one at a time. Only a terminal's CSV is escaped."""
    if style is Format.JSON:
        separator = "[\n"
        for record in records:
            stream.write(separator + json.dumps(record))
            separator = ",\n"
        stream.write("[]\n" if separator == "[\n" else "\n]\n")
        return
    writer = csv.writer(_CsvLines(stream))
    for number, record in enumerate(records):
        if not number:
            writer.writerow(map(_csv, record))
        writer.writerow(map(_csv, record.values()))


class _CsvLines:
    """Takes the lines of a CSV writer to a stream: escaped for a terminal, or else as UTF-8."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._is_terminal = stream, stream.isatty()
        if not self._is_terminal and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    def write(self, line: str) -> None:
        # The writer keeps its own line ending, or it would not quote a cell with a carriage return.
        line = line.removesuffix("\r\n")
        if self._is_terminal:
            line = encodable(printable(line), self._stream.encoding)
        self._stream.write(line + "\n")


def _csv(value: object) -> object:
    """Return a value as a CSV cell."""
    if isinstance(value, dict | list):
        return json.dumps(value)
    if not isinstance(value, str):
        return value
    # A spreadsheet would run a cell that starts like a formula.
    if value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value


def show_seconds(seconds: float) -> str:
    """Spell a duration to three digits, in a unit that suits it."""
    for limit, scale, unit in ((1e-3, 1e6, "µs"), (1, 1e3, "ms")):
        if seconds < limit * 0.9995:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s" if seconds < 999 else f"{seconds:.0f} s"
