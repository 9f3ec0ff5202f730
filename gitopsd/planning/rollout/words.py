"""What a rollout says of itself."""

from collections.abc import Iterator, Mapping, Sequence

from gitopsd.model.rollout.drivers import Driver
from gitopsd.model.rollout.settings import RolloutSettings, span
from gitopsd.model.rollout.state import NodeRecord, Rollout
from gitopsd.model.views import Notice
from gitopsd.planning.rollout.actions import needs_hold
from gitopsd.providers.wording import listed

ORDERS = {
    "rollout-pause": "The rollout is paused",
    "rollout-resume": "The rollout is resumed",
    "rollout-abort": "The rollout is aborted",
    "rollout-skip": "{node} is skipped",
    "rollout-evict": "The GPU pods on {node} are evicted",
}


def failure(failed: Sequence[NodeRecord]) -> str:
    others = f"; so did {listed([r.name for r in failed[1:]], 3)}" if len(failed) > 1 else ""
    return f"{failed[0].name} failed: {failed[0].detail}{others}"


def message(rollout: Rollout, settings: RolloutSettings, halt: str, attended: bool) -> str:
    which = "have the old driver" if rollout.returning else "are upgraded"
    progress = f"{len(rollout.named('done'))} of {len(rollout.nodes)} nodes {which}"
    if rollout.ended:
        doing = rollout.aborted
    elif rollout.undo:
        doing = f"{rollout.failure}; a rollback is due" if rollout.failure else ""
    else:
        doing = halt or _doing(rollout, settings, attended)
    back = "rolled back" if rollout.phase == "rolled-back" else "rolling back"
    why = f"{back}, since {rollout.undone}" if rollout.undone and rollout.returning else ""
    return "; ".join(filter(None, (why, doing, progress)))


def _doing(rollout: Rollout, settings: RolloutSettings, attended: bool) -> str:
    pods = [pod for record in rollout.nodes for pod in record.waiting_for]
    if not attended:
        return "no node starts until a controller runs (`gitopsd run`)"
    if rollout.superseded:
        return "waiting for the operator to take up the change"
    if rollout.overdue:
        return f"stopped after {settings.jobs.wait} of waiting for {listed(pods, 3)}"
    if rollout.stage == "soaking" and rollout.since:
        return f"the canaries soak until {rollout.since + span(settings.soak):%Y-%m-%d %H:%M} UTC"
    if pods:
        return f"waiting for {listed(pods, 3)}"
    if under_way := rollout.named("waiting", "upgrading", "checking"):
        return f"upgrading {listed(under_way, 3)}"
    pending = rollout.named("pending")
    return f"waiting until {listed(pending, 3)} can be upgraded" if pending else ""


def advice(rollout: Rollout, drivers: Mapping[str, Driver]) -> Iterator[str]:
    if rollout.ended:
        yield from _left_behind(rollout, [drivers[record.name] for record in rollout.nodes])
    elif rollout.phase == "failed":
        if failed := rollout.named("failed"):
            yield f"Kept cordoned: {listed(failed)}. The other nodes keep the driver they have."
        yield (
            "Push a revert or a fix, and approve it. Or try again with `gitopsd rollout resume`, "
            "after `gitopsd rollout skip NODE` if the node is at fault."
        )
    elif rollout.overdue:
        yield "It goes on when they end, or after `gitopsd rollout skip NODE` or `evict NODE`."


def _left_behind(rollout: Rollout, drivers: Sequence[Driver]) -> Iterator[str]:
    if theirs := [d.node.name for d in drivers if d.in_hand and d.node.cordoned]:
        yield f"The operator keeps {listed(theirs)} cordoned until a driver works there."
    given_up = {r.name for r in rollout.nodes if r.state == "skipped" and r.suspect}
    if shut := [d.node.name for d in drivers if d.node.name in given_up and d.node.cordoned]:
        yield f"Skipped after a failure, and yours to repair and uncordon: {listed(shut)}."
    kept = [
        driver
        for driver in drivers
        if driver.held and driver.held_by_us
        if needs_hold(driver, arrived=driver.goal not in rollout.superseded)
    ]
    if kept:
        label = next(iter(kept[0].levers.hold.labels))
        yield (
            f"The label {label} stays on {listed([driver.node.name for driver in kept])}: without "
            "it the operator would drain them. To go on, run `gitopsd rollout resume`, or revert "
            f"the change in Git, or drain each node and run `kubectl label node NODE {label}-`."
        )


def notices(sync: str, old: Rollout | None, new: Rollout) -> Iterator[Notice]:
    """Both states are stored, so a restart or another replica repeats nothing."""
    look = f"gitopsd rollout status {sync}"
    if old is None or old.started != new.started:
        if not new.undone:
            yield Notice("applied", "A driver rollout has begun", new.change, look)
        return
    if new.failure and not old.failure:
        then = "failed, and is being rolled back" if new.undo else "has failed"
        yield Notice("failure", f"The driver rollout {then}", new.failure, look)
    elif old.undo and new.failure and not new.undo:
        yield Notice("failure", "The driver rollout cannot be rolled back", new.failure, look)
    if new.overdue and not old.overdue:
        yield Notice("hold", "The driver rollout waits for jobs", new.message, look)
    if new.ended and not old.ended and not new.aborted:
        cause = " ".join((f"{new.message}.", *new.advice))
        if new.returning:
            yield Notice("recovery", "The driver rollout is rolled back", cause, look)
        else:
            yield Notice("applied", "The driver rollout is done", cause)
