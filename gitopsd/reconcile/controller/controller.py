"""Serves the Syncs of one namespace, sharing them with the other replicas through Leases."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from gitopsd.cluster.api import Api
from gitopsd.cluster.lease import DURATION, RENEW_EVERY, WRITE_LIMIT, Lease, leases_in, new_identity
from gitopsd.cluster.mirror import Mirror
from gitopsd.cluster.parallel import in_parallel
from gitopsd.cluster.watching import Watching
from gitopsd.model import clock
from gitopsd.model.findings import Failure, failure
from gitopsd.model.live import Query, Unreadable
from gitopsd.model.objects import SECRET, annotations_of
from gitopsd.model.record import Json
from gitopsd.model.resources import OPERATION, SYNC, Operation, Sync
from gitopsd.model.views import Observer
from gitopsd.reconcile.controller.observers import Observers
from gitopsd.reconcile.controller.requeue import Backoff, RequeueTimer
from gitopsd.reconcile.controller.sharding import REPLICA, Sharder
from gitopsd.reconcile.controller.ticks import Ticks
from gitopsd.reconcile.controller.worker import Worker, WorkerDeps
from gitopsd.reconcile.inputs.cluster import WatchedTargets
from gitopsd.reconcile.inputs.git import Sources
from gitopsd.reconcile.state.leases import lease_name
from gitopsd.reconcile.state.operations import unfinished
from gitopsd.reconcile.state.store import Store, as_sync, readable, secret_data

T = TypeVar("T")

_REFRESH = "gitopsd.io/refresh"
_STOP_TIMEOUT = DURATION - WRITE_LIMIT
"""What a write in flight also gets when a Lease runs out."""

log = logging.getLogger("gitopsd")


class _Watched(NamedTuple):
    sync: Sync
    refresh: str


def _watched(body: Json) -> _Watched | None:
    sync = readable(as_sync, body)
    return _Watched(sync, annotations_of(body).get(_REFRESH, "")) if sync else None


class Controller:
    """Watches the Syncs of a namespace, and runs a Worker for each whose Lease it gets."""

    def __init__(self, api: Api, namespace: str, observers: Sequence[Observer] = ()) -> None:
        self._store = Store(api, namespace)
        self._observer = Observers(observers)
        self._identity = new_identity("controller")
        name = REPLICA + self._identity.rpartition("-")[2]
        self._presence = Lease(api, namespace, name, self._identity)
        self._workers: dict[str, Worker] = {}
        self._timer = RequeueTimer()
        self._started = self._stopping = False
        self._sync_seen_at = time.monotonic()
        self._thread = threading.Thread(target=self._supervise, name="supervisor", daemon=True)
        self._ticks = Ticks()

    def start(self) -> None:
        """Fails at once where the cluster cannot be reached; later outages are waited out."""
        api, namespace = self._store.api, self._store.namespace
        if api.discovery.find(SYNC) is None:
            log.warning("gitopsd is not installed in this cluster; waiting for `gitopsd init`")
        self._home = home = Watching(api)
        self._syncs = home.listen(Query(SYNC, _watched, namespace), self._on_sync)
        self._requests = home.listen(Query(OPERATION, unfinished, namespace), self._on_request)
        self._leases = home.listen(leases_in(namespace), self._on_lease)
        self._deps = WorkerDeps(
            self._store,
            WatchedTargets(home),
            Sources(lambda: [watched.sync for watched in _values(self._syncs)]),
            self.secret,
            self._requests_of,
            cache(api.whoami),
            self._observer,
        )
        self._ticks.start("presence", RENEW_EVERY, self._presence.renew)
        self._thread.start()
        self._started = True

    def stop(self) -> None:
        """Lets the writes in flight finish, and hands the Leases over."""
        if not self._started or self._stopping:
            return
        self._stopping = True
        self._timer.set()
        deadline = time.monotonic() + _STOP_TIMEOUT
        for worker in list(self._workers.values()):
            worker.stop()
        self._thread.join(_STOP_TIMEOUT)
        workers = list(self._workers.values())
        for worker in workers:  # The supervisor may have engaged one more.
            worker.stop()
        self._presence.delete()
        for worker in filter(lambda worker: worker.thread.is_alive(), workers):
            worker.thread.join(max(0, deadline - time.monotonic()))
        # A worker that hangs on a dead cluster can write no more, and need not be waited for.
        in_parallel(Lease.release, [worker.lease for worker in workers if worker.lease.held])
        self._ticks.close()
        self._home.close()

    def alive(self) -> bool:
        """Also before the start, which may take long: a liveness probe must not end that."""
        return not self._started or self._thread.is_alive()

    def ready(self) -> bool:
        return self._thread.is_alive() and not self._stopping and self._syncs.is_current

    def syncs(self) -> list[Sync]:
        return [watched.sync for watched in self._syncs.table.values()] if self._started else []

    def secret(self, name: str) -> Mapping[str, bytes] | None:
        query = Query(SECRET, secret_data, self._store.namespace, fields=f"metadata.name={name}")
        return next(iter(_values(self._home.listen(query, self._on_secret))), None)

    def refresh(self, *syncs: Sync) -> None:
        """Syncs of one repository share the fetch. Another replica's hear of it by a watch."""
        since = time.monotonic()
        for sync in [sync for sync in syncs if not self._poll_now(sync.name, since)]:
            patch = {"metadata": {"annotations": {_REFRESH: clock.now().isoformat()}}}
            self._store.api.merge(self._store.stub(SYNC, sync.name), patch)

    def _supervise(self) -> None:
        sharder, backoff = Sharder(self._identity), Backoff()
        self._timer.set()
        while self._timer.wait() and not self._stopping:
            try:
                self._timer.set(self._balance(sharder))
                backoff.reset()
                continue
            except Failure as problem:
                log.warning("%s", problem)
            except Exception:
                log.exception("sharing out the Syncs crashed")
            self._timer.set(min(backoff.next(quick=True), RENEW_EVERY))

    def _balance(self, sharder: Sharder) -> float:
        """Returns the seconds until it is worth doing again."""
        syncs = {watched.sync.name: watched.sync for watched in _values(self._syncs)}
        for name, worker in list(self._workers.items()):
            sync = syncs.get(name)
            if not worker.thread.is_alive():
                self._dismiss(name)
            elif sync is None or sync.metadata.uid != worker.sync.metadata.uid:
                worker.stop()
            elif sync.metadata.generation > worker.sync.metadata.generation:
                worker.update(sync)
                self._schedule_polls(worker)
        if syncs and not (self._presence.held or self._stopping):
            self._presence.acquire()
        api, leases = self._store.api, _values(self._leases)
        serving = [name for name, worker in self._workers.items() if not worker.stopping]
        moves = sharder.moves(syncs, serving, self._workers, leases, api.now())
        for name in moves.release:
            self._workers[name].retire()
        for name in moves.acquire:
            if not self._stopping:
                self._engage(syncs[name])
        for name in moves.expired:
            Lease(api, self._store.namespace, name, self._identity).delete()
        return 0.2 if any(worker.stopping for worker in self._workers.values()) else moves.wait

    def _engage(self, sync: Sync) -> None:
        lease = Lease(self._store.api, self._store.namespace, lease_name(sync.name), self._identity)
        if lease.acquire():
            log.info("serving this Sync", extra={"sync": sync.name})
            worker = self._workers[sync.name] = Worker(sync, lease, self._deps)
            self._ticks.start(f"lease {sync.name}", RENEW_EVERY, worker.renew)
            self._schedule_polls(worker)
            worker.thread.start()

    def _dismiss(self, name: str) -> None:
        del self._workers[name]
        self._ticks.stop(f"lease {name}", f"poll {name}")

    def _schedule_polls(self, worker: Worker) -> None:
        try:
            seconds = clock.parse_duration(worker.sync.spec.interval).total_seconds()
        except ValueError:
            seconds = 1
        # Syncs of one repository tick together, and the first one's fetch serves the others.
        self._ticks.start(
            f"poll {worker.sync.name}",
            seconds,
            lambda: worker.poll_soon(time.monotonic() // seconds * seconds),
        )
        self._poll_now(worker.sync.name, self._sync_seen_at)

    def _poll_now(self, name: str, since: float | None = None) -> bool:
        worker = self._workers.get(name)
        if worker is None or worker.stopping:
            return False
        worker.poll_soon(time.monotonic() if since is None else since)
        return True

    def _requests_of(self, sync: Sync) -> list[Operation]:
        return [op for op in _values(self._requests) if op.spec.sync == sync.name]

    def _on_sync(self, old: _Watched | None, new: _Watched | None) -> None:
        if old and new and old.refresh != new.refresh:
            self._poll_now(new.sync.name)
        if not (old and new) or old.sync.metadata.generation != new.sync.metadata.generation:
            self._sync_seen_at = time.monotonic()
            self._timer.set()
        if old and new and _seen_downstream(old.sync) == _seen_downstream(new.sync):
            return
        for name, worker in list(self._workers.items()):
            # Its own status must not wake it, not even where it names itself.
            if worker.sync.spec.after and not (new and new.sync.name == name):
                worker.timer.set()

    def _on_request(self, old: Operation | None, new: Operation | None) -> None:
        for name, worker in list(self._workers.items()):
            if (old is None and new is None) or (old is None and new and new.spec.sync == name):
                worker.timer.set()

    def _on_lease(self, old: Any, new: Any) -> None:
        if not (old and new) or old.holder != new.holder:
            self._timer.set()

    def _on_secret(self, old: Any, new: Any) -> None:
        for name, worker in list(self._workers.items()):
            if worker.sync.spec.source.secret_ref:
                self._poll_now(name)
            spec = worker.sync.spec
            if spec.kubeconfig_secret_ref or spec.source.verify or spec.decryption:
                worker.timer.set()


def _seen_downstream(sync: Sync) -> object:
    status = sync.status
    return sync.spec.after, status.soaks, status.revision, status.health, status.ready


def _values(mirror: Mirror[T]) -> list[T]:
    try:
        return mirror.values()
    except Unreadable as error:
        hint = "Give the controller the role in config/."
        raise failure("cluster/forbidden", str(error), hint) from None
