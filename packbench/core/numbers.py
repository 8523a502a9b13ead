"""One number: from what a person wrote to its exact value, and back."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Rational

import numpy as np

from packbench.core.errors import InputError, quoted

# A float stays a float until its whole column is known: see `scaling`.
Number = int | Fraction | float

_DECIMAL_SUFFIXES = {"n": -9, "u": -6, "m": -3, "k": 3, "K": 3, "M": 6, "G": 9, "T": 12}
_DECIMAL_SUFFIXES |= {"P": 15, "E": 18}
_BINARY_SUFFIXES = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_QUANTITY = re.compile(
    r"(?P<digits>[+-]?(?:\d+\.?\d*|\.\d+))(?:[eE](?P<exponent>[+-]?\d+))?\s?(?P<suffix>[A-Za-z]*)",
    re.ASCII,
)
_BYTES = re.compile(r"(?i)[KMGTPE](?:b|ib?)")
_RATIO = re.compile(r"([+-]?\d+)\s?/\s?(0*[1-9]\d*)", re.ASCII)
_MAX_CHARACTERS = 400
_MAX_EXPONENT = 400
_FLOAT_DIGITS = 15
_SHORT_DIGITS = 12
_MAX_DENOMINATOR = 10**6
# A few roundings: what 0.1 + 0.2 or 3 * 1.1 pick up.
FLOAT_NOISE = 2.0**-50


def read_number(value: object) -> Number:
    """Return a finite, non-negative number. The error gives the cause but not the place."""
    number = _convert(value)
    if isinstance(number, float) and not math.isfinite(number):
        raise InputError(f"{quoted(value)} is not a finite number.")
    if number < 0:
        raise InputError(f"{quoted(value)} is negative.")
    if isinstance(number, Fraction) and number.denominator == 1:
        return number.numerator
    return number


def read_count(value: object) -> int:
    """Return a whole, non-negative number."""
    number = exact(read_number(value))
    if number.denominator != 1:
        raise InputError(f"{quoted(value)} is not a whole number.")
    return number.numerator


def exact(number: Number) -> Fraction:
    """Return the value that the writer of a number meant."""
    if isinstance(number, float):
        simple = simple_value(number)
        return Fraction(repr(number)) if simple is None else simple
    return Fraction(number)


def simple_value(number: float) -> Fraction | None:
    """Return the short decimal or small fraction within a float's noise, if there is one."""
    if number.is_integer() and number <= 2**53:
        return Fraction(int(number))
    short = f"{number:.{_SHORT_DIGITS}g}"
    if abs(float(short) - number) <= number * FLOAT_NOISE:
        return Fraction(short)
    # Among large numbers every float lies beside some small fraction, so ask for more.
    largest = min(_MAX_DENOMINATOR, int(math.sqrt(10**_SHORT_DIGITS / max(number, 1))))
    ratio = Fraction(number).limit_denominator(max(largest, 1))
    if abs(float(ratio) - number) <= number * FLOAT_NOISE:
        return ratio
    full = f"{number:.{_FLOAT_DIGITS - 1}g}"
    return Fraction(full) if float(full) == number else None


def _convert(value: object) -> Number:
    if isinstance(value, str):
        return _parse(value.strip())
    if isinstance(value, bool | np.bool_):
        raise InputError(f"{quoted(value)} is not a number.")
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, np.float32 | np.float16):
        return widen(value)
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, Decimal):
        if not value.is_finite():
            return math.nan
        if abs(value.adjusted()) > _MAX_EXPONENT:
            raise InputError(f"{quoted(value)} is out of range.")
        return Fraction(value)
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    raise InputError(f"{quoted(value)} is not a number.")


def widen(value: np.float32 | np.float16) -> float:
    """Return the double that a narrow float stands for: float32(0.1) is 0.1, not 0.100000001."""
    shortest = float(str(value))
    digits = np.finfo(type(value)).precision
    if not math.isfinite(shortest) or float(f"{shortest:.{digits}g}") == shortest:
        return shortest
    ratio = Fraction(shortest).limit_denominator(100)
    return float(ratio) if type(value)(float(ratio)) == value else shortest


