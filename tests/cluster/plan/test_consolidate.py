"""`consolidate`, held to a naive replay of its JSON and to a search of every order of moves."""

import json
import random
from collections import Counter, deque

import pytest

import packbench
from packbench.cluster.consolidate.checker import Step, violations
from packbench.cluster.reading import read_cluster

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def node(name, cpu=4, zone="a", kind=None, annotations=None, **spec):
    labels = {HOST: name, ZONE: zone, "node.kubernetes.io/instance-type": kind or f"c{cpu}"}
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": annotations or {}},
        "spec": spec,
        "status": {"allocatable": {"cpu": str(cpu), "memory": "16Gi", "pods": "110"}},
    }


def pod(name, on, cpu=1, app=None, annotations=None, owner="ReplicaSet", **spec):
    app = app or name
    owners = [{"kind": owner, "name": app, "controller": True}] if owner else []
    metadata = {"name": name, "labels": {"app": app}, "ownerReferences": owners}
    container = {"name": "c", "resources": {"requests": {"cpu": str(cpu)}}}
    return {
        "kind": "Pod",
        "metadata": metadata | {"annotations": annotations or {}},
        "spec": {"nodeName": on, "containers": [container], **spec},
        "status": {"phase": "Running" if on else "Pending"},
    }


def term(app, key=HOST):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}


def avoids(app, key=HOST):
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term(app, key)]}}}


def follows(app, key=HOST):
    return {"affinity": {"podAffinity": {REQUIRED: [term(app, key)]}}}


def spread(app, key=ZONE):
    rule = term(app, key) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [rule]}


def budget(name, app, allowed):
    return {
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": app}}, "maxUnavailable": allowed},
        "status": {"disruptionsAllowed": allowed},
    }


@pytest.fixture
def dump(saved):
    return lambda items: saved(json.dumps({"kind": "List", "items": items}), "dump.json")


@pytest.fixture
def consolidate(dump, saved):
    def run(items, catalog=None, **options):
        nodes = catalog and saved(catalog, "catalog.csv")
        found = packbench.plan(dump(items), "consolidate", nodes=nodes, time_limit=10, **options)
        row = next(row for row in found.rows if row["strategy"] == "consolidate")
        placed = {name: n["name"] for n in found.placements["consolidate"] for name in n["pods"]}
        assert World(items).replay(row).items() <= placed.items()
        return row

    return run


class World:
    """The rules of these tests' objects, written out with no help from packbench."""

    def __init__(self, items):
        nodes = [one for one in items if one["kind"] == "Node"]
        self.cpu = {n["metadata"]["name"]: int(n["status"]["allocatable"]["cpu"]) for n in nodes}
        self.zone = {n["metadata"]["name"]: n["metadata"]["labels"][ZONE] for n in nodes}
        self.pods = {
            f"default/{one['metadata']['name']}": one for one in items if one["kind"] == "Pod"
        }
        self.today = {name: one["spec"]["nodeName"] or None for name, one in self.pods.items()}

    def size(self, name):
        return int(self.pods[name]["spec"]["containers"][0]["resources"]["requests"]["cpu"])

    def app(self, name):
        return self.pods[name]["metadata"]["labels"]["app"]

    def terms(self, name, kind):
        terms = self.pods[name]["spec"].get("affinity", {}).get(kind, {}).get(REQUIRED, [])
        return [(t["labelSelector"]["matchLabels"]["app"], t["topologyKey"]) for t in terms]

    def may_move(self, where, name, to):
        others = {one: at for one, at in where.items() if one != name and at}

        def near(key):
            is_near = (lambda at: at == to) if key == HOST else lambda at: self.zone[at] == zone
            return [one for one, at in others.items() if is_near(at)]

        zone = self.zone[to]
        if sum(map(self.size, near(HOST))) + self.size(name) > self.cpu[to]:
            return False
        for key in (HOST, ZONE):
            for other in near(key):
                if (self.app(other), key) in self.terms(name, "podAntiAffinity"):
                    return False
                if (self.app(name), key) in self.terms(other, "podAntiAffinity"):
                    return False
        if any(app not in map(self.app, near(key)) for app, key in self.terms(name, "podAffinity")):
            return False
        rules = self.pods[name]["spec"].get("topologySpreadConstraints", [])
        if any(rule["topologyKey"] == ZONE for rule in rules):
            counts = Counter(
                self.zone[at] for p, at in others.items() if self.app(p) == self.app(name)
            )
            return counts[zone] <= min(counts[one] for one in self.zone.values())
        return True

    def replay(self, row):
        for new in row["launch"]:
            assert new["name"] not in self.cpu
            self.cpu[new["name"]], self.zone[new["name"]] = int(new["type"][1:]), new["zone"]
        where = dict(self.today)
        for move in row["moves"]:
            assert where[move["pod"]] == move["from"] != move["to"]
            assert self.may_move(where, move["pod"], move["to"]), move
            where[move["pod"]] = move["to"]
        staying = {name for name in self.pods if not self.is_daemon(name)}
        assert {where[name] for name in staying}.isdisjoint(row["drain"])
        assert row["nodes"] == len(self.cpu) - len(row["drain"])
        return {name: where[name] for name in staying if where[name]}

    def is_daemon(self, name):
        return any(o["kind"] == "DaemonSet" for o in self.pods[name]["metadata"]["ownerReferences"])

    def best_reachable(self):
        """Return the fewest nodes that any order of moves reaches, and its fewest moves."""
        first = tuple(self.today.values())
        moves, queue = {first: 0}, deque([first])
        while queue:
            state = queue.popleft()
            where = dict(zip(self.today, state, strict=True))
            for name in where:
                for to in self.cpu:
                    after = tuple((where | {name: to}).values())
                    if after not in moves and self.may_move(where, name, to):
                        moves[after] = moves[state] + 1
                        queue.append(after)
        return min((len(set(state)), count) for state, count in moves.items())


