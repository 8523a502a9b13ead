"""From a KubeSchedulerConfiguration, or a legacy Policy, to profiles."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from packbench.cluster.decoding import Record, decode
from packbench.cluster.documents import Document
from packbench.cluster.kube.api import SpreadConstraint
from packbench.cluster.kube.extender_settings import read_extenders
from packbench.cluster.kube.model import DEFAULT_SCHEDULER
from packbench.cluster.kube.profile import FILTER_PLUGINS, WEIGHTS, Profile, Profiles
from packbench.cluster.kube.terms import spread_of
from packbench.core.errors import InputError, note, quoted

_STRATEGIES = ("LeastAllocated", "MostAllocated", "RequestedToCapacityRatio")
# For each filter plug-in, the legacy predicates that turn it on.
_PREDICATES = {
    "NodeUnschedulable": ("CheckNodeUnschedulable",),
    "TaintToleration": ("PodToleratesNodeTaints",),
    "NodeAffinity": ("MatchNodeSelector", "GeneralPredicates"),
    "NodePorts": ("PodFitsHostPorts", "PodFitsPorts", "GeneralPredicates"),
    "NodeResourcesFit": ("PodFitsResources", "GeneralPredicates"),
    "NodeName": ("HostName", "GeneralPredicates"),
    "VolumeRestrictions": ("NoDiskConflict",),
    "VolumeBinding": ("CheckVolumeBinding",),
    "VolumeZone": ("NoVolumeZoneConflict",),
    "PodTopologySpread": ("EvenPodsSpread",),
    "InterPodAffinity": ("MatchInterPodAffinity",),
}
_FIT_PRIORITIES = {
    "LeastRequestedPriority": "LeastAllocated",
    "MostRequestedPriority": "MostAllocated",
    "RequestedToCapacityRatioPriority": "RequestedToCapacityRatio",
}
_PRIORITIES = dict.fromkeys(_FIT_PRIORITIES, "NodeResourcesFit") | {
    "BalancedResourceAllocation": "NodeResourcesBalancedAllocation",
    "ImageLocalityPriority": "ImageLocality",
    "NodeAffinityPriority": "NodeAffinity",
    "TaintTolerationPriority": "TaintToleration",
    "InterPodAffinityPriority": "InterPodAffinity",
    "EvenPodsSpreadPriority": "PodTopologySpread",
    "SelectorSpreadPriority": "PodTopologySpread",
}
_WITHOUT_EFFECT = ("PrioritySort", "DefaultBinder", "SchedulingGates")
_MODELLED_ARGUMENTS = {
    "NodeResourcesFit": ("scoringStrategy",),
    "NodeResourcesBalancedAllocation": ("resources",),
    "InterPodAffinity": ("hardPodAffinityWeight",),
    "PodTopologySpread": ("defaultingType", "defaultConstraints"),
}


class _Weighted(Record, frozen=True):
    name: str
    weight: int = 1


class _Point(Record, frozen=True):
    utilization: int = 0
    score: int = 0


class _Ratio(Record, frozen=True):
    shape: tuple[_Point, ...] = ()
    resources: tuple[_Weighted, ...] = ()


class _ScoringStrategy(Record, frozen=True):
    type: str = ""
    resources: tuple[_Weighted, ...] = ()
    requested_to_capacity_ratio: _Ratio = _Ratio()


class _Arguments(Record, frozen=True):
    scoring_strategy: _ScoringStrategy | None = None
    resources: tuple[_Weighted, ...] = ()
    hard_pod_affinity_weight: int | None = None
    defaulting_type: str = ""
    default_constraints: tuple[SpreadConstraint, ...] = ()


class _PluginConfig(Record, frozen=True):
    name: str
    args: Mapping[str, object] = {}


class _PluginSet(Record, frozen=True):
    enabled: tuple[_Weighted, ...] = ()
    disabled: tuple[_Weighted, ...] = ()


class _Profile(Record, frozen=True):
    scheduler_name: str = ""
    plugins: Mapping[str, _PluginSet] = {}
    plugin_config: tuple[_PluginConfig, ...] = ()
    percentage_of_nodes_to_score: int = 0


class _Configuration(Record, frozen=True):
    profiles: tuple[_Profile, ...] = ()
    percentage_of_nodes_to_score: int = 0
    extenders: tuple[Mapping[str, object], ...] = ()


class _PriorityArgument(Record, frozen=True):
    requested_to_capacity_ratio_arguments: _Ratio = _Ratio()


class _Priority(_Weighted, frozen=True):
    argument: _PriorityArgument = _PriorityArgument()


class _Policy(Record, frozen=True):
    predicates: tuple[_Weighted, ...] | None = None
    priorities: tuple[_Priority, ...] | None = None
    hard_pod_affinity_symmetric_weight: int = 1
    extenders: tuple[Mapping[str, object], ...] = ()


def _warn_unmodelled(what: str) -> None:
    note(f"Not modelled in the profile: {what}.")


def from_configuration(document: Document) -> Profiles:
    configuration, profiles = decode(document, _Configuration), {}
    extenders = read_extenders(configuration.extenders)
    for number, written in enumerate(configuration.profiles or [_Profile()]):
        percent = written.percentage_of_nodes_to_score or configuration.percentage_of_nodes_to_score
        profile = replace(
            _with_plugins(written.plugins), sampled_percent=percent, extenders=extenders
        )
        for index, config in enumerate(written.plugin_config):
            place = f"profiles[{number}].pluginConfig[{index}].args"
            profile = _with_arguments(profile, _modelled_arguments(config, place))
        profiles[written.scheduler_name or DEFAULT_SCHEDULER] = profile
    return profiles


def _with_plugins(plugins: Mapping[str, _PluginSet]) -> Profile:
    """Return the default profile, with plug-ins enabled and disabled at each extension point."""
    known = {*FILTER_PLUGINS, *WEIGHTS, *_WITHOUT_EFFECT, "DefaultPreemption"}
    for name in sorted({one.name for point in plugins.values() for one in point.enabled} - known):
        _warn_unmodelled(f"the plug-in {name}")

    def active(point: str, defaults: dict[str, int]) -> dict[str, int]:
        weights = defaults
        for changes in (plugins[name] for name in ("multiPoint", point) if name in plugins):
            weights = _apply_changes(weights, changes, defaults)
        return weights

    return Profile(
        filters=frozenset(active("filter", dict.fromkeys(FILTER_PLUGINS, 1))),
        weights=active("score", dict(WEIGHTS)),
        preempts=bool(active("postFilter", {"DefaultPreemption": 1})),
    )


def _apply_changes(
    weights: dict[str, int], changes: _PluginSet, known: Collection[str]
) -> dict[str, int]:
    disabled = {one.name for one in changes.disabled}
    kept = {name: weight for name, weight in weights.items() if not disabled & {name, "*"}}
    return kept | {one.name: one.weight or 1 for one in changes.enabled if one.name in known}


def _modelled_arguments(config: _PluginConfig, place: str) -> _Arguments:
    """Decode those of a plug-in's arguments that are modelled, and warn of the rest."""
    modelled = {"kind", "apiVersion", *_MODELLED_ARGUMENTS.get(config.name, ())}
    if config.args.get("defaultingType") != "List":
        modelled.discard("defaultConstraints")
    for key in config.args:
        if key not in modelled:
            _warn_unmodelled(f"{config.name}'s {key}")
    return decode({k: v for k, v in config.args.items() if k in modelled}, _Arguments, place)


