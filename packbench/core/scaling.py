"""A column of numbers becomes int64, once, on a scale that it shares with its capacities."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from packbench.core.arrays import Floats, Ints
from packbench.core.errors import InputError
from packbench.core.numbers import (
    FLOAT_NOISE,
    Number,
    Unit,
    exact,
    read_number,
    simple_value,
    suffix_of,
    widen,
)

MAX_STEPS = 2**62
# Stands for any size past the limit. Such a pod fits no node, so its exact size is not needed.
TOO_LARGE = MAX_STEPS + 1
_FLOAT_STEPS = 10**15
_MAX_DECIMAL_STEPS = 10**13
_MAX_INSPECTED_FLOATS = 5_000

Place = Callable[[int], str]


@dataclass(frozen=True)
class Scaled:
    """One resource's sizes and capacities as integers, and what a step is worth."""

    sizes: Ints
    capacities: list[int]
    unit: Unit
    # The part of a step that each size lost, where exact values share no scale within int64.
    remainders: NDArray[np.object_] | None = None


def scale_column(column: NDArray[Any], capacities: Sequence[object], place: Place) -> Scaled:
    """Turn one resource's sizes and capacities into integers. Whole numbers stay as they are."""
    limits = [exact(read_number(capacity)) for capacity in capacities]
    suffixes = [suffix_of(value) for value in [*capacities, *column[:100].tolist()]]
    suffix = next(filter(None, suffixes), "")
    if column.dtype.kind in "iuf":
        _check_range(column, place)
    if column.dtype.kind == "f" and column.dtype.itemsize < 8:
        distinct, index = np.unique(column, return_inverse=True)
        column = np.array([widen(value) for value in distinct])[index]
    if column.dtype.kind in "iuf" and (scaled := _scale_decimals(column, limits, suffix)):
        return scaled
    if column.dtype.kind == "f":
        return _scale_floats(column.astype(np.float64), limits, suffix)
    numbers, index = read_distinct(column.tolist(), place)
    return _scale_numbers(numbers, index, limits, suffix)


def _check_range(column: NDArray[Any], place: Place) -> None:
    if len(column) and not (
        column.min() >= 0 and (column.dtype.kind != "f" or column.max() < np.inf)
    ):
        first = int(np.argmin(np.isfinite(column) & (column >= 0)))
        _read_at(column[first], first, place)


def _read_at(value: object, position: int, place: Place) -> Number:
    try:
        return read_number(value)
    except InputError as error:
        raise InputError(f"{place(position)}: {error}") from None


def read_distinct(values: list[object], place: Place) -> tuple[list[Number], Ints]:
    """Read each spelling once. Return the numbers, and which of them each value is."""
    numbers: list[Number] = []
    seen: dict[object, int] = {}
    index = []
    for position, value in enumerate(values):
        key = value if isinstance(value, str) else (type(value), repr(value))
        if key not in seen:
            seen[key] = len(numbers)
            numbers.append(_read_at(value, position, place))
        index.append(seen[key])
    return numbers, np.array(index, dtype=np.int64)


