"""`packbench.plan`"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal

from packbench.api import arguments, scheduling
from packbench.api.arguments import FilePath, FilePaths, Names, Pairs
from packbench.benchmarks.experiment.keys import files_key, record_key
from packbench.benchmarks.experiment.runner import Caller, Runner
from packbench.benchmarks.planning.experiment import PlanJob, is_running, run_plan
from packbench.benchmarks.planning.result import Plan
from packbench.cluster.choosers import SCHEDULERS
from packbench.cluster.consolidate.result import CONSOLIDATE
from packbench.cluster.ecs.interfaces import with_interfaces
from packbench.cluster.ecs.tasks import SCHEDULER as ECS
from packbench.cluster.kube.model import ZONE, Cluster
from packbench.cluster.kube.profile import BUILT_IN, read_profiles
from packbench.cluster.plan.node_types import StockedType
from packbench.cluster.plan.planner import LATE_SHARES, LEAST_HARDWARE, PROFILE
from packbench.cluster.plan.pool_types import CHANGES
from packbench.cluster.plan.prices import are_priced, differ_in_size
from packbench.cluster.plan.supply import NO_NODES, Supply
from packbench.cluster.reading import SUFFIXES, read_cluster
from packbench.core.errors import InputError
from packbench.formats.text import names_of
from packbench.runtime.plugins import choose
from packbench.runtime.serialisation import SerialisedStrategy, serialise, serialise_extensions
from packbench.runtime.solve import check_seed, check_time_limit


def plan(
    files: FilePaths,
    strategy: Names | None = None,
    *,
    nodes: FilePath | None = None,
    capacity: Pairs | None = None,
    zones: Names | None = None,
    reserved: Pairs | None = None,
    headroom: float = 0,
    allow: Names | None = None,
    survive: Literal["node", "zone"] | None = None,
    redundancy: Literal["node", "zone"] | None = None,
    autoscaled: Literal["min", "max"] | None = None,
    profile: FilePath | None = None,
    call_extenders: bool = False,
    plugin: FilePaths | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    jobs: int | str = 1,
    scheduler: str | None = None,
    out: FilePath | None = None,
    _caller: Caller | None = None,
) -> Plan:
    """Size a cluster: place its pods with each strategy, beside a proved bound on the cost.

    Parameters
    ----------
    files
        Manifests, folders of them, a dump of a cluster or ECS task definitions.
    strategy
        The strategies' names. The default is the built-in schedulers, "ffd" and "exact". A dump
        adds "consolidate", and nodes of several sizes with no prices add "least-hardware".
    nodes
        The path of a catalog of node types. A dump needs none.
    capacity
        One node type in place of a catalog, such as "cpu=4,memory=16Gi" or a mapping.
    zones
        The zones of new nodes.
    reserved
        Amounts to take off each node type, written like `capacity`.
    headroom
        The percentage of each node to keep free.
    allow
        Let a dump's pools take types of another architecture ("arch"), spot types ("spot") or both.
    survive
        Check that each placement survives the loss of any one "node" or "zone".
    redundancy
        Buy enough that each placement survives the loss of any one "node" or "zone".
    autoscaled
        Size autoscaled workloads at their "min" or "max" replicas.
    profile
        The path of a scheduler configuration, which adds the strategy "profile".
    call_extenders
        Whether to call the `filter` and `prioritize` verbs of the profile's HTTP extenders.
    plugin
        Python files that register strategies, filters or scores.
    time_limit
        Seconds for the whole plan, which the strategies and the bound share; 60 unless set.
    seed
        The seed for strategies that draw random numbers.
    jobs
        More than 1 runs the plan in a worker process. A plan is one job, so it is no faster.
    scheduler
        The address of a Dask scheduler to run on.
    out
        A folder to save in. A plan that it already holds is not computed again.

    Returns
    -------
    Plan
        Its `rows`, `placements`, `best` row, `remarks` and `notes`, and whether it `succeeded`.

    Examples
    --------
    >>> import packbench, pathlib
    >>> _ = pathlib.Path("web.yaml").write_text('''
    ... apiVersion: apps/v1
    ... kind: Deployment
    ... metadata: {name: web}
    ... spec:
    ...   replicas: 5
    ...   template:
    ...     spec:
    ...       containers: [{name: web, resources: {requests: {cpu: 2}}}]
    ... ''')
    >>> found = packbench.plan("web.yaml", "ffd", capacity="cpu=4")
    >>> found.best.nodes, found.best.status, found.succeeded
    (3, 'optimal', True)
    """
    paths = arguments.file_names(files)
    runner = Runner(_caller or Caller(f"packbench.plan({paths!r})"), jobs, scheduler, out)
    arguments.load_plugins(plugin)
    arguments.check_choice("survive", survive, ("node", "zone"))
    arguments.check_choice("redundancy", redundancy, ("node", "zone"))
    arguments.check_choice("autoscaled", autoscaled, ("min", "max"))
    seed, time_limit = check_seed(seed), check_time_limit(time_limit)
    allowed = sorted(set(arguments.listed(allow)))
    for change in allowed:
        arguments.check_choice("allow", change, CHANGES)
    profiles = None if profile is None else read_profiles(os.fspath(profile), call_extenders)
    extensions = scheduling.extensions_for("plan", profiles, call_extenders)
    cluster = read_cluster(paths, autoscaled)
    scheduling.note_unused_configuration(cluster, profiles)
    ignored = scheduling.ignored_resources(profiles)
    supply = arguments.supply(cluster, nodes, capacity, zones, reserved, headroom, ignored)
    supply = replace(_completed(supply, cluster), allowed=allowed, has_plugins=bool(extensions))
    on_sale = {name for node, _ in supply.types for name in node.allocatable}
    cluster = scheduling.without_ignored(cluster, profiles, on_sale)
    names = arguments.strategy_names(strategy) or _default_strategies(cluster, supply)
    strategies = {name: _packing_strategy(name) for name in names}
    _check_nodes(cluster, supply, {"survive": survive, "redundancy": redundancy})
    if CONSOLIDATE in names and not is_running(cluster):
        raise InputError(
            f"{CONSOLIDATE} starts from today's fleet, so it needs a dump with nodes and the pods "
            "that run on them. docs/manifests.md shows how to make one."
        )
    settings = capacity, supply.zones, reserved, float(headroom), autoscaled, allowed
    job = PlanJob(
        name=names_of(Path(paths[0]))[1],
        inputs_key=record_key(files_key([*paths, nodes, profile], SUFFIXES), settings),
        cluster=cluster,
        supply=supply,
        profiles=profiles,
        strategies=strategies if profile is None else {PROFILE: None, **strategies},
        extensions=serialise_extensions(extensions),
        survive=None if survive == redundancy else survive,
        redundancy=redundancy,
        time_limit=time_limit,
        seed=seed,
    )
    return run_plan(job, runner)


def _completed(supply: Supply, cluster: Cluster) -> Supply:
    """Add what the files say of new nodes: Karpenter's NodePools, and ECS's network interfaces."""
    nodes = with_interfaces(cluster, [node for node, _ in supply.types])
    types = [StockedType(node, one.stock) for node, one in zip(nodes, supply.types, strict=True)]
    supply = replace(supply, types=types)
    if not cluster.configurations.get("NodePool"):
        return supply
    if not types:
        cluster.notes.append("NodePools launch nothing without a catalog. Add `nodes=CATALOG`.")
        return supply
    from packbench.cluster.disruption.node_pools import read_node_pools

    cluster.notes.append(
        "A plan buys the cheapest nodes that the NodePools allow. Their weights, replicas and "
        "disruption settings count only in `packbench simulate`."
    )
    return replace(supply, node_pools=read_node_pools(cluster))


def _default_strategies(cluster: Cluster, supply: Supply) -> list[str]:
    is_ecs = any(pod.template.scheduler == ECS for pod in cluster.pods)
    names = [*(["ecs", "ecs-binpack"] if is_ecs else BUILT_IN), "ffd", "exact"]
    types = [node for node, _ in supply.types]
    if not are_priced(types) and differ_in_size(types or cluster.nodes):
        names.append(LEAST_HARDWARE)
    return [*names, CONSOLIDATE] if is_running(cluster) else names


def _packing_strategy(name: str) -> SerialisedStrategy | None:
    """Return a packing strategy in the form that a job carries, or None for one of `plan`'s own."""
    if name in SCHEDULERS or name in LATE_SHARES:
        return None
    choice = choose(name)
    if choice.strategy.name in SCHEDULERS:
        raise InputError(f"In `plan`, write {choice.strategy.name} with no parameters.")
    return serialise(choice)


def _check_nodes(cluster: Cluster, supply: Supply, losses: dict[str, str | None]) -> None:
    known = [*cluster.nodes, *(node for node, _ in supply.types)]
    if not known:
        raise InputError(NO_NODES)
    has_zones = supply.zones or any(ZONE in node.labels for node in known)
    for argument, loss in losses.items():
        if loss == "zone" and not has_zones:
            raise InputError(f'`{argument}="zone"` needs nodes in zones. Add `zones="a,b,c"`.')
