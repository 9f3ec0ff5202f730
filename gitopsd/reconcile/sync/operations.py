"""Runs a Sync's Operations and automatic syncs, and writes its status."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from gitopsd.model import clock
from gitopsd.model.findings import Failure, Finding
from gitopsd.model.resources import (
    SYNC,
    Operation,
    OperationSpec,
    OperationStatus,
    Request,
    Sync,
    SyncStatus,
)
from gitopsd.model.rollout.state import Rollout
from gitopsd.model.views import Notice, Observer, Run
from gitopsd.planning import controls
from gitopsd.planning.outcomes import COMMIT_FAILURES, Requeue, RunOutcome
from gitopsd.planning.policy import ACTIONS, SyncPolicy, requested
from gitopsd.reconcile.inputs.git import FetchResult, GitSource
from gitopsd.reconcile.state.operations import OperationRecorder, in_order
from gitopsd.reconcile.state.store import Store
from gitopsd.reconcile.sync import events
from gitopsd.reconcile.sync.reconciler import Reconciler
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
        result = self._run(policy)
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
        summary = self._control(request) if rule.controls else ""
        if not rule.syncs:
            revision = self.sync.status.revision
            return OperationStatus(outcome="succeeded", message=summary, revision=revision)
        result = self._run(requested(controls.standing_policy(self.sync, clock.now()), request))
        outcome = outcome_of(_as_answer(result, request, pinned=bool(self.sync.status.pin)))
        message = ", but then: ".join(filter(None, (summary, outcome.message)))
        return outcome.model_copy(update={"message": message})

    def _control(self, request: OperationSpec) -> str:
        """Sets or ends a suspension, pin or ack, and says so."""
        status, notice = controls.with_control(self.sync, request, clock.now())
        if status.pin and status.pin != self.sync.status.pin:
            self.source.commit(status.pin.commit)  # A pin on what Git has lost would stop all.
        self._publish(status, [notice] if status != self.sync.status else [])
        return notice.summary

    def _age(self) -> None:
        suspension = self.sync.status.suspension
        status, told = controls.aged(self.sync, clock.now())
        self._publish(status, told)
        if suspension and not status.suspension:
            done = OperationStatus(
                outcome="succeeded", started=clock.now(), revision=status.revision
            )
            self._operations.record("resume", "the suspension expired", done)

    def _run(self, policy: SyncPolicy) -> Result:
        began = time.monotonic()
        result = self._reconcile(policy)
        self._untold += result.notices
        if any(finding.code == "sync/lease-lost" for finding in result.findings):
            return result  # A handover is no failure of the Sync.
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
        return result

    def _reconcile(self, policy: SyncPolicy) -> Result:
        try:
            reconciler = self._reconciler()
        except Failure as failure:
            result = Result(clock.now(), self.source.fetched or FetchResult())
            result.abort(failure)
            return result
        result = reconciler.run(self.sync, policy)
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


def _as_answer(result: Result, request: Request, *, pinned: bool) -> Result:
    """The result as it answers a request, which can fail where the Sync does not, and back."""
    missed = set(request.holds) - {hold.id for hold in result.released}
    if request.action == "sync" and result.source.error and not pinned:
        return replace(result, outcome=RunOutcome.SOURCE_FAILED)
    if request.holds and not missed and result.outcome is RunOutcome.COMMIT_REFUSED:
        # The approved healing was done, whatever is wrong with the latest commit.
        return replace(result, outcome=RunOutcome.OUT_OF_SYNC)
    if request.action == "approve" and (missed or not request.holds) and not result.failed:
        gone = Finding(
            code="sync/hold-changed",
            message=f"nothing is held as {', '.join(sorted(missed)) or 'asked'} any more",
            hint="Git or the cluster has moved on. Run `gitopsd approve` to see what is.",
        )
        return replace(result, outcome=RunOutcome.COMMIT_REFUSED, findings=[*result.findings, gone])
    return result
