"""`redundancy=` on clusters whose right fleet can be worked out on paper."""

import json

import pytest

import packbench
from packbench.cluster.kube.api import REQUIRED
from packbench.cluster.kube.model import HOSTNAME, INSTANCE_TYPE, ZONE

ONE_TYPE = "name,cpu,cost\nnode,4,1\n"


def workload(name, replicas, cpu=1, **more):
    containers = [{"name": "c", "resources": {"requests": {"cpu": cpu}}}]
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, **more}}
    spec = {"replicas": replicas, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def about(app, key, **more):
    return [{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **more}]


def spread(replicas, key=ZONE, **more):
    return workload("web", replicas, topologySpreadConstraints=about("web", key, maxSkew=1, **more))


def node(name, zone="a"):
    labels = {HOSTNAME: name, ZONE: zone, INSTANCE_TYPE: "node"}
    status = {"allocatable": {"cpu": 4, "pods": 110}}
    return {"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}


def running(name, node_name, **more):
    owners = [{"kind": "StatefulSet", "name": name[:-2], "controller": True}]
    spec = workload(name, 1, nodeName=node_name, **more)["spec"]["template"]["spec"]
    return {"kind": "Pod", "metadata": {"name": name, "ownerReferences": owners}, "spec": spec}


def on_volume(key, value, **source):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
    volume = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}, **source}
    return [
        {"kind": "PersistentVolume", "metadata": {"name": "v"}, "spec": volume},
        {"kind": "PersistentVolumeClaim", "metadata": {"name": "c"}, "spec": {"volumeName": "v"}},
        running("db-0", "n1", volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "c"}}]),
        node("n1"),
        node("n2", "b"),
    ]


@pytest.fixture
def plan(saved):
    def run(items, catalog=ONE_TYPE, strategy="exact", **options):
        nodes = catalog and saved(catalog, "nodes.csv")
        return packbench.plan(
            saved(json.dumps(items), "app.json"), strategy, nodes=nodes, **options
        )

    return run


def outcome(found):
    return found.best["cost"], found.best["status"], found.succeeded


def test_every_row_gets_a_spare_node(plan):
    found = plan([workload("web", 8)], strategy=None, redundancy="node")
    for row in found.rows:
        assert (row["nodes"], row["cost_without_redundancy"], row["lower_bound"]) == (3, 2, 3)
        assert (row["lost_with"], row["spare_nodes"]) == ([], ["node-3"])
        assert len(found.placements[row["strategy"]]) == 3


def test_small_nodes_beat_the_best_plan_and_a_spare(plan):
    catalog = "name,cpu,cost\nsmall,2,3\nlarge,16,16\n"
    assert plan([workload("web", 16)], catalog).best["node_types"] == {"large": 1}
    found = plan([workload("web", 16)], catalog, redundancy="node")
    assert (found.best["node_types"], *outcome(found)) == ({"small": 9}, 27, "optimal", True)


@pytest.mark.parametrize(("zones", "nodes"), [("a,b", 12), ("a,b,c", 9), ("a,b,c,d", 8)])
def test_more_zones_need_fewer_spares(plan, zones, nodes):
    found = plan([workload("web", 24)], zones=zones, redundancy="zone")
    assert outcome(found) == (nodes, "optimal", True)


def test_a_replica_that_must_be_alone_needs_a_node_without_one(plan):
    apart = {"podAntiAffinity": {REQUIRED: about("web", HOSTNAME)}}
    found = plan([workload("web", 3, affinity=apart)], redundancy="node")
    assert outcome(found) == (4, "optimal", True)


def test_pods_that_attract_move_together(plan):
    near = {"podAffinity": {REQUIRED: about("db", HOSTNAME)}}
    items = [workload("db", 1, 2), workload("web", 1, 2, affinity=near), workload("job", 1, 2)]
    assert outcome(plan(items, redundancy="node")) == (3, "optimal", True)


