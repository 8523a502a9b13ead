"""A column of sizes or capacities, and the one unit in which pods and nodes are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from packbench.core.errors import InputError, note, quoted
from packbench.core.numbers import Number, exact, read_number, spell
from packbench.core.scaling import Place
from packbench.formats.titles import Title, read_title
from packbench.formats.units import (
    BASE_UNITS,
    CORES,
    Dimension,
    Measure,
    converted,
    find_unit,
    split_amount,
)

Cells = Sequence[Any] | NDArray[Any]
# A number with no unit is doubted if it is this many times larger or smaller than one with a unit.
_DOUBTFUL_RATIO = 1000
# It is refused if no pod fits, and the largest is this many times the size of a node.
_HOPELESS_RATIO = 20
# From here on, bare memory is more likely MiB than GiB. It only words the advice.
_USUAL_MEBIBYTES = 256


@dataclass(frozen=True)
class SizeColumn:
    """Amounts of one resource, as they were written. `name` is "" where they have no title."""

    name: str
    cells: Cells
    place: Place
    # The unit of every cell, where the format fixes one.
    unit: Measure | None = None

    @property
    def title(self) -> Title:
        title = read_title(self.name)
        return title if self.unit is None else Title(title.resource, self.unit.dimension, self.unit)

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.cells, np.ndarray) and self.cells.dtype.kind in "iuf"

    @cached_property
    def worded(self) -> dict[str, tuple[str, str]]:
        """The number and the word of each distinct cell that ends in a word."""
        texts = [] if self.is_numeric else [one for one in self.cells if isinstance(one, str)]
        cells = dict.fromkeys(one for one in texts if not one[-1:].isdigit() or one[-2:] == "m3")
        return {cell: parts for cell in cells if (parts := split_amount(cell.strip()))}

    @property
    def dimension(self) -> Dimension | None:
        """What the unit in the title, or else in the cells, measures."""
        units = [self.title.unit, *(find_unit(word) for _, word in self.worded.values())]
        return next((unit.dimension for unit in units if unit), None)

    def at(self, cell: object) -> str:
        """Name the first place that has a cell."""
        return self.place(next(row for row, one in enumerate(self.cells) if str(one) == str(cell)))


class _Extent(NamedTuple):
    """The least and the most of some amounts above 0, and the cell that has the most."""

    least: Number
    most: Number
    cell: object


class _Side:
    """A column, read in one dimension."""

    def __init__(self, column: SizeColumn, dimension: Dimension | None) -> None:
        self.column, self.dimension = column, dimension
        units = {cell: self._unit_in(cell, word) for cell, (_, word) in column.worded.items()}
        self.cell_units = {cell: unit for cell, unit in units.items() if unit}
        # The unit of the cells that have none. None leaves it to the other side.
        self.unit = column.title.unit or self._implied_unit()

    def _unit_in(self, cell: str, word: str) -> Measure | None:
        """Return a cell's unit. A suffix such as k is none, and stays a part of the number."""
        is_bytes = self.dimension is Dimension.BYTES
        if word == "m" and (is_bytes or find_unit(word, self.dimension) is None):
            if is_bytes or " " in cell:
                other = "megabytes, write MB" if is_bytes else "metres, write metres"
                note(
                    f"{self.column.at(cell)}: the m in {quoted(cell)} was read as thousandths, as "
                    f"in Kubernetes. For {other}."
                )
            return None
        if word in ("M", "G", "T") and not is_bytes:
            if word == "M" and self.dimension is Dimension.LENGTH:
                doubt = f"the M in {quoted(cell)} was read as millions. For metres, write m."
                note(f"{self.column.at(cell)}: {doubt}")
            return None
        unit = find_unit(word, self.dimension)
        if unit and unit.dimension is not self.dimension:
            raise InputError(
                f"{self.column.at(cell)}: {quoted(cell)} measures {unit.dimension}, but the rest "
                f"of this resource measures {self.dimension}."
            )
        return unit

    def _implied_unit(self) -> Measure | None:
        units = list(dict.fromkeys(self.cell_units.values()))
        if self.dimension in BASE_UNITS:
            is_based = units or self.column.title.dimension is self.dimension
            return BASE_UNITS[self.dimension] if is_based else None
        if len(units) > 1 and (bare := self.extent(None, bare=True)):
            raise InputError(
                f"{self.column.at(bare.cell)}: {quoted(bare.cell)} could be in {units[0].name} or "
                f"in {units[1].name}. Write its unit."
            )
        return units[0] if units else None

    def _read(self, cell: Any, unit: Measure | None, target: Measure | None) -> object:
        """Return a cell as a number of `target`, where one with no unit is in `unit`."""
        number, word = cell, ""
        if isinstance(cell, str):
            number, word = self.column.worded.get(cell, (cell, ""))
        own = self.cell_units.get(cell) if word else None
        try:
            if own and target:
                return converted(number, own, target)
            number = cell if word else number
            return converted(number, unit, target) if unit and target else number
        except InputError as error:
            raise InputError(f"{self.column.at(cell)}: {error}") from None

    def cells_in(self, target: Measure | None) -> Cells:
        """Return the cells as numbers of `target`."""
        if not self.column.worded and (target is None or self.unit == target):
            return self.column.cells
        texts = dict.fromkeys(cell for cell in self.column.cells if isinstance(cell, str))
        known = {cell: self._read(cell, self.unit, target) for cell in texts}
        return [
            known[cell] if isinstance(cell, str) else self._read(cell, self.unit, target)
            for cell in self.column.cells
        ]

    def extent(self, target: Measure | None, bare: bool | None = None) -> _Extent | None:
        """Return the range of the cells with no unit, or of those with one, or of all (None)."""
        column = self.column
        cells = column.cells
        if isinstance(cells, np.ndarray) and column.is_numeric and (cells > 0).any():
            cells = [cells[cells > 0].min(), cells[cells > 0].max()]
        values = {}
        for cell in {str(cell): cell for cell in cells}.values():
            is_bare = column.title.unit is None and str(cell) not in column.worded
            if bare in (None, is_bare) and (value := self._value(cell, target)):
                values[value] = cell
        return _Extent(min(values), max(values), values[max(values)]) if values else None

    def _value(self, cell: object, target: Measure | None) -> Number:
        number = self._read(cell, self.unit if target else None, target)
        try:
            return read_number(number)
        except InputError as error:
            raise InputError(f"{self.column.at(cell)}: {error}") from None