def _parse(text: str) -> Number:
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"{quoted(text)} is too long for a number.")
    if text.isascii() and text.isdigit():
        return int(text)
    text = text.replace("−", "-")
    if ratio := _RATIO.fullmatch(text):
        return Fraction(int(ratio[1]), int(ratio[2]))
    match = _QUANTITY.fullmatch(text)
    factor = _suffix_factor(match["suffix"]) if match else None
    if match is None or factor is None:
        raise InputError(f"{quoted(text)} is not a number, or a quantity such as 250m or 2Gi.")
    exponent = int(match["exponent"] or 0)
    if abs(exponent) > _MAX_EXPONENT:
        raise InputError(f"{quoted(text)} is out of range.")
    if not match["suffix"] and _is_printed_float(text, match["digits"]):
        return float(text)
    return Fraction(Decimal(match["digits"])) * Fraction(10) ** exponent * factor


def _is_printed_float(text: str, digits: str) -> bool:
    """Whether a program printed this from a float, noise and all: 0.30000000000000004."""
    significant = len(digits.replace(".", "").lstrip("+-0"))
    if "." not in digits or significant <= _FLOAT_DIGITS:
        return False
    number = float(text)
    spellings = (repr(number), f"{number:.17g}", f"{number:.18e}")
    return math.isfinite(number) and any(Decimal(text) == Decimal(one) for one in spellings)


def _kubernetes_suffix(suffix: str) -> str:
    """Respell GB as G, and GiB as Gi."""
    return suffix.capitalize().removesuffix("b") if _BYTES.fullmatch(suffix) else suffix


def _suffix_factor(suffix: str) -> Fraction | None:
    if not (suffix := _kubernetes_suffix(suffix)):
        return Fraction(1)
    if suffix in _DECIMAL_SUFFIXES:
        return Fraction(10) ** _DECIMAL_SUFFIXES[suffix]
    power = _BINARY_SUFFIXES.get(suffix)
    return None if power is None else Fraction(2**power)


def suffix_of(value: object) -> str:
    """Return the quantity suffix that a value was written with, or ""."""
    match = _QUANTITY.fullmatch(value.strip()) if isinstance(value, str) else None
    return _kubernetes_suffix(match["suffix"]) if match else ""


def plain(value: Fraction | int) -> int | float:
    """Return an exact value as an ordinary Python number."""
    return int(value) if value.denominator == 1 else float(value)


def spell(value: Fraction) -> str:
    """Write a value exactly: as a decimal if it has one, or else as a fraction."""
    places = value.denominator.bit_length()
    shifted = value * 10**places
    if shifted.denominator != 1:
        return str(value)
    whole, part = divmod(shifted.numerator, 10**places)
    return f"{whole}.{part:0{places}d}".rstrip("0").rstrip(".")


@dataclass(frozen=True)
class Unit:
    """What one integer step is worth, and the suffix that the user wrote, if any."""

    step: Fraction = Fraction(1)
    suffix: str = ""

    def value(self, steps: int) -> int | float:
        return int(steps) if self.step == 1 else plain(int(steps) * self.step)

    def show(self, steps: int) -> str:
        """Write an amount in the user's units."""
        value = int(steps) * self.step
        for suffix, factor in self._suffixes():
            if value and (value / factor).denominator == 1:
                return f"{value / factor}{suffix}"
        return spell(value)

    def _suffixes(self) -> list[tuple[str, Fraction]]:
        if not self.suffix:
            return []
        if self.suffix in "num":
            names = ["", "m", "u", "n"]
        elif self.suffix in _DECIMAL_SUFFIXES:
            names = ["E", "P", "T", "G", "M", "k"]
        else:
            names = list(reversed(_BINARY_SUFFIXES))
        return [(name, _suffix_factor(name) or Fraction(1)) for name in names]
