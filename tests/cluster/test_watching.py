import threading
from contextlib import closing

import pytest

from gitopsd.cluster.table import Table
from gitopsd.cluster.watching import Watching
from gitopsd.model.live import Query
from gitopsd.model.objects import CONFIG_MAP, Kind
from tests.faults.proxy import Answered, Dropped
from tests.faults.replica import SHORT_PAUSES, hurry
from tests.support import config_map, eventually, manifest
from tests.support.cluster import unique
from tests.support.manifests import open_crd


def name_of(body):
    return body["metadata"]["name"]


def test_a_write_that_is_noted_during_a_list_outlasts_it(api, proxy, namespace):
    table = Table(Query(CONFIG_MAP, name_of, namespace))
    table.load(api)

    def write_meanwhile(exchange, stage):
        if (exchange.method, stage) == ("GET", "response"):
            table.note(api.apply(config_map("late", namespace)).body)

    with proxy.meddling(write_meanwhile):
        table.load(api)

    assert table.values() == ["late"]


def test_a_kind_that_appears_while_discovery_fails_is_found_afterwards(
    api, proxy, kube, namespace, monkeypatch
):
    """And it is never reported as having no objects, which would read as "nothing runs"."""
    hurry(monkeypatch, SHORT_PAUSES | {"gitopsd.cluster.watching._DISCOVERY_LAGS": (0.01,)})
    kind = Kind(f"{unique('late')}.example.com", "Namespaceless")
    crd = open_crd(kind.group, "v1", kind.kind, scope="Cluster")
    with closing(Watching(api)) as watching:
        mirror = watching.listen(Query(kind, name_of), lambda old, new: None)
        assert mirror.values() == []
        with proxy.spoiling(lambda sent: sent.path == "/api", "request", lambda _: Dropped()):
            kube.install_crds([crd])
            kube.apply(manifest(f"{kind.group}/v1", kind.kind, "first"))
            eventually(lambda: watching.schema_epoch, "the failed refresh")

        eventually(lambda: api.discovery.find(kind), "discovery")

        assert mirror.values() == ["first"]
    kube.delete("CustomResourceDefinition", name_of(crd))


def test_a_throttled_watch_carries_on_without_a_new_list(api, proxy, kube, namespace, monkeypatch):
    hurry(monkeypatch, SHORT_PAUSES)

    def watches(sent):
        return sent.watches and sent.path.endswith("/configmaps")

    with (
        proxy.spoiling(watches, "request", lambda _: Answered(429, 1), times=2),
        closing(Watching(api)) as watching,
    ):
        mirror = watching.listen(Query(CONFIG_MAP, name_of, namespace), lambda old, new: None)
        assert mirror.values() == []
        kube.apply(config_map("new", namespace))

        assert eventually(mirror.values) == ["new"]
    assert sum(sent.path.endswith("/configmaps") for sent in proxy.work()) == 1


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_closing_ends_its_threads(api, namespace, monkeypatch):
    monkeypatch.setattr("gitopsd.cluster.mirror.WATCH_SECONDS", 1)
    before = set(threading.enumerate())
    with closing(Watching(api)) as watching:
        watching.view(lambda old, new: None).select(Query(CONFIG_MAP, name_of, namespace))
        started = set(threading.enumerate()) - before
        own = [thread for thread in started if thread.name.startswith(("watch", "discovery"))]

    assert len(own) == 3
    eventually(lambda: not any(thread.is_alive() for thread in own), "the threads to end")
