"""Hooks on a real API server. The test ends each Job, as the Job controller would."""

import shutil
from datetime import timedelta

import pytest

from tests.support import deployment, eventually
from tests.support.charts import SETTINGS, chart, end_job, hook, release


class App:
    def __init__(self, team, server):
        self.team, self._server = team, server

    def push(self, version="1.0.0", spec=None, **templates):
        source = self._server.publish(chart(version=version, settings=SETTINGS, **templates))
        self.team.commit(release("web", self.team.namespace, source, **(spec or {})))

    @property
    def version(self):
        return (self.team.data("web") or {}).get("chart")

    @property
    def jobs(self):
        return {
            job["metadata"]["name"]: job for job in self.team.kube.list("Job", self.team.namespace)
        }

    @property
    def running(self):
        return [name for name, job in self.jobs.items() if not job["status"]]

    def end(self, name, **how):
        end_job(self.team.kube, name, self.team.namespace, **how)


@pytest.fixture
def app(team, server):
    team.commit(team.settings())
    team.configure()
    return App(team, server)


def pods(label):
    """Another label is another selector, which holds the change."""
    body = deployment("db")
    body["spec"]["selector"]["matchLabels"]["app"] = label
    body["spec"]["template"]["metadata"]["labels"]["app"] = label
    return body


def test_hooks_run_once_for_each_change_in_order(app, team):
    hooks = {
        "a": hook("second", "pre-install", 10, "hook-succeeded"),
        "b": hook("first", "pre-install", 2, ttlSecondsAfterFinished=0),
        "c": hook("last", "post-install, post-upgrade"),
        "d": hook("probe", "test"),
        "e": hook("wipe", "pre-delete"),
    }
    app.push(**hooks)
    assert {it.object.name for it in team.plan().changes} == {
        "first",
        "second",
        "last",
        "web",
        "settings",
    }
    for name, version in (("first", None), ("second", None), ("last", "1.0.0")):
        team.sync()
        assert team.sync().waits[0].object.name == name
        assert (app.running, app.version) == ([name], version)
        assert "ttlSecondsAfterFinished" not in app.jobs[name]["spec"]
        app.end(name)
    assert (team.sync().waits, set(app.jobs)) == ((), {"first", "last"})
    assert app.jobs["first"]["spec"]["ttlSecondsAfterFinished"] == 0

    for name in app.jobs:
        team.kube.delete("Job", name, team.namespace)
    team.edit("web", mode="edited")
    team.commit(team.settings(mode="other"))
    assert (team.sync().waits, app.jobs) == ((), {})

    app.push(spec={"values": {"mode": "fast"}}, **hooks)
    team.sync()
    assert (app.running, team.data("web")["mode"]) == (["last"], "fast")


@pytest.mark.parametrize(
    "suffix", ["{{ randAlphaNum 5 | lower }}", "{{ now | date `06-01-02-150405` }}"]
)
def test_a_hook_with_a_random_name_runs_once_too(app, team, suffix, tmp_path):
    app.push(job=hook(f"web-migrate-{suffix}", "post-install"))
    team.sync()
    shutil.rmtree(tmp_path / "cache")
    team.sync()
    [name] = app.running
    app.end(name)
    team.sync()

    assert (team.sync().changes, list(app.jobs), name[:12]) == ((), [name], "web-migrate-")


def test_a_failed_hook_stops_its_chart_and_no_other(app, team):
    migrate = hook("migrate", "pre-upgrade")
    app.push(job=migrate)
    team.commit(team.settings("leaving"))
    team.sync()
    app.push("2.0.0", job=migrate)
    team.sync()
    app.end("migrate", failed=True)
    team.commit(deployment("other", team.namespace), remove=["leaving"])

    for done in (team.sync(), team.sync()):
        assert (done.outcome, done.findings[0].code) == ("failed", "helm/hook-failed")
    assert (app.version, app.running, team.live("leaving")) == ("1.0.0", [], None)
    assert team.live("other", "Deployment")

    team.kube.delete("Job", "migrate", team.namespace)
    team.sync()
    app.end("migrate")
    assert (team.sync().outcome, app.version) == ("succeeded", "2.0.0")


def test_a_hook_never_replaces_what_is_no_hook(app, team):
    theirs = hook("migrate", "")
    theirs["metadata"] = {"name": "migrate", "namespace": team.namespace}
    uid = team.kube.create(theirs)["metadata"]["uid"]
    app.push(job=hook("migrate", "pre-install"))

    assert "is no hook" in team.sync().findings[0].message
    assert (app.jobs["migrate"]["metadata"]["uid"], app.version) == (uid, None)


@pytest.mark.parametrize("policy", ["heal", "manual"])
def test_an_approval_lasts_while_a_hook_runs_but_not_under_a_suspension(app, team, policy):
    migrate = hook("migrate", "pre-upgrade")
    team.configure(policy=policy)
    app.push(job=migrate, db=pods("a"))
    team.sync()
    app.push("2.0.0", job=migrate, db=pods("b"))
    assert (len(team.sync().holds), app.jobs) == (1, {})
    assert (team.approve().holds, app.running) == ((), ["migrate"])

    team.ask("suspend", reason="incident", duration="1h")
    app.end("migrate")
    with team.running():
        team.settle()
        assert app.version == "1.0.0"
        team.ask("resume")
        eventually(lambda: app.version == "2.0.0", "the rest of the upgrade")


@pytest.mark.parametrize("since", ["another commit", "an hour"])
def test_an_approval_covers_no_other_change_and_expires(app, team, since, monkeypatch):
    migrate = hook("migrate", "pre-upgrade")
    app.push(job=migrate, db=pods("a"))
    team.sync()
    app.push("2.0.0", job=migrate, db=pods("b"))
    team.sync()
    if since == "an hour":
        monkeypatch.setattr("gitopsd.planning.charts.consent.LASTS", timedelta())
    team.approve()
    app.end("migrate")
    if since == "another commit":
        app.push("3.0.0", job=migrate, db=pods("c"))

    assert (len(team.sync().holds), app.version) == (1, "1.0.0")


@pytest.mark.parametrize("named", [[], ["backup"]])
def test_a_delete_hook_runs_only_if_it_is_named_and_approved(app, team, named):
    hooks = {"a": hook("backup", "pre-delete"), "b": hook("wipe", "post-delete")}
    app.push(**hooks)
    team.sync()
    app.push(spec={"deleteHooks": named}, **hooks)
    assert team.sync().changes == ()
    team.commit(remove=["web"])
    assert "wipe" in str([change.notes for change in team.plan().changes])

    holds = team.sync().holds
    if named:
        assert holds[0].reasons == (f"it runs the pre-delete hook Job/{team.namespace}/backup",)
        assert app.jobs == {}
        team.approve()
        assert (app.running, app.version) == (["backup"], "1.0.0")
        app.end("backup")
        team.sync()

    assert (list(app.jobs), app.version, team.sync().changes) == (named, None, ())
