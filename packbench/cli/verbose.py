"""`--verbose`: show what packbench logs, such as the traceback of a plug-in that fails."""

import functools
import inspect
import logging
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from packbench.cli.console import write_line

_Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose", help="Show the log on stderr, with the traceback of a plug-in that fails."
    ),
]

_logger = logging.getLogger("packbench")


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # The stream is looked up each time, since a progress bar replaces it.
        for line in self.format(record).splitlines():
            write_line(line, sys.stderr)


_handler = _StderrHandler()


def with_verbose(command: Callable[..., None]) -> Callable[..., None]:
    """Add the option --verbose to a command's function."""

    @functools.wraps(command)
    def wrapper(*, verbose: bool, **arguments: object) -> None:
        if verbose:
            _logger.addHandler(_handler)
            _logger.setLevel(logging.DEBUG)
        command(**arguments)

    # Typer reads the options from the signature.
    signature = inspect.signature(command)
    option = inspect.Parameter(
        "verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_Verbose
    )
    parameters = [*signature.parameters.values(), option]
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = command.__annotations__ | {"verbose": _Verbose}
    return wrapper


def stop_logging() -> None:
    """Undo --verbose."""
    if _handler in _logger.handlers:
        _logger.removeHandler(_handler)
        _logger.setLevel(logging.NOTSET)
