"""All that one sync found and did. Its status, Operation and notices derive from this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from gitopsd.model.findings import Failure, Finding
from gitopsd.model.plan import Change, Drift, Hold, Wait
from gitopsd.model.resources import Promotion
from gitopsd.model.snapshot import Commit
from gitopsd.model.views import Notice
from gitopsd.planning.outcomes import FAILURES, Pass, Requeue, RunOutcome, outcome, requeue
from gitopsd.reconcile.compare.health import Summary
from gitopsd.reconcile.inputs.git import FetchResult


@dataclass
class Result:
    """One sync, summed up over its passes."""

    started: datetime
    source: FetchResult
    commit: Commit | None = None
    """The latest commit, or the pinned one."""
    promotion: Promotion | None = None
    """What keeps a Sync with `after` from a newer commit."""
    outcome: RunOutcome = RunOutcome.OUT_OF_SYNC
    requeue: Requeue = Requeue.NEVER
    findings: list[Finding] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    released: list[Hold] = field(default_factory=list)
    deferred: set[str] = field(default_factory=set)
    """Holds that a plan shows, and that cannot be released yet because their writes wait."""
    holds: Sequence[Hold] | None = None
    """None where the run did not get that far."""
    waits: Sequence[Wait] = ()
    pending: int = 0
    unwritten: Sequence[Change] = ()
    """What the policy leaves of the commit, holds aside."""
    health: Summary = field(default_factory=Summary)
    drifts: Sequence[Drift] = ()
    """The episodes that go on."""
    notices: list[Notice] = field(default_factory=list)
    awaits_fetch: bool = False
    """A window is open, and counts once Git has been asked again."""

    @property
    def failed(self) -> bool:
        return self.outcome in FAILURES

    @property
    def drifted(self) -> int:
        return sum(drift.state == "open" for drift in self.drifts)

    def add(self, done: Pass) -> None:
        self.changes += [step.change() for step in done.applied.steps]
        self.released += done.released
        if done.policy.approved:
            self.deferred |= {it.hold.id for it in done.compared.deferred(done.policy) if it.hold}
        self.findings += [found for step in done.applied.steps for found in step.warnings]

    def conclude(self, last: Pass, drifts: Sequence[Drift]) -> None:
        """What is left after the last pass is what the sync leaves."""
        if not self.failed:
            self.outcome, self.requeue = outcome(last), requeue(last)
        self.findings = list(dict.fromkeys([*self.findings, *last.findings]))
        self.holds = [batch.hold for batch in last.chosen.held if batch.hold]
        self.waits = last.compared.waits + last.chosen.waits + last.applied.waits
        self.pending, self.drifts = last.pending, drifts
        self.unwritten = [step.change() for step in last.chosen.pending]

    def fail(self, outcome: RunOutcome, failure: Failure) -> None:
        self.findings[:0] = failure.findings
        self.outcome, self.requeue = outcome, Requeue.FAST

    def abort(self, failure: Failure) -> None:
        """The cluster could not be read or written, so what is held is unknown."""
        self.fail(RunOutcome.CLUSTER_FAILED, failure)
        self.holds = None
