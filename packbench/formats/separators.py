"""Decimal commas, thousands separators and mixed fractions, judged for a whole column."""

import re
import unicodedata

from packbench.core.errors import InputError, note, quoted
from packbench.core.scaling import Place

_SPACED = re.compile(r"(?<=\d)[ \u00a0\u202f\u2009'’](?=\d{3}(?!\d))")
_MARKED = re.compile(r"[+-]?([\d.,]*[.,][\d.,]*)(?:[eE][+-]?\d+)?\s*(?:[^\W\d]+3?|[\"'″\u2032”’])?")
MIXED_FRACTION = re.compile(r"(\d{1,18})(?:\s+|-)(\d{1,9})/(\d{1,9})(?![\d/.])")
FEET_AND_INCHES = re.compile(
    r"(?<![\d./'\"])(\d{1,9}) ?(?:['\u2032’]|ft)[ -]{0,3}"
    r"(\d{1,2})(\.\d{1,9}|[ -]\d{1,9}/\d{1,9})? ?(?:[\"″”]|in\b)"
)
_FRACTION_SIGN = re.compile(r"\s*([¼-¾⅐-⅞])")
_GROUPED = {
    ",": re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_OTHER = {",": ".", ".": ","}


def plain_numbers(
    cells: list[str], place: Place, usual_mark: str | None, whole: bool = False
) -> list[str]:
    """Respell a column with decimal points and no grouping.

    `usual_mark` is the decimal mark that goes with the file's delimiter, if any does. In a column
    of `whole` numbers, a mark before three digits can only group them.
    """
    cells = [cell if cell.isdigit() else _SPACED.sub("", one_fraction(cell)) for cell in cells]
    marked = {
        row: match[1]
        for row, cell in enumerate(cells)
        if not cell.isdigit() and (match := _MARKED.fullmatch(cell))
    }
    decimal = _decimal_mark(marked, place, usual_mark, whole)
    for row, digits in marked.items():
        if _GROUPED[_OTHER[decimal]].fullmatch(digits):
            cells[row] = cells[row].replace(_OTHER[decimal], "")
        elif "," in digits and "." in digits:
            continue
        cells[row] = cells[row].replace(",", ".") if cells[row].count(",") == 1 else cells[row]
    return cells


def with_slashes(text: str) -> str:
    """Respell each fraction that is one character: 1½ becomes 1 1/2."""
    if text.isascii():
        return text
    spelled = _FRACTION_SIGN.sub(lambda sign: " " + unicodedata.normalize("NFKC", sign[1]), text)
    return spelled.replace("\u2044", "/").strip()


def in_inches(text: str) -> str:
    """Respell each length in feet and inches: 2' 6" becomes 30in."""
    if text[-1:].isdigit() and " " not in text:
        return text
    return FEET_AND_INCHES.sub(
        lambda one: f"{12 * int(one[1]) + int(one[2])}{(one[3] or '').replace(' ', '-')}in", text
    )


def one_fraction(cell: str) -> str:
    """Respell 161 1/4 as 645/4, and drop the apostrophe that marks a cell as text."""
    cell = in_inches(with_slashes(cell.lstrip("'")))
    if "/" not in cell or not (match := MIXED_FRACTION.match(cell)):
        return cell
    whole, numerator, denominator = map(int, match.groups())
    if numerator >= denominator:
        return cell
    return f"{whole * denominator + numerator}/{denominator}{cell[match.end() :]}"


def _certain_mark(digits: str) -> str | None:
    """Return the decimal mark that one number shows, or None for the likes of 1,234."""
    last = digits[max(digits.rfind(","), digits.rfind("."))]
    if digits.count(last) > 1:
        return _OTHER[last]
    return None if _GROUPED[last].fullmatch(digits) else last


def _decimal_mark(marked: dict[int, str], place: Place, usual: str | None, whole: bool) -> str:
    """Return a column's decimal mark. If it could be either, warn or raise InputError."""
    certain = {_certain_mark(digits) for digits in marked.values()} - {None}
    ambiguous = next((row for row, digits in marked.items() if not _certain_mark(digits)), None)
    if len(certain) == 1 or ambiguous is None:
        return "," if certain == {","} else "."
    digits = marked[ambiguous]
    mark = "," if "," in digits else "."
    if whole and (usual != "." or mark == ","):
        return _OTHER[mark]
    marks = {"," if "," in digits else "." for digits in marked.values()}
    as_decimal, as_whole = digits.replace(",", "."), digits.replace(mark, "")
    ambiguity = f"{place(ambiguous)}: {quoted(digits)} could be {as_decimal} or {as_whole}."
    if len(marks) > 1 or (mark == "," and usual != ","):
        raise InputError(f"{ambiguity} Write the one that you mean.")
    if usual == ",":
        note(f"{ambiguity} It was read as {as_decimal}.")
    return mark
