"""What would change, and what that does to the GPUs."""

from collections.abc import Iterable, Iterator, Sequence

from gitopsd.model.findings import errors
from gitopsd.model.impact import Impact
from gitopsd.model.plan import Change, Hold, Plan
from gitopsd.model.resources import Sync
from gitopsd.model.verdict import Verdict, known_reasons, overall
from gitopsd.report import values, words
from gitopsd.report.limits import Limits
from gitopsd.report.text import rollout
from gitopsd.report.text.changes import changes, waits
from gitopsd.report.text.findings import findings
from gitopsd.report.text.layout import (
    STYLES,
    Line,
    Tone,
    fields,
    heading,
    indented,
    line,
    mark,
    more,
    paragraph,
    sections,
    table,
)

_TONES: dict[Verdict, Tone] = {"blocked": "bad", "safe": "good", "no-changes": "good"}


def plans(several: Sequence[Plan], limits: Limits, live: bool) -> Iterator[Line]:
    """The verdict comes last, where a terminal leaves the eye."""
    label, detail = words.headline(several)
    tone = _TONES.get(overall(several), "warn")
    summary = line((f"{label}: ", f"bold {STYLES[tone]}"), detail, lead=mark(tone))
    return sections(*(_plan(one, limits, live) for one in several), [summary])


def rollback(sync: Sync, plan: Plan, limits: Limits) -> Iterator[Line]:
    """The commits that it undoes, then the plan, or word that there can be none."""
    applied = [commit.id for commit in sync.status.applied]
    ends = (sync.status.revision, plan.commit.id if plan.commit else "")
    start, end = (applied.index(id) if id in applied else 0 for id in ends)
    shown, rest = words.first(sync.status.applied[start:end], limits.rows)
    undone = [
        line(f"{words.short(one.id)} {values.cut(one.subject, limits.width)}") for one in shown
    ]
    known = plan.validated or plan.changes or plan.findings
    return sections(
        titled("Commits that it undoes", [*undone, *more(rest)]),
        plans([plan], limits, live=True) if known else [line(_NO_PLAN, lead=mark("warn"))],
    )


def holds(held: Sequence[Hold], limits: Limits) -> Iterator[Line]:
    """Each with all that a person needs to approve it."""
    return sections(*(_hold(hold, limits) for hold in held))


def hold_summaries(held: Sequence[Hold], limit: int | None, ids: bool = True) -> Iterator[Line]:
    shown, rest = words.first(held, limit)
    for hold in shown:
        objects = words.listing([_held_change(change) for change in hold.changes], limit and 3)
        since = f", first held {words.ago(hold.since)}" if hold.since else ""
        yield line(
            (objects, "bold"), (f"  id {hold.id}{since}" if ids else "", "dim"), lead=mark("warn")
        )
        reasons, others = words.first(hold.reasons, limit and 4)
        yield from indented(row for reason in reasons for row in paragraph(reason))
        yield from indented(more(others, "more reasons"))
    yield from more(rest, "more holds")


def titled(title: str, lines: Iterable[Line]) -> Iterator[Line]:
    if body := list(lines):
        yield heading(title)
        yield from indented(body)


def _plan(plan: Plan, limits: Limits, live: bool) -> Iterator[Line]:
    held = [change for hold in plan.holds for change in hold.changes]
    warnings = [found for found in plan.findings if found.severity == "warning"]
    commit = f" at {words.short(plan.commit.id)} {plan.commit.subject}" if plan.commit else ""
    title = f"Plan for {plan.cluster}" if plan.cluster not in ("", ".") else "Plan"
    unjudged = live and plan.changes and not (plan.validated or errors(plan.findings))
    risks = (row for risk in words.risks(plan) for row in paragraph(risk, lead=mark("warn")))
    return sections(
        titled(title + commit, changes(plan.changes, limits, () if plan.review else held)),
        titled("Then changed by their operator", changes(plan.indirect, limits)),
        titled("Impact on the GPUs", _impact(plan.impact, limits, plan.impact.known_reasons)),
        titled("Not assessed", _not_assessed(plan.impact, limits)),
        titled("Also when merged", risks)
        if plan.review
        else titled("Held for approval", _held(plan, limits)),
        titled("Waiting", waits(plan.waits, limits)),
        findings(warnings, limits.objects),
        [line(_UNVALIDATED, lead=mark("warn"))] if unjudged and not plan.review else [],
    )


