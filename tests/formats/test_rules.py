import json
import random

import numpy as np
import pytest
from support import SHARED, needs_shared

from packbench import InputError, InputWarning, Instance, NodeType, read, solve
from packbench.formats.json_instance import to_json

TYPES = [NodeType("small", 4), NodeType("extra large", 8, 3)]
CONFLICTS = "4 10\n1 5 2 4\n2 5 1\n3 4\n4 6\n"
VARIABLE = "2\r\n10,3,7\r\n6,1,4\r\n2\r\n5,2\r\n3,4\r\n"


@pytest.mark.parametrize(("capacity", "expected"), [(None, 10), (20, 20)])
def test_a_file_with_conflicts_counts_its_ids_from_one(saved, capacity, expected):
    (instance,) = read(saved(CONFLICTS), capacity)
    assert (instance.capacity, instance.sizes[:, 0].tolist()) == (expected, [5, 5, 4, 6])
    assert instance.conflicts == [(0, 1), (0, 3)]


def test_a_short_list_that_counts_up_by_chance_is_still_a_list(saved):
    with pytest.warns(InputWarning, match="read as a bare list"):
        assert read(saved("2 9\n1 5\n2 6\n"), 10)[0].pods == 6


@pytest.mark.parametrize("separator", [",", "\t", " ", ";"])
def test_a_variable_size_file_gives_capacity_stock_and_cost(saved, separator):
    (instance,) = read(saved(VARIABLE.replace(",", separator)))
    assert instance.capacities[:, 0].tolist() == [10, 6]
    assert (instance.stock, instance.costs.tolist()) == ((3, 1), [7, 4])
    assert instance.sizes[:, 0].tolist() == [5, 5, 3, 3, 3, 3]


@needs_shared
def test_the_published_files_are_detected():
    assert read(SHARED / "conflicts/BPWC_1_5_16.txt")[0].conflicts[0] == (0, 1)
    assert read(SHARED / "variable_size/Belov1/Belov1_1.txt")[0].stock == (4403, 4735)


@pytest.mark.parametrize("cell", ["db;log sink", "db | log sink", '"db, log sink"'])
def test_a_conflict_names_every_row_of_that_name(saved, cell):
    table = f"name,size,Conflicts With\nweb,1,{cell}\ndb,2,-\ndb,3,\nlog sink,1,log sink\n"
    assert read(saved(table), 4)[0].conflicts == [(0, 1), (0, 2), (0, 3), (3, 3)]


def test_numeric_rule_columns_are_not_resources(saved):
    table = "id,width,count,conflicts,max-per-node\n1,2,5,2 3,2\n2,1,1,,\n3,1,1,1,\n"
    (instance,) = read(saved(table), 100)
    assert (instance.resources, instance.conflicts) == (("width",), [(0, 1), (0, 2)])
    assert solve(instance, "ffd").nodes == 4


def test_a_table_names_the_node_types_that_a_pod_may_use(saved):
    path = saved("name,size,node_types\na,1,extra large\nb,1,any\nc,1,small\n")
    allowed = read(path, nodes=TYPES)[0].entries.rules.allowed_types
    assert allowed.tolist() == [[False, True], [True, True], [True, False]]
    with pytest.warns(InputWarning, match="node types were not read"):
        assert read(path, 4)[0].is_plain


@pytest.mark.parametrize(
    ("table", "note"),
    [
        ("name,size,max_per_node\na,1,2\na,2,2\n", "limits each row named .a. by itself"),
        ("name,size,node_type\na,1,small\n", "if it is a rule, name it node_types"),
        ('{"pods": [{"size": 1, "owner": "x"}]}', "pods: .owner. was not read"),
        ('{"sizes": [1], "max_items": 2}', "max_items. was not read"),
    ],
)
def test_what_may_be_meant_as_a_rule_gets_a_note(saved, table, note):
    with pytest.warns(InputWarning, match=note):
        read(saved(table), nodes=TYPES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CONFLICTS.replace("5 1\n", "5 9\n"), "line 3: no pod has the id .9."),
        (VARIABLE + "1,1\n", "line 7: 2 lines of sizes are announced"),
        (VARIABLE.replace("6,1,4", "6,x,4"), "line 3: "),
        ("name,size,conflicts\na,1,\nb,1,a c\n", "line 3, conflicts: no pod is named .c."),
        ("name,size,max_per_node\na,1,0\n", "line 2, max_per_node: the limit must be 1 or more"),
        ("name,size,node_types\na,1,tiny\n", "line 2, node_types: there is no node type .tiny."),
        ('{"sizes": [1], "conflicts": [[0, "a"]]}', r"conflicts\[0\]: .a. is no pod's index"),
        ('{"sizes": [1], "conflicts": [[0, 0], [0, 1]]}', r"conflicts\[1\]: .1. is no pod's index"),
        ('{"pods": [{"size": 1}, {"size": 1, "conflicts": "a"}]}', r"pods\[1\].conflicts: .a."),
        ('{"sizes": [1], "max_pods": 0}', ": max_pods: the limit must be 1 or more"),
        ('{"sizes": [1, 2], "arrivals": [0, 0]}', "arrivals must list"),
    ],
)
def test_a_bad_rule_is_refused_with_its_place(saved, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content), nodes=TYPES)