def test_spread_keeps_a_lost_replica_in_its_zone(plan):
    found = plan([spread(3)], zones="a,b,c", redundancy="node")
    assert outcome(found) == (6, "optimal", True)


def test_a_spare_counts_for_spread_over_hosts(plan):
    found = plan([spread(8, HOSTNAME)], redundancy="node")
    assert sorted(len(one["pods"]) for one in found.placements["exact"]) == [2, 3, 3]


@pytest.mark.parametrize(("policy", "waits"), [("Ignore", True), ("Honor", False)])
def test_a_lost_zone_counts_for_spread_unless_taints_are_honoured(plan, policy, waits):
    items = [spread(6, nodeTaintsPolicy=policy)]
    found = plan(items, zones="a,b,c", redundancy="zone")
    assert outcome(found) == (3, "optimal", True)
    assert any("`web` stay Pending" in line for line in found.remarks) == waits
    assert plan(items, zones="a,b,c", survive="zone").succeeded != waits


@pytest.mark.parametrize(
    ("items", "zones", "cause"),
    [
        ([workload("web", 2)], "a", "every node is in the zone a"),
        ([workload("web", 2, nodeSelector={ZONE: "b"})], "a,b", "only nodes in the zone b"),
        ([spread(3, minDomains=3)], "a,b,c", "minDomains 3, and 2 zones would be left"),
        (
            [workload("web", 2, affinity={"podAntiAffinity": {REQUIRED: about("web", ZONE)}})],
            "a,b",
            "one replica in a zone, and 1 zone would be left",
        ),
        (
            [
                workload("a", 1),
                workload("b", 1, affinity={"podAntiAffinity": {REQUIRED: about("a", ZONE)}}),
            ],
            "a,b",
            "keeps workloads in different zones",
        ),
        (on_volume(ZONE, "a", csi={"driver": "d"}), None, "a volume is in the zone a"),
        (on_volume(HOSTNAME, "n1", local={"path": "/d"}), None, "a local volume is lost"),
    ],
)
def test_what_no_fleet_can_save_is_named(plan, items, zones, cause):
    found = plan(items, zones=zones, redundancy="zone")
    assert any(line.startswith("No fleet can save") and cause in line for line in found.remarks)
    assert found.best["lost_with"]
    assert not found.succeeded


def test_the_rest_is_saved_beside_a_pod_that_cannot_be(plan):
    items = [workload("db", 1, 4, nodeSelector={ZONE: "a"}), workload("web", 4)]
    found = plan(items, zones="a,b", redundancy="zone")
    assert (found.best["cost"], found.best["lost_with"]) == (3, ["a"])


def test_a_stock_that_is_too_small_is_named(plan):
    items = [workload("web", 4), workload("db", 4)]
    found = plan(items, "name,cpu,cost,count\nnode,4,1,2\n", redundancy="node")
    assert "No fleet can survive the loss of every node: the stock is too small." in found.remarks
    assert (found.best["status"], found.succeeded) == ("feasible", False)


def test_a_consolidation_keeps_a_spare(plan):
    items = [*(node(f"n{n}") for n in range(4)), *(running(f"w-{n}", f"n{n}") for n in range(4))]
    (_, row) = plan(items, strategy="consolidate", redundancy="node").rows
    assert (row["nodes"], row["lost_with"], row["saving"]) == (2, [], 2)
    assert (len(row["drain"]), row["launch"]) == (2, [])
    assert sorted(move["from"] for move in row["moves"]) == sorted(row["drain"])


def test_survive_points_to_redundancy(cli, saved):
    line = ["plan", saved(json.dumps([workload("web", 8)]), "app.json"), "--capacity", "cpu=4"]
    refused = cli(*line, "--survive", "node")
    assert (refused.code, "--redundancy node" in refused.out) == (1, True)
    assert cli(*line, "--survive", "node", "--redundancy", "node").code == 0
