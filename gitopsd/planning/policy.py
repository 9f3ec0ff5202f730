"""What one pass may write."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import Wait
from gitopsd.planning.holds import Batch, is_named
from gitopsd.planning.steps import FOUNDATIONS, Step
from gitopsd.providers.base import State


@dataclass(frozen=True)
class Stance:
    """What the Sync's settings mean for a comparison."""

    heals: bool = True
    acknowledged: frozenset[ObjectId] = frozenset()


@dataclass(frozen=True)
class SyncPolicy:
    commits: bool = False
    heals: bool = False
    by_person: bool = False
    window_open: bool = False
    approved: frozenset[str] = frozenset()
    shown: frozenset[str] = frozenset()
    """Holds on healing that a person's sync left, under a policy that would not heal."""
    resting: frozenset[ObjectId] = frozenset()
    """Healing backs off from these."""


@dataclass
class ChangeSet:
    steps: list[Step] = field(default_factory=list)
    held: list[Batch] = field(default_factory=list)
    released: list[Batch] = field(default_factory=list)
    pending: list[Step] = field(default_factory=list)
    """Changes of the commit that the mandate does not cover."""
    waits: list[Wait] = field(default_factory=list)
    staged: bool = False
    """`steps` only lays foundations; the rest is to be planned again on top of them."""


def select(batches: Iterable[Batch], mandate: SyncPolicy, before: State) -> ChangeSet:
    """`batches` has the commit's before the healing ones."""
    choice = ChangeSet()
    written: set[ObjectId] = set()
    held: set[ObjectId] = set()
    for batch in batches:
        first = batch.steps[0].id
        if batch.healing and (first in written or (batch.hold and first in held)):
            continue
        if _goes(batch, mandate):
            choice.steps += batch.steps
            choice.released += [batch] if batch.hold else []
            written.update(step.id for step in batch.steps if step.writes)
        elif batch.hold and (not batch.healing or mandate.heals or batch.hold.id in mandate.shown):
            choice.held.append(batch)
            held.update(step.id for step in batch.steps)
        elif not batch.healing:
            choice.pending += [step for step in batch.steps if step.writes]
    _keep_what_is_named(choice, before)
    _stage(choice)
    return choice


def _goes(batch: Batch, mandate: SyncPolicy) -> bool:
    if batch.hold and batch.hold.id in mandate.approved:
        return True
    if batch.healing:
        resting = batch.steps[0].id in mandate.resting and not mandate.by_person
        return mandate.heals and not batch.hold and not resting
    if batch.hold is None:
        return mandate.commits or not any(step.writes for step in batch.steps)
    return (batch.hold.window and mandate.window_open) or (
        batch.only_overwrites and mandate.by_person
    )


def _keep_what_is_named(choice: ChangeSet, before: State) -> None:
    staying = dict(before)
    for step in choice.steps:
        if step.via == "delete":
            staying.pop(step.id, None)
        elif step.after:
            staying[step.id] = step.after
    for step in [step for step in choice.steps if step.via == "delete"]:
        if users := [id for id, body in staying.items() if is_named(step.id, [body])]:
            choice.steps.remove(step)
            reason = f"it is deleted once {users[0]} no longer names it"
            choice.waits.append(Wait(object=step.ref, reason=reason))


def _stage(choice: ChangeSet) -> None:
    unproven = [step for step in choice.steps if step.unproven]
    if not unproven:
        return
    if foundations := _foundations(choice.steps):
        choice.steps, choice.staged = foundations, True
        return
    choice.steps = [step for step in choice.steps if not step.unproven]
    choice.waits += [
        Wait(object=step.ref, reason=f"it needs another change first: {step.unproven[0].message}")
        for step in unproven
    ]


def _foundations(steps: Sequence[Step]) -> list[Step]:
    return [
        step
        for step in steps
        if step.id.kind in FOUNDATIONS and step.via == "apply" and not step.unproven
    ]
