"""What commands, pages and observers are told."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from gitopsd.model.health import HealthState, ObjectHealth
from gitopsd.model.plan import Change, Drift, Hold, Plan
from gitopsd.model.resources import NoticeKind, Request, Sync
from gitopsd.model.snapshot import Commit


@dataclass(frozen=True)
class SyncView:
    """One Sync's state, and how fresh it is."""

    sync: Sync
    tip: Commit | None
    health: HealthState
    objects: Sequence[ObjectHealth]
    """Every owned object when health was read just now, else only the unhealthy as recorded."""
    drifts: Sequence[Drift]
    """Recorded episodes that are open or acknowledged."""
    holder: str | None
    """The controller or command that holds the Lease."""
    fetched_at: datetime | None
    """When Git last answered."""
    observed_at: datetime | None
    """Until when drift and holds are known to be current."""
    next_window: datetime | None = None


@dataclass(frozen=True)
class DriftReport:
    sync: str
    drifts: Sequence[Drift]
    recorded: bool = False
    """The caller may not dry-run, so these are the recorded episodes, not a fresh comparison."""


@dataclass(frozen=True)
class DriftReview:
    """One Sync's part in a review of many."""

    sync: Sync
    ongoing: Sequence[Drift]
    ended: Sequence[Drift]
    """Within the period of the review."""
    recorded: bool = False
    """No controller keeps the records current, and they were not compared just now."""
    problem: str = ""
    """Why not."""


@dataclass(frozen=True)
class Proposal:
    """What a request would do, to be shown before it is made."""

    request: Request
    """With the commit, the holds that it approves, and the digest of all this."""
    plan: Plan
    undone: Sequence[Drift]
    """The hand edits that it undoes."""

    @property
    def staying(self) -> list[Hold]:
        return [hold for hold in self.plan.holds if hold.id not in self.request.holds]

    @property
    def changes(self) -> list[Change]:
        """Those that it writes."""
        held = {(one.object.id, one.healing) for hold in self.staying for one in hold.changes}
        return [one for one in self.plan.changes if (one.object.id, one.healing) not in held]


@dataclass(frozen=True)
class Episodes:
    """One Sync's drift for a review: what stands now, and what has ended lately."""

    sync: Sync
    drifts: Sequence[Drift]
    stale: str = ""
    """Why what stands is neither recorded as it happens nor compared just now."""


@dataclass(frozen=True)
class Notice:
    """A change of state that someone should hear of. Made once for each change."""

    kind: NoticeKind
    summary: str
    cause: str = ""
    command: str = ""
    """What to run next."""


@dataclass(frozen=True)
class Run:
    """One pass over a Sync."""

    sync: Sync
    """With the status that the pass left."""
    seconds: float
    writes: int
    failed: bool
    notices: Sequence[Notice]
    commit: Commit | None = None
    """The one that the pass followed, or refused."""
    refused: bool = False
    """That commit is why it failed."""


CommitOutcome = Literal["pending", "success", "failure", "superseded"]


@dataclass(frozen=True)
class CommitState:
    """What one Sync has made of one commit, as the Git host shows it."""

    commit: str
    context: str
    state: CommitOutcome
    description: str
    link: str = ""


class Observer:
    """Called on the threads that sync, so no method may block or raise."""

    def progress(self, task: str, done: int, total: int) -> None:
        """Long work has advanced."""

    def ran(self, run: Run) -> None:
        """A pass has ended."""

    def fetched(self, sync: Sync, seconds: float, ok: bool) -> None:
        """Git was asked for the tip."""

    def released(self, sync: Sync) -> None:
        """This process no longer serves the Sync."""
