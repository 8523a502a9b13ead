"""A dump's own pools at a catalog's prices, and rows that leave pods out."""

import json
from pathlib import Path

import pytest
from support import SHARED, needs_shared

import packbench
from packbench.cluster.kube.model import HOSTNAME, INSTANCE_TYPE, ZONE
from packbench.cluster.plan.hardware import ARCH

FAULTS = Path(__file__).parents[1] / "faults"
M5 = "name,cpu,memory,cost\nm5.large,2,8Gi,0.1\nm5.xlarge,4,16Gi,0.2\n"


def node(name, kind="m5.xlarge", labels=(), taints=(), zone="a", cordoned=False, **amounts):
    labels = {HOSTNAME: name, INSTANCE_TYPE: kind, ZONE: zone, ARCH: "amd64", **dict(labels)}
    taints = [{"key": key, "effect": "NoSchedule"} for key in taints]
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": taints, "unschedulable": cordoned},
        "status": {"allocatable": {"cpu": "3920m", "memory": "14Gi", "pods": 58, **amounts}},
    }


def pod(name, host, cpu=1, owner="ReplicaSet", requests=(), tolerates=(), **spec):
    owners = [{"kind": owner, "name": name.partition("-")[0], "controller": True}]
    container = {"name": "c", "resources": {"requests": {"cpu": cpu, **dict(requests)}}}
    spec["tolerations"] = [{"key": key, "operator": "Exists"} for key in tolerates]
    return {
        "kind": "Pod",
        "metadata": {"name": name, "ownerReferences": owners},
        "spec": {"nodeName": host, "containers": [container], **spec},
    }


