"""The thread that serves one Sync, so that a dead cluster or Git host delays no other."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gitopsd.cluster.errors import MAY_PASS
from gitopsd.cluster.lease import Lease, LeaseLost
from gitopsd.cluster.watching import Subscription, Watching
from gitopsd.model import clock
from gitopsd.model.findings import Failure, failure
from gitopsd.model.ownership import Owner
from gitopsd.model.resources import Operation, Sync
from gitopsd.model.views import Observer
from gitopsd.planning import controls
from gitopsd.reconcile.compare.live import Seen
from gitopsd.reconcile.compare.provider_cache import ANSWERS_LAST
from gitopsd.reconcile.compare.wiring import Inspector
from gitopsd.reconcile.controller.requeue import LONGEST_QUICK_PAUSE, Backoff, RequeueTimer
from gitopsd.reconcile.inputs.cluster import Address, Secrets, Target, WatchedTargets
from gitopsd.reconcile.inputs.git import GitSource, Sources
from gitopsd.reconcile.state.drifts import DriftRecorder
from gitopsd.reconcile.state.inventory import InventoryClient
from gitopsd.reconcile.state.leases import FETCHED_AT, OBSERVED_AT
from gitopsd.reconcile.state.operations import OperationRecorder
from gitopsd.reconcile.state.store import Store
from gitopsd.reconcile.sync.applier import Applier
from gitopsd.reconcile.sync.operations import OperationRunner
from gitopsd.reconcile.sync.reconciler import Reconciler
from gitopsd.reconcile.sync.status import Result

_UNHURRIED = 1.0
"""Health and the fleet change all the time; a second's worth is taken in at once."""
_HOUSEKEEPING = 3600.0

log = logging.getLogger("gitopsd")


@dataclass(frozen=True)
class WorkerDeps:
    """What the workers of one controller share."""

    store: Store
    targets: WatchedTargets
    sources: Sources
    secrets: Secrets
    requests: Callable[[Sync], Sequence[Operation]]
    whoami: Callable[[], str]
    observer: Observer


