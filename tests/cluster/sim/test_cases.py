"""Replays that are small enough to work out by hand."""

from pathlib import Path

import pytest
from replay_objects import budget, node, pod
from support import ROOT, SHARED, needs_shared

HEAD = "name,cpu,start,end\n"
NONE, KARPENTER = ("--autoscaler", "none"), ("--autoscaler", "karpenter")
TWO = "name,cpu,cost,count\nnode,4,1,2\n"
SIZES = "name,cpu,cost\nsmall,2,1\nlarge,8,3\n"


def test_a_node_is_billed_from_launch_and_ready_a_minute_later(simulate):
    row = simulate(HEAD + "a,1,0,3600\n")
    assert (row["node_hours"], row["cost"], row["ideal"], row["peak_nodes"]) == (1, 1, 1, 1)
    assert row["lower_bound"] == pytest.approx(59 / 60)
    assert (row["pending_median"], row["unplaced"], row["evictions"]) == (60, 0, 0)
    assert simulate(HEAD + "a,1,0,3600\n", "--set", "boot=90")["pending_p99"] == 90


def test_a_pod_leaves_at_its_end_however_long_it_waited(simulate):
    row = simulate(HEAD + "brief,1,0,30\nhuge,5,0,100\n")
    assert (row["unplaced"], row["seconds_billed"], row["served"]) == (2, 100, 0)
    assert (row["lower_bound"], row["ratio"]) == (0, None)


def test_scale_up_waits_for_the_scan_and_scale_down_for_ten_minutes(simulate):
    row = simulate(HEAD + "a,4,0,7200\nb,4,1003,2000\n")
    assert (row["pending_p99"], row["seconds_billed"]) == (67, 7200 + 2600 - 1010)


@pytest.mark.parametrize(("threshold", "billed"), [(0.500001, 7200 + 1630), (0.5, 14400)])
def test_only_a_node_under_the_threshold_is_drained(simulate, threshold, billed):
    trace = HEAD + "a,2,0,7200\nb,2,0,1000\nc,2,0,7200\nd,2,0,1000\n"
    flags = ("--autoscaler", f"cluster-autoscaler:utilization_threshold={threshold}")
    assert simulate(trace, *flags)["seconds_billed"] == billed


def test_groups_keep_their_limits(simulate):
    nodes = "name,cpu,cost,min,count\nnode,4,1,1,2\n"
    row = simulate("name,count,cpu,start,end\na,3,4,0,600\nb,1,1,7000,7200\n", nodes=nodes)
    assert (row["peak_nodes"], row["unplaced"], row["seconds_billed"]) == (2, 1, 7200 + 1200)


@pytest.mark.parametrize(
    ("expander", "cost"), [("least-waste", 5), ("price", 3), ("least-nodes", 3), ("priority", 9)]
)
def test_expanders(simulate, expander, cost):
    nodes = "name,cpu,cost,priority\nsnug,2,2.5,\nroomy,8,3,\nliked,3,4.5,7\n"
    flags = ("--autoscaler", f"cluster-autoscaler:expander={expander}:utilization_threshold=0")
    assert simulate(HEAD + "a,2,0,3600\nb,2,0,3600\n", *flags, nodes=nodes)["cost"] == cost


def test_karpenter_batches_and_buys_the_cheapest_that_holds_the_batch(simulate):
    trace = HEAD + "a,2,0,3601\nb,2,0.5,3601\nc,2,1,3601\nd,2,1,3601\n"
    row = simulate(trace, *KARPENTER, nodes=SIZES)
    assert (row["peak_nodes"], row["cost"]) == (1, pytest.approx(3 * 3599 / 3600))
    assert simulate(HEAD + "a,2,0,3601\nb,2,0,3601\n", *KARPENTER, nodes=SIZES)["cost"] == 2


def test_karpenter_replaces_a_node_with_a_cheaper_one(simulate):
    row = simulate(HEAD + "a,7,0,1000\nb,1,0,3600\n", *KARPENTER, nodes=SIZES)
    # The small node is launched at 1000 and ready at 1060, and the pod has 30 s of grace.
    assert row["cost"] == pytest.approx((3 * 1089 + 2600) / 3600)
    assert (row["evictions_by_cause"], row["pending_p99"]) == ({"drained": 1}, 61)


