"""What you saw is what runs: the digest of what a request's author was shown, and its check.

The digest is made of what the on-call role can read too. It has a part for each thing that can
change, so that a refusal can say which one did.
"""

import base64
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from gitopsd.model.findings import Failure, failure
from gitopsd.model.objects import ObjectId, digest
from gitopsd.model.plan import Drift
from gitopsd.model.resources import CHANGED, Control, Request, Sync
from gitopsd.planning import windows
from gitopsd.planning.inventory import Entries
from gitopsd.planning.outcomes import Pass
from gitopsd.planning.policy import ACTIONS, SyncPolicy
from gitopsd.planning.records import edit_digest

_FORM = re.compile(r"(\w+)\.(\w*)\.(\w*)\.(\w*)\.((?:[\w-]{4})*)", re.ASCII)
_COMMIT_DIGITS = 12
# The edits of a whole inventory fit a form. This guards against accidents, and RBAC against people.
_EDIT_BYTES = 4


class Seen(NamedTuple):
    """`Request.seen`, taken apart."""

    controls: str
    """The suspension, pin or ack that the request ends, replaces or overrides."""
    settings: str = ""
    """The Sync's spec, and whether a window was open."""
    commit: str = ""
    applied: str = ""
    """What had been written, which is what a rollback undoes."""
    edits: frozenset[bytes] = frozenset()
    """One for each hand edit that was shown as being undone. Undoing fewer needs no new look."""

    def __str__(self) -> str:
        edits = b"".join(sorted(self.edits))
        unpadded = base64.urlsafe_b64encode(edits + bytes(-len(edits) % 3)).decode()
        return ".".join((self.controls, self.settings, self.commit, self.applied, unpadded))

    @classmethod
    def parse(cls, text: str) -> "Seen":
        parts = _FORM.fullmatch(text)
        if parts is None:
            hint = "Send it as the plan or form gave it, or leave it out."
            raise failure("sync/bad-request", "`seen` is not a digest that gitopsd made", hint)
        edits = base64.urlsafe_b64decode(parts[5])
        each = (edits[i : i + _EDIT_BYTES] for i in range(0, len(edits), _EDIT_BYTES))
        return cls(parts[1], parts[2], parts[3], parts[4], frozenset(each))


def seen(
    sync: Sync,
    request: Request,
    now: datetime,
    commit: str = "",
    undone: Iterable[Drift] = (),
    entries: Entries | None = None,
) -> str:
    """The digest for a request. The last three are for an action that shows a plan."""
    state = _state(sync, request, now, entries)
    return str(state._replace(commit=commit[:_COMMIT_DIGITS], edits=frozenset(map(_edit, undone))))


def check_state(sync: Sync, request: Request, now: datetime, entries: Entries | None) -> None:
    """Raises where the Sync is no longer as the request's author saw it."""
    if request.seen is None:
        return
    then, current = Seen.parse(request.seen), _state(sync, request, now, entries)
    if then.controls != current.controls:
        raise _changed(_controls_now(sync, request, now))
    if then.settings != current.settings:
        raise _changed("the Sync's settings have changed, or a window has opened or closed")
    if then.applied != current.applied:
        raise _changed("more has been applied")


def check_commit(request: Request, commits: Iterable[str]) -> None:
    """`commits` are the one that is about to be applied, and any that may stand for it."""
    if request.seen is None or not ACTIONS[request.action].shows_plan:
        return
    ids = [commit[:_COMMIT_DIGITS] for commit in commits]
    if ids and Seen.parse(request.seen).commit not in ids:
        raise _changed(f"Git has moved on to {ids[0][:7]}")


def check_edits(request: Request, planned: Pass, standing: SyncPolicy) -> None:
    """Raises where the pass would undo a hand edit that was not shown, and would else stay.

    A hold shows its own. `standing` is what may be written without the request.
    """
    if request.seen is None or not ACTIONS[request.action].shows_plan or standing.heals:
        return
    agreed, drifts = Seen.parse(request.seen).edits, planned.compared.drifts
    approved = {
        step.id
        for batch in planned.chosen.released
        if batch.hold and batch.hold.id in planned.policy.approved
        for step in batch.steps
    }
    undoing = (step.id for step in planned.chosen.steps if step.healing or step.overwrites_drift)
    for id in undoing:
        if id in drifts and id not in approved and _edit(drifts[id]) not in agreed:
            raise _changed(f"{id} has a hand edit that was not shown as being undone")


def _state(sync: Sync, request: Request, now: datetime, entries: Entries | None) -> Seen:
    controls = [
        (control.by, control.reason, control.since.timestamp(), str(control.until))
        for control in _controls(sync, request, now).values()
    ]
    state = Seen(digest((sync.metadata.uid, controls)))
    if ACTIONS[request.action].shows_plan:
        settings = sync.metadata.generation, windows.is_open(sync.spec.windows, now)
        state = state._replace(settings=digest(settings))
    if entries is not None:
        written: Mapping[ObjectId, str] = {id: entry.wanted for id, entry in entries.items()}
        state = state._replace(applied=digest(sorted(written.items())))
    return state


def _controls(sync: Sync, request: Request, now: datetime) -> dict[str, Control]:
    """Those in force that bear on the request, each under the word for its state."""
    status = sync.status
    found: dict[str, Control | None] = {"suspended": status.suspension}
    if request.action == "ack":
        own = (ack for ack in status.acks if request.object and ack.object.id == request.object.id)
        found = {"acknowledged": next(own, None)}
    elif request.action != "suspend":
        found["pinned"] = status.pin
    return {word: one for word, one in found.items() if one and one.in_force(now)}


def _controls_now(sync: Sync, request: Request, now: datetime) -> str:
    subject = str(request.object) if request.action == "ack" else sync.name
    states = [
        f"{word} by {control.by} ({control.reason})"
        for word, control in _controls(sync, request, now).items()
    ]
    if states:
        return f"{subject} is now {' and '.join(states)}"
    return f"{subject} is no longer {'acknowledged' if request.action == 'ack' else 'paused'}"


def _edit(drift: Drift) -> bytes:
    return bytes.fromhex(digest((drift.object.id, edit_digest(drift))))[:_EDIT_BYTES]


def _changed(what: str) -> Failure:
    hint = "See how it stands now, and ask again."
    return failure(CHANGED, f"Refused, as this has changed since it was shown: {what}", hint)
