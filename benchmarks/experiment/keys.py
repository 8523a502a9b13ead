"""The keys under which records are stored. A key covers all that can change a record."""

import hashlib
import os
import uuid
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from packbench import formats
from packbench.formats.text import file_and_sheet, suffix_of
from packbench.runtime.serialisation import built_in_source


def record_key(*parts: object) -> str:
    """Return a hash of plain values."""
    return hashlib.blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def files_key(paths: Iterable[str | os.PathLike[str] | None], suffixes: Iterable[str] = ()) -> str:
    """Return a hash of what some files hold. A folder stands for its files with these suffixes."""
    wanted, hashes = set(suffixes), []
    for path, sheet in (file_and_sheet(Path(path)) for path in paths if path is not None):
        if path.is_dir():
            files = [f for f in sorted(path.rglob("*")) if suffix_of(f) in wanted]
            hashes.append([_file_hash(file) for file in files if file.is_file()])
        elif path.is_file() and str(path) != "-":
            hashes.append([_file_hash(path), *filter(None, [sheet])])
        else:
            # A pipe cannot be read twice, so what comes from one is never resumed.
            return uuid.uuid4().hex
    return record_key(hashes)


@cache
def code_key() -> str:
    """Return a hash of the code that reads an experiment's files, solves it and makes its rows."""
    folders = [Path(formats.__file__).parent, Path(__file__).parents[1]]
    return record_key(built_in_source(), files_key(folders, [".py"]))


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "blake2b").hexdigest()
