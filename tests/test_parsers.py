"""Any input gives a result or an InputError, and never another exception or a hang.

For a longer search, set FUZZ_ROUNDS, and FUZZ_SEED for other inputs.
"""

import contextlib
import gzip
import io
import json
import os
import random
import signal
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from damage import damaged_bytes, damaged_document, damaged_text
from support import ROOT

from packbench import InputError, read, verify
from packbench.benchmarks.instances.cases import Reading
from packbench.benchmarks.instances.generators import recipe
from packbench.benchmarks.instances.suite import load_suite
from packbench.cluster.disruption.policy_reading import read_policy as read_descheduler_policy
from packbench.cluster.disruption.times import read_schedule, required_duration
from packbench.cluster.ecs.expressions import compile_expression
from packbench.cluster.kube.profile import read_profiles
from packbench.cluster.kube.quantities import milli
from packbench.cluster.reading import read_cluster
from packbench.cluster.sim import config
from packbench.cluster.sim.inputs import Inputs, build_scenario
from packbench.core.spec import parse_spec
from packbench.formats.catalog import catalog_sheet
from packbench.formats.solution import read_solution
from packbench.formats.text import load
from packbench.heuristics.policy_file import read_policy
from packbench.runtime.plugins import choose

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "120"))
SEED = os.environ.get("FUZZ_SEED", "0")
HANG_SECONDS = 20
SAVED, FAULTS = ROOT / "tests/release/saved", ROOT / "tests/cluster/faults"

PODS = "name,cpu,Memory (GiB),count,conflicts\nweb,500m,1.5,3,db\ndb,2 vCPUs,3GB,1,\n"
CUTS = "Cut list\nPart;Length (mm);Qty;max per node\nrail;1.200,5;3;2\nleg;161 1/4;4;\n"
ALIGNED = "NAME   CPU(cores)   MEMORY(bytes)\nweb   250m   512Mi\ndb   1500m   2Gi\n"
CATALOG = (
    "name,vCPUs,memory_gib,cost per month,spot price,count,max_pods,labels,taints,arch\n"
    "small,2,4,$36.50,$10,3,20,a=b,k=v:NoSchedule,arm64\nlarge,8 vCPUs,32 GiB,$0.3 hourly,,,,,,\n"
)
TRACE = (
    "name,cpu,memory,memory_used,start,end,count,priority,qos\na,1,1Gi,2Gi,0,2 h,2,5,Burstable\n"
)
DATED = "name,cpu,start,end\na,1,2026-01-31T09:00:00Z,2026/01/31 10:00\nb,2,2026-01-31,\n"
EVENTS = "time,action,node,value\n60,taint,large-*,a=b:NoExecute\n2 min,drain,a=b,\n"
RULES = """{"version": 2, "resources": ["cpu", "memory"], "sizes": [[1, "2Gi"], ["500m", 3]],
"counts": [2, 1], "names": ["a", "b"], "conflicts": [[0, 1]], "max_per_node": [1, null],
"nodes": [{"name": "n", "capacity": [4, "8Gi"], "cost": 2, "count": 3}], "max_pods": 4}"""
DATASETS = '{"set": {"a": {"capacity": 9, "items": [6, 5]}}, "b": {"capacity": 4, "data": [[1]]}}'
POLICY = """apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictPerNode: 5
nodeSelector: a=b,c notin (d)
profiles:
- name: one
  pluginConfig:
  - {name: DefaultEvictor, args: {minPodAge: 5m, priorityThreshold: {value: 7}, nodeFit: true}}
  - {name: LowNodeUtilization, args: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}}
  plugins: {balance: {enabled: [LowNodeUtilization]}}
"""


def texts(folder, *names):
    return [(folder / name).read_text() for name in names]


def workbook():
    book, raw = openpyxl.Workbook(), io.BytesIO()
    for row in [("name", "size"), ("a", 1.5), ("b", 2)]:
        book.active.append(row)
    book.save(raw)
    return raw.getvalue()


def written(write):
    write(raw := io.BytesIO())
    return raw.getvalue()


def scenario(trace="trace.csv", nodes="nodes.csv", events=None, cluster=None):
    events = events and load(events)
    return build_scenario(Inputs("x", load(trace), catalog_sheet(nodes), cluster, events))


def descheduler_policy(path):
    cluster = read_cluster([path])
    for document in cluster.configurations.get("DeschedulerPolicy", []):
        read_descheduler_policy(document, cluster, 60)


def solution(path):
    (instance,) = read(SAVED / "tight.json")
    return verify(instance, read_solution(path))


def generator(text):
    return recipe(*parse_spec(text))


def with_capacity(capacity):
    return lambda path: read(path, capacity)


