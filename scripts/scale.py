"""What the bench itself costs: the script behind `results/scale.md`."""

import tempfile
from pathlib import Path

from packbench.benchmarks.experiment.journal import read_journal
from packbench.benchmarks.experiment.store import OPTIMA, ROWS
from packbench.formats.table import Table
from scripts.meters import run_module
from scripts.page import print_page

_COMMAND = "python -m scripts.scale > results/scale.md"
_SMALL = (
    'strategies = ["ffd", "best-fit"]\n[[instances]]\ngenerator = "uniform:pods=12"\ncount = {}'
)
_HARD = 'strategies = ["exact"]\n[[instances]]\ngenerator = "triplets:pods=150"\ncount = {}'
_RUNS = [
    ("small", _SMALL, 10_000, 1),
    ("small", _SMALL, 100_000, 1),
    ("solver-bound", _HARD, 250, 1),
    ("solver-bound", _HARD, 250, 2),
    ("solver-bound", _HARD, 1000, 1),
    ("solver-bound", _HARD, 1000, 2),
]


def _measure(suite: str, jobs: int) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "suite.toml").write_text(suite)
        flags = ("--jobs", jobs, "--out", scratch)
        wall, megabytes, _ = run_module("packbench", "run", folder / "suite.toml", *flags)
        # The time of an `exact` row is in the journal of optima too.
        rows = [
            0 if row["strategy"] == "exact" else row["seconds"]
            for row in read_journal(folder / ROWS)
        ]
        solving = sum(rows) + sum(one["seconds"] for one in read_journal(folder / OPTIMA))
    added = f"{(wall - solving) / len(rows) * 1e3:.2f}" if len(rows) >= 10_000 else ""
    return [f"{len(rows):,}", f"{wall:.1f}", added, f"{megabytes:.0f}"]


def main() -> None:
    _measure(_HARD.format(20), 1)
    rows = [
        [name, f"{count:,}", jobs, *_measure(suite.format(count), jobs)]
        for name, suite, count, jobs in _RUNS
    ]
    titles = ["instances", "jobs", "rows", "wall s", "added ms a row", "peak MB"]
    print_page(
        "The bench at scale",
        _COMMAND,
        "Each line is a whole `packbench run` process. The added time is all that is not solving:\n"
        "starting, generating, validating and saving. More jobs do not make the start faster, "
        "so a\nshort run gains less from them.",
        Table.of(["work"], titles, rows),
    )


if __name__ == "__main__":
    main()
