"""A Sync in the hands of the holder of its Lease: a controller replica, or a command."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from gitopsd.model import clock
from gitopsd.model.findings import Failure, Finding
from gitopsd.model.resources import SYNC, Operation, OperationStatus, Sync, SyncStatus
from gitopsd.model.views import Notice, Observer, Run
from gitopsd.planning import controls
from gitopsd.planning.policy import SyncPolicy
from gitopsd.reconcile.inputs.git import FetchResult, GitSource
from gitopsd.reconcile.state.operations import OperationRecorder, in_order
from gitopsd.reconcile.state.store import Store
from gitopsd.reconcile.sync import events
from gitopsd.reconcile.sync.reconciler import Reconciler
from gitopsd.reconcile.sync.status import Result, is_newly_refused, next_status, outcome_of

log = logging.getLogger("gitopsd")


class OperationRunner:
    def __init__(
        self,
        sync: Sync,
        store: Store,
        feed: GitSource,
        journal: OperationRecorder,
        runner: Callable[[], Reconciler],
        observer: Observer,
    ) -> None:
        """`runner` may fail, as on a bad kubeconfig; the controls work all the same."""
        self.sync = sync
        self._store = store
        self.feed = feed
        self._journal = journal
        self._runner = runner
        self._observer = observer
        self._mandate: SyncPolicy | None = None
        self._untold: list[Notice] = []
        self._in_doubt = False
        self.has_compared = False
        """The latest run got as far as comparing Git with the cluster."""

    def serve(self, requests: Iterable[Operation]) -> None:
        self._journal.flush()
        for operation in in_order(requests):
            if not self._journal.claim(operation):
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
                self._journal.finish(operation, status.model_copy(update={"started": began}))
            self._journal.trim(clock.now())

    def auto_sync(self) -> Result:
        self._age()
        before, mandate = self.sync.status, controls.standing_policy(self.sync, clock.now())
        result = self._run(mandate)
        if mandate.commits and not result.changes and is_newly_refused(before, self.sync.status):
            self._journal.record("sync", "a new commit", outcome_of(result))
        elif result.changes:
            healing = all(change.healing for change in result.changes)
            reason = "a window is open" if result.released else "a new commit"
            self._journal.record("sync", "drift" if healing else reason, outcome_of(result))
        self._journal.trim(clock.now())
        return result

    def _perform(self, operation: Operation) -> OperationStatus:
        request = operation.spec
        self._age()
        if request.action in ("sync", "approve", "resume"):
            self.feed.poll()
        summary = ""
        if request.action == "rollback":
            target = controls.rollback_target(self.sync.status, request.commit)
            self._runner().inspector.commit(target.id)
        if request.action not in ("sync", "approve"):
            status, notice = controls.with_control(self.sync, request, clock.now())
            self._publish(status, [notice] if status != self.sync.status else [])
            summary = notice.summary
        if request.action in ("suspend", "ack"):
            revision = self.sync.status.revision
            return OperationStatus(outcome="succeeded", message=summary, revision=revision)
        mandate = controls.standing_policy(self.sync, clock.now())
        if request.action == "sync":
            mandate = replace(mandate, commits=True, heals=True, by_person=True)
        elif request.action == "rollback":
            mandate = replace(mandate, commits=True)
        if request.action in ("approve", "rollback"):
            mandate = replace(mandate, approved=frozenset(request.holds))
        self._mandate = None
        result = self._run(mandate)
        self._judge_request(operation, result)
        outcome = outcome_of(result)
        message = ", but then: ".join(filter(None, (summary, outcome.message)))
        return outcome.model_copy(update={"message": message})

    def _judge_request(self, operation: Operation, result: Result) -> None:
        """What is no failure of the Sync can still be one of the request."""
        request, error = operation.spec, result.source.error
        missed = set(request.holds) - {hold.id for hold in result.released}
        if request.action == "sync" and error and not self.sync.status.pin:
            result.failure = "SourceFailed"
        elif request.holds and not missed and result.failure == "CommitRefused":
            result.failure = ""  # The approved healing was done, whatever is wrong with the tip.
        elif request.action == "approve" and (missed or not request.holds) and not result.failure:
            result.failure = "CommitRefused"
            result.findings.append(
                Finding(
                    code="sync/hold-changed",
                    message=f"nothing is held as {', '.join(sorted(missed)) or 'asked'} any more",
                    hint="Git or the cluster has moved on. Run `gitopsd approve` to see what is.",
                )
            )

    def _age(self) -> None:
        suspension = self.sync.status.suspension
        status, told = controls.aged(self.sync, clock.now())
        self._publish(status, told)
        if suspension and not status.suspension:
            done = OperationStatus(
                outcome="succeeded", started=clock.now(), revision=status.revision
            )
            self._journal.record("resume", "the suspension expired", done)

    def _run(self, mandate: SyncPolicy) -> Result:
        began = time.monotonic()
        try:
            runner = self._runner()
        except Failure as failure:
            source = self.feed.answer or FetchResult()
            result = Result(clock.now(), source, None, list(failure.findings), "ClusterFailed")
            result.again = True
        else:
            # What was only reported for hours is looked at afresh before it is written.
            permissions = replace(mandate, shown=frozenset())
            if permissions != self._mandate:
                runner.inspector.planner.forget()
            self._mandate = permissions
            runner.inspector.follow(self.sync)
            result = runner.run(self.sync, mandate)
            self._untold += runner.notices
            runner.notices = []
            runner.book.trim(clock.now())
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
            result.again = True
        return result

    def _publish(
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
            failed = bool(result and result.failure)
            self._observer.ran(Run(self.sync, seconds, writes, failed, told))
        for notice in told:
            events.record_event(self._store.api, self.sync, notice)
