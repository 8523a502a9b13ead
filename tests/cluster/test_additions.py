"""What Kubernetes adds to manifests, and the notes on what is not modelled."""

import json
from pathlib import Path

import pytest
import yaml

import packbench
from packbench import InputError, InputWarning
from packbench.cluster.kube.selectors import Toleration
from packbench.cluster.reading import read_cluster

FAULTS = Path(__file__).parent / "faults"
CAPACITY = "cpu=4,memory=16Gi"
CONTAINERS = [{"name": "a", "resources": {"requests": {"cpu": "100m"}}}]


def item(kind, name="web", metadata=(), **fields):
    return {"kind": kind, "metadata": {"name": name, **dict(metadata)}, **fields}


def workload(kind="Deployment", name="web", pod=(), annotations=(), **spec):
    metadata = {"labels": {"app": "web"}, "annotations": dict(annotations)}
    template = {"metadata": metadata, "spec": {"containers": CONTAINERS, **dict(pod)}}
    selector = {} if kind == "DeploymentConfig" else {"matchLabels": {"app": "web"}}
    return item(kind, name, spec={"template": template, "selector": selector, **spec})


def running(name, kind, owner, labels=(), **status):
    owners = [{"kind": kind, "name": owner, "controller": True}]
    metadata = {"ownerReferences": owners, "labels": dict(labels)}
    spec = {"nodeName": "n", "containers": CONTAINERS}
    return item("Pod", name, metadata, spec=spec, status={"phase": "Running", **status})


def apart(**term):
    term = {"labelSelector": {}, "topologyKey": "kubernetes.io/hostname", **term}
    rule = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    return {"affinity": {"podAntiAffinity": rule}}


