"""Placement rules that refer to pods by name, turned into the indexes that `Instance` takes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from packbench.core.arrays import Ints
from packbench.core.errors import InputError, note, quoted

_MAX_PAIRS = 20_000_000


def rows_by_name(names: Iterable[object]) -> dict[str, list[int]]:
    """Return the rows that have each name."""
    rows = defaultdict(list)
    for row, name in enumerate(names):
        if name not in ("", None):
            rows[str(name)].append(row)
    return dict(rows)


def all_pairs(sides: Sequence[tuple[list[int], list[int]]], where: str) -> Ints:
    """Pair each row of a left side with each row of its right side."""
    total = sum(len(left) * len(right) for left, right in sides)
    if total > _MAX_PAIRS:
        raise InputError(
            f"{where}: the conflicts join {total:,} pairs of rows, and the limit is "
            f"{_MAX_PAIRS:,}. Write equal pods as one row with a count."
        )
    firsts = (row for left, right in sides for row in left for _ in right)
    seconds = (row for left, right in sides for _ in left for row in right)
    return np.column_stack([np.fromiter(ends, np.int64, total) for ends in (firsts, seconds)])


def note_shared_limit(limited_names: Iterable[str], where: str) -> None:
    """Warn if rows that each have a `max_per_node` share a name, since they share no limit."""
    shared = [name for name, rows in Counter(limited_names).items() if name and rows > 1]
    if shared:
        note(
            f"{where}: max_per_node limits each row named {quoted(shared[0])} by itself. "
            "To limit them together, write them as one row with a count."
        )
