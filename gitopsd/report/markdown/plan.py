"""A plan as a pull-request comment: the verdict first, then the detail."""

from collections.abc import Iterator, Sequence

from gitopsd.model.findings import Finding, errors
from gitopsd.model.impact import Impact
from gitopsd.model.plan import Change, Plan
from gitopsd.model.verdict import WORST_FIRST, Verdict, overall, verdict_of
from gitopsd.report import escape, values, words
from gitopsd.report.limits import Limits
from gitopsd.report.markdown.blocks import (
    MAX_SIZE,
    bullets,
    code,
    codes,
    diff_rows,
    document,
    folded,
    prose,
    table,
)
from gitopsd.report.rollout import facts

MARKER = "<!-- gitopsd plan -->"
"""Ends every comment, so that CI can find its last one and edit it."""

_ICONS: dict[Verdict, str] = {"blocked": "❌", "safe": "✅", "no-changes": "✅"}
_SIGNS = {"create": "+", "update": "!", "replace": "!", "delete": "-"}
_SHORTER = (Limits(100, 25), Limits(), Limits(10, 5, 10), Limits(2, 2, 4))
_UNFOLDED = 10


def comment(plans: Sequence[Plan], everything: bool = False, live: bool = False) -> str:
    """As detailed as fits in one comment, unless everything is asked for."""
    for limits in (Limits(None, None, None, None),) if everything else _SHORTER:
        body = document(*(_plan(plan, limits, len(plans) > 1, live) for plan in plans))
        whole = document(_headline(plans), _overview(plans), body, MARKER)
        if everything or len(whole.encode()) <= MAX_SIZE:
            return whole
    too_long = "The detail is too long for a comment: run `gitopsd plan` for it."
    return document(_headline(plans), _overview(plans), too_long, MARKER)


def failure(found: Sequence[Finding]) -> str:
    return comment([Plan(findings=tuple(found))])


def _headline(plans: Sequence[Plan]) -> str:
    label, detail = words.headline(plans)
    if failed := errors(words.all_findings(plans)):
        tally = words.count(len(failed), "error")
        place = words.place(failed[0])
        at = f" at {code(place)}" if place else ""
        lead = f"{tally}, the first{at}" if len(failed) > 1 else f"{tally}{at}"
        return f"{_icon(plans)} **{label}** by {lead}: {prose(failed[0].message)}"
    return f"{_icon(plans)} **{label}:** {prose(detail)}"


def _icon(plans: Sequence[Plan]) -> str:
    return _ICONS.get(overall(plans), "⚠️")


def _overview(plans: Sequence[Plan]) -> str:
    plans = [plan for plan in plans if plan.cluster]
    if len(plans) < 2:
        return ""
    gravest = sorted(plans, key=lambda one: WORST_FIRST.index(verdict_of(one)))
    shown, rest = words.first(gravest, 100)
    rows = []
    for plan in shown:
        label, detail = words.headline([plan.model_copy(update={"cluster": ""})])
        name, detail = values.cut(plan.cluster, 100), values.cut(detail, 150)
        rows.append((code(name), f"{_icon([plan])} {label}", prose(detail)))
    return document(table(("Cluster", "Verdict", "Why"), rows), f"And {rest:,} more." * bool(rest))


def _plan(plan: Plan, limits: Limits, named: bool, live: bool) -> str:
    held = [change for hold in plan.holds for change in hold.changes]
    waits = [f"{code(wait.object)}: {prose(wait.reason)}" for wait in plan.waits]
    unjudged = live and plan.changes and not (plan.validated or plan.review)
    body = document(
        _titled("Findings", _findings(plan.findings, limits)),
        _titled("Impact on the GPUs", _impact(plan.impact, limits)),
        _titled("Not assessed", _not_assessed(plan.impact, limits)),
        _titled("Also when merged", bullets([*map(prose, words.risks(plan))], limits.objects))
        if plan.review
        else _titled("Held for <code>gitopsd approve</code>", _holds(plan, limits)),
        _titled("Waiting", bullets(waits, limits.rows)),
        _changes("Changes", plan.changes, held, limits),
        _changes("Then changed by their operator", plan.indirect, (), limits),
        "Unvalidated: the API server's dry run has not judged this plan." if unjudged else "",
    )
    return document(f"### {code(plan.cluster)}", body) if named and plan.cluster and body else body


