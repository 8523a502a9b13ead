import functools
import itertools
import json
import math
import random
from pathlib import Path

import pytest
from support import ROOT

import packbench
from packbench import InputError
from packbench.api.arguments import catalog
from packbench.cluster.ecs.expressions import compile_expression
from packbench.cluster.kube.api import REQUIRED
from packbench.cluster.kube.model import HOSTNAME, ZONE, Node, Pod, Template
from packbench.cluster.kube.profile import BUILT_IN
from packbench.cluster.kube.reader import build_cluster
from packbench.cluster.kube.scheduler import Scheduler
from packbench.cluster.kube.snapshot import Snapshot
from packbench.cluster.plan.checker import violations
from packbench.cluster.plan.node_types import read_node_types
from packbench.cluster.plan.planner import Planner
from packbench.cluster.plan.supply import Supply
from packbench.cluster.plan.translation import BY_SIZE
from packbench.core.errors import UnsupportedError
from packbench.formats.catalog import Catalog

EXAMPLE = [
    ROOT / "docs/example/shop.yaml",
    "--nodes",
    ROOT / "docs/example/nodes.csv",
    "--zones",
    "a,b,c",
]
REPORTS = json.loads((ROOT / "tests/cluster/recorded/reports.json").read_text())


def rows_of(printed):
    return {row["strategy"]: row for row in printed.json}


def test_the_example_is_proved_and_explained(cli):
    exact = rows_of(cli("plan", *EXAMPLE, "--format", "json", "--out", "out"))["exact"]
    assert (exact["status"], exact["cost"], exact["pods"]) == ("optimal", 0.39, 9)
    nodes = json.loads(Path("out/placement.json").read_text())["placements"]["exact"]
    assert {node["zone"] for node in nodes if any("db" in pod for pod in node["pods"])} == set(
        "abc"
    )
    assert all("default/logs" in node["pods"] for node in nodes)
    assert "`web` has 6 replicas that may not share a node" in cli("plan", *EXAMPLE).out


def test_headroom_and_survival(cli):
    assert (
        rows_of(cli("plan", *EXAMPLE, "--headroom", 40, "--format", "json"))["exact"]["cost"] > 0.39
    )
    printed = cli("plan", *EXAMPLE, "--survive", "node")
    assert printed.code == 1
    assert "exact does not survive" in printed.out


@pytest.mark.parametrize("variant", [v for report in REPORTS for v in report["variants"].values()])
def test_reported_case(cli, saved, variant):
    files = [saved(json.dumps(variant[part]), f"{part}.json") for part in ("cluster", "pods")]
    for row in cli("plan", *files, "--format", "json").json:
        assert row["strategy"] == "today" or len(row["unplaced"]) == variant["expected"]["pending"]


def random_workloads(rng):
    for name in "abc":
        spec = {"containers": [{"resources": {"requests": {"cpu": rng.choice([1, 1, 2, 3])}}}]}
        term = {
            "labelSelector": {"matchLabels": {"app": rng.choice([name, name, "a"])}},
            "topologyKey": rng.choice([HOSTNAME, ZONE]),
        }
        rule = rng.choice(["podAntiAffinity", "podAffinity", "spread", "port", "selector", None])
        if rule == "spread":
            spec["topologySpreadConstraints"] = [
                term | {"maxSkew": 1, "labelSelector": {"matchLabels": {"app": name}}}
            ]
        elif rule == "port":
            spec["containers"][0]["ports"] = [{"hostPort": 80}]
        elif rule == "selector":
            spec["nodeSelector"] = {ZONE: "y"}
        elif rule:
            spec["affinity"] = {rule: {REQUIRED: [term]}}
        template = {"metadata": {"labels": {"app": name}}, "spec": spec}
        yield {
            "kind": "Deployment",
            "metadata": {"name": name},
            "spec": {"replicas": rng.randint(1, 2), "template": template},
        }


