"""What a Sync's state comes to, and which command a person should run next."""

import shlex
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from gitopsd.model.clock import now
from gitopsd.model.findings import Finding, errors
from gitopsd.model.health import ObjectHealth
from gitopsd.model.objects import DEFAULT_NAMESPACE, ObjectRef
from gitopsd.model.plan import Drift
from gitopsd.model.resources import Ack, Control, Sync
from gitopsd.model.snapshot import Commit
from gitopsd.model.views import SyncView
from gitopsd.report import words

_Control = TypeVar("_Control", bound=Control)
_LONGEST_SILENCE = timedelta(minutes=1)
"""A sound watch on a quiet cluster gives a sign of life about twice in this time."""


@dataclass(frozen=True)
class Advice:
    command: str
    purpose: str


def in_force(control: _Control | None) -> _Control | None:
    return control if control and control.in_force(now()) else None


def acks(sync: Sync) -> list[Ack]:
    return [ack for ack in sync.status.acks if in_force(ack)]


def pauses(sync: Sync) -> list[str]:
    """What a resume would end."""
    suspension, pin = in_force(sync.status.suspension), sync.status.pin
    return [
        *([f"suspended {words.control(suspension)}"] if suspension else []),
        *([f"pinned to {words.short(pin.commit)} {words.control(pin)}"] if pin else []),
    ]


def open_drifts(view: SyncView) -> list[Drift]:
    return [drift for drift in view.drifts if drift.state == "open"]


def is_watched(view: SyncView) -> bool:
    """A hand edit made now would be recorded now."""
    heard = view.observed_at
    return view.holder is not None and heard is not None and now() - heard < _LONGEST_SILENCE


def problems(sync: Sync) -> list[Finding]:
    """The errors that keep the commit from being fetched or applied."""
    source = [sync.status.source_error] if sync.status.source_error else []
    return source + [found for found in errors(sync.status.findings) if found not in source]


def worst_object(view: SyncView) -> ObjectHealth | None:
    """The cause of a health that is not good."""
    return next((one for one in view.objects if one.state == view.health != "healthy"), None)


def wanted_commit(view: SyncView) -> str | None:
    """The pin, else the tip, unless that has yet to pass another Sync."""
    if view.sync.status.pin:
        return view.sync.status.pin.commit
    if view.sync.status.promotion:
        return view.sync.status.revision
    tip = view.tip or view.sync.status.fetched
    return tip.id if tip else None


def at_tip(view: SyncView) -> bool:
    """The tip is applied, and nothing of it is held, waiting or left out."""
    status = view.sync.status
    tip = view.tip or status.fetched
    unwritten = any(not hold.changes[0].healing for hold in status.holds if hold.changes)
    left = unwritten or status.waits or status.pending
    return tip is not None and status.revision == tip.id and not left


def at_pin(sync: Sync) -> bool:
    """The rollback is done: all that is held was held under that commit too."""
    status = sync.status
    pinned = next((c for c in status.applied if status.pin and c.id == status.pin.commit), None)
    if pinned is None or pinned.id != status.revision or status.waits or status.pending:
        return False
    return all(hold.changes[0].healing or pinned.left(hold) for hold in status.holds)


def undone_tip(view: SyncView) -> Commit | None:
    """The tip, where it is a commit that the standing rollback undid."""
    status = view.sync.status
    tip, applied = view.tip or status.fetched, [commit.id for commit in status.applied]
    if not (tip and status.pin and status.pin.commit in applied):
        return None
    return tip if tip.id in applied[: applied.index(status.pin.commit)] else None


def command(sync: Sync, verb: str, *arguments: str) -> str:
    """A command for this Sync that can be pasted into a shell."""
    namespace = sync.metadata.namespace or DEFAULT_NAMESPACE
    where = [] if namespace == DEFAULT_NAMESPACE else ["-n", namespace]
    return shlex.join(["gitopsd", *verb.split(), sync.name, *arguments, *where])


def advise(view: SyncView) -> Advice | None:
    """The most urgent thing that a command can do; None where there is none."""
    sync, status = view.sync, view.sync.status
    rollout = status.rollout if status.rollout and status.rollout.unfinished else None
    if rollout and not (status.holds or problems(sync)):
        look = command(sync, "rollout status")
        return Advice(look, "see where each node is, and whom it waits for")
    # A rollback alone leaves a stuck node stuck.
    if stuck := next((o for o in view.objects if o.state == "failed" and o.remedies), None):
        purpose = f"the first of {len(stuck.remedies)} steps for {stuck.object}; take them in order"
        return Advice(stuck.remedies[0].command, purpose)
    if view.health == "failed" and not (status.pin or rollout) and status.last_healthy:
        rollback = command(sync, "rollback", "--reason", f"{status.revision[:7]} is unhealthy")
        return Advice(rollback, "go back to the last healthy commit")
    if problems(sync):
        return Advice(command(sync, "sync"), "try again, once the error is fixed")
    if status.holds:
        return Advice(command(sync, "approve"), "see what the held changes would hit, and decide")
    if open_drifts(view):
        return Advice(command(sync, "drift"), "see what was edited by hand")
    if undone := undone_tip(view):
        purpose = f"after a fix is pushed; now it would apply {undone.id[:7]} again"
        return Advice(command(sync, "resume"), purpose)
    if status.pin or in_force(status.suspension):
        return Advice(command(sync, "resume"), "follow Git again")
    behind = status.pending or status.revision != wanted_commit(view)
    if behind and (sync.spec.policy == "manual" or view.holder is None):
        return Advice(command(sync, "sync"), "apply what Git wants")
    if view.holder is None and view.health != "healthy":
        return Advice(command(sync, "drift"), "look for hand edits, which nothing records now")
    if view.health == "progressing" or status.waits or behind:
        return Advice(command(sync, "status", "--watch"), "follow it")
    return None


def next_command(view: SyncView) -> str | None:
    advice = advise(view)
    return advice.command if advice else None


def ack_of(sync: Sync, target: ObjectRef) -> Ack | None:
    return next((ack for ack in acks(sync) if ack.object.id == target.id), None)


def after_ack(sync: Sync) -> str:
    """What becomes of a hand edit once its ack has ended."""
    if sync.spec.policy != "heal":
        return "its drift is reported again, and stays until someone syncs"
    when = "once the Sync is resumed" if in_force(sync.status.suspension) else "at once"
    return f"a hand edit of it is undone {when}, or held if that would disrupt GPU jobs"