class Worker:
    def __init__(self, sync: Sync, lease: Lease, commons: WorkerDeps) -> None:
        self.sync = sync
        self.lease = lease
        self.alarm = RequeueTimer()
        self.feed = GitSource(sync.spec.source, commons.sources, commons.secrets)
        self.stopping = self._interrupted = False
        self._commons = commons
        self._store = Store(commons.store.api.fenced(lease.check), commons.store.namespace)
        self._owner = Owner(sync.metadata.namespace, sync.name)
        self._session: OperationRunner | None = None
        self._runner: Reconciler | None = None
        self._target: tuple[Address, Watching] | None = None
        self._schema_epoch = 0
        self._backoff = Backoff()
        self._passed = 0.0
        self._last: Result | None = None
        self._poll_lock = threading.Lock()
        self._poll_since: float | None = None
        self.thread = threading.Thread(target=self._work, name=f"sync {sync.name}", daemon=True)

    def update(self, sync: Sync) -> None:
        """The spec has changed."""
        if sync.spec.source != self.feed.source:
            self.feed = GitSource(sync.spec.source, self._commons.sources, self._commons.secrets)
        self.sync = sync
        self.alarm.set()

    def poll_soon(self, since: float) -> None:
        """On a thread of its own: a fetch that hangs must hold up neither healing nor exit."""
        with self._poll_lock:
            idle, self._poll_since = self._poll_since is None, max(since, self._poll_since or since)
        if idle:
            threading.Thread(target=self._poll, name=f"poll {self.sync.name}", daemon=True).start()

    def _poll(self) -> None:
        while (since := self._poll_since) is not None:
            began, feed = time.monotonic(), self.feed
            try:
                if feed.poll(since):
                    self.alarm.set()
            except Exception:
                log.exception("the fetch crashed", extra={"sync": self.sync.name})
            ok = feed.answer is not None and feed.answer.error is None
            self._commons.observer.fetched(self.sync, time.monotonic() - began, ok)
            with self._poll_lock:
                if self.stopping or (self._poll_since == since and feed is self.feed):
                    self._poll_since = None
                    return

    def renew(self) -> None:
        self.lease.renew(self._freshness())
        if not self.lease.held:
            self.stop()

    def stop(self) -> None:
        """Sends no further write to the cluster."""
        self._interrupted = True
        self.retire()

    def retire(self) -> None:
        """Finishes the sync that it is in, so that a mere rebalancing fails nobody's request."""
        self.stopping = True
        self.alarm.set()

    def _freshness(self) -> dict[str, str]:
        answer, runner = self.feed.answer, self._runner
        notes = {FETCHED_AT: answer.at.isoformat()} if answer and answer.at else {}
        view = runner.inspector.planner.owned if runner else None
        if isinstance(view, Subscription) and self._session and self._session.has_compared:
            notes[OBSERVED_AT] = view.heard_at().isoformat()
        return notes

    def _work(self) -> None:
        extra = {"sync": self.sync.name}
        self.alarm.set()
        while self.alarm.wait() and not self.stopping:
            try:
                self._turn()
            except Failure as problem:
                if not self.stopping:
                    log.warning("%s", problem, extra=extra)
                self.alarm.set(self._backoff.next(quick=True))
            except Exception:
                log.exception("the sync crashed", extra=extra)
                self._session = None
                self.alarm.set(self._backoff.next(quick=False))
        notes = self._freshness()
        try:
            self._disconnect()
        finally:
            self.lease.release(notes)
            self._commons.observer.released(self.sync)

    def _turn(self) -> None:
        session = self._current_session()
        requests = self._commons.requests(self.sync)
        if self._target and any(request.spec.action == "sync" for request in requests):
            self._target[1].ask_again_where_forbidden()  # The person may just have granted it.
        session.serve(requests)
        if self.feed.answer is None:
            return  # The first poll sets the alarm.
        if self._runner and self._backoff.is_due():
            self._runner.inspector.planner.forget(lambda case, verdict: not verdict.passing)
        result = session.auto_sync()
        self._passed = time.monotonic()
        if self._last and self._last.commit != result.commit:
            self._backoff.reset()
        self._last = result
        self._schedule(session.sync, result)

    def _schedule(self, sync: Sync, result: Result) -> None:
        now = clock.now()
        moments = list(controls.moments(sync, now))
        if result.again:
            lasting = result.failure in ("CommitRefused", "WriteFailed") and not any(
                finding.hint == MAY_PASS for finding in result.findings
            )
            self.alarm.set(self._backoff.next(quick=not lasting))
        else:
            self._backoff.reset()
        if self._runner and result.failure != "ClusterFailed":
            moments += self._runner.book.resting(result.started).values()
            if (due := self._runner.ledger.due) is not None:
                self.alarm.set(due - time.monotonic())
        for moment in moments:
            self.alarm.set((moment - now).total_seconds())
        if "progressing" in result.health.states:
            self.alarm.set(ANSWERS_LAST)
        self.alarm.set(_HOUSEKEEPING)

    def _current_session(self) -> OperationRunner:
        session = self._session
        if session and session.sync.metadata.generation >= self.sync.metadata.generation:
            return session
        # The watch may lag behind the last holder's final status.
        sync = self._store.sync(self.sync.name)
        if sync is None or sync.metadata.uid != self.sync.metadata.uid:
            self.stop()
            raise LeaseLost
        if sync.spec.source != self.feed.source:  # The controller is about to hear of it.
            raise failure("sync/changing", "the Sync's source has just changed", "", transient=True)
        self._disconnect()
        self._backoff.reset()
        commons = self._commons
        journal = OperationRecorder(self._store, sync, commons.whoami)
        session = OperationRunner(
            sync, self._store, self.feed, journal, self._connect, commons.observer
        )
        self._session = session
        return session

    def _connect(self) -> Reconciler:
        assert self._session is not None
        sync, commons = self._session.sync, self._commons
        address = Address.of(sync, commons.secrets)
        if self._runner and self._target and self._target[0] == address:
            epoch = self._target[1].schema_epoch
            if epoch != self._schema_epoch:
                self._runner.inspector.planner.forget()
            self._schema_epoch = epoch
            return self._runner
        self._disconnect()
        watching = commons.targets.acquire(address)
        self._target = address, watching
        target = Target(watching.api.fenced(self._fence), watching, shared=True)
        inspector = Inspector(
            sync,
            target,
            self._store,
            self._session.feed,
            commons.sources,
            self._store.digest_key,
            commons.observer,
            on_object=self._on_object,
            on_surroundings=lambda old, new: self._unhurried(),
        )
        writer = Applier(inspector.planner.comparison, watching, commons.observer)
        self._runner = Reconciler(
            inspector, writer, InventoryClient(self._store, sync), DriftRecorder(self._store, sync)
        )
        return self._runner

    def _disconnect(self) -> None:
        runner, target, self._runner, self._target = self._runner, self._target, None, None
        if runner:
            runner.inspector.planner.close()
            with suppress(Failure):
                runner.ledger.save(hints_too=True)
        if target:
            self._commons.targets.release(target[0])

    def _fence(self) -> None:
        self.lease.check()
        if self._interrupted:
            raise LeaseLost

    def _on_object(self, old: Any, new: Any) -> None:
        either: Seen | None = new or old
        if either is None:
            self.alarm.set()
        elif self._owner in (old and old.owner, new and new.owner):
            edited = not (old and new) or old.digest != new.digest
            noisy = self._runner is not None and either.id in self._runner.book.noisy
            if edited and not noisy:
                self.alarm.set()
            else:
                self._unhurried()

    def _unhurried(self) -> None:
        # Each pass repeats a refused write, so a busy fleet must not set the pace then.
        refused = self._last is not None and self._last.failure == "WriteFailed"
        pause = LONGEST_QUICK_PAUSE if refused else _UNHURRIED
        self.alarm.set(max(0.05, self._passed + pause - time.monotonic()))
