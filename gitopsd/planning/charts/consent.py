"""How an approval lasts while a chart's change waits for its CRDs or a hook, or for a restart."""

from collections.abc import Iterable, Set
from datetime import datetime, timedelta

from gitopsd.model.helm.runs import Agreed
from gitopsd.model.objects import digest
from gitopsd.planning.holds import Batch
from gitopsd.planning.policy import SyncPolicy
from gitopsd.planning.steps import Begin, Restore, RunHook, Step

LASTS = timedelta(hours=1)


def is_continued(batch: Batch, policy: SyncPolicy) -> bool:
    """Whether it is what is left of a change that a person has let begin, and does no more."""
    earlier = (step.run.agreed for step in batch.begins if step.run.agreed and policy.continues)
    return any(agreed.covers(_writes(batch.steps), _reasons(batch)) for agreed in earlier)


def agreement(batch: Batch, policy: SyncPolicy, now: datetime) -> Agreed | None:
    """To store with a batch that goes ahead. A window gives none, since it may close."""
    if batch.hold:
        is_given = batch.hold.id in policy.approved
    else:
        is_given = policy.by_person and any(isinstance(step, RunHook) for step in batch.steps)
    if is_given:
        return Agreed(writes=_writes(batch.steps), reasons=_reasons(batch), until=now + LASTS)
    earlier = (step.run.agreed for step in batch.begins if step.run.agreed)
    return next(earlier, None) if is_continued(batch, policy) else None


def remaining(agreed: Agreed | None, batch: Batch, done: Set[Step]) -> Agreed | None:
    """An approval works once, so it ends for each write that is made."""
    left = _writes(step for step in batch.steps if step not in done)
    return agreed.model_copy(update={"writes": left}) if agreed and left else None


def _writes(steps: Iterable[Step]) -> tuple[str, ...]:
    return tuple(
        digest([step.id, step.action == "delete", step.entry.wanted])
        for step in steps
        if not isinstance(step, Begin | Restore)
    )


def _reasons(batch: Batch) -> tuple[str, ...]:
    return batch.hold.reasons if batch.hold else ()
