"""How a rollout begins, and what a person can do to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from gitopsd.model.findings import Failure, failure
from gitopsd.model.rollout.drivers import Driver
from gitopsd.model.rollout.settings import RolloutSettings
from gitopsd.model.rollout.state import CLOSED, Earlier, NodeRecord, Rollout, Upgrade
from gitopsd.planning.inventory import Entries
from gitopsd.planning.rollout.nodes import changed, moved, reopened, restarted
from gitopsd.providers.wording import listed


@dataclass(frozen=True)
class Release:
    """A driver change that is about to be written."""

    upgrades: Sequence[Upgrade]
    settings: RolloutSettings
    commit: str = ""
    objects: Sequence[Earlier] = ()
    holds: Sequence[str] = ()
    windowed: bool = False
    automatic: bool = False
    """It is the rollback after a failure."""


def begin(
    last: Rollout | None, release: Release, drivers: Mapping[str, Driver], now: datetime
) -> Rollout:
    """A change in mid-rollout takes the rollout over: it starts anew, from the same origin."""
    base = last if last and last.unfinished else Rollout(started=now)
    upgrades = {(each.scope, each.name): each for each in base.upgrades}
    origin, superseded = {*base.origin}, set[str]()
    for new in release.upgrades:
        named = {*new.nodes} or drivers.keys()
        goals = {d.goal for name, d in drivers.items() if d.scope == new.scope and name in named}
        old = upgrades.get((new.scope, new.name))
        # An operator that has yet to take up the last change may never see it.
        taken = old.taken if old and goals & {*base.superseded} else new.source
        if new.target != taken:
            superseded |= goals - origin if old and new.target == old.source else goals
        origin |= set() if old else goals
        update = {"source": (old or new).source, "taken": taken, "nodes": ()}
        upgrades[new.scope, new.name] = new.model_copy(update=update)
    returning = bool(base.upgrades) and base.is_undone_by(release.upgrades)
    known = {record.name: record for record in base.nodes}
    scopes = {scope for scope, _ in upgrades}
    covered = {name: d for name, d in drivers.items() if name in known or d.scope in scopes}
    failed = (each.target for each in base.upgrades if release.automatic)
    return Rollout(
        change="; ".join(dict.fromkeys(each.cause for each in release.upgrades)),
        commit=release.commit,
        started=now,
        since=now,
        nodes=tuple(_carried_over(known.get(name), name, now) for name in covered),
        settings=release.settings.written(),
        stage="rolling" if returning else "canary",
        upgrades=tuple(upgrades.values()),
        objects=tuple({each.object: each for each in (*release.objects, *base.objects)}.values()),
        holds=tuple(release.holds),
        unwritten=tuple(release.objects),
        origin=tuple(sorted(origin)),
        goals=tuple(sorted({driver.goal for driver in covered.values()})),
        superseded=tuple(sorted(superseded)),
        returning=returning,
        undo=release.automatic,
        undone=(base.undone or base.failure) if release.automatic else "",
        rejected=(base.rejected or tuple(failed)) if release.automatic else (),
        windowed=release.windowed,
        paused=base.paused if release.windowed else "",
        attempt=last.attempt + 1 if last else 0,
    )


def _carried_over(record: NodeRecord | None, name: str, now: datetime) -> NodeRecord:
    if record is None:
        return NodeRecord(name=name)
    if record.state == "skipped":
        return changed(reopened(record), suspect=False, exempt=False)
    return restarted(record, now)


def undoing(rollout: Rollout) -> Release:
    """The automatic rollback."""
    return Release(
        [u.model_copy(update={"source": u.target, "target": u.source}) for u in rollout.upgrades],
        RolloutSettings.model_validate(rollout.settings),
        rollout.commit,
        automatic=True,
    )


def unless_withdrawn(rollout: Rollout, entries: Entries) -> Rollout:
    """Stops waiting for a change that left Git before it was written, or was taken up."""

    def stands(objects: Sequence[Earlier]) -> bool:
        now = ((entries.get(each.object.id), each.digest) for each in objects)
        return bool(objects) and all(entry and entry.wanted == digest for entry, digest in now)

    if rollout.holds or not rollout.superseded:
        return rollout
    if stands(rollout.objects):
        superseded = tuple(goal for goal in rollout.superseded if goal not in rollout.origin)
        update = {"superseded": superseded, "returning": True, "stage": "rolling"}
        cleared = {} if rollout.returning else {"failure": "", "undo": False}
        return rollout.model_copy(update={**update, **cleared})
    return rollout.model_copy(update={"superseded": ()}) if stands(rollout.unwritten) else rollout


@dataclass(frozen=True)
class Order:
    """What a person asks of a rollout."""

    action: str
    by: str
    reason: str
    now: datetime
    node: str = ""
    window_open: bool = True

    def signed(self, verb: str) -> str:
        return f"{verb} by {self.by}" + (f": {self.reason}" if self.reason else "")


def steered(rollout: Rollout | None, order: Order) -> Rollout:
    """Raises a Failure where the order makes no sense now."""
    if rollout is None:
        hint = "One begins when a driver change is approved, if the Cluster has spec.rollout."
        raise _refusal("there is no rollout", hint)
    if rollout.ended and not (order.action == "rollout-resume" and _is_resumable(rollout)):
        raise _refusal(f"the rollout has ended ({rollout.phase})")
    return _CONTROLS[order.action](rollout, order)


def _is_resumable(rollout: Rollout) -> bool:
    return not rollout.clean or any(r.state == "skipped" and not r.exempt for r in rollout.nodes)


def _pause(rollout: Rollout, order: Order) -> Rollout:
    return rollout.model_copy(update={"paused": order.signed("paused")})


def _abort(rollout: Rollout, order: Order) -> Rollout:
    nodes = tuple(
        changed(reopened(r), suspect=False) if r.state in CLOSED and r.state != "failed" else r
        for r in rollout.nodes
    )
    update = {"aborted": order.signed("aborted"), "ended": order.now, "nodes": nodes}
    return rollout.model_copy(update={**update, "undo": False, "overdue": False, "paused": ""})


def _resume(rollout: Rollout, order: Order) -> Rollout:
    """Ends a pause, or tries again after a failure or an end, or else goes on outside a window."""
    if not (rollout.ended or rollout.failure):
        if rollout.paused or (rollout.windowed and not order.window_open):
            windowed = rollout.windowed and bool(rollout.paused)
            return rollout.model_copy(update={"paused": "", "windowed": windowed})
        raise _refusal(f"nobody has paused the rollout: {rollout.message}")
    stage = {"soaking": "canary", "closing": "rolling"}.get(rollout.stage, rollout.stage)
    return rollout.model_copy(
        update={
            **dict.fromkeys(("paused", "aborted", "failure"), ""),
            **dict.fromkeys(("undo", "clean"), False),
            "stage": stage,
            "since": order.now,
            "ended": None,
            "nodes": tuple(_retried(record, rollout, order.now) for record in rollout.nodes),
            "attempt": rollout.attempt + 1,
        }
    )


def _retried(record: NodeRecord, rollout: Rollout, now: datetime) -> NodeRecord:
    if record.state == "failed":
        return moved(record, "upgrading", now)
    only_skipped_are_left = rollout.ended and not rollout.aborted
    if record.state == "skipped" and only_skipped_are_left and not record.exempt:
        return changed(reopened(record), suspect=False)
    return record


def _skip(rollout: Rollout, order: Order) -> Rollout:
    record = _named(rollout, order)
    if record.state in ("done", "skipped"):
        raise _refusal(f"{record.name} is {record.state} already")
    if record.state == "upgrading":
        hint = "Wait until it is done or has failed."
        raise _refusal(f"the operator is upgrading {record.name}, and cannot be stopped", hint)
    detail = order.signed("skipped") + ("; it stays cordoned" if record.suspect else "")
    return _with(rollout, changed(moved(record, "skipped", detail=detail), canary=False))


def _evict(rollout: Rollout, order: Order) -> Rollout:
    record = _named(rollout, order)
    if record.state != "waiting":
        waiting = rollout.named("waiting")
        hint = f"These wait: {listed(waiting)}." if waiting else "No node waits now."
        raise _refusal(f"{record.name} is {record.state}, and waits for no job", hint)
    return _with(rollout, changed(record, evict=True))


def _named(rollout: Rollout, order: Order) -> NodeRecord:
    for record in rollout.nodes:
        if record.name == order.node:
            return record
    hint = f"Its nodes: {listed([record.name for record in rollout.nodes])}."
    raise _refusal(f'the rollout has no node "{order.node}"', hint)


def _with(rollout: Rollout, record: NodeRecord) -> Rollout:
    nodes = tuple(record if each.name == record.name else each for each in rollout.nodes)
    return rollout.model_copy(update={"nodes": nodes})


def _refusal(message: str, hint: str = "`gitopsd rollout status` shows where it is.") -> Failure:
    return failure("rollout/refused", message, hint)


_CONTROLS: Mapping[str, Callable[[Rollout, Order], Rollout]] = {
    "rollout-pause": _pause,
    "rollout-resume": _resume,
    "rollout-abort": _abort,
    "rollout-skip": _skip,
    "rollout-evict": _evict,
}
