"""What one sync may write, and what each kind of request adds to that."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, get_args

from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import Hold
from gitopsd.model.resources import OperationAction, Request
from gitopsd.model.rollout.state import Rollout, RolloutAction


@dataclass(frozen=True)
class SyncPolicy:
    """The Sync's settings, its suspension and acks, and a person's request, for one run."""

    commits: bool = False
    """This run may apply the commit."""
    heals: bool = False
    """This run may undo drift."""
    requested: bool = False
    """An Operation asks for this run."""
    by_person: bool = False
    """That Operation is a `sync`, which heals under every policy and without backing off."""
    window_open: bool = False
    approved: frozenset[str] = frozenset()
    shown: frozenset[str] = frozenset()
    """Holds on healing that a person's sync left, under a policy that would not heal."""
    backing_off: frozenset[ObjectId] = frozenset()
    """Healing pauses for these, as another writer keeps changing them."""
    self_heal: bool = True
    """The Sync's `policy` is `heal`, so a commit needs no leave to overwrite drift."""
    acknowledged: frozenset[ObjectId] = frozenset()
    rollout: Rollout | None = field(default=None, compare=False)
    """The Sync's latest. No diff depends on it."""

    def without_approvals(self, released: Iterable[Hold]) -> "SyncPolicy":
        """An approval works once."""
        return replace(self, approved=self.approved - {hold.id for hold in released})


class ActionRule(NamedTuple):
    """What carrying out a request takes."""

    fetches: bool = False
    controls: bool = False
    """It sets or ends a suspension, pin or ack in the Sync's status."""
    syncs: bool = False
    commits: bool = False
    heals: bool = False
    approves: bool = False
    steers: bool = False
    """It is an order to the rollout."""


ACTIONS: dict[OperationAction, ActionRule] = {
    "sync": ActionRule(fetches=True, syncs=True, commits=True, heals=True),
    "approve": ActionRule(fetches=True, syncs=True, approves=True),
    "resume": ActionRule(fetches=True, controls=True, syncs=True),
    "rollback": ActionRule(controls=True, syncs=True, commits=True, approves=True),
    "promote": ActionRule(fetches=True, controls=True, syncs=True, commits=True),
    "suspend": ActionRule(controls=True),
    "ack": ActionRule(controls=True),
    **dict.fromkeys(get_args(RolloutAction), ActionRule(steers=True)),
}


def requested(standing: SyncPolicy, request: Request) -> SyncPolicy:
    """The standing policy, with what the request adds to it."""
    rule = ACTIONS[request.action]
    return replace(
        standing,
        commits=standing.commits or rule.commits,
        heals=standing.heals or rule.heals,
        requested=True,
        by_person=rule.heals,
        approved=frozenset(request.holds if rule.approves else ()),
    )
