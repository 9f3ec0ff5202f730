"""A Sync's state in a word or two, and the tone in which the page says it."""

from typing import NamedTuple

from gitopsd.model.resources import SyncStatus
from gitopsd.model.views import SyncView
from gitopsd.report import advice

TONES = {
    "healthy": "good",
    "succeeded": "good",
    "healed": "good",
    "done": "good",
    "create": "good",
    "safe": "good",
    "no-changes": "good",
    "progressing": "busy",
    "running": "busy",
    "pending": "busy",
    "working": "busy",
    "acknowledged": "busy",
    "update": "busy",
    **dict.fromkeys(("canary", "soaking", "rolling", "upgrading", "checking"), "busy"),
    **dict.fromkeys(("paused", "rolled-back", "skipped", "waiting"), "warn"),
    "held": "warn",
    "open": "warn",
    "warning": "warn",
    "replace": "warn",
    "disruptive": "warn",
    "needs-approval": "warn",
    "not-assessed": "warn",
    "incomplete": "warn",
    "blocked": "bad",
    "failed": "bad",
    "error": "bad",
    "stuck": "bad",
    "delete": "bad",
}


class Verdict(NamedTuple):
    tone: str
    label: str


def standing(view: SyncView) -> Verdict:
    """Where the cluster stands against Git."""
    status = view.sync.status
    tip = view.tip or status.fetched
    if status.source_error:
        return Verdict("bad", "Cannot fetch")
    if status.pin:
        return Verdict("busy", "Pinned")
    if tip is None:
        return Verdict("idle", "Not fetched")
    if advice.at_tip(view):
        return Verdict("good", "At the tip")
    if tip.id != status.revision:
        return Verdict("warn", "Behind the tip")
    wrote = any(commit.writes != 0 for commit in status.applied if commit.id == tip.id)
    return Verdict("warn", "Partly applied" if wrote else "Not applied yet")


def way_back(status: SyncStatus) -> str | None:
    """Where Roll back leads: the last healthy commit, or failing that the one before this."""
    target = status.last_healthy or next(iter(status.earlier), None)
    return target.id if target else None


def verdict(view: SyncView) -> Verdict:
    """The most urgent thing that is true."""
    status = view.sync.status
    states = (
        (advice.problems(view.sync), "bad", "Failing"),
        (view.health == "failed", "bad", "Unhealthy"),
        (status.pin and not advice.at_pin(view.sync), "warn", "Rollback unfinished"),
        (status.pin, "busy", "Rolled back"),
        (advice.in_force(status.suspension), "busy", "Suspended"),
        (status.holds, "warn", "Needs approval"),
        (advice.open_drifts(view), "warn", "Drifted"),
        (not status.revision, "idle", "Not synced yet"),
        (status.waits, "busy", "Waiting"),
        (not advice.at_tip(view), "warn", "Behind Git"),
        (view.health == "progressing", "busy", "Rolling out"),
        (view.holder is None, "idle", "Not watched"),
    )
    return next((Verdict(*state) for true, *state in states if true), Verdict("good", "In sync"))
