"""Rollouts on a real API server, through the command line. The operator is simulated."""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from gitopsd.report.metrics import Metrics
from gitopsd.sandbox.operator import SimulatedOperator
from tests.cli.conftest import cli, gitopsd
from tests.gpus.cluster import definition
from tests.reconcile.conftest import team
from tests.support import KubeError, cluster, eventually, gpu_node, gpu_pod, manifest

__all__ = ["cli", "gitopsd", "team"]

ROLES = Path(__file__).parents[2] / "config" / "rbac" / "rollout.yaml"
OLD, NEW = "580.82.07", "580.95.05"
NODES = ("n1", "n2", "n3")


class Site:
    """n1 runs a job, n2 a service, and n3 nothing."""

    def __init__(self, team, gitopsd):
        self.team, self.kube, self.namespace = team, team.kube, team.namespace
        self.run = gitopsd
        self.kube.apply_all(
            [
                *map(gpu_node, NODES),
                gpu_pod("train", self.namespace, "n1", gpus=8),
                gpu_pod("serve", self.namespace, "n2", owner="ReplicaSet", labels={"app": "serve"}),
            ]
        )
        team.start(self.gpus(OLD))

    def gpus(self, version):
        spec = {"operatorVersion": "v26.7.0", "policy": {"driver": {"version": version}}}
        return definition("NvidiaGPU", "gpus", self.namespace, **spec)

    def bump(self, version, **rollout):
        settings = definition("Cluster", "prod", rollout={"soak": "0s", "batch": 2} | rollout)
        self.team.commit(self.gpus(version), settings)

    def until(self, phase=None, **states):
        def probe():
            found = self.team.status.rollout
            assert phase in (None, found.phase), found
            assert states.items() <= {n.name: n.state for n in found.nodes}.items(), found
            return found

        return eventually(probe, "the rollout", 60)

    @property
    def wanted(self):
        return self.kube.get("ClusterPolicy", "gpus")["spec"]["driver"]["version"]

    def marked(self, word):
        """The nodes with this word in a label or an annotation, or in their spec."""
        return [
            node["metadata"]["name"]
            for node in self.kube.list("Node")
            for metadata in [node["metadata"]]
            if word in str([metadata["labels"], metadata.get("annotations"), node["spec"]])
        ]

    def assert_clean(self):
        assert self.marked("gitopsd.io") + self.marked("skip") + self.marked("unschedulable") == []
        assert self.kube.list("Job", self.namespace) == []
        assert "finalizers" not in self.kube.get("Sync", "prod", self.namespace)["metadata"]


@pytest.fixture
def site(team, gitopsd, gpu_crds, monkeypatch):
    monkeypatch.setattr("gitopsd.planning.rollout.nodes.SETTLE", timedelta())
    monkeypatch.setattr("gitopsd.reconcile.controller.worker._UNHURRIED", 0.1)
    made = Site(team, gitopsd)
    with SimulatedOperator(team.kube, team.namespace) as made.operator:
        yield made
    assert made.operator.evicted == []
    with suppress(KubeError):
        team.kube.patch("Sync", "prod", {"metadata": {"finalizers": None}}, team.namespace)
        team.kube.delete("Sync", "prod", team.namespace)


