"""Scheduler profiles: which plug-ins run, with what weights and arguments."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from packbench.cluster.documents import Document, load_documents
from packbench.cluster.kube.model import DEFAULT_SCHEDULER, Spread
from packbench.core.arrays import Ints
from packbench.core.errors import InputError, note
from packbench.formats.text import load

WEIGHTS = {
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "NodeResourcesFit": 1,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "NodeResourcesBalancedAllocation": 1,
    "ImageLocality": 1,
}
FILTER_PLUGINS = (
    "NodeUnschedulable",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "NodeName",
    "VolumeRestrictions",
    "VolumeBinding",
    "VolumeZone",
    "PodTopologySpread",
    "InterPodAffinity",
)


@dataclass(frozen=True)
class Tls:
    """An extender's `tlsConfig`. Data is PEM, in base 64."""

    insecure: bool
    server_name: str
    ca_file: str
    cert_file: str
    key_file: str
    ca_data: str
    cert_data: str
    key_data: str = field(repr=False)


@dataclass(frozen=True, eq=False)
class Extender:
    """A web service that the scheduler asks to filter and score nodes."""

    # Where the configuration lists it.
    place: str
    url: str
    filter_verb: str
    prioritize_verb: str
    # Which of "preempt" and "bind" it has. They are never called.
    other_verbs: tuple[str, ...]
    weight: int
    seconds: float
    caches_nodes: bool
    # It is asked only about pods that name one of these resources, unless there are none.
    managed: frozenset[str]
    ignored: frozenset[str]
    ignorable: bool
    tls: Tls

    @property
    def is_https(self) -> bool:
        return self.url.lower().startswith("https:")


@dataclass(frozen=True, eq=False)
class Profile:
    """The enabled filters, the weight of each score, and the plug-ins' arguments."""

    filters: frozenset[str] = frozenset(FILTER_PLUGINS)
    weights: Mapping[str, int] = field(default_factory=lambda: dict(WEIGHTS))
    fit_strategy: str = "LeastAllocated"
    fit_resources: tuple[tuple[str, int], ...] = (("cpu", 1), ("memory", 1))
    shape: tuple[tuple[int, int], ...] = ((0, 0), (100, 10))
    balanced_resources: tuple[str, ...] = ("cpu", "memory")
    hard_affinity_weight: int = 1
    # None is the scheduler's own pair: by host and by zone.
    default_spreads: tuple[Spread, ...] | None = None
    sampled_percent: int = 0
    preempts: bool = True
    # All the profiles of a configuration have the same.
    extenders: tuple[Extender, ...] = ()

    @cached_property
    def shape_scores(self) -> Ints:
        """The score that `shape` gives each utilisation from 0 to 100."""
        (least_use, first), (_, last) = self.shape[0], self.shape[-1]
        scores = np.where(np.arange(101) <= least_use, first, last) * 10
        # Division truncates towards zero, as it does in Go.
        for (start, low), (end, high) in itertools.pairwise(self.shape):
            for used in range(start + 1, end + 1):
                scores[used] = low * 10 + int((high - low) * 10 * (used - start) / (end - start))
        return scores


# By schedulerName.
Profiles = Mapping[str, Profile]
BUILT_IN: dict[str, Profiles] = {
    "kube-default": {DEFAULT_SCHEDULER: Profile()},
    "kube-most-allocated": {DEFAULT_SCHEDULER: Profile(fit_strategy="MostAllocated")},
}


def extenders_of(profiles: Profiles) -> tuple[Extender, ...]:
    return next((profile.extenders for profile in profiles.values()), ())


def read_profiles(path: str, call_extenders: bool = False) -> Profiles:
    """Read a KubeSchedulerConfiguration or a legacy Policy, which may be inside a ConfigMap."""
    source = load(path)
    documents = load_documents(source)
    try:
        profiles = profiles_of(_configuration_among(documents, source.label))
        if call_extenders:
            from packbench.cluster.kube.extender_settings import check_callable

            for extender in extenders_of(profiles):
                check_callable(extender)
    except InputError as error:
        raise InputError(f"{source.label}: {error}") from None
    if not call_extenders and extenders_of(profiles):
        note(
            "The profile has extenders, and none is called, so the real scheduler may decide "
            "otherwise. To call them, add `call_extenders=True`."
        )
    return profiles


def _configuration_among(documents: list[Document], label: str) -> Document:
    from packbench.cluster.reading import configurations_in

    found = configurations_in(documents, "KubeSchedulerConfiguration", label)
    policies = configurations_in(documents, "Policy", label)
    # An old configuration only points at its Policy.
    found = [one for one in found if not (policies and "algorithmSource" in one)] + policies
    if len(found) > 1:
        note(f"{label} holds {len(found)} scheduler configurations. Only the first is read.")
    return found[0] if found else {}


def profiles_of(document: Document) -> Profiles:
    from packbench.cluster.kube import configuration

    if document.get("kind") == "Policy":
        return {DEFAULT_SCHEDULER: configuration.from_policy(document)}
    if document.get("kind") == "KubeSchedulerConfiguration":
        return configuration.from_configuration(document)
    raise InputError(
        "its kind must be KubeSchedulerConfiguration or Policy, or a ConfigMap that holds one."
    )
