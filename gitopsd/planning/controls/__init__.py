"""Suspensions, pins and acknowledgements: setting them, their expiry, and what they permit."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import TypeVar

from gitopsd.model.clock import format_duration, parse_duration
from gitopsd.model.findings import failure
from gitopsd.model.record import Json
from gitopsd.model.resources import (
    Ack,
    AppliedCommit,
    Control,
    OperationAction,
    OperationSpec,
    Pin,
    Sync,
    SyncStatus,
)
from gitopsd.model.views import Notice
from gitopsd.planning import windows
from gitopsd.planning.policy import SyncPolicy

C = TypeVar("C", bound=Control)

_LONGEST_WARNING = timedelta(hours=24)
_MOST_ACKS = 200
_LONGEST_REASON = 4000


def standing_policy(sync: Sync, now: datetime) -> SyncPolicy:
    """What may be written when nobody has asked."""
    status = sync.status
    rollout, suspended = status.rollout, _holds(status.suspension, now)
    acts = sync.spec.policy != "manual" and not suspended
    return SyncPolicy(
        commits=acts,
        heals=acts and sync.spec.policy == "heal",
        window_open=acts and status.pin is None and windows.is_open(sync.spec.windows, now),
        continues=not suspended,
        shown=frozenset(hold.id for hold in status.holds),
        self_heal=sync.spec.policy == "heal",
        acknowledged=frozenset(ack.object.id for ack in status.acks if _holds(ack, now)),
        # A rollout that has begun has been approved, also if its write is still to be made.
        approved=frozenset(rollout.holds if rollout and not (rollout.ended or suspended) else ()),
        rollout=rollout,
    )


def rollback_target(status: SyncStatus, wanted: str | None) -> AppliedCommit:
    """Only what this Sync applied before, so that a rollback cannot bring in another commit."""
    if wanted:
        found = [c for c in status.applied if len(wanted) >= 4 and c.id.startswith(wanted.lower())]
        message = f"{wanted} is not one commit that this Sync has applied"
    else:
        found = list(filter(None, [status.last_healthy]))
        message = "no earlier commit of this Sync was seen healthy"
    if len(found) == 1:
        return found[0]
    choices = ", ".join(c.id[:8] for c in status.applied[:10] if c.id != status.revision)
    hint = f"Pass --to with one of: {choices}." if choices else "Revert the commit in Git."
    raise failure("sync/no-rollback-target", message, hint)


def with_control(sync: Sync, request: OperationSpec, now: datetime) -> tuple[SyncStatus, Notice]:
    """The status with the request's suspension, pin or ack set or ended."""
    update, summary = _CONTROLS[request.action](sync.status, request, now)
    paused = update.get("suspension") or update.get("pin")
    command = f"gitopsd resume {sync.name}" if paused else ""
    notice = Notice("control", summary, request.reason, command)
    return sync.status.model_copy(update=update), notice


def _suspend(status: SyncStatus, request: OperationSpec, now: datetime) -> tuple[Json, str]:
    standing = status.suspension
    if not request.extend:
        lasting = f" for {request.duration}" if request.duration else ""
        return {"suspension": _control(request, now)}, f"Suspended{lasting} by {request.by}"
    if standing is None:
        raise failure("sync/bad-request", "there is no suspension to extend", "Suspend it anew.")
    added = request.duration and _duration(request.duration)
    until = standing.until + added if standing.until and added else None
    remark = request.reason.strip() and f"; extended by {request.by}: {request.reason}"
    reason = (standing.reason + remark)[:_LONGEST_REASON]
    longer = standing.model_copy(update={"until": until, "reason": reason, "announced": False})
    lasting = f"for a further {request.duration}" if until else "until it is resumed"
    return {"suspension": longer}, f"Suspension extended by {request.by}, {lasting}"


def _resume(status: SyncStatus, request: OperationSpec, now: datetime) -> tuple[Json, str]:
    paused = status.suspension or status.pin
    summary = f"Resumed by {request.by}" if paused else "It was neither suspended nor pinned"
    return {"suspension": None, "pin": None}, summary


