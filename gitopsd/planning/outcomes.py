"""How a sync went, and when the next one is due, from what its last pass did."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from gitopsd.model.findings import Finding, errors
from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import Hold, Wait
from gitopsd.planning.comparison import ComparisonResult
from gitopsd.planning.errors import ObjectError
from gitopsd.planning.gate import ChangeSet
from gitopsd.planning.inventory import Entry
from gitopsd.planning.policy import SyncPolicy
from gitopsd.planning.steps import Step


class RunOutcome(StrEnum):
    """A failure's value is the reason of the Sync's Ready condition."""

    SOURCE_FAILED = "SourceFailed"
    CLUSTER_FAILED = "ClusterFailed"
    COMMIT_REFUSED = "CommitRefused"
    WRITE_FAILED = "WriteFailed"
    OUT_OF_SYNC = "OutOfSync"
    """There is no commit, or the policy leaves it unapplied."""
    APPLIED = "Applied"
    """The commit is what the cluster follows now. Holds and waits may be left of it."""


COMMIT_FAILURES = (RunOutcome.COMMIT_REFUSED, RunOutcome.WRITE_FAILED)
FAILURES = (RunOutcome.SOURCE_FAILED, RunOutcome.CLUSTER_FAILED, *COMMIT_FAILURES)


class Requeue(Enum):
    NEVER = auto()
    """Only an event can change the result."""
    FAST = auto()
    SLOW = auto()


@dataclass
class ApplyResult:
    """What the applier did. Filled as the writes go, so that it is true after an exception too."""

    steps: list[Step] = field(default_factory=list)
    entries: dict[ObjectId, Entry | None] = field(default_factory=dict)
    stale: list[Step] = field(default_factory=list)
    """Their objects changed after they were planned."""
    failed: dict[Step, ObjectError] = field(default_factory=dict)
    waits: list[Wait] = field(default_factory=list)
    """For a hook that is still running."""

    @property
    def broke(self) -> bool:
        """A change failed. Healing that fails leaves drift, which does not fail the commit."""
        return any(not step.healing for step in self.failed)


@dataclass(frozen=True)
class Pass:
    """One round of compare, select and apply."""

    policy: SyncPolicy
    compared: ComparisonResult
    chosen: ChangeSet
    applied: ApplyResult = field(default_factory=ApplyResult)
    has_commit: bool = True

    @property
    def findings(self) -> list[Finding]:
        found = [f for error in self.applied.failed.values() for f in error.findings]
        blamed = found if self.applied.broke else [finding.as_warning() for finding in found]
        return self.compared.findings + blamed

    @property
    def pending(self) -> int:
        """How many changes of the commit are neither written, held nor waiting."""
        return len(self.chosen.pending) + sum(not step.healing for step in self.applied.stale)

    @property
    def released(self) -> list[Hold]:
        """The holds whose changes have all been written or, for a chart, have begun to be."""
        done = {step.id for step in self.applied.steps}
        return [
            batch.hold
            for batch in self.chosen.released
            if batch.hold
            if batch.begins or all(step.id in done for step in batch.steps if step.writes)
        ]


def needs_replan(last: Pass) -> bool:
    """Whether another pass follows at once."""
    if last.applied.broke:
        return False
    entries = (*last.applied.entries.values(), *last.compared.entries.values())
    unsure = any(entry and not entry.live and not entry.leaving for entry in entries)
    # What is held was judged against the set-up that these writes have just changed.
    outdated = last.chosen.held and any(step.sets_up_gpus for step in last.applied.steps)
    return bool(last.applied.stale or outdated or (entries and (last.chosen.staged or unsure)))


def outcome(last: Pass) -> RunOutcome:
    """The first row that matches."""
    compared = last.compared
    refused = last.has_commit and bool(errors(compared.findings))
    withheld = not last.policy.commits and bool(last.chosen.held or compared.waiting)
    rows = (
        (refused and compared.only_outages, RunOutcome.CLUSTER_FAILED),
        (refused, RunOutcome.COMMIT_REFUSED),
        (last.applied.broke, RunOutcome.WRITE_FAILED),
        (not last.has_commit or withheld or last.pending > 0, RunOutcome.OUT_OF_SYNC),
    )
    return next((found for matches, found in rows if matches), RunOutcome.APPLIED)


def requeue(last: Pass) -> Requeue:
    """A commit that is at fault is tried again slowly; anything else may pass soon."""
    compared, applied = last.compared, last.applied
    if not (compared.recheck or applied.failed or applied.stale or applied.waits):
        return Requeue.NEVER
    outage = compared.outages or any(error.transient for error in applied.failed.values())
    return Requeue.SLOW if outcome(last) in COMMIT_FAILURES and not outage else Requeue.FAST
