"""Prod waits for staging, with a controller and without."""

from contextlib import closing

import pytest

from gitopsd.cluster.connection import connect
from tests.reconcile.team import Team


@pytest.fixture
def prod(gitopsd, sandbox, namespace, repo):
    with closing(connect(str(sandbox.kubeconfig))) as api:
        team = Team(api, sandbox, namespace, repo)
        team.named("staging").configure(source={"path": "staging"}, interval="1s")
        yield team


def push(prod, value):
    names = ("staging", "prod")
    return prod.repo.commit({f"{n}/a.yaml": prod.settings(n, value=value) for n in names})


def follow(prod, upstream, time):
    prod.configure(source={"path": "prod"}, after=[{"sync": upstream, "healthyFor": time}])


def test_the_controller_promotes_by_itself_once_the_time_is_up(prod):
    commit = push(prod, "1")
    follow(prod, "staging", "1s")

    with prod.running():
        applied = prod.until(lambda status: status.revision == commit).applied[0]

    [soak] = prod.named("staging").status.soaks
    assert (applied.applied_at - soak.since).total_seconds() >= 1
    assert (prod.data("prod"), prod.status.promotion) == ({"value": "1"}, None)


def test_status_says_what_is_awaited_and_a_person_can_skip_it_once(prod, gitopsd):
    first = push(prod, "1")
    follow(prod, "staging", "24h")
    gitopsd("sync", "staging")
    told = gitopsd("sync", "prod", code=None).out

    assert prod.data("prod") is None
    assert not prod.status.ready
    assert f"{first[:7]} waits for staging" in told
    assert "healthy in staging for 1d, so until" in gitopsd("status", "prod", code=None).out

    gitopsd("promote", "prod", "--reason", "hotfix", "--yes")
    second = push(prod, "2")
    gitopsd("sync", "prod")

    [status] = gitopsd("status", "prod", "-o", "json", code=None).json["syncs"]
    assert prod.data("prod") == {"value": "1"}
    assert (status["promotion"]["commit"], status["promoted"]["reason"]) == (second, "hotfix")
    assert ("promote", "hotfix") in [(op.spec.action, op.spec.reason) for op in prod.history()]
    assert "no newer" in gitopsd("promote", "prod", "--to", first, "--reason=r", "-y", code=2).err

    follow(prod, "prod", "1s")
    assert gitopsd("sync", "prod", "-o", "json", code=2).codes == ["sync/bad-after"]