def _scale_decimals(column: NDArray[Any], limits: list[Fraction], suffix: str) -> Scaled | None:
    """Scale whole numbers or short decimals at array speed. Return None for anything else."""
    whole, power = (column, 1) if column.dtype.kind != "f" else _as_decimals(column)
    if whole is None:
        return None
    scale = math.lcm(power, *(limit.denominator for limit in limits))
    largest = max(int(whole.max(initial=1)) * (scale // power), int(max(limits) * scale))
    if largest > MAX_STEPS:
        return None
    sizes = whole.astype(np.int64)
    if scale != power:
        sizes *= scale // power
    return Scaled(sizes, [int(limit * scale) for limit in limits], Unit(Fraction(1, scale), suffix))


def _as_decimals(column: Floats) -> tuple[Floats | None, int]:
    largest = float(column.max(initial=0))
    if largest <= 2**53 and (column == np.rint(column)).all():
        return column, 1
    power = 10
    while power <= _FLOAT_STEPS and largest * power <= _MAX_DECIMAL_STEPS:
        if _is_whole(column[:50] * power).all() and _is_whole(column * power).all():
            return np.rint(column * power), power
        power *= 10
    return None, 1


def _is_whole(values: Floats) -> NDArray[np.bool_]:
    return np.abs(values - np.rint(values)) <= values * FLOAT_NOISE


def _scale_floats(column: Floats, limits: list[Fraction], suffix: str) -> Scaled:
    distinct, index = np.unique(column, return_inverse=True)
    if len(distinct) <= _MAX_INSPECTED_FLOATS:
        return _scale_numbers(distinct.tolist(), index, limits, suffix)
    scale = _finest_scale(limits, [], _FLOAT_STEPS)
    capacities = [int(limit * scale) for limit in limits]
    return Scaled(_measured_steps(column, scale), capacities, Unit(1 / scale, suffix))


def _scale_numbers(
    numbers: list[Number], index: Ints, limits: list[Fraction], suffix: str
) -> Scaled:
    """Scale any numbers: exactly if one scale holds them all, or else as finely as fits."""
    inspect = sum(isinstance(number, float) for number in numbers) <= _MAX_INSPECTED_FLOATS
    values = [_simplified(number) if inspect else number for number in numbers]
    largest = max(limits)
    rationals = [value for value in values if not isinstance(value, float) and value <= largest]
    scale = _common_scale([*limits, *rationals], largest)
    if scale is None or any(isinstance(value, float) for value in values):
        values = numbers
    measured = np.array([value for value in values if isinstance(value, float)])
    if len(measured):
        scale = _finest_scale(limits, rationals, _FLOAT_STEPS)
    elif scale is None:
        if all(value.denominator == 1 for value in [*limits, *rationals]):
            raise InputError("The capacity is above the limit of 2^62. Use larger units.")
        scale = _finest_scale(limits, rationals, MAX_STEPS)
    from_floats = iter(_measured_steps(measured, scale).tolist())
    steps: list[int] = []
    lost: list[Fraction | int] = []
    for value in values:
        scaled = next(from_floats) if isinstance(value, float) else value * scale
        # Rounding down keeps every bound valid; the checker adds back what was lost.
        whole = math.ceil(scaled) if value > largest else math.floor(scaled)
        steps.append(min(whole, TOO_LARGE))
        lost.append(max(scaled - whole, 0))
    remainders = np.array(lost, dtype=object)[index] if any(lost) else None
    capacities = [int(limit * scale) for limit in limits]
    sizes = np.array(steps, dtype=np.int64)[index]
    return Scaled(sizes, capacities, Unit(1 / scale, suffix), remainders)


def _simplified(number: Number) -> Number:
    simple = simple_value(number) if isinstance(number, float) else None
    return number if simple is None else simple


def _common_scale(values: Sequence[Fraction | int], largest: Fraction) -> Fraction | None:
    denominator = 1
    for value in values:
        denominator = math.lcm(denominator, value.denominator)
        if denominator.bit_length() > 4096:
            return None
    scale = Fraction(denominator)
    if largest * scale > MAX_STEPS:
        scale /= math.gcd(*(int(value * denominator) for value in values))
    return scale if largest * scale <= MAX_STEPS else None


def _finest_scale(
    limits: list[Fraction], rationals: Sequence[Fraction | int], max_steps: int
) -> Fraction:
    """Return a scale of at most `max_steps` a node, on which the simplest values are whole."""
    largest = max(limits) or Fraction(1)
    base = 1
    for denominator in sorted({value.denominator for value in [*limits, *rationals]}):
        wider = math.lcm(base, _without_tens(denominator))
        if wider <= 10**6:
            base = wider
    scale = Fraction(base)
    while largest * scale > max_steps:
        scale /= 10
    while largest * scale * 10 <= max_steps:
        scale *= 10
    if any((limit * scale).denominator != 1 for limit in limits):
        return math.floor(largest * scale) / largest
    return scale


def _without_tens(number: int) -> int:
    while (common := math.gcd(number, 10)) > 1:
        number //= common
    return number


def _measured_steps(values: Floats, scale: Fraction) -> Ints:
    """Drop the digits that a float cannot be trusted for, so that x and 1 - x fill one node."""
    if len(values) and scale > sys.float_info.max:
        raise InputError("The capacity is too small beside sizes that are floats. Use other units.")
    with np.errstate(over="ignore"):
        scaled = np.minimum(values * float(scale if len(values) else 1), float(MAX_STEPS))
    steps = np.floor(scaled + 0.25).astype(np.int64)
    return np.maximum(steps, values > 0)