_NO_PLAN = (
    "No plan can be shown: that takes access to the repository. "
    "Whatever is disruptive will be held for `gitopsd approve`."
)
_UNVALIDATED = "Unvalidated: the API server's dry run has not judged this plan."


def _held(plan: Plan, limits: Limits) -> Iterator[Line]:
    """Without the reasons that the impact has just given. An id needs a dry run to be right."""
    said = set(plan.impact.reasons)
    unsaid = [
        hold.model_copy(update={"reasons": tuple(r for r in hold.reasons if r not in said)})
        for hold in plan.holds
    ]
    return hold_summaries(unsaid, limits.rows, ids=plan.validated)


def _held_change(change: Change) -> str:
    return f"{'heal' if change.healing else change.action} {change.object}"


def _hold(hold: Hold, limits: Limits) -> Iterator[Line]:
    since = f", first held {words.ago(hold.since)}" if hold.since else ""
    body = sections(
        changes(hold.changes, limits),
        _impact(hold.impact, limits, known_reasons(hold), hold.pod_count),
        titled("Not assessed", _not_assessed(hold.impact, limits)),
    )
    return titled(f"Hold {hold.id}{since}", body)


def _impact(
    impact: Impact, limits: Limits, reasons: Sequence[str], pod_count: int = 0
) -> Iterator[Line]:
    shown, rest = words.first(reasons, limits.objects)
    for reason in shown:
        yield from paragraph(reason, "yellow", lead=mark("warn"))
    yield from more(rest, "more reasons")
    daemon_sets = (
        line(words.listing(names, limits.objects), lead=f"{verb}: ")
        for verb, names in words.daemon_sets(impact).items()
    )
    notes, others = words.first(impact.notes, limits.rows)
    rows = (
        ("Nodes", _nodes(impact, limits)),
        ("Rollout", rollout.plan(impact.rollout, limits)),
        ("Pods lost", _pods(impact, limits, pod_count)),
        ("In flight", _in_flight(impact, limits) if pod_count == len(impact.pods) else ()),
        ("DaemonSets", daemon_sets),
        ("Notes", [*(row for note in notes for row in paragraph(note)), *more(others)]),
    )
    yield from fields(rows, 12)


def _not_assessed(impact: Impact, limits: Limits) -> Iterator[Line]:
    shown, rest = words.first(impact.not_assessed, limits.objects)
    for gap in shown:
        said = ": ".join(filter(None, (words.place(gap), gap.reason)))
        yield from paragraph(said, "yellow", lead=mark("quiet"))
        if gap.hint:
            yield from paragraph(gap.hint, lead=("  to assess it: ", "cyan"))
    yield from more(rest)


def _nodes(impact: Impact, limits: Limits) -> Iterator[Line]:
    number = words.count(len(impact.nodes), "node") if impact.nodes else ""
    if summary := ", ".join(filter(None, (number, words.pace(impact)))):
        yield line(summary)
    for effects, names in words.nodes_by_effects(impact).items():
        yield line((f"{effects}: ", "yellow"), words.listing(names, limits.rows))


def _in_flight(impact: Impact, limits: Limits) -> Iterator[Line]:
    shown, rest = words.first(words.gpu_hours(impact.pods), limits.rows)
    yield from table(
        (row.namespace, f"{row.hours:,.0f} GPU-hours", words.count(row.pods, "pod"))
        for row in shown
    )
    yield from more(rest, "more namespaces")


def _pods(impact: Impact, limits: Limits, pod_count: int) -> Iterator[Line]:
    if not impact.pods:
        return
    if pod_count > len(impact.pods):
        yield line(f"{words.count(pod_count, 'GPU pod')} when last recorded, among them")
    else:
        gpus = words.count(sum(pod.gpus for pod in impact.pods), "GPU")
        yield line(f"{words.count(len(impact.pods), 'running GPU pod')}, holding {gpus}")
    shown, rest = words.first(sorted(impact.pods, key=lambda pod: -pod.gpus), limits.rows)
    yield from table(
        ((f"{pod.namespace}/{pod.name}", "red"), f"on {pod.node}", words.count(pod.gpus, "GPU"))
        for pod in shown
    )
    yield from more(rest)
