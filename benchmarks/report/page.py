"""The report as one HTML file that loads nothing, and as files for a paper."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from packbench.benchmarks.analysis.excess import has_excess
from packbench.benchmarks.analysis.summary import Summary, instance_table
from packbench.benchmarks.experiment.provenance import describe
from packbench.benchmarks.planning.result import Plan
from packbench.benchmarks.report import tables
from packbench.benchmarks.report.drawing import draw_all
from packbench.benchmarks.report.figures import plots
from packbench.benchmarks.report.findings import Findings
from packbench.benchmarks.report.packings import worst_cases
from packbench.benchmarks.report.plans import page_values, plan_costs
from packbench.benchmarks.report.timelines import timelines
from packbench.benchmarks.simulation import tables as replays
from packbench.benchmarks.simulation.result import Simulation
from packbench.core.errors import InputError
from packbench.formats.picture import Picture
from packbench.formats.table import Best, Format, Table, render
from packbench.formats.terminal import printable

_LISTED_ROWS = 5000
_GENERATOR_TAG = b'<meta name="generator" content="packbench">'


@dataclass(frozen=True)
class Report:
    """What is shown of saved results, of any kind."""

    template: str
    runs: Sequence[Mapping[str, Any]]
    tables: dict[str, Table]
    pictures: list[Picture]
    # What else the template needs. It may override the tables and the plots.
    values: dict[str, object]

    def write(self, page: Path | None, folder: Path | None, on_step: Callable[[str], None]) -> None:
        """Write the page, and into a folder each figure as SVG and PDF and each table as LaTeX."""
        files = draw_all(self.pictures, ["svg"] if folder is None else ["svg", "pdf"], on_step)
        if page is not None:
            values = {"tables": self.tables, "plots": self.pictures, **self.values}
            page.parent.mkdir(parents=True, exist_ok=True)
            page.write_text(_render(self.template, self.runs, values, files), "utf-8")
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                (folder / name).write_bytes(content)
            for name, table in self.tables.items():
                (folder / f"{name}.tex").write_text(f"{render(table, Format.LATEX)}\n", "utf-8")


def page_path(path: Path) -> Path:
    """Return where the page goes. Only an earlier report may be overwritten."""
    path = path / "report.html" if path.is_dir() else path
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"{path}: `out=` names an .html file. For SVG, PDF and LaTeX, use `figures=`."
        )
    if path.exists() and path.stat().st_size and _GENERATOR_TAG not in path.read_bytes()[:500]:
        raise InputError(f"{path}: this exists, and is not a report. Choose another name.")
    return path


def report_of(results: Findings | Plan | Simulation) -> Report:
    """Draw saved results."""
    if isinstance(results, Plan):
        return _plan_report(results)
    if isinstance(results, Simulation):
        return _simulation_report(results)
    return _run_report(results)


def _run_report(found: Findings) -> Report:
    saved, wording = found.saved, found.wording
    main_tables = {
        "ranking": tables.ranking_table(found.ranked),
        "pairs": tables.pair_table(found.pairs),
        "families": tables.family_table(saved, found.ranked),
    }
    if has_excess(saved.rows):
        main_tables["excess"] = found.excess.table()
    worst_first = sorted(saved.rows, key=lambda row: -(row["ratio_high"] or float("inf")))
    page_tables = {
        "resources": Summary(saved.rows).resource_table(),
        "rules": tables.rule_table(saved),
        "rows": instance_table(worst_first[:_LISTED_ROWS], found.by_excess).reworded(wording),
    }
    values = {
        "verdict": found.verdict,
        "by_excess": found.by_excess,
        "wording": wording,
        "caveats": found.caveats,
        "tables": main_tables | page_tables,
        "rows": len(saved.rows),
    }
    strategies = [one.strategy for one in found.ranked]
    overview = plots(saved, strategies, wording)
    worst = list(worst_cases(saved, strategies, wording))
    values |= {"plots": overview, "worst_cases": worst}
    return Report("benchmark.html", saved.runs, main_tables, [*overview, *worst], values)


def _plan_report(plan: Plan) -> Report:
    values = page_values(plan)
    return Report("plan.html", [plan.provenance], plan.tables(), [plan_costs(plan)], values)


def _simulation_report(simulation: Simulation) -> Report:
    rows, pictures = simulation.rows, list(timelines(simulation))
    values = {
        "trace": rows[0]["trace"],
        "pods": rows[0]["pods"],
        "length": replays.duration(simulation.curves[0]["hours"] * 3600),
        "remarks": list(replays.remarks(rows, simulation.bound_cut_short)),
        "findings": list(replays.findings(rows)),
        "notes": simulation.notes,
    }
    return Report("simulation.html", [simulation.provenance], simulation.tables(), pictures, values)


def _render(
    template: str,
    runs: Sequence[Mapping[str, Any]],
    values: Mapping[str, object],
    files: Mapping[str, bytes],
) -> str:
    def inline_svg(picture: Picture) -> str:
        text = files[f"{picture.name}.svg"].decode()
        return text[text.index("<svg") :]

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"svg": inline_svg, "printable": lambda cell: printable(str(cell))}
    environment.tests["best"] = lambda cell: isinstance(cell, Best)
    described = [{**run, "machine": describe(run)} for run in runs]
    return environment.get_template(template).render(runs=described, **values)
