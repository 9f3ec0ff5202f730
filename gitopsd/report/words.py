"""Phrases that the terminal, Markdown and the web page share."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from gitopsd.model.clock import format_duration, now
from gitopsd.model.findings import Finding
from gitopsd.model.impact import Effect, Impact, LostPod, NotAssessed
from gitopsd.model.plan import (
    UNREACHED,
    UNREAD_CHANGE,
    Action,
    Change,
    Drift,
    DriftField,
    DriftRound,
    Plan,
)
from gitopsd.model.verdict import Verdict, known_reasons, overall, verdict_of

if TYPE_CHECKING:
    from gitopsd.model.resources import AppliedCommit, Control, Promotion, Request

_Item = TypeVar("_Item")

EFFECTS: dict[Effect, str] = {
    "cordon": "cordoned",
    "evict-gpu-pods": "emptied of GPU pods",
    "restart-driver": "driver restarted",
    "reboot": "rebooted",
    "remove-driver": "driver removed",
    "withdraw-gpus": "GPUs withdrawn",
}
_WORST_FIRST: dict[Effect, str] = {
    "remove-driver": "removes the driver from",
    "reboot": "reboots",
    "restart-driver": "restarts the driver on",
    "withdraw-gpus": "withdraws the GPUs of",
    "evict-gpu-pods": "evicts the GPU pods of",
    "cordon": "cordons",
}
VERDICTS: dict[Verdict, str] = {
    "blocked": "Blocked",
    "disruptive": "Disruptive",
    "needs-approval": "Needs approval",
    "not-assessed": "Not assessed",
    "incomplete": "Incomplete",
    "safe": "No GPU disruption",
    "no-changes": "No changes",
}
DONE: dict[Action, str] = {
    "create": "created",
    "update": "updated",
    "replace": "replaced",
    "delete": "deleted",
}


_HOUR = timedelta(hours=1)
_OPENING_WORDS = {
    *("a", "an", "the", "it", "its", "this", "that", "there", "no", "nothing", "you", "cannot"),
    *("held", "since", "open", "acknowledged", "healed", "resolved"),
}


class InFlight(NamedTuple):
    namespace: str
    pods: int
    gpus: int
    hours: float
    """Each pod's GPUs times its age."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first(items: Sequence[_Item], limit: int | None) -> tuple[Sequence[_Item], int]:
    """At most `limit` items, and how many are left out. None means all."""
    shown = items[:limit]
    return shown, len(items) - len(shown)


def listing(names: Sequence[str], limit: int | None) -> str:
    shown, rest = first(names, limit)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")


def short(commit: str) -> str:
    return commit[:7]


def sentence(text: str) -> str:
    """A first word that may be the name of something keeps its case."""
    plain = text.partition(" ")[0].removesuffix(",") in _OPENING_WORDS
    return (text[:1].upper() + text[1:] if plain else text).rstrip(".") + "."


def gpu_hours(pods: Iterable[LostPod]) -> list[InFlight]:
    """What stopping these pods would throw away, by namespace, the most first."""
    moment = now()
    by_namespace = defaultdict(list)
    for pod in pods:
        by_namespace[pod.namespace].append(pod)
    rows = (
        InFlight(
            namespace,
            len(own),
            sum(pod.gpus for pod in own),
            sum(pod.gpus * ((moment - (pod.created or moment)) / _HOUR) for pod in own),
        )
        for namespace, own in by_namespace.items()
    )
    return sorted(rows, key=lambda row: (-round(row.hours), -row.gpus, row.namespace))


