"""Which command comes next."""

from datetime import timedelta

import pytest

from gitopsd.model.clock import now
from gitopsd.model.resources import Sync
from gitopsd.model.snapshot import Commit
from gitopsd.model.views import SyncView
from gitopsd.report import advice, json

PAUSE = {"by": "admin", "reason": "incident", "since": now()}
HOLD = {"id": "1", "reasons": [], "changes": [], "impact": {}}
HEALTHY_PAST = [{"id": "a" * 40, "appliedAt": now(), "healthy": True}]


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
        (
            {"health": "failed", "applied": HEALTHY_PAST},
            "gitopsd rollback prod --reason 'bbbbbbb is unhealthy'",
        ),
    ],
)
def test_the_next_command_fits_the_state(state, command):
    assert advice.next_command(view(**state)) == command


def test_an_expired_suspension_is_none_though_nothing_has_cleared_it():
    expired = view(suspension={**PAUSE, "until": now() - timedelta(seconds=1)})

    assert json.sync(expired)["suspended"] is False
    assert advice.next_command(expired) is None