def test_karpenter_deletes_a_node_whose_pods_fit_elsewhere(simulate):
    row = simulate(HEAD + "a,3,0,3600\nb,3,0,1000\nc,1,0,1000\nd,1,0,3600\n", *KARPENTER)
    assert row["seconds_billed"] == 3599 + 1029


def test_karpenter_uses_the_notice_of_a_spot_interruption(simulate):
    options = {"nodes": "name,cpu,spot\nnode,4,true\n", "events": "1000,interrupt,node-1\n"}
    warned = simulate(HEAD + "a,1,0,3600\n", *KARPENTER, "--set", "spot_lifetime=0", **options)
    struck = simulate(HEAD + "a,1,0,3600\n", "--set", "spot_lifetime=0", **options)
    assert (warned["evictions_by_cause"], warned["pending_p99"]) == ({"drained": 1}, 122)
    assert (struck["evictions_by_cause"], struck["pending_p99"]) == ({"node_lost": 1}, 120)


def test_a_failed_nodes_pods_return_when_the_failure_is_noticed(simulate):
    row = simulate(HEAD + "a,1,0,3600\n", *NONE, nodes=TWO, events="100,fail,node-1\n")
    assert (row["pending_p99"], row["node_hours"]) == (350, 2)


def test_preemption_waits_out_the_grace_period_and_the_victim_returns(simulate):
    trace = "name,cpu,priority,start,end\nlow,4,0,0,1000\nhigh,4,9,100,200\n"
    row = simulate(trace, *NONE, nodes="name,cpu,count\nnode,4,1\n")
    assert (row["pending_median"], row["pending_p99"]) == (30, 100)
    assert row["evictions_by_cause"] == {"preempted": 1}


def test_memory_pressure_evicts_by_class(simulate):
    trace = (
        "name,memory,memory_used,qos,start,end\nsafe,4Gi,4Gi,Guaranteed,0,100\n"
        "middle,1Gi,3Gi,Burstable,0,100\nfirst,,2Gi,BestEffort,0,100\n"
    )
    row = simulate(trace, *NONE, nodes="name,memory,count\nnode,8Gi,1\n")
    assert (row["evictions_by_cause"], row["use"]) == ({"out_of_memory": 1}, {"memory": 5 / 8})


def test_no_execute_evicts_when_the_toleration_runs_out(simulate):
    tolerant = {"key": "k", "operator": "Exists"}
    pods = [
        pod("never", "a", tolerations=[tolerant]),
        pod("later", "a", tolerations=[tolerant | {"tolerationSeconds": 500}]),
        pod("now", "a"),
    ]
    events = "100,taint,a,k=v:NoExecute\n1200,untaint,a,k\n"
    row = simulate("", *NONE, nodes=None, objects=[node("a"), *pods], events=events)
    # A new pod tolerates the taint afresh, so `later` is evicted at 600 and again at 1100.
    assert (row["evictions"], row["pending_median"], row["pending_p99"]) == (3, 0, 1100)


def test_cordon_keeps_new_pods_off_and_drain_keeps_to_the_budget(simulate):
    objects = [node("a"), pod("x", "a"), pod("y", "a"), budget(maxUnavailable=1)]
    row = simulate("", *NONE, nodes=None, objects=objects, events="100,drain,a\n700,uncordon,a\n")
    assert (row["evictions"], row["pending_median"], row["pending_p99"]) == (1, 0, 600)


@pytest.mark.parametrize(
    "kept",
    [
        {"owner": None},
        {"volumes": [{"emptyDir": {}}]},
        {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}},
    ],
)
def test_pods_that_keep_the_cluster_autoscaler_from_a_node(simulate, kept):
    others = [node("a"), node("b"), pod("x", "a", 3)]
    assert simulate("", nodes=None, objects=[*others, pod("y", "b")])["evictions"] == 1
    assert simulate("", nodes=None, objects=[*others, pod("y", "b", **kept)])["evictions"] == 0


def deschedule(simulate, plugin, *objects, strategy="kube-default", **options):
    flags = (*NONE, "--descheduler", plugin, "--duration", 200)
    objects = [node("a", 10), node("b", 10, disk="ssd"), *objects]
    return simulate("", *flags, nodes=None, objects=objects, strategy=strategy, **options)[
        "evictions"
    ]


