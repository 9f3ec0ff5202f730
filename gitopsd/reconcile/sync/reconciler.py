"""One sync: compare, record drift, write, and see how it went."""

from dataclasses import dataclass, field, replace

from gitopsd.cluster.errors import MAY_PASS
from gitopsd.model import clock
from gitopsd.model.findings import Failure, Finding, errors
from gitopsd.model.resources import Sync
from gitopsd.model.views import Notice
from gitopsd.planning import controls
from gitopsd.planning.policy import ChangeSet, SyncPolicy, select
from gitopsd.planning.wanted import DesiredState
from gitopsd.planning.windows import window_findings
from gitopsd.reconcile.compare.health import summarize
from gitopsd.reconcile.compare.wiring import Inspector
from gitopsd.reconcile.inputs.git import FetchResult
from gitopsd.reconcile.state.drifts import DriftRecorder
from gitopsd.reconcile.state.inventory import InventoryClient
from gitopsd.reconcile.sync.applier import Applier, ApplyResult
from gitopsd.reconcile.sync.status import Result

_MOST_ROUNDS = 6
"""CRDs and Namespaces, then what needs them, each with room for a write that lost a race."""


@dataclass
class Reconciler:
    inspector: Inspector
    writer: Applier
    ledger: InventoryClient
    book: DriftRecorder
    notices: list[Notice] = field(default_factory=list)

    def run(self, sync: Sync, mandate: SyncPolicy) -> Result:
        result = Result(clock.now(), self.inspector.feed.answer or FetchResult())
        try:
            goal = self._goal(sync, result)
            standing = [*result.findings, *window_findings(sync.spec.windows, result.started)]
            for _ in range(_MOST_ROUNDS):
                result.findings = list(standing)
                if not self._round(sync, goal, mandate, result):
                    break
                # An approval works once.
                mandate = replace(
                    mandate, approved=mandate.approved - {h.id for h in result.released}
                )
            entries = self.ledger.entries
            result.health = summarize(self.inspector.planner.health(entries), entries)
        except Failure as failure:
            result.findings[:0] = failure.findings
            result.failure, result.again = "ClusterFailed", True
            result.holds, result.applied = None, False
        return result

    def _goal(self, sync: Sync, result: Result) -> DesiredState | None:
        try:
            snapshot = self.inspector.snapshot(sync, result.source)
        except Failure as failure:
            result.findings += failure.findings
            result.failure, result.again = "SourceFailed", True
            return None
        if snapshot is None:
            return None
        result.commit = snapshot.commit
        return self.inspector.goals.of(snapshot, self.inspector.feed.folder)

    def _round(
        self, sync: Sync, goal: DesiredState | None, mandate: SyncPolicy, result: Result
    ) -> bool:
        """Whether another is needed."""
        now, planner, ledger = clock.now(), self.inspector.planner, self.ledger
        stance = controls.stance(sync, now)
        survey = planner.survey(goal, ledger.entries, stance)
        self.notices += self.book.observe(survey.drifts, survey.unjudged, stance.acknowledged, now)
        mandate = replace(mandate, resting=frozenset(self.book.resting(now)))
        choice = select(survey.batches, mandate, survey.before)
        ledger.learn(survey.entries)
        written = self._write(choice, result)

        refused = goal is not None and bool(errors(survey.findings))
        broke = any(not step.healing for step in written.failed)
        result.findings += survey.findings + _blame(written, broke)
        if refused or broke:
            result.failure = _cause(errors(survey.findings)) if refused else "WriteFailed"
        result.holds = [batch.hold for batch in choice.held if batch.hold]
        result.waits = survey.waits + choice.waits
        result.pending = len(choice.pending) + sum(not step.healing for step in written.stale)
        result.drifted = sum(drift.state == "open" for drift in self.book.ongoing)
        result.again = survey.passing or bool(written.failed or written.stale)
        followed = mandate.commits or not (choice.held or survey.waiting)
        result.applied = bool(goal) and followed and not (result.failure or result.pending)
        entries = (*written.entries.values(), *survey.entries.values())
        unsure = any(entry and not entry.live and not entry.leaving for entry in entries)
        progressed = bool(written.entries or survey.entries)
        return not broke and bool(written.stale or (progressed and (choice.staged or unsure)))

    def _write(self, choice: ChangeSet, result: Result) -> ApplyResult:
        written = ApplyResult()
        self.ledger.announce(choice.steps)
        try:
            self.writer.write(choice.steps, written)
        finally:
            self.ledger.learn(written.entries)
            result.changes += [step.change() for step in written.steps]
            touched = {step.id for step in choice.steps}
            self.inspector.planner.forget(
                lambda case, verdict: (
                    case.id not in touched and not (choice.staged and verdict.passing)
                )
            )
        done = {step.id for step in written.steps}
        result.released += [
            batch.hold
            for batch in choice.released
            if batch.hold and all(step.id in done for step in batch.steps if step.writes)
        ]
        self.ledger.save()
        undone = [
            s for s in written.steps if s.via != "restore" and (s.healing or s.overwrites_drift)
        ]
        self.book.restoring({step.id for step in written.steps if step.via == "restore"})
        self.book.healed({step.id for step in undone}, clock.now())
        return written


def _cause(refusals: list[Finding]) -> str:
    """A server that is in trouble says nothing about the commit."""
    return "ClusterFailed" if all(f.hint == MAY_PASS for f in refusals) else "CommitRefused"


def _blame(written: ApplyResult, broke: bool) -> list[Finding]:
    """Healing that fails leaves drift, which is reported; it does not fail the commit."""
    return written.findings if broke else [finding.as_warning() for finding in written.findings]