def test_a_rollout_needs_its_role_and_then_waits_for_jobs_and_budgets(site):
    team, kube, namespace = site.team, site.kube, site.namespace
    account = f"system:serviceaccount:{namespace}:deployer"
    reads = cluster.rule(",apps,nvidia.com,policy,resource.k8s.io", "*", "get,list,watch")
    cluster.grant(kube, account, [cluster.rule("nvidia.com", "clusterpolicies", "*"), reads])
    team.configure(serviceAccountName="deployer")
    site.bump(NEW, check={"containers": [{"name": "burn", "image": "burn:1"}]})

    assert "may not list jobs" in site.run("plan", team.repo.path, code=1).out
    assert "rollout/forbidden" in site.run("approve", "--yes", "-o", "json", code=2).codes
    assert (site.wanted, team.status.rollout) == (OLD, None)

    kube.apply_all(yaml.safe_load_all(ROLES.read_text()))
    cluster.bind(kube, account, "ClusterRole", "gitopsd-rollout-operator", namespace)
    cluster.bind(kube, account, "ClusterRole", "gitopsd-rollout")
    eventually(lambda: cluster.allowed(kube, account, "patch", "", "nodes"), "the role")
    plan = site.run("plan", team.repo.path, "-o", "json", code=1)
    impact = plan.json["impact"]
    assert (impact["pods"], impact["rollout"]["order"]) == ([], ["n3", "n1", "n2"])
    assert impact["rollout"]["waitingFor"] == [f"{namespace}/train"]
    assert impact["rollout"]["moved"] == [f"{namespace}/serve"]
    assert "rollout/forbidden" not in plan.codes

    site.run("approve", "--yes")
    assert (site.wanted, site.marked("skip"), site.marked("unschedulable")) == (NEW, [*NODES], [])
    assert "until a controller runs" in site.run("rollout", "status").out

    selector = {"matchLabels": {"app": "serve"}}
    spec = {"minAvailable": 1, "selector": selector}
    kube.apply(manifest("policy/v1", "PodDisruptionBudget", "serve", namespace, spec=spec))

    def pass_checks(**states):
        for job in kube.list("Job", namespace):
            with suppress(KubeError):  # One that has passed may be deleted at any moment.
                kube.set_status("Job", job["metadata"]["name"], COMPLETE, namespace)
        return states.items() <= {n.name: n.state for n in team.status.rollout.nodes}.items()

    with team.running():
        site.until("canary", n3="checking")
        assert site.marked("unschedulable") == ["n3"]
        eventually(lambda: pass_checks(n1="waiting", n2="waiting"), "the canary")
        team.until(lambda status: "disruption budget" in status.rollout.nodes[1].detail)
        [status] = site.run("status", "-o", "json").json["syncs"]
        assert status["rollout"]["phase"] == "rolling"
        assert status["rollout"]["nodes"][0]["waitingFor"] == [f"{namespace}/train"]
        assert site.operator.versions() == {"n1": OLD, "n2": OLD, "n3": NEW}

        site.run("rollout", "pause", "--reason", "launch day")
        assert (site.until("paused").named("waiting"), site.marked("unschedulable")) == ([], [])
        kube.delete("PodDisruptionBudget", "serve", namespace)
        site.run("rollout", "resume")
        site.until(n1="waiting")
        assert "rollout/refused" in site.run(*EVICT, "n3", "-o", "json", code=2).codes
        assert f"{namespace}/train" in site.run(*EVICT, "n1", typing="y\n").out
        eventually(lambda: pass_checks() and team.status.rollout.clean, "the end", 60)
        eventually(lambda: site.assert_clean() is None, "the finalizer to go")

    assert site.operator.versions() == dict.fromkeys(NODES, NEW)
    last = site.run("history", "-o", "json").json["operations"][0]
    assert (last["action"], last["node"], last["reason"]) == ("rollout-evict", "n1", "agreed")


EVICT = ("rollout", "evict", "--reason", "agreed")
_THEN = "2030-01-01T00:00:00Z"
COMPLETE = {
    "startTime": _THEN,
    "completionTime": _THEN,
    "conditions": [{"type": name, "status": "True"} for name in ("SuccessCriteriaMet", "Complete")],
}


def test_a_crashing_driver_is_rolled_back_and_held_again_even_in_a_window(site):
    team, metrics = site.team, Metrics(lambda: 1)
    team.configure(windows=[{"cron": "* * * * *", "duration": "1h"}])
    site.bump("580.95.05-crashing", onFailure="rollback")
    with team.running(metrics):
        assert "n3 failed" in site.until("rolled-back").message
        team.settle()
        site.assert_clean()
        assert b'rollout_phase{phase="rolled-back",sync="prod"} 1.0' in metrics.exposition()
    assert (site.wanted, site.operator.versions()) == (OLD, dict.fromkeys(NODES, OLD))
    assert [hold.window for hold in team.status.holds] == [False]
    told = [notice.summary for notice in team.heard.notices("failure", "recovery")]
    assert told.count("The driver rollout failed, and is being rolled back") == 1
    assert told.count("The driver rollout is rolled back") == 1


def test_deleting_the_sync_gives_the_nodes_back_and_says_what_stays(site):
    team = site.team
    site.bump(NEW, batch=1)
    site.run("approve", "--yes")
    with team.running():
        site.until(n1="waiting", n3="done")
        site.kube.delete("Sync", "prod", site.namespace)
        eventually(lambda: site.kube.get("Sync", "prod", site.namespace) is None, "the deletion")
    assert (site.marked("rollout-cordon"), site.marked("skip")) == ([], ["n1", "n2"])
    assert not any(node["spec"].get("unschedulable") for node in site.kube.list("Node"))
    assert "stays on n1, n2" in team.heard.notices("failure")[-1].cause.replace(" and ", ", ", 1)
