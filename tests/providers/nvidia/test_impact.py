import pytest

from gitopsd.model.desired import Desired
from gitopsd.model.fields.paths import merge_patch
from gitopsd.providers.nvidia.changes.impact import policy_impact
from tests.providers.nvidia.support import (
    ALL,
    DRIVER,
    NEW,
    NVIDIA,
    OLD,
    desired,
    impact,
    node,
    offline,
    pool,
    state,
)
from tests.support import gpu_node, gpu_pod

BUMP = {"driver": {"version": "600.1"}}
LABEL = {"daemonsets": {"labels": {"team": "ml"}}}
PASSTHROUGH = {"sandboxWorkloads": {"enabled": True, "defaultWorkload": "vm-passthrough"}}
POOLED = offline(node("a1", labels={"pool": "a"}), node("b1", labels={"pool": "b"}))
A, B = pool("a"), pool("b")


def effects(result):
    return {each.name: set(each.effects) for each in result.nodes}


def paced(**policy):
    return {"driver": {"version": "600.1", "upgradePolicy": policy}}


@pytest.mark.parametrize("context", [offline(), POOLED], ids=["no nodes", "nodes"])
@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([], desired(), "free"),
        ([], desired({}, "v99.1.0", driverPools=[A]), "free"),
        (desired(), desired({"gfd": {"version": "v1"}}), "free"),
        (desired({"driver": {"enabled": False}}), desired(), "free"),
        (desired(), desired(paced(autoUpgrade=False)), "free"),
        (desired(), desired({"sandboxWorkloads": {"enabled": True}}), "free"),
        (desired(), desired({"driver": {"version": "1", "livenessProbe": {}}}), "free"),
        (desired(driverPools=[A]), desired(driverPools=[A, B]), "free"),
        (desired(), desired(BUMP), "window"),
        (desired(), desired(LABEL), "window"),
        (desired({}, OLD), desired({}, NEW), "window"),
        (desired({}, "v99.1.0"), desired({"gfd": {"version": "v1"}}, "v99.1.0"), "window"),
        (desired({"driver": {"livenessProbe": {}}}), desired(), "window"),
        (desired(), desired(PASSTHROUGH), "window"),
        (desired(PASSTHROUGH), desired({**PASSTHROUGH, "vfioManager": {"version": "2"}}), "window"),
        (desired(), desired(driverPools=[A, B]), "window"),
        (desired(driverPools=[A]), desired(BUMP, driverPools=[A]), "window"),
        (desired({}, OLD), desired({}, OLD, driverPools=[A, B]), "approval"),
        (desired(driverPools=[A, B]), desired(), "approval"),
        (desired(driverPools=[A, B]), desired(driverPools=[A]), "approval"),
        (desired(driverPools=[A]), desired(driverPools=[pool("c", pool="a")]), "approval"),
        (desired(driverPools=[A]), desired(driverPools=[pool("a", pool="b")]), "approval"),
        (desired(), desired({"driver": {"enabled": False}}), "approval"),
        (desired(), desired({"driver": {"usePrecompiled": True}}), "approval"),
        (desired(), [], "approval"),
    ],
)
def test_what_is_held_and_what_releases_it(before, after, verdict, context):
    result = impact(before, after, context)
    held = "window" if result.disruptive else "free"
    assert ("approval" if result.needs_approval else held) == verdict
    assert bool(result.reasons) == result.disruptive


def test_a_label_restarts_the_driver_and_in_the_older_release_evicts_pods():
    assert effects(impact(desired(), desired(LABEL))) == {"gpu-1": {"cordon", "restart-driver"}}
    old = impact(desired({}, OLD), desired(LABEL, OLD))
    assert effects(old) == {"gpu-1": {"cordon", "evict-gpu-pods", "restart-driver"}}


@pytest.mark.parametrize(
    ("policy", "at_once"),
    [
        ({}, 1),
        ({"maxParallelUpgrades": 0}, 3),
        ({"maxParallelUpgrades": 2, "maxUnavailable": "100%"}, 2),
        ({"maxParallelUpgrades": 0, "maxUnavailable": 40}, 10),
    ],
)
def test_the_upgrade_policy_sets_the_pace(policy, at_once):
    fleet = offline(*(node(f"n{n}") for n in range(10)))
    assert impact(desired(), desired(paced(**policy)), fleet).at_once == at_once


