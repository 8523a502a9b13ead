"""What `--priority` and `--heuristic` load: a strategy from each `FILE[:FUNCTION]`."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from packbench.core import registry
from packbench.core.errors import InputError, note, quoted
from packbench.core.registry import Strategy
from packbench.core.spec import bind, parse_spec
from packbench.heuristics.priority import FUNCTION_NAMES, declared_options, priority
from packbench.runtime.function_strategy import (
    heuristic_strategy,
    spellable,
    takes_item_and_bins,
    unused_name,
)
from packbench.runtime.functions import FileFunction, split_spelling

_WITH_OPTIONS = re.compile(r"(.*?)((?::[\w-]+=[^:/]*)*)", re.DOTALL)
_OPTIONS = {"pointwise": False, "dtype": "int"}


def register_files(priorities: Iterable[str], heuristics: Iterable[str]) -> list[str]:
    """Register each function under its file's name, and return the names."""
    loaded = [(one, *_priority(one)) for one in dict.fromkeys(priorities)]
    loaded += [(one, *_heuristic(one)) for one in dict.fromkeys(heuristics)]
    names: list[str] = []
    for spelling, path, strategy in loaded:
        stem = spellable(path.stem)
        name = stem
        if len({one.name for _, file, one in loaded if file == path}) > 1:
            name = f"{stem}.{strategy.name}"
        elif (known := registry.find(stem)) and known.built_in:
            name = spellable(path.name)
        name = unused_name(name, [*names, *_built_in_or_plugged_in()])
        if name != stem:
            message = f"{spelling} runs as {quoted(name)}, since {quoted(stem)} is taken."
            note(message)
        registry.add(replace(strategy, name=name))
        names.append(name)
    return names


def _built_in_or_plugged_in() -> list[str]:
    return [one.name for one in registry.strategies() if one.built_in or one.origin]


def _priority(spelling: str) -> tuple[Path, Strategy]:
    parts = _WITH_OPTIONS.fullmatch(spelling)
    assert parts is not None
    place, given = (spelling, "") if os.path.exists(spelling) else parts.groups()
    path, name = split_spelling(place)
    function = FileFunction(path, name, FUNCTION_NAMES)
    options = bind(f"`priority={place}`", _OPTIONS, parse_spec(given)[1])
    try:
        return path, priority(function, **declared_options(function.function) | options)
    except InputError as error:
        raise InputError(f"{spelling}: {error}") from None


def _heuristic(spelling: str) -> tuple[Path, Strategy]:
    path, name = split_spelling(spelling)
    function = FileFunction(path, name, ["heuristic"])
    if takes_item_and_bins(function):
        raise InputError(
            f"{path}: {function.__name__} takes an item and bins, not (sizes, capacity). "
            f"Load it with `priority={spelling}`."
        )
    return path, heuristic_strategy(function.__name__, function)
