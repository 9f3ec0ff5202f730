"""A driver rollout: its plan, its row in `status`, and its own screen."""

from collections.abc import Iterator

from gitopsd.model.resources import Operation, Sync
from gitopsd.model.rollout.state import NodeView, Phase, Rollout, RolloutPlan
from gitopsd.model.views import SyncView
from gitopsd.report import advice, words
from gitopsd.report.limits import Limits
from gitopsd.report.rollout import by_urgency, facts
from gitopsd.report.text.layout import (
    STYLES,
    Line,
    Span,
    Tone,
    line,
    marked,
    more,
    paragraph,
    sections,
    table,
)

_PHASES: dict[Phase, Tone] = {
    "paused": "warn",
    "failed": "bad",
    "rolled-back": "warn",
    "done": "good",
}
_STATES: dict[str, Tone] = {"pending": "quiet", "done": "good", "failed": "bad", "skipped": "warn"}
_SCREENFUL = 30


def plan(rollout: RolloutPlan | None, limits: Limits) -> Iterator[Line]:
    for fact in facts(rollout) if rollout else ():
        yield line(fact.text, f": {words.listing(fact.names, limits.rows)}" if fact.names else "")


def summary(view: SyncView) -> Iterator[Line]:
    """Nothing for a rollout that has ended well and left nothing."""
    rollout = view.sync.status.rollout
    if rollout and not (rollout.clean and (rollout.phase == "done" or advice.at_tip(view))):
        yield from _standing(rollout)


def screen(view: SyncView, limits: Limits) -> Iterator[Line]:
    rollout = view.sync.status.rollout
    if rollout is None:
        hint = "One begins when a driver change is approved, if the Cluster has spec.rollout."
        return iter([line(f"{view.sync.name} has had no rollout. {hint}")])
    when = (
        f"ended {words.ago(rollout.ended)}"
        if rollout.ended
        else f"began {words.ago(rollout.started)}"
    )
    title = line((rollout.change, "bold"), (f"  {words.short(rollout.commit)}, {when}", "dim"))
    unserved = view.holder is None and not rollout.clean
    stale = marked("warn", "no controller runs", ": no node starts, and this may be out of date")
    shown, rest = words.first(by_urgency(rollout), limits.rows and _SCREENFUL)
    rows = table((_row(node, limits) for node in shown), ("NODE", "STATE", "SINCE", ""))
    return sections([title, *_standing(rollout), *[stale] * unserved], [*rows, *more(rest)])


def answer(sync: Sync, operation: Operation) -> Iterator[Line]:
    """What an order did, and where the rollout stands after it."""
    yield marked("good", operation.status.message)
    if sync.status.rollout:
        yield from _standing(sync.status.rollout)


def awaited(sync: Sync, node: str) -> Iterator[Line]:
    nodes = sync.status.rollout.nodes if sync.status.rollout else ()
    return (line((pod, "red")) for each in nodes if each.name == node for pod in each.waiting_for)


def _standing(rollout: Rollout) -> Iterator[Line]:
    yield marked(_PHASES.get(rollout.phase, "busy"), rollout.phase, f": {rollout.message}")
    for sentence in rollout.advice:
        yield from paragraph(sentence, lead="  ")


def _row(node: NodeView, limits: Limits) -> tuple[Span, ...]:
    pods = node.waiting_for and f"waits for {words.listing(node.waiting_for, limits.rows and 3)}"
    return (
        node.name,
        (node.state, STYLES[_STATES.get(node.state, "busy")]),
        words.ago(node.since) if node.since else "",
        "; ".join(filter(None, ("canary" if node.canary else "", pods or "", node.detail))),
    )
