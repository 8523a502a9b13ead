"""`packbench.simulate`"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packbench.api import arguments, scheduling
from packbench.api.arguments import FilePath, FilePaths, Names, Pairs
from packbench.benchmarks.experiment.keys import files_key, record_key
from packbench.benchmarks.experiment.runner import Caller, Runner
from packbench.benchmarks.instances.scenarios import shipped
from packbench.benchmarks.instances.workloads import WORKLOADS, trace_text
from packbench.benchmarks.simulation.experiment import SimulationExperiment, run_simulation
from packbench.benchmarks.simulation.result import Simulation
from packbench.benchmarks.simulation.rows import Combination
from packbench.cluster.kube.model import Cluster
from packbench.cluster.kube.profile import Profiles
from packbench.cluster.reading import SUFFIXES, read_cluster
from packbench.cluster.sim import alibaba, config
from packbench.cluster.sim.inputs import Inputs, build_scenario, fixed_fleet
from packbench.cluster.sim.model import Settings, configured
from packbench.cluster.sim.policies import deschedulers
from packbench.core import registry
from packbench.core.errors import InputError
from packbench.core.spec import parse_spec, unknown
from packbench.formats.catalog import catalog_sheet
from packbench.formats.text import Source, load, names_of, suffix_of
from packbench.runtime.plugins import StrategyLike, choose, choose_all
from packbench.runtime.serialisation import serialise, serialise_extensions
from packbench.runtime.solve import check_seed, check_time_limit

_STRATEGIES = ["kube-default", "best-fit"]
_DUMP_STRATEGIES = ["kube-default", "kube-most-allocated", "best-fit"]
_AUTOSCALERS = ["cluster-autoscaler", "karpenter"]


def simulate(
    files: FilePaths,
    strategy: StrategyLike | Iterable[StrategyLike] | None = None,
    *,
    autoscaler: Names | None = None,
    descheduler: Names | None = None,
    nodes: FilePath | None = None,
    capacity: Pairs | None = None,
    zones: Names | None = None,
    resources: Names | None = None,
    events: FilePath | None = None,
    duration: float | None = None,
    set: Pairs | Sequence[str] | None = None,
    profile: FilePath | None = None,
    call_extenders: bool = False,
    plugin: FilePaths | None = None,
    priority: FilePaths | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    jobs: int | str = 1,
    scheduler: str | None = None,
    out: FilePath | None = None,
    _caller: Caller | None = None,
) -> Simulation:
    """Replay a cluster over time with each strategy and autoscaler, beside a proved bound.

    Parameters
    ----------
    files
        A CSV trace, or the name of a workload or a scenario; and manifests or a dump to start from.
        NodePools and a DeschedulerPolicy among them are followed.
    strategy
        The names of online strategies, or rules from `packbench.priority`. The default is
        "kube-default" and "best-fit", and for a dump "kube-most-allocated" too.
    autoscaler
        Any of "cluster-autoscaler", "karpenter" and "none". The default is the first two.
    descheduler
        The names of the descheduler's plug-ins to run, or the path of a DeschedulerPolicy.
    nodes
        The path of a catalog of node types.
    capacity
        One node type in place of a catalog, such as "cpu=4,memory=16Gi" or a mapping.
    zones
        The zones of new nodes.
    resources
        The only columns of the trace to read as requests.
    events
        The path of a CSV file of drains, taints and failures.
    duration
        The seconds by which every pod leaves.
    set
        Settings of the cluster, such as "boot=90" or {"boot": 90}.
    profile
        The path of a scheduler configuration, which adds a strategy that follows it.
    call_extenders
        Whether to call the `filter` and `prioritize` verbs of the profile's HTTP extenders.
    plugin
        Python files that register strategies or scheduler plug-ins.
    priority
        Files that each define a priority rule, as "FILE" or "FILE:FUNCTION", to add to the others.
    time_limit
        Seconds for each bound; 60 unless set.
    seed
        The seed for workloads, and for whatever a replay draws at random.
    jobs
        How many processes to use, or "all" for one on each core. Each takes whole replays.
    scheduler
        The address of a Dask scheduler to run on.
    out
        A folder to save in. Replays that it already holds are not run again.

    Returns
    -------
    Simulation
        Its `rows`, their `curves` over time, and `remarks` on them.

    Examples
    --------
    >>> import packbench, pathlib
    >>> _ = pathlib.Path("trace.csv").write_text("name,cpu,start,end\\na,3,0,3600\\nb,3,0,3600\\n")
    >>> found = packbench.simulate("trace.csv", "best-fit", capacity="cpu=4")
    >>> [(row.autoscaler, row.peak_nodes) for row in found.rows]
    [('cluster-autoscaler', 2), ('karpenter', 2)]
    """
    paths = arguments.file_names(files)
    runner = Runner(_caller or Caller(f"packbench.simulate({paths!r})"), jobs, scheduler, out)
    plugged_in = [name for name in arguments.load_plugins(plugin) if choose(name).strategy.online]
    rules = arguments.load_functions(priority, None)
    seed, time_limit = check_seed(seed), check_time_limit(time_limit)
    name, strategies, autoscalers = names_of(Path(paths[0]))[1], _STRATEGIES, _AUTOSCALERS
    if len(paths) == 1 and not Path(paths[0]).exists() and (named := shipped().get(paths[0])):
        paths, strategies, autoscalers = named.files, named.strategies, named.autoscalers
        nodes = nodes or (None if capacity else named.nodes)
    starting_state = [path for path in paths if _is_starting_state(Path(path))]
    cluster = read_cluster(starting_state) if starting_state else Cluster()
    if profile is None and "KubeSchedulerConfiguration" in cluster.configurations:
        cluster.notes.append("A KubeSchedulerConfiguration is followed only as `profile=`.")
    if cluster.nodes and strategies is _STRATEGIES:
        strategies = _DUMP_STRATEGIES
    chosen = arguments.strategies(strategy) or [*plugged_in, *strategies]
    profiles = scheduling.profiles_in(profile, call_extenders)
    with registry.extended_by(scheduling.extensions_for("simulate", profiles, call_extenders)):
        combinations = _combinations(
            [*scheduling.profile_strategies(profile), *arguments.with_added(rules, chosen)],
            arguments.listed(autoscaler) or autoscalers,
            deschedulers(arguments.listed(descheduler), cluster),
            seed,
        )
    inputs = Inputs(
        name,
        catalog=arguments.catalog(nodes, capacity),
        events=None if events is None else load(Path(events)),
        zones=arguments.zone_names(zones),
        resources=arguments.column_names(resources),
        duration=duration,
        settings=_settings(set),
        cluster=cluster if starting_state else None,
    )
    inputs = _with_trace(inputs, [path for path in paths if path not in starting_state], seed)
    if inputs.cluster:
        scheduling.note_unused_configuration(inputs.cluster, profiles)
    scenario = build_scenario(_without_ignored(inputs, profiles))
    if any(one.autoscaler.name == "none" for one in combinations):
        # Raises now, and not in the middle of the replays, if there is no fixed fleet.
        fixed_fleet(scenario)
    key = record_key(
        _inputs_key(inputs, starting_state), sorted(scheduling.ignored_resources(profiles))
    )
    return run_simulation(SimulationExperiment(scenario, key, combinations, time_limit), runner)


def _combinations(
    strategies: list[StrategyLike],
    autoscalers: list[str],
    descheduler: list[config.ControllerConfig],
    seed: int,
) -> list[Combination]:
    choices = choose_all(strategies).values()
    for choice in choices:
        config.check_online(choice)
    extensions = serialise_extensions(registry.extensions())
    return [
        Combination(serialise(choice), config.autoscaler(name), descheduler, seed, extensions)
        for choice in choices
        for name in dict.fromkeys(autoscalers)
    ]


def _without_ignored(inputs: Inputs, profiles: Profiles | None) -> Inputs:
    if inputs.cluster is None or not scheduling.ignored_resources(profiles):
        return inputs
    on_sale = inputs.catalog.header if inputs.catalog else []
    return replace(inputs, cluster=scheduling.without_ignored(inputs.cluster, profiles, on_sale))


def _settings(given: Pairs | Sequence[str] | None) -> Settings:
    pairs = arguments.listed(arguments.pairs_text(given) if isinstance(given, Mapping) else given)
    return configured(Settings, "`set=`", parse_spec(":".join(["set", *pairs]))[1])


def _is_starting_state(path: Path) -> bool:
    return not alibaba.files_in(path) if path.is_dir() else suffix_of(path) in SUFFIXES


def _with_trace(inputs: Inputs, traces: list[str], seed: int) -> Inputs:
    """Add the trace, which is a file, a folder of Alibaba's files or a workload's name."""
    if not traces:
        return inputs
    if len(traces) > 1:
        raise InputError(f"Give one trace, not both {traces[0]} and {traces[1]}.")
    trace, path = traces[0], Path(traces[0])
    if path.is_dir() and (found := alibaba.files_in(path)):
        catalog = inputs.catalog or (catalog_sheet(found[1]) if found[1] else None)
        return replace(inputs, trace=load(found[0]), catalog=catalog)
    if not path.exists() and trace.partition(":")[0] in WORKLOADS:
        generated = Source(trace, trace, trace_text(trace, seed), has_lines=False)
        return replace(inputs, name=trace, trace=generated)
    if path.exists() or trace == "-" or path.suffix or len(path.parts) > 1:
        return replace(inputs, trace=load(trace))
    raise unknown("file, workload or scenario", trace, [*WORKLOADS, *shipped()])


def _inputs_key(inputs: Inputs, starting_state: list[str]) -> str:
    """Return a hash of all that a scenario is built from."""
    texts = [source and source.text for source in (inputs.trace, inputs.events)]
    catalog = inputs.catalog and (inputs.catalog.header, inputs.catalog.rows)
    settings = inputs.zones, inputs.resources, inputs.duration, inputs.settings
    return record_key(inputs.name, texts, catalog, files_key(starting_state, SUFFIXES), settings)
