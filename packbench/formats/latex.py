"""Text as LaTeX that compiles under any engine, with no package."""

import re
import unicodedata

SPELLINGS = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": "{`}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "–": "--",
    "…": r"\ldots{}",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "µ": r"$\mu$",
}
# The accents and the other letters that LaTeX's default font encoding has.
_ACCENTS = frozenset("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327")
_LETTERS = "ßæÆøØœŒłŁ"
_LAST_LATIN = "ž"


def escape(text: str) -> str:
    r"""Return LaTeX that prints `text`.

    >>> print(escape("a_b--c ±5%"), escape("-0.5"))
    a\_b-{}-c $\pm$5\% $-$0.5
    """
    if re.fullmatch(r"-[\d.,]+", text):
        return f"$-${text[1:]}"
    # Two hyphens would join into a dash.
    return "-{}".join(
        "".join(map(_character, part))
        for part in re.split("-(?=-)", unicodedata.normalize("NFC", text))
    )


def _character(char: str) -> str:
    if char in SPELLINGS:
        return SPELLINGS[char]
    is_accented = char <= _LAST_LATIN and unicodedata.normalize("NFD", char)[-1] in _ACCENTS
    if char.isascii() or is_accented or char in _LETTERS:
        return char
    # pdfLaTeX would stop at this character. XeLaTeX and LuaLaTeX, which have \Uchar, take it.
    return rf"{{\ifdefined\Uchar {char}\else[U+{ord(char):04X}]\fi}}"
