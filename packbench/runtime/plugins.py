"""Load other people's strategies, from files and from installed packages."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, TypeAlias

from packbench.core import registry
from packbench.core.errors import InputError, describe_error, note, quoted
from packbench.core.registry import Choice, Extension, PluginFile, Strategy
from packbench.core.spec import parse_spec, unknown
from packbench.runtime.function_strategy import FunctionStrategy, name_of, strategy_of, unused_name
from packbench.runtime.plugin_files import loading, read_plugin, run_module

ENTRY_POINTS = "packbench.plugins"
# A name with any parameters, a function of `(sizes, capacity)`, or what `priority` returns.
StrategyLike: TypeAlias = str | Callable[..., Any]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Registered:
    """What running a plug-in file added to the registry."""

    strategies: list[Strategy]
    extensions: list[Extension]


def choose(spelling: StrategyLike) -> Choice:
    """Look up `name` or `name:key=value`, among the installed plug-ins too, or take a function."""
    if not isinstance(spelling, str):
        if not callable(spelling):
            raise InputError(
                f'Name a strategy, such as "ffd", or give a function, not {quoted(spelling)}.'
            )
        return registry.configure(strategy_of(spelling), {})
    name, given = parse_spec(spelling)
    found = registry.find(name)
    if found is None:
        load_installed()
        found = registry.find(name)
    if found is None:
        raise unknown("strategy", name, [one.name for one in registry.strategies()])
    return registry.configure(found, given)


def choose_all(strategies: Iterable[StrategyLike]) -> dict[str, Choice]:
    """Choose each strategy once, by label. Different functions of one name are numbered."""
    choices = [choose(one) for one in {id(one): one for one in strategies}.values()]
    taken = {choice.label for choice in choices if is_registered(choice.strategy)}
    chosen: dict[str, Choice] = {}
    for choice in choices:
        if not is_registered(choice.strategy):
            name = unused_name(choice.label, taken)
            choice = replace(choice, strategy=replace(choice.strategy, name=name))
            taken.add(name)
        chosen[choice.label] = choice
    return chosen


def is_registered(strategy: Strategy) -> bool:
    return registry.find(strategy.name) is strategy


@cache
def load_installed() -> None:
    """Import the plug-ins of installed packages. A broken one does not stop the others."""
    for entry in metadata.entry_points(group=ENTRY_POINTS):
        try:
            with contextlib.redirect_stdout(sys.stderr):
                entry.load()
        except Exception as error:
            _log.info("The installed plug-in %s did not load.", entry.value, exc_info=True)
            message = f"The installed plug-in {entry.value} did not load: {describe_error(error)}"
            note(message)


def load_plugin(path: Path) -> Registered:
    """Run a user's file, and return what it registers."""
    plugin = read_plugin(path)
    with loading(path):
        return execute(plugin)


def execute(plugin: PluginFile) -> Registered:
    """Run a plug-in's text as a module, and mark what it registers with its origin."""
    before = {*registry.strategies(), *registry.extensions()}
    names = vars(run_module(plugin))
    # A rule that was given no name, as under a bare `@priority`, takes its variable's.
    for variable, value in names.items():
        if isinstance(value, FunctionStrategy) and not variable.startswith("_"):
            is_named = value.name != name_of(value.author)
            registry.add(value if is_named else replace(value, name=variable))
    added = Registered(
        [replace(one, origin=plugin) for one in registry.strategies() if one not in before],
        [replace(one, origin=plugin) for one in registry.extensions() if one not in before],
    )
    for strategy in added.strategies:
        registry.add(strategy)
    for extension in added.extensions:
        registry.add_extension(extension)
    return added
