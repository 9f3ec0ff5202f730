"""What each page reads from the cluster. None of them writes."""

from collections.abc import Sequence
from dataclasses import replace

from gitopsd.model.clock import now
from gitopsd.model.findings import Failure, errors
from gitopsd.model.health import HealthState, ObjectHealth
from gitopsd.model.impact import Impact
from gitopsd.model.plan import Drift, Hold
from gitopsd.model.resources import Operation
from gitopsd.model.views import DriftReport, SyncView
from gitopsd.planning.records import whole_hold, whole_operation
from gitopsd.report import json, words
from gitopsd.report.rollout import by_urgency
from gitopsd.web import fleet
from gitopsd.web.paging import matches
from gitopsd.web.responses import Page
from gitopsd.web.timeline import timeline
from gitopsd.web.visits import Visit, not_found

# The overview is asked for every few seconds, and must not read a large inventory each time.
_FEW_OBJECTS = 200
_WORST_FIRST = ("failed", "progressing", "unknown", "healthy")


def all_syncs(visit: Visit) -> Page:
    views = visit.client.views(live=False)
    by_name = sorted(views, key=lambda view: words.natural(view.sync.name))
    return Page("syncs", json.status(views), {"views": by_name})


def overview(visit: Visit) -> Page:
    few = visit.sync.status.objects <= _FEW_OBJECTS
    view = _current_view(visit) if few else visit.view()
    operations = () if visit.wants_json else visit.client.history(visit.sync)
    values = {
        "view": view,
        "objects": _by_urgency(_all_objects(visit, view) if few else view.objects),
        "ailing": _count_ailing(view),
        "operations": operations,
        "done": _named(operations, visit.parameters.get("done")),
    }
    commits = [commit.to_json() for commit in view.sync.status.applied]
    return Page("overview", {**json.sync(view), "commits": commits}, values)


def objects(visit: Visit) -> Page:
    view = _current_view(visit)
    text = visit.parameters.get("q", "").strip()
    owned = _all_objects(visit, view)
    found = _by_urgency([one for one in owned if matches(text, str(one.object))])
    document = {"objects": [one.to_json() for one in found] if visit.wants_json else []}
    drifts = {drift.object.id: drift for drift in view.drifts}
    values = {"view": view, "objects": found, "text": text, "drifts": drifts}
    return Page("objects", document, values)


def holds(visit: Visit) -> Page:
    view = visit.view()
    held = _holds(visit, view)
    nodes = nodes_hit(visit, [hold.impact for hold in held])
    document = {"holds": [hold.to_json() for hold in held] if visit.wants_json else []}
    return Page("holds", document, {"view": view, "holds": held, "nodes": nodes})


def nodes(visit: Visit) -> Page:
    view, asked = visit.view(), visit.parameters
    change, impact = _change(visit, view)
    found = fleet.read(visit.client.fleet(visit.sync), with_jobs=True)
    progress = {node.name: node.state for one in view.objects for node in one.nodes}
    drawn = fleet.tiles(impact, found.nodes, found.pools)
    rows = fleet.rows(drawn, found.jobs or (), None if change else progress)
    matching = [row for row in rows if not asked.get("q") or matches(asked["q"], row.text)]
    shown = [
        row
        for row in matching
        if asked.get("pool", row.tile.pool.name) == row.tile.pool.name
        and asked.get("state", row.state) == row.state
    ]
    values = {
        "view": view,
        "change": change,
        "pools": fleet.grouped(matching),
        "rows": shown,
        "total": len(rows),
        "sees_jobs": found.jobs is not None,
    }
    return Page("fleet", {"nodes": [row.to_json() for row in shown if visit.wants_json]}, values)


def rollout(visit: Visit) -> Page:
    view, text = visit.view(), visit.parameters.get("q", "")
    found = view.sync.status.rollout
    listed = by_urgency(found) if found else []
    shown = [it for it in listed if matches(text, " ".join((it.name, it.state, *it.waiting_for)))]
    return Page("rollout", json.sync(view), {"view": view, "nodes": shown})


