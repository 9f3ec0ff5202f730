"""What a plan and health say where only the live pods, nodes and ConfigMaps tell."""

import shlex
from datetime import timedelta

import pytest

from gitopsd.model.clock import now
from gitopsd.model.impact import combined
from gitopsd.model.objects import ObjectId
from gitopsd.sandbox.pod_status import status_for
from tests.gpus.cluster import changed, effects
from tests.providers.amd.helpers import AMD, config
from tests.providers.forecast.support import held, node, said, sharing
from tests.providers.nvidia.support import (
    DRIVER,
    NEW,
    OLD,
    daemon_sets,
    definition,
    desired,
    impact,
)
from tests.support import config_map, deployment, gpu_node, gpu_pod, inputs, manifest

STATE = "nvidia.com/gpu-driver-upgrade-state"


def bump(version="595.1", **upgrade_policy):
    return {"driver": {"version": version, "upgradePolicy": upgrade_policy}}


def budget(namespace):
    spec = {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "serve"}}}
    return manifest("policy/v1", "PodDisruptionBudget", "serve", namespace, spec=spec)


def run_driver(installation, node, objects, state="Running"):
    """Gives the node the driver pod that these objects ask for."""
    kube, namespace = installation.kube, installation.namespace
    template = daemon_sets(objects, installation.live())[DRIVER]["spec"]["template"]
    spec = {"nodeName": node, "containers": template["spec"]["containers"]}
    pod = manifest("v1", "Pod", f"driver-{node}", namespace, labels={"app": DRIVER}, spec=spec)
    kube.create(pod)
    kube.set_status("Pod", f"driver-{node}", status_for(pod, state), namespace)


def commands(health):
    return [" ".join(shlex.split(remedy.command)[:3]) for remedy in health.remedies]


def test_the_pods_that_fail_an_upgrade_are_named_with_what_to_set(
    installation, live, kube, namespace
):
    kube.apply_all(
        [
            gpu_pod("shm", namespace, "gpu-1", empty_dir=True, resources={"nvidia.com/hostdev": 8}),
            gpu_pod("agent", namespace, "gpu-2", owner="DaemonSet"),
            gpu_pod("serve", namespace, "gpu-2", labels={"app": "serve"}),
            gpu_pod("nic", namespace, "gpu-1", gpus=0, resources={"nvidia.com/hostdev": 1}),
            budget(namespace),
        ]
    )

    def upgrade(**policy):
        result = impact(desired(), desired(bump(**policy)), live())
        return " | ".join(result.notes), {pod.name: pod.gpus for pod in result.pods}

    notes, pods = upgrade()
    assert pods == {"shm": 1, "agent": 1, "serve": 1}
    assert f"emptyDir volume ({namespace}/shm)" in notes and "deleteEmptyDir to true" in notes
    assert f"DaemonSet ({namespace}/agent)" in notes
    assert f"{namespace}/serve does not let {namespace}/serve go" in notes
    assert "emptyDir" not in upgrade(podDeletion={"deleteEmptyDir": True})[0]
    assert upgrade(drain={"enable": True})[1]["nic"] == 0, "a drain takes pods with no GPU too"


def test_amd_loses_pods_that_mount_a_gpu_and_leaves_others_in_place(live, kube, namespace):
    mounter = gpu_pod("video", namespace, "amd-1", vendor="amd", gpus=0)
    mounter["spec"]["volumes"] = [{"name": "dri", "hostPath": {"path": "/dev/dri"}}]
    mounter["spec"]["containers"][0]["volumeMounts"] = [{"name": "dri", "mountPath": "/dev/dri"}]
    kube.apply_all(
        [
            gpu_node("amd-1", vendor="amd", labels={"pool": "a"}),
            mounter,
            gpu_pod("serve", namespace, "amd-1", vendor="amd", labels={"app": "serve"}),
            gpu_pod(
                "half", namespace, "amd-1", vendor="amd", gpus=0, resources={"amd.com/dpx_nps2": 1}
            ),
            gpu_pod("nic", namespace, "amd-1", vendor="amd", gpus=0, resources={"amd.com/nic": 1}),
            budget(namespace),
        ]
    )

    def upgrade(**policy):
        sides = (config(driver={"version": v, "upgradePolicy": policy}) for v in ("6.4.1", "6.4.2"))
        return combined(AMD.impact(*({ObjectId.of(s): s} for s in sides), live()).values())

    left, guarded = upgrade().notes
    assert [pod.name for pod in upgrade().pods] == ["half", "serve", "video"]
    assert f"does not evict {namespace}/half," in left and "PodDisruptionBudget" in guarded
    assert upgrade(podDeletionPolicy={"force": True}).notes == (left,)