def fewest_valid_nodes(pods, offers):
    for count in range(1, len(pods) + 1):
        for chosen in itertools.combinations_with_replacement(offers, count):
            nodes = [
                Node(str(n), one.node.allocatable, {**one.node.labels, HOSTNAME: str(n)})
                for n, one in enumerate(chosen)
            ]
            for places in itertools.product(nodes, repeat=len(pods)):
                hosts = {
                    node: [pod for pod, place in zip(pods, places, strict=True) if place is node]
                    for node in nodes
                }
                if all(hosts.values()) and not any(
                    violations(hosts, set(pods), [one.node for one in offers])
                ):
                    return count
    return None


def test_exact_proves_the_optimum_of_brute_force():
    supply, missed = Supply(read_node_types(Catalog(catalog(None, "cpu=4"))), ["x", "y"]), []
    for seed in range(40):
        cluster = build_cluster(random_workloads(random.Random(seed)))
        cluster.pods[5:] = []
        planner = Planner(cluster, supply, None, 10, 0)
        placements = planner.place_all(
            dict.fromkeys(["exact", "kube-default", "ecs-binpack", "ffd"])
        )
        pods, bound = planner.optimum.pods, planner.optimum.bound
        if len(pods) < len(cluster.pods):
            assert fewest_valid_nodes(cluster.pods, planner.offerings) is None, seed
        optimum = fewest_valid_nodes(pods, planner.offerings) if pods else 0
        for placement in placements:
            name = placement.strategy
            if placement.places_exactly(pods):
                assert bound <= optimum <= placement.cost, seed
            if name == "exact" and not (placement.places_exactly(pods) and placement.cost == bound):
                missed.append(seed)
    assert not missed


def cheapest_by_definition(pods, offers):
    """Return the least cost under hostname anti-affinity, ports and selectors, by their meaning."""

    def avoids(pod, other):
        terms = pod.template.anti_affinity
        return any(term.pods.has(other.template) for term in terms) or bool(
            pod.template.ports and other.template.ports
        )

    def price(group):
        if any(avoids(*pair) for pair in itertools.permutations(group, 2)):
            return math.inf
        cpu = sum(pod.template.requests["cpu"] for pod in group)
        return min(
            (
                node.cost
                for node in offers
                if cpu <= node.allocatable["cpu"]
                and len(group) <= node.allocatable["pods"]
                and all(pod.template.rules.admits(node) for pod in group)
            ),
            default=math.inf,
        )

    @functools.cache
    def best(left):
        groups = (
            (left[0], *rest)
            for n in range(len(left))
            for rest in itertools.combinations(left[1:], n)
        )
        costs = (price(g) + best(tuple(pod for pod in left if pod not in g)) for g in groups)
        return min(costs) if left else 0

    return best(tuple(pods))


def conflicting_workloads(rng):
    for name in "abcd":
        spec = {"containers": [{"resources": {"requests": {"cpu": rng.choice([1, 1, 2])}}}]}
        labels = {"app": name, "tier": rng.choice("xy")}
        selectors = [{"app": name}, {"app": rng.choice("abcd")}, {"tier": "x"}]
        terms = [
            {"labelSelector": {"matchLabels": one}, "topologyKey": HOSTNAME}
            for one in rng.sample(selectors, rng.choice([0, 1, 1, 2]))
        ]
        spec["affinity"] = {"podAntiAffinity": {REQUIRED: terms}}
        if rng.random() < 0.2:
            spec["containers"][0]["ports"] = [{"hostPort": 80}]
        if rng.random() < 0.2:
            spec["nodeSelector"] = {"disk": "ssd"}
        template = {"metadata": {"labels": labels}, "spec": spec}
        body = {"replicas": rng.randint(1, 2), "template": template}
        yield {"kind": "Deployment", "metadata": {"name": name}, "spec": body}


def test_the_relaxed_instance_states_conflicts_exactly(saved):
    text = "name,cpu,pods,cost,labels\ns,2,9,2,\nm,4,2,3,disk=ssd\nl,8,9,5,"
    supply = Supply(read_node_types(Catalog(catalog(saved(text, "nodes.csv"), None))))
    for seed in range(20):
        cluster = build_cluster(conflicting_workloads(random.Random(seed)))
        optimum = cheapest_by_definition(cluster.pods, [one.node for one in supply.types])
        planner = Planner(cluster, supply, None, 10, 0)
        assert packbench.solve(planner.optimum.relaxed.instance, "exact").cost == optimum, seed
        by_size = planner.optimum.relaxed.without(BY_SIZE).instance
        assert packbench.solve(by_size, "exact").cost <= optimum, seed
        (exact,) = planner.place_all({"exact": None})
        assert planner.optimum.bound == optimum == exact.cost, seed


