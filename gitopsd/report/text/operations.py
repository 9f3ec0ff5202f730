"""What an Operation did: at once, and in the history."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC

from gitopsd.model.clock import parse_duration
from gitopsd.model.resources import Operation, Outcome, Sync
from gitopsd.report import advice, values, words
from gitopsd.report.limits import Limits
from gitopsd.report.text.changes import changes, waits
from gitopsd.report.text.findings import findings
from gitopsd.report.text.layout import (
    STYLES,
    Line,
    Span,
    Tone,
    command,
    indented,
    line,
    marked,
    more,
    sections,
    table,
    text,
)
from gitopsd.report.text.plan import hold_summaries, titled

_TONES: dict[Outcome, Tone] = {
    "pending": "busy",
    "running": "busy",
    "succeeded": "good",
    "held": "warn",
    "failed": "bad",
    "expired": "bad",
}


def outcome(sync: Sync, operation: Operation, limits: Limits) -> Iterator[Line]:
    """Errors are left to the caller, who prints them as it does any failure."""
    status = operation.status
    warnings = [found for found in status.findings if found.severity == "warning"]
    done = status.outcome in ("succeeded", "held")
    return sections(
        _changes(operation, limits),
        titled("Held for approval", hold_summaries(status.holds, limits.rows)),
        titled("Waiting", waits(status.waits, limits)),
        findings(warnings, limits.rows),
        [marked(_TONES[status.outcome], _summary(sync, operation))] if done else [],
        _next(sync, operation) if done else [],
    )


def history(
    operations: Sequence[Operation], limits: Limits, left_out: int, with_changes: bool
) -> Iterator[Line]:
    if not operations:
        yield line("No operation is recorded.")
        return
    header = ("TIME (UTC)", "ACTION", "OUTCOME", "COMMIT", "BY", "WHAT")
    titles, *rows = table((_row(one, limits) for one in operations), header)
    yield titles
    for row, operation in zip(rows, operations, strict=True):
        yield row
        if with_changes:
            yield from indented(_changes(operation, limits), 4)
    yield from more(left_out, "older")


def _changes(operation: Operation, limits: Limits) -> Iterator[Line]:
    status = operation.status
    yield from changes(status.changes, limits, done=True)
    if status.change_count > len(status.changes):
        unlisted = status.change_count - len(status.changes)
        yield line((f"… and {unlisted:,} more, which the record does not list", "dim"))


def _tally(operation: Operation) -> str:
    status = operation.status
    held = sum(hold.change_count or len(hold.changes) for hold in status.holds)
    complete = status.change_count <= len(status.changes)
    healed = sum(change.healing for change in status.changes)
    written = words.change_tally((one for one in status.changes if not one.healing), done=True)
    parts = (
        written if complete else f"{status.change_count:,} changed",
        f"{healed:,} healed" if healed and complete else "",
        f"{held:,} held" if held else "",
        f"{len(status.waits):,} waiting" if status.waits else "",
    )
    return ", ".join(filter(None, parts))


def _summary(sync: Sync, operation: Operation) -> str:
    spec, status = operation.spec, operation.status
    commit = words.short(status.revision)
    tally = _tally(operation) or "nothing to change"
    start = status.started or operation.metadata.creation_timestamp
    end = start + parse_duration(spec.duration) if start and spec.duration else None
    until = words.ahead(end) if end else "it is resumed"
    if spec.action == "rollback":
        return _of_rollback(sync, operation)
    if spec.action == "sync" and sync.spec.after and not commit:
        return f"No commit may be applied to {sync.name} yet."
    if spec.only:
        return f"Healed only what was named in {sync.name}: {tally}."
    if spec.end and spec.object and advice.ack_of(sync, spec.object):
        return f"Ended the ack of {spec.object}: {advice.after_ack(sync)}."
    if spec.end or spec.extend:
        return words.sentence(status.message)
    if spec.action == "resume" and not (sync.status.suspension or sync.status.pin):
        return f"{sync.name} was neither suspended nor pinned: {tally}."
    return {
        "sync": f"Synced {sync.name} to {commit}: {tally}.",
        "approve": f"Approved in {sync.name} at {commit}: {tally}.",
        "promote": f"Promoted {commit} to {sync.name} without the wait: {tally}.",
        "resume": f"Resumed {sync.name}" + (f": {tally}." if _tally(operation) else "."),
        "suspend": f"Suspended {sync.name} until {until}. Drift is still reported.",
        "ack": f"Acknowledged {spec.object}: no healing and no alerts until {until}. "
        f"Then {advice.after_ack(sync)}.",
    }[spec.action]


def _of_rollback(sync: Sync, operation: Operation) -> str:
    status, tally = operation.status, _tally(operation)
    commit = words.short(status.revision)
    if status.holds or status.waits:
        extent = "part of the rollback" if status.change_count else "the rollback"
        state = "is held" if status.holds else "waits"
        return f"Pinned {sync.name} to {commit}, but {extent} {state}: {tally}."
    if all(change.healing for change in status.changes):
        return f"Pinned {sync.name} to {commit}. Nothing was rolled back: it was already so."
    return f"Rolled {sync.name} back to {commit}: {tally}. It is pinned until resumed."


def _next(sync: Sync, operation: Operation) -> Iterator[Line]:
    if operation.status.holds:
        yield from command(advice.command(sync, "approve"), "see what is held, and decide")
    elif operation.spec.action in ("suspend", "rollback"):
        yield from command(advice.command(sync, "resume"), "when it should follow Git again")


def _user(name: str, limits: Limits) -> str:
    """Short enough for a column."""
    return re.sub("^system:serviceaccount:", "sa:", name) if limits.width else name


def _row(operation: Operation, limits: Limits) -> tuple[Span, ...]:
    spec, status = operation.spec, operation.status
    moment = status.started or operation.metadata.creation_timestamp
    tone = _TONES[status.outcome]
    healing = spec.automatic and status.changes and all(one.healing for one in status.changes)
    reason = values.cut(spec.reason, limits.width)
    if healing:
        facts = [words.listing([str(one.object) for one in status.changes], limits.rows and 2)]
    elif spec.automatic:
        facts = [_tally(operation), reason and f"({reason})"]
    else:
        objects = words.listing([str(one) for one in (spec.object, *spec.only) if one], limits.rows)
        facts = [objects, words.lasting(spec), _tally(operation), reason and f'"{reason}"']
    error = values.cut(status.message, limits.width) if tone == "bad" else ""
    what = " ".join(filter(None, facts))
    return (
        (f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}" if moment else "-", "dim"),
        ("heal" if healing else spec.action, "bold"),
        (status.outcome, STYLES[tone]),
        words.short(status.revision) or "-",
        ("(automatic)", "dim") if spec.automatic else _user(spec.by, limits),
        text(what, ": " if what and error else "", (error, "red")),
    )
