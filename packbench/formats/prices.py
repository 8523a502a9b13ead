"""A catalog's prices: which column has them, and their currency and period."""

import re
from collections.abc import Sequence
from fractions import Fraction

from packbench.core.errors import InputError, note, quoted
from packbench.core.numbers import exact, read_number, spell
from packbench.formats.columns import Columns
from packbench.formats.sheet import UNKNOWN, Sheet
from packbench.formats.stray_rows import EMPTY
from packbench.formats.titles import letters_of, read_title
from packbench.formats.units import LONGEST_CELL

# Cloud providers count 730 hours to a month, a twelfth of 365 days.
HOURS_A_MONTH = 730
_HOURS = {
    "second": Fraction(1, 3600),
    "minute": Fraction(1, 60),
    "hour": Fraction(1),
    "day": Fraction(24),
    "week": Fraction(168),
    "month": Fraction(HOURS_A_MONTH),
    "year": Fraction(8760),
}
_PERIODS = {
    word: period
    for period, words in {
        "second": "s sec secs second seconds secondly",
        "minute": "min mins minute minutes minutely",
        "hour": "h hr hrs hour hours hourly",
        "day": "d day days daily",
        "week": "wk week weeks weekly",
        "month": "mo mon mth month months monthly",
        "year": "y yr year years yearly annual annually annum",
    }.items()
    for word in words.split()
}
_DOLLARS = ("usd", "cad", "aud", "nzd", "sgd", "hkd", "mxn")
_OTHER_CODES = ("eur", "gbp", "jpy", "cny", "inr", "chf", "sek", "nok", "dkk", "pln", "brl", "krw")
# The currencies that each sign or code may stand for.
_CURRENCIES = {code: {code} for code in (*_DOLLARS, *_OTHER_CODES)} | {
    "$": set(_DOLLARS),
    "us$": {"usd"},
    "€": {"eur"},
    "£": {"gbp"},
    "¥": {"jpy", "cny"},
    "₹": {"inr"},
}
_CURRENCY = "|".join(map(re.escape, sorted(_CURRENCIES, key=len, reverse=True)))
_PRICE = re.compile(
    rf"(?i)(?P<before>{_CURRENCY})?\s*(?P<number>[^a-z$€£¥₹]*[\d.](?:e[-+]?\d+|[km]\b)?)\s*"
    rf"(?P<after>{_CURRENCY})?\s*(?:(?:/|per\b|an?\b)?\s*(?P<period>{'|'.join(_PERIODS)})\.?)?"
)
_TITLE_WORD = re.compile(r"[$€£¥₹]|[^\W\d_]+")
_LIKE_A_PRICE = re.compile(
    r"cost|price|hourly|monthly|ondemand|payasyougo|^(per)?(hour|month)$|usd|eur$"
)
# Prices for other terms or other software, and prices of a part.
_SPECIAL = re.compile(
    r"spot|preempt|reserved|saving|commit|cud|\dy|windows|rhel|sles|suse|ubuntu|sql|emr|surcharge"
    r"|dedicated|per(v?cpu|core|gb|gib|gpu)"
)
_USUAL = re.compile(r"ondemand|payasyougo|linux")
_NOT_SOLD = frozenset(["unavailable", "not available", "not supported", "not offered"])


def read_prices(columns: Columns, hourly: bool) -> list[str | None]:
    """Return each row's price, for an hour if `hourly`, or None if the row is not on sale.

    With no column of prices, each node costs 1.
    """
    sheet = columns.sheet
    candidates = [title for title in columns.free if _holds_prices(columns, title)]
    if not candidates:
        return ["1"] * len(sheet.rows)
    title = _choose(sheet, candidates)
    columns.use([title])
    columns.skip(candidates)
    # In a price list, an empty cell is an offer that is not made.
    unsold = _NOT_SOLD | (UNKNOWN | EMPTY if len(candidates) > 1 else (UNKNOWN - {""}))
    cells = ["" if cell in EMPTY else cell for cell in sheet.text(title)]
    sold = [row for row, cell in enumerate(cells) if cell.lower() not in unsold]
    if not sold:
        raise sheet.source.error(sheet.header_line, f"{sheet.quoted(title)} has no price in it.")
    prices, period = _read_column(columns, title, sheet.only(sold), hourly)
    if title not in ("cost", "price") or period not in (None, "hour"):
        _note_source(sheet, title, period, hourly)
    by_row = dict(zip(sold, prices, strict=True))
    if len(candidates) > 1 and (free := [row for row in sold if not read_number(by_row[row])]):
        note(f"{sheet.place(free[0])}: a price of 0 was read as free, and not as unavailable.")
    return [by_row.get(row) for row in range(len(cells))]


def _holds_prices(columns: Columns, title: str) -> bool:
    if title in ("cost", "price"):
        return True
    cells = set(columns.sheet.cells(columns.sheet.header.index(title)))
    matches = [match for cell in cells if (match := _match(cell))]
    # With no period, a rate may be a resource, such as requests a second.
    is_rate = title.startswith("rate") and _period_in(title) in ("hour", "day", "month")
    is_titled = is_rate or _LIKE_A_PRICE.search(letters_of(title)) or _currency_in(title)
    has_currency = any(match["before"] or match["after"] for match in matches)
    known = [cell for cell in cells - EMPTY if cell.lower() not in UNKNOWN | _NOT_SOLD]
    return bool(matches) and 2 * len(matches) >= len(known) and bool(is_titled or has_currency)


