"""Printing: results to stdout, and progress, notes and errors to stderr.

Commands print text only through this module, which makes it safe for a terminal.
"""

import contextlib
import io
import json
import os
import re
import shlex
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TextIO

from packbench.formats.table import Format, Table, render, write_records
from packbench.formats.terminal import encodable, has_symbols, printable
from packbench.formats.wording import Wording
from packbench.runtime.clock import now

NO = 1
BAD_INPUT = 2
INTERRUPTED = 130
_LOG_EVERY_SECONDS = 5.0
_ARGUMENT = re.compile(r"`(?P<name>[a-z_]+)=(?P<value>[^`]*)`")


def as_flags(message: str) -> str:
    """Respell the Python arguments that a message names: `time_limit=5` becomes --time-limit 5."""

    def flag(argument: re.Match[str]) -> str:
        value = argument["value"].strip('"')
        name = "--" + argument["name"].replace("_", "-")
        return name if value in ("", "True") else f"{name} {value}"

    return _ARGUMENT.sub(flag, message)


def prepare_streams() -> None:
    """Make stdout and stderr follow the locale, and never fail on a character."""
    # Python writes UTF-8 in the C locale, but a user who names that locale asks for ASCII.
    locale = os.environ.get("LC_ALL") or os.environ.get("LANG")
    is_chosen = os.environ.get("PYTHONIOENCODING") or os.environ.get("PYTHONUTF8")
    is_ascii = locale in ("C", "POSIX") and sys.flags.utf8_mode and not is_chosen
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="ascii" if is_ascii else None, errors="backslashreplace")


def write_line(text: str = "", stream: TextIO | None = None) -> None:
    """Print one line, on stdout by default. Even a line break in it is escaped."""
    stream = stream or sys.stdout
    print(_shown(text, stream), file=stream)


def _shown(text: str, stream: TextIO) -> str:
    # A progress bar puts a proxy, which names no encoding, in place of sys.stderr.
    stream = getattr(stream, "rich_proxied_file", stream)
    return encodable(printable(text), stream.encoding)


def say(message: str) -> None:
    """Print a note or an error on stderr."""
    write_line(as_flags(message), sys.stderr)


def show(table: Table, style: Format, wording: Wording = str) -> None:
    """Print a table, cut to the terminal's width."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    print(render(table.reworded(wording), style, width, sys.stdout.encoding))


def write_json(document: object) -> None:
    """Print JSON on one line. It is ASCII, and its escapes keep every character."""
    print(json.dumps(document))


def write_record(record: Mapping[str, Any], style: Format) -> None:
    """Print one record for a program: a JSON object, or a CSV row under its header."""
    if style is Format.JSON:
        write_json(record)
    else:
        write_records([record], style, sys.stdout)


def remark(sentence: str, style: Format) -> None:
    """Print a finding beside its table, but keep it out of what a program would read."""
    stream = sys.stdout if style in (Format.TABLE, Format.MARKDOWN) else sys.stderr
    print(
        textwrap.fill(_shown(as_flags(sentence), stream), 100, break_on_hyphens=False), file=stream
    )


def command_line() -> str:
    """Return the running command as it could be typed again."""
    return shlex.join(["packbench", *sys.argv[1:]])


@contextlib.contextmanager
def progress(total: int | None) -> Iterator[Callable[[int, str], None]]:
    """Yield a function of the steps done and a label. It draws a bar, or logs a line at times."""
    if not sys.stderr.isatty():
        yield _progress_lines(total)
        return
    from rich import progress as bars
    from rich.console import Console
    from rich.table import Column

    is_plain = not has_symbols(sys.stderr.encoding)
    spinner = bars.SpinnerColumn("line" if is_plain else "dots")
    columns: list[bars.ProgressColumn] = [spinner, bars.TimeElapsedColumn()]
    if total is not None:
        columns += [bars.BarColumn(20), bars.MofNCompleteColumn()]
    label_column = Column(no_wrap=True, overflow="crop" if is_plain else "ellipsis")
    columns.append(bars.TextColumn("{task.description}", markup=False, table_column=label_column))
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, label: bar.update(
            task, completed=done, description=_shown(label, sys.stderr)
        )


def _progress_lines(total: int | None) -> Callable[[int, str], None]:
    last = now()

    def update(done: int, label: str) -> None:
        nonlocal last
        if now() - last >= (_LOG_EVERY_SECONDS if total else 1):
            last = now()
            say(label if total is None else f"{done}/{total} {label}")

    return update
