"""The gate before the applier: which steps go ahead now. Nothing is written by another way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import Wait
from gitopsd.planning.holds import Batch, Release, Scene, find_holds, is_named
from gitopsd.planning.policy import SyncPolicy
from gitopsd.planning.steps import Delete, Step, is_prerequisite


@dataclass
class ChangeSet:
    """The steps that go ahead now, and what became of the others."""

    batches: list[Batch] = field(default_factory=list)
    """All that were judged: the commit's, then the healing."""
    steps: list[Step] = field(default_factory=list)
    held: list[Batch] = field(default_factory=list)
    released: list[Batch] = field(default_factory=list)
    pending: list[Step] = field(default_factory=list)
    """Changes of the commit that the policy does not cover."""
    waits: list[Wait] = field(default_factory=list)
    staged: bool = False
    """`steps` has only prerequisites; the rest is to be planned again on top of them."""


def select(
    changes: Sequence[Step], healing: Sequence[Step], scene: Scene, policy: SyncPolicy
) -> ChangeSet:
    healing = [step for step in healing if step.id not in policy.acknowledged]
    batches = find_holds(changes, scene, policy) + find_holds(healing, scene, policy)
    chosen = _sort(batches, policy)
    _keep_what_is_named(chosen, scene)
    _stage(chosen)
    return chosen


def goes(batch: Batch, policy: SyncPolicy) -> bool:
    """Whether the policy lets a batch go ahead."""
    if batch.hold:
        return bool(batch.released_by & _releases(batch.hold.id, policy))
    if batch.healing:
        return policy.heals and (policy.by_person or batch.steps[0].id not in policy.backing_off)
    return policy.commits or not any(step.writes for step in batch.steps)


def _releases(hold: str, policy: SyncPolicy) -> Release:
    at_hand = {
        Release.APPROVAL: hold in policy.approved,
        Release.WINDOW: policy.window_open,
        Release.MANUAL_SYNC: policy.by_person,
    }
    return Release(sum(release.value for release, given in at_hand.items() if given))


def _sort(batches: Iterable[Batch], policy: SyncPolicy) -> ChangeSet:
    chosen = ChangeSet(list(batches))
    written: set[ObjectId] = set()
    held: set[ObjectId] = set()
    for batch in chosen.batches:
        first = batch.steps[0].id
        if batch.healing and (first in written or (batch.hold and first in held)):
            continue
        if goes(batch, policy):
            chosen.steps += batch.steps
            chosen.released += [batch] if batch.hold else []
            written.update(step.id for step in batch.steps if step.writes)
        elif batch.hold and (not batch.healing or policy.heals or batch.hold.id in policy.shown):
            chosen.held.append(batch)
            held.update(step.id for step in batch.steps)
        elif not batch.healing:
            chosen.pending += [step for step in batch.steps if step.writes]
    return chosen


def _keep_what_is_named(chosen: ChangeSet, scene: Scene) -> None:
    staying = scene.after(chosen.steps)
    for step in [step for step in chosen.steps if isinstance(step, Delete)]:
        if users := [id for id, body in staying.items() if is_named(step.id, [body])]:
            chosen.steps.remove(step)
            reason = f"it is deleted once {users[0]} no longer names it"
            chosen.waits.append(Wait(object=step.ref, reason=reason))


def _stage(chosen: ChangeSet) -> None:
    """Where a dry run failed for want of a prerequisite, the prerequisites go first and alone."""
    failed = [(step, step.error) for step in chosen.steps if step.error]
    if not failed:
        return
    passed = [step for step in chosen.steps if not step.error]
    if prerequisites := list(filter(is_prerequisite, passed)):
        chosen.steps, chosen.staged = prerequisites, True
        return
    chosen.steps = passed
    chosen.waits += [
        Wait(object=step.ref, reason=f"it needs another change first: {error.message}")
        for step, error in failed
    ]