def test_without_automatic_upgrades_no_node_is_touched_and_the_plan_says_why():
    sandboxed = {"sandboxWorkloads": {"enabled": True}}
    result = impact(desired(sandboxed), desired({**sandboxed, **BUMP}))
    assert (result.daemon_sets.rolled, result.nodes) == ((DRIVER,), ())
    assert "sandbox workloads switch automatic upgrades off" in result.notes[0]


def test_a_pools_change_hits_its_own_nodes_and_is_told_of_its_own_object():
    before = desired(driverPools=[A, B])
    after = desired(driverPools=[A, pool("b", BUMP["driver"])])
    [(id, result)] = NVIDIA.impact(state(before), state(after), POOLED).items()
    assert (id.name, list(effects(result))) == ("b", ["b1"])


def test_in_the_older_release_the_policy_paces_its_pools():
    before, after = (desired(p, OLD, driverPools=[A]) for p in ({}, paced(autoUpgrade=False)))
    assert not impact(before, after, POOLED).disruptive


def test_a_node_labelled_for_containers_keeps_its_gpus_when_the_default_becomes_vms():
    labelled = node("kept", labels={"nvidia.com/gpu.workload.config": "container"})
    result = impact(desired(), desired(PASSTHROUGH), offline(labelled, node("taken")))
    assert effects(result) == {"taken": {"withdraw-gpus", "remove-driver"}}
    assert "VMs lose their GPUs" in impact(desired(PASSTHROUGH), desired()).reasons[0]


def test_deleting_the_policy_removes_everything_at_once():
    result = policy_impact(desired()[0].body, None, POOLED)
    assert (set(result.daemon_sets.deleted), result.at_once) == (ALL, 2)
    assert effects(result) == {"a1": {"remove-driver"}, "b1": {"remove-driver"}}


def test_deleting_the_policy_withdraws_the_gpus_of_nodes_with_the_hosts_driver():
    result = policy_impact(desired({"driver": {"enabled": False}})[0].body, None, POOLED)
    assert (effects(result), result.pods) == (
        {"a1": {"withdraw-gpus"}, "b1": {"withdraw-gpus"}},
        (),
    )


def test_a_version_label_alone_changes_no_daemonset():
    [before] = desired({}, OLD)
    label = {"metadata": {"labels": {"app.kubernetes.io/version": NEW}}}
    result = impact([before], [Desired.unplaced(merge_patch(before.body, label))])
    assert (result.disruptive, result.daemon_sets.rolled) == (False, ())
    assert f"waits until operator {NEW} runs" in result.notes[0]


def test_a_renamed_policy_is_not_the_first_one():
    result = NVIDIA.impact(state(desired()), state(desired(name="other")), offline())
    assert [each.disruptive for each in result.values()] == [True, True]


def test_a_live_plan_names_the_nodes_and_jobs_that_are_hit(live, kube, namespace):
    kube.apply_all(
        [
            gpu_node("busy"),
            gpu_node("cordoned", cordoned=True),
            gpu_node("exempt", labels={"nvidia.com/gpu-driver-upgrade.skip": "true"}),
            gpu_node("preinstalled", labels={"nvidia.com/gpu.deploy.driver": "pre-installed"}),
            gpu_node("amd", vendor="amd"),
            gpu_pod("train", namespace, "busy", gpus=4),
            gpu_pod("bare", namespace, "busy", owner=""),
            gpu_pod("web", namespace, "busy", gpus=0),
            gpu_pod("safe", namespace, "exempt"),
        ]
    )
    result = impact(desired(), desired(paced(maxParallelUpgrades=0, maxUnavailable=2)), live())

    assert list(effects(result)) == ["busy", "cordoned"]
    assert [(pod.name, pod.gpus) for pod in result.pods] == [("bare", 1), ("train", 4)]
    assert result.at_once == 2, "a cordoned node goes at once, outside the limits"
    assert any(f"no controller ({namespace}/bare)" in note for note in result.notes)
    assert impact(desired(), desired(LABEL), live()).pods == ()
    at_once, others = impact(desired(), desired(BUMP), live()).notes[:2]
    assert "at once, whatever the limits: cordoned" in at_once and "other nodes wait" in others


def test_a_pools_bump_drains_also_while_the_policy_is_being_created_again():
    before = state(desired(driverPools=[A]))
    pools = {id: body for id, body in before.items() if id.kind != "ClusterPolicy"}

    found = NVIDIA.impact(pools, state(desired(BUMP, driverPools=[A])), POOLED)

    assert [list(effects(it)) for it in found.values() if it.disruptive] == [["a1"]]
