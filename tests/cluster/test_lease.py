import pytest

from gitopsd.cluster import lease as leases
from gitopsd.cluster.lease import Lease, LeaseLost
from tests.faults.proxy import Dropped
from tests.support import config_map

NAME = "sync-prod"


@pytest.fixture
def ours(api, namespace):
    lease = Lease(api, namespace, NAME, "us")
    assert lease.acquire()
    return lease


@pytest.fixture
def theirs(api, namespace):
    return Lease(api, namespace, NAME, "them")


def test_it_has_one_holder_until_that_releases_it(ours, theirs):
    assert not theirs.acquire()
    ours.release()

    assert theirs.acquire()
    with pytest.raises(LeaseLost):
        ours.check()


def test_a_holder_learns_that_its_expired_lease_was_taken(ours, theirs, kube, namespace):
    kube.patch("Lease", NAME, {"spec": {"renewTime": "2001-01-01T00:00:00.000000Z"}}, namespace)
    assert theirs.acquire()

    ours.renew()
    ours.release()

    assert not ours.held
    assert kube.get("Lease", NAME, namespace)["spec"]["holderIdentity"] == "them"


def test_a_renewal_whose_answer_is_lost_does_not_lose_it(ours, proxy):
    with proxy.spoiling(lambda sent: sent.method == "PUT", "response", lambda _: Dropped()):
        ours.renew()
    ours.renew()

    assert ours.held


def test_nothing_is_sent_once_the_last_renewal_is_too_old(api, ours, proxy, namespace, monkeypatch):
    assert leases.RENEW_EVERY * 3 < leases.WRITE_LIMIT < leases.DURATION
    monkeypatch.setattr(leases, "WRITE_LIMIT", 0)

    with pytest.raises(LeaseLost):
        api.fenced(ours.check).apply(config_map("late", namespace))

    assert proxy.work() == []