def test_json_gives_rules_by_index_by_name_or_on_the_pods(saved):
    lists = {"sizes": [1, 2, 3], "names": ["a", "b", "b"], "counts": [4, 1, 1]}
    pods = [
        {"name": "a", "size": 1, "count": 4, "conflicts": ["b"], "maxPerNode": 2},
        {"name": "b", "size": 2, "node_types": ["small"]},
        {"name": "b", "size": 3, "node_types": "small"},
    ]
    by_name = {"max_per_node": {"a": 2}, "allowed_types": {"b": ["small"]}}
    by_index = {"max_per_node": [2, None, None], "allowed_types": {"1": [0], "2": [0]}}
    expected = Instance(
        [1, 2, 3],
        nodes=TYPES,
        counts=[4, 1, 1],
        conflicts=[(0, 1), (0, 2)],
        max_per_node={0: 2},
        allowed_types={1: [0], 2: [0]},
    )
    for document in [
        lists | by_name | {"conflicts": [["a", "b"]]},
        lists | by_name | {"conflicts": {"a": ["b"]}},
        lists | by_index | {"conflicts": [[0, 1], [2, 0]]},
        {"pods": pods},
    ]:
        (instance,) = read(saved(json.dumps(document)), nodes=TYPES)
        assert instance.fingerprint == expected.fingerprint


def test_the_argument_replaces_the_files_own_limit(saved):
    nodes = [{"name": "a", "capacity": 9, "max_pods": 2}, {"name": "b", "capacity": 5}]
    for document in [{"capacity": 9, "max_pods": 2}, {"nodes": nodes}]:
        (instance,) = read(saved(json.dumps(document | {"sizes": [1]})), max_pods=5)
        assert (instance.max_pods, instance.resources) == (5, ("size",))


@pytest.mark.parametrize("pods", ["cpu,count\n1,6\n", "1 1 1 1 1 1", "[1, 1, 1, 1, 1, 1]"])
@pytest.mark.parametrize(
    ("limits", "max_pods", "cost"),
    [((2, 2), None, 6), ((1, 3), None, 10), ((1, ""), None, 5), ((2, 2), 5, 6), ((3, 3), 1, 12)],
)
def test_a_catalog_limits_the_pods_on_each_node_type(saved, pods, limits, max_pods, cost):
    catalog = saved("name,cpu,Max Pods,cost\ns,8,{},2\nl,8,{},5\n".format(*limits), "nodes.csv")
    (instance,) = read(saved(pods), nodes=catalog, max_pods=max_pods)
    assert solve(instance, "exact").cost == cost


@pytest.mark.parametrize("seed", range(24))
def test_json_round_trips_rules_counts_and_order(saved, seed):
    rng = random.Random(seed)
    rules = {
        "max_pods": 3,
        "conflicts": [(0, 2), (1, 1)],
        "max_per_node": {0: 2},
        "allowed_types": {2: ["small"]},
    }
    chosen = dict(rng.sample(sorted(rules.items()), rng.choice([0, 1, 4])))
    counts = rng.choice([None, [3, 2, 1]])
    instance = Instance([1, "0.5", 3], nodes=TYPES, counts=counts, pod_names="abc", **chosen)
    if seed % 2:
        instance = instance.reordered(np.random.default_rng(seed).permutation(instance.pods))
    document = to_json(instance)
    (again,) = read(saved(json.dumps(document)))
    assert document["version"] == (2 if chosen else 1)
    assert again.fingerprint == instance.fingerprint
    assert [*map(again.pod_name, range(again.pods))] == [*map(instance.pod_name, range(again.pods))]


def test_json_holds_a_histogram_as_its_rows(saved):
    document = to_json(Instance([3, 1], 4, counts=[10**12, 5]))
    assert (document["version"], document["counts"]) == (2, [10**12, 5])
    assert read(saved(json.dumps(document)))[0].pods == 10**12 + 5


def test_generate_lists_each_pod_of_an_instance_without_rules(cli):
    document = json.loads(cli("generate", "first-fit-worst").out)
    assert (len(document["sizes"]), "counts" in document) == (37, False)
