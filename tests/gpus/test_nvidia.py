"""From a commit to a ClusterPolicy, and on to its DaemonSets and nodes."""

import shlex

import pytest

from tests.gpus.cluster import changed, effects
from tests.providers.nvidia.support import DRIVER, GFD, NEW, OLD, PLUGIN, definition, pod_spec
from tests.support import config_map, deployment, gpu_pod, manifest

POLICY = ("ClusterPolicy", "cluster-policy")
SECTIONS = (
    "daemonsets dcgm dcgmExporter devicePlugin driver gfd nodeStatusExporter operator toolkit"
)


@pytest.fixture
def gpus(namespace):
    def make(driver="580.82.07", version=NEW, policy=(), **spec):
        policy = {"driver": {"version": driver}, **dict(policy)}
        return definition(policy, version, namespace=namespace, **spec)

    return make


def hand_written(**spec):
    spec = {section: {} for section in SECTIONS.split()} | spec
    return manifest("nvidia.com/v1", *POLICY, spec=spec)


def set_image(cluster, name, image):
    path = "/spec/template/spec/containers/0/image"
    cluster.edit("DaemonSet", name, [{"op": "replace", "path": path, "value": image}])


def image_of(cluster, name):
    return pod_spec({"spec": cluster.spec("DaemonSet", name)})["containers"][0]["image"]


def is_restoring(cluster, name):
    metadata = cluster.kube.get("DaemonSet", name, cluster.namespace)["metadata"]
    return metadata["annotations"]["nvidia.com/last-applied-hash"] == "restore"


def test_what_the_crd_fills_in_is_no_drift(cluster):
    result = cluster.start(hand_written(cdi={"enabled": True}))

    assert {(f["severity"], f["code"]) for f in result["findings"]} == {("warning", "nvidia/image")}
    assert cluster.spec(*POLICY)["cdi"].keys() > {"enabled"}
    cluster.assert_settled()


@pytest.mark.parametrize("by_hand", [True, False])
def test_a_field_with_no_value_counts_as_absent(cluster, gpus, by_hand):
    empty = {"devicePlugin": {"config": None}}

    cluster.start(hand_written(**empty) if by_hand else gpus(policy=empty))

    assert "config" not in cluster.spec(*POLICY)["devicePlugin"]
    cluster.assert_settled()


@pytest.mark.parametrize("version", [OLD, NEW])
def test_a_change_of_labels_restarts_the_driver(cluster, gpus, installation, version):
    cluster.kube.apply(gpu_pod("train", cluster.namespace, "gpu-1", gpus=4))
    cluster.start(gpus(version=version))
    cluster.commit(gpus(version=version, policy={"daemonsets": {"labels": {"team": "ml"}}}))

    plan = cluster.plan()

    evicts = version == OLD
    hit = {"cordon", "restart-driver", *["evict-gpu-pods"] * evicts}
    assert effects(plan) == {"gpu-1": hit, "gpu-2": hit}
    assert [(pod["name"], pod["gpus"]) for pod in plan["impact"]["pods"]] == [("train", 4)] * evicts
    assert DRIVER in plan["impact"]["daemonSets"]["rolled"]
    assert cluster.sync(code=1)["changes"] == []


def test_more_replicas_reach_the_plugin_and_the_old_settings_go_last(cluster, gpus, installation):
    def names():
        selector = "gitopsd.io/sync"
        maps = cluster.kube.list("ConfigMap", cluster.namespace, selector=selector)
        named = cluster.spec(*POLICY)["devicePlugin"]["config"]["name"]
        return named, {each["metadata"]["name"]: each["data"]["any"] for each in maps}

    cluster.start(gpus(timeSlicing={"replicas": 4}))
    cluster.commit(gpus(timeSlicing={"replicas": 8}))
    assert PLUGIN in cluster.plan()["impact"]["daemonSets"]["rolled"]
    cluster.sync()
    eight, maps = names()
    assert list(maps) == [eight] and "replicas: 8" in maps[eight]

    cluster.push(gpus("595.91.07", timeSlicing={"replicas": 2}), code=1)
    assert names() == (eight, maps)

    cluster.approve()
    two, maps = names()
    assert list(maps) == [two] and "replicas: 2" in maps[two]


