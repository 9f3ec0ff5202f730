"""Changes to objects, field by field."""

from collections.abc import Iterator, Sequence

from gitopsd.model.plan import Action, Change, FieldChange, Wait
from gitopsd.report import values, words
from gitopsd.report.limits import Limits
from gitopsd.report.text.layout import Line, Span, indented, line, more, paragraph, verbatim

_SIGNS: dict[Action, tuple[str, str]] = {
    "create": ("+", "green"),
    "update": ("~", "yellow"),
    "replace": ("±", "magenta"),
    "delete": ("-", "red"),
}
_DIFF_STYLES = {"-": "red", "+": "green", " ": "dim", "@": "dim"}
_ONE_LINE = 90


def changes(
    listed: Sequence[Change], limits: Limits, held: Sequence[Change] = (), done: bool = False
) -> Iterator[Line]:
    waiting = {change.object.id for change in held}
    ordered = words.by_weight(listed, held)
    shown, _ = words.first(ordered, limits.objects)
    for one in shown:
        tags: list[Span] = [("  held", "bold yellow")] if one.object.id in waiting else []
        if one.healing:
            tags.append(("  undid drift" if done else "  undoes drift", "cyan"))
        yield line((str(one.object), "bold"), *tags, lead=_action(one.action, done))
        yield from indented(_details(one, limits), 4)
    for action, number, kinds in words.kind_tally(ordered[len(shown) :]):
        hint = (" (--all lists them)", "dim")
        yield line(f"{number:,} more: {kinds}", hint, lead=_action(action, done))


def diff(rows: Sequence[str], limit: int | None) -> Iterator[Line]:
    shown, rest = words.first(rows, limit)
    for row in shown:
        yield verbatim(("  …" if row == "@" else f"{row[0]} {row[1:]}", _DIFF_STYLES[row[0]]))
    yield from more(rest, "more lines")


def waits(waiting: Sequence[Wait], limits: Limits) -> Iterator[Line]:
    by_reason: dict[str, list[str]] = {}
    for wait in waiting:
        by_reason.setdefault(wait.reason, []).append(str(wait.object))
    shown, rest = words.first(list(by_reason.items()), limits.rows)
    for reason, objects in shown:
        yield line((words.listing(objects, limits.rows and 3), "bold"), f": {reason}")
    yield from more(rest)


def _action(action: Action, done: bool) -> Span:
    sign, style = _SIGNS[action]
    return f"{sign} {words.DONE[action] if done else action} ", style


def _details(change: Change, limits: Limits) -> Iterator[Line]:
    # All that a new or deleted object holds is in Git, and would bury the updates.
    if change.action in ("update", "replace") or limits.rows is None:
        shown, rest = words.first(change.fields, limits.rows)
        for field in shown:
            yield from _field(field, limits)
        yield from more(rest, "more fields")
        if change.more_fields:
            yield line((f"… and {words.count(change.more_fields, 'field')} not on record", "dim"))
    for note in change.notes:
        yield from paragraph(note, lead=("note: ", "cyan"))


def _field(field: FieldChange, limits: Limits) -> Iterator[Line]:
    path = f"{field.path or '(the object)'}:"
    rows = values.changed_lines(field.before, field.after, limits.width)
    before, after = values.pair(field.before, field.after, limits.width)
    if rows is None and len(path + before + after) <= _ONE_LINE:
        old = (before, "dim" if field.before is None else "red")
        new = (after, "dim" if field.after is None else "green")
        yield verbatim(path, " ", old, (" → ", "dim"), new)
    else:
        yield verbatim(path)
        yield from indented(diff(rows or [f"-{before}", f"+{after}"], limits.diff_lines))
