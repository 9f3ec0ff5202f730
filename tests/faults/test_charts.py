"""SIGKILL inside a chart's upgrade and its hooks."""

import os
import threading

import pytest

from gitopsd.model.resources import Request
from tests.faults.proxy import Dropped
from tests.faults.replica import SHORT_PAUSES, Replica
from tests.support import config_map, deployment, eventually
from tests.support.charts import SETTINGS, ChartServer, chart, end_job, hook, release

_WRITES = 17
"""An upgrade makes at least so many, its records aside."""
_POINTS = [(write, stage) for write in range(_WRITES) for stage in ("request", "response")]
_IN_CI = [(1, "response"), (7, "response")]
_ALL = int(os.environ.get("GITOPSD_FAULT_RUNS", "0")) >= len(_POINTS)
PASSWORD = (
    "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {p: '{{ randAlpha 9 }}'}}"
)


def version(number, **more):
    """Each has another selector, so that the upgrade is held."""
    pods = deployment("db")
    pods["spec"]["selector"]["matchLabels"]["app"] = number
    pods["spec"]["template"]["metadata"]["labels"]["app"] = number
    before = hook("before", "pre-upgrade", policy="hook-succeeded")
    after = hook("after", "post-upgrade", ttlSecondsAfterFinished=0)
    return chart(
        version=number, settings=SETTINGS, pods=pods, db=PASSWORD, a=before, b=after, **more
    )


@pytest.mark.parametrize(("write", "stage"), _POINTS if _ALL else _IN_CI)
def test_an_approved_upgrade_ends_and_each_hook_runs_once(
    team, proxy, on_path, tmp_path, write, stage
):
    on_path("helm")
    kube, space, struck, seen, made = team.kube, team.namespace, threading.Event(), [], {}

    def kill(exchange, at):
        if at == stage and exchange.writes and not exchange.is_upkeep and not struck.is_set():
            seen.append(exchange)
            if len(seen) > write + 1:  # The first claims the approval.
                replica.kill()
                struck.set()
                raise Dropped

    def play():
        for job in kube.list("Job", space):
            name = job["metadata"]["name"]
            if not job["status"]:
                made[job["metadata"]["uid"]] = name, team.data("web")["chart"]
                end_job(kube, name, space)

    def is_done():
        play()
        status = team.status
        return len(made) >= 2 and status.ready and not (status.holds or status.waits)

    with ChartServer() as server:
        team.start(release("web", space, server.publish(version("1.0.0", old=config_map("old")))))
        password = team.live("db", "Secret")["data"]
        team.commit(release("web", space, server.publish(version("2.0.0", new=config_map("new")))))
        holds = tuple(hold.id for hold in team.sync().holds)
    team.client.submit(team.resource, Request(action="approve", holds=holds))
    with (
        proxy.meddling(kill),
        Replica(proxy.kubeconfig, space, tmp_path / "a", SHORT_PAUSES) as replica,
    ):
        eventually(lambda: struck.is_set() or is_done(), "the kill")
    eventually(lambda: not proxy.unanswered, "the last requests to be answered")
    for lease in kube.list("Lease", space):
        kube.delete("Lease", lease["metadata"]["name"], space)
    assert struck.is_set()
    arrived = seen[:-1] if stage == "request" else seen

    # With another cache, and no chart repository.
    with Replica(proxy.kubeconfig, space, tmp_path / "b", SHORT_PAUSES):
        if not any("chart-runs" in exchange.path for exchange in arrived):
            assert team.approve().outcome == "succeeded"  # The approval had not been stored.
        eventually(is_done, "the upgrade")

    assert list(made.values()) == [("before", "1.0.0"), ("after", "2.0.0")]
    assert (team.live("old"), bool(team.live("new"))) == (None, True)
    assert (team.live("db", "Secret")["data"], team.sync().changes, team.drifts()) == (
        password,
        (),
        [],
    )
