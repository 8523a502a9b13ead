"""The units that people write in titles and cells, such as GiB, vCPUs and mm."""

import re
from enum import StrEnum
from fractions import Fraction
from typing import NamedTuple

from packbench.core.numbers import exact, read_number, spell


class Dimension(StrEnum):
    """What a unit measures."""

    BYTES = "bytes"
    CPU = "CPU"
    LENGTH = "length"
    MASS = "mass"
    VOLUME = "volume"
    TIME = "time"
    # A unit that is not known here. It can only meet itself.
    OTHER = "other"


class Measure(NamedTuple):
    """A unit of measure, and how many of its dimension's base unit it holds."""

    name: str
    dimension: Dimension
    factor: Fraction
    # What Kubernetes writes for it.
    suffix: str = ""


def _byte_units() -> dict[str, Measure]:
    units = {}
    prefixes = ["kilo kibi", "mega mebi", "giga gibi", "tera tebi", "peta pebi"]
    for power, (decimal, binary) in enumerate(map(str.split, prefixes), start=1):
        letter = decimal[0].upper()
        thousands = Fraction(1000**power), letter.replace("K", "k")
        units[f"{letter}b {decimal}byte {decimal}bytes"] = Measure(
            f"{letter}B", Dimension.BYTES, *thousands
        )
        units[f"{letter}ib {letter}i {binary}byte {binary}bytes"] = Measure(
            f"{letter}iB", Dimension.BYTES, Fraction(1024**power), f"{letter}i"
        )
    return units


def _units(dimension: Dimension, factors: dict[str, str]) -> dict[str, Measure]:
    return {
        words: Measure(words.split()[0], dimension, Fraction(factor))
        for words, factor in factors.items()
    }


BYTES = Measure("bytes", Dimension.BYTES, Fraction(1))
CORES = Measure("cores", Dimension.CPU, Fraction(1))
MILLICORES = Measure("millicores", Dimension.CPU, Fraction(1, 1000), "m")
SECONDS = Measure("s", Dimension.TIME, Fraction(1))
# A number with no unit is in these, as in Kubernetes.
BASE_UNITS = {Dimension.BYTES: BYTES, Dimension.CPU: CORES}
_SPELLINGS = {
    "b byte bytes": BYTES,
    **_byte_units(),
    "core cores cpu cpus vcpu vcpus vcore vcores": CORES,
    "millicore millicores millicpu millicpus mcpu mcore mcores milli millis": MILLICORES,
    **_units(
        Dimension.LENGTH,
        {
            "mm millimetre millimetres millimeter millimeters": "0.001",
            "cm centimetre centimetres centimeter centimeters": "0.01",
            "m metre metres meter meters": "1",
            'in inch inches " ″ ”': "0.0254",
            "ft foot feet ' \u2032 ’": "0.3048",
            "yd yard yards": "0.9144",
        },
    ),
    **_units(
        Dimension.MASS,
        {
            "g gram grams": "0.001",
            "kg kgs kilogram kilograms": "1",
            "t tonne tonnes": "1000",
            "lb lbs pound pounds": "0.45359237",
            "oz ounce ounces": "0.028349523125",
        },
    ),
    **_units(
        Dimension.VOLUME,
        {"ml": "0.001", "l litre litres liter liters": "1", "m³ m3 cbm": "1000"},
    ),
    "s sec secs second seconds": SECONDS,
    **_units(
        Dimension.TIME,
        {
            "ms millisecond milliseconds": "0.001",
            "min mins minute minutes": "60",
            "h hr hrs hour hours": "3600",
            "d day days": "86400",
        },
    ),
}
_UNITS = {word: unit for words, unit in _SPELLINGS.items() for word in words.lower().split()}
# Alone, these are Kubernetes' suffixes. They are units only where the dimension is known.
_LETTERS = {
    "k": {Dimension.BYTES: _UNITS["kb"]},
    "m": {
        Dimension.BYTES: _UNITS["mb"],
        Dimension.CPU: MILLICORES,
        Dimension.LENGTH: _UNITS["metre"],
        Dimension.TIME: _UNITS["min"],
    },
    "g": {Dimension.BYTES: _UNITS["gb"], Dimension.MASS: _UNITS["gram"]},
    "t": {Dimension.BYTES: _UNITS["tb"], Dimension.MASS: _UNITS["tonne"]},
}
# These words say only that things are counted.
_COUNTED = frozenset(["x", "ea", "pc", "pcs", "piece", "pieces", "unit", "units", "gpu", "gpus"])
_AMOUNT = re.compile(
    r"(?P<number>'?[-+−]?[\d.](?:[\d.,\s'’/-]*[\d.¼-¾⅐-⅞])?(?:[eE][-+]?\d+)?|[¼-¾⅐-⅞])"
    r"\s*(?P<word>[^\W\d_]{1,12}3?|m³|[\"'″\u2032”’])?\.?"
    # Price lists add a remark, as in "2 vCPUs for a 1h 12m burst" and "2 vCPUs (shared)".
    r"(?:(?<=[^\W\d])\s+(?:for a .*burst|\([^\d()]*\))"
    # `kubectl describe node` adds the share of the node.
    r"|\s\(\d+%\))?",
    re.DOTALL,
)
LONGEST_CELL = 400


def find_unit(word: str, dimension: Dimension | None = None) -> Measure | None:
    """Return the unit that a word names. A lone m, k, g or t needs the dimension."""
    word = word.lower()
    if word in _LETTERS:
        return None if dimension is None else _LETTERS[word].get(dimension)
    return _UNITS.get(word)


def is_unit(word: str) -> bool:
    """Whether a word names a unit in some dimension."""
    return word.lower() in _UNITS or word.lower() in _LETTERS


def split_amount(cell: str) -> tuple[str, str] | None:
    """Split "16 GiB" into its number and its unit's word. Return None if it is no amount."""
    if cell.isdigit():
        return cell, ""
    if len(cell) > LONGEST_CELL or not (match := _AMOUNT.fullmatch(cell)):
        return None
    word = match["word"] or ""
    if word.lower() in _COUNTED:
        return match["number"], ""
    return (match["number"], word) if len(word) <= 3 or is_unit(word) else None


def converted(number: object, unit: Measure, target: Measure) -> object:
    """Return a number of `unit` as a number of `target`, spelled so that it stays exact."""
    if unit.factor == target.factor:
        return number
    value = exact(read_number(number))
    # With Kubernetes' suffix, tables show the amount as it was written.
    if target.factor == 1 and unit.suffix and "/" not in (digits := spell(value)):
        return digits + unit.suffix
    return spell(value * unit.factor / target.factor)
