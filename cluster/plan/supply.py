"""The nodes that a plan may use, and what each must run before any workload.

An offering, as in Karpenter, is one node type in one zone. A node that exists is one too.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING

from packbench.cluster.kube.filters import NODE_TESTS
from packbench.cluster.kube.model import (
    HOSTNAME,
    ZONE,
    Cluster,
    Node,
    NodeRules,
    Pod,
)
from packbench.cluster.kube.quantities import MAX_AMOUNT, Amounts
from packbench.cluster.placement_state import Offering, PlacementState, Quota
from packbench.cluster.plan.hardware import (
    is_control_plane,
    is_location_label,
    is_serverless,
)
from packbench.cluster.plan.node_types import StockedType
from packbench.cluster.plan.pool_types import CHANGES, PoolType, PoolTypes, Terms, in_zone
from packbench.cluster.plan.pools import (
    CONTROL_PLANE,
    NODE_POOL,
    SERVERLESS,
    Pool,
    find_pools,
    is_worker,
    unused_name,
)
from packbench.cluster.plan.prices import are_priced, with_prices
from packbench.core.arrays import Bools
from packbench.core.errors import some_of

if TYPE_CHECKING:
    from packbench.cluster.disruption.node_pools import NodePool

NO_NODES = 'There are no nodes. Add `nodes=CATALOG`, or `capacity="cpu=4,memory=16Gi"`.'
_HEADROOM = ("cpu", "memory")
# A type that offers this share of a node's CPU and memory can stand in for it.
_AS_LARGE = 0.95


@dataclass(frozen=True)
class Supply:
    """The node types on sale, and what is kept free on each.

    With no types, a plan may use only the cluster's own nodes.
    """

    types: Sequence[StockedType] = ()
    zones: Sequence[str] = ()
    reserved: Amounts = field(default_factory=dict)
    headroom: Fraction = Fraction(0)
    # Whether a dump's pool may take another architecture, and whether spot nodes.
    allowed: Collection[str] = CHANGES
    # If there are any, they decide what is launched.
    node_pools: Sequence["NodePool"] = ()
    # A plug-in may ask about any label, and not only those that the pods name.
    has_plugins: bool = False


def is_pinned(pod: Pod) -> bool:
    """Return whether a pod cannot leave its node: it is static, or uses a local volume."""
    return bool(pod.node) and (pod.owner_kind == "Node" or pod.template.has_local_volume)


def priced_nodes(cluster: Cluster, supply: Supply) -> list[Node]:
    """Return the cluster's own nodes, each at the price of its type."""
    rows = [node for node, _ in supply.types]
    if not are_priced(rows):
        return cluster.nodes
    nodes, notes = with_prices(cluster.nodes, rows)
    cluster.notes += notes
    return nodes


def own_offerings(cluster: Cluster, own: Sequence[Node], supply: Supply) -> list[Offering]:
    """Return each node that exists. One that no plan can do without is `kept`."""
    pools = find_pools(cluster, own, supply.has_plugins)
    pool_of = {node: pool.name for pool in pools for node in pool.nodes}
    serverless = {node.name for node in own if is_serverless(node)}
    pinned: dict[str, list[Pod]] = defaultdict(list)
    for pod in cluster.pods:
        if is_pinned(pod) or (pod.node in serverless and pod.owner_kind != "DaemonSet"):
            pinned[pod.node].append(pod)
    offerings = []
    for node in own:
        offering = _offering(cluster, node, 1, supply)
        offering = replace(
            offering,
            residents=(*offering.residents, *pinned[node.name]),
            exists=True,
            kept=bool(pinned[node.name]) or not is_worker(node),
            pool=pool_of.get(node) or _role(node),
        )
        offerings.append(offering)
    return offerings


def _role(node: Node) -> str:
    if is_control_plane(node):
        return CONTROL_PLANE
    return SERVERLESS if is_serverless(node) else ""


def available_offerings(cluster: Cluster, own: list[Node], supply: Supply) -> list[Offering]:
    """Return the nodes that exist and may stay, and then each type in each pool and zone."""
    offerings = own_offerings(cluster, own, supply)
    if supply.types:
        new = _new_offerings(cluster, own, supply)
        offerings = [*_irreplaceable(cluster, offerings, new, supply), *new]
    too_small = [
        offering for offering in offerings if not (offering.kept or _fits_its_daemons(offering))
    ]
    if too_small:
        kinds = some_of(list(dict.fromkeys(offering.node.name for offering in too_small)))
        daemons = some_of(list(dict.fromkeys(p.name for one in too_small for p in one.residents)))
        cluster.notes.append(
            f"Too small for their DaemonSet pods ({daemons}), and not used: {kinds}."
        )
    unused = set(too_small)
    return [offering for offering in offerings if offering not in unused]


def _pool_types(cluster: Cluster, pools: Sequence[Pool], supply: Supply) -> list[PoolType]:
    rows = [node for node, _ in supply.types]
    fitted = PoolTypes(cluster, pools, rows, Terms(supply.zones, supply.reserved, supply.allowed))
    types = [one for node_pool in supply.node_pools for one in fitted.of_node_pool(node_pool)]
    if supply.node_pools:
        given = {node_pool.name for node_pool in supply.node_pools}
        if others := [pool.name for pool in pools if NODE_POOL not in pool.labels]:
            cluster.notes.append(
                f"Only NodePools launch nodes. Those of {some_of(others)} may stay, but not grow."
            )
        pools = [pool for pool in pools if pool.labels.get(NODE_POOL) not in (None, *given)]
    types += fitted.in_pools(pools, with_others=not supply.node_pools)
    cluster.notes += fitted.notes()
    return types


