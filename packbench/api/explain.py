"""What the command `explain` does: find one pod, and judge every node for it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from packbench.api import scheduling
from packbench.cluster.kube.explain import Decision, explain
from packbench.cluster.kube.model import Cluster, Pod
from packbench.cluster.kube.profile import BUILT_IN
from packbench.cluster.kube.reader import build_cluster
from packbench.cluster.reading import read_objects
from packbench.core.errors import InputError, note, quoted
from packbench.runtime.solve import check_seed


def explain_decision(
    cluster: str,
    pod: str,
    strategy: str,
    profile: str | None,
    seed: int,
    call_extenders: bool = False,
) -> Decision:
    """Return one scheduling decision. `pod` is a file, or the name of a pod in `cluster`."""
    if strategy not in BUILT_IN:
        raise InputError(f"`explain` takes {' or '.join(BUILT_IN)}, not {quoted(strategy)}.")
    profiles, seed = scheduling.profiles_in(profile, call_extenders), check_seed(seed)
    extensions = scheduling.extensions_for("explain", profiles, call_extenders)
    found, judged = _read(cluster, pod)
    for message in found.notes:
        note(message)
    scheduling.note_unused_configuration(found, profiles)
    others = replace(found, pods=[one for one in found.pods if one is not judged])
    (judged,) = scheduling.without_requests([judged], scheduling.ignored_resources(profiles))
    return explain(others, judged, profiles or BUILT_IN[strategy], seed, extensions)


def _read(cluster_file: str, wanted: str) -> tuple[Cluster, Pod]:
    objects = [item for item in read_objects([cluster_file]) if "kind" in item]
    added = read_objects([wanted]) if wanted == "-" or Path(wanted).is_file() else []
    added = [_with_name(item) for item in added if "kind" in item]
    cluster = build_cluster([*objects, *added], strict_volumes=True)
    if not cluster.nodes:
        raise InputError(
            f"{cluster_file}: there is no Node here. "
            "Dump them with `kubectl get nodes,pods -A -o yaml`. docs/manifests.md has the command "
            "that also fetches volumes, budgets and owners."
        )
    pod = _find_pod(cluster, {_full_name(item) for item in added} or {wanted}, wanted)
    if added and pod.node and not any(item.get("status") for item in added):
        # A pod with no status is not bound yet: its manifest asks for that node.
        cluster.pods.remove(pod)
        pod = replace(pod, template=pod.template.tied_to(pod.node))
    return cluster, pod


def _find_pod(cluster: Cluster, names: set[str], wanted: str) -> Pod:
    """Return the pod with one of these names, or else the last replica of such a workload."""
    found = [pod for pod in cluster.pods if names & {pod.name, pod.full_name}]
    if len(found) > 1:
        raise InputError(f"{quoted(wanted, 200)} names several pods. Give one, as NAMESPACE/NAME.")
    if found:
        return found[0]
    for pod in reversed(cluster.pods):
        if f"{pod.template.namespace}/{pod.workload}" in names:
            return pod
    raise InputError(
        f"{quoted(wanted, 200)} is neither a file with a pod nor a pod in the cluster."
    )


def _with_name(item: dict[str, Any]) -> dict[str, Any]:
    metadata = item["metadata"]
    name = metadata.get("name") or f"{metadata.get('generateName') or ''}new"
    return item | {"metadata": metadata | {"name": name}}


def _full_name(item: dict[str, Any]) -> str:
    metadata = item["metadata"]
    return f"{metadata.get('namespace') or 'default'}/{metadata['name']}"
