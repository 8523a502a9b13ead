"""How commands declare their options, and the parsing of those that they share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from packbench.api.arguments import column_names
from packbench.benchmarks.instances.cases import Reading
from packbench.core.errors import InputError, quoted
from packbench.core.intake import AIMS
from packbench.formats.catalog import (
    parse_capacity,
    read_catalog,
    refuse_both,
)
from packbench.formats.detect import READERS

TABLE_FILE = "as a table in CSV, .xlsx or Parquet"
TABLES = "A table may be in CSV, .xlsx or Parquet, and any file in gzip."
NEW_FOLDER = "a new folder in results/"
SEE_PROFILE = "For kube-scheduler, see --profile."


def argument(metavar: str, meaning: str) -> Any:
    """Declare a positional argument."""
    return typer.Argument(metavar=metavar, help=meaning, show_default=False)


def option(metavar: str, meaning: str, default: object = None, flags: Sequence[str] = ()) -> Any:
    """Declare an option that takes a value. `default` says what applies where the value is None."""
    text = meaning if default is None else f"{meaning}  [default: {default}]"
    return typer.Option(*flags, metavar=metavar, help=text)


def flag(name: str, meaning: str) -> Any:
    """Declare an option that takes no value."""
    return typer.Option(name, help=meaning)


def strategy(metavar: str, meaning: str, default: str | None = None) -> Any:
    """Declare -s and --strategy."""
    return option(metavar, meaning, default, flags=["--strategy", "-s"])


def style(meaning: str) -> Any:
    """Declare --format."""
    return typer.Option("--format", case_sensitive=False, help=meaning)


def plugin(use: str) -> Any:
    """Declare --plugin. `use` is a sentence on what the command does with the strategies."""
    return option("FILE", f"Load a Python file that registers strategies. {use}")


def priority(verb: str) -> Any:
    """Declare --priority. `verb` says what the command does with the function."""
    return option(
        "FILE[:FUNCTION]",
        f"{verb} a Python function priority(item, bins) that scores the nodes. Options may follow: "
        ":pointwise=true, :dtype=int64 as in EoH, or :dtype=float64 as in MCTS-AHD.",
    )


def heuristic(verb: str) -> Any:
    """Declare --heuristic. `verb` says what the command does with the function."""
    return option(
        "FILE[:FUNCTION]",
        f"{verb} a Python function of (sizes, capacity) that returns the node of each pod.",
    )


def profile(verb: str) -> Any:
    """Declare --profile. `verb` says what the command does with the file."""
    return option("FILE", f"{verb} this KubeSchedulerConfiguration or legacy Policy.")


def seed(use: str, default: object = 0) -> Any:
    """Declare --seed. `use` finishes a sentence that starts "The seed"."""
    return option("N", f"The seed {use}", default)


def jobs(work: str) -> Any:
    """Declare --jobs. `work` says what the processes do."""
    return option("N", f'{work} in N processes, or with "all" in one for each core.')


def scheduler(work: str, hint: str = "") -> Any:
    """Declare --scheduler. `work` says what the cluster does, and `hint` may add a sentence."""
    meaning = f"{work} on the Dask cluster whose scheduler is at this address. {hint}"
    return option("ADDRESS", meaning.rstrip())


def results_folder(meaning: str) -> Any:
    """Declare the --out of a command that saves a folder of results."""
    return option("FOLDER", meaning, NEW_FOLDER)


def count(meaning: str, most: int | None = None, least: int = 1) -> Any:
    """Declare an option that takes a whole number within limits."""
    return typer.Option(min=least, max=most, metavar="N", help=meaning)


# These mean the same in each command that uses them.
Capacity = Annotated[
    str | None,
    option(
        "SIZE",
        "The size of every node, such as 4 or cpu=4,memory=16Gi, in place of the file's own.",
    ),
]
Nodes = Annotated[
    Path | None,
    option(
        "CATALOG",
        f"Node types with their costs and stock, {TABLE_FILE}, in place of the file's own.",
    ),
]
Resources = Annotated[
    str | None, option("NAMES", "Read only these columns of a table as sizes, such as cpu,memory.")
]
Maximize = Annotated[
    str | None,
    option(
        "pods|value",
        "Place the most pods, or the most value, on the nodes in stock. Otherwise every pod must "
        "fit.",
    ),
]
MaxPods = Annotated[
    int | None, count("Allow at most N pods on a node, in place of the file's own limit.")
]
InputFormat = Annotated[
    str | None,
    option("NAME", f"Read the pods in one of these formats: {', '.join(READERS)}.", "detected"),
]
CallExtenders = Annotated[
    bool,
    flag(
        "--call-extenders",
        "Call the HTTP extenders in --profile to filter and score nodes. Otherwise none is "
        "contacted.",
    ),
]
SchedulerPlugins = Annotated[
    list[Path] | None,
    option(
        "FILE",
        "Load a Python file that registers strategies, or scheduler filters and scores. It may be "
        "repeated.",
    ),
]


def reading(
    capacity: str | None,
    nodes: Path | None,
    resources: str | None,
    maximize: str | None,
    input_format: str | None,
    max_pods: int | None = None,
) -> Reading:
    """Parse the options that say how to read a file."""
    refuse_both(capacity, nodes)
    if maximize not in (None, *AIMS):
        raise InputError(f"--maximize takes pods or value, not {quoted(maximize)}.")
    node = None if capacity is None else parse_capacity(capacity)
    columns = column_names(resources)
    catalog = None if nodes is None else read_catalog(nodes)
    return Reading(node, catalog, input_format, columns, maximize, max_pods)