def hpa(least, most, kind="Deployment"):
    target = {"kind": kind, "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    return item("HorizontalPodAutoscaler", spec=spec)


def keda(annotations=(), **spec):
    spec = {"scaleTargetRef": {"name": "web"}, **spec}
    metadata = {"annotations": dict(annotations)}
    return item("ScaledObject", metadata=metadata, apiVersion="keda.sh/v1alpha1", spec=spec)


@pytest.fixture
def read(saved):
    def run(*objects, autoscaled=None):
        return read_cluster([str(saved(json.dumps(objects), "objects.json"))], autoscaled)

    return run


@pytest.mark.parametrize("name", ["template-hash.yaml", "hpa-min.yaml"])
def test_three_nodes_are_needed(name):
    best = packbench.plan(FAULTS / name, "exact", capacity=CAPACITY).best
    assert (best.nodes, best.status) == (3, "optimal")


@pytest.mark.parametrize(
    ("kind", "key", "nodes"),
    [
        ("Rollout", "rollouts-pod-template-hash", 3),
        ("StatefulSet", "controller-revision-hash", 3),
        ("StatefulSet", "apps.kubernetes.io/pod-index", 2),
        ("StatefulSet", "statefulset.kubernetes.io/pod-name", 1),
        ("Job", "batch.kubernetes.io/job-name", 3),
        ("Job", "controller-uid", 3),
        ("Job", "batch.kubernetes.io/job-completion-index", 2),
        ("DeploymentConfig", "deploymentconfig", 3),
        ("Deployment", "no-such-label", 6),
    ],
)
def test_a_controllers_label_narrows_anti_affinity(saved, kind, key, nodes):
    size = {"replicas": 3, "parallelism": 3, "completionMode": "Indexed"}
    pods = {name: {"hostname": name, **apart(matchLabelKeys=[key])} for name in "ab"}
    objects = [workload(kind, name, pod, **size) for name, pod in pods.items()]
    best = packbench.plan(saved(json.dumps(objects), "a.json"), "exact", capacity=CAPACITY).best
    assert (best.nodes, best.status) == (nodes, "optimal")


def test_equal_templates_have_equal_hashes(read):
    pods = read(workload(name="a"), workload(name="b"), workload(name="c", pod={"hostname": "c"}))
    a, b, c = (pod.template.labels["pod-template-hash"] for pod in pods.pods)
    assert a == b != c


def test_replicas_share_a_template_if_nothing_tells_them_apart(read):
    assert len({pod.template for pod in read(workload("StatefulSet", replicas=3)).pods}) == 1


@pytest.mark.parametrize(
    ("replicas", "autoscaler", "autoscaled", "pods"),
    [
        (9, hpa(2, 5), None, 5),
        (3, hpa(2, 5), None, 3),
        (None, hpa(2, 5), None, 2),
        (0, hpa(2, 5), None, 0),
        (0, hpa(2, 5), "max", 0),
        (0, keda(minReplicaCount=2), None, 2),
        (0, keda(minReplicaCount=2, idleReplicaCount=0), None, 0),
        (3, keda(), "min", 0),
        (0, keda(), "max", 100),
        (3, keda({"autoscaling.keda.sh/paused-replicas": "7"}), "max", 7),
        (3, keda({"autoscaling.keda.sh/paused": "true"}, minReplicaCount=5), None, 3),
    ],
)
def test_autoscalers_limit_replicas(read, replicas, autoscaler, autoscaled, pods):
    assert len(read(workload(replicas=replicas), autoscaler, autoscaled=autoscaled).pods) == pods


@pytest.mark.parametrize(("least", "most", "pods"), [(5, 9, 5), (1, 2, 3)])
def test_an_autoscaler_adds_to_a_dump_but_takes_nothing_from_it(read, least, most, pods):
    labels = {"rollouts-pod-template-hash": "x"}
    given = [running(name, "ReplicaSet", "web-x", labels) for name in "abc"]
    assert len(read(*given, hpa(least, most, "Rollout")).pods) == pods


def test_a_rollout_is_a_workload():
    assert len(read_cluster([str(FAULTS / "rollout.json")]).pods) == 22


@pytest.mark.parametrize(("scale_down", "pods"), [("never", 6), ("onsuccess", 4)])
def test_a_rollout_may_take_a_deployments_template(read, scale_down, pods):
    reference = {"kind": "Deployment", "name": "web", "scaleDown": scale_down}
    rollout = item("Rollout", "r", spec={"replicas": 4, "workloadRef": reference})
    assert len(read(workload(replicas=2), rollout).pods) == pods
    with pytest.raises(InputError, match='Rollout r: its workloadRef "web" was not given'):
        read(rollout)


def test_pods_under_an_operator_are_counted_once(read):
    owners = {"ownerReferences": [{"kind": "Prometheus", "name": "p", "controller": True}]}
    owned = workload("StatefulSet", replicas=1) | {"metadata": {"name": "web", **owners}}
    assert (
        len(read(item("Prometheus", "p"), owned, running("web-0", "StatefulSet", "web")).pods) == 1
    )


def test_a_pod_with_no_hash_is_not_counted_beside_its_deployment(read):
    assert len(read(workload(replicas=1), running("web-x-1", "ReplicaSet", "web-x")).pods) == 1


def test_a_job_runs_only_what_is_left(read):
    job = workload("Job", parallelism=4, completions=10) | {"status": {"succeeded": 8}}
    assert len(read(job).pods) == 2
    assert len(read(workload("Job", suspend="n")).pods) == 1


@pytest.mark.parametrize("name", ["spread-no-rs.json", "spread-with-rs.json"])
def test_a_pod_shows_the_replica_set_that_a_dump_leaves_out(cli, name):
    printed = cli("explain", FAULTS / name, "default/web-5d9b-new", "--format", "json")
    assert printed.json["best"] == ["n1"]


@pytest.mark.parametrize(
    ("version", "spec", "covered"),
    [("v1", {"selector": {}}, True), ("v1", {}, False), ("v1beta1", {"selector": {}}, False)],
)
def test_a_budgets_empty_selector(read, version, spec, covered):
    cluster = read(
        workload(), item("PodDisruptionBudget", apiVersion=f"policy/{version}", spec=spec)
    )
    assert cluster.budgets[0].pods.has(cluster.pods[0].template) == covered


def test_pods_tolerate_a_failed_node_for_a_time_and_daemons_for_ever(read):
    cluster = read(workload(), workload("DaemonSet"))
    for pod, seconds in ((cluster.pods[0], 300), (cluster.daemons[0], None)):
        found = [one for one in pod.template.rules.tolerations if one.key.endswith("not-ready")]
        assert found == [
            Toleration("node.kubernetes.io/not-ready", "Exists", "", "NoExecute", seconds)
        ]


@pytest.mark.parametrize(
    ("label", "is_on"), [("cloud.google.com/gke-nodepool", True), ("a", False)]
)
def test_managed_clusters_tolerate_the_taint_of_a_gpu(read, label, is_on):
    taints = [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}]
    node = item("Node", metadata={"labels": {label: "x"}}, spec={"taints": taints})
    gpu = {"containers": [{"resources": {"limits": {"nvidia.com/gpu": 1}}}]}
    cluster = read(node, workload(pod=gpu))
    keys = {one.key for one in cluster.pods[0].template.rules.tolerations}
    assert ("nvidia.com/gpu" in keys) == is_on
    assert any("ExtendedResourceToleration" in note for note in cluster.notes) != is_on


