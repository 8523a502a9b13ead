"""`packbench explain`"""

from pathlib import Path
from typing import Annotated

import typer

from packbench.api import arguments
from packbench.api.explain import explain_decision
from packbench.cli import options
from packbench.cli.console import NO, show, write_line, write_record
from packbench.cli.options import option
from packbench.cluster.kube.explain import Decision
from packbench.cluster.kube.profile import BUILT_IN
from packbench.formats.table import Format, Table

EXAMPLE = """\
In the checkout, see where the scheduler would put the pod web-1 now:
  packbench explain docs/example/running.yaml web-1
"""

_SHORT_TITLES = {
    "TaintToleration": "taints",
    "NodeAffinity": "node aff.",
    "NodeResourcesFit": "fit",
    "PodTopologySpread": "spread",
    "InterPodAffinity": "pod aff.",
    "NodeResourcesBalancedAllocation": "balance",
    "ImageLocality": "image",
}


def explain(
    cluster: Annotated[
        str, options.argument("CLUSTER", "A dump or manifests that hold the nodes.")
    ],
    pod: Annotated[
        str, options.argument("POD", "A file with one pod, or the name of a pod in the cluster.")
    ],
    strategy: Annotated[
        str, options.strategy("NAME", f"The scheduler that decides: {' or '.join(BUILT_IN)}.")
    ] = "kube-default",
    profile: Annotated[str | None, options.profile("In place of -s, follow")] = None,
    call_extenders: options.CallExtenders = False,
    plugin: Annotated[
        list[Path] | None,
        option(
            "FILE",
            "Load a Python file that registers scheduler filters or scores. It may be repeated.",
        ),
    ] = None,
    seed: Annotated[int | None, options.seed("that breaks a tie between the best nodes.")] = None,
    style: Annotated[
        Format,
        options.style(
            "Print the rejections and scores as tables, or the decision as one JSON or CSV record."
        ),
    ] = Format.TABLE,
) -> None:
    """Show why the scheduler puts a pod on one node.

    It exits 1 if no node takes the pod, even by preemption.
    """
    arguments.load_plugins(plugin)
    decision = explain_decision(cluster, pod, strategy, profile, seed or 0, call_extenders)
    if style in (Format.JSON, Format.CSV):
        write_record(decision, style)
    else:
        _show(decision, style)
    if decision["chosen"] is None and decision["nominated"] is None:
        raise typer.Exit(NO)


def _reasons(decision: Decision, node: str) -> str:
    details, reasons = decision["details"].get(node, {}), decision["rejected"][node]["reasons"]
    return ", ".join(f"{one}: {details[one]}" if one in details else one for one in reasons)


def _show(decision: Decision, style: Format) -> None:
    if rejected := decision["rejected"]:
        rows = [[node, one["plugin"], _reasons(decision, node)] for node, one in rejected.items()]
        show(Table.of(["rejected", "plug-in", "reason"], [], rows), style)
        write_line()
    if scores := decision["scores"]:
        ranked = sorted(scores, key=lambda node: -decision["totals"][node])
        titles = [*(_SHORT_TITLES.get(plugin, plugin) for plugin in scores[ranked[0]]), "total"]
        scored = [[node, *scores[node].values(), decision["totals"][node]] for node in ranked]
        show(Table.of(["node"], titles, scored), style)
        write_line()
    ties = [node for node in decision["best"] if node != decision["chosen"]]
    tied = f", drawn from a tie with {', '.join(ties)}" if ties else ""
    write_line(decision["message"] or f"Chosen: {decision['chosen']}{tied}.")
    if decision["nominated"]:
        victims = ", ".join(decision["victims"])
        write_line(f"Preemption: on {decision['nominated']}, evict {victims}.")
