"""Drift: for each field, what Git wants and where, and what is live and by whom."""

from collections.abc import Iterator, Sequence

from gitopsd.model.plan import Drift, DriftField, DriftState
from gitopsd.model.resources import Sync
from gitopsd.model.views import DriftReport
from gitopsd.report import advice, values, words
from gitopsd.report.limits import Limits
from gitopsd.report.text.changes import diff
from gitopsd.report.text.layout import (
    STYLES,
    Line,
    Tone,
    command,
    indented,
    line,
    mark,
    marked,
    more,
    paragraph,
    sections,
    verbatim,
)

TONES: dict[DriftState, Tone] = {
    "open": "warn",
    "acknowledged": "busy",
    "healed": "good",
    "resolved": "good",
}
_ALIGNED = 30


def report(
    sync: Sync, found: DriftReport, limits: Limits, *, history: bool, filtered: bool
) -> Iterator[Line]:
    recorded = [line(_RECORDED, lead=mark("quiet"))] if found.recorded and not history else []
    if not found.drifts:
        what = words.no_drift(found.recorded, filtered)
        return sections(
            recorded, [marked("quiet" if recorded else "good", f"{what} in {sync.name}.")]
        )
    unresolved = [drift for drift in found.drifts if drift.state == "open"]
    tally = words.sentence(words.drift_tally(found.drifts, history))
    return sections(
        drifts(sync, found.drifts, limits),
        recorded,
        [marked("warn", tally) if unresolved else line(tally)],
        _choices(sync, unresolved[0]) if unresolved and not history else [],
    )


_RECORDED = "As last recorded, not compared just now: a dry run needs the right to patch."


def drifts(sync: Sync, listed: Sequence[Drift], limits: Limits) -> Iterator[Line]:
    shown, rest = words.first(listed, limits.objects)
    return sections(*(_drift(sync, one, limits) for one in shown), more(rest))


def _drift(sync: Sync, drift: Drift, limits: Limits) -> Iterator[Line]:
    tone = TONES[drift.state]
    when = words.episode(drift)
    yield line(
        (str(drift.object), "bold"),
        (f"  {drift.state}", STYLES[tone]),
        (f"  {when}", "dim"),
        lead=mark(tone),
    )
    yield from indented(edited_fields(drift, limits))
    yield from indented(_rounds(drift, limits))
    for ack in advice.acks(sync):
        if drift.state == "acknowledged" and ack.object.id == drift.object.id:
            yield line(words.control(ack), lead=("  acknowledged ", "cyan"))
    if drift.note:
        yield from paragraph(drift.note, lead=("  note: ", "cyan"))


def edited_fields(drift: Drift, limits: Limits) -> Iterator[Line]:
    if drift.deleted:
        yield line(("deleted from the cluster", "red"))
    shown, rest = words.first(drift.fields, limits.rows)
    for field in shown:
        yield from _field(field, limits)
    yield from more(rest + drift.more_fields, "more fields")


def _rounds(drift: Drift, limits: Limits) -> Iterator[Line]:
    shown, rest = words.first(drift.rounds[::-1], limits.rows and 3)
    for past in shown:
        yield line((f"earlier, {words.edit_round(past)}", "dim"))
        for field in () if past.deleted else words.first(past.fields, limits.rows)[0]:
            yield from indented(_field(field, limits))
    yield from more(rest, "earlier edits")


def _field(field: DriftField, limits: Limits) -> Iterator[Line]:
    source = words.wanted_by(field)
    writer = f"by {field.manager}" + (f" at {words.stamp(field.time)}" if field.time else "")
    yield verbatim(field.path)
    rows = values.changed_lines(field.want, field.live, limits.width)
    if rows is not None:
        yield verbatim(("  - want  ", "red"), (source, "dim"))
        yield verbatim(("  + live  ", "green"), (writer, "dim"))
        yield from indented(diff(rows, limits.diff_lines), 4)
        return
    want, live = values.pair(field.want, field.live, limits.width)
    width = min(max(len(want), len(live)), _ALIGNED)
    yield verbatim(("  want  ", "dim"), (want.ljust(width), "green"), (f"  {source}", "dim"))
    yield verbatim(("  live  ", "dim"), (live.ljust(width), "red"), (f"  {writer}", "dim"))


def _choices(sync: Sync, drift: Drift) -> Iterator[Line]:
    ack = advice.command(sync, "ack", str(drift.object), "--reason", "WHY", "--for", "7d")
    held = {change.object.id for hold in sync.status.holds for change in hold.changes}
    if drift.object.id in held:
        yield from command(advice.command(sync, "approve"), "see what undoing it hits, and decide")
    else:
        yield from command(advice.command(sync, "sync"), "undo it")
    is_operand = drift.object.kind == "DaemonSet" and not any(one.commit for one in drift.fields)
    if drift.deleted or not is_operand:
        folder = sync.spec.source.path or "."
        yield from command(advice.command(sync, "adopt", folder), "or keep it, in your checkout")
    yield from command(ack, "or accept it for a while")
