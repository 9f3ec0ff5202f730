"""Runs a Sync's Operations and automatic syncs, and writes its status."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from gitopsd.model import clock
from gitopsd.model.findings import Failure
from gitopsd.model.resources import (
    CHANGED,
    SYNC,
    Operation,
    OperationStatus,
    Request,
    Sync,
    SyncStatus,
)
from gitopsd.model.rollout.state import Rollout
from gitopsd.model.views import Notice, Observer, Run
from gitopsd.planning import controls
from gitopsd.planning.controls import consent
from gitopsd.planning.outcomes import COMMIT_FAILURES, Pass, Requeue
from gitopsd.planning.policy import ACTIONS, SyncPolicy, requested
from gitopsd.reconcile.inputs.git import FetchResult, GitSource
from gitopsd.reconcile.state.operations import OperationRecorder, in_order
from gitopsd.reconcile.state.store import Store
from gitopsd.reconcile.sync import events
from gitopsd.reconcile.sync.answers import answer
from gitopsd.reconcile.sync.reconciler import Admit, Reconciler
from gitopsd.reconcile.sync.result import Result
from gitopsd.reconcile.sync.rollout.runner import RolloutRunner
from gitopsd.reconcile.sync.status import is_newly_refused, next_status, outcome_of

log = logging.getLogger("gitopsd")


class OperationRunner:
    """Serves one Sync. The caller, a controller replica or a command, must hold its Lease."""

    def __init__(
        self,
        sync: Sync,
        store: Store,
        source: GitSource,
        operations: OperationRecorder,
        reconciler: Callable[[], Reconciler],
        observer: Observer,
        *,
        attended: bool = False,
    ) -> None:
        """`reconciler` may fail, as on a bad kubeconfig; the controls work all the same.

        `attended`: the caller stays, so a rollout may close nodes.
        """
        self.sync = sync
        self.source = source
        self._store = store
        self._operations = operations
        self.rollout = RolloutRunner(self, store, operations, reconciler, attended=attended)
        self._reconciler = self.rollout.reconciler
        self._observer = observer
        self._untold: list[Notice] = []
        self._in_doubt = False
        self.has_compared = False
        """The latest run got as far as comparing Git with the cluster."""

    def serve(self, requests: Iterable[Operation]) -> None:
        self._operations.flush()
        for operation in in_order(requests):
            if not self._operations.claim(operation):
                continue
            began = clock.now()
            status = OperationStatus(outcome="failed", message="It was interrupted.")
            try:
                status = self._perform(operation)
            except Failure as failure:
                status = status.model_copy(
                    update={"message": str(failure), "findings": failure.findings}
                )
            finally:
                self._operations.finish(operation, status.model_copy(update={"started": began}))
            self._operations.trim(clock.now())

    def auto_sync(self) -> Result:
        """A sync that nobody asked for. It is recorded if it wrote, or met a new bad commit."""
        self._age()
        before, policy = self.sync.status, controls.standing_policy(self.sync, clock.now())
        began = time.monotonic()
        result = self._reconcile(self.sync, policy)
        self._conclude(result, began)
        if policy.commits and not result.changes and is_newly_refused(before, self.sync.status):
            self._operations.record("sync", "a new commit", outcome_of(result))
        elif result.changes:
            healing = all(change.healing for change in result.changes)
            reason = "a window is open" if result.released else "a new commit"
            self._operations.record("sync", "drift" if healing else reason, outcome_of(result))
        self._operations.trim(clock.now())
        return result

    def _perform(self, operation: Operation) -> OperationStatus:
        request, rule = operation.spec, ACTIONS[operation.spec.action]
        self._age()
        if rule.fetches:
            self.source.poll()
        if rule.steers:
            return self.rollout.control(operation)
        if request.action == "promote":
            commit = self.source.promotable(self.sync, request.commit)
            request = request.model_copy(update={"commit": commit})
        undoes = request.action == "rollback" and request.seen
        entries = self._store.inventory(self.sync)[0] if undoes else None
        consent.check_state(self.sync, request, clock.now(), entries)
        status, notice = self.sync.status, None
        if rule.controls:
            status, notice = controls.with_control(self.sync, request, clock.now())
        if rule.syncs:
            return self._sync_for(request, status, notice)
        self._publish(status, [notice] if notice and status != self.sync.status else [])
        message = notice.summary if notice else ""
        return OperationStatus(outcome="succeeded", message=message, revision=status.revision)

    def _sync_for(
        self, request: Request, status: SyncStatus, notice: Notice | None
    ) -> OperationStatus:
        """`status` has the request's control. It is stored only once the plan is as it was seen."""
        began, before = time.monotonic(), self.sync.status
        wanted = self.sync.model_copy(update={"status": status})
        standing = controls.standing_policy(self.sync, clock.now())
        policy = requested(controls.standing_policy(wanted, clock.now()), request)

        def admit(planned: Pass, result: Result) -> None:
            _check_commit(request, result, policy, status)
            consent.check_edits(request, planned, standing)
            self._publish(status, [])

        result = self._reconcile(wanted, policy, admit)
        if _is_void(request, result):
            self._publish(before, [])
            self._look(result)
            return answer(result, request, before, "")
        _check_commit(request, result, policy, status)  # It may not have got as far as a pass.
        self._publish(status, [])
        if _was_refused(result):
            self._look(result)
        else:
            self._conclude(result, began)
        outcome = answer(result, request, self.sync.status, notice.summary if notice else "")
        if notice and status != before:
            self._publish(self.sync.status, [replace(notice, summary=outcome.message)])
        return outcome

    def _look(self, stopped: Result) -> None:
        """Records how things stand after a run that was stopped, for whoever asks again."""
        began, policy = time.monotonic(), controls.standing_policy(self.sync, clock.now())
        result = self._reconcile(self.sync, policy.without_writes())
        result.changes, result.notices = stopped.changes, stopped.notices + result.notices
        self._conclude(result, began)

    def _age(self) -> None:
        suspension = self.sync.status.suspension
        status, told = controls.aged(self.sync, clock.now())
        self._publish(status, told)
        if suspension and not status.suspension:
            done = OperationStatus(
                outcome="succeeded", started=clock.now(), revision=status.revision
            )
            self._operations.record("resume", "the suspension expired", done)

    def _conclude(self, result: Result, began: float) -> None:
        self._untold += result.notices
        if any(finding.code == "sync/lease-lost" for finding in result.findings):
            return  # A handover is no failure of the Sync.
        self.has_compared = result.holds is not None
        status = next_status(self.sync, result, clock.now())
        changes = events.between(self.sync.name, self.sync.status, status, result)
        try:
            self._publish(status, [*self._untold, *changes], result, time.monotonic() - began)
            self._untold = []
        except Failure as failure:
            # What was written must reach the history all the same.
            log.warning("cannot write the status: %s", failure, extra={"sync": self.sync.name})
            result.findings += [finding.as_warning() for finding in failure.findings]
            result.requeue = Requeue.FAST

    def _reconcile(self, sync: Sync, policy: SyncPolicy, admit: Admit | None = None) -> Result:
        try:
            reconciler = self._reconciler()
        except Failure as failure:
            result = Result(clock.now(), self.source.fetched or FetchResult())
            result.abort(failure)
            return result
        result = reconciler.run(sync, policy, admit)
        self.rollout.note(result)
        reconciler.drifts.trim(clock.now())
        return result

    def store_rollout(self, rollout: Rollout | None, told: Sequence[Notice]) -> None:
        self._write(self.sync.status.model_copy(update={"rollout": rollout}), told)

    def _publish(
        self,
        status: SyncStatus,
        told: Sequence[Notice],
        result: Result | None = None,
        seconds: float = 0.0,
    ) -> None:
        """Keeps the rollout, which may have moved on since `status` was read."""
        rollout = self.sync.status.rollout
        self._write(status.model_copy(update={"rollout": rollout}), told, result, seconds)

    def _write(
        self,
        status: SyncStatus,
        told: Sequence[Notice],
        result: Result | None = None,
        seconds: float = 0.0,
    ) -> None:
        if status != self.sync.status or (result and self._in_doubt):
            self._in_doubt = True  # A write that seems to fail may have gone through.
            self._store.set_status(SYNC, self.sync.metadata, status)
            self._in_doubt = False
            self.sync = self.sync.model_copy(update={"status": status})
        if result or told:
            writes = len(result.changes) if result else 0
            failed, commit = (result.failed, result.commit) if result else (False, None)
            refused = result is not None and result.outcome in COMMIT_FAILURES
            self._observer.ran(Run(self.sync, seconds, writes, failed, told, commit, refused))
        for notice in told:
            events.record_event(self._store.api, self.sync, notice)


def _check_commit(request: Request, result: Result, policy: SyncPolicy, status: SyncStatus) -> None:
    """Whoever saw the tip has also agreed to a commit that is followed on the way to it."""
    tip = result.source.tip.commit if result.source.tip and not status.pin else None
    if policy.commits:
        consent.check_commit(request, (commit.id for commit in (result.commit, tip) if commit))


def _was_refused(result: Result) -> bool:
    return any(finding.code == CHANGED for finding in result.findings)


def _is_void(request: Request, result: Result) -> bool:
    """It was refused or, as a rollback, has failed before it changed anything: no control stays."""
    if _was_refused(result):
        return not result.changes
    wrote = any(not change.healing for change in result.changes)
    return request.action == "rollback" and result.failed and not wrote