def test_a_hand_edit_of_an_operand_is_restored_and_one_of_a_driver_held(
    cluster, gpus, installation
):
    cluster.start(gpus(), policy="apply")
    installation.follow()
    wanted = image_of(cluster, GFD)
    assert cluster.drifts() == []
    for name in (GFD, DRIVER):
        set_image(cluster, name, "registry.example.com/hotfix:1")

    drifts = {drift["object"]["name"]: drift["fields"] for drift in cluster.drifts()}

    [field] = drifts[GFD]
    assert drifts.keys() == {GFD, DRIVER}
    assert (field["want"], field["manager"]) == (wanted, "kubectl-edit")

    [hold] = cluster.sync(code=1)["holds"]
    assert (hold["object"]["name"], hold["window"]) == (DRIVER, False)
    assert is_restoring(cluster, GFD) and not is_restoring(cluster, DRIVER)

    cluster.approve()
    assert is_restoring(cluster, DRIVER)
    installation.follow()
    assert image_of(cluster, GFD) == wanted
    cluster.assert_settled()
    episodes = cluster.run("drift", "--history", code=None)["drifts"]
    assert [episode["state"] for episode in episodes] == ["healed"] * 2


def test_undoing_a_hand_edit_of_the_driver_version_waits_for_approval(cluster, gpus, installation):
    cluster.start(gpus())
    cluster.edit(*POLICY, {"spec": {"driver": {"version": "570.172.08"}}})

    [hold] = cluster.sync(code=1)["holds"]

    assert "570.172.08 to 580.82.07" in hold["reasons"][0]
    assert cluster.spec(*POLICY)["driver"]["version"] == "570.172.08"
    cluster.approve()
    assert cluster.spec(*POLICY)["driver"]["version"] == "580.82.07"


def test_a_rollout_is_followed_node_by_node(cluster, gpus, installation, kubectl):
    def rollout():
        [policy] = cluster.status()["unhealthy"]
        return policy, [node["state"] for node in policy["nodes"]]

    cluster.start(gpus())
    installation.follow()
    assert cluster.sync("--wait")["health"] == "healthy"
    cluster.push(gpus("595.91.07"), code=1)
    cluster.approve()
    assert cluster.status()["health"] == "progressing", "the operator's `ready` is about the past"

    installation.follow()
    installation.pods(DRIVER, current=0)
    installation.upgrade_state("gpu-1", "pod-deletion-required")
    installation.upgrade_state("gpu-2", "upgrade-required")
    assert rollout()[1] == ["working", "waiting"]

    installation.upgrade_state("gpu-1", "upgrade-done")
    installation.upgrade_state("gpu-2", "upgrade-failed")
    policy, states = rollout()
    assert (policy["state"], states) == ("failed", ["done", "stuck"])
    assert "kubectl uncordon gpu-2" in cluster.text("sync", "--wait", code=2).out

    ack, pause, back = (shlex.split(remedy["command"])[1:] for remedy in policy["remedies"][:3])
    cluster.text(*ack)
    kubectl(*pause)
    cluster.sync()
    assert cluster.spec(*POLICY)["driver"]["upgradePolicy"]["maxUnavailable"] == 0
    cluster.text(*back, "--yes")
    driver = cluster.spec(*POLICY)["driver"]
    assert (driver["version"], driver["upgradePolicy"]["maxUnavailable"]) == ("580.82.07", "25%")


def test_a_change_waits_for_the_operator_that_it_is_written_for(cluster, gpus, installation):
    def run_operator(version):
        image = f"nvcr.io/nvidia/gpu-operator:{version}"
        cluster.kube.apply(deployment("gpu-operator", cluster.namespace, image=image))

    run_operator(OLD)
    cluster.start(gpus(version=OLD))
    other = manifest("v1", "ServiceAccount", "other", cluster.namespace)

    result = cluster.push(gpus(), other)

    [wait] = result["waits"]
    assert changed(result) == {("create", "other")}
    assert NEW in wait["reason"] and OLD in wait["reason"]
    assert cluster.spec(*POLICY)["validator"]["version"] == OLD

    cluster.commit(gpus(policy={"mig": {"strategy": "both"}}))
    codes = [finding["code"] for finding in cluster.plan()["findings"]]
    assert codes == ["nvidia/operator-mismatch", "schema/enum"]

    cluster.commit(gpus(), other)
    run_operator(NEW)
    cluster.sync(code=1)
    cluster.approve()
    assert cluster.spec(*POLICY)["validator"]["version"] == NEW
    cluster.assert_settled()


