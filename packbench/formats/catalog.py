"""Node types: a catalog in a table, and a capacity spelled as text."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from packbench.core.errors import InputError, counted, note, quoted, some_of
from packbench.core.intake import NodeType
from packbench.core.numbers import read_count, read_number
from packbench.formats import titles
from packbench.formats.columns import Columns
from packbench.formats.pod_limits import MAX_PODS, read_limit
from packbench.formats.prices import read_prices
from packbench.formats.separators import one_fraction
from packbench.formats.sheet import Sheet, find_sheet
from packbench.formats.size_column import SizeColumn
from packbench.formats.text import load
from packbench.formats.titles import column_name, letters_of
from packbench.formats.units import is_unit, split_amount

_EXPECTED = ("name", "type", "node", "instance_type", "cost", "price", "count", "stock", "qty")
_EXPECTED_SIZES = ("cpu", "memory", "size", "capacity", "length")
_NOT_RESOURCES = ("labels", "taints", "id", "index", "min", "priority", "spot", "arch", "zone")
_NO_LIMIT = ("unlimited", "inf", "infinite", "infinity", "any", "∞")
# AWS's price list has a row for each way to buy a type. This is Linux on demand.
_PLAIN_OFFER = {
    "termtype": "OnDemand",
    "operatingsystem": "Linux",
    "tenancy": "Shared",
    "preinstalledsw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
    "locationtype": "AWS Region",
}


def catalog_sheet(path: str | os.PathLike[str]) -> Sheet:
    """Read a catalog's table, with its cells still as text."""
    source = load(path if path == "-" else Path(path))
    sheet = find_sheet(source, (*_EXPECTED, *_EXPECTED_SIZES))
    if sheet is None or not sheet.rows:
        raise source.error(
            None,
            "a catalog needs a header, such as name,cpu,memory,cost, and a row for each node type.",
        )
    return sheet


def read_catalog(path: str | os.PathLike[str]) -> "Catalog":
    """Read node types from a table with a name, a column for each resource, a cost and a count."""
    return Catalog(catalog_sheet(path))


class Catalog:
    """The node types in a table. A column of capacities is read only if pods ask for it.

    Prices are converted to an hour if `hourly`. Otherwise they keep the file's period.
    """

    def __init__(self, sheet: Sheet, hourly: bool = False) -> None:
        self.label = sheet.source.label
        self.columns = columns = Columns(sheet)
        _keep_plain_offers(columns)
        name = columns.take_name(titles.NODE_NAME)
        prices = read_prices(columns, hourly)
        self.sheet = sheet = _on_sale(columns.sheet, name, prices)
        limit = columns.take(titles.POD_LIMIT)
        stock = columns.take_count(titles.STOCK, titles.WEAK_STOCK)
        self.resources = [
            title for title in columns.numeric if letters_of(title) not in ("", *_NOT_RESOURCES)
        ]
        if not self.resources:
            raise sheet.source.error(sheet.header_line, "no column gives a capacity, such as cpu.")
        rows = zip(
            sheet.text(name),
            whole_numbers(sheet, limit, read_limit),
            [price for price in prices if price is not None],
            whole_numbers(sheet, stock, _read_stock),
            strict=True,
        )
        self.types = [
            NodeType(own or f"type-{number}", {MAX_PODS: most} if most else {}, price, count)
            for number, (own, most, price, count) in enumerate(rows, start=1)
        ]

    def column(self, position: int) -> SizeColumn:
        """Return one of `resources`."""
        title = self.resources[position]
        return SizeColumn(title, self.sheet.numbers(title, blank="0"), self.sheet.place)

    def keep(self, rows: Sequence[int]) -> None:
        """Leave out all but these rows."""
        self.sheet, self.types = self.sheet.only(rows), [self.types[row] for row in rows]

    def note_unused(self, used: Collection[str]) -> None:
        """Name the columns that have no role, and are not among the resources in use."""
        self.columns.note_unused(used)


def whole_numbers(
    sheet: Sheet, title: str | None, read: Callable[[str], int | None] = read_count
) -> list[int | None]:
    """Read a column of counts. An empty cell, and each cell of no column, is None."""
    if title is None:
        return [None] * len(sheet.rows)
    cells = sheet.numbers(title, "", whole=True)
    return sheet.each(title, cells, lambda cell: read(cell) if cell else None)


def _read_stock(cell: str) -> int | None:
    return None if cell.lower() in _NO_LIMIT else read_count(cell)


def _keep_plain_offers(columns: Columns) -> None:
    """Narrow a list of every way to buy each type to one way."""
    sheet = columns.sheet
    wanted = {
        one: _PLAIN_OFFER[letters_of(one)]
        for one in columns.free
        if letters_of(one) in _PLAIN_OFFER
    }
    if not any(letters_of(title) == "termtype" for title in wanted):
        return
    offers = zip(*map(sheet.text, wanted), strict=True)
    kept = [row for row, offer in enumerate(offers) if offer == tuple(wanted.values())]
    if 0 < len(kept) < len(sheet.rows):
        terms = ", ".join(f"{sheet.quoted(title)} is {value}" for title, value in wanted.items())
        note(f"{sheet.source.label}: of {len(sheet.rows):,} rows, those were read where {terms}.")
        columns.sheet = sheet.only(kept)
        columns.use(wanted)


def _on_sale(sheet: Sheet, name: str | None, prices: list[str | None]) -> Sheet:
    """Leave out the rows that have no price."""
    names = [
        own or f"line {line}" for own, (line, _) in zip(sheet.text(name), sheet.rows, strict=True)
    ]
    if unsold := [own for own, price in zip(names, prices, strict=True) if price is None]:
        left_out = counted(len(unsold), "row")
        note(f"{sheet.source.label}: {left_out} with no price left out: {some_of(unsold)}.")
    return sheet.only([row for row, price in enumerate(prices) if price is not None])


def refuse_both(capacity: object, nodes: object) -> None:
    """Raise InputError if the node types are given in both ways."""
    if capacity is not None and nodes is not None:
        raise InputError("Give `capacity=` or `nodes=`, not both.")


def parse_capacity(text: str, argument: str = "capacity") -> str | dict[str, str]:
    """Read "4" or "cpu=4,memory=16Gi". An error names the `argument` that held the text."""
    try:
        capacity = _by_resource(text) if "=" in text else one_fraction(text)
        amounts = capacity.values() if isinstance(capacity, dict) else [capacity]
        numbers = [read_number(_without_unit(amount)) for amount in amounts]
        if not any(numbers):
            raise InputError(f"a node's capacity must be above 0, not {quoted(text)}.")
    except InputError as error:
        raise InputError(f"`{argument}=`: {error}") from None
    return capacity


def _without_unit(amount: str) -> str:
    number, word = split_amount(amount.strip()) or (amount, "")
    return number if not word or is_unit(word) else amount


def parse_amounts(text: str, argument: str) -> dict[str, str]:
    """Read "cpu=4,memory=16Gi", where a bare number will not do."""
    amounts = parse_capacity(text, argument)
    if not isinstance(amounts, dict):
        raise InputError(f"`{argument}=`: name each resource, as in cpu=4,memory=16Gi.")
    return amounts


def _by_resource(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    amounts = {column_name(name): one_fraction(amount.strip()) for name, _, amount in pairs}
    if len(amounts) < len(pairs) or not all(name.strip() and equals for name, equals, _ in pairs):
        raise InputError(f"{quoted(text)} must name each resource once, as in cpu=4,memory=16Gi.")
    return amounts
