"""What a status comes to, and which command comes next."""

from dataclasses import replace
from datetime import timedelta

import pytest

from gitopsd.model.clock import now
from gitopsd.model.resources import Sync
from gitopsd.model.snapshot import Commit
from gitopsd.model.views import SyncView
from gitopsd.report import advice, json
from gitopsd.report.limits import Limits
from gitopsd.report.text.status import status as status_text

PAUSE = {"by": "admin", "reason": "incident", "since": now()}
HOLD = {"id": "1", "reasons": [], "changes": [], "impact": {}}
HEALTHY_PAST = [{"id": id * 40, "appliedAt": now(), "healthy": id == "a"} for id in "ba"]


def view(health="healthy", holder="replica", tip="b" * 40, namespace="gitopsd", **status):
    sync = Sync(
        metadata={"name": "prod", "namespace": namespace},
        spec={"source": {"url": "/repo"}},
        status={"revision": "b" * 40, **status},
    )
    return SyncView(sync, Commit(id=tip), health, [], [], holder, now(), now())


@pytest.mark.parametrize(
    ("state", "command"),
    [
        ({}, None),
        ({"holds": [HOLD]}, "gitopsd approve prod"),
        ({"holds": [HOLD], "namespace": "team"}, "gitopsd approve prod -n team"),
        ({"suspension": PAUSE}, "gitopsd resume prod"),
        ({"tip": "c" * 40, "holder": None}, "gitopsd sync prod"),
        ({"tip": "c" * 40}, "gitopsd status prod --watch"),
        ({"health": "progressing"}, "gitopsd status prod --watch"),
        ({"health": "progressing", "holder": None}, "gitopsd drift prod"),
        ({"holds": [HOLD], "findings": [{"code": "a/b", "message": "c"}]}, "gitopsd sync prod"),
        (
            {"health": "failed", "applied": HEALTHY_PAST},
            "gitopsd rollback prod --reason 'bbbbbbb is unhealthy'",
        ),
    ],
)
def test_the_next_command_fits_the_state(state, command):
    assert advice.next_command(view(**state)) == command


def screen(of):
    return "\n".join(line.plain for line in status_text([of], "gitopsd", Limits()))


@pytest.mark.parametrize(
    ("holder", "silence", "freshness", "drift"),
    [
        ("replica", 20, "watched live by replica", "✓ none"),
        ("replica", 300, "replica has no current view", "? none recorded"),
        (None, 0, "no controller runs", "? none recorded"),
    ],
)
def test_no_drift_is_vouched_for_only_while_watches_are_live(holder, silence, freshness, drift):
    shown = screen(replace(view(holder=holder), observed_at=now() - timedelta(seconds=silence)))

    assert freshness in shown
    assert drift in shown


def test_recorded_health_counts_the_objects_that_the_record_leaves_out():
    pod = {"apiVersion": "v1", "kind": "Pod", "name": "a"}
    listed = [{"state": "failed", "object": pod}]
    recorded = view(health="failed", unhealthy=listed, unhealthyCount=70, objects=80)

    shown = screen(replace(recorded, objects=recorded.sync.status.unhealthy))

    assert "70 of 80 objects not healthy" in shown
    assert "69 more, which the record does not list" in shown


def test_an_expired_suspension_is_none_though_nothing_has_cleared_it():
    expired = view(suspension={**PAUSE, "until": now() - timedelta(seconds=1)})

    assert json.sync(expired)["suspended"] is False
    assert advice.next_command(expired) is None
