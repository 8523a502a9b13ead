"""Suites: small TOML files of generators, files, strategies and limits."""

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packbench.benchmarks.instances.cases import (
    Case,
    Cases,
    Files,
    Reading,
    Variant,
    files_in,
    note_if_sorted,
)
from packbench.core.errors import InputError
from packbench.core.spec import unknown
from packbench.formats.text import load
from packbench.runtime.plugins import StrategyLike
from packbench.runtime.solve import DEFAULT_TIME_LIMIT

MOST_REPEATS = 1000
DEFAULT_STRATEGIES = ("ffd", "first-fit", "best-fit", "next-fit", "exact")
SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("suites/*.toml"))}


@dataclass(frozen=True)
class Suite:
    """Instances, the strategies to run on them, and the settings of the run."""

    cases: Sequence[Cases]
    strategies: Sequence[StrategyLike] = DEFAULT_STRATEGIES
    time_limit: float = DEFAULT_TIME_LIMIT
    seed: int = 0
    shuffle: bool = False
    orders: int = 0
    repeats: int = 1

    def __len__(self) -> int:
        return sum(map(len, self.cases))

    def make(self, warn_if_sorted: bool) -> Iterator[Case]:
        """Yield every instance. `warn_if_sorted` notes the first file that is sorted by size."""
        should_warn = warn_if_sorted and not (self.shuffle or self.orders)
        for cases in self.cases:
            is_read = isinstance(cases.cases if isinstance(cases, Variant) else cases, Files)
            for case in cases.make(self.seed):
                if should_warn and is_read and note_if_sorted(case.instance):
                    should_warn = False
                yield case


def find_suites(targets: Sequence[str], reading: Reading) -> list[Suite]:
    """Load the suites that `targets` names. Its files and folders make one more suite."""
    suites = []
    paths: list[str | Path] = []
    for target in targets or ["default"]:
        path = Path(target)
        if target in SHIPPED and not path.is_file():
            suites.append(load_suite(SHIPPED[target], reading))
        elif path.is_dir():
            paths += files_in(path, reading)
        elif path.suffix.lower() == ".toml":
            suites.append(load_suite(path, reading))
        elif path.exists() or target == "-" or path.suffix or len(path.parts) > 1:
            paths.append(target)
        else:
            raise unknown("file, folder or suite", target, SHIPPED)
    if paths:
        suites.append(Suite([Files(list(dict.fromkeys(paths)), reading)]))
    return suites


def load_suite(path: Path, reading: Reading) -> Suite:
    """Read a suite file. What `reading` says replaces what the file says."""
    from packbench.benchmarks.instances.suite_file import parse_suite

    text = load(path).text
    try:
        return parse_suite(_toml(text), path.parent, reading)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(str(error)) from None
    except (ValueError, RecursionError):
        raise InputError("a number has too many digits, or a list is nested too deeply.") from None
