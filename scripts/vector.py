"""Several resources and node types: the script behind `results/vector.md`.

Its argument is a folder that holds `vector/`, `users/` and `alibaba/`. Their reference values only
check and rate the answers.
"""

import argparse
import csv
import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from packbench import Instance, pack, read, solve
from packbench.benchmarks.experiment.jobs import arrival_order
from packbench.formats.catalog import read_catalog
from packbench.formats.table import Table, show_seconds
from scripts.meters import keep_to_one_core, median_seconds
from scripts.page import print_page

_RULES = ("ffd", "ffd:measure=scarcity", "l2-norm", "dot-product")


@dataclass(frozen=True)
class Trial:
    name: str
    instance: Instance
    lower: int
    upper: int
    published: int
    nodes: int
    proved: bool


def _records(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader(file))


def _trial(folder: Path, entry: dict[str, str]) -> Trial:
    (instance,) = read(folder / entry["file"])
    instance = instance.reordered(arrival_order(instance, 0))
    result = solve(instance, "exact", 10)
    lower, upper, published = (
        int(entry[key]) for key in ("lower", "upper", "best_published_heuristic")
    )
    print(entry["file"], lower, upper, published, result, file=sys.stderr, flush=True)
    if result.nodes is None or result.nodes < lower or (result.lower_bound or 0) > upper:
        sys.exit(f"{entry['file']}: {result} contradicts the published bounds.")
    return Trial(
        entry["file"].removesuffix(".vbp"),
        instance,
        lower,
        upper,
        published,
        result.nodes,
        result.status == "optimal",
    )


def _exact_row(name: str, trials: list[Trial]) -> list[object]:
    known = [trial for trial in trials if trial.lower == trial.upper]
    return [
        name,
        len(trials),
        sum(trial.nodes <= trial.published for trial in trials),
        sum(trial.proved for trial in trials),
        len(known),
        f"{fmean(trial.nodes / trial.upper - 1 for trial in known):.2%}",
        f"{fmean(trial.published / trial.upper - 1 for trial in known):.2%}",
    ]


def _vector(folder: Path) -> list[str | Table]:
    trials = [_trial(folder, entry) for entry in _records(folder / "bounds.csv")]
    names = dict.fromkeys(trial.name.partition("/")[0] for trial in trials)
    sets = {name: [trial for trial in trials if trial.name.startswith(name)] for name in names}
    titles = [
        "instances",
        "no worse than best of 351",
        "proved",
        "known optima",
        "mean gap",
        "gap of best of 351",
    ]
    closed = [
        f"`{t.name}` ({t.nodes})"
        for t in trials
        if t.lower < t.upper and (t.proved or t.nodes == t.lower)
    ]

    def excess(rule: str, its: list[Trial]) -> str:
        ratios = [(solve(t.instance, rule).nodes or 0) / t.lower for t in its]
        return f"{fmean(ratios) - 1:.1%}"

    return [
        "## Vector packing\n\n`exact` has one core and 10 s, on shuffled instances from "
        "Mommessin, Erlebach and Shakhlevich (2025).",
        Table.of(["set"], titles, [_exact_row(*pair) for pair in (sets | {"all": trials}).items()]),
        f"Instances that were open, with the optimum found here: {', '.join(closed) or 'none'}.",
        "Mean excess of single rules over the published lower bound:",
        Table.of(
            ["rule"],
            list(sets),
            [[rule, *(excess(rule, its) for its in sets.values())] for rule in _RULES],
        ),
    ]


def _jobs(folder: Path) -> list[str | Table]:
    users, trace = folder / "users", folder / "alibaba"
    jobs = [
        (
            entry["case"],
            read(users / f"{entry['case']}_pods.csv", nodes=users / f"{entry['case']}_nodes.csv"),
            entry["reference_cost"],
            30,
        )
        for entry in _records(users / "expected.csv")
    ]
    nodes = read_catalog(trace / "openb_node_list_all_node.csv")
    nodes.types = [replace(node, count=1) for node in nodes.types]
    cluster = read(
        trace / "openb_pod_list_default.csv", nodes=nodes, resources=["cpu_milli", "memory_mib"]
    )
    rows: list[list[object]] = []
    for name, (instance,), reference, limit in [*jobs, ("Alibaba, fewest nodes", cluster, "", 60)]:
        result = solve(instance, "exact", limit)
        rows.append(
            [
                name,
                instance.pods,
                reference,
                result.cost,
                result.lower_bound,
                show_seconds(result.seconds),
            ]
        )
    return [
        "## Real jobs\n\n`exact` has 30 s for each of the jobs that users sent to "
        "PackingSolver (Florian Fontan), and 60 s\n"
        "for Alibaba's trace by CPU and memory (Weng and others 2023).",
        Table.of(["job"], ["pods", "reference", "cost", "proved bound", "time"], rows),
    ]


def _speed() -> list[str | Table]:
    random, rows = np.random.default_rng(1), list[list[object]]()
    shapes = random.integers(10, 400, (200, 3))
    sort = median_seconds(partial(np.argsort, random.integers(1, 10**6, 10**6), kind="stable"))
    for pods in (250_000, 1_000_000, 4_000_000):
        sizes = shapes[random.integers(0, 200, pods)]
        seconds = median_seconds(partial(pack, sizes, [1000] * 3, "ffd"), 3)
        rows.append([f"{pods:,}", show_seconds(seconds), f"{seconds / sort:.1f}"])
    return [
        "## Speed\n\nThe whole FFD call on 3 resources and 200 shapes, beside "
        "a stable argsort of a million integers.",
        Table.of(["pods"], ["time", "in sorts"], rows),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    keep_to_one_core()
    command = f"python -m scripts.vector {folder} > results/vector.md"
    speed, jobs = _speed(), _jobs(folder)
    print_page(
        "Several resources and node types", command, *_vector(folder / "vector"), *jobs, *speed
    )


if __name__ == "__main__":
    main()
