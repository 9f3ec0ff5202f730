"""What each page reads from the cluster. None of them writes."""

from collections.abc import Sequence

from gitopsd.model.clock import now, parse_duration
from gitopsd.model.findings import Failure
from gitopsd.model.fleet import Node
from gitopsd.model.health import ObjectHealth
from gitopsd.model.impact import Impact
from gitopsd.model.live import Unreadable
from gitopsd.model.plan import Plan
from gitopsd.model.resources import Operation
from gitopsd.model.views import DriftReport
from gitopsd.report import json
from gitopsd.web.responses import Page
from gitopsd.web.timeline import timeline
from gitopsd.web.visits import Visit, bad_request, not_found

# The overview is asked for every few seconds, and must not list a large Sync each time.
_LIVE_OBJECTS = 200
_WORST_FIRST = ("failed", "progressing", "unknown", "healthy")


def all_syncs(visit: Visit) -> Page:
    views = visit.client.views(live=False)
    return Page("syncs", json.status(views), {"views": views})


def overview(visit: Visit) -> Page:
    view = visit.view(live=visit.sync.status.objects <= _LIVE_OBJECTS)
    operations = () if visit.wants_json else visit.client.history(visit.sync)
    values = {
        "view": view,
        "objects": _by_urgency(view.objects),
        "operations": operations,
        "done": _named(operations, visit.parameters.get("done")),
    }
    commits = [commit.to_json() for commit in view.sync.status.applied]
    return Page("overview", {**json.sync(view), "commits": commits}, values)


def objects(visit: Visit) -> Page:
    view = visit.view(live=True)
    text = visit.parameters.get("q", "").strip()
    found = _by_urgency([one for one in view.objects if text.lower() in str(one.object).lower()])
    document = {"objects": [one.to_json() for one in found] if visit.wants_json else []}
    return Page("objects", document, {"view": view, "objects": found, "text": text})


def holds(visit: Visit) -> Page:
    view = visit.view()
    nothing_held = view.holder is not None and not view.sync.status.holds
    plan = Plan() if nothing_held else visit.client.preview(visit.sync)
    nodes = _fleet(visit, [hold.impact for hold in plan.holds])
    values = {"view": view, "holds": plan.holds, "commit": plan.commit, "nodes": nodes}
    return Page("holds", {"holds": [hold.to_json() for hold in plan.holds]}, values)


def drift(visit: Visit) -> Page:
    since, end = visit.parameters.get("since", "24h"), now()
    try:
        start = end - parse_duration(since)
    except ValueError as error:
        raise bad_request(f"since: {error}", "Correct it in the address.") from None
    view = visit.view()
    # A controller records drift as it happens. Without one, only a comparison finds it.
    recorded = DriftReport(visit.sync.name, view.drifts, recorded=True)
    report = recorded if view.holder else visit.client.drift(visit.sync)
    episodes = visit.client.drift_history(visit.sync, start)
    values = {
        "view": view,
        "drifts": report.drifts,
        "since": since,
        "past": [episode for episode in episodes if episode.state in ("healed", "resolved")],
        "lanes": timeline(episodes, start, end),
    }
    past = [json.episode(episode, visit.sync.name) for episode in episodes]
    return Page("drift", {**json.drift([report]), "history": past}, values)


def history(visit: Visit) -> Page:
    operations = visit.client.history(visit.sync)
    values = {"view": visit.view(), "operations": operations}
    return Page("history", json.history(operations), values)


def operation(visit: Visit) -> Page:
    found = _named(visit.client.history(visit.sync), visit.path["operation"])
    if found is None:
        raise not_found(f"{visit.sync.name} has no such Operation")
    return Page("operation", json.operation(found), {"view": visit.view(), "operation": found})


def sync_plan(visit: Visit) -> Page:
    return _plan_page("sync", visit, visit.client.preview(visit.sync))


def rollback_plan(visit: Visit) -> Page:
    plan = visit.client.rollback_plan(visit.sync, visit.parameters.get("to") or None)
    return _plan_page("rollback", visit, plan)


def form(template: str, visit: Visit) -> Page:
    view = visit.view()
    values = {"view": view, "object": visit.parameters.get("object", "")}
    return Page(template, json.sync(view), values)


def _plan_page(template: str, visit: Visit, plan: Plan) -> Page:
    values = {"view": visit.view(), "plan": plan, "nodes": _fleet(visit, [plan.impact])}
    return Page(template, json.plan(plan), values)


def _fleet(visit: Visit, impacts: Sequence[Impact]) -> Sequence[Node]:
    """Empty where the Nodes cannot be read; the picture then has only those that are hit."""
    if visit.wants_json or not any(impact.nodes for impact in impacts):
        return ()
    try:
        return visit.client.fleet(visit.sync).nodes
    except (Unreadable, Failure):
        return ()


def _named(operations: Sequence[Operation], name: str | None) -> Operation | None:
    return next((one for one in operations if one.metadata.name == name), None)


def _by_urgency(found: Sequence[ObjectHealth]) -> list[ObjectHealth]:
    return sorted(found, key=lambda one: (_WORST_FIRST.index(one.state), str(one.object)))
