"""The thread that serves one Sync, so that a dead cluster or Git host delays no other."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gitopsd.cluster.lease import Lease, LeaseLost
from gitopsd.cluster.watching import Subscription, Watching
from gitopsd.model import clock
from gitopsd.model.findings import Failure, failure
from gitopsd.model.ownership import Owner
from gitopsd.model.resources import Operation, Sync
from gitopsd.model.views import Observer
from gitopsd.planning import controls
from gitopsd.planning.diff_cache import Event
from gitopsd.planning.outcomes import Requeue, RunOutcome
from gitopsd.reconcile.compare.live import Seen
from gitopsd.reconcile.compare.provider_cache import ANSWERS_LAST
from gitopsd.reconcile.controller.requeue import LONGEST_QUICK_PAUSE, Backoff, RequeueTimer
from gitopsd.reconcile.inputs.cluster import Address, Secrets, Target, WatchedTargets
from gitopsd.reconcile.inputs.git import GitSource, Sources
from gitopsd.reconcile.state.leases import freshness
from gitopsd.reconcile.state.operations import OperationRecorder
from gitopsd.reconcile.state.store import Store
from gitopsd.reconcile.sync.operations import OperationRunner
from gitopsd.reconcile.sync.reconciler import Reconciler, build_reconciler
from gitopsd.reconcile.sync.result import Result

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
    """Runs one Sync on a thread of its own, whenever an event or a timer calls for it."""

    def __init__(self, sync: Sync, lease: Lease, deps: WorkerDeps) -> None:
        self.sync = sync
        self.lease = lease
        self.timer = RequeueTimer()
        self.source = GitSource(sync.spec.source, deps.sources, deps.secrets)
        self.stopping = self._interrupted = False
        self._deps = deps
        self._store = Store(deps.store.api.fenced(lease.check), deps.store.namespace)
        self._owner = Owner(sync.metadata.namespace, sync.name)
        self._runner: OperationRunner | None = None
        self._reconciler: Reconciler | None = None
        self._target: tuple[Address, Watching] | None = None
        self._schema_epoch = 0
        self._backoff = Backoff()
        self._passed = 0.0
        self._last: Result | None = None
        self._poll_lock = threading.Lock()
        self._poll_since: float | None = None
        self._awaits_fetch = False
        self.thread = threading.Thread(target=self._work, name=f"sync {sync.name}", daemon=True)

    def update(self, sync: Sync) -> None:
        """The spec has changed."""
        if sync.spec.source != self.source.source:
            self.source = GitSource(sync.spec.source, self._deps.sources, self._deps.secrets)
        self.sync = sync
        self.timer.set()

    def poll_soon(self, since: float) -> None:
        """On a thread of its own: a fetch that hangs must hold up neither healing nor exit."""
        with self._poll_lock:
            idle, self._poll_since = self._poll_since is None, max(since, self._poll_since or since)
        if idle:
            threading.Thread(target=self._poll, name=f"poll {self.sync.name}", daemon=True).start()

    def _poll(self) -> None:
        while (since := self._poll_since) is not None:
            began, source = time.monotonic(), self.source
            try:
                if source.poll(since) or self._awaits_fetch:
                    self._awaits_fetch = False
                    self.timer.set()
            except Exception:
                log.exception("the fetch crashed", extra={"sync": self.sync.name})
            ok = source.fetched is not None and source.fetched.error is None
            self._deps.observer.fetched(self.sync, time.monotonic() - began, ok)
            with self._poll_lock:
                if self.stopping or (self._poll_since == since and source is self.source):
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
        self.timer.set()

    def _freshness(self) -> dict[str, str]:
        view = self._reconciler.comparer.owned if self._reconciler else None
        compared = self._runner is not None and self._runner.has_compared
        observed = view.heard_at() if isinstance(view, Subscription) and compared else None
        fetched = self.source.fetched
        return freshness(fetched.at if fetched else None, observed)

    def _work(self) -> None:
        extra = {"sync": self.sync.name}
        self.timer.set()
        while self.timer.wait() and not self.stopping:
            try:
                self._turn()
            except Failure as problem:
                if not self.stopping:
                    log.warning("%s", problem, extra=extra)
                self.timer.set(self._backoff.next(quick=True))
            except Exception:
                log.exception("the sync crashed", extra=extra)
                self._runner = None
                self.timer.set(self._backoff.next(quick=False))
        notes = self._freshness()
        try:
            self._disconnect()
        finally:
            self.lease.release(notes)
            self._deps.observer.released(self.sync)

    def _turn(self) -> None:
        runner = self._current_runner()
        if runner.sync.metadata.deletion_timestamp:
            self._step_rollout(runner)
            return
        requests = self._deps.requests(self.sync)
        if self._target and any(request.spec.action == "sync" for request in requests):
            self._target[1].ask_again_where_forbidden()  # The person may just have granted it.
        runner.serve(requests)
        if self.source.fetched is None:
            return  # The first poll sets the timer.
        if self._reconciler and self._backoff.is_due():
            self._reconciler.comparer.cache.invalidate(Event.RETRY_DUE)
        result = runner.auto_sync()
        self._passed = time.monotonic()
        if self._last and self._last.commit != result.commit:
            self._backoff.reset()
        self._last = result
        self._schedule(runner.sync, result)
        self._step_rollout(runner)

    def _step_rollout(self, runner: OperationRunner) -> None:
        if wake := runner.rollout.advance():
            self.timer.set((wake - clock.now()).total_seconds())

    def _schedule(self, sync: Sync, result: Result) -> None:
        now = clock.now()
        moments = list(controls.moments(sync, now))
        if result.promotion and result.promotion.until:
            moments.append(result.promotion.until)
        if result.requeue is Requeue.NEVER:
            self._backoff.reset()
        else:
            self.timer.set(self._backoff.next(quick=result.requeue is Requeue.FAST))
        if self._reconciler and result.outcome is not RunOutcome.CLUSTER_FAILED:
            moments += self._reconciler.drifts.backing_off(result.started).values()
            if (due := self._reconciler.inventory.due) is not None:
                self.timer.set(due - time.monotonic())
        for moment in moments:
            self.timer.set((moment - now).total_seconds())
        if result.awaits_fetch and any(hold.window for hold in result.holds or ()):
            self._awaits_fetch = True
            self.poll_soon(time.monotonic())
        if "progressing" in result.health.states:
            self.timer.set(ANSWERS_LAST)
        self.timer.set(_HOUSEKEEPING)

    def _current_runner(self) -> OperationRunner:
        runner = self._runner
        if runner and runner.sync.metadata.generation >= self.sync.metadata.generation:
            return runner
        # The watch may lag behind the last holder's final status.
        sync = self._store.sync(self.sync.name)
        if sync is None or sync.metadata.uid != self.sync.metadata.uid:
            self.stop()
            raise LeaseLost
        if sync.spec.source != self.source.source:  # The controller is about to hear of it.
            raise failure("sync/changing", "the Sync's source has just changed", "", transient=True)
        self._disconnect()
        self._backoff.reset()
        deps = self._deps
        operations = OperationRecorder(self._store, sync, deps.whoami)
        runner = OperationRunner(
            sync, self._store, self.source, operations, self._connect, deps.observer, attended=True
        )
        self._runner = runner
        return runner

    def _connect(self) -> Reconciler:
        assert self._runner is not None
        sync, deps = self._runner.sync, self._deps
        address = Address.of(sync, deps.secrets)
        if self._reconciler and self._target and self._target[0] == address:
            epoch = self._target[1].schema_epoch
            if epoch != self._schema_epoch:
                self._reconciler.comparer.cache.invalidate(Event.SCHEMA_CHANGED)
            self._schema_epoch = epoch
            return self._reconciler
        self._disconnect()
        watching = deps.targets.acquire(address)
        self._target = address, watching
        target = Target(watching.api.fenced(self._fence), watching, shared=True)
        self._reconciler = build_reconciler(
            sync,
            target,
            self._store,
            self._runner.source,
            deps.observer,
            self._on_object,
            lambda old, new: self._unhurried(),
        )
        return self._reconciler

    def _disconnect(self) -> None:
        reconciler, target, self._reconciler, self._target = (
            self._reconciler,
            self._target,
            None,
            None,
        )
        if reconciler:
            reconciler.comparer.close()
            with suppress(Failure):
                reconciler.inventory.save(hints_too=True)
        if target:
            self._deps.targets.release(target[0])

    def _fence(self) -> None:
        self.lease.check()
        if self._interrupted:
            raise LeaseLost

    def _on_object(self, old: Any, new: Any) -> None:
        either: Seen | None = new or old
        if either is None:
            self.timer.set()
        elif self._owner in (old and old.owner, new and new.owner):
            edited = not (old and new) or old.digest != new.digest
            noisy = self._reconciler is not None and either.id in self._reconciler.drifts.noisy
            if edited and not noisy:
                self.timer.set()
            else:
                self._unhurried()

    def _unhurried(self) -> None:
        # Each pass repeats a refused write, so a busy fleet must not set the pace then.
        refused = self._last is not None and self._last.outcome is RunOutcome.WRITE_FAILED
        pause = LONGEST_QUICK_PAUSE if refused else _UNHURRIED
        self.timer.set(max(0.05, self._passed + pause - time.monotonic()))
