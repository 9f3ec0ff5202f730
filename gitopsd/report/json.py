"""Results as JSON. Keys may be added here, but none is ever renamed or removed."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime

from gitopsd.model.findings import Finding
from gitopsd.model.impact import combined
from gitopsd.model.objects import ObjectRef
from gitopsd.model.plan import Drift, Hold, Plan
from gitopsd.model.record import Json, Record
from gitopsd.model.resources import Operation
from gitopsd.model.verdict import overall, verdict_of
from gitopsd.model.views import DriftReport, DriftReview, SyncView
from gitopsd.report import advice, escape, review, rollout

_INTERNAL = {"sync_uid", "digest"}


def dumps(document: Json, indent: int | None = 2) -> str:
    return escape.in_quotes(json.dumps(document, indent=indent, ensure_ascii=False))


def findings(found: Iterable[Finding]) -> Json:
    """What `validate` prints, and what any command prints when it fails."""
    return {"findings": _each(found)}


def objects(bodies: Iterable[Json]) -> Json:
    return {"apiVersion": "v1", "kind": "List", "items": list(bodies)}


def installed(written: Iterable[tuple[ObjectRef, str]]) -> Json:
    return {"objects": [{"object": made.to_json(), "outcome": how} for made, how in written]}


def adopted(files: Iterable[str], skipped: Iterable[Finding]) -> Json:
    return {"edits": [{"file": file} for file in files], **findings(skipped)}


def plan(one: Plan) -> Json:
    return {"verdict": verdict_of(one), **one.to_json(), "holds": holds(one.holds)}


def plans(several: Sequence[Plan]) -> Json:
    """The shape of one plan, combined over all clusters, and each on its own under `clusters`."""
    clusters = [plan(one) for one in several]
    if len(clusters) == 1:
        return {**clusters[0], "clusters": clusters}
    rows = {
        key: [{**row, "cluster": one["cluster"]} for one in clusters for row in one[key]]
        for key in ("findings", "changes", "indirect", "holds", "waits", "drifts")
    }
    impact = combined(one.impact for one in several).to_json()
    # Nodes of different clusters may share a name.
    for key in ("nodes", "pods", "notAssessed"):
        impact[key] = [
            {**row, "cluster": one["cluster"]} for one in clusters for row in one["impact"][key]
        ]
    whole = {"verdict": overall(several), "impact": impact, "clusters": clusters}
    return {**plan(Plan(review=any(one.review for one in several))), **rows, **whole}


def holds(held: Iterable[Hold]) -> list[Json]:
    """One row for each held object. Rows with one id are released together."""
    return [
        {
            "id": hold.id,
            "object": change.object.to_json(),
            "reasons": list(hold.reasons),
            "action": change.action,
            "healing": change.healing,
            "window": hold.window,
            "since": _time(hold.since),
        }
        for hold in held
        for change in hold.changes
    ]


def drift(reports: Sequence[DriftReport]) -> Json:
    """Drift as it is now, or recorded episodes, of one Sync or several."""
    return {
        "drifts": [episode(one, report.sync) for report in reports for one in report.drifts],
        "recorded": any(report.recorded for report in reports),
    }


def drift_review(
    rows: Sequence[review.Row], reviews: Sequence[DriftReview], *, history: bool = False
) -> Json:
    """As `drift`, with its rows and the Syncs that could not be compared."""
    reports = [
        DriftReport(it.sync.name, [*it.ongoing, *(it.ended if history else ())], it.recorded)
        for it in reviews
    ]
    unread = [{"sync": it.sync.name, "reason": it.problem} for it in reviews if it.problem]
    return {**drift(reports), "rows": [review.to_json(row) for row in rows], "notCompared": unread}


def episode(one: Drift, sync: str) -> Json:
    return {**one.model_dump(mode="json", by_alias=True, exclude=_INTERNAL), "sync": sync}


def status(views: Iterable[SyncView]) -> Json:
    return {"syncs": [sync(view) for view in views]}


def sync(view: SyncView) -> Json:
    spec, state = view.sync.spec, view.sync.status
    suspension = advice.in_force(state.suspension)
    return {
        "name": view.sync.name,
        "ready": state.ready,
        "health": view.health,
        "revision": state.revision,
        "suspended": suspension is not None,
        "holds": holds(state.holds),
        "namespace": view.sync.metadata.namespace,
        "source": {"url": spec.source.url, "ref": spec.source.ref, "path": spec.source.path},
        "policy": spec.policy,
        "tip": _optional(view.tip or state.fetched),
        "atTip": advice.at_tip(view),
        "suspension": _optional(suspension),
        "pinned": state.pin is not None,
        "pin": _optional(state.pin),
        "promotion": _optional(state.promotion),
        "promoted": _optional(state.promoted),
        "acks": _each(advice.acks(view.sync)),
        "conditions": _each(state.conditions),
        "findings": _each(state.findings),
        "sourceError": _optional(state.source_error),
        "waits": _each(state.waits),
        "pending": state.pending,
        "objects": state.objects,
        "unhealthy": _each(one for one in view.objects if one.state != "healthy"),
        "drifts": [episode(one, view.sync.name) for one in view.drifts],
        "holder": view.holder,
        "fetchedAt": _time(view.fetched_at),
        "observedAt": _time(view.observed_at),
        "nextWindow": _time(view.next_window),
        "rollout": rollout.to_json(state.rollout),
        "nextCommand": advice.next_command(view),
    }


def history(operations: Iterable[Operation]) -> Json:
    return {"operations": [operation(one) for one in operations]}


def operation(one: Operation) -> Json:
    """A row of `history`, and what `sync`, `approve` and the other actions print."""
    spec, state = one.spec, one.status
    return {
        "action": spec.action,
        "by": spec.by,
        "reason": spec.reason,
        "revision": state.revision,
        "outcome": state.outcome,
        "time": _time(state.started or one.metadata.creation_timestamp),
        "changes": _each(state.changes),
        "changeCount": max(state.change_count, len(state.changes)),
        "name": one.metadata.name,
        "sync": spec.sync,
        "automatic": spec.automatic,
        "object": _optional(spec.object),
        "duration": spec.duration,
        "node": spec.node,
        "end": spec.end,
        "extend": spec.extend,
        "only": _each(spec.only),
        "commit": _optional(state.commit),
        "message": state.message,
        "finished": _time(state.finished),
        "holds": holds(state.holds),
        "waits": _each(state.waits),
        "findings": _each(state.findings),
    }


def _each(records: Iterable[Record]) -> list[Json]:
    return [record.to_json() for record in records]


def _optional(record: Record | None) -> Json | None:
    return record.to_json() if record else None


def _time(moment: datetime | None) -> str | None:
    return moment.isoformat().replace("+00:00", "Z") if moment else None
