"""Sizing a cluster: the script behind `results/cluster.md`.

Its argument is a folder that holds `instance_types.csv`, `dumps/` and `manifests/`. The folder
`faults/` is beside it.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

import yaml

import packbench
from packbench.cluster.kube.api import REQUIRED
from packbench.cluster.kube.model import HOSTNAME, INSTANCE_TYPE, ZONE, Cluster
from packbench.cluster.kube.profile import BUILT_IN
from packbench.cluster.kube.reader import build_cluster
from packbench.cluster.kube.scheduler import Scheduler
from packbench.cluster.kube.snapshot import Snapshot
from packbench.cluster.plan.node_types import StockedType, read_node_types
from packbench.cluster.plan.planner import Planner
from packbench.cluster.plan.supply import Supply
from packbench.cluster.reading import read_cluster
from packbench.formats.catalog import read_catalog
from packbench.formats.table import Table
from scripts import control_plane
from scripts.meters import median_seconds, peak_megabytes
from scripts.page import print_page

Item = dict[str, Any]
Figure = tuple[str, str]
_ZONES = ("a", "b", "c")
_FEW_TYPES = ("t3.small", "t4g.medium", "c7g.2xlarge")
_DUMP_TYPES = ("m5.2xlarge", "m5.4xlarge", "c6i.4xlarge", "r6i.2xlarge")


def _nodes(count: int) -> Iterator[Item]:
    for number in range(count):
        metadata = {
            "name": f"n{number}",
            "labels": {HOSTNAME: f"n{number}", ZONE: _ZONES[number % 3]},
        }
        amounts = {"cpu": "32", "memory": "128Gi", "pods": "110"}
        yield {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": metadata,
            "status": {"capacity": amounts, "allocatable": amounts},
        }


def _spec(random: Random) -> Item:
    cpu = random.choice((100, 100, 250, 250, 500, 500, 1000, 2000))
    requests = {"cpu": f"{cpu}m", "memory": f"{random.choice((1, 2, 2, 4, 4, 8)) * cpu}Mi"}
    return {
        "containers": [
            {"name": "main", "image": "example.com/app:1", "resources": {"requests": requests}}
        ]
    }


def _workloads(count: int, pods: int, random: Random) -> Iterator[Item]:
    """Yield Deployments. Every tenth has anti-affinity by host, or spread by zone or host."""
    for number in range(count):
        labels, spec = {"app": f"w{number}"}, _spec(random)
        rule = {
            "labelSelector": {"matchLabels": labels},
            "topologyKey": ZONE if number % 30 == 10 else HOSTNAME,
        }
        if number % 30 == 0:
            spec["affinity"] = {"podAntiAffinity": {REQUIRED: [rule]}}
        elif number % 10 == 0:
            spec["topologySpreadConstraints"] = [
                rule | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
            ]
        template = {"metadata": {"labels": labels}, "spec": spec}
        body = {
            "replicas": (pods + number) // count,
            "selector": {"matchLabels": labels},
            "template": template,
        }
        yield {"kind": "Deployment", "metadata": {"name": f"w{number}"}, "spec": body}


def _schedule(cluster: Cluster) -> float:
    started = time.process_time()
    scheduler = Scheduler(Snapshot(cluster.nodes), BUILT_IN["kube-default"])
    if any(scheduler.schedule(pod, lambda _: True) is None for pod in cluster.pods):
        sys.exit("A pod was not placed.")
    return time.process_time() - started


def _real_seconds(nodes: list[Item], pods: list[Item]) -> float:
    with (
        tempfile.TemporaryDirectory() as folder,
        control_plane.ControlPlane(Path(folder), 0) as real,
    ):
        for node in nodes:
            real.create(node)
        time.sleep(2)
        before = real.scheduler_seconds()
        for pod in pods:
            real.create(pod)
        pending = "pods?fieldSelector=spec.nodeName%3D&limit=1"
        control_plane.wait_for(lambda: not real.call("GET", pending)["items"])
        return real.scheduler_seconds() - before


def _scheduling() -> Iterator[Figure]:
    random, nodes = Random(0), list(_nodes(1000))
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"p{n}"}, "spec": _spec(random)}
        for n in range(2000)
    ]
    ours = _schedule(build_cluster([*nodes, *pods]))
    yield "The model's CPU a pod, at 1,000 nodes and 2,000 plain pods", f"{ours / 2:.3f} ms"
    if control_plane.is_installed():
        real = _real_seconds(nodes, pods)
        yield (
            "kube-scheduler's on the same, its API client included",
            f"{real / 2:.2f} ms, {real / ours:.0f} times as much",
        )
    seconds = _schedule(build_cluster([*_nodes(7000), *_workloads(5000, 150_000, random)]))
    yield (
        "150,000 pods of Deployments on 7,000 nodes, a tenth with rules",
        f"{seconds:.0f} s, {peak_megabytes():.0f} MB",
    )


def _plan(cluster: Cluster, supply: Supply, limit: float) -> str:
    planner = Planner(cluster, supply, None, limit, 0)
    (found,) = planner.place_all({"exact": None})
    gap = (
        "proved optimal"
        if found.cost == planner.optimum.bound
        else f"{float(found.cost / planner.optimum.bound - 1):.1%} above its bound"
    )
    unplaced = len(planner.unplaced(found))
    return f"{float(found.cost):.4g} an hour, {gap} in {found.seconds:.2g} s, {unplaced} unplaced"


def _planning(folder: Path) -> Iterator[Figure]:
    types = read_node_types(read_catalog(folder / "instance_types.csv"))
    for path in [folder / "dumps/cluster.yaml", *sorted(folder.glob("manifests/*.yaml"))]:
        yield (
            f"`plan` on {path.name}, with 60 node types",
            _plan(read_cluster([str(path)]), Supply(types), 10),
        )
    generated = build_cluster(_workloads(300, 5000, Random(1)))
    yield (
        "`plan` on 5,000 pods in 300 workloads, a tenth with rules, 60 types in 3 zones",
        _plan(generated, Supply(types, _ZONES), 60),
    )


def _apart(count: int, has_rules: bool) -> Iterator[Item]:
    """Yield Deployments of 10 replicas, with or without hostname anti-affinity."""
    random = Random(0)
    for number in range(count):
        labels, spec = {"app": f"w{number}"}, _spec(random)
        if has_rules:
            rule = {"labelSelector": {"matchLabels": labels}, "topologyKey": HOSTNAME}
            spec["affinity"] = {"podAntiAffinity": {REQUIRED: [rule]}}
        body = {"replicas": 10, "template": {"metadata": {"labels": labels}, "spec": spec}}
        yield {"kind": "Deployment", "metadata": {"name": f"w{number}"}, "spec": body}


def _anti_affinity() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "deployments.json")

        def seconds(count: int, has_rules: bool, *strategies: str, limit: float = 60) -> float:
            path.write_text(json.dumps(list(_apart(count, has_rules))))
            return median_seconds(
                lambda: packbench.plan(
                    path, strategies or None, capacity="cpu=16,memory=64Gi", time_limit=limit
                ),
                3,
            )

        whole, plain = seconds(1000, True, "ffd"), seconds(1000, False, "ffd")
        tenth = seconds(100, True, "ffd")
        yield (
            "`plan -s ffd` on 1,000 Deployments of 10 replicas with hostname anti-affinity",
            f"{whole:.2g} s: {whole / plain:.1f} times no rules, {whole / tenth:.1f} times a tenth",
        )
        yield "`plan --time-limit 1` on the same", f"{seconds(1000, True, limit=1):.2g} s"


def _zone_spread(folder: Path) -> Iterator[Figure]:
    types = read_node_types(read_catalog(folder / "instance_types.csv"))
    few = [one for one in types if one.node.kind in _FEW_TYPES]
    path = folder.parent / "faults/cluster/150-deployments.json"
    for chosen in (types, few):
        yield (
            f"`plan` on {path.name}, {len(chosen)} types in 3 zones",
            _plan(read_cluster([str(path)]), Supply(chosen, _ZONES), 60),
        )


def _half_empty_dump(types: Sequence[StockedType], random: Random) -> list[Item]:
    """Return 5,000 pods where the default scheduler put them, on nodes of twice their size."""
    workloads = {one["metadata"]["name"]: one for one in _workloads(300, 5000, random)}
    pods = build_cluster(workloads.values()).pods
    missing = {name: 2 * sum(p.template.requests[name] for p in pods) for name in ("cpu", "memory")}
    kinds, nodes = [node for node, _ in types if node.kind in _DUMP_TYPES], []
    for item in _nodes(len(pods)):
        if max(missing.values()) <= 0:
            break
        kind = random.choice(kinds)
        item["metadata"]["labels"][INSTANCE_TYPE] = kind.kind
        has = kind.allocatable
        amounts = {"cpu": f"{has['cpu']}m", "memory": has["memory"], "pods": has["pods"]}
        nodes.append(item | {"status": {"allocatable": amounts}})
        missing = {name: amount - has[name] for name, amount in missing.items()}
    scheduler = Scheduler(Snapshot(build_cluster(nodes).nodes), BUILT_IN["kube-default"])
    items = list(nodes)
    for pod in random.sample(pods, len(pods)):
        written = workloads[pod.workload]["spec"]["template"]
        owner = {"kind": "ReplicaSet", "name": pod.workload, "controller": True}
        metadata = written["metadata"] | {"name": pod.name, "ownerReferences": [owner]}
        spec = written["spec"] | {"nodeName": f"n{scheduler.schedule(pod, lambda _: True)}"}
        items.append({"kind": "Pod", "metadata": metadata, "spec": spec})
    return items


def _consolidation(folder: Path) -> Iterator[Figure]:
    catalog = folder / "instance_types.csv"
    items = _half_empty_dump(read_node_types(read_catalog(catalog)), Random(2))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "dump.json")
        path.write_text(json.dumps(items))
        for label, nodes in (("its own nodes", None), ("60 types", catalog)):
            started = time.perf_counter()
            rows = {row["strategy"]: row for row in packbench.plan(path, nodes=nodes).rows}
            seconds, today, row = time.perf_counter() - started, rows["today"], rows["consolidate"]
            yield (
                f"`consolidate` among the defaults: 5,000 pods on {today['nodes']} nodes, {label}",
                f"{row['cost'] / row['lower_bound'] - 1:.1%} above the bound, "
                f"{row['saving'] / today['cost']:.0%} saved, {len(row['moves']):,} moves, "
                f"{seconds:.0f} s in all",
            )


def _reading(folder: Path) -> Iterator[Figure]:
    items = json.loads((folder / "dumps/cluster.json").read_text())["items"]
    as_yaml = yaml.dump(items, Dumper=yaml.CSafeDumper)
    copies = 50_000_000 // len(as_yaml) + 1
    with tempfile.TemporaryDirectory() as scratch:
        paths = Path(scratch, "dump.json"), Path(scratch, "dump.yaml")
        # Each copy has a namespace of its own.
        copied = (
            item | {"metadata": item["metadata"] | {"namespace": f"n{n}"}}
            for n in range(copies)
            for item in items
        )
        paths[0].write_text(
            json.dumps({"apiVersion": "v1", "items": list(copied), "kind": "List"}, indent=4)
        )
        text = "".join(
            as_yaml.replace("\n    namespace: ", f"\n    namespace: n{n}-") for n in range(copies)
        )
        paths[1].write_text(f"apiVersion: v1\nitems:\n{text}kind: List\n")
        base = median_seconds(lambda: json.loads(paths[0].read_text()), 3)
        for path in paths:
            started = time.perf_counter()
            read_cluster([str(path)])
            seconds = time.perf_counter() - started
            yield (
                f"Reading {path.name}, {path.stat().st_size / 1e6:.0f} MB",
                f"{seconds:.1f} s, {seconds / base:.1f} times `json.load` on the same data",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, rows = parser.parse_args().folder, []
    planning = _planning(folder), _anti_affinity(), _zone_spread(folder), _consolidation(folder)
    for figures in (_scheduling(), *planning, _reading(folder)):
        for figure in figures:
            print(*figure, sep=": ", file=sys.stderr)
            rows.append([cell.replace("`", "") for cell in figure])
    command = f"python -m scripts.cluster {folder} > results/cluster.md"
    print_page(
        "The scheduler model and `plan`",
        f"# With etcd, kube-apiserver and kube-scheduler 1.34 on the PATH:\n{command}",
        Table.of(["what", "measured"], [], rows),
    )


if __name__ == "__main__":
    main()