def random_cluster(rng, nodes, pods, rules):
    """Return nodes, and pods that were each placed at random where the rules allowed."""
    items = [node(f"n{n}", rng.choice([6, 8, 10]), "ab"[n % 2]) for n in range(nodes)]
    apps = [(f"app{n}", rng.randint(1, 5)) for n in range(pods // 2 + 1)]
    specs = {app: rng.choice(rules)(app) for app, _ in apps}
    for number in range(pods):
        app, cpu = rng.choice(apps)
        world = World([*items, pod(f"p{number}", "", cpu, app, **specs[app])])
        free = [n for n in world.cpu if world.may_move(world.today, f"default/p{number}", n)]
        items += [pod(f"p{number}", rng.choice(free), cpu, app, **specs[app])] if free else []
    return items


SIMPLE_RULES = [lambda _: {}, lambda _: {}, avoids, lambda _: avoids("app0")]
ALL_RULES = [*SIMPLE_RULES, spread, lambda app: avoids(app, ZONE), lambda app: spread(app, HOST)]
ALL_RULES += [lambda app: follows("app0", ZONE) if app != "app0" else {}]
CATALOG = "name,cpu,memory,pods,cost\nc6,6,16Gi,110,7\nc8,8,16Gi,110,8\nc10,10,16Gi,110,11\n"


def test_it_reaches_the_fewest_nodes_that_any_order_of_moves_can(consolidate):
    extra_moves = 0
    for seed in range(30):
        items = random_cluster(random.Random(seed), 4, 6, SIMPLE_RULES)
        row, (nodes, moves) = consolidate(items), World(items).best_reachable()
        assert row["nodes"] == nodes, seed
        extra_moves += len(row["moves"]) - moves
    assert extra_moves <= 2


@pytest.mark.parametrize("seed", range(8))
def test_every_step_keeps_every_rule(consolidate, seed):
    items = random_cluster(random.Random(seed), 10, 20, ALL_RULES)
    assert consolidate(items, CATALOG if seed % 2 else None)["saving"] > 0


@pytest.mark.parametrize("seed", range(4))
def test_the_steps_hold_with_spare_nodes_too(consolidate, seed):
    items = random_cluster(random.Random(seed), 8, 10, SIMPLE_RULES)
    assert consolidate(items, CATALOG if seed % 2 else None, redundancy="node")["lost_with"] == []


def test_it_drains_the_node_with_the_fewest_pods(consolidate):
    pods = [pod("a", "big"), pod("b", "big"), pod("c", "small", 2)]
    row = consolidate([node("small"), node("big"), node("empty"), *pods])
    assert (sorted(row["drain"]), row["launch"], row["saving"]) == (["empty", "small"], [], 2)
    assert row["moves"] == [{"pod": "default/c", "from": "small", "to": "big"}]


def test_a_fleet_that_is_cheapest_already_is_left_alone(consolidate):
    row = consolidate([node("n0"), node("n1"), pod("a", "n0", 3), pod("b", "n1", 3)])
    assert (row["drain"], row["moves"], row["status"]) == ([], [], "optimal")


def test_it_launches_a_cheaper_type_and_keeps_what_it_can(consolidate):
    items = [node("n0", 8), node("n1", 10), pod("a", "n0", 8), pod("b", "n1", 5)]
    row = consolidate(items, CATALOG)
    assert (row["drain"], row["saving"], row["cost"]) == (["n1"], 4, 15)
    assert [(one["type"], one["zone"], one["cost"]) for one in row["launch"]] == [("c6", "a", 7)]


def test_pods_that_must_swap_take_turns_through_a_third_node(consolidate):
    sizes = {"n0": [6, 3], "n1": [5, 4], "n2": [2]}
    pods = [pod(f"p{cpu}", on, cpu) for on, its in sizes.items() for cpu in its]
    items = [node("n0", 10), node("n1", 10), node("n2", 6), *pods]
    row = consolidate(items)
    assert (row["nodes"], len(row["moves"])) == World(items).best_reachable() == (2, 4)


def test_a_pending_pod_is_started(consolidate):
    row = consolidate([node("n0"), node("n1"), pod("a", "n0", 3), pod("b", "", 1)])
    assert (row["drain"], row["unplaced"]) == (["n1"], [])
    assert row["moves"] == [{"pod": "default/b", "from": None, "to": "n0"}]


def test_daemon_pods_go_with_their_node(consolidate):
    daemons = [pod(f"d{n}", f"n{n}", 1, "agent", owner="DaemonSet") for n in range(2)]
    row = consolidate([node("n0"), node("n1"), pod("a", "n0"), pod("b", "n1"), *daemons])
    assert (len(row["drain"]), len(row["moves"])) == (1, 1)


def test_a_pod_is_not_parted_from_the_pod_that_it_needs(consolidate):
    pods = [pod("db", "n0"), pod("web", "n0", **follows("db")), pod("big", "n1", 5)]
    row = consolidate([node("n0", 2), node("n1", 8), *pods])
    assert [move["pod"] for move in row["moves"]] == ["default/db", "default/web"]


CA, KARPENTER = "cluster-autoscaler.kubernetes.io/", "karpenter.sh/"
BLOCKED = {
    "safe-to-evict=false": ({"annotations": {f"{CA}safe-to-evict": "false"}}, {}, []),
    "do-not-disrupt": ({"annotations": {f"{KARPENTER}do-not-disrupt": "true"}}, {}, []),
    "do-not-evict": ({"annotations": {f"{KARPENTER}do-not-evict": "true"}}, {}, []),
    "no controller": ({"owner": None}, {}, []),
    "No node would": ({"nodeSelector": {"pool": "gone"}}, {}, []),
    "scale-down-disabled": ({}, {f"{CA}scale-down-disabled": "true"}, []),
    "marked do-not-disrupt": ({}, {f"{KARPENTER}do-not-disrupt": "true"}, []),
    "allows no disruption": ({}, {}, [budget("keep", "a", 0)]),
    "Another budget": ({}, {}, [budget("one", "a", 1), budget("two", "a", 1)]),
}


@pytest.mark.parametrize("reason", BLOCKED)
def test_a_blocker_keeps_its_node_and_is_charged_for_it(consolidate, reason):
    its_pod, node_marks, more = BLOCKED[reason]
    nodes = [node("n0", 2, annotations=node_marks), node("n1", 8), node("n2", 4)]
    row = consolidate([*nodes, pod("a", "n0", **its_pod), pod("b", "n1", 5), pod("c", "n2"), *more])
    assert row["drain"] == ["n2"]
    assert all(reason in one["reason"] and one["nodes"] == ["n0"] for one in row["blocked"])
    assert {one["cost"] for one in row["blocked"]} == {1}
    assert row["blocked"][0]["pods"] == ["default/a"]


def test_a_budget_that_allows_one_disruption_lets_pods_move_one_at_a_time(consolidate):
    pods = [pod(f"a{n}", f"n{n}", 1, "a") for n in range(3)]
    row = consolidate([node("n0"), node("n1"), node("n2"), *pods, budget("one", "a", 1)])
    assert (row["nodes"], row["blocked"]) == (1, [])


def test_each_blocker_costs_what_freeing_its_nodes_would_save(consolidate):
    nodes = [node("n0", 8), node("n1", 10), node("n2", 6)]
    pods = [pod("needed", "n0", 4, owner=None), pod("costly", "n1", 1, owner=None)]
    row = consolidate([*nodes, *pods, pod("free", "n2", 3)], CATALOG)
    costs = [(one["blocker"], one["cost"]) for one in row["blocked"]]
    assert (row["cost"], costs) == (19, [("default/costly", 11), ("default/needed", 8)])


def test_a_blocker_on_a_node_that_is_needed_anyway_costs_nothing(consolidate):
    nodes = [node("n0", 8), node("n1", 6), node("n2", 6)]
    pods = [pod("needed", "n0", 7, owner=None), pod("costly", "n1", 1, owner=None)]
    row = consolidate([*nodes, *pods])
    costs = [(one["blocker"], one["cost"]) for one in row["blocked"]]
    assert costs == [("default/costly", 1), ("default/needed", 0)]


def test_a_note_names_pods_that_leave_data_behind(dump):
    scratch = pod("a", "n0", volumes=[{"name": "scratch", "emptyDir": {}}])
    items = [node("n0"), node("n1"), scratch, pod("b", "n1"), pod("c", "n1")]
    assert "emptyDir or a hostPath: default/a." in packbench.plan(dump(items)).notes[-1]


def test_with_no_time_it_says_so_and_moves_nothing(dump):
    items = [node("n0"), node("n1"), pod("a", "n0"), pod("b", "n1")]
    found = packbench.plan(dump(items), "consolidate", time_limit=0)
    assert found.rows[-1]["moves"] == []
    assert "ran out of time" in found.notes[-1]


def test_the_others_gather_on_a_node_that_is_held(consolidate):
    pods = [pod("a", "n0", owner=None), pod("b", "n1"), pod("c", "n1")]
    row = consolidate([node("n0"), node("n1"), *pods])
    assert (row["drain"], row["blocked"][0]["cost"]) == (["n1"], 0)


FORGED = {
    "too little cpu": ([pod("a", "n0", 3), pod("b", "n1", 3)], [("a", "n0", "n1")], ""),
    "must avoid": ([pod("a", "n0"), pod("b", "n1", **avoids("a"))], [("a", "n0", "n1")], ""),
    "that it must": ([pod("a", "n0", **avoids("b")), pod("b", "n1")], [("a", "n0", "n1")], ""),
    "that it needs": ([pod("a", "n0", **follows("b")), pod("b", "n0")], [("a", "n0", "n1")], ""),
    "may not run on": ([pod("a", "n0", nodeSelector={ZONE: "a"})], [("a", "n0", "n1")], ""),
    "spread unevenly": (
        [pod(name, on, 1, "s", **spread("s")) for name, on in [("a", "n0"), ("b", "n1")]],
        [("a", "n0", "n1")],
        "",
    ),
    "not where its move starts": ([pod("a", "n0")], [("a", "n1", "n0")], ""),
    "is left on n0": ([pod("a", "n0")], [], "n0"),
    "which is gone": ([pod("a", "n0")], [("a", "n0", "n1")], "n1"),
    "may not be evicted": ([pod("fixed", "n0")], [("fixed", "n0", "n1")], ""),
    "may not be drained": ([], [], "held"),
}


@pytest.mark.parametrize("fault", FORGED)
def test_the_checker_refuses_a_step_that_breaks_a_rule(dump, fault):
    items, moves, drained = FORGED[fault]
    cluster = read_cluster([str(dump([node("n0"), node("n1", zone="b"), node("held"), *items]))])
    nodes, pods = {n.name: n for n in cluster.nodes}, {p.name: p for p in cluster.pods}
    hosts = {one: [p for p in cluster.pods if p.node == name] for name, one in nodes.items()}
    steps = [Step(pods[name], nodes[source], nodes[to]) for name, source, to in moves]
    drain, fixed = [nodes[drained]] if drained else [], [pods.get("fixed")]
    assert fault in next(violations(hosts, steps, drain, fixed, [nodes["held"]]))
