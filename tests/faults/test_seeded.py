"""GITOPSD_FAULT_RUNS sets the number of seeds; `-k "seed017"` then plays one again."""

import os

import pytest

from gitopsd.sandbox.control_plane import Sandbox
from tests.faults import invariants
from tests.faults.faults import FAULTS, ROUND, faults_of
from tests.faults.story import FROZEN, POLICY, WIDGETS
from tests.faults.trial import Trial
from tests.support import config_map, gpu_node, gpu_pod
from tests.support.manifests import open_crd

SEEDS = range(int(os.environ.get("GITOPSD_FAULT_RUNS", ROUND)))


@pytest.fixture(scope="module")
def sandbox():
    """One of its own: it is restarted, and holds a GPU node with a job that a bump would evict."""
    with Sandbox() as running:
        policies = open_crd("nvidia.com", "v1", POLICY[0], scope="Cluster")
        policies["spec"]["names"]["plural"] = "clusterpolicies"
        policies["metadata"]["name"] = "clusterpolicies.nvidia.com"
        running.kube.install_crds([policies, open_crd(WIDGETS, "v1", "Widget")])
        running.kube.apply_all([gpu_node("gpu-1"), gpu_pod("training", "default", "gpu-1")])
        yield running


@pytest.fixture
def kube(sandbox):
    return sandbox.kube


def title(seed):
    return "-".join([f"seed{seed:03}", *(fault.__name__ for fault in faults_of(seed))])


def test_the_shortest_suite_brings_every_fault():
    assert {fault for seed in range(ROUND) for fault in faults_of(seed)} == set(FAULTS)


def test_each_check_notices_its_kind_of_loss(team, tmp_path):
    with Trial(team, tmp_path, seed=0).staged() as trial:
        for change in (trial.story.begin, trial.disrupt):
            change()
            trial.push()
            trial.settle()
        trial.replica.kill()
        assert invariants.broken(trial) == {}
        rogue = team.sandbox.client(team.sandbox.tokens["admin"], trial.proxy.url)
        key = trial.story.ordinary[0]
        original = trial.story.files[key]
        labels = {"labels": {"gitopsd.io/sync": team.name}}

        rogue.patch(*key, {"data": {"extra": "key"}}, team.namespace)
        assert invariants.broken(trial) == {"differs_from_git": [key]}

        rogue.delete(*key, team.namespace)
        rogue.create(original | {"metadata": original["metadata"] | labels})
        assert invariants.broken(trial) == {"deleted_though_wanted": [key]}

        stray = config_map("stray", team.namespace)
        rogue.create(stray | {"metadata": stray["metadata"] | labels})
        assert invariants.unlisted(trial) == [("ConfigMap", "stray")]
        del trial.story.files[key]
        assert {key, ("ConfigMap", "stray")} == set(invariants.orphaned(trial))

        rogue.patch(*POLICY, {"spec": {"driver": {"version": "580.82.07"}}})
        rogue.delete(*FROZEN, team.namespace)
        assert invariants.applied_though_held(trial) == [POLICY, FROZEN]


@pytest.mark.parametrize("seed", SEEDS, ids=title)
def test_nothing_is_lost(seed, team, tmp_path, record_property):
    with Trial(team, tmp_path, seed, faults_of(seed)).staged() as trial:
        trial.play()

        assert invariants.broken(trial) == {}
        assert "Traceback" not in trial.replica.output()
    record_property("faults", dict(trial.tally))