@pytest.mark.parametrize(("version", "nodes"), [(NEW, ["gpu-1"]), (OLD, ["gpu-1", "gpu-2"])])
def test_a_rollback_tells_the_nodes_that_never_left_the_old_driver(
    installation, live, version, nodes
):
    [wanted] = inputs.documents("rollback-overstates")
    old, new = desired(wanted["spec"]["policy"], version), desired(bump(), version)
    run_driver(installation, "gpu-1", new, "CrashLoopBackOff")
    run_driver(installation, "gpu-2", old)
    installation.upgrade_state("gpu-1", "upgrade-failed")
    installation.upgrade_state("gpu-2", "upgrade-required")

    result = impact(new, old, live())

    assert [node.name for node in result.nodes] == nodes
    assert any("already run that driver" in note and "gpu-2" in note for note in result.notes)


def test_a_change_for_the_operator_that_runs_does_not_say_that_it_waits(live, kube, namespace):
    [wanted] = inputs.documents("wait-note-untrue")
    before, after = (desired(wanted["spec"]["policy"], version) for version in (OLD, NEW))

    def waits(running):
        image = f"nvcr.io/nvidia/gpu-operator:{running}"
        kube.apply(deployment("gpu-operator", namespace, image=image))
        return any("waits until" in note for note in impact(before, after, live()).notes)

    assert (waits(OLD), waits(NEW)) == (True, False)


def test_a_driver_that_cannot_be_pulled_is_a_failure_that_a_revert_mends(installation):
    installation.want(bump())
    installation.reconcile()
    installation.upgrade_state("gpu-1", "pod-restart-required")
    assert installation.health().state == "progressing"

    run_driver(installation, "gpu-1", installation.objects, "ImagePullBackOff")
    health = installation.health()

    assert (health.state, [each.state for each in health.nodes]) == ("failed", ["stuck", "done"])
    assert "ImagePullBackOff" in health.message and "a revert recovers it" in health.message
    assert "gitopsd rollback prod" in commands(health) and "kubectl delete pod" not in commands(
        health
    )


def test_a_node_is_stuck_after_too_long_in_one_state(installation, kube, namespace, monkeypatch):
    installation.want(bump())
    installation.reconcile()
    kube.apply(gpu_pod("shm", namespace, "gpu-1", empty_dir=True))
    step = {
        "metadata": {"labels": {STATE: "pod-deletion-required"}},
        "spec": {"unschedulable": True},
    }
    kube.patch("Node", "gpu-1", step, manager="gpu-operator")
    assert installation.health().state == "progressing"

    later = now() + timedelta(hours=1)
    monkeypatch.setattr("gitopsd.providers.nvidia.changes.running.now", lambda: later)
    health = installation.health()

    assert health.state == "failed" and f"cannot evict {namespace}/shm" in health.message
    assert commands(health)[2:4] == ["kubectl delete pod", "kubectl label node"]


@pytest.mark.parametrize(("manager", "state"), [("gpu-operator", "failed"), ("kubectl", "healthy")])
def test_a_cordon_is_reported_after_the_rollouts_state_is_wiped(installation, kube, manager, state):
    installation.want(bump(autoUpgrade=False))
    installation.reconcile()
    wiped = {"metadata": {"labels": {STATE: None}}, "spec": {"unschedulable": True}}
    kube.patch("Node", "gpu-1", wiped, manager=manager)

    health = installation.health()

    assert health.state == state and "gpu-1" in health.message
    assert commands(health) == ["kubectl uncordon gpu-1"] * (state == "failed")


