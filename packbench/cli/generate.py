"""`packbench generate`"""

import contextlib
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, TextIO

from packbench.api.generate import generate_lazily
from packbench.benchmarks.instances.workloads import WORKLOADS, trace_text
from packbench.cli import options
from packbench.cli.console import say
from packbench.cli.options import option
from packbench.core.errors import InputError
from packbench.core.intake import MAX_PODS
from packbench.core.spec import parse_spec
from packbench.formats.json_instance import to_json
from packbench.formats.new_file import create
from packbench.formats.table import Format, write_records
from packbench.runtime.solve import check_seed

EXAMPLE = """\
Save 10 instances, each of 50 pods with sizes up to 80:
  packbench generate uniform:pods=50:high=80 --count 10 --out mine.json
"""


def generate(
    generator: Annotated[
        str,
        options.argument(
            "GENERATOR",
            "A generator or a workload from `packbench list`, with any parameters after colons.",
        ),
    ],
    count: Annotated[
        int, options.count("The number of instances. A trace holds one workload.")
    ] = 1,
    seed: Annotated[
        int | None,
        options.seed("for the random pods. The same seed gives the same file."),
    ] = None,
    out: Annotated[
        Path | None, option("FILE", "Write to this new file.", "standard output")
    ] = None,
) -> None:
    """Write instances as JSON, or a workload as a CSV trace."""
    seed = check_seed(seed or 0)
    if parse_spec(generator)[0] in WORKLOADS:
        if count > 1:
            raise InputError("A trace file holds one workload. Change --seed for another.")
        text = trace_text(generator, seed)
        with _output(out) as stream:
            stream.write(text)
        return
    documents = (to_json(one, MAX_PODS) for one in generate_lazily(generator, count, seed))
    # Bad parameters show in the first instance, before any file is made.
    first = next(documents)
    with _output(out) as stream:
        if count == 1:
            stream.write(json.dumps(first) + "\n")
        else:
            write_records(itertools.chain([first], documents), Format.JSON, stream)


@contextlib.contextmanager
def _output(out: Path | None) -> Iterator[TextIO]:
    """Yield a new file, or stdout if none is named."""
    if out is None or str(out) == "-":
        yield sys.stdout
        return
    with create(out) as file:
        yield file
    say(f"Saved in {out}")