def _titled(title: str, markup: str) -> str:
    return document(f"#### {title}", markup) if markup else ""


def _findings(findings: Sequence[Finding], limits: Limits) -> str:
    items = []
    for found in sorted(findings, key=lambda one: one.severity):
        place = words.place(found) or found.object
        parts = (f"**{found.severity}**", code(place) if place else "", prose(found.message))
        hint = f"<br>Fix: {prose(found.hint)}" if found.hint else ""
        items.append(f"{' '.join(filter(None, parts))} ({code(found.code)}){hint}")
    return bullets(items, limits.objects)


def _impact(impact: Impact, limits: Limits) -> str:
    items = [f"**{prose(reason)}**" for reason in impact.known_reasons[: limits.objects] if reason]
    pace = f", {words.pace(impact)}" if impact.at_once else ""
    for effects, names in words.nodes_by_effects(impact).items():
        nodes = words.count(len(names), "node")
        items.append(f"{nodes} ({effects}){pace}: {codes(names, limits.rows)}")
    for fact in facts(impact.rollout) if impact.rollout else ():
        about = f": {codes(fact.names, limits.rows)}" if fact.names else ""
        items.append(f"Rollout: {prose(fact.text)}{about}")
    if impact.pods:
        pods = [f"{pod.namespace}/{pod.name}" for pod in impact.pods]
        gpus = words.count(sum(pod.gpus for pod in impact.pods), "GPU")
        lost = words.count(len(pods), "running GPU pod")
        items.append(f"{lost} lost, holding {gpus}: {codes(pods, limits.rows)}")
    for verb, sets in words.daemon_sets(impact).items():
        items.append(f"DaemonSets {verb}: {codes(sets, limits.objects)}")
    return bullets(items + [prose(note) for note in impact.notes[: limits.objects]])


def _not_assessed(impact: Impact, limits: Limits) -> str:
    items = []
    for gap in impact.not_assessed:
        place = f"{code(words.place(gap))} " if gap.file else ""
        hint = f"<br>To assess it: {prose(gap.hint)}" if gap.hint else ""
        items.append(f"{place}**{prose(gap.reason)}**{hint}")
    return bullets(items, limits.objects)


def _holds(plan: Plan, limits: Limits) -> str:
    items = []
    for hold in plan.holds:
        objects = codes([str(change.object) for change in hold.changes], limits.rows)
        reasons = [reason for reason in hold.reasons if reason not in plan.impact.reasons]
        window = " (or an open window)" if hold.window else ""
        why = f": {prose(words.listing(reasons, limits.rows))}" if reasons else ""
        items.append(f"{objects}{window}{why}")
    return bullets(items, limits.objects)


def _changes(title: str, changes: Sequence[Change], held: Sequence[Change], limits: Limits) -> str:
    if not changes:
        return ""
    ordered = words.by_weight(changes, held)
    shown, _ = words.first(ordered, limits.objects)
    rows = [row for change in shown for row in _change(change, limits)]
    for action, number, kinds in words.kind_tally(ordered[len(shown) :]):
        rows.append(f"{_SIGNS[action]} {action} {number:,} more: {kinds}")
    summary = f"{title}: {words.change_tally(changes)}"
    return folded(summary, escape.markdown_block(rows, "diff"), len(changes) <= _UNFOLDED)


def _change(change: Change, limits: Limits) -> Iterator[str]:
    healing = " (undoes drift)" if change.healing else ""
    yield f"{_SIGNS[change.action]} {change.action} {change.object}{healing}"
    fields = change.fields if change.action in ("update", "replace") else ()
    shown, rest = words.first(fields, limits.rows)
    for field in shown:
        yield f"    {field.path}:"
        sides = zip("-+", values.pair(field.before, field.after, limits.width), strict=True)
        rows = values.changed_lines(field.before, field.after, limits.width) or [
            sign + value for sign, value in sides if value != values.ABSENT
        ]
        yield from diff_rows(rows, limits.diff_lines, "    ")
    if rest:
        yield f"    … {rest:,} more fields"
    yield from (f"#   {row}" for note in change.notes for row in note.splitlines())