# Each parser of files: the suffix, valid samples, and how to read one.
FILES = {
    "list": (".txt", ["Sizes (mm)\n3 4.5, 1e1\n2 # c\n", "1 1/4\n2,5; 3\n"], with_capacity(99)),
    "bpplib": (".txt", ["3\n10\n6\n5\n4\n", "2\n10\n6 2\n5 1\n"], read),
    "orlib": (".txt", ["2\nu1\n10 2 2\n6\n5\nu2\n10.0 1 1\n4.5\n"], read),
    "vbp": (".vbp", ["2\n10 8\n2\n6 1 2\n5 4 1\n"], read),
    "conflicts": (".txt", ["4 10\n1 6 2 3\n2 5\n3 4 4\n4 1\n"], read),
    "variable-size": (".txt", ["2\n10 3 5\n8 2 4\n2\n6 2\n3 1\n"], read),
    "pods": (".csv", [PODS, ALIGNED], with_capacity("cpu=4,memory=8Gi")),
    "cuts": (".csv", [CUTS], with_capacity("6m")),
    "catalog": (".csv", [CATALOG], lambda path: read("pods.csv", nodes=path)),
    "cluster catalog": (".csv", [CATALOG], lambda path: scenario(nodes=path)),
    "trace": (".csv", [TRACE, DATED], scenario),
    "events": (".csv", [EVENTS], lambda path: scenario(events=path)),
    "instance": (".json", [RULES, *texts(SAVED, "tight.json", "fixed.json")], read),
    "datasets": (".json", [DATASETS], read),
    "instance with nodes": (".json", ['{"sizes": [[1, 2]]}'], with_capacity("cpu=4,memory=8")),
    "solution": (".json", texts(SAVED, "solution-plain.json", "solution-ffd.json"), solution),
    "policy": (".json", texts(SAVED, "policy-genetic.json"), read_policy),
    "suite": (".toml", texts(SAVED, "suite.toml"), lambda path: load_suite(Path(path), Reading())),
    "profile": (".yaml", texts(SAVED, "scheduler.yaml"), read_profiles),
    "descheduler policy": (".yaml", [POLICY], descheduler_policy),
    "manifests": (
        ".yaml",
        texts(FAULTS, "../controllers.yaml", "nodepool.yaml", "pdb-empty-selector.yaml"),
        lambda path: scenario(cluster=read_cluster([path])),
    ),
    "dump": (
        ".json",
        texts(FAULTS, "sticker.json", "spread-with-rs.json", "ecs-regex.json", "ecs-td.json"),
        lambda path: read_cluster([path]),
    ),
}
PACKED = {
    "gzip": gzip.compress(b"name,size\na,1.5\nb,2\n", mtime=0),
    "utf-16": "name,size\né,1.5\nb,2\n".encode("utf-16"),
    "xlsx": workbook(),
    "parquet": written(lambda to: pyarrow.parquet.write_table(pyarrow.table({"size": [1.5]}), to)),
    "npy": written(lambda to: np.save(to, np.array([[1, 2, 3, 1, 2, 3]]))),
    "npz": written(lambda to: np.savez_compressed(to, a=np.array([1.5, 2]))),
}
SPELLINGS = {
    "capacity": (["cpu=4,memory=16 GiB", "cpu=1 1/4,memory=2Gi"], lambda t: read("pods.csv", t)),
    "strategy": (["next-k-fit:k=2", "best-fit", "harmonic:k=5"], choose),
    "generator": (["uniform:pods=5:capacity=150"], generator),
    "autoscaler": (["karpenter:budget=0.5:spot_to_spot=true"], config.autoscaler),
    "quantity": (["1.5Gi", "250m", "1e3"], milli),
    "duration": (["1h30m", "1.5s"], lambda text: required_duration(text, "field")),
    "schedule": (["*/5 0-3 1,15 jan mon-fri", "@daily"], read_schedule),
    "ecs expression": (
        ["attribute:a =~ m5.* and not (attribute:b in [x, y] or attribute:c exists)"],
        compile_expression,
    ),
}

pytestmark = pytest.mark.filterwarnings("ignore::packbench.InputWarning")


@pytest.fixture(autouse=True)
def _other_inputs(saved):
    saved("name,cpu,memory\na,1,1Gi\n", "pods.csv")
    saved("name,cpu,memory\nlarge,8,32Gi\n", "nodes.csv")
    saved(TRACE, "trace.csv")
    saved((SAVED / "tight.json").read_text(), "tight.json")


@contextlib.contextmanager
def no_hang():
    previous = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the parser hangs"))
    signal.alarm(HANG_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)


def check(parse, samples, damage, name):
    """The samples are read, and some of their damaged copies are refused."""
    for sample in samples:
        parse(sample)
    rng, refused = random.Random(f"{name} {SEED}"), 0
    for _ in range(ROUNDS):
        given = damage(rng.choice(samples), rng)
        try:
            with no_hang():
                parse(given)
        except InputError:
            refused += 1
        except BaseException as error:
            error.add_note(f"The input: {given!r}")
            raise
    assert refused > 0


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file(name, saved):
    suffix, samples, parse = FILES[name]

    def damage(text, rng):
        keeps_form = suffix in (".json", ".yaml") and rng.random() < 0.7
        return (damaged_document if keeps_form else damaged_text)(text, rng)

    check(lambda text: parse(str(saved(text, f"input{suffix}"))), samples, damage, name)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("vbp", "2\n10 1e-400\n1\n6 1 2\n", "larger than a node"),
        ("bpplib", "1\n1e-400\n0.12345678901234568\n", "too small beside sizes that are floats"),
        ("suite", "seed = " + "9" * 5000, "too many digits"),
        ("suite", "seed = " + "[" * 5000, "nested too deeply"),
        ("instance", RULES.replace('"cpu"', '"memory"'), 'two resources are named "memory"'),
    ],
    ids=range(5),
)
def test_what_longer_searches_found(cli, saved, name, text, cause):
    path = saved(text, f"input{FILES[name][0]}")
    assert cause in cli("run" if name == "suite" else "pack", path).err


def test_a_saved_plan_whose_row_has_no_resources(cli, saved):
    document = json.loads((SAVED / "plan/placement.json").read_text())
    del document["rows"][1]["resources"]
    assert "kube-most-allocated" in cli("report", saved(json.dumps(document), "plan.json")).out


@pytest.mark.parametrize("name", PACKED)
def test_damaged_bytes(name, saved):
    check(lambda raw: read(saved(raw), 9), [PACKED[name]], damaged_bytes, name)


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_damaged_argument(name):
    samples, parse = SPELLINGS[name]
    check(parse, samples, damaged_text, name)
