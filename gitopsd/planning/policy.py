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
    continues: bool = False
    """A chart's change that a person has let begin may go on."""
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
    only: frozenset[ObjectId] = frozenset()
    """Where a request names objects: it heals these, and writes nothing else."""

    def may_heal(self, id: ObjectId) -> bool:
        return self.heals or id in self.only

    def without_writes(self) -> "SyncPolicy":
        """For a run that only brings the records up to date."""
        return replace(self, commits=False, heals=False, window_open=False, continues=False)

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
    shows_plan: bool = False
    """Its digest covers a commit and the hand edits that it undoes, besides the controls."""


ACTIONS: dict[OperationAction, ActionRule] = {
    "sync": ActionRule(fetches=True, syncs=True, commits=True, heals=True, shows_plan=True),
    "approve": ActionRule(fetches=True, syncs=True, approves=True),
    "resume": ActionRule(fetches=True, controls=True, syncs=True, shows_plan=True),
    "rollback": ActionRule(controls=True, syncs=True, commits=True, approves=True, shows_plan=True),
    "promote": ActionRule(fetches=True, controls=True, syncs=True, commits=True),
    "suspend": ActionRule(controls=True),
    "ack": ActionRule(controls=True),
    **dict.fromkeys(get_args(RolloutAction), ActionRule(steers=True)),
}


def requested(standing: SyncPolicy, request: Request) -> SyncPolicy:
    """The standing policy, with what the request adds to it."""
    rule = ACTIONS[request.action]
    if rule.heals and request.only:
        only = frozenset(ref.id for ref in request.only)
        return replace(standing.without_writes(), requested=True, by_person=True, only=only)
    return replace(
        standing,
        commits=standing.commits or rule.commits,
        heals=standing.heals or rule.heals,
        requested=True,
        by_person=rule.heals,
        continues=standing.continues or rule.commits or rule.approves,
        approved=frozenset(request.holds if rule.approves else ()),
    )