def _pin(status: SyncStatus, request: OperationSpec, now: datetime) -> tuple[Json, str]:
    control = dict(_control(request, now)) | {"until": None}
    pin = Pin(**control, commit=rollback_target(status, request.commit).id)
    return {"pin": pin}, f"Pinned to {pin.commit[:8]} by {request.by}"


def _promote(status: SyncStatus, request: OperationSpec, now: datetime) -> tuple[Json, str]:
    promoted = Pin(**dict(_control(request, now)) | {"until": None}, commit=request.commit or "")
    return {"promoted": promoted}, f"The wait for {promoted.commit[:8]} skipped by {request.by}"


def _ack(status: SyncStatus, request: OperationSpec, now: datetime) -> tuple[Json, str]:
    target = request.object
    others = tuple(ack for ack in status.acks if target and ack.object.id != target.id)
    if target and request.end:
        ended = len(others) < len(status.acks)
        summary = f"The ack of {target} ended by {request.by}"
        return {"acks": others}, summary if ended else f"{target} was not acknowledged"
    if target is None or request.duration is None or len(others) >= _MOST_ACKS:
        message = f"an ack needs an object and a duration, and a Sync takes {_MOST_ACKS} of them"
        raise failure("sync/bad-request", message, "To protect more at once, suspend it.")
    ack = Ack(**dict(_control(request, now)), object=target)
    summary = f"Drift on {target} acknowledged for {request.duration} by {request.by}"
    return {"acks": (*others, ack)}, summary


_CONTROLS: dict[
    OperationAction, Callable[[SyncStatus, OperationSpec, datetime], tuple[Json, str]]
] = {"suspend": _suspend, "resume": _resume, "rollback": _pin, "promote": _promote, "ack": _ack}
"""Each gives the fields of the status that change, and a sentence that says so."""


def _control(request: OperationSpec, now: datetime) -> Control:
    if not request.reason.strip():
        raise failure("sync/bad-request", f"{request.action} needs a reason", "Pass --reason.")
    until = now + _duration(request.duration) if request.duration else None
    return Control(by=request.by, reason=request.reason, since=now, until=until)


def aged(sync: Sync, now: datetime) -> tuple[SyncStatus, list[Notice]]:
    """Drops what has expired, and announces what soon will."""
    notices = []

    def age(control: C, what: str, command: str) -> C | None:
        cause = f"{control.by}: {control.reason}"
        if not _holds(control, now):
            notices.append(Notice("control", f"{what} has expired", cause))
            return None
        if control.until and not control.announced and now >= _warning_time(control, control.until):
            summary = f"{what} expires in {format_duration(control.until - now)}"
            notices.append(Notice("expiry", summary, cause, f"{command} --for 2h"))
            return control.model_copy(update={"announced": True})
        return control

    status, name = sync.status, sync.name
    suspension = status.suspension and age(
        status.suspension, "The suspension", f"gitopsd suspend {name} --extend"
    )
    acks = (
        age(a, f"The ack of {a.object}", f"gitopsd ack {name} {a.object} --reason R")
        for a in status.acks
    )
    update = {"suspension": suspension, "acks": tuple(filter(None, acks))}
    return status.model_copy(update=update), notices


def moments(sync: Sync, now: datetime) -> Iterator[datetime]:
    """When the policy next changes by the clock alone."""
    status = sync.status
    for control in filter(None, (status.suspension, *status.acks)):
        if control.until:
            yield control.until if control.announced else _warning_time(control, control.until)
    if any(hold.window for hold in status.holds):
        opening = windows.next_opening(sync.spec.windows, now)
        if opening and opening > now:
            yield opening


def _holds(control: Control | None, now: datetime) -> bool:
    return control is not None and control.in_force(now)


def _warning_time(control: Control, until: datetime) -> datetime:
    return until - min((until - control.since) / 4, _LONGEST_WARNING)


def _duration(text: str) -> timedelta:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise failure("sync/bad-request", str(error), "Pass --for 2h, say.") from None