def test_a_new_volume_keeps_to_the_zones_of_the_default_class(saved):
    default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    zones = [{"matchLabelExpressions": [{"key": "topology.gke.io/zone", "values": ["b"]}]}]
    objects = [
        item("StorageClass", metadata=default, allowedTopologies=zones),
        workload("StatefulSet", volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": {}}]),
    ]
    path = saved(json.dumps(objects), "a.json")
    for zone, fits in (("a", False), ("b", True)):
        assert packbench.plan(path, "ffd", capacity=CAPACITY, zones=[zone]).succeeded == fits


def storage_class(name, zone, mark="storageclass.kubernetes.io", year=2024):
    metadata = {"creationTimestamp": f"{year}-01-01T00:00:00Z"}
    if mark:
        metadata["annotations"] = {f"{mark}/is-default-class": "true"}
    zones = [{"matchLabelExpressions": [{"key": "topology.kubernetes.io/zone", "values": [zone]}]}]
    return item("StorageClass", name, metadata, allowedTopologies=zones)


def zones_that_fit(saved, classes, annotations=(), **spec):
    claim = {"metadata": {"name": "data", "annotations": dict(annotations)}, "spec": spec}
    objects = [*classes, workload("StatefulSet", volumeClaimTemplates=[claim])]
    path = saved(json.dumps(objects), "a.json")
    plans = {zone: packbench.plan(path, "ffd", capacity=CAPACITY, zones=[zone]) for zone in "ab"}
    return [zone for zone, plan in plans.items() if plan.succeeded]


@pytest.mark.parametrize(
    "classes",
    [
        pytest.param([storage_class("x", "b", "storageclass.beta.kubernetes.io")], id="beta"),
        pytest.param([storage_class("x", "a"), storage_class("y", "b", year=2025)], id="newest"),
        pytest.param([storage_class("y", "a"), storage_class("x", "b")], id="first by name"),
    ],
)
def test_the_default_class_is_the_one_that_kubernetes_chooses(saved, classes):
    assert zones_that_fit(saved, classes) == ["b"]


def test_the_legacy_annotation_of_a_claim_overrules_its_class_name(saved):
    classes = [storage_class("x", "a"), storage_class("y", "b", mark=None)]
    legacy = {"volume.beta.kubernetes.io/storage-class": "y"}
    assert zones_that_fit(saved, classes, legacy, storageClassName="x") == ["b"]


def test_an_empty_term_of_allowed_topologies_matches_no_node(saved):
    storage = storage_class("x", "b")
    storage["allowedTopologies"].append({})
    assert zones_that_fit(saved, [storage]) == ["b"]


def test_the_pods_of_a_clone_set_have_both_hashes(read):
    labels = read(workload("CloneSet")).pods[0].template.labels
    assert labels["controller-revision-hash"] == f"web-{labels['pod-template-hash']}"


def test_an_instance_id_tells_the_pods_of_a_clone_set_apart_only_if_it_is_selected(read):
    key = "apps.kruise.io/cloneset-instance-id"
    dumped = read(*(running(name, "CloneSet", "web", {key: name}) for name in "ab"))
    assert len({pod.template for pod in dumped.pods}) == 1
    made = read(workload("CloneSet", pod=apart(mismatchLabelKeys=[key]), replicas=2))
    assert len({pod.template.labels[key] for pod in made.pods}) == 2


def test_the_pods_of_a_deployment_config_name_it_and_their_controller(read):
    labels = read(workload("DeploymentConfig")).pods[0].template.labels
    assert (labels["deploymentconfig"], labels["deployment"]) == ("web", "web-1")


@pytest.mark.parametrize(
    ("namespace", "pod", "is_injected"),
    [
        ({"istio-injection": "enabled"}, {}, True),
        ({"istio-injection": "enabled"}, {"sidecar.istio.io/inject": "false"}, False),
        ({"istio-injection": "enabled"}, {"vault.hashicorp.com/agent-inject": "false"}, True),
        ({"istio-injection": "disabled"}, {"sidecar.istio.io/inject": "true"}, False),
        ({"istio-injection": "disabled", "istio.io/rev": "canary"}, {}, False),
        ({"linkerd.io/inject": "disabled"}, {"linkerd.io/inject": "enabled"}, True),
        ({}, {"consul.hashicorp.com/connect-inject": "False"}, False),
    ],
)
def test_each_webhook_decides_on_its_own_sidecar(read, namespace, pod, is_injected):
    cluster = read(item("Namespace", "default", {"labels": namespace}), workload(annotations=pod))
    assert any("Sidecars" in note for note in cluster.notes) == is_injected


def test_only_the_annotations_that_steer_disruption_are_kept(read):
    marks = {"karpenter.sh/do-not-disrupt": "true"}
    (pod,) = read(workload(annotations={**marks, "token": "hunter2"})).pods
    assert pod.marks == marks


CLAIM = {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}
RESIZING = [{"type": "PodResizePending", "status": "True"}]


@pytest.mark.parametrize(
    ("objects", "word"),
    [
        ([workload(pod={"resourceClaims": [{"name": "gpu"}]})], "Resource claims"),
        ([workload(pod={"schedulingGates": [{"name": "x"}]})], "gates"),
        ([workload(pod={"schedulerName": "volcano"})], "volcano"),
        ([workload(pod={"runtimeClassName": "kata"})], "kata"),
        ([workload(pod={"os": {"name": "windows"}})], "windows"),
        ([workload(pod=apart(namespaceSelector={"matchLabels": {"a": "b"}}))], "No Namespace"),
        ([workload(pod=CLAIM)], "attached volumes"),
        ([workload(annotations={"linkerd.io/inject": "enabled"})], "Sidecars"),
        ([workload(), item("ResourceQuota")], "quotas"),
        ([workload(), item("VerticalPodAutoscaler")], "Vertical"),
        ([workload(name="other"), hpa(1, 2)], "workload was not given"),
        ([running("p", "Job", "web", nominatedNodeName="n")], "Nominated"),
        ([running("p", "Job", "web", conditions=RESIZING)], "resize"),
        (
            [
                workload(),
                item("LimitRange", spec={"limits": [{"type": "Container", "max": {"cpu": "50m"}}]}),
            ],
            "would refuse",
        ),
    ],
)
def test_what_is_not_modelled_is_noted(read, objects, word):
    assert [note for note in read(*objects).notes if word in note and note.endswith(": web.")]


def test_notes_are_grouped_and_only_on_what_is_used(read):
    assert read(workload(), workload("DaemonSet"), hpa(1, 2)).notes == []
    gated = [workload(name=name, pod={"schedulingGates": [{}]}, replicas=3) for name in "ab"]
    (note,) = read(*gated).notes
    assert note.endswith(": a, b.")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ingress.yaml", "{{- if .Values.on }}\nkind: Ingress\nmetadata:\n  name: {{ .a }}\n"),
        ("values.yaml", "controller:\n  kind: Deployment\n  tag: [\n"),
        ("values.yaml", "kind: DaemonSet\nreplicaCount: 2\n"),
        ("vpa.yaml", "kind: Foo\nspec:\n  target:\n    kind: Deployment\n  a: {{ b }}\n"),
        ("tsconfig.json", '{\n  // a comment\n  "a": {"b": 1,}, /* c: */\n'),
        ("blob.json", b"\x01\x02\x03\xff" * 9),
    ],
)
def test_an_irrelevant_invalid_file_does_not_stop_a_folder(saved, name, content):
    folder = saved(yaml.dump(workload()), "app/web.yaml").parent
    path = saved(content, f"app/{name}")
    cluster = read_cluster([str(folder)])
    assert len(cluster.pods) == 1
    assert name in cluster.notes[-1]
    with pytest.raises(InputError, match=name):
        read_cluster([str(path)])


@pytest.mark.parametrize(
    "content",
    [
        "kind: Deployment\nmetadata:\n  name: {{ .Release.Name }}\n",
        "kind: {{ .Values.kind }}\nspec:\n  containers: []\n",
        "kind: List\nitems:\n- kind: Node\n  metadata: [\n",
        '{"kind": "HorizontalPodAutoscaler", "spec": {',
        '{"containerDefinitions": [',
    ],
)
def test_a_relevant_invalid_file_stops_a_folder(saved, content):
    folder = saved(yaml.dump(workload()), "app/web.yaml").parent
    saved(content, "app/bad.yaml")
    with pytest.raises(InputError, match=r"bad\.yaml"):
        read_cluster([str(folder)])


def test_a_configuration_is_found_in_a_config_map(read):
    data = {"policy.yaml": "kind: DeschedulerPolicy\nprofiles: []", "run.sh": "kind: NodePool\n["}
    with pytest.warns(InputWarning, match=r"ConfigMap web, run\.sh"):
        found = read(item("ConfigMap", data=data)).configurations
    assert [one["profiles"] for one in found.pop("DeschedulerPolicy")] == [[]]
    assert not found
