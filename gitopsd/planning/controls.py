"""Suspensions, pins and acknowledgements: setting them, their expiry, and what they permit."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import TypeVar

from gitopsd.model.clock import format_duration, parse_duration
from gitopsd.model.findings import failure
from gitopsd.model.record import Json
from gitopsd.model.resources import (
    Ack,
    AppliedCommit,
    Control,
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


def standing_policy(sync: Sync, now: datetime) -> SyncPolicy:
    """What may be written when nobody has asked."""
    status = sync.status
    rollout, suspended = status.rollout, _holds(status.suspension, now)
    acts = sync.spec.policy != "manual" and not suspended
    return SyncPolicy(
        commits=acts,
        heals=acts and sync.spec.policy == "heal",
        window_open=acts and status.pin is None and windows.is_open(sync.spec.windows, now),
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
        current = next((i for i, c in enumerate(status.applied) if c.id == status.revision), -1)
        found = [commit for commit in status.applied[current + 1 :] if commit.healthy][:1]
        message = "no earlier commit of this Sync was seen healthy"
    if len(found) == 1:
        return found[0]
    choices = ", ".join(c.id[:8] for c in status.applied[:10] if c.id != status.revision)
    hint = f"Pass --to with one of: {choices}." if choices else "Revert the commit in Git."
    raise failure("sync/no-rollback-target", message, hint)


def with_control(sync: Sync, request: OperationSpec, now: datetime) -> tuple[SyncStatus, Notice]:
    """For every action but sync and approve."""
    status = sync.status
    if request.action == "resume":
        resumed = status.model_copy(update={"suspension": None, "pin": None})
        paused = status.suspension or status.pin
        summary = f"Resumed by {request.by}" if paused else "It was neither suspended nor pinned"
        return resumed, Notice("control", summary, request.reason)
    if not request.reason.strip():
        raise failure("sync/bad-request", f"{request.action} needs a reason", "Pass --reason.")
    until = now + _duration(request.duration) if request.duration else None
    control: Json = {"by": request.by, "reason": request.reason, "since": now, "until": until}
    lasting = f" for {request.duration}" if until else ""
    update: Json
    if request.action == "suspend":
        update, what = {"suspension": Control(**control)}, f"Suspended{lasting}"
    elif request.action == "promote":
        commit = request.commit or ""
        update = {"promoted": Pin(**control | {"until": None}, commit=commit)}
        what = f"The wait for {commit[:8]} skipped"
    elif request.action == "rollback":
        commit = rollback_target(status, request.commit).id
        update = {"pin": Pin(**control | {"until": None}, commit=commit)}
        what = f"Rolled back to {commit[:8]}"
    else:
        if request.object is None or until is None or len(status.acks) >= _MOST_ACKS:
            message = (
                f"an ack needs an object and a duration, and a Sync takes {_MOST_ACKS} of them"
            )
            raise failure("sync/bad-request", message, "To protect more at once, suspend it.")
        others = [ack for ack in status.acks if ack.object.id != request.object.id]
        update = {"acks": (*others, Ack(**control, object=request.object))}
        what = f"Drift on {request.object} acknowledged{lasting}"
    command = "" if request.action in ("ack", "promote") else f"gitopsd resume {sync.name}"
    notice = Notice("control", f"{what} by {request.by}", request.reason, command)
    return status.model_copy(update=update), notice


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
            notices.append(Notice("expiry", summary, cause, f"{command} --reason R --for 2h"))
            return control.model_copy(update={"announced": True})
        return control

    status, name = sync.status, sync.name
    suspension = status.suspension and age(
        status.suspension, "The suspension", f"gitopsd suspend {name}"
    )
    acks = (age(a, f"The ack of {a.object}", f"gitopsd ack {name} {a.object}") for a in status.acks)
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
    return control is not None and (control.until is None or now < control.until)


def _warning_time(control: Control, until: datetime) -> datetime:
    return until - min((until - control.since) / 4, _LONGEST_WARNING)


def _duration(text: str) -> timedelta:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise failure("sync/bad-request", str(error), "Pass --for 2h, say.") from None