@pytest.mark.parametrize(
    ("more", "reason"), [({"counts": [10**12]}, "one by one"), ({"max_pods": 1}, "a limit on")]
)
def test_schedulers_refuse_what_they_cannot_do(more, reason):
    with pytest.raises(UnsupportedError, match=reason):
        packbench.pack([1], 4, "kube-default", **{"counts": [2], **more})


def test_ecs_tasks_follow_their_placement(cli, saved):
    task = {
        "family": "api",
        "cpu": "0.5 vCPU",
        "containerDefinitions": [{"memoryReservation": 512}],
    }
    constraints = [
        {"type": "distinctInstance"},
        {"type": "memberOf", "expression": "attribute:ecs.instance-type =~ c5.*"},
    ]
    service = {
        "taskDefinition": "api:3",
        "desiredCount": 3,
        "placementConstraints": constraints,
        "placementStrategy": [{"type": "binpack", "field": "memory"}],
    }
    files = [saved(json.dumps(task), "task.json"), saved(json.dumps(service), "service.json")]
    catalog = saved("name,cpu,memory,cost\nt3.large,2,8Gi,0.01\nc5.large,2,4Gi,0.08", "nodes.csv")
    rows = rows_of(cli("plan", *files, "--nodes", catalog, "--format", "json"))
    assert rows["ecs"]["node_types"] == rows["exact"]["node_types"] == {"c5.large": 3}


@pytest.mark.parametrize(
    ("expression", "holds"),
    [
        ("attribute:type == c5.large and not(attribute:zone in [a, b])", True),
        ("attribute:gpu exists or attribute:type !~ c5.*", False),
        ("attribute:gpu !exists && attribute:version >= 1.9", True),
    ],
)
def test_member_of(expression, holds):
    assert (
        compile_expression(expression)({"type": "c5.large", "zone": "c", "version": "1.10"})
        == holds
    )
    with pytest.raises(InputError, match="not an expression"):
        compile_expression(f"({expression}")


@pytest.mark.parametrize(
    ("strategy", "nodes"),
    [
        ("kube-default", 2),
        ("kube-default:fleet=fixed", 3),
        ("kube-most-allocated:fleet=fixed", 2),
        ("ecs-binpack", 2),
        ("ecs-spread:fleet=fixed", 3),
    ],
)
def test_schedulers_on_an_ordinary_instance(strategy, nodes):
    assert packbench.pack([[2, 2], [2, 2], [4, 4]], [4, 4], strategy).nodes == nodes


def test_a_node_that_is_gone_gives_way_to_the_next_best():
    nodes = [Node(name, {"cpu": cpu, "pods": 9}) for name, cpu in (("a", 2), ("b", 8), ("c", 4))]
    pod = Pod("p", Template(requests={"cpu": 1}, scored_requests={"cpu": 1}))
    assert (
        Scheduler(Snapshot(nodes), BUILT_IN["kube-default"]).schedule(pod, lambda node: node != 1)
        == 2
    )


def test_a_users_filter_and_score(cli, saved):
    rules = """
import packbench
packbench.kube_filter("NotFirst")(lambda pod, node: node.name != "n0")
packbench.kube_score("Last", weight=9)(lambda pod, node: 100 * (node.name == "n2"))
"""
    items = [
        {"kind": "Node", "metadata": {"name": f"n{n}"}, "status": {"capacity": {"pods": 9}}}
        for n in range(3)
    ]
    items.append({"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{}]}})
    printed = cli(
        "explain", saved(json.dumps(items), "c.json"), "p", "--plugin", saved(rules, "r.py")
    )
    assert "rejected by NotFirst" in printed.out
    assert "Chosen: n2." in printed.out