def test_switching_pools_on_is_one_hold_and_leaves_no_drift(cluster, gpus, installation):
    cluster.start(gpus())
    installation.follow()

    held = cluster.push(gpus(driverPools=[{"name": "a", "nodeSelector": {"pool": "a"}}]), code=1)

    assert {hold["object"]["kind"] for hold in held["holds"]} == {"ClusterPolicy", "NVIDIADriver"}
    assert cluster.kube.list("NVIDIADriver") == []
    cluster.approve()
    installation.follow()
    assert cluster.status()["health"] == "healthy"
    cluster.assert_settled()


def test_what_a_policy_names_changes_with_it_and_outlives_it(cluster, gpus, installation):
    def intent(driver, options):
        policy = {"driver": {"version": driver, "kernelModuleConfig": {"name": "modules"}}}
        return gpus(policy=policy), config_map("modules", cluster.namespace, options=options)

    other = config_map("other", cluster.namespace)
    cluster.start(*intent("580.82.07", "old"), other)

    held = cluster.push(*intent("595.91.07", "new"), other, code=1)
    assert {hold["object"]["name"] for hold in held["holds"]} == {"cluster-policy", "modules"}

    assert cluster.push(other, code=1)["changes"] == []
    assert cluster.kube.get("ConfigMap", "modules", cluster.namespace)["data"] == {"options": "old"}
    assert changed(cluster.approve()) == {("delete", "cluster-policy"), ("delete", "modules")}


def test_a_driver_that_the_operator_overlooked_is_not_removed_unseen(cluster, gpus, installation):
    off = {"driver": {"version": "580", "usePrecompiled": True, "enabled": False}}
    cluster.start(gpus(policy=off))
    name = f"{DRIVER}-5.15.0-119-generic-ubuntu22.04"
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name, "uid": "1"}
    spec = {"nodeName": "gpu-1", "containers": [{"name": "nvidia-driver-ctr", "image": "a:1"}]}
    left = manifest("v1", "Pod", "left", cluster.namespace, labels={"app": DRIVER}, spec=spec)
    left["metadata"]["ownerReferences"] = [owner]
    cluster.kube.apply_all([left, gpu_pod("train", cluster.namespace, "gpu-1")])

    cluster.commit(gpus(policy=off, driverPools=[{"name": "b", "nodeSelector": {"pool": "b"}}]))
    plan = cluster.plan()

    assert (plan["verdict"], effects(plan)) == ("disruptive", {"gpu-1": {"remove-driver"}})
    assert [pod["name"] for pod in plan["impact"]["pods"]] == ["train"]


@pytest.mark.parametrize("pools", [[{"name": "a", "nodeSelector": {"pool": "a"}}], []])
def test_an_orphaned_driver_is_restarted_by_what_takes_it_over(cluster, gpus, installation, pools):
    pooled = {"driver": {"version": "580.82.07", "useNvidiaDriverCRD": True}}
    cluster.start(gpus(policy=pooled))
    image = "nvcr.io/nvidia/driver:580.82.07-ubuntu22.04"
    spec = {"nodeName": "gpu-1", "containers": [{"name": "nvidia-driver-ctr", "image": image}]}
    left = manifest("v1", "Pod", "left", cluster.namespace, labels={"app": DRIVER}, spec=spec)
    cluster.kube.apply(left)

    cluster.commit(gpus(policy=pooled, driverPools=pools) if pools else gpus())

    assert effects(cluster.plan())["gpu-1"] == {"cordon", "evict-gpu-pods", "restart-driver"}


def test_an_approval_succeeds_though_a_held_deletion_still_waits(cluster, gpus, installation):
    kept = config_map("kept", cluster.namespace)
    cluster.start(gpus(timeSlicing={"replicas": 2}), kept)
    name = cluster.spec(*POLICY)["devicePlugin"]["config"]["name"]
    reader = gpu_pod("reader", cluster.namespace, "gpu-1")
    reader["spec"]["volumes"] = [{"name": "config", "configMap": {"name": name}}]
    cluster.kube.apply(reader)
    cluster.push(kept, code=1)

    done = cluster.approve()

    assert changed(done) == {("delete", "cluster-policy")}
    assert [wait["object"]["name"] for wait in done["waits"]] == [name]
