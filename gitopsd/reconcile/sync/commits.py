"""The commits that a Sync has applied: what each one wrote, and whether it was seen healthy."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from gitopsd.model.objects import ObjectId, ObjectRef
from gitopsd.model.record import Json
from gitopsd.model.resources import AppliedCommit, SyncStatus
from gitopsd.model.snapshot import Commit
from gitopsd.planning.outcomes import RunOutcome
from gitopsd.planning.records import MOST_ITEMS
from gitopsd.reconcile.sync.result import Result

_COMMITS_KEPT = 30
_SETTLING = timedelta(minutes=1)


def progress(old: SyncStatus, result: Result, now: datetime) -> Json:
    """The new `revision`, `partial` and `applied` of a Sync's status."""
    written = [change.object.id for change in result.changes if not change.healing]
    commits = [_overtaken(commit, written) for commit in old.applied] if written else old.applied
    commit = result.commit
    if commit and result.outcome is RunOutcome.APPLIED:
        applied = _with_current(old, commits, commit, result, len(written), now)
        return {"revision": commit.id, "partial": None, "applied": _kept(applied)}
    partial = commit.id if commit and written and commit.id != old.revision else old.partial
    if result.holds is not None and not partial:
        # A newer commit that waits, or is refused, leaves the cluster on this one.
        commits = [
            _judged(one, result, now, revise=not old.pin) if one.id == old.revision else one
            for one in commits
        ]
    return {"partial": partial, "applied": tuple(commits)}


def _overtaken(commit: AppliedCommit, written: Iterable[ObjectId]) -> AppliedCommit:
    """Its health was seen without what it left held, and going back would not undo that."""
    left = {ref.id: ref for ref in commit.unapplied}
    if left.keys().isdisjoint(written):
        return commit
    rest = tuple(left[id] for id in left.keys() - set(written))
    return commit.model_copy(update={"healthy": False, "unapplied": tuple(sorted(rest, key=str))})


def _with_current(
    old: SyncStatus,
    commits: Iterable[AppliedCommit],
    commit: Commit,
    result: Result,
    writes: int,
    now: datetime,
) -> list[AppliedCommit]:
    past = {one.id: one for one in commits}
    known = past.get(commit.id)
    if known and old.pin:  # A rollback neither reorders the past nor revises it.
        return list((past | {commit.id: _judged(known, result, now, revise=False)}).values())
    # What was written for a commit that never became the revision counts towards this one.
    writes = writes or int(bool(old.partial))
    if known is None or commit.id != old.revision:
        known = AppliedCommit(**dict(commit), applied_at=now, writes=writes)
    elif writes:
        total = (known.writes or 0) + writes
        known = known.model_copy(update={"applied_at": now, "writes": total, "healthy": False})
    left = _unapplied(result)
    current = known.model_copy(update={"unapplied": tuple(left[:MOST_ITEMS])})
    past.pop(commit.id, None)
    return [_judged(current, result, now, revise=True), *past.values()]


def _unapplied(result: Result) -> list[ObjectRef]:
    """A hold is written whole or not at all, so its first change stands for it."""
    held = (hold.changes[0] for hold in result.holds or ())
    refs = [change.object for change in held if not change.healing]
    return list(dict.fromkeys([*refs, *(wait.object for wait in result.waits)]))


def _judged(commit: AppliedCommit, result: Result, now: datetime, *, revise: bool) -> AppliedCommit:
    """A hold harms nothing while it waits, so it does not count against health."""
    health = result.health.state
    healthy = health == "healthy" and len(commit.unapplied) < MOST_ITEMS
    # Just after a write, an operator's status may still describe what came before.
    if not revise or (health != "failed" and now - commit.applied_at > _SETTLING):
        healthy = healthy or commit.healthy
    return commit.model_copy(update={"healthy": healthy})


def _kept(commits: list[AppliedCommit]) -> tuple[AppliedCommit, ...]:
    kept = commits[:_COMMITS_KEPT]
    if not any(commit.healthy for commit in kept):
        kept += [commit for commit in commits if commit.healthy][:1]
    return tuple(kept)
