"""`packbench tune`"""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from packbench.api import arguments
from packbench.benchmarks.experiment.executors import count_jobs
from packbench.benchmarks.experiment.store import new_folder
from packbench.benchmarks.instances.suite import find_suites
from packbench.benchmarks.tune import tables
from packbench.benchmarks.tune.methods import Settings, Tuned, tune_cluster, tune_suites
from packbench.cli import options
from packbench.cli.console import progress, remark, say, show, write_json, write_line
from packbench.cli.options import flag, option
from packbench.cluster.reading import holds_objects, read_cluster
from packbench.formats.new_file import create, refuse_existing
from packbench.formats.table import Format, write_records

EXAMPLE = """\
Make instances, learn a policy in a very short search, and try it:
  packbench generate uniform:pods=40 --count 10 --out pods.json
  packbench tune pods.json --generations 2 --population 6 --out policy.json
  packbench run pods.json -s best-fit,policy:file=policy.json
"""


def tune(
    targets: Annotated[
        list[str] | None,
        options.argument(
            "[INPUT]...",
            "Suites, instance files or folders to learn from; or manifests or a dump, to tune "
            "kube-scheduler.  [default: the suite `tuning`]",
        ),
    ] = None,
    method: Annotated[
        Literal["genetic", "imitation"],
        typer.Option(help="Breed policies, or train a small network to imitate optimal choices."),
    ] = "genetic",
    kube: Annotated[
        bool,
        flag("--kube", "Tune kube-scheduler's configuration even if the inputs are not manifests."),
    ] = False,
    generations: Annotated[
        int, options.count("The generations that the genetic method breeds.", 10_000)
    ] = 24,
    population: Annotated[int, options.count("The policies in each generation.", 10_000, 2)] = 60,
    examples: Annotated[
        int, options.count("The small instances that imitation solves and learns from.", 100_000)
    ] = 200,
    restarts: Annotated[
        int, options.count("The networks that imitation trains, to keep the best.", 1000)
    ] = 6,
    capacity: options.Capacity = None,
    nodes: options.Nodes = None,
    zones: Annotated[str, option("A,B,C", "The zones of new nodes, for manifests or a dump.")] = "",
    resources: options.Resources = None,
    input_format: options.InputFormat = None,
    seed: Annotated[
        int | None,
        options.seed(
            "for the search, and for dealing the instances into training, validation and test."
        ),
    ] = None,
    jobs: Annotated[
        str,
        option(
            "N", 'Train in N processes, or with "all" in one for each core. The result is the same.'
        ),
    ] = "1",
    out: Annotated[
        Path | None,
        option(
            "FILE", "Save the policy or the configuration in this new file.", options.NEW_FOLDER
        ),
    ] = None,
    style: Annotated[
        Format,
        options.style("Print the search and the test as tables or JSON, or the test alone as CSV."),
    ] = Format.TABLE,
) -> None:
    """Learn a packing policy or a kube-scheduler configuration."""
    targets = targets or ["tuning"]
    is_cluster = any(map(holds_objects, targets))
    settings = Settings(
        method=method,
        kube=kube or is_cluster,
        seed=seed or 0,
        generations=generations,
        population=population,
        examples=examples,
        restarts=restarts,
        jobs=count_jobs(jobs),
    )
    if out is not None:
        out = out / settings.file_name if out.is_dir() else out
        refuse_existing(out)
    with progress(settings.steps) as update:
        if is_cluster:
            cluster = read_cluster(targets)
            supply = arguments.supply(cluster, nodes, capacity, zones)
            tuned = tune_cluster(cluster, supply, settings, update)
        else:
            reading = options.reading(capacity, nodes, resources, None, input_format)
            tuned = tune_suites(find_suites(targets, reading), settings, update)
    _print(tuned, style)
    path = out or new_folder() / settings.file_name
    with create(path) as file:
        file.write(tuned.text)
    use = f"--profile {path}" if settings.kube else f"-s policy:file={path}"
    say(f"Saved in {path}. Use it with: {use}")


def _print(tuned: Tuned, style: Format) -> None:
    if style is Format.JSON:
        write_json(tables.record(tuned))
    elif style is Format.CSV:
        write_records(map(asdict, tuned.comparisons), style, sys.stdout)
    else:
        show(tables.search_table(tuned), style)
        write_line()
        remark(tables.search_summary(tuned), style)
        write_line()
        show(tables.comparison_table(tuned.comparisons), style)
        write_line()
    for line in tables.verdicts(tuned.comparisons):
        remark(line, style)
    sys.stdout.flush()