def test_descheduler_plugins(simulate):
    crowd = [pod(f"p{n}", "a", 2) for n in range(4)]
    assert deschedule(simulate, "RemoveDuplicates", *crowd) == 2
    assert deschedule(simulate, "LowNodeUtilization", *crowd) == 2
    assert deschedule(simulate, "HighNodeUtilization", *crowd, pod("q", "b")) == 1
    term = {
        "labelSelector": {"matchLabels": {"app": "web"}},
        "topologyKey": "kubernetes.io/hostname",
    }
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    pair = [pod(name, "a", affinity=apart) for name in "xy"]
    assert deschedule(simulate, "RemovePodsViolatingInterPodAntiAffinity", *pair) == 1


@pytest.mark.parametrize(
    ("kept", "more"),
    [
        ({"priorityClassName": "system-node-critical"}, []),
        ({"owner": None}, []),
        ({"owner": "DaemonSet"}, []),
        ({"volumes": [{"hostPath": {"path": "/data"}}]}, []),
        ({}, [budget(minAvailable="100%")]),
    ],
)
def test_pods_that_the_descheduler_never_evicts(simulate, kept, more):
    pods = [pod(f"p{n}", "a", 2, **kept) for n in range(4)]
    other = pod("other", "a", 0, owner=None)
    assert deschedule(simulate, "LowNodeUtilization", *pods, other, *more) == 0


def test_descheduler_takes_the_lowest_priority_first(simulate):
    trace = "name,cpu,priority,start,end\nhigh,2,5,0,1000\nlow,1,1,0,1000\n"
    flags = (*NONE, "--descheduler", "LowNodeUtilization", "--duration", 100)
    # Moving `low` brings the node down to half. Moving `high` would leave no room for a return.
    row = simulate(trace, *flags, "--set", "grace=100", nodes="name,cpu,count\na,4,1\nb,1.5,1\n")
    assert (row["evictions"], row["served"]) == (1, 1)


@pytest.mark.parametrize(
    ("scenario", "kind"),
    [
        ("rollout-burst", "rollout burst"),
        ("missing-requests", "missing requests"),
        ("fragmentation", "fragmentation"),
        ("hot-node", "hot node"),
        ("stuck-volume", "stuck by a volume and anti-affinity"),
        ("priority-inversion", "priority inversion"),
        ("blocked-scale-down", "budget blocks scale-down"),
    ],
)
def test_each_scenario_names_its_failure(cli, scenario, kind):
    assert kind in cli("simulate", scenario).out.lower()


def test_a_healthy_replay_names_no_failure(simulate):
    assert simulate(HEAD + "a,1,0,3600\nb,1,500,900\n")["findings"] == []


def test_leaving_pods_waiting_does_not_look_cheap(cli, saved):
    trace = saved("name,count,cpu,start,end\na,4,4,0,36000\n", "trace.csv")
    flags = ("--autoscaler", "cluster-autoscaler:max_nodes=1,karpenter", "-s", "best-fit")
    out = cli("simulate", trace, "--capacity", "cpu=4", *flags).out
    assert "! 10.00" in out
    assert "served their pods: best-fit with karpenter" in out


@pytest.mark.parametrize(
    "trace",
    [
        "Name;CPU;Start;End\r\na;0,5;1000;4600\r\n",
        "\ufeffname,cpu,start,end\na,500m,2026-01-31T09:00:00Z,2026-01-31T11:00:00+01:00\n",
        "name\tcpu\tstart\tend\tnote\na\t0.5\t2026-01-31 23:30\t2026-02-01 00:30\tfine\n\n",
    ],
)
def test_a_trace_as_people_save_it(simulate, trace):
    row = simulate(trace)
    assert (row["node_hours"], row["use"]) == (1, {"cpu": pytest.approx(59 / 480)})


def test_fractions_of_any_resource_are_exact(simulate):
    trace = "name,count,gpu,start,end\na,3,1/3,0,3600\n"
    assert simulate(trace, nodes="name,nvidia.com/gpu\nnode,1\n")["peak_nodes"] == 1


@pytest.mark.parametrize(("price", "total"), [("5/3", 5), ("1/3", 1)])
def test_a_price_that_no_float_holds_is_exact(simulate, price, total):
    nodes = f"name,cpu,cost,count\nnode,4,{price},1\n"
    row = simulate(HEAD + "a,1,0,10800\n", *NONE, nodes=nodes)
    assert (row["cost"], row["lower_bound"], row["ideal"], row["ratio"]) == (total, total, total, 1)


