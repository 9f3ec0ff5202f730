"""An error's kind decides what follows, whatever its words."""

from contextlib import closing

from gitopsd.cluster.connection import connect
from gitopsd.model.findings import errors
from tests.faults.proxy import Answered, Proxy
from tests.reconcile.team import Team
from tests.support import deployment, manifest


def test_an_invalid_object_that_shares_a_name_with_a_new_one_stops_the_whole_commit(team):
    team.start(team.settings())
    worker = deployment("worker", team.namespace)
    worker["spec"]["replicas"] = -1
    account = manifest("v1", "ServiceAccount", "worker", team.namespace)
    team.push({"worker.yaml": [account, worker]})

    [found] = errors(team.plan().findings)
    with team.writes() as writes:
        done = team.sync()

    assert (found.file, found.path) == ("worker.yaml", "spec.replicas")
    assert (done.outcome, writes) == ("failed", [])


def test_an_outage_during_a_deletions_dry_run_is_not_the_commits_fault(team, sandbox):
    team.start(team.settings(), team.settings("other"))
    team.commit(remove=["other"])

    with Proxy(sandbox) as proxy, closing(connect(str(proxy.kubeconfig))) as api:
        through = Team(api, sandbox, team.namespace, team.repo)
        with proxy.spoiling(lambda it: it.method == "DELETE", "request", lambda _: Answered(503)):
            done = through.sync()

    assert team.status.conditions[0].reason == "ClusterFailed"
    assert not any("annotat" in finding.hint for finding in done.findings)
    assert [change.action for change in team.sync().changes] == ["delete"]


def test_the_servers_warning_reaches_the_plan_and_the_sync_at_the_manifests_line(team):
    label = {"pod-security.kubernetes.io/warn": "baseline"}
    team.kube.patch("Namespace", team.namespace, {"metadata": {"labels": label}})
    team.start(team.settings())
    agent = deployment("agent", team.namespace)
    agent["spec"]["template"]["spec"]["hostPID"] = True
    team.commit(agent)

    for [found] in (team.plan().findings, team.sync().findings):
        assert (found.code, found.severity, found.file) == (
            "cluster/warning",
            "warning",
            "agent.yaml",
        )
        assert 'would violate PodSecurity "baseline:latest"' in found.message
    assert team.live("agent", "Deployment")
