"""How a Sync's holds bear on its rollout: a released one begins it, a newer one halts it."""

from gitopsd.model.findings import Failure
from gitopsd.model.resources import SyncStatus
from gitopsd.model.rollout.state import Earlier, Rollout, joined
from gitopsd.planning.inventory import Entries
from gitopsd.planning.outcomes import Pass
from gitopsd.planning.rollout.controls import Release
from gitopsd.planning.steps import Begin, Restore, RunHook


def of(this: Pass, entries: Entries) -> Release:
    """The driver changes that a pass is about to write. Raises where no rollout could start."""
    batches = [b for b in this.chosen.released if b.hold and b.hold.impact.rollout]
    holds = [batch.hold for batch in batches if batch.hold]
    plan = joined(hold.impact.rollout for hold in holds)
    steering = this.compared.scene.context.rollout
    assert plan and steering
    if steering.forbidden:
        raise Failure(*(f.model_copy(update={"severity": "error"}) for f in steering.forbidden))
    steps = [
        step
        for batch in batches
        for step in batch.steps
        if not isinstance(step, Restore | Begin | RunHook)
    ]
    objects = [
        Earlier(object=step.ref, digest=entry.wanted, **entry.revision._asdict())
        for step in steps
        if not step.healing and (entry := entries.get(step.id)) and entry.wanted
    ]
    return Release(
        plan.upgrades,
        steering.settings,
        next((step.entry.revision.commit for step in steps if step.writes), ""),
        objects,
        [hold.id for hold in holds],
        windowed=any(hold.id not in this.policy.approved for hold in holds),
    )


def halt(status: SyncStatus, rollout: Rollout) -> str:
    """Why no node may start, for a reason that lies with the Sync."""
    if status.suspension:
        return "the Sync is suspended"
    newer = joined(hold.impact.rollout for hold in status.holds if hold.id not in rollout.holds)
    upgrades = [each for each in newer.upgrades if each.scope in rollout.scopes] if newer else []
    if upgrades and not rollout.undone:
        return f"another change waits for `gitopsd approve`: {upgrades[0].cause}"
    return ""
