"""Text that is safe to show: it has no control characters, and its stream can encode it."""

import unicodedata
from collections.abc import Container
from functools import cache

# Controls, formats such as bidirectional overrides, surrogates, and line and paragraph separators.
_HIDDEN = ("Cc", "Cf", "Cs", "Zl", "Zp")
# The symbols that packbench itself prints.
_IN_ASCII = {
    "█": "#",
    "░": ".",
    "×": "x",
    "·": "*",
    "…": "...",
    "–": "-",
    "±": "+/-",
    "≥": ">=",
    "≤": "<=",
    "µ": "u",
    "²": "^2",
    "Σ": "sum",
    "ε": "eps",
}


def printable(text: str) -> str:
    """Escape the control characters in a text, which could steer a terminal."""
    if text.isprintable():
        return text
    return "".join(_escaped(c) if unicodedata.category(c) in _HIDDEN else c for c in text)


def encodable(text: str, encoding: str | None, kept: Container[str] = ()) -> str:
    r"""Respell a text for an encoding that lacks some symbols, but leave the characters in `kept`.

    Every symbol becomes ASCII. A letter that the encoding lacks loses its accent, or is escaped.

    >>> print(encodable("██░ 2×Dósa 日", "ascii"))
    ##. 2xDosa \u65e5
    """
    if text.isascii() or encoding is None or has_symbols(encoding):
        return text
    return "".join(c if c in kept else _respelled(c, encoding) for c in text)


@cache
def has_symbols(encoding: str) -> bool:
    """Whether an encoding has every symbol that packbench prints."""
    return _can_encode("".join(_IN_ASCII), encoding)


@cache
def _respelled(char: str, encoding: str) -> str:
    if char in _IN_ASCII:
        return _IN_ASCII[char]
    if _can_encode(char, encoding):
        return char
    letter = unicodedata.normalize("NFD", char)[0]
    return letter if letter.isascii() and letter.isalpha() else _escaped(char)


def _can_encode(text: str, encoding: str) -> bool:
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        return False
    return True


def _escaped(char: str) -> str:
    return ascii(char)[1:-1]