def drift(visit: Visit) -> Page:
    (since, start), end = visit.period("24h"), now()
    view = visit.view()
    # A controller records drift as it happens. Without one, only a comparison finds it.
    recorded = DriftReport(visit.sync.name, view.drifts, recorded=True)
    report = recorded if view.holder else visit.client.drift(visit.sync)
    text = visit.parameters.get("q", "").strip()
    found = _searched(report.drifts, text)
    report = replace(report, drifts=sorted(found, key=lambda it: words.natural(str(it.object))))
    episodes = _searched(visit.client.drift_history(visit.sync, start), text)
    values = {
        "view": view,
        "drifts": report.drifts,
        "since": since,
        "text": text,
        "past": [episode for episode in episodes if episode.state in ("healed", "resolved")],
        "lanes": timeline(episodes, start, end),
    }
    past = [json.episode(episode, visit.sync.name) for episode in episodes]
    return Page("drift", {**json.drift([report]), "history": past}, values)


def history(visit: Visit) -> Page:
    operations = visit.client.history(visit.sync)
    values = {"view": visit.view(), "operations": operations}
    whole = map(whole_operation, operations if visit.wants_json else ())
    return Page("history", json.history(whole), values)


def operation(visit: Visit) -> Page:
    found = _named(visit.client.history(visit.sync), visit.path["operation"])
    if found is None:
        raise not_found(f"{visit.sync.name} has no such Operation")
    found = whole_operation(found)
    return Page("operation", json.operation(found), {"view": visit.view(), "operation": found})


def _current_view(visit: Visit) -> SyncView:
    """A controller keeps the record current. Without one, Git and the cluster are asked."""
    view = visit.view()
    return view if view.holder else visit.view(live=True)


def _count_ailing(view: SyncView) -> int:
    if view.objects == view.sync.status.unhealthy:
        return view.sync.status.unhealthy_count
    return sum(one.state != "healthy" for one in view.objects)


def _all_objects(visit: Visit, view: SyncView) -> list[ObjectHealth]:
    """The record names only the unhealthy, and of many only the first."""
    status = view.sync.status
    known = {one.object.id: one for one in view.objects}
    judged = status.health == "healthy" or status.unhealthy
    complete = judged and len(status.unhealthy) >= status.unhealthy_count
    rest: HealthState = "healthy" if complete else "unknown"
    owned = visit.client.owned(visit.sync)
    return [known.get(ref.id) or ObjectHealth(state=rest, object=ref) for ref in owned]


def _holds(visit: Visit, view: SyncView) -> Sequence[Hold]:
    """A controller keeps them current, with the nodes and pods that they hit."""
    recorded = view.sync.status.holds
    plan = None if view.holder else visit.client.preview(visit.sync)
    if plan is None or errors(plan.findings):  # A refused commit leaves the earlier holds.
        return [whole_hold(hold) for hold in recorded]
    commits = {hold.id: hold.commit for hold in recorded}
    return [hold.model_copy(update={"commit": commits.get(hold.id)}) for hold in plan.holds]


def _change(visit: Visit, view: SyncView) -> tuple[str, Impact]:
    """The change whose effect the Fleet page is asked to show, if any."""
    if id := visit.parameters.get("hold"):
        hold = next((hold for hold in _holds(visit, view) if hold.id == id), None)
        if hold is None:
            raise not_found(f"{visit.sync.name} has no such hold any more")
        return f"hold {id}", hold.impact
    if commit := visit.parameters.get("to"):
        return f"a rollback to {words.short(commit)}", visit.client.rollback_plan(
            visit.sync, commit
        ).impact
    if visit.parameters.get("sync"):
        return "a sync", visit.client.preview(visit.sync).impact
    return "", Impact()


def nodes_hit(visit: Visit, impacts: Sequence[Impact]) -> fleet.Fleet:
    if visit.wants_json or not any(impact.nodes or impact.later for impact in impacts):
        return fleet.Fleet()
    try:
        return fleet.read(visit.client.fleet(visit.sync), with_jobs=False)
    except Failure:  # The picture then has only the nodes that are hit.
        return fleet.Fleet()


def _searched(drifts: Sequence[Drift], search: str) -> list[Drift]:
    def text(drift: Drift) -> str:
        return " ".join((str(drift.object), *(f"{f.path} {f.manager}" for f in drift.fields)))

    return [drift for drift in drifts if matches(search, text(drift))]


def _named(operations: Sequence[Operation], name: str | None) -> Operation | None:
    return next((one for one in operations if one.metadata.name == name), None)


def _by_urgency(found: Sequence[ObjectHealth]) -> list[ObjectHealth]:
    return sorted(
        found, key=lambda one: (_WORST_FIRST.index(one.state), words.natural(str(one.object)))
    )
