"""Loading a file as text, whatever its encoding, line endings and packaging."""

import csv
import datetime
import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from packbench.core.errors import InputError

MAX_FILE_BYTES = 2**30
_CHUNK_BYTES = 2**20
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".parquet")
_GZIP, _ZIP, _PARQUET, _OLD_OFFICE = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
_SHEET = re.compile(r"(?is)(.+\.xls[xm]):(.+)")
_INVISIBLE = re.compile("[\ufeff\u200b\x1a]")
_BINARY = re.compile("[\x00-\x06]")


@dataclass(frozen=True)
class Source:
    """The text of one input, and the names by which errors and tables call it."""

    label: str
    stem: str
    text: str
    has_lines: bool = True
    # The text is the cells of a workbook or a Parquet file, with tabs between them.
    is_grid: bool = False

    @cached_property
    def lines(self) -> list[tuple[int, str]]:
        """The lines that are neither blank nor comments, each with its number."""
        stripped = enumerate((line.strip() for line in self.text.split("\n")), start=1)
        return [(number, line) for number, line in stripped if line and line[0] != "#"]

    def at(self, line: int) -> str:
        """Name a line of this input, for a message."""
        if not self.has_lines:
            return self.label
        return f"{self.label}, {'row' if self.is_grid else 'line'} {line}"

    def error(self, line: int | None, cause: object) -> InputError:
        """Return an error that names this input, and the line if there is one."""
        return InputError(f"{self.label if line is None else self.at(line)}: {cause}")


def load(path: str | Path) -> Source:
    """Read a file, or standard input for "-". A workbook's sheet is named as book.xlsx:Sheet."""
    return as_source(load_bytes(path), path)


def file_and_sheet(path: str | Path) -> tuple[Path, str | None]:
    """Split book.xlsx:Sheet into its parts. Any other path has no sheet."""
    match = _SHEET.fullmatch(str(path))
    return (Path(match[1]), match[2]) if match and Path(match[1]).is_file() else (Path(path), None)


def unpacked_name(path: str | Path) -> Path:
    """Return a path without its .gz, so that its suffix tells what it holds."""
    file = Path(path)
    return file.with_suffix("") if file.suffix.lower() == ".gz" else file


def suffix_of(path: str | Path) -> str:
    """Return the suffix that tells what a file holds: .csv for pods.CSV.gz."""
    return unpacked_name(path).suffix.lower()


def names_of(path: str | Path) -> tuple[str, str]:
    """Return what errors call an input, and what tables do."""
    if path == "-":
        return "standard input", "stdin"
    file, sheet = file_and_sheet(path)
    return str(path), sheet or unpacked_name(file).stem


def too_large(label: str, unpacked: bool) -> InputError:
    """Return the error for an input past the limit."""
    subject = "unpacked, the file" if unpacked else "the file"
    return InputError(f"{label}: {subject} is larger than the limit of 1 GiB.")


def load_bytes(path: str | Path) -> bytes:
    """Return what a file holds, unpacked if it is in gzip."""
    label, _ = names_of(path)
    try:
        raw = _up_to_limit(sys.stdin.buffer, label) if path == "-" else _file_bytes(path, label)
        if raw.startswith(_GZIP):
            return _up_to_limit(gzip.GzipFile(fileobj=io.BytesIO(raw)), label, unpacked=True)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{label}: this gzip file is damaged, or cut short.") from None
    except OSError as error:
        raise InputError(f"{label}: {error.strerror or error}.") from None
    return raw


def _file_bytes(path: str | Path, label: str) -> bytes:
    file, _ = file_and_sheet(path)
    if file.stat().st_size > MAX_FILE_BYTES:
        raise too_large(label, unpacked=False)
    with file.open("rb") as stream:
        return _up_to_limit(stream, label)


def _up_to_limit(stream: IO[bytes] | gzip.GzipFile, label: str, unpacked: bool = False) -> bytes:
    # One read of the whole limit would reserve that much memory for any file.
    raw = io.BytesIO()
    while raw.write(stream.read(_CHUNK_BYTES)):
        if raw.tell() > MAX_FILE_BYTES:
            raise too_large(label, unpacked)
    return raw.getvalue()


def as_source(raw: bytes, path: str | Path) -> Source:
    """Turn the bytes of a text file, a workbook or a Parquet file into text."""
    label, stem = names_of(path)
    if raw.startswith(_OLD_OFFICE):
        raise InputError(
            f"{label}: this is an .xls file, or a workbook with a password. "
            "Save it as CSV, or as .xlsx with no password."
        )
    if raw.startswith(_ZIP):
        from packbench.formats.workbook import workbook_rows

        return _grid(workbook_rows(raw, label, file_and_sheet(path)[1]), label, stem)
    if raw.startswith(_PARQUET) and b"\0" in raw:
        from packbench.formats.parquet import parquet_rows

        return _grid(parquet_rows(raw, label), label, stem)
    text = _decode(raw, label).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return Source(label, stem, _INVISIBLE.sub("", text))


def _decode(raw: bytes, label: str) -> str:
    from charset_normalizer import from_bytes

    encodings = [json.detect_encoding(raw).removesuffix("-sig"), "cp1252", "latin_1"]
    # With a sample of one byte, the first encoding that fits wins. A guess by how the text looks
    # takes valid UTF-8 such as "€5" for cp1252.
    match = from_bytes(
        raw,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=encodings,
        preemptive_behaviour=False,
    ).best()
    if match is None or _BINARY.search(text := str(match)):
        raise InputError(f"{label}: this is not a text file.")
    return text


def _grid(rows: Iterable[Sequence[str]], label: str, stem: str) -> Source:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for row in rows:
        # A line break in a cell would shift the numbers of the rows.
        writer.writerow([" ".join(cell.split()) for cell in row] if any(row) else [])
        if text.tell() > MAX_FILE_BYTES:
            raise too_large(label, unpacked=True)
    return Source(label, stem, _INVISIBLE.sub("", text.getvalue()), is_grid=True)


def value_text(value: object) -> str:
    """Write a typed cell as a CSV file would have it. A length of time is in seconds."""
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value, None) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        return f"{value_text(value.total_seconds())} s"
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, list):
        return ";".join(map(value_text, value))
    return "" if value is None else str(value)
