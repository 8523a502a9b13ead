"""A bare list of sizes, separated by lines, spaces, commas or semicolons."""

import itertools
import re
from collections import Counter

from packbench.core.errors import note, quoted
from packbench.core.instance import Instance
from packbench.formats.request import Request
from packbench.formats.separators import FEET_AND_INCHES, in_inches, plain_numbers, with_slashes
from packbench.formats.stray_rows import CODE_FENCE
from packbench.formats.text import Source
from packbench.formats.titles import column_name, read_title
from packbench.formats.units import is_unit, split_amount

_DECIMAL_COMMA = re.compile(r"(?<![\d,.])\d+,\d+(?![\d.]|,\d)")
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})*(\.\d+)?")
_SPACED_WORD = re.compile(r"(?<=\d) ([^\W\d_]+)\b")
_FRACTION = re.compile(r"\d+/\d+")
_SPACED_FRACTION = re.compile(r"(?<![\d./-])(\d{1,18}) +(\d{1,9})/(\d{1,9})(?![\d/.])")


def read(request: Request) -> list[Instance]:
    """Read a list of sizes as one instance. A first line of words is a title."""
    source, title = request.source, ""
    lines = [line for line in source.lines if not CODE_FENCE.fullmatch(line[1])]
    if len(lines) > 1 and _is_title(lines[0][1]):
        (number, title), *lines = lines
        if re.search(r"\d", title):
            note(f"{source.at(number)}: {quoted(title)} was taken for a title, and not read.")
    lines = _with_whole_fractions(source, _without_numbering(source, lines))
    has_semicolons, has_commas = (any(mark in line for _, line in lines) for mark in ";,")
    separator = re.compile(r"[\s;]+" if has_semicolons else r"[\s,]+")
    ambiguous = _ambiguous_comma(lines) if has_commas and not has_semicolons else None
    if ambiguous:
        number, text = ambiguous
        raise source.error(
            number,
            f"{quoted(text)} could be {_as_one_value(text)} or two values. "
            "Separate the values with semicolons, or write decimals with a point.",
        )
    cells = [
        (number, _unquoted(cell))
        for number, line in lines
        for cell in separator.split(_SPACED_WORD.sub(_joined, line))
        if cell
    ]

    _note_columns(source, [number for number, _ in cells])

    def place(row: int) -> str:
        return source.at(cells[row][0])

    sizes = plain_numbers([cell for _, cell in cells], place, "," if has_semicolons else ".")
    if read_title(title).unit:
        return [request.instance({column_name(title): sizes}, place)]
    return [request.instance(sizes, place)]


def _without_numbering(source: Source, lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Drop the "1." and "2." that start the lines of a numbered list."""
    marks = ((f"{count}. ", f"{count}) ") for count in itertools.count(1))
    if len(lines) < 2 or not all(map(str.startswith, (line for _, line in lines), marks)):
        return lines
    note(f"{source.label}: the numbers 1 to {len(lines)} were read as numbering, and not as sizes.")
    return [(number, line.split(maxsplit=1)[1]) for number, line in lines]


def _note_columns(source: Source, line_of_cell: list[int]) -> None:
    """Note a list that could be a table with no header."""
    if len(line_of_cell) > 2 and line_of_cell[0] == line_of_cell[1] != line_of_cell[-1]:
        widths = set(Counter(line_of_cell).values())
        if widths in ({2}, {3}):
            note(
                f"{source.label}: each number was read as a size, though every line has "
                f"{widths.pop()}. If they are columns, add a header such as size,count."
            )


def _joined(word: re.Match[str]) -> str:
    """Join a unit to the number before it."""
    return word[1] if is_unit(word[1]) or word[1] == "Ei" else word[0]


def _unquoted(cell: str) -> str:
    # After a number alone, a quote stands for inches or feet.
    return cell.strip("\"'") if cell[0] in "\"'" or not split_amount(cell) else cell


def _with_whole_fractions(source: Source, lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Drop comments, and join each mixed fraction that stands by itself, such as 161 1/4."""
    joined = []
    notes: list[str] = []
    for number, line in lines:
        line = with_slashes(line.partition("#")[0])
        if found := FEET_AND_INCHES.search(line):
            notes.append(f"{source.at(number)}: {found[0]} was read as one size, and not as two.")
            line = in_inches(line)
        if "/" in line:
            cells = re.split(r"([\t,;])", line)
            line = "".join(_mixed_fraction(source, number, cell, notes) for cell in cells)
        joined.append((number, line))
    if notes:
        note(notes[0])
    return joined


def _mixed_fraction(source: Source, line: int, cell: str, notes: list[str]) -> str:
    found = [one for one in _SPACED_FRACTION.finditer(cell) if int(one[2]) < int(one[3])]
    if not found:
        return cell
    whole, fraction = found[0][1], f"{found[0][2]}/{found[0][3]}"
    doubt = f"{source.at(line)}: {quoted(found[0][0])}"
    if (parts := split_amount(cell.strip(' "'))) and parts[0] == found[0][0]:
        notes.append(f"{doubt} was read as one size, and not as {whole} and {fraction}.")
        return cell.replace(found[0][0], f"{whole}-{fraction}")
    if len(found) == len(_FRACTION.findall(cell)):
        raise source.error(
            line,
            f"{quoted(found[0][0])} could be one size, or the two sizes {whole} and {fraction}. "
            "Separate the sizes with commas.",
        )
    notes.append(f"{doubt} was read as two sizes, and not as one mixed fraction.")
    return cell


def _as_one_value(text: str) -> str:
    return text.replace(",", "" if _GROUPED.fullmatch(text) else ".")


def _is_title(line: str) -> bool:
    return line[0].isalpha() and not re.match(r"(?i)(nan|inf|infinity|null|none|n/?a)\b", line)


def _ambiguous_comma(lines: list[tuple[int, str]]) -> tuple[int, str] | None:
    """Find the likes of "1,5", unless the file shows that its commas separate values."""
    if len(lines) > 1 and all(_GROUPED.fullmatch(line) for _, line in lines):
        short = ((number, line) for number, line in lines if "," in line[:3])
        if found := next(short, None):
            return found
    # Where values have a comma and a space between them, a bare comma is something else.
    is_spaced = any(re.search(r"\d,\d+, +\d+,\d", line) for _, line in lines)
    if not is_spaced and any(re.search(r",\d+,|\d\.\d|[A-Za-z],", line) for _, line in lines):
        grouped = ((n, re.search(r"\b[1-9]\d{0,2}(,0\d\d)+\b", line)) for n, line in lines)
        return next(((number, match[0]) for number, match in grouped if match), None)
    matches = ((number, _DECIMAL_COMMA.search(line)) for number, line in lines)
    return next(((number, match[0]) for number, match in matches if match), None)
