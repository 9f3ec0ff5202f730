import re
import shlex

from tests.providers.nvidia.support import DRIVER, GFD, NVIDIA, desired, impact, pool

BUMP = {"driver": {"version": "600.1"}}


def test_a_policy_is_healthy_only_once_its_daemonsets_have_rolled(installation):
    installation.want()
    assert installation.health().message == "the operator has not reported"
    installation.report("ready", "Ready", "Reconciled")
    assert "waiting for the operator to create" in installation.health().message
    installation.reconcile()
    assert installation.health().state == "healthy"

    installation.want({"gfd": {"version": "v1"}})
    stale = installation.health()
    assert (stale.state, stale.message) == (
        "progressing",
        f"{GFD} does not carry the current policy yet",
    )
    installation.reconcile()
    installation.pods(GFD, current=1)
    assert installation.health().message == f"{GFD} has 1 of 2 pods up to date"
    installation.pods(GFD, available=1)
    assert installation.health().message == f"{GFD} has 1 of 2 pods available"
    installation.pods(GFD)
    assert installation.health().state == "healthy"


def test_the_status_is_believed_only_where_it_is_bad_news(installation, kube, live):
    installation.want()
    installation.reconcile()
    installation.report("notReady", "Error", "ReconcileFailed", "no such ConfigMap")
    assert (installation.health().state, installation.health().message) == (
        "failed",
        "no such ConfigMap",
    )
    installation.report("ready", "Ready", "NoGPUNodes")
    assert "nothing is deployed" in installation.health().message

    installation.report("ready", "Ready", "Reconciled")
    installation.want({"driver": {"livenessProbe": {"periodSeconds": 5}}})
    assert (installation.health().state, "panic" in installation.health().message) == (
        "failed",
        True,
    )

    second = kube.create(desired(name="second")[0].body)
    assert "ignores it" in NVIDIA.health(second, live()).message


def test_a_rollout_is_shown_node_by_node_and_the_commands_for_a_stuck_one_work(
    installation, kubectl
):
    installation.want(BUMP)
    installation.reconcile()
    installation.upgrade_state("gpu-2", "pod-deletion-required")
    rolling = installation.health()
    assert (rolling.state, [n.state for n in rolling.nodes]) == ("progressing", ["done", "working"])

    installation.upgrade_state("gpu-2", "upgrade-failed")
    stuck = installation.health()
    assert (stuck.state, "stuck on gpu-2" in stuck.message) == ("failed", True)
    ack, pause, rollback, delete, uncordon, resume, end = (
        shlex.split(r.command) for r in stuck.remedies
    )
    assert ack[:4] == ["gitopsd", "ack", "prod", "ClusterPolicy/cluster-policy"]
    assert end[:5] == [*ack[:4], "--end"]
    assert rollback[:3] == ["gitopsd", "rollback", "prod"]
    assert {installation.namespace, "spec.nodeName=gpu-2"} < set(delete)
    for command, limit in ((pause, 0), (delete, 0), (uncordon, 0), (resume, "25%")):
        kubectl(*command[1:])
        spec = installation.get(installation.objects[0])["spec"]
        assert spec["driver"]["upgradePolicy"]["maxUnavailable"] == limit
        assert installation.health().state == "failed", "a pause hides no stuck node"


def test_switching_automatic_upgrades_on_starts_the_rollout_that_waited(installation, live):
    installation.want({"driver": {"upgradePolicy": {"autoUpgrade": False}}})
    installation.reconcile()
    assert not impact(installation.objects, desired(), live()).disruptive

    installation.pods(DRIVER, current=0)
    assert "only when deleted" in installation.health().message
    assert impact(installation.objects, desired(), live()).disruptive


def test_a_pool_has_a_health_and_a_pause_of_its_own(installation):
    installation.want(driverPools=[pool("a")])
    made = installation.reconcile()
    assert any(
        re.fullmatch(r"nvidia-gpu-driver-ubuntu22\.04-[4-9bcdf]{5,10}", name) for name in made
    )
    assert [installation.health(index).state for index in (0, 1)] == ["healthy", "healthy"]

    installation.upgrade_state("gpu-1", "upgrade-failed")
    assert [installation.health(index).state for index in (0, 1)] == ["healthy", "failed"]
    assert "patch nvidiadriver.nvidia.com/a" in installation.health(1).remedies[1].command
