"""Build a scenario from a trace, a catalog, a starting state and events."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from packbench.cluster.documents import without_collection
from packbench.cluster.ecs.interfaces import with_interfaces
from packbench.cluster.kube.model import Cluster, Pod
from packbench.cluster.placement_state import Offering
from packbench.cluster.plan.hardware import architecture, is_spot
from packbench.cluster.plan.node_types import Demand, StockedType, demand_of, read_node_types
from packbench.cluster.plan.supply import (
    NO_NODES,
    Supply,
    available_offerings,
    priced_nodes,
)
from packbench.cluster.sim import alibaba
from packbench.cluster.sim.dump_notes import time_of_dump, unmodelled
from packbench.cluster.sim.events import read_events
from packbench.cluster.sim.model import (
    HOUR,
    LONGEST_SECONDS,
    MONDAY,
    NEVER,
    SECOND,
    NodeGroup,
    Scenario,
    Settings,
    Task,
    millis,
    qos_of,
)
from packbench.cluster.sim.trace import Trace, find_trace
from packbench.core.errors import InputError, note, quoted
from packbench.formats import titles
from packbench.formats.catalog import Catalog, whole_numbers
from packbench.formats.sheet import Sheet
from packbench.formats.text import Source

_MAX_NODES = 50_000
# With no manifests, a node has no limit on pods unless its type gives one, as in `run`.
_UNLIMITED_PODS = {"pods": 10**7}


@dataclass(frozen=True)
class Inputs:
    """The sources of a scenario, before they are checked against each other."""

    name: str
    trace: Source | None = None
    catalog: Sheet | None = None
    cluster: Cluster | None = None
    events: Source | None = None
    zones: Sequence[str] = ()
    resources: Sequence[str] | None = None
    duration: float | None = None
    settings: Settings = field(default_factory=Settings)


@without_collection()
def build_scenario(inputs: Inputs) -> Scenario:
    """Read the inputs, and warn of anything in them that looks like a mistake."""
    from packbench.cluster.disruption.node_pools import read_node_pools
    from packbench.cluster.sim.pool_inputs import karpenter_setup

    cluster = inputs.cluster or Cluster()
    catalog = Catalog(alibaba.as_catalog(inputs.catalog), hourly=True) if inputs.catalog else None
    if catalog is None and not cluster.nodes:
        raise InputError(NO_NODES)
    tasks, scales, is_dated, demand = [], cluster.scales, False, demand_of(cluster)
    if inputs.trace is not None:
        offered = [name for node in cluster.nodes for name in node.allocatable]
        in_cluster = dict.fromkeys([*offered, *demand.required])
        trace = Trace(find_trace(inputs.trace), in_cluster, catalog, inputs.resources)
        demand = Demand({**trace.requests, **demand.requests}, demand.required)
        # Beside real objects, requests are rounded up as Kubernetes rounds them.
        if not (
            cluster.nodes or cluster.pods or cluster.daemons or "NodePool" in cluster.configurations
        ):
            scales = trace.scales()
        tasks, is_dated = trace.tasks(scales), trace.is_dated
    origin = min((task.start for task in tasks), default=0)
    events = read_events(inputs.events, origin, is_dated) if inputs.events else []
    types, groups = _node_groups(catalog, scales, demand, inputs) if catalog else ([], {})
    tasks = _on_replay_clock(tasks, origin, inputs)
    epoch = origin if is_dated else time_of_dump(cluster)
    pools = read_node_pools(cluster)
    existing, offerings, from_pools = _offerings(
        cluster, Supply(types, inputs.zones, node_pools=pools)
    )
    scenario = Scenario(
        inputs.name,
        tasks,
        existing,
        offerings,
        groups,
        cluster.budgets,
        events,
        inputs.settings,
        scales,
        karpenter_setup(cluster, pools, existing, from_pools),
        MONDAY if epoch is None else epoch,
        cluster.namespaces,
    )
    notes = *cluster.notes, *unmodelled(cluster), *_warnings(scenario, epoch is not None)
    # Only `plan` has that argument.
    shown = (one.removesuffix(" `reserved=` sets it.") for one in notes)
    scenario = replace(scenario, notes=list(dict.fromkeys(shown)))
    for message in scenario.notes:
        note(message)
    return scenario


def _warnings(scenario: Scenario, is_dated: bool) -> Iterator[str]:
    pools = scenario.karpenter.pools
    if not is_dated and any(budget.schedule for pool in pools for budget in pool.budgets):
        yield "Nothing is dated, so NodePools' schedules start on a Monday at 00:00 UTC."
    if scenario.karpenter.offerings and any(group.min_size for group in scenario.groups.values()):
        yield "A NodePool has no minimum, so the catalog's min does not hold under karpenter."
    yield from _hardware_changes(scenario)
    for event in scenario.events:
        if event.time >= scenario.end:
            yield f"{event.place}: the replay has ended by then."


def _hardware_changes(scenario: Scenario) -> Iterator[str]:
    """Say what autoscalers may launch that is unlike all of a dump's nodes."""

    def traits(offering: Offering) -> set[str]:
        return {architecture(offering.node), *(["spot"] if is_spot(offering.node) else [])}

    present = set[str]().union(*map(traits, scenario.existing))
    on_sale = set[str]().union(*map(traits, scenario.offerings))
    if present and (new := sorted(on_sale - present)):
        yield f"The autoscalers may launch {' and '.join(new)} nodes, of which the dump has none."


