"""A results folder: journals of records, and for `plan` and `simulate` a summary file.

Journals only grow, so no run loses another's records. A summary holds those of the latest run.
"""

import contextlib
import fcntl
import itertools
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from packbench.benchmarks.experiment.journal import Journal
from packbench.benchmarks.experiment.records import RunRecord
from packbench.core.errors import InputError, note, quoted
from packbench.formats.schema import convert

RUNS, ROWS, OPTIMA, PROOFS = "runs.jsonl", "rows.jsonl", "optima.jsonl", "proofs.jsonl"

# An open folder's journals, by file name.
Store = Mapping[str, Journal]


@contextlib.contextmanager
def open_store(
    folder: Path | None, journals: Mapping[str, type], run: Mapping[str, Any]
) -> Iterator[Store]:
    """Lock a folder for one run, and record that run. With no folder, nothing is saved."""
    if folder is None:
        yield {name: Journal(None) for name in journals}
        return
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((folder / ".lock").open("a"))
        except OSError as error:
            raise InputError(f"{folder}: cannot save results here: {error.strerror}.") from None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note(f"{folder}: waiting for another run to end.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        store = {
            name: stack.enter_context(contextlib.closing(Journal(folder / name, schema)))
            for name, schema in {RUNS: RunRecord, **journals}.items()
        }
        store[RUNS].add(run)
        yield store


def check_replaceable(folder: Path | None, summary: str, journal: str) -> None:
    """Refuse a folder whose summary file is the only copy of its results."""
    if folder is not None and (folder / summary).exists() and not (folder / journal).exists():
        raise InputError(
            f"{folder / summary}: this exists already, with no {journal} to resume from. "
            "Remove it, or choose another `out=`."
        )


def write_summary(path: Path, text: str) -> None:
    """Replace a summary file in one step, so that it is never half written."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, "utf-8")
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(f"{path}: cannot save results here: {error.strerror}.") from None


def check_summary(
    document: Mapping[str, Any], schema: type, version: int, path: Path, noun: str
) -> None:
    """Check the version and the fields of a summary file that was read."""
    if (found := document.get("version")) != version:
        raise InputError(f"{path}: this packbench reads version {version}, not {quoted(found)}.")
    place = f"{path}: the saved {noun} is damaged"
    convert(document, schema, place)
    if not document["rows"]:
        raise InputError(f"{place}: it has no rows.")


def new_folder(parent: Path = Path("results")) -> Path:
    """Make a folder that no other run has, and that git ignores."""
    stamp = time.strftime("run-%Y%m%d-%H%M%S")
    names = itertools.chain([stamp], (f"{stamp}-{number}" for number in itertools.count(2)))
    try:
        parent.mkdir(exist_ok=True)
        folder = next(parent / name for name in names if _claim(parent / name))
        (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise InputError(
            f"{parent}: cannot save results here: {error.strerror}. Use `out=`."
        ) from None
    return folder


def _claim(folder: Path) -> bool:
    """Make a folder, and return whether it is new."""
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True