@pytest.mark.parametrize(
    ("trace", "flags", "cause"),
    [
        (HEAD + "a,1,10,5\n", (), "line 2: the pod ends before it starts"),
        (HEAD + "a,1,0,5kg\n", (), 'line 2, end: "5kg" is not a time'),
        (HEAD + "a,1,0,9\nb,x,0,9\n", (), 'line 3, cpu: "x" is not a number'),
        (HEAD + "a,1,0,1e12\n", (), "more than ten years"),
        ("name,cpu\na,1\n", (), "a trace needs a header"),
        ("name,cpu,gpu,start,end\na,1,1,0,9\n", (), '"gpu", which no node has'),
        (HEAD + "a,1,0,9\n", ("-s", "ffd"), "needs all pods at once"),
        (HEAD + "a,1,0,9\n", NONE, "--autoscaler none needs a fixed fleet"),
        (HEAD + "a,1,0,9\n", ("--duration", "0"), "--duration must be above 0"),
        (HEAD + "a,1,0,9\n", ("--autoscaler", "karpenter:budget=10"), "share from 0 to 1"),
        (HEAD + "a,1,0,9\n", ("--set", "boot=-1"), "boot must be from 0"),
    ],
)
def test_bad_input(cli, saved, trace, flags, cause):
    printed = cli("simulate", saved(trace, "trace.csv"), "--capacity", "cpu=4", *flags)
    assert (printed.code, cause in printed.err) == (2, True), printed.err


def test_a_plugin_places_pods_and_sees_whole_numbers_unscaled(cli, saved):
    rule = (
        "import packbench\n@packbench.priority('mine')\ndef mine(size, rooms):\n"
        "    assert size == 3 and rooms[-1] == 4\n    return -rooms\n"
    )
    flags = ("--capacity", "cpu=4", "--plugin", saved(rule, "rule.py"), "-s", "mine")
    assert cli("simulate", saved(HEAD + "a,3,0,99\n", "t.csv"), *flags).code == 0
    failed = cli("simulate", saved(HEAD + "a,2,0,99\n", "t.csv"), *flags, "--jobs", 2)
    assert (failed.code, "mine failed: AssertionError" in failed.err) == (1, True)


@pytest.mark.parametrize("workload", ["steady", "daily", "burst", "batch"])
def test_a_workload_repeats_from_its_file(cli, workload):
    spelling, nodes = f"{workload}:pods=60:hours=1", ("--capacity", "cpu=8,memory=64Gi")
    cli("generate", spelling, "--out", "trace.csv")
    runs = [
        cli("simulate", name, *nodes, "-s", "kube-default", "--format", "json").json
        for name in (spelling, "trace.csv")
    ]
    first, second = ([row | {"trace": "", "seconds": 0} for row in rows] for rows in runs)
    assert first == second
    assert first[0]["pods"] == 60


def test_manifests_are_a_starting_state(cli):
    shop = (ROOT / "docs/example/shop.yaml", "--nodes", ROOT / "docs/example/nodes.csv")
    for row in cli("simulate", *shop, "--zones", "a,b,c", "--format", "json").json:
        assert (row["pods"], row["unplaced"]) == (9, 0)
        assert row["peak_nodes"] >= 6


def test_report_plots_a_saved_simulation(cli, saved):
    trace = saved(HEAD + "<b>x</b>,9,0,900\ny,1,0,900\n", "trace.csv")
    shown = cli("simulate", trace, "--capacity", "cpu=4", "--out", "saved").out
    assert cli("report", "saved", "--out", "page.html").out == shown
    page = Path("page.html").read_text()
    assert (page.count("<svg"), "pending pods" in page, "<b>x" in page) == (5, True, False)


@needs_shared
def test_alibaba(cli):
    flags = ("-s", "best-fit", "--autoscaler", "none", "--format", "json")
    (row,) = cli("simulate", SHARED / "alibaba", *flags, "--time-limit", 0).json
    assert (row["pods"], row["peak_nodes"], row["unplaced"]) == (8151, 1523, 0)