def _match(cell: str) -> re.Match[str] | None:
    # Google writes "$0.07 / 1 hour".
    tidy = re.sub(r"/ ?1 (?=[a-z])", "/", " ".join(cell.split()))
    match = _PRICE.fullmatch(tidy) if len(cell) <= LONGEST_CELL else None
    # A date, such as the day from which a price holds, is none.
    return None if match is None or re.search(r"\d-\d", match["number"]) else match


def _choose(sheet: Sheet, titles: list[str]) -> str:
    """Return the column named cost or price, or else the plain hourly price on demand."""
    for named in ("cost", "price"):
        if named in titles:
            return named
    titles = [one for one in titles if not _SPECIAL.search(letters_of(one))] or titles
    titles = [one for one in titles if _USUAL.search(letters_of(one))] or titles
    periods = {_period_in(one): one for one in titles}
    if len(periods) == len(titles) and None not in periods:
        return periods.get("hour", titles[0])
    if len(titles) > 1:
        both = " and ".join(map(sheet.quoted, titles[:4]))
        raise sheet.source.error(
            sheet.header_line, f"{both} could each be the price. Name one of them cost."
        )
    return titles[0]


def _period_in(title: str) -> str | None:
    """Return the period that a title names, as in "cost per month", "$/hr" or "monthlyPrice"."""
    # The term of a contract, as in "3 year reserved", is not the period of its price.
    title = re.sub(r"\d+[\W_]*(?:years?|yrs?|y)(?![a-z])", "", title)
    words = _TITLE_WORD.findall(title)
    parts = [re.sub(r"cost|price|rate|per|usd|eur", "", word) for word in words]
    # At the start, "min" is a minimum.
    found = [
        _PERIODS[one] for n, one in enumerate(parts) if one in _PERIODS and (n or one != "min")
    ]
    return found[-1] if found else None


def _currency_in(title: str) -> str | None:
    return next((word for word in _TITLE_WORD.findall(title) if word in _CURRENCIES), None)


def _read_column(
    columns: Columns, title: str, sheet: Sheet, hourly: bool
) -> tuple[list[str], str | None]:
    """Return the prices for one period, and the period in which the file gives them."""
    matches = sheet.each(title, sheet.text(title), _price)
    signs = [match["before"] or match["after"] for match in matches]
    _refuse_mixed_currencies(sheet, title, [signs, _side_column(columns, sheet, "currency")])
    stated = zip(matches, _side_column(columns, sheet, "unit"), strict=True)
    periods = [
        _PERIODS.get((match["period"] or "").lower())
        or _period_in(unit.lower())
        or _period_in(title)
        for match, unit in stated
    ]
    named = list(dict.fromkeys(filter(None, periods)))
    if len(named) > 1 and None in periods:
        raise InputError(
            f"{sheet.place(periods.index(None))}: this price could be for one {named[0]} or one "
            f"{named[1]}. Write its period."
        )
    numbers = sheet.respelled([match["number"].strip() for match in matches])
    values = sheet.each(title, numbers, read_number)
    if not named or (len(named) == 1 and (named[0] == "hour" or not hourly)):
        return numbers, next(iter(named), None)
    hours = 1 if hourly else _HOURS[named[0]]
    prices = zip(values, periods, strict=True)
    return [spell(exact(one) * hours / _HOURS[per or named[0]]) for one, per in prices], named[0]


def _price(cell: str) -> re.Match[str]:
    if not (match := _match(cell)):
        cause = "it is empty" if cell in ("", *EMPTY) else f"{quoted(cell)} is not a price"
        raise InputError(f"{cause}. Write a number, such as 0.19 or $140 per month.")
    return match


def _side_column(columns: Columns, sheet: Sheet, kind: str) -> list[str]:
    """Return the cells of the column that gives each price's "unit" or "currency", if any does."""
    titles = (kind, f"{kind}code", f"{kind}ofmeasure", f"price{kind}")
    for title in columns.free:
        if read_title(title).resource in titles:
            cells = sheet.text(title)
            if kind == "currency" or any(_period_in(cell.lower()) for cell in cells):
                columns.use([title])
                return cells
    return sheet.text(None)


def _refuse_mixed_currencies(sheet: Sheet, title: str, signs: Sequence[Sequence[str]]) -> None:
    first = _currency_in(title)
    possible = _CURRENCIES[first] if first else None
    for row, cells in enumerate(zip(*signs, strict=True)):
        for sign in filter(None, cells):
            meanings = _CURRENCIES.get(sign.lower(), {sign.lower()})
            possible = meanings if possible is None else possible & meanings
            if not possible:
                raise InputError(
                    f"{sheet.place(row)}: this price is in {sign.upper()}, and others are in "
                    f"{str(first).upper()}. Convert them to one currency."
                )
            first = sign if possible == meanings else first


def _note_source(sheet: Sheet, title: str, period: str | None, hourly: bool) -> None:
    message = f"{sheet.source.label}: prices come from {sheet.quoted(title)}"
    if period not in (None, "hour"):
        message += f", and are for one {period}"
        if hourly and _HOURS[period] > 1:
            message += f" of {_HOURS[period]} hours"
    note(f"{message}.")