def node_pool(name="default", requirements=(), labels=(), taints=(), **spec):
    listed = [{"key": key, "operator": "In", "values": its} for key, its in requirements]
    claim = {"requirements": listed, "taints": [{"key": k, "effect": "NoSchedule"} for k in taints]}
    spec["template"] = {"metadata": {"labels": dict(labels)}, "spec": claim}
    metadata = {"name": name}
    return {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": metadata, "spec": spec}


@pytest.fixture
def plan(saved):
    def run(items, catalog=M5, strategy="exact", **options):
        nodes = saved(catalog, "nodes.csv") if catalog else None
        return packbench.plan(
            saved(json.dumps(items), "dump.json"), strategy, nodes=nodes, **options
        )

    return run


def case(files, catalog=None, strategy=None, **options):
    paths = [FAULTS / name for name in files.split()]
    return packbench.plan(paths, strategy, nodes=catalog and FAULTS / catalog, **options)


def rows_of(found):
    return {row["strategy"]: row for row in found.rows}


def said(found):
    return " ".join([*found.remarks, *found.notes])


def test_a_type_offers_what_the_dump_shows():
    assert {row["nodes"] for row in case("sticker.json", "sticker.csv").rows} == {4}


def test_pods_that_select_a_pool_are_placed_in_it():
    found = case("pool.json", "cat.csv")
    assert not any(row["unplaced"] for row in found.rows)
    assert (found.best.cost, list(found.best.pools)) == (0.384, ["apps"])
    assert "packbench simulate" in said(found)


def test_new_nodes_have_the_beta_labels():
    best = case("beta-os.json", "cat.csv", "exact").best
    assert (best.nodes, best.unplaced) == (1, [])


def test_a_change_of_architecture_is_asked_for_and_said():
    kept = case("pinned.json", "arm.csv", "exact")
    assert kept.best.node_types == {"m5.xlarge": 1}
    assert "to arm64: m6g.xlarge" in said(kept)
    assert "PodDisruptionBudget default/web" in said(kept)
    changed = case("pinned.json", "arm.csv", "exact", allow="arch")
    assert changed.best.changes == {"arm64": ["default/web"]}
    assert "A change of architecture: exact puts pods of default/web on arm64" in said(changed)


def test_with_no_prices_the_least_hardware_is_offered_too():
    found = case("mixed.json")
    assert rows_of(found)["least-hardware"]["node_types"] == {"m5.xlarge": 2}
    assert rows_of(found)["least-hardware"]["cost"] == 2
    assert "minimise the number of nodes" in said(found)


@pytest.mark.parametrize(
    "key",
    [
        "eks.amazonaws.com/nodegroup",
        "cloud.google.com/gke-nodepool",
        "agentpool",
        "karpenter.sh/nodepool",
        "kops.k8s.io/instancegroup",
        "example.com/tier",
    ],
)
def test_pools_are_told_apart_by_any_label_that_pods_select(plan, key):
    items = [node(name, labels={key: name[:-1]}) for name in ("red1", "red2", "blue1")]
    items += [pod(name, f"{name}1", nodeSelector={key: name}) for name in ("red", "blue")]
    assert plan(items).best.pools == {"red": {"m5.large": 1}, "blue": {"m5.large": 1}}


def test_a_pool_keeps_its_taints_but_not_those_of_a_drain(plan):
    passing = ["node.kubernetes.io/unschedulable", "ToBeDeletedByClusterAutoscaler"]
    items = [
        node("a", taints=["team"], labels={"team": "x"}),
        node("b", taints=passing, cordoned=True),
    ]
    items += [pod("own", "a", "100m", tolerates=["team"], nodeSelector={"team": "x"})]
    found = plan([*items, pod("web", "b", "100m")])
    assert (found.best.node_types, found.best.unplaced) == ({"m5.large": 2}, [])
    assert "Cordoned nodes" in said(found)


def test_a_pool_stays_in_its_zones_with_their_labels(plan):
    disk = "topology.ebs.csi.aws.com/zone"
    items = [node(zone, zone=zone, labels={disk: zone}) for zone in "ab"]
    items += [node("c", zone="c", labels={"pool": "x"}, taints=["x"])]
    items += [pod("db", "b", nodeSelector={disk: "b"})]
    items += [pod("x", "c", nodeSelector={"pool": "x"}, tolerates=["x"])]
    assert sorted(one["zone"] for one in plan(items).placements["exact"]) == ["b", "c"]


@pytest.mark.parametrize(("cpu", "kind"), [("1930m", "m5.large"), ("1931m", "m5.xlarge")])
def test_another_type_loses_a_reserve_like_the_pools_own(plan, cpu, kind):
    found = plan([node("n"), pod("web", "n", cpu)])
    assert found.best.node_types == {kind: 1}
    assert "m5.large are estimated" in said(found)


def test_reserved_replaces_the_estimate_and_is_not_taken_twice(plan):
    found = plan([node("n"), pod("a", "n", "1950m"), pod("b", "", "3920m")], reserved="cpu=50m")
    assert found.best.node_types == {"m5.large": 1, "m5.xlarge": 1}


def test_a_capacity_is_taken_as_given_in_each_pool(plan):
    items = [node("n", "node", {"pool": "x"}), pod("web", "n", 2, nodeSelector={"pool": "x"})]
    best = plan([*items, pod("more", "", 6)], None, capacity="cpu=8").best
    assert (best.nodes, best.unplaced) == (1, [])


def test_a_label_of_the_type_is_not_passed_on_to_other_types(plan):
    family = "karpenter.k8s.aws/instance-family"
    items = [node("n", labels={family: "m5"}), pod("web", "n", nodeSelector={family: "m5"})]
    assert plan(items, M5 + "t3.large,2,8Gi,0.01").best.node_types == {"m5.large": 1}


def test_graviton_is_known_by_its_name(plan):
    found = plan([node("n"), pod("web", "n")], M5 + "m6g.large,2,8Gi,0.01")
    assert found.best.node_types == {"m5.large": 1}


def test_a_pod_that_selects_another_architecture_gets_it(plan):
    items = [node("n"), pod("web", "n", 3), pod("arm", "", nodeSelector={ARCH: "arm64"})]
    best = plan(items, M5 + "m6g.large,2,8Gi,0.01").best
    assert best.node_types == {"m5.xlarge": 1, "m6g.large": 1}


def test_spot_has_its_own_price_and_is_asked_for(plan):
    catalog = "name,cpu,memory,cost,spot\nm5.xlarge,4,16Gi,0.05,true\nm5.xlarge,4,16Gi,0.2,false"
    items = [node("n"), pod("web", "n")]
    kept, changed = plan(items, catalog), plan(items, catalog, allow="spot")
    assert [row["cost"] for row in kept.rows] == [0.2, 0.2]
    assert (changed.best.cost, changed.best.changes) == (0.05, {"spot": ["default/web"]})
    assert "A change to spot" in said(changed)
    on_spot = plan([node("n", labels={"cloud.google.com/gke-spot": "true"}), items[1]], catalog)
    assert [(row["cost"], row["changes"]) for row in on_spot.rows] == [(0.05, {})] * 2


def test_a_node_with_no_price_is_not_free(plan):
    big = node("big", "x1.huge", cpu=16, memory="64Gi")
    found = plan([big, pod("db", "big", 10)], strategy="exact,consolidate")
    assert [(row["cost"], row["unplaced"]) for row in found.rows] == [(0.8, [])] * 3
    assert "no price for x1.huge" in said(found)


def test_a_gpu_pool_takes_only_types_with_a_gpu(plan):
    gpu = {"nvidia.com/gpu": 1}
    items = [node("g", "g4dn.xlarge", **gpu), node("n"), pod("train", "g", requests=gpu)]
    catalog = "name,cpu,memory,nvidia.com/gpu,cost\nm5.xlarge,4,16Gi,0,1\ng4dn.xlarge,4,16Gi,1,5"
    best = plan([*items, pod("more", "", requests=gpu)], catalog).best
    assert best.node_types == {"g4dn.xlarge": 2}


def test_the_control_plane_stays_and_is_not_copied(plan):
    role = "node-role.kubernetes.io/control-plane"
    items = [node("cp", labels={role: ""}, taints=[role]), node("n"), pod("web", "n")]
    assert plan(items).best.pools == {"control plane": {"m5.xlarge": 1}, "workers": {"m5.large": 1}}


def test_a_pod_that_names_its_host_keeps_it(plan):
    found = plan([node("a"), node("b"), pod("web", "b", nodeSelector={HOSTNAME: "b"})])
    assert [one["name"] for one in found.placements["exact"]] == ["b"]


def test_a_static_pod_on_every_node_keeps_none_and_takes_room_on_new_ones(plan):
    items = [node(name) for name in "abc"]
    items += [pod(f"kube-proxy-{name}", name, "500m", "Node") for name in "abc"]
    found = plan([*items, pod("web", "a", "1500m")], strategy="exact,consolidate")
    assert [row["node_types"] for row in found.rows[1:]] == [{"m5.xlarge": 1}] * 2


def test_a_count_is_shared_by_the_pools(plan):
    items = [node(f"{name}1", labels={"pool": name}) for name in "ab"]
    items += [pod(name, f"{name}1", nodeSelector={"pool": name}) for name in "ab"]
    catalog = "name,cpu,memory,cost,count\nm5.large,2,8Gi,0.1,1\nm5.xlarge,4,16Gi,0.2,"
    for row in plan(items, catalog, "exact,ffd,kube-default").rows[1:]:
        assert row["node_types"] == {"m5.large": 1, "m5.xlarge": 1}
        assert row["status"] == "optimal"


def test_a_node_pool_restricts_labels_and_taints_what_is_bought(plan):
    family = "karpenter.k8s.aws/instance-family"
    pool = node_pool("batch", [(family, ["m5"])], {"team": "x"}, ["batch"])
    items = [pool, pod("job", "", nodeSelector={"team": "x"}, tolerates=["batch"]), pod("web", "")]
    best = plan(items, M5 + "t3.large,2,8Gi,0.01").best
    assert (best.pools, best.unplaced) == ({"batch": {"m5.large": 1}}, ["web"])


def test_a_node_pools_limit_holds_over_all_its_types(plan):
    items = [node_pool(limits={"cpu": 6}), *(pod(f"web-{n}", "", 2) for n in range(5))]
    for row in plan(items, strategy="exact,ffd,kube-default").rows:
        assert row["status"] == "optimal"
        types = row["node_types"]
        assert (2 * types.get("m5.large", 0) + 4 * types.get("m5.xlarge", 0), row["pods"]) == (6, 3)


def test_a_plan_that_drops_a_running_pod_is_not_optimal_or_best(plan):
    # The cordoned node's pod fits nowhere else.
    items = [node("a", cordoned=True), node("b"), pod("x", "a", 3), pod("y", "b", 3)]
    found = plan(items, None)
    exact = rows_of(found)["exact"]
    assert (exact["status"], exact["ratio"], exact["partial"]) == ("feasible", None, True)
    assert (found.best.strategy, found.succeeded) == ("today", False)
    assert found.tables()["cost"].rows[1][:3] == ["exact", "(1)", "partial"]


def test_todays_cost_is_partial_beside_a_plan_that_starts_its_pending_pods(plan):
    found = plan([node("n"), pod("x", "n", 3), pod("y", "", 3)])
    assert [line[2] for line in found.tables()["cost"].rows] == ["(146.00)", "292.00"]


def test_placing_nothing_is_not_optimal_and_one_reason_is_given_once(plan):
    found = plan([pod(name, "", 100) for name in ("a", "b", "c")])
    assert (found.best.status, found.best.ratio) == ("feasible", None)
    (remark,) = (one for one in found.remarks if one.startswith("Not placed"))
    assert "3 pods of default/a, default/b, default/c" in remark


def test_consolidate_alone_is_compared_with_the_optimum():
    best = case("pinned.json", "arm.csv", "consolidate").best
    assert (best.nodes, best.ratio, best.lower_bound) == (4, 4, 0.192)


def test_consolidate_needs_a_dump(cli):
    capacity = ("--capacity", "cpu=4,memory=16Gi")
    printed = cli("plan", FAULTS / "beta-os.json", *capacity, "-s", "consolidate")
    assert (printed.code, "needs a dump" in printed.err) == (2, True)


def test_a_saved_plan_keeps_its_remarks_and_notes():
    from packbench.benchmarks.planning.result import saved_plan

    found, path = case("pinned.json", "arm.csv", out="out"), Path("out/placement.json")
    again = saved_plan(json.loads(path.read_text()), path)
    assert (again.remarks, again.notes, again.tables()) == (
        found.remarks,
        found.notes,
        found.tables(),
    )


def test_simulate_launches_into_the_dumps_pools(simulate):
    items = [node(f"{name}1", labels={"pool": name}) for name in "ab"]
    items += [pod(f"web-{n}", "" if n else "b1", 3, nodeSelector={"pool": "b"}) for n in range(2)]
    row = simulate("", nodes=M5, objects=items, strategy="kube-default")
    assert row["unplaced"] == 0


@needs_shared
def test_the_real_dump_is_priced_in_its_own_pools():
    folder = SHARED / "kubernetes"
    found = packbench.plan(
        folder / "dumps/cluster.json", "ffd", nodes=folder / "instance_types.csv", time_limit=5
    )
    assert found.best.pools.keys() == {"control plane", "general", "gpu", "memory"}
    assert (found.best.unplaced, found.best.changes) == ([], {})
