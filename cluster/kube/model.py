"""What the scheduler needs of pods and nodes. Environment values and Secrets are never kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from packbench.cluster.documents import Document
from packbench.cluster.kube.quantities import SCALES, Amounts
from packbench.cluster.kube.selectors import (
    NAME_FIELD,
    Labels,
    Selector,
    Taint,
    Toleration,
    matches,
)

MAX_PODS = 1_000_000
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
ZONE_KEYS = (ZONE, "topology.kubernetes.io/region")
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
DEFAULT_SCHEDULER = "default-scheduler"
CRITICAL_PRIORITY = 2_000_000_000
ANY_ADDRESS = "0.0.0.0"
HARD_EFFECTS = ("NoSchedule", "NoExecute")


class PodSet(NamedTuple):
    """The pods that a selector picks in some namespaces."""

    namespaces: frozenset[str]
    selector: Selector
    # Spread does not count pods that are terminating. Affinity does.
    live_only: bool = False

    def has(self, template: "Template") -> bool:
        if template.namespace not in self.namespaces or (self.live_only and template.terminating):
            return False
        return matches(self.selector, template.labels)


class Term(NamedTuple):
    """Pod affinity or anti-affinity. A preference against has a negative weight."""

    pods: PodSet
    key: str
    weight: int = 0


class Spread(NamedTuple):
    """A topology spread constraint."""

    pods: PodSet
    key: str
    max_skew: int
    hard: bool
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False


class Port(NamedTuple):
    """A host port."""

    number: int
    protocol: str
    address: str

    @property
    def identity(self) -> tuple[int, str]:
        """What it has in common with every port that it clashes with."""
        return self.number, self.protocol

    def clashes(self, other: "Port | Disk") -> bool:
        if not isinstance(other, Port) or self[:2] != other[:2]:
            return False
        return self.address == other.address or ANY_ADDRESS in (self.address, other.address)


class Disk(NamedTuple):
    """A disk that a pod names directly. Two pods on a node may share it only to read."""

    name: str
    is_shareable: bool

    @property
    def identity(self) -> str:
        """What it has in common with every disk that it clashes with."""
        return self.name

    def clashes(self, other: "Port | Disk") -> bool:
        if not isinstance(other, Disk) or self.name != other.name:
            return False
        return not (self.is_shareable and other.is_shareable)


class Container(NamedTuple):
    """A container, with its amounts in thousandths and after defaults."""

    name: str
    image: str
    requests: Mapping[str, int]
    limits: Mapping[str, int]
    is_init: bool = False
    is_sidecar: bool = False


class NodeRules(NamedTuple):
    """A pod's rules that depend on the node alone. Templates with equal rules share a cache."""

    selector: Selector = ()
    # One of these terms must match, unless there are none.
    required: tuple[Selector, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    # For each bound volume, terms of which one must match.
    volume_terms: tuple[tuple[Selector, ...], ...] = ()
    volume_zones: Selector = ()
    node_name: str = ""

    def admits(self, node: "Node") -> bool:
        """Whether a node meets the node selector and the required node affinity."""
        in_a_term = not self.required or any(matches(term, node.fields) for term in self.required)
        return in_a_term and matches(self.selector, node.fields)


@dataclass(frozen=True, eq=False)
class Template:
    """Everything about a pod that its replicas share."""

    namespace: str = "default"
    labels: Labels = field(default_factory=dict)
    requests: Amounts = field(default_factory=dict)
    scored_requests: Amounts = field(default_factory=dict)
    limits: Amounts = field(default_factory=dict)
    rules: NodeRules = NodeRules()  # noqa: RUF009
    preferred_nodes: tuple[tuple[Selector, int], ...] = ()
    ports: tuple[Port, ...] = ()
    disks: tuple[Disk, ...] = ()
    images: tuple[str, ...] = ()
    containers: tuple[Container, ...] = ()
    affinity: tuple[Term, ...] = ()
    anti_affinity: tuple[Term, ...] = ()
    preferred_pods: tuple[Term, ...] = ()
    spreads: tuple[Spread, ...] = ()
    # The pods of its Services and its controller, which default spreading keeps apart.
    siblings: Selector = ()
    exclusive_claims: tuple[str, ...] = ()
    # Claims that only one node can mount.
    single_node_claims: tuple[str, ...] = ()
    has_resource_claims: bool = False
    # Why no node can take it, such as a missing claim.
    blocked: str = ""
    has_local_volume: bool = False
    # The names of its hostPath volumes, and of its emptyDir volumes on disk and in memory.
    local_storage: tuple[str, ...] = ()
    memory_storage: tuple[str, ...] = ()
    # Whether a volume names a PersistentVolumeClaim, bound or not.
    has_claim: bool = False
    restart_policy: str = "Always"
    grace_seconds: int | None = None
    priority: int = 0
    may_preempt: bool = True
    scheduler: str = DEFAULT_SCHEDULER
    terminating: bool = False
    # An ECS task's placement strategies, each with its field.
    placement: tuple[tuple[str, str], ...] = ()
    # Whether it is an ECS task in the network mode awsvpc.
    needs_interface: bool = False

    @property
    def takes(self) -> Amounts:
        """Its requests, and its pod slot."""
        return {"pods": 1, **self.requests}

    @property
    def has_local_storage(self) -> bool:
        return bool(self.local_storage)

    @property
    def holdings(self) -> tuple[Port | Disk, ...]:
        """Its host ports and disks, which other pods on its node may not use."""
        return self.ports + self.disks

    def tied_to(self, node_name: str) -> "Template":
        """Return a copy whose pods may run only on the node of this name."""
        return replace(self, rules=self.rules._replace(node_name=node_name))

    def clashes(self, other: "Template") -> bool:
        return any(ours.clashes(theirs) for ours in self.holdings for theirs in other.holdings)


@dataclass(frozen=True, eq=False)
class Pod:
    name: str
    template: Template
    workload: str = ""
    node: str = ""
    # The kind of its controller. A static pod's is "Node".
    owner_kind: str = ""
    started: str = ""
    # The annotations that steer disruption. Any other could hold a secret.
    marks: Labels = field(default_factory=dict)
    # False if a dump says so, or if it is pending there.
    is_ready: bool = True
    created: str = ""
    uid: str = ""

    @property
    def safe_to_evict(self) -> bool | None:
        written = self.marks.get("cluster-autoscaler.kubernetes.io/safe-to-evict", "")
        return {"true": True, "false": False}.get(written)

    @property
    def is_mirror(self) -> bool:
        """Whether it stands for a static pod, which the kubelet runs from a file."""
        return self.owner_kind == "Node"

    @property
    def is_critical(self) -> bool:
        return self.template.priority >= CRITICAL_PRIORITY or self.owner_kind == "Node"

    @property
    def is_replaced(self) -> bool:
        """Whether a controller would make it again elsewhere: it has one, and is not static."""
        return self.owner_kind not in ("", "Node")

    @property
    def full_name(self) -> str:
        return f"{self.template.namespace}/{self.name}"


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    allocatable: Amounts
    labels: Labels = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    images: dict[str, int] = field(default_factory=dict)
    kind: str = "node"
    cost: Fraction = Fraction(1)
    # The annotations that steer disruption. Any other could hold a secret.
    marks: Labels = field(default_factory=dict)
    created: str = ""
    is_ready: bool = True
    # When its kubelet last reported.
    heartbeat: str = ""
    terminating: bool = False

    @cached_property
    def fields(self) -> Labels:
        """Its labels and its name, which is all that a node selector can match."""
        return {**self.labels, NAME_FIELD: self.name}


class Budget(NamedTuple):
    """A PodDisruptionBudget, with the number of disruptions that it allows now."""

    pods: PodSet
    allowed: int
    name: str = ""
    # As written: a number or a percentage. One of the two is empty.
    min_available: str = "0"
    max_unavailable: str = ""
    # Its unhealthyPodEvictionPolicy. The other value is "AlwaysAllow".
    unhealthy_policy: str = "IfHealthyBudget"

    def needed(self, expected: int) -> int:
        """Return how many of so many pods must stay healthy."""
        written = self.max_unavailable or self.min_available
        amount = int(written.removesuffix("%"))
        if written.endswith("%"):
            amount = -(-amount * expected // 100)
        return expected - amount if self.max_unavailable else amount


@dataclass
class Cluster:
    nodes: list[Node] = field(default_factory=list)
    pods: list[Pod] = field(default_factory=list)
    # One pod for each DaemonSet, bound to no node.
    daemons: list[Pod] = field(default_factory=list)
    budgets: list[Budget] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    namespaces: Mapping[str, Labels] = field(default_factory=dict)
    priority_classes: Mapping[str, int] = field(default_factory=dict)
    # The settings of schedulers and autoscalers, by kind and as written.
    configurations: Mapping[str, list[Document]] = field(default_factory=dict)
    # The steps to a unit, where that is not 1.
    scales: Mapping[str, int] = field(default_factory=lambda: SCALES)
