"""The `packbench` command: gathers the commands, and turns errors into exit codes."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from typing import Annotated

import typer

import packbench
from packbench.cli.console import BAD_INPUT, NO, prepare_streams, say, write_line
from packbench.cli.verbose import stop_logging, with_verbose
from packbench.core.errors import InputError, InputWarning, StrategyError
from packbench.formats.pickles import code_in

EXAMPLE = """\
Compare heuristics with the optimum, and then read about that command:
  packbench run worst-cases
  packbench run --help
"""
# Each command's module and function. The module's EXAMPLE ends the command's help.
COMMANDS = {
    "run": "run.run",
    "pack": "pack.pack",
    "verify": "verify.verify",
    "check": "check.check",
    "report": "report.report",
    "hunt": "hunt.hunt",
    "tune": "tune.tune",
    "plan": "plan.plan",
    "explain": "explain.explain",
    "simulate": "simulate.simulate",
    "list": "listing.show_list",
    "generate": "generate.generate",
}

_log = logging.getLogger(__name__)


def _epilog(example: str) -> str:
    # After \b, the lines of a paragraph are not filled again.
    return f"\b\nExample. {example}"


def load_command(name: str) -> tuple[Callable[..., None], str]:
    """Import a command, and return its function and its example."""
    file, function = COMMANDS[name].split(".")
    module = import_module(f"packbench.cli.{file}")
    return getattr(module, function), module.EXAMPLE


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    """Return the command line, with these commands."""
    app = typer.Typer(
        callback=_options,
        epilog=_epilog(EXAMPLE),
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        command, example = load_command(name)
        # So that a negative size reaches our own error message, not the parser's.
        settings = {"ignore_unknown_options": name == "pack"}
        app.command(name, context_settings=settings, epilog=_epilog(example))(with_verbose(command))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        write_line(f"packbench {packbench.__version__}")
        raise typer.Exit


@with_verbose
def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_show_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """How many nodes does a packing heuristic use, and how few were possible?

    Pods are the items, and nodes are the bins. Results go to stdout and notes to stderr. The exit
    code is 0 when done, 1 when the answer is no, and 2 for bad input.
    """


def _show_warning(shown: set[str], message: Warning | str, *_: object, **__: object) -> None:
    if str(message) not in shown:
        shown.add(str(message))
        say(f"Note: {message}")


def _show_input_error(error: InputError) -> None:
    """Print an error on one line, and then any Python that it suggests."""
    code = code_in(error)
    say("Error: " + str(error).removesuffix("".join(f"\n{line}" for line in code)))
    for line in code:
        write_line(line, sys.stderr)


def main() -> None:
    """Run the command in `sys.argv`, and exit with its code."""
    prepare_streams()
    # Importing every command would slow the start of each.
    app = build_app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", InputWarning)
            warnings.showwarning = partial(_show_warning, set())
            app(prog_name="packbench")
    except InputError as error:
        _show_input_error(error)
        sys.exit(BAD_INPUT)
    except StrategyError as error:
        if error.traceback:
            _log.info("%s", error.traceback.rstrip())
        say(f"Error: {error}")
        sys.exit(NO)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say(f"Error: {place}{error.strerror}.")
        sys.exit(BAD_INPUT)
    except MemoryError:
        say("Error: there is not enough memory for this input.")
        sys.exit(BAD_INPUT)
    finally:
        stop_logging()