def _new_offerings(cluster: Cluster, own: Sequence[Node], supply: Supply) -> list[Offering]:
    """Return each type in each pool and zone. Those that differ only in zone share a name."""
    types = _pool_types(cluster, find_pools(cluster, own, supply.has_plugins), supply)
    stocks, names = dict(supply.types), _names(types)
    forms = Counter(
        row for row, _ in {(one.row, name) for one, name in zip(types, names, strict=True)}
    )
    offerings = []
    for (row, node, pool), name in zip(types, names, strict=True):
        offering = _offering(cluster, replace(node, name=name), stocks[row], supply)
        quotas = offering.quotas
        if (stock := stocks[row]) is not None and forms[row] > 1:
            quotas += (Quota(f"count of {row.name}", stock, 1),)
        most = min((one.limit // one.takes for one in quotas), default=stock)
        stock = most if stock is None or most is None else min(stock, most)
        offerings.append(replace(offering, stock=stock, pool=pool, quotas=quotas))
    served = {offering.node.labels.get(ZONE) for offering in offerings}
    # A named zone counts for spread, even if no node can be had there.
    return offerings + [
        replace(one, node=in_zone(_without_zone(one.node), zone, {}), stock=0)
        for zone in supply.zones
        if zone not in served
        for one in offerings
    ]


def _names(types: Sequence[PoolType]) -> list[str]:
    """Name each form of a row: the first as the row is named, and the others after their pools."""
    taken, names = {one.row.name for one in types}, []
    forms: dict[Node, dict[Hashable, str]] = defaultdict(dict)
    for row, node, pool in types:
        labels = frozenset(_without_zone(node).labels.items())
        form = pool, labels, frozenset(node.allocatable.items())
        if form not in forms[row]:
            forms[row][form] = unused_name(f"{row.name}-{pool}", taken) if forms[row] else row.name
            taken.add(forms[row][form])
        names.append(forms[row][form])
    return names


def _without_zone(node: Node) -> Node:
    return replace(node, labels={k: v for k, v in node.labels.items() if not is_location_label(k)})


def _irreplaceable(
    cluster: Cluster, own: Sequence[Offering], new: Sequence[Offering], supply: Supply
) -> Iterator[Offering]:
    """Yield the nodes that exist and that nothing on sale can stand in for."""
    if not own:
        return
    on_sale: dict[str, list[Node]] = defaultdict(list)
    for offering in new:
        on_sale[offering.node.labels.get(NODE_POOL, offering.pool)].append(offering.node)
    has_prices = are_priced([node for node, _ in supply.types])
    # Such as those of a pod that names its node.
    unmet = [
        rules
        for rules in {pod.template.rules for pod in cluster.pods if pod.owner_kind != "DaemonSet"}
        if not any(_admits(offering.node, rules) for offering in new)
    ]
    for offering in own:
        node = offering.node
        peers = on_sale[node.labels.get(NODE_POOL, offering.pool)]
        has_peer = bool(peers) and (
            not has_prices
            or any(one.kind == node.kind for one in peers)
            or any(_is_as_good(one, node) for one in peers)
        )
        if offering.kept or not has_peer or any(_admits(node, rules) for rules in unmet):
            yield offering


def _is_as_good(new: Node, old: Node) -> bool:
    return new.cost <= old.cost and all(
        new.allocatable.get(name, 0) >= _AS_LARGE * old.allocatable.get(name, 0)
        for name in _HEADROOM
    )


def _admits(node: Node, rules: NodeRules) -> bool:
    return not any(test(rules, node) for test in NODE_TESTS)


def _offering(cluster: Cluster, node: Node, stock: int | None, supply: Supply) -> Offering:
    """Add a node's DaemonSet pods and its NodePool's limits, and take its headroom off."""
    daemons = tuple(pod for pod in cluster.daemons if _admits(node, pod.template.rules))
    quotas = tuple(_limits(cluster, node, supply))
    kept_free = {
        name: math.ceil(node.allocatable.get(name, 0) * supply.headroom) for name in _HEADROOM
    }
    usable = {name: has - kept_free.get(name, 0) for name, has in node.allocatable.items()}
    node = replace(node, allocatable=usable, labels={HOSTNAME: node.name, **node.labels})
    return Offering(node, stock, daemons, headroom=kept_free, quotas=quotas)


def _limits(cluster: Cluster, node: Node, supply: Supply) -> Iterator[Quota]:
    for node_pool in supply.node_pools:
        if node.labels.get(NODE_POOL) == node_pool.name:
            from packbench.cluster.disruption.node_pools import counted_capacity

            counted = counted_capacity(node, cluster.scales)
            for name, limit in node_pool.limits.items():
                if 0 < counted.get(name, 0) < MAX_AMOUNT:
                    yield Quota(f"{name} of NodePool {node_pool.name}", limit, counted[name])


def _fits_its_daemons(offering: Offering) -> bool:
    requested: Counter[str] = Counter()
    for pod in offering.residents:
        requested.update(pod.template.takes)
    return all(
        amount <= offering.node.allocatable.get(name, 0) for name, amount in requested.items()
    )


def allowed_offerings(state: PlacementState, pod: Pod, check_size: bool) -> Bools:
    """Return which offerings a pod could use if it came first, with or without its size."""
    template = pod.template
    alone = replace(
        template, affinity=(), spreads=(), requests=template.requests if check_size else {}
    )
    feasible = state.scheduler.feasible(replace(pod, template=alone))
    keys = [term.key for term in template.affinity] + [s.key for s in template.spreads if s.hard]
    for key in keys:
        feasible &= state.snapshot.domains(key) > 0
    return feasible[: len(state.offerings)] & state.is_sold
