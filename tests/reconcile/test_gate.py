"""Whatever their causes, writes that drain nodes together are held."""

import shutil

import pytest

from gitopsd.model import clock
from tests.reconcile.test_holds import ALWAYS, driver, fleet, gpus, never
from tests.support import gpu_node, inputs

__all__ = ["fleet"]


def push(team, name):
    own = {"namespace: gpu-operator": f"namespace: {team.namespace}"}
    return inputs.commit(team.repo, name, own)


def pool_driver(team):
    return team.kube.get("NVIDIADriver", "a")["spec"]["version"]


@pytest.fixture
def paused_and_bumped(team, gpu_crds):
    """By hand, autoUpgrade is off. In Git, the pool has a new driver."""
    team.kube.apply(gpu_node("gpu-1", labels={"pool": "a"}))
    push(team, "heal-and-bump-skip-hold/before")
    team.configure()
    assert team.sync().outcome == "succeeded"
    team.ask("suspend", reason="incident")
    off = {"spec": {"driver": {"upgradePolicy": {"autoUpgrade": False}}}}
    team.kube.patch("ClusterPolicy", "cluster-policy", off, manager="kubectl-patch")
    push(team, "heal-and-bump-skip-hold/after")


def test_a_bump_is_held_where_only_a_healing_makes_it_drain(team, paused_and_bumped):
    plan = team.plan()
    assert plan.holds and [node.name for node in plan.impact.nodes] == ["gpu-1"]

    assert (team.ask("resume").outcome, pool_driver(team)) == ("held", "580.82.07")

    assert (team.approve().outcome, pool_driver(team)) == ("succeeded", "580.95.05")


def test_a_deleted_policy_comes_back_as_it_was_and_the_bump_stays_held(team, fleet):
    team.commit(gpus(team, "580.95.05"))
    team.sync()
    team.kube.delete("ClusterPolicy", "policy")
    assert [pod.name for pod in team.plan().impact.pods] == ["train"]

    assert (team.sync().outcome, driver(team)) == ("held", "580.82.07")

    assert (team.approve().outcome, driver(team)) == ("succeeded", "580.95.05")


def test_a_recreation_is_held_where_what_was_deleted_is_unknown(team, fleet, tmp_path):
    team.commit(gpus(team, "580.95.05"))
    team.repo.git("checkout", "--orphan", "rewritten")
    team.repo.git("commit", "--message", "Start anew")
    team.repo.git("branch", "--move", "--force", "main")
    team.repo.git("reflog", "expire", "--expire=now", "--all")
    team.repo.git("gc", "--prune=now")
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    team.kube.delete("ClusterPolicy", "policy")

    [hold] = team.sync().holds

    assert hold.impact.not_assessed
    assert team.kube.get("ClusterPolicy", "policy") is None


def test_a_window_releases_nothing_while_git_cannot_be_read(team, fleet):
    team.configure(windows=never())
    away = team.repo.path.with_name("away")
    with team.running() as controller:
        team.commit(gpus(team, "580.95.05"))
        team.repo.path.rename(away)
        controller.refresh(team.resource)
        team.until(lambda status: status.source_error)

        team.configure(windows=ALWAYS)

        assert (driver(team), len(team.status.holds)) == ("580.82.07", 1)
        away.rename(team.repo.path)
        controller.refresh(team.resource)
        team.until(lambda status: status.ready)
    assert driver(team) == "580.95.05"


def test_a_window_asks_git_before_it_releases(team, fleet, monkeypatch):
    team.configure(windows=never(), interval="1h")
    with team.running():
        team.commit(gpus(team, "580.95.05"))
        reverted = team.repo.commit({"policy.yaml": gpus(team, "580.82.07")})
        later = clock.now
        monkeypatch.setattr(clock, "now", lambda: later() + clock.parse_duration("2m"))

        with team.writes() as writes:
            team.configure(windows=ALWAYS)
            team.until(lambda status: status.ready and status.revision == reverted)

    assert writes == []
