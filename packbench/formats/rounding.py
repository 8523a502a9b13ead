"""The note on text that has so many digits that it was taken for a printed float."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from packbench.core.errors import note, quoted
from packbench.core.numbers import read_number, simple_value, spell
from packbench.core.scaling import Place
from packbench.core.types import is_list

# A float prints with at least 16 digits and a point, unless it is a short decimal.
_SHORTEST = 17
# Past so many such cells, a column holds measurements, and not round numbers with noise.
_INSPECTED = 100


def note_rounded_text(sizes: Any, place: Place) -> None:
    """Name the first size that was read as a simpler number, as 0.5000000000000001 is."""
    for column in sizes.values() if isinstance(sizes, Mapping) else [sizes]:
        if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
            continue
        inspected = 0
        for row, cells in enumerate(column):
            for cell in [cells] if isinstance(cells, str | int) or not is_list(cells) else cells:
                if isinstance(cell, str) and len(cell) >= _SHORTEST:
                    if message := _rounding(cell):
                        note(f"{place(row)}: {message}")
                        return
                    inspected += 1
            if inspected > _INSPECTED:
                break


def _rounding(cell: str) -> str | None:
    number = read_number(cell)
    simple = simple_value(number) if isinstance(number, float) else None
    if simple is None or simple == Fraction(cell) or len(spell(simple)) >= _SHORTEST - 4:
        return None
    return (
        f"{quoted(cell)} was read as {spell(simple)}, since its last digits look like the rounding "
        f"of a float. If they are meant, write {Fraction(cell)}."
    )
