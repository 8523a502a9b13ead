"""What `run`, `plan`, `simulate` and `report` share: who is calling, and how results print."""

import sys

from packbench.benchmarks.analysis.excess import ExcessByFamily
from packbench.benchmarks.experiment.runner import Caller
from packbench.benchmarks.experiment.store import new_folder
from packbench.benchmarks.planning.result import Plan
from packbench.benchmarks.simulation.result import Simulation
from packbench.cli.console import command_line, progress, remark, show, write_line
from packbench.formats.table import Format, write_records


def caller() -> Caller:
    """Return the command line as a caller: it shows progress, and always saves."""
    return Caller(command_line(), progress, new_folder)


def show_excess(excess: ExcessByFamily, style: Format) -> None:
    """Print the excess of each strategy on each family, as a table or as a record for each cell."""
    if style in (Format.JSON, Format.CSV):
        write_records(excess.records(), style, sys.stdout)
    else:
        show(excess.table(), style)


def show_results(results: Plan | Simulation, style: Format) -> None:
    """Print rows for a program or tables for a person, and then the remarks."""
    if style in (Format.JSON, Format.CSV):
        write_records(results.rows, style, sys.stdout)
    else:
        for table in results.tables().values():
            show(table, style)
            write_line()
    for line in results.remarks:
        remark(line, style)
    sys.stdout.flush()
