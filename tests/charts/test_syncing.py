"""Charts on a real API server: drift, pruning, random values, outages, and Helm's own releases."""

import base64
import shutil
import subprocess

from tests.support import config_map, deployment, eventually, manifest, secret
from tests.support.charts import SETTINGS, chart, hook, release, under
from tests.support.cluster import unique
from tests.support.git_servers import basic
from tests.support.manifests import open_crd

PASSWORD = """
apiVersion: v1
kind: Secret
metadata: {name: db}
data: {password: "{{ randAlphaNum 20 | b64enc }}", user: "{{ .Values.mode | b64enc }}"}
"""


def with_checksum():
    body = deployment("db")
    checksum = "{{ include (print $.Template.BasePath `/db.yaml`) . | sha256sum }}"
    body["spec"]["template"]["metadata"]["annotations"] = {"checksum": checksum}
    return body


def test_a_charts_objects_are_healed_and_pruned_but_for_its_crds(team, server):
    crd = open_crd(f"{unique('charts')}.example.com", "v1", "Gadget")
    space = unique("made")
    first = chart(files={"crds/a.yaml": crd}, settings=SETTINGS, old=config_map("old"))
    team.start(release("web", space, server.publish(first)))
    with team.writes() as writes:
        assert team.sync().changes == ()
    assert writes == []

    team.kube.patch("ConfigMap", "web", {"data": {"mode": "x"}}, space, manager="kubectl-edit")
    [field] = team.drifts()[0].fields
    assert (field.path, field.want, field.file) == ("data.mode", "default", "web.yaml")

    team.commit(release("web", space, server.publish(chart(version="2.0.0"))))
    assert team.sync().outcome == "succeeded"
    assert team.kube.get("ConfigMap", "web", space)["data"] == {"mode": "default", "chart": "2.0.0"}
    assert team.kube.get("ConfigMap", "old", space) is None
    assert team.kube.get("CustomResourceDefinition", crd["metadata"]["name"])


def test_a_random_password_is_no_drift_and_outlasts_an_upgrade(team, server):
    def state():
        pods = team.live("db", "Deployment")["spec"]["template"]
        return team.live("db", "Secret")["data"]["password"], pods["metadata"]["annotations"]

    old, new = (
        server.publish(chart(version=version, db=PASSWORD, pods=with_checksum(), settings=SETTINGS))
        for version in ("1.0.0", "2.0.0")
    )
    team.start(release("web", team.namespace, old))
    first = state()
    assert (team.sync().changes, team.drifts(), team.plan().changes) == ((), [], ())

    team.commit(release("web", team.namespace, new))
    assert [change.object.name for change in team.sync().changes] == ["web"]
    assert state() == first

    team.commit(release("web", team.namespace, new, values={"mode": "other"}))
    team.sync()
    assert state()[0] == first[0] and state()[1] != first[1]
    records = str([team.kube.list(kind, team.namespace) for kind in ("Operation", "Sync")])
    assert first[0] not in records and base64.b64decode(first[0]).decode() not in records


def test_a_dead_repository_stops_nothing_that_ran_before(team, server, tmp_path):
    old, new = (server.publish(chart(version=version)) for version in ("1.0.0", "2.0.0"))
    team.start(release("web", team.namespace, old))
    server.down = True
    shutil.rmtree(tmp_path / "cache")

    team.commit(release("web", team.namespace, old, values={"mode": "fast"}))
    assert (team.sync().outcome, team.data("web")["mode"]) == ("succeeded", "fast")

    with team.running():
        team.commit(release("web", team.namespace, new))
        status = team.until(lambda status: not status.ready)
        assert [found.code for found in status.findings] == ["source/chart-unreachable"]
        team.edit("web", mode="edited")
        eventually(lambda: team.data("web") == {"mode": "fast", "chart": "1.0.0"}, "healing")
        server.down = False
        eventually(lambda: team.data("web")["chart"] == "2.0.0", "another try")


def test_a_private_repository_takes_a_secret(team, server):
    server.authorization = basic("robot", "hunter2")
    team.commit(
        release("web", team.namespace, server.publish(chart()), secretRef={"name": "login"})
    )
    team.configure()
    team.kube.apply(secret("login", team.namespace, username="robot", password="wrong"))
    assert [found.code for found in team.sync().findings] == ["source/chart-refused"]

    team.kube.apply(secret("login", team.namespace, username="robot", password="hunter2"))

    assert team.sync().outcome == "succeeded"


def test_a_commit_renders_only_the_chart_that_it_touches(team, server, renders):
    source = server.publish(chart())
    team.commit(*(release(name, team.namespace, source) for name in ("a", "b")))
    team.push(under("local", chart("local", own=config_map("own", team.namespace))))
    team.configure()
    with team.running():
        team.until(lambda status: status.ready)
        renders.clear()
        team.commit(team.settings(mode="one"))
        eventually(team.data, "the ConfigMap")
        assert renders == []
        team.commit(release("b", team.namespace, source, values={"mode": "fast"}))
        eventually(lambda: team.data("b")["mode"] == "fast", "the values")
    assert renders == ["b"]


def test_what_leaves_a_chart_waits_with_its_held_upgrade(team, server):
    def version(number, selector, **more):
        pods = deployment("db")
        pods["spec"]["selector"]["matchLabels"] = pods["spec"]["template"]["metadata"]["labels"] = (
            selector
        )
        return release(
            "web", team.namespace, server.publish(chart(version=number, pods=pods, **more))
        )

    team.start(version("1.0.0", {"app": "a"}, account=manifest("v1", "ServiceAccount", "old")))
    team.commit(version("2.0.0", {"app": "b"}))

    [hold] = team.sync().holds
    assert [change.action for change in hold.changes] == ["replace", "delete"]
    assert team.live("old", "ServiceAccount")
    assert (team.approve().outcome, team.live("old", "ServiceAccount")) == ("succeeded", None)


def test_taking_over_a_live_release_restarts_nothing_and_runs_no_hook(team, helm):
    files = chart(db=PASSWORD, pods=with_checksum(), job=hook("migrate", "pre-install,pre-upgrade"))
    team.push(under("app", files) | {"web.yaml": release("web", team.namespace, {"path": "app"})})
    install = [helm, "install", "web", team.repo.path / "app", "--no-hooks", "-n", team.namespace]
    subprocess.run(
        [*install, "--kubeconfig", team.sandbox.kubeconfig], check=True, capture_output=True
    )
    before = team.live("db", "Deployment")["spec"], team.live("db", "Secret")["data"]
    team.configure()
    assert [found.code for found in team.sync().findings] == ["sync/not-adopted"]

    team.commit(release("web", team.namespace, {"path": "app"}, {"gitopsd.io/adopt": "true"}))
    done = team.sync()

    assert (done.outcome, done.waits, team.live("migrate", "Job")) == ("succeeded", (), None)
    assert (team.live("db", "Deployment")["spec"], team.live("db", "Secret")["data"]) == before
    assert "delete secret -l owner=helm,name=web" in done.changes[0].notes[0]
    assert (team.sync().changes, team.drifts()) == ((), [])