def in_one_unit(pods: SizeColumn, nodes: SizeColumn, base: bool = False) -> tuple[Cells, Cells]:
    """Return sizes and capacities in the pods' unit, or with `base` in bytes or cores if it can.

    A side that has no unit takes the other's, but bare memory is bytes and bare CPU is cores.
    """
    dimension = _common_dimension(pods, nodes)
    pod_side, node_side = _Side(pods, dimension), _Side(nodes, dimension)
    target = pod_side.unit or node_side.unit
    if base and dimension in BASE_UNITS:
        target = target and BASE_UNITS[dimension]
    if target is not None:
        pod_side.unit = pod_side.unit or node_side.unit
        node_side.unit = node_side.unit or pod_side.unit
        _check_bare_numbers(pod_side, node_side, target)
        _note_decimal_bytes(pod_side, node_side)
    return pod_side.cells_in(target), node_side.cells_in(target)


def _common_dimension(pods: SizeColumn, nodes: SizeColumn) -> Dimension | None:
    ours, theirs = (_measured_in(column) for column in (pods, nodes))
    if ours and theirs and ours != theirs and len(nodes.cells):
        raise InputError(
            f"{nodes.place(0)}: the nodes are measured in {theirs}, and the pods in {ours}. "
            "Write both in one unit."
        )
    words = {word for column in (pods, nodes) for _, word in column.worded.values()}
    by_letter = Dimension.MASS if words & {"g", "t"} else None
    stated = pods.dimension or nodes.dimension
    return stated or pods.title.dimension or nodes.title.dimension or by_letter


def _measured_in(column: SizeColumn) -> str | None:
    """Name a column's dimension, or its unit if that is not known here."""
    unit = column.title.unit
    return quoted(unit.name) if unit and unit.dimension is Dimension.OTHER else column.dimension


def _check_bare_numbers(pods: _Side, nodes: _Side, target: Measure) -> None:
    """Note, or refuse, a number with no unit that is implausible beside those that have one."""
    if not any(side.column.title.unit or side.cell_units for side in (pods, nodes)):
        return
    stated = [found for side in (pods, nodes) if (found := side.extent(target, bare=False))]
    if not stated:
        return
    beside = max(stated, key=lambda extent: extent.most)
    for side in (nodes, pods):
        if not (bare := side.extent(target, bare=True)) or side.unit is None:
            continue
        ratio = exact(bare.most) / exact(beside.most)
        is_cpu = side.dimension is Dimension.CPU
        # A few cores are a likely node, even one that no pod fits on.
        if side.unit == CORES and side is nodes and ratio < 1:
            continue
        if _nothing_fits(pods, nodes, target):
            raise InputError(_doubt(side, bare, "so no pod fits"))
        if is_cpu:
            is_doubtful = read_number(bare.cell) >= _DOUBTFUL_RATIO
        else:
            is_huge = ratio >= _DOUBTFUL_RATIO and side.dimension is not Dimension.BYTES
            is_doubtful = is_huge or ratio * _DOUBTFUL_RATIO <= 1
        if is_doubtful:
            note(_doubt(side, bare, "which is implausible"))


def _nothing_fits(pods: _Side, nodes: _Side, target: Measure) -> bool:
    sizes, capacities = pods.extent(target), nodes.extent(target)
    if sizes is None or capacities is None:
        return False
    return capacities.most < sizes.least and capacities.most * _HOPELESS_RATIO < sizes.most


def _doubt(side: _Side, bare: _Extent, outcome: str) -> str:
    assert side.unit is not None
    value = exact(read_number(bare.cell))
    number = spell(value)
    suffixes = {Dimension.BYTES: "Gi" if value < _USUAL_MEBIBYTES else "Mi", Dimension.CPU: "m"}
    example = number + suffixes.get(side.unit.dimension, f" {side.unit.name}")
    subject = f"{side.column.name} {number}".strip()
    return (
        f"{side.column.at(bare.cell)}: {subject} has no unit, and was read as {number} "
        f"{side.unit.name}, {outcome}. Write the unit in the cell, as in {example}, "
        "or in the column's title."
    )


def _note_decimal_bytes(pods: _Side, nodes: _Side) -> None:
    """Note a GB that meets a GiB, since price lists often write the one for the other."""
    found = [
        (side, cell, unit)
        for side in (nodes, pods)
        for cell, unit in [("", side.column.title.unit), *side.cell_units.items()]
        if unit and unit.dimension is Dimension.BYTES
    ]
    for side, cell, unit in found:
        # Kubernetes' own G leaves no doubt.
        is_doubtful = unit.factor % 1000 == 0 and not (cell and cell.endswith(unit.suffix))
        if is_doubtful and any(other != unit for *_, other in found):
            place = side.column.at(cell) if cell else side.column.place(0)
            note(
                f"{place}: 1 {unit.name} was read as {unit.factor.numerator:,} bytes. "
                f"If {unit.name[0]}iB are meant, write that."
            )
            return
