"""Run a priority rule whose score for a node depends only on the size and on that node's room.

The rule is called once for each distinct size, on every room that fits it, and a kernel places the
pods by that table. Where a table would not pay, the rule is called for each pod on the open nodes.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from packbench.core.arrays import Ints
from packbench.core.errors import describe_error, note
from packbench.heuristics import kernels
from packbench.heuristics.pointwise_check import Row, are_identical, check_pointwise
from packbench.heuristics.scoring import Scorer, Scores, in_time, place_by_scores
from packbench.heuristics.slices import run_in_slices
from packbench.runtime.context import Context

MOST_SCORES = 2**22
# Fewer pods are not worth loading a kernel for.
_FEWEST_PODS = 100
# A call of a rule costs about as much as so many more scores.
_SCORES_A_CALL = 200
_SAMPLED_SIZES, _SAMPLED_ROOMS = 24, 256
_WORK = 20_000_000
_HIGHEST = np.iinfo(np.int64).max


def place_pointwise(
    score: Scorer,
    sizes: Ints,
    capacity: int,
    context: Context,
    known: dict[int, Row],
    is_unchanged: bool,
) -> Ints | list[int]:
    """Check the declaration, and return the node of each pod as `place_by_scores` would.

    `known` holds the table's checked rows by size, and gains the new ones. Unless the rule
    `is_unchanged` for certain, they are computed again, and only their check is spared.
    """
    is_small = capacity < MOST_SCORES
    distinct = np.flatnonzero(np.bincount(sizes)) if is_small else np.unique(sizes)
    is_tabulated = is_small and _table_pays(distinct, len(sizes), capacity)
    if is_tabulated:
        rooms = np.arange(capacity + 1)
        trusted = known if is_unchanged else ()
        wanted = [(size, rooms[size:]) for size in distinct.tolist() if size not in trusted]
    else:
        sampled = _spread(distinct.tolist(), _SAMPLED_SIZES)
        wanted = [(size, _sampled_rooms(size, capacity)) for size in sampled]
    rows, failure = _rows(score, wanted, context)
    if known and is_tabulated:
        rows = [row for row in rows if not _is_known(row, known)]
    check_pointwise(score, rows, len(sizes), context)
    if failure:
        # It may fail only on a room that no node ever has. If not, it fails again here.
        assignment = place_by_scores(score, sizes, capacity, context)
        message = f"A pointwise rule ran slowly, as it fails on some room: {failure}"
        note(message)
        return assignment
    if is_tabulated:
        known.update({row.size: row for row in rows})
        if (keys := _table([known[size].scores for size in distinct.tolist()])) is not None:
            return _place_by_table(keys, distinct, sizes, capacity, context)
    return place_by_scores(score, sizes, capacity, context, every_node=False)


def _table_pays(distinct: Ints, pods: int, capacity: int) -> bool:
    scores = int((capacity + 1 - distinct).sum())
    return pods >= _FEWEST_PODS and scores <= min(MOST_SCORES, pods * (_SCORES_A_CALL + pods // 4))


def _rows(score: Scorer, wanted: list[tuple[int, Ints]], context: Context) -> tuple[list[Row], str]:
    """Score each size on its rooms. Return the rows that succeed, and the first failure."""
    rows, failure = [], ""
    for size, rooms in in_time(wanted, context):
        try:
            # The rule may overwrite its input, and use its output again.
            rows.append(Row(size, rooms, score.of(size, rooms.copy()).copy()))
        except Exception as error:
            failure = failure or describe_error(error)
    return rows, failure


def _is_known(row: Row, known: dict[int, Row]) -> bool:
    return row.size in known and are_identical(row.scores, known[row.size].scores)


def _sampled_rooms(size: int, capacity: int) -> Ints:
    rooms = range(size, capacity + 1)
    return np.array(sorted({*rooms[:8], *_spread(rooms, _SAMPLED_ROOMS)}))


def _spread(values: Sequence[int], most: int) -> Sequence[int]:
    """Return evenly spaced values, from the first to the last."""
    if len(values) <= most:
        return values
    return [values[(len(values) - 1) * step // (most - 1)] for step in range(most)]


def _place_by_table(
    keys: Ints, distinct: Ints, sizes: Ints, capacity: int, context: Context
) -> Ints:
    starts = np.zeros(capacity + 1, np.int64)
    starts[distinct] = np.cumsum(capacity + 1 - distinct) - capacity - 1
    nodes = kernels.pointwise.new_nodes(len(sizes), capacity)
    assignment = np.empty(len(sizes), np.int64)
    place = partial(kernels.pointwise.place_pods, nodes, sizes.copy(), keys, starts, assignment)
    run_in_slices(place, len(sizes), _WORK, context)
    return assignment


def _table(rows: list[Scores]) -> Ints | None:
    """Join the rows' keys. Return None if 64 bits cannot order the scores."""
    dtypes = {scores.dtype for scores in rows}
    if not all(dtype.kind in "biuf" and dtype.itemsize <= 8 for dtype in dtypes):
        return None
    # Joining integers to floats would round them.
    return _keys(np.concatenate(rows)) if len(dtypes) == 1 else np.concatenate([*map(_keys, rows)])


def _keys(scores: Scores) -> Ints:
    """Return integers in the order that `argmax` gives the scores, with the same ties."""
    if scores.dtype.kind == "u":
        return scores.astype(np.int64) ^ ~_HIGHEST
    if scores.dtype.kind != "f":
        return scores.astype(np.int64, copy=False)
    # A float's bits are its sign and its magnitude. So -0.0 ties with 0.0.
    bits = scores.astype(np.float64, copy=False).view(np.int64)
    keys = np.where(bits < 0, -(bits & _HIGHEST), bits)
    keys[np.isnan(scores)] = _HIGHEST
    return keys