def test_a_sync_holds_edits_of_config_maps_nodes_and_the_operator(cluster, installation, namespace):
    def intent(keys="a", renames=False, layout="all-disabled", operator=NEW):
        policy = {
            "driver": {"version": "580.82.07", "kernelModuleConfig": {"name": "kmod"}},
            "devicePlugin": {"config": {"name": "plugin", "default": "a"}},
        }
        return [
            definition(policy, namespace=namespace),
            config_map("kmod", namespace, **dict.fromkeys(keys, "x")),
            config_map("plugin", namespace, a=sharing(renameByDefault=renames)),
            node("gpu-1", {"nvidia.com/mig.config": layout}),
            deployment("gpu-operator", namespace, image=f"nvcr.io/nvidia/gpu-operator:{operator}"),
        ]

    cluster.kube.apply_all(gpu_pod(f"on-{n}", namespace, f"gpu-{n}") for n in (1, 2))
    cluster.start(*intent())
    edits = {
        "kmod": {"keys": "ab"},
        "plugin": {"renames": True},
        "gpu-1": {"layout": "all-1g.10gb"},
        "gpu-operator": {"operator": "v27.1.0"},
    }
    plans = {}
    for name, edit in edits.items():
        cluster.commit(*intent(**edit))
        plans[name], result = cluster.plan(), cluster.sync(code=1)
        assert (held(plans[name]), held(result), changed(result)) == ({name}, {name}, set())

    assert [pod["name"] for pod in plans["gpu-1"]["impact"]["pods"]] == ["on-1"]
    assert "evict-gpu-pods" in effects(plans["kmod"])["gpu-2"]
    assert all(f"start there: {namespace}/on-{n}" in said(plans["plugin"]) for n in (1, 2))
    cluster.commit(*intent(keys="ab"))
    cluster.sync(code=1)
    assert changed(cluster.approve()) == {("update", "kmod")}


def test_the_config_map_that_a_policy_leaves_is_no_loss_while_it_waits(cluster, namespace):
    def intent(replicas):
        policy = {"driver": {"version": "580.82.07"}}
        return [definition(policy, namespace=namespace, timeSlicing={"replicas": replicas})]

    cluster.start(*intent(2))
    [old] = (c for c in cluster.kube.list("ConfigMap", namespace) if "any" in c.get("data", ()))
    reader = gpu_pod("plugin", namespace, "gpu-1", gpus=0)
    reader["spec"]["volumes"] = [{"name": "c", "configMap": {"name": old["metadata"]["name"]}}]
    cluster.kube.apply(reader)
    cluster.commit(*intent(4))

    plan = cluster.plan()

    assert (len(plan["waits"]), plan["holds"], plan["verdict"]) == (1, [], "safe")


def test_another_operator_than_git_names_is_told_before_anything_changes(
    cluster, installation, namespace
):
    [wanted] = inputs.documents("operator-mismatch-silent", {": gpu-operator": f": {namespace}"})
    cluster.start(wanted)
    image = f"nvcr.io/nvidia/gpu-operator:{OLD}"
    cluster.kube.apply(deployment("gpu-operator", namespace, image=image))
    words = f"written for NVIDIA GPU operator {NEW}, but {OLD} runs"

    for command in (["sync"], ["plan", cluster.repo.path], ["status"]):
        assert words in " ".join(cluster.text(*command, code=None).out.split())


def test_switching_the_driver_on_under_running_jobs_waits_for_a_person(live, kube, namespace):
    before, after = desired({"driver": {"enabled": False}}), desired()
    kube.apply_all([gpu_node("gpu-1"), gpu_node("gpu-2")])
    assert not impact(before, after, live()).disruptive
    kube.apply(gpu_pod("train", namespace, "gpu-2"))

    result = impact(before, after, live())

    assert result.needs_approval
    assert [(pod.name, pod.node) for pod in result.pods] == [("train", "gpu-2")]
