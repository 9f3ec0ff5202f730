import threading
import time
from contextlib import closing
from datetime import timedelta

import pytest

from gitopsd.cluster.connection import connect
from gitopsd.cluster.errors import ApiError, Unreachable
from gitopsd.cluster.parallel import in_parallel
from gitopsd.model import clock
from gitopsd.model.live import Query
from gitopsd.model.objects import CONFIG_MAP, NAMESPACE, ObjectId
from tests.faults.proxy import Answered, Dropped
from tests.support import config_map

DEFAULT = ObjectId(*NAMESPACE, "", "default")


def always(exchange):
    return True


@pytest.fixture
def pauses(monkeypatch):
    """What the transport would sleep."""
    slept = []

    def sleep(seconds):
        ours = threading.current_thread() is threading.main_thread()
        (slept.append if ours else time.sleep)(seconds)  # An earlier test's watch may linger.

    monkeypatch.setattr("gitopsd.cluster.transport.sleep", sleep)
    return slept


@pytest.mark.parametrize(("code", "asked", "waited"), [(429, 3, 3), (503, 2, 2), (429, 9999, 10)])
def test_a_write_waits_as_long_as_the_server_asks_up_to_a_cap(
    api, proxy, namespace, pauses, code, asked, waited
):
    with proxy.spoiling(always, "request", lambda _: Answered(code, asked), times=2):
        assert api.apply(config_map("settings", namespace)).created

    assert len(pauses) == 2
    assert all(waited <= pause <= waited * 1.3 for pause in pauses)


@pytest.mark.parametrize(("code", "tries"), [(429, 6), (500, 4), (409, 1), (410, 1), (422, 1)])
def test_a_lasting_refusal_is_tried_a_bounded_number_of_times(api, proxy, pauses, code, tries):
    with proxy.spoiling(always, "request", lambda _: Answered(code)), pytest.raises(ApiError):
        api.get(DEFAULT)

    assert len(proxy.exchanges) == tries


def test_the_500_for_a_bad_manifest_is_not_repeated(api, proxy, namespace):
    with pytest.raises(ApiError) as raised:
        api.apply(config_map("settings", namespace) | {"dta": {}})

    assert (raised.value.status, raised.value.transient, len(proxy.exchanges)) == (500, False, 1)


@pytest.mark.parametrize("stage", ["request", "response", "body"])
def test_a_cut_connection_is_tried_again(api, proxy, stage):
    with proxy.spoiling(always, stage, lambda _: Dropped(), times=1):
        assert api.get(DEFAULT)["metadata"]["name"] == "default"


def test_one_timeout_drops_all_the_idle_connections(api, proxy, monkeypatch):
    """A failover leaves every one of them open and dead."""
    in_parallel(api.get, [DEFAULT] * 24)
    dead = {exchange.connection for exchange in proxy.exchanges}
    assert len(dead) > 1

    with proxy.spoiling(lambda sent: sent.connection in dead, "request", lambda sent: sent.hang()):
        with monkeypatch.context() as patch, pytest.raises(Unreachable, match="not answer in time"):
            patch.setattr("gitopsd.cluster.transport.READ_TIMEOUT", 0.2)
            api.get(DEFAULT)
        assert api.get(DEFAULT)


def test_a_list_is_read_page_by_page_and_from_the_start_after_a_410(
    api, proxy, kube, namespace, monkeypatch
):
    monkeypatch.setattr("gitopsd.cluster.api._PAGE", 2)
    kube.apply_all(config_map(name, namespace) for name in "abcde")
    query = Query(CONFIG_MAP, lambda body: body["metadata"]["name"], namespace)

    def continues(exchange):
        return "continue=" in exchange.target

    with proxy.spoiling(continues, "request", lambda _: Answered(410), times=1):
        assert api.select(query) == list("abcde")

    assert list(map(continues, proxy.exchanges)) == [False, True, False, True, True]


def test_time_is_the_servers_when_the_local_clock_is_wrong(sandbox, monkeypatch):
    true_now = clock.now
    monkeypatch.setattr(clock, "now", lambda: true_now() + timedelta(hours=1))

    with closing(connect(str(sandbox.kubeconfig))) as api:
        for _ in range(5):  # Only a quick answer counts.
            api.get(DEFAULT)

        assert abs(api.now() - true_now()) < timedelta(seconds=2)