def _with_arguments(profile: Profile, arguments: _Arguments) -> Profile:
    if scoring := arguments.scoring_strategy:
        ratio = _Ratio(scoring.requested_to_capacity_ratio.shape, scoring.resources)
        return _with_fit(profile, scoring.type or "LeastAllocated", ratio)
    if arguments.resources:
        return replace(profile, balanced_resources=tuple(one.name for one in arguments.resources))
    if arguments.hard_pod_affinity_weight is not None:
        return replace(profile, hard_affinity_weight=arguments.hard_pod_affinity_weight)
    if arguments.defaulting_type == "List":
        spreads = [spread_of(one, "", {}) for one in arguments.default_constraints]
        if any(one.hard for one in spreads):
            _warn_unmodelled("default constraints that are DoNotSchedule")
        return replace(profile, default_spreads=tuple(one for one in spreads if not one.hard))
    return profile


def _with_fit(profile: Profile, strategy: str, ratio: _Ratio) -> Profile:
    """Set how NodeResourcesFit scores."""
    if strategy not in _STRATEGIES:
        raise InputError(
            f"the scoring strategy {quoted(strategy)} is not one of {', '.join(_STRATEGIES)}."
        )
    points = tuple((one.utilization, one.score) for one in ratio.shape)
    uses = [use for use, _ in points]
    in_range = all(0 <= use <= 100 and 0 <= score <= 10 for use, score in points)
    if uses != sorted(set(uses)) or not in_range:
        raise InputError(
            "a shape needs rising utilisations from 0 to 100, and scores from 0 to 10."
        )
    weighted = tuple((one.name, one.weight or 1) for one in ratio.resources)
    return replace(
        profile,
        fit_strategy=strategy,
        fit_resources=weighted or profile.fit_resources,
        shape=points or profile.shape,
    )


def from_policy(document: Document) -> Profile:
    policy = decode(document, _Policy)
    profile = Profile(
        hard_affinity_weight=policy.hard_pod_affinity_symmetric_weight,
        extenders=read_extenders(policy.extenders),
    )
    if policy.predicates is not None:
        profile = replace(profile, filters=_filters_for({one.name for one in policy.predicates}))
    return profile if policy.priorities is None else _with_priorities(profile, policy.priorities)


def _filters_for(predicates: set[str]) -> frozenset[str]:
    for name in sorted(predicates.difference(*_PREDICATES.values())):
        _warn_unmodelled(f"the predicate {name}")
    chosen = (plugin for plugin, legacy in _PREDICATES.items() if predicates.intersection(legacy))
    # These two were always on, whatever the policy said.
    return frozenset(["NodeUnschedulable", "TaintToleration", *chosen])


def _with_priorities(profile: Profile, priorities: tuple[_Priority, ...]) -> Profile:
    weights = {}
    for priority in priorities:
        ratio = priority.argument.requested_to_capacity_ratio_arguments
        name = priority.name if ratio == _Ratio() else "RequestedToCapacityRatioPriority"
        if name not in _PRIORITIES or _PRIORITIES[name] in weights:
            _warn_unmodelled(f"the priority {name}")
            continue
        weights[_PRIORITIES[name]] = priority.weight or 1
        if name in _FIT_PRIORITIES:
            profile = _with_fit(profile, _FIT_PRIORITIES[name], ratio)
    return replace(profile, weights=weights)
