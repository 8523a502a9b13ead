"""The network interfaces that `awsvpc` tasks take, one each."""

from collections.abc import Sequence
from dataclasses import replace

from packbench.cluster.kube.model import MAX_PODS, Cluster, Node
from packbench.core.errors import some_of
from packbench.formats.titles import letters_of

INTERFACES = "enis"
_SPELLINGS = ("eni", "enis", "interfaces", "networkinterfaces")


def with_interfaces(cluster: Cluster, nodes: Sequence[Node]) -> list[Node]:
    """Return node types with the interfaces that tasks can have, and make the tasks ask for them.

    A type whose limit is not given takes any number of tasks, and the cluster gets a note.
    """
    tasks = [pod for pod in (*cluster.pods, *cluster.daemons) if pod.template.needs_interface]
    if not tasks:
        return list(nodes)
    if unknown := list(dict.fromkeys(node.kind for node in nodes if not _limit(node))):
        cluster.notes.append(
            f"Each awsvpc task needs a network interface, and no limit on them is given for "
            f"{some_of(unknown)}. Add `{INTERFACES}` to the node types, or too many tasks may fit."
        )
    if not any(map(_limit, nodes)):
        return list(nodes)
    asking = {
        template: replace(template, requests={**template.requests, INTERFACES: 1})
        for template in {pod.template for pod in tasks}
    }
    for pods in (cluster.pods, cluster.daemons):
        pods[:] = [replace(pod, template=asking.get(pod.template, pod.template)) for pod in pods]
    return [_for_tasks(node) for node in nodes]


def is_interface_limit(column: str) -> bool:
    """Whether a catalog's column gives the most network interfaces of a node."""
    name = letters_of(column).removeprefix("maximum").removeprefix("max")
    return name.removesuffix("limit") in _SPELLINGS


def _limit(node: Node) -> int:
    """Return how many interfaces a node can have, or 0 if that is not given."""
    return next(
        (amount for name, amount in node.allocatable.items() if is_interface_limit(name)), 0
    )


def _for_tasks(node: Node) -> Node:
    others = {
        name: amount for name, amount in node.allocatable.items() if not is_interface_limit(name)
    }
    # The instance's own primary interface counts towards the limit.
    free = _limit(node) - 1 if _limit(node) else others.get("pods", MAX_PODS)
    return replace(node, allocatable={**others, INTERFACES: free})