def natural(name: str) -> list[str]:
    """A sort key by which gpu-2 comes before gpu-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def ago(moment: datetime | None) -> str:
    return f"{format_duration(now() - moment)} ago" if moment else "never"


def stamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def ahead(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC (in {format_duration(moment - now())})"


def control(pause: Control) -> str:
    """Who, since and until when, and why."""
    until = ahead(pause.until) if pause.until else "resumed"
    return f"by {pause.by} {ago(pause.since)}, until {until}: {pause.reason}"


def promotion(waiting: Promotion) -> str:
    until = f", so until {ahead(waiting.until)}" if waiting.until else ""
    return f"{short(waiting.commit)} waits for {waiting.sync}: {waiting.reason}{until}"


def lasting(request: Request) -> str:
    """What a request does to the end of a suspension or ack."""
    if request.extend:
        return f"extended by {request.duration}" if request.duration else "extended until resumed"
    return "ended" if request.end else f"for {request.duration}" if request.duration else ""


def extent(commit: AppliedCommit) -> str:
    """How much of a commit reached the cluster."""
    if commit.unapplied:
        return "partly applied" if commit.writes else "held back"
    return "changed nothing" if commit.writes == 0 else "applied"


def place(found: Finding | DriftField | NotAssessed) -> str:
    return ":".join(str(part) for part in (found.file, found.line) if part)


def wanted_by(field: DriftField) -> str:
    commit = field.commit and f"commit {short(field.commit)}"
    return ", ".join(filter(None, (place(field), commit)))


def episode(drift: Drift) -> str:
    """When it was seen, how often, and when it ended."""
    parts = [f"since {stamp(drift.first_seen)}"] if drift.first_seen else []
    if drift.count > 1:
        last = f", last {ago(drift.last_seen)}" if drift.last_seen else ""
        parts.append(f"seen {drift.count:,} times{last}")
    if drift.ended and drift.first_seen:
        parts.append(f"ended after {format_duration(drift.ended - drift.first_seen)}")
    return ", ".join(parts)


def edit_round(past: DriftRound) -> str:
    when = f" at {stamp(past.seen)}" if past.seen else ""
    return f"{'deleted' if past.deleted else 'edited'}{when}{' and healed' if past.healed else ''}"


def no_drift(recorded: bool, filtered: bool) -> str:
    return "No drift matches" if filtered else "No drift recorded" if recorded else "No drift"


def drift_tally(drifts: Sequence[Drift], history: bool) -> str:
    states = Counter(drift.state for drift in drifts)
    by_state = ", ".join(f"{number:,} {state}" for state, number in states.items())
    if history:
        return f"{count(len(drifts), 'episode')} of drift: {by_state}"
    return f"{count(len(drifts), 'object')} drifted: {by_state}"


def finding_tally(findings: Sequence[Finding]) -> str:
    severities = Counter(found.severity for found in findings)
    return ", ".join(count(severities[level], level) for level in sorted(severities))


def change_tally(changes: Iterable[Change], done: bool = False) -> str:
    actions = Counter(change.action for change in changes)
    return ", ".join(
        f"{actions[action]:,} {past if done else f'to {action}'}"
        for action, past in DONE.items()
        if actions[action]
    )


def kind_tally(changes: Iterable[Change]) -> list[tuple[Action, int, str]]:
    """For each action: how many objects, and of which kinds."""
    kinds: dict[Action, Counter[str]] = defaultdict(Counter)
    for change in changes:
        kinds[change.action][change.object.kind] += 1
    return [
        (action, seen.total(), listing([f"{n:,} {kind}" for kind, n in seen.most_common()], 8))
        for action, seen in kinds.items()
    ]


def nodes_by_effects(impact: Impact) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    for node in sorted(impact.nodes, key=lambda node: natural(node.name)):
        effects = ", ".join(word for effect, word in EFFECTS.items() if effect in node.effects)
        groups[effects].append(node.name)
    return groups


def pace(impact: Impact) -> str:
    if not impact.at_once:
        return ""
    if impact.at_once >= len(impact.nodes) > 1:
        return "all at once"
    return f"{impact.at_once:,} at a time"


def daemon_sets(impact: Impact) -> dict[str, Sequence[str]]:
    sets = impact.daemon_sets
    groups = {"created": sets.created, "rolled": sets.rolled, "deleted": sets.deleted}
    return {verb: names for verb, names in groups.items() if names}


def damage(impacts: Sequence[Impact]) -> str:
    """The worst that happens to nodes and pods; empty where none is known to be hit."""
    hits = Counter(effect for one in impacts for node in one.nodes for effect in node.effects)
    worst = next((effect for effect in _WORST_FIRST if hits[effect]), None)
    pods = sum(len(one.pods) for one in impacts)
    parts = [f"{_WORST_FIRST[worst]} {count(hits[worst], 'node')}"] if worst else []
    if jobs := sum(one.rollout.job_count for one in impacts if one.rollout):
        parts.append(f"waits for {count(jobs, 'job')}")
    if moved := sum(one.rollout.moved_count for one in impacts if one.rollout):
        parts.append(f"moves {count(moved, 'pod')}")
    return " and ".join(parts + ([f"stops {count(pods, 'GPU pod')}"] if pods else []))


def differs(plan: Plan) -> bool:
    return bool(
        plan.changes or plan.indirect or plan.holds or plan.waits or plan.impact.not_assessed
    )


def all_findings(plans: Sequence[Plan]) -> list[Finding]:
    """One in a layer that clusters share is in the plan of each, and counts once."""
    return list(dict.fromkeys(found for plan in plans for found in plan.findings))


def headline(plans: Sequence[Plan]) -> tuple[str, str]:
    """The verdict in a word or two, and the sentence that backs it."""
    verdict, findings = overall(plans), all_findings(plans)
    review = any(plan.review for plan in plans)
    if verdict == "blocked":
        so = " to fix before it is merged" if review else ", so nothing of it would be applied"
        return VERDICTS[verdict], f"{finding_tally(findings)}{so}."
    changed = [plan for plan in plans if differs(plan)]
    tally = _tally(changed)
    if tally and verdict in ("incomplete", "safe"):
        tally += _where(changed) + (" when merged" if review else "")
    gaps = {gap for plan in plans for gap in plan.impact.not_assessed}
    sentences = (
        _cause(verdict, [plan for plan in plans if verdict_of(plan) == verdict], review),
        tally,
        f"{count(len(gaps), 'effect')} not assessed" if gaps and verdict != "not-assessed" else "",
        finding_tally(findings) if verdict != "incomplete" else "",
    )
    return VERDICTS[verdict], " ".join(f"{one}." for one in sentences if one)


def _cause(verdict: Verdict, plans: Sequence[Plan], review: bool) -> str:
    """Why these plans have that verdict."""
    where, impacts = _where(plans), [plan.impact for plan in plans]
    when = f"when merged{where}" if review else where
    match verdict:
        case "disruptive" if hit := damage(impacts):
            return f"{hit}{where}{' when merged' if review else ', once approved'}"
        case "disruptive":
            return _gist([reason for one in impacts for reason in one.known_reasons], when)
        case "needs-approval":
            held = (hold for plan in plans for hold in plan.holds)
            return _gist([reason for hold in held for reason in known_reasons(hold)], when)
        case "not-assessed":
            return _gist([gap.reason for one in impacts for gap in one.not_assessed], where)
        case "incomplete":
            unreached, unread = (
                [one.file or "" for one in all_findings(plans) if one.code == code]
                for code in (UNREACHED, UNREAD_CHANGE)
            )
            who = "no Cluster reads" if unreached else "gitopsd cannot read"
            return f"{who} {listing(unreached or unread, 2)}, which changed"
        case "no-changes":
            return "nothing differs"
        case _:
            return ""


def risks(plan: Plan) -> list[str]:
    """What a Sync would hold the plan for, besides its impact on the GPUs."""
    reasons = dict.fromkeys(reason for hold in plan.holds for reason in hold.reasons)
    return [reason for reason in reasons if reason not in plan.impact.reasons]


def _tally(plans: Sequence[Plan]) -> str:
    indirect = sum(len(plan.indirect) for plan in plans)
    waits = sum(len(plan.waits) for plan in plans)
    parts = (
        change_tally(change for plan in plans for change in plan.changes),
        f"{indirect:,} changed in turn" if indirect else "",
        f"{waits:,} waiting" if waits else "",
    )
    return ", ".join(filter(None, parts))


def _gist(reasons: Sequence[str], where: str) -> str:
    """A reason is a whole clause, which nothing can follow."""
    shown, rest = first(list(dict.fromkeys(reasons)), 1)
    more = f" (and {count(rest, 'more reason')})" if rest else ""
    return ", ".join(filter(None, (where.strip(), "".join(shown).rstrip(".")))) + more


def _where(plans: Sequence[Plan]) -> str:
    names = [plan.cluster for plan in plans if plan.cluster]
    return f" in {listing(names, 3)}" if names else ""


def by_weight(changes: Sequence[Change], held: Iterable[Change] = ()) -> list[Change]:
    """What a reviewer must not miss comes first, so a shortened list keeps it."""
    waiting = {change.object.id for change in held}
    order = ("delete", "replace", "update", "create")
    return sorted(changes, key=lambda one: (one.object.id not in waiting, order.index(one.action)))