def _duration(tasks: list[Task], origin: int, inputs: Inputs) -> int:
    """Return the replay's length: until the last pod ends, or an hour past a later arrival."""
    if inputs.duration is not None:
        if not 0.001 <= inputs.duration <= LONGEST_SECONDS:
            raise InputError("`duration=` must be above 0 seconds, and at most ten years.")
        return millis(inputs.duration)
    last = max((task.end for task in tasks if task.end < NEVER), default=0) - origin
    last_endless = max((task.start - origin for task in tasks if task.end == NEVER), default=-1)
    if last_endless >= last or not tasks:
        last = max(last_endless, 0) + HOUR
    if last > LONGEST_SECONDS * SECOND:
        raise InputError(f"{inputs.name}: it spans more than ten years. Are its times in seconds?")
    return last


def _on_replay_clock(tasks: list[Task], origin: int, inputs: Inputs) -> list[Task]:
    """Count time from the first arrival, and add the pods of the starting state."""
    last = _duration(tasks, origin, inputs)
    cluster = inputs.cluster or Cluster()
    static = {pod for pods in _static_pods(cluster).values() for pod in pods}
    running = [
        Task(pod, 0, last, qos_of(pod.template), {})
        for pod in cluster.pods
        if pod.owner_kind != "DaemonSet" and not pod.template.terminating and pod not in static
    ]
    shifted = (t._replace(start=t.start - origin, end=min(t.end - origin, last)) for t in tasks)
    kept = [task for task in (*running, *shifted) if task.start < task.end]
    if not kept:
        raise InputError(f"{inputs.name}: no pod is wanted for any length of time.")
    if instant := sum(task.start == task.end for task in tasks):
        message = f"Pods that end when they start are left out: {instant:,}."
        note(message)
    return kept


def _static_pods(cluster: Cluster) -> dict[str, list[Pod]]:
    """Return each node's static pods. Like DaemonSet pods, they are a part of it and not tasks."""
    by_node: dict[str, list[Pod]] = {node.name: [] for node in cluster.nodes}
    for pod in cluster.pods:
        if pod.is_mirror and pod.node in by_node:
            by_node[pod.node].append(pod)
    return by_node


