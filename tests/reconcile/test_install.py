"""`init` on a Sync whose status a controller writes at the same time."""

import pytest

from gitopsd.model.objects import API_VERSION
from gitopsd.reconcile import install
from tests.support import manifest


@pytest.mark.parametrize(("policy", "outcome"), [("manual", "configured"), ("heal", "unchanged")])
def test_a_status_written_meanwhile_is_no_conflict(team, monkeypatch, policy, outcome):
    team.start(team.settings(mode="safe"), policy="heal")

    def write_status(api):
        status = [{"op": "add", "path": "/status/pending", "value": 7}]
        sync = manifest(API_VERSION, "Sync", team.name, team.namespace)
        api.patch(sync, status, status=True)

    monkeypatch.setattr(install, "_await_kinds", write_status)

    done = install.init(team.api, team.namespace, team.name, {"policy": policy}, {})

    assert (done[-1][1], team.resource.spec.policy, team.status.pending) == (outcome, policy, 7)
