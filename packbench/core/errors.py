"""The errors and warnings that packbench raises."""

import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path

_LIBRARIES = ("packbench.", "numpy", "importlib")


class InputError(ValueError):
    """Bad input. The message names the place, the cause and the way out.

    Examples
    --------
    >>> import packbench
    >>> try:
    ...     packbench.pack([3, -1], 4)
    ... except packbench.InputError as error:
    ...     print(error)
    sizes[1]: "-1" is negative.
    """


class UnsupportedError(InputError):
    """A strategy cannot take this instance. A benchmark records a skipped row."""


class TooManyPodsError(UnsupportedError):
    """A histogram has too many pods for something that needs them one by one."""


class StrategyError(RuntimeError):
    """A strategy crashed or gave a wrong answer. A benchmark records a failed row.

    Parameters
    ----------
    message
        What went wrong, in one line.
    traceback
        Where it crashed, as text, since the crash may have been in another process.

    Examples
    --------
    >>> import packbench
    >>> @packbench.heuristic("one-node")
    ... def one_node(sizes, capacity):
    ...     return [0] * len(sizes)
    >>> try:
    ...     packbench.pack([3, 3], 4, "one-node")
    ... except packbench.StrategyError as error:
    ...     print(error)
    one-node returned an invalid packing: node 0 is overfull: its size is 6 of 4.
    """

    def __init__(self, message: str = "", traceback: str = "") -> None:
        super().__init__(message)
        self.traceback = traceback


class InvalidPackingError(StrategyError):
    """A packing breaks a rule of its instance."""


def crash(error: BaseException) -> StrategyError:
    """Return the error for a strategy that raised `error`, with its traceback."""
    return StrategyError(describe_error(error), "".join(traceback.format_exception(error)))


class InputWarning(UserWarning):
    """Input was read, but perhaps not as its writer meant.

    Examples
    --------
    >>> import warnings, packbench
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     _ = packbench.strategy("mine", supports="gpus")
    >>> caught[0].category.__name__
    'InputWarning'
    """


def note(message: str) -> None:
    """Warn that input was read, but perhaps not as its writer meant."""
    warnings.warn(message, InputWarning, stacklevel=3)


def describe_error(error: BaseException) -> str:
    """Put an exception in one line, with the last place in the user's own code that it passed."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if not frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
            place = f" ({Path(frame.f_code.co_filename).name}, line {line})"
    return f"{type(error).__name__}: {str(error)[:500]}{place}."


def some_of(names: Sequence[str], most: int = 5) -> str:
    """List the first few names."""
    listed = ", ".join(names[:most])
    return f"{listed} and more" if len(names) > most else listed


def counted(count: int, noun: str) -> str:
    """Write a count with its noun: "1 pod", "2 pods"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def quoted(value: object, limit: int = 40) -> str:
    """Quote a user's value for a message, cut short if it is long."""
    text = str(value)
    return f'"{text}"' if len(text) <= limit else f'"{text[:limit]}..."'
