"""Draw a report's pictures on all cores, since that is most of the time that a report takes."""

import gc
import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from packbench.core.errors import InputWarning, note
from packbench.formats.picture import Picture

_MOST_PROCESSES = 8
# What a forked process has to draw. It inherits the figures, which would be slow to pickle.
_inherited: list[tuple[Picture, Sequence[str]]] = []


class _Drawn(NamedTuple):
    files: dict[str, bytes]
    notes: list[str]


def draw_all(
    pictures: Sequence[Picture], kinds: Sequence[str], on_step: Callable[[str], None]
) -> dict[str, bytes]:
    """Return each picture in each kind of file, by a name such as "ratios.svg"."""
    files: dict[str, bytes] = {}
    notes: list[str] = []
    for number, drawn in enumerate(_each([(picture, kinds) for picture in pictures]), start=1):
        on_step(f"Drew figure {number} of {len(pictures)}.")
        files |= drawn.files
        notes += drawn.notes
    for message in dict.fromkeys(notes):
        note(message)
    return files


def _each(tasks: list[tuple[Picture, Sequence[str]]]) -> Iterator[_Drawn]:
    # Only on Linux is it safe to fork once Matplotlib is loaded.
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    processes = min(cores, len(tasks), _MOST_PROCESSES)
    if processes < 2:
        yield from (_draw(*task) for task in tasks)
        return
    with warnings.catch_warnings():
        # The only other thread draws the progress bar, and shares no lock with the drawing.
        warnings.simplefilter("ignore", DeprecationWarning)
        pool = multiprocessing.get_context("fork").Pool(processes, _inherit, [tasks])
    with pool:
        yield from pool.imap_unordered(_draw_inherited, reversed(range(len(tasks))))


def _inherit(tasks: list[tuple[Picture, Sequence[str]]]) -> None:
    # On Ctrl-C, the parent ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Otherwise each collection would walk through, and so copy, the parent's objects.
    gc.freeze()
    _inherited[:] = tasks


def _draw_inherited(index: int) -> _Drawn:
    return _draw(*_inherited[index])


def _draw(picture: Picture, kinds: Sequence[str]) -> _Drawn:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        files = {f"{picture.name}.{kind}": picture.saved_as(kind) for kind in kinds}
    return _Drawn(files, [str(one.message) for one in caught])
