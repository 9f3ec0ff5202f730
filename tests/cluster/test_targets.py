"""Where a Sync writes, and as whom."""

import json
from itertools import product

from gitopsd.model.resources import Sync
from tests.support import config_map, eventually, manifest, secret
from tests.support.cluster import grant, rule
from tests.support.git_servers import SilentServer

ALL_VERBS = "get,list,watch,create,patch,delete"


def ready(team):
    return team.status.condition("Ready")


def confine(team, user):
    team.configure(serviceAccountName=user.name.rpartition(":")[2])


def test_a_service_account_confines_writes_and_reads(team, make_user, kube):
    team.commit(team.settings(mode="safe"))
    user = make_user([rule("", "configmaps", ALL_VERBS)])
    confine(team, user)
    kube.apply(secret("private", team.namespace, password="s3cret"))
    beyond = {
        "another kind": secret("private", team.namespace, password="guess"),
        "another namespace": config_map("elsewhere", "default"),
        "the cluster": manifest("v1", "Namespace", "more"),
    }

    with team.running():
        team.until(lambda status: status.ready)
        team.edit(mode="fast")
        eventually(lambda: team.data() == {"mode": "safe"}, "healing")
        for body in beyond.values():
            team.push({"beyond.yaml": body})

            assert "cluster/forbidden" in {finding.code for finding in team.status.findings}
            assert user.name in ready(team).message
            assert body["kind"].lower() in ready(team).message

    assert "gitopsd.io/sync" not in json.dumps(team.live("private", "Secret"))
    assert kube.get("ConfigMap", "elsewhere", "default") is kube.get("Namespace", "more") is None


def test_an_account_that_may_only_read_writes_nothing(team, make_user):
    team.commit(team.settings(mode="safe"))
    confine(team, make_user([rule("", "configmaps", "get,list,watch")]))

    outcome = team.sync()

    assert (outcome.outcome, team.live()) == ("failed", None)
    assert "cannot patch" in outcome.message


def test_a_right_that_was_just_granted_counts_for_the_next_sync_command(team, make_user, kube):
    team.commit(team.settings(mode="safe"))
    user = make_user()
    confine(team, user)

    with team.running():
        assert "cannot list" in ready(team).message
        grant(kube, user.name, [rule("", "configmaps", ALL_VERBS)], team.namespace)

        assert team.sync().outcome == "succeeded"


def test_a_refused_kubeconfig_shows_in_the_status_and_a_mended_one_is_taken_up(team, sandbox, kube):
    config = json.loads(sandbox.kubeconfig.read_text())
    config["users"][0]["user"] = {"tokenFile": str(team.repo.path / "token")}
    kube.apply(secret("edge", team.namespace, value=json.dumps(config)))
    team.commit(team.settings(mode="safe"))
    team.configure(kubeconfigSecretRef={"name": "edge"})

    with team.running():
        assert ready(team).reason == "ClusterFailed"
        assert "it uses tokenFile" in ready(team).message
        assert team.live() is None
        kube.apply(secret("edge", team.namespace, value=sandbox.kubeconfig.read_text()))

        team.until(lambda status: status.ready)


def test_a_dead_cluster_or_git_host_delays_no_other_sync(team, sandbox, kube, monkeypatch):
    """They hang for as long as the test runs, and do not hold up the stop either."""
    for timeout in ("CONNECT_TIMEOUT", "READ_TIMEOUT"):
        monkeypatch.setattr(f"gitopsd.cluster.transport.{timeout}", 600)
    monkeypatch.setattr("gitopsd.reconcile.controller.controller._STOP_TIMEOUT", 0.5)
    team.start(team.settings(mode="safe"))
    with SilentServer() as cluster, SilentServer() as git:
        dead = sandbox.write_kubeconfig("unused", url=f"https://127.0.0.1:{cluster.port}")
        kube.apply(secret("dead", team.namespace, value=dead.read_text()))
        specs = {
            "cluster": {"kubeconfigSecretRef": {"name": "dead"}},
            "git": {"source": {"url": f"http://127.0.0.1:{git.port}/config.git"}},
        }
        for (name, spec), number in product(specs.items(), range(2)):
            team.named(f"{name}-{number}").configure(**spec)

        with team.running():
            cluster.wait_for_client()
            git.wait_for_client()
            team.commit(team.settings(mode="fast"))

            assert team.data() == {"mode": "fast"}
            syncs = map(Sync.model_validate, kube.list("Sync", team.namespace))
            assert [sync.name for sync in syncs if sync.status.ready] == ["prod"]

        holders = {lease["spec"]["holderIdentity"] for lease in kube.list("Lease", team.namespace)}
        assert holders == {""}
