"""Which commit brought a held change. A push may have many, and the last is seldom the cause."""

from collections.abc import Sequence
from functools import cache

from gitopsd.model.findings import errors
from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import Hold
from gitopsd.model.resources import SyncStatus
from gitopsd.model.snapshot import Commit
from gitopsd.planning.wanted import DesiredState
from gitopsd.reconcile.inputs.desired import DesiredStates
from gitopsd.reconcile.inputs.git import GitSource

_MOST_COMMITS = 20
"""Each costs a rendering. Beyond them the cause stays unknown."""


def credited(
    holds: Sequence[Hold],
    desired: DesiredState | None,
    old: SyncStatus,
    source: GitSource,
    states: DesiredStates,
) -> list[Hold]:
    """Each with the commit since which Git has wanted its first change."""
    if desired is None:
        return list(holds)
    known = {hold.id: hold.commit for hold in old.holds}
    was_held = {hold.changes[0].object.id for hold in old.holds}
    state_at = cache(lambda commit: states.at(desired.revision._replace(commit=commit)))

    def origin(id: ObjectId) -> Commit | None:
        commit = desired.revision.commit
        for _ in range(_MOST_COMMITS):
            parent = source.parent(commit)
            settled = parent == old.revision and id not in was_held
            if not parent or settled or _differ(state_at(parent), desired, id):
                snapshot = source.at(commit)
                return snapshot.commit if snapshot else None
            commit = parent
        return None

    def credit(hold: Hold) -> Commit | None:
        first = hold.changes[0]
        return known[hold.id] if hold.id in known else origin(first.object.id)

    return [
        h if h.changes[0].healing else h.model_copy(update={"commit": credit(h)}) for h in holds
    ]


def _differ(earlier: DesiredState | None, desired: DesiredState, id: ObjectId) -> bool:
    """A commit that does not render says nothing of what it lacks."""
    if earlier is None:
        return True
    then, now = earlier.wanted.get(id), desired.wanted.get(id)
    if then is None and errors(earlier.expanded.findings):
        return False
    return (then and then.digest) != (now and now.digest)
