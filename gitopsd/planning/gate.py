"""The gate before the applier: which steps go ahead now. Nothing is written by another way."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from gitopsd.model.impact import Impact
from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import Hold, Wait
from gitopsd.planning.charts.consent import is_continued
from gitopsd.planning.holds import Batch, Cause, Release, Scene, find_holds, is_named, widened
from gitopsd.planning.policy import SyncPolicy
from gitopsd.planning.prerequisites import mends
from gitopsd.planning.steps import (
    Begin,
    Delete,
    RunHook,
    Step,
    behind_hooks,
    is_obstacle,
    is_prerequisite,
)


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
    """Whatever goes ahead does no harm together that a released hold does not name."""
    healing = [step for step in healing if step.id not in policy.acknowledged]
    batches = find_holds(changes, scene, policy) + find_holds(healing, scene, policy)
    if sum(_sets_up_gpus(batch) for batch in batches) > 1:
        batches = _with_joint_holds(batches, scene, policy)
    return _settle(batches, scene, policy)


def goes(batch: Batch, policy: SyncPolicy) -> bool:
    """Whether the policy lets a batch go ahead."""
    if is_continued(batch, policy):
        return True
    if batch.hold:
        return bool(batch.released_by & _releases(batch.hold.id, policy))
    if batch.healing:
        id = batch.steps[0].id
        return policy.may_heal(id) and (policy.by_person or id not in policy.backing_off)
    return policy.commits or not any(step.writes for step in batch.steps)


def _settle(batches: Sequence[Batch], scene: Scene, policy: SyncPolicy) -> ChangeSet:
    """Judges what would go as one change, holds what harms, and judges the rest again."""
    while True:
        chosen = _sort(batches, policy)
        _keep_what_is_named(chosen, scene)
        _stage(chosen)
        harm = _unagreed(chosen.steps, chosen.released, scene)
        if not harm:
            return chosen
        culprit = _culprit(chosen, harm, scene)
        batches = [widened(b, harm, policy) if b is culprit else b for b in batches]


def _with_joint_holds(batches: Sequence[Batch], scene: Scene, policy: SyncPolicy) -> list[Batch]:
    """Makes each hold name what releasing it alone would do, so that it can be approved alone.

    A preview and the approval after it must find the same ids, so no request counts here.
    """
    unasked = SyncPolicy(
        commits=True,
        heals=policy.heals or policy.self_heal or not policy.commits,
        self_heal=policy.self_heal,
        acknowledged=policy.acknowledged,
    )
    free = _settle(batches, scene, unasked)
    companies = [free.steps] if policy.commits else [free.steps, []]

    def whole(batch: Batch) -> Batch:
        for others in companies if batch.hold and _sets_up_gpus(batch) else ():
            if harm := _unagreed([*others, *batch.steps], [batch], scene):
                batch = widened(batch, harm, policy)
        return batch

    return [whole(batch) for batch in free.batches]


def _unagreed(steps: Sequence[Step], released: Iterable[Batch], scene: Scene) -> list[Impact]:
    """What these steps do to the GPUs beyond what the released holds say."""
    if not any(step.writes and step.sets_up_gpus for step in steps):
        return []
    agreed = {harm for batch in released if batch.hold for harm in _harms(batch.hold.impact)}
    return [impact for impact in scene.impacts(steps).values() if not _harms(impact) <= agreed]


def _harms(impact: Impact) -> set[Hashable]:
    if not impact.disruptive:
        return set()
    hits = {(node.name, effect) for node in impact.nodes for effect in node.effects}
    return {Cause.DISRUPTS, *impact.reasons, *hits} | (
        {Cause.DISRUPTS_UNPACED} if impact.needs_approval else set()
    )


def _culprit(chosen: ChangeSet, harm: Sequence[Impact], scene: Scene) -> Batch:
    """The first batch without which the harm would be another. The commit's come first."""
    going = set(chosen.steps)
    suspects = [
        batch
        for batch in chosen.batches
        if any(step in going and step.writes and step.sets_up_gpus for step in batch.steps)
    ]
    for batch in suspects:
        rest = [step for step in chosen.steps if step not in batch.steps]
        if _unagreed(rest, chosen.released, scene) != harm:
            return batch
    return suspects[0]


def _sets_up_gpus(batch: Batch) -> bool:
    return any(step.sets_up_gpus for step in batch.steps)


def _releases(hold: str, policy: SyncPolicy) -> Release:
    at_hand = {
        Release.APPROVAL: hold in policy.approved,
        Release.WINDOW: policy.window_open,
        Release.MANUAL_SYNC: policy.by_person and policy.commits,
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
        elif batch.hold and (not batch.healing or _is_asked_for(batch.hold, policy)):
            chosen.held.append(batch)
            held.update(step.id for step in batch.steps)
        elif not batch.healing:
            chosen.pending += [step for step in batch.steps if step.writes]
    return chosen


def _is_asked_for(healing: Hold, policy: SyncPolicy) -> bool:
    return policy.may_heal(healing.changes[0].object.id) or healing.id in policy.shown


def _keep_what_is_named(chosen: ChangeSet, scene: Scene) -> None:
    staying = scene.after(chosen.steps)
    for step in [step for step in chosen.steps if isinstance(step, Delete)]:
        if users := [id for id, body in staying.items() if is_named(step.id, [body])]:
            chosen.steps.remove(step)
            reason = f"it is deleted once {users[0]} no longer names it"
            chosen.waits.append(Wait(object=step.ref, reason=reason))


def _ends_a_change(step: Step) -> bool:
    return isinstance(step, Delete) or (isinstance(step, RunHook) and not step.is_early)


def _stage(chosen: ChangeSet) -> None:
    """Where a dry run failed for want of a prerequisite, the prerequisites go first and alone."""
    failed = [(step, step.error) for step in chosen.steps if step.error]
    if not failed:
        return
    passed = [step for step in chosen.steps if not step.error]
    first = [
        step
        for step in passed
        if is_prerequisite(step)
        or (is_obstacle(step) and any(mends(step, other) for other, _ in failed))
    ]
    later = behind_hooks(chosen.steps)
    if early := [step for step in first if step not in later]:
        begins = [step for step in passed if isinstance(step, Begin)]
        chosen.steps, chosen.staged = [*early, *begins], True
        return
    unfinished = {step.release for step, _ in failed if step.release}
    chosen.steps = [s for s in passed if not (s.release in unfinished and _ends_a_change(s))]
    chosen.staged = bool(first)
    chosen.waits += [
        Wait(object=step.ref, reason=f"it needs another change first: {error.message}")
        for step, error in failed
    ]