def test_where_the_stock_is_too_small_the_ideal_is_for_an_endless_one(simulate):
    trace = "name,cpu,gpu,start,end,count\na,1,1,0,3600,2\nb,1,0,0,3600,12\n"
    nodes = "name,cpu,gpu,cost,count\ng,4,1,1,1\nc,4,0,1,5\n"
    assert simulate(trace, *NONE, nodes=nodes)["ideal"] == 4
    assert simulate(HEAD + "a,1,0,60\n", nodes="name,cpu,count\nnone,4,0\n")["ideal"] == 0


@pytest.mark.parametrize("action", ["cordon", "drain"])
def test_karpenter_removes_a_cordoned_node_once_it_is_empty(simulate, action):
    trace = HEAD + "a,4,0,1000\nb,4,35000,36000\n"
    assert simulate(trace, *KARPENTER, events=f"600,{action},node-1\n")["node_hours"] < 0.6


@pytest.mark.parametrize("time", ["1800", "2026-01-01 0:30"])
def test_events_beside_timestamps(simulate, time):
    trace = HEAD + "a,1,2026-01-01T00:00:00Z,2026-01-01T01:00:00Z\n"
    assert simulate(trace, *NONE, nodes=TWO, events=f"{time},fail,node-1\n")["evictions"] == 1


def test_a_pod_with_no_end_is_never_dropped(simulate):
    assert simulate(HEAD + "a,1,0,3600\nb,1,3600,\n")["pods"] == 2


def test_a_pod_that_keeps_running_out_of_memory_buys_no_fleet(simulate):
    trace = "name,memory,memory_used,start,end\na,1Gi,6Gi,0,3600\n"
    row = simulate(trace, nodes="name,memory\nn,4Gi\n")
    assert (row["peak_nodes"], row["evictions"] < 25) == (1, True)


@pytest.mark.parametrize(
    ("trace", "note"),
    [
        ("name,memory,gpu_used,start,end\na,1Gi,1,0,60\n", 'not used: "gpu_used"'),
        ("name,memory,start,end\na,512,0,60\n", "was read as 512 bytes"),
        ("name,memory,start,end\na,1Gi,1767225600000,1767225660000\n", "like milliseconds"),
        ("name,memory,start,end\na,1Gi,46027.375,46037.4375\n", "a spreadsheet's day numbers"),
    ],
)
def test_likely_mistakes_get_a_note(cli, saved, trace, note):
    assert note in cli("simulate", saved(trace, "t.csv"), "--capacity", "memory=4Gi").err


def test_a_damaged_or_newer_simulation_gets_one_error(cli, saved):
    body = '"run": {}, "rows": [{}], "courses": [], "bound_cut_short": false}'
    for version, cause in ((1, "is damaged"), (2, "reads version 1")):
        printed = cli("report", saved(f'{{"version": {version}, {body}', "simulation.json"))
        assert (printed.code, cause in printed.err) == (2, True)


def test_an_unusable_out_is_refused_before_the_work(cli, saved):
    printed = cli("simulate", "hot-node", "--out", saved("", "file") / "below")
    assert (printed.code, printed.out) == (2, "")


@pytest.mark.parametrize(("owner", "served"), [("ReplicaSet", 0.6), (None, 0.1)])
def test_only_a_controller_brings_a_lost_pod_back(simulate, owner, served):
    objects = [node("a"), node("b"), pod("x", "a", owner=owner)]
    flags = (*NONE, "--duration", 1000)
    row = simulate("", *flags, nodes=None, objects=objects, events="100,fail,a\n")
    assert row["served"] == pytest.approx(served, abs=0.06)


@pytest.mark.parametrize(("allowed", "found"), [(0, ["budget blocks scale-down"]), (1, [])])
def test_a_drain_that_a_budget_stalls_is_named(simulate, allowed, found):
    objects = [node("a"), node("b"), pod("x", "a"), budget(maxUnavailable=allowed)]
    flags = (*NONE, "--duration", 1000)
    row = simulate("", *flags, nodes=None, objects=objects, events="100,drain,a\n")
    assert [finding["kind"] for finding in row["findings"]] == found


def test_many_short_pods_that_never_ran_mark_the_cost(cli, saved):
    trace = saved("name,count,cpu,start,end\nlong,1,4,0,36000\nbrief,5,1,100,110\n", "trace.csv")
    assert "! " in cli("simulate", trace, "--capacity", "cpu=4", "-s", "best-fit").out