def _node_groups(
    catalog: Catalog, scales: Mapping[str, int], demand: Demand, inputs: Inputs
) -> tuple[list[StockedType], dict[str, NodeGroup]]:
    """Read a catalog's node types, and each one's `min` and `priority`."""
    settings = [catalog.columns.take(role) for role in (titles.MINIMUM, titles.PRIORITY)]
    types = _types(catalog, scales, demand, inputs)
    # Reading the types may have taken repeated rows out of the sheet.
    sheet = catalog.sheet
    rows = zip(types, *(whole_numbers(sheet, title) for title in settings), strict=True)
    groups = {}
    for row, ((node, stock), least, priority) in enumerate(rows):
        groups[node.name] = NodeGroup(least or 0, priority or 0)
        if (least or 0) > (_MAX_NODES if stock is None else min(stock, _MAX_NODES)):
            raise InputError(f"{sheet.place(row)}: min is above count, or above {_MAX_NODES:,}.")
    return types, groups


def _types(
    catalog: Catalog, scales: Mapping[str, int], demand: Demand, inputs: Inputs
) -> list[StockedType]:
    """Read a catalog's node types. A name may come twice, on demand and as spot."""
    types = read_node_types(catalog, scales, demand)
    seen: set[tuple[str, bool]] = set()
    for row, (node, _) in enumerate(types):
        if (node.kind, is_spot(node)) in seen:
            place = catalog.sheet.place(row)
            raise InputError(f"{place}: two types are named {quoted(node.kind)}.")
        seen.add((node.kind, is_spot(node)))
    nodes = [node for node, _ in types]
    if "pods" not in catalog.resources and not inputs.cluster:
        nodes = [
            node if kind.capacity else replace(node, allocatable=node.allocatable | _UNLIMITED_PODS)
            for node, kind in zip(nodes, catalog.types, strict=True)
        ]
    nodes = with_interfaces(inputs.cluster or Cluster(), nodes)
    return [one._replace(node=node) for one, node in zip(types, nodes, strict=True)]


def _offerings(
    cluster: Cluster, supply: Supply
) -> tuple[list[Offering], list[Offering], list[Offering]]:
    """Return the nodes that exist, the node groups' offerings, and those of the NodePools."""
    own, static = priced_nodes(cluster, supply), _static_pods(cluster)
    existing = [
        replace(one, residents=(*one.residents, *static[one.node.name]), kept=False)
        for one in available_offerings(replace(cluster, pods=[]), own, replace(supply, types=()))
    ]

    def on_sale(terms: Supply) -> list[Offering]:
        return [one for one in available_offerings(cluster, own, terms) if not one.exists]

    # With no catalog, the cluster's own nodes are all that can be launched.
    offerings = on_sale(replace(supply, node_pools=())) if supply.types else existing
    if not offerings:
        raise InputError("No node type has room for its DaemonSet pods.")
    if not (supply.types and supply.node_pools):
        return existing, offerings, []
    from_pools = list(map(_by_quotas_alone, on_sale(supply)))
    return existing, offerings, from_pools or [replace(offerings[0], stock=0)]


def _by_quotas_alone(offering: Offering) -> Offering:
    """Drop a stock that only repeats a quota, as a stock also counts other pools' nodes."""
    is_repeated = any(offering.stock == one.limit // one.takes for one in offering.quotas)
    return replace(offering, stock=None) if offering.stock and is_repeated else offering


def fixed_fleet(scenario: Scenario) -> dict[str, int]:
    """Return how many nodes of each type there are with no autoscaler, beyond a dump's own."""
    if scenario.existing:
        return {}
    sizes = {
        one.node.name: one.stock or scenario.group(one).min_size
        for one in scenario.offerings
        if one.stock != 0
    }
    if not 0 < sum(sizes.values()) <= _MAX_NODES:
        raise InputError(
            f'`autoscaler="none"` needs a fixed fleet of 1 to {_MAX_NODES:,} nodes. '
            "Give the catalog a count column, or start from a dump."
        )
    return sizes
