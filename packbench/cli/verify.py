"""`packbench verify`"""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from packbench.api import verify as api
from packbench.benchmarks.experiment.audit import Audit, Tally
from packbench.benchmarks.experiment.folder_audit import FolderAudit
from packbench.benchmarks.instances.cases import Reading
from packbench.cli import options
from packbench.cli.console import NO, as_flags, progress, show, write_line, write_record
from packbench.cli.options import option
from packbench.cli.pack import one_instance
from packbench.core.errors import InputError
from packbench.formats.solution import read_solution
from packbench.formats.table import Column, Format, Table, write_records
from packbench.solvers.proofs.verifier import Verdict

EXAMPLE = """\
Save an instance and its solution, and then check the solution:
  packbench generate uniform:pods=20 --out pods.json
  packbench pack pods.json --format json > solution.json
  packbench verify pods.json solution.json
"""


def verify(
    file: Annotated[
        str,
        options.argument("INPUT", "The instance's file, or a folder that `run --certify` saved."),
    ],
    solution: Annotated[
        str | None,
        options.argument("[SOLUTION]", "What `pack --format json` wrote. A folder needs none."),
    ] = None,
    capacity: options.Capacity = None,
    nodes: options.Nodes = None,
    resources: options.Resources = None,
    maximize: options.Maximize = None,
    max_pods: options.MaxPods = None,
    input_format: options.InputFormat = None,
    name: Annotated[
        str | None,
        option(
            "NAME", "The instance that was packed, if the file holds several.", flags=["--instance"]
        ),
    ] = None,
    jobs: Annotated[
        str,
        options.jobs("Check the proofs of a folder"),
    ] = "1",
    style: Annotated[
        Format,
        options.style(
            "Print the verdict as a table, or as a JSON or CSV record for each instance."
        ),
    ] = Format.TABLE,
) -> None:
    """Check a saved packing and its proof, or a folder of them.

    Describe the instance with the options that `pack` was given. A folder takes only --jobs and
    --format. It exits 1 if a packing is not valid, or a folder states a figure that is not
    confirmed.
    """
    reading = options.reading(capacity, nodes, resources, maximize, input_format, max_pods)
    if solution is not None:
        instance = one_instance([file], reading, name)
        _show_verdict(api.verify(instance, read_solution(solution)), style)
    elif not Path(file).is_dir():
        raise InputError(
            f"{file}: this is not a folder. Give an instance and its solution, or a folder that "
            "`packbench run --certify` saved."
        )
    elif reading != Reading() or name is not None:
        raise InputError(
            f"{file}: a folder holds its own instances, so it takes only --jobs and --format."
        )
    else:
        _verify_folder(FolderAudit(Path(file)), jobs, style)


def _verify_folder(folder: FolderAudit, jobs: str, style: Format) -> None:
    tally, records = Tally(), []
    with progress(len(folder)) as update:
        for done, audit in enumerate(folder.run(jobs), start=1):
            tally.add(audit)
            records.append(_record(audit))
            update(done, audit.instance)
    is_for_program = style in (Format.JSON, Format.CSV)
    if is_for_program:
        write_records(records, style, sys.stdout)
    for line in tally.lines():
        write_line(as_flags(line), sys.stderr if is_for_program else sys.stdout)
    if tally.failed:
        raise typer.Exit(NO)


def _record(audit: Audit) -> dict[str, object]:
    return {
        "instance": audit.instance,
        "valid": not audit.fault,
        "proved_optimal": audit.is_optimum_confirmed,
        "best_found": audit.best_found,
        "best_bound": audit.best_bound,
        "message": as_flags(audit.fault),
    }


def _show_verdict(verdict: Verdict, style: Format) -> None:
    if style in (Format.JSON, Format.CSV):
        write_record(asdict(verdict), style)
    else:
        if verdict.valid:
            show(_figures(verdict), style)
            write_line()
        write_line(verdict.message)
    if not verdict.valid:
        raise typer.Exit(NO)


def _figures(verdict: Verdict) -> Table:
    cells = {
        "nodes": verdict.nodes,
        "cost": verdict.cost,
        "value": verdict.value,
        "confirmed bound": verdict.lower_bound if verdict.value is None else verdict.upper_bound,
    }
    shown = {title: cell for title, cell in cells.items() if cell is not None}
    return Table([Column(title) for title in shown], [list(shown.values())])
