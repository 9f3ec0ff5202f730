"""Compares an object that another program writes, to which gitopsd at most adds an overlay."""

from dataclasses import replace

from gitopsd.cluster.errors import ApiError
from gitopsd.model.fields.managed import managers
from gitopsd.model.fields.paths import dig, format_path
from gitopsd.model.objects import (
    FIELD_MANAGER,
    OVERLAY_MANAGER,
    SYNC_LABEL,
    SYNC_NAMESPACE_LABEL,
    ObjectId,
    ObjectRef,
    labels_of,
)
from gitopsd.model.ownership import Owner
from gitopsd.model.plan import Drift, FieldChange
from gitopsd.model.record import Json
from gitopsd.planning.drift import drift_fields, writer_of
from gitopsd.planning.errors import ErrorKind
from gitopsd.planning.fields.diff import Difference, differences, field_changes
from gitopsd.planning.inventory import Entry
from gitopsd.planning.situations import DiffKey, ObjectDiff
from gitopsd.planning.steps import Overlay, RecordOnly
from gitopsd.planning.wanted import Wanted
from gitopsd.reconcile.compare.api_errors import classify_error, classify_unplaced
from gitopsd.reconcile.compare.context import CompareContext, read_of
from gitopsd.reconcile.inputs.desired import Baseline

_NEVER_FORCED = "Overrides are never forced: remove the field by hand, and the override takes it."


def diff_external(context: CompareContext, key: DiffKey) -> ObjectDiff:
    wanted, live = key.wanted, context.operator_resources.get(key.id)
    entry = key.entry if key.entry and key.entry.role == "watched" else None
    if key.leaves and entry:
        return _release(context, key, entry, live)
    diff = ObjectDiff(judged=False)
    if entry and (baseline := context.desired_states.baseline(key.id, entry)):
        diff = _drift(context, entry, baseline, live, wanted)
    if wanted is None or (entry and entry.wanted == wanted.digest):
        return diff
    try:
        return replace(diff, change=_change(context, wanted, live, key.wait), wait=key.wait)
    except ApiError as refusal:
        error = classify_error(refusal, wanted)
        if refusal.status == 409:  # Another manager owns the field, and will go on owning it.
            error = replace(error, kind=ErrorKind.FORBIDDEN).with_hint(_NEVER_FORCED)
        return replace(diff, error=error, recheck=True)


def _change(
    context: CompareContext, wanted: Wanted, live: Json | None, wait: str
) -> Overlay | RecordOnly:
    body = wanted.desired.body
    expected = RecordOnly(
        action="update" if live else "create",
        id=wanted.id,
        api_version=wanted.api_version,
        entry=context.next_entry(wanted),
        after=live | {"spec": body.get("spec")} if live else body,
        fields=field_changes(wanted.id, _in_spec(live, wanted) if live else ()),
    )
    if live is None or wait:
        return expected
    step = _overlay(context, expected.entry, wanted, live)
    step = step and replace(step, after=expected.after)
    if context.owner and Owner.of(live) == context.owner:
        return _handed_over(step or expected, wanted, live)
    return step or expected


def _drift(
    context: CompareContext,
    entry: Entry,
    baseline: Baseline,
    live: Json | None,
    tip: Wanted | None,
) -> ObjectDiff:
    wanted = baseline.wanted
    ref = ObjectRef.to(wanted.id, entry.api_version)
    note = f"{wanted.desired.writer} writes this object, and restores it at its next upgrade."
    if live is None:
        if entry.live:
            return ObjectDiff(drift=Drift(object=ref, deleted=True, note=note))
        waits = wanted.desired.overlay is not None
        return ObjectDiff(wait=f"{wanted.desired.writer} has not created it yet" if waits else "")
    found = _in_spec(live, wanted)
    if not found:
        return ObjectDiff(entry=entry._replace(live=context.digest(live)))
    entries = managers(live)

    def is_drift(difference: Difference) -> bool:
        """Its writer may lag behind Git, or be ahead; only a third party makes drift."""
        if tip and dig(tip.desired.body, *difference.path) == difference.before:
            return False
        writer = writer_of(difference, entries)
        if writer is None:
            return bool(entry.live)
        return writer.name not in (wanted.desired.writer, OVERLAY_MANAGER)

    drifted = list(filter(is_drift, found))
    try:
        step = _overlay(context, entry, wanted, live)
    except ApiError as refusal:
        if refusal.status != 409:
            raise
        step, note = None, _NEVER_FORCED
    if not drifted:
        return ObjectDiff(change=step)
    fields = drift_fields(drifted, live, wanted, baseline.commit)
    drift = Drift(object=ref, fields=fields, note="" if step else note)
    return ObjectDiff(drift=drift, healing=step and replace(step, healing=True))


def _release(context: CompareContext, key: DiffKey, entry: Entry, live: Json | None) -> ObjectDiff:
    try:
        step = _overlay(context, entry, None, live) if live else None
    except ApiError as refusal:
        error = classify_unplaced(refusal, ObjectRef.to(key.id, entry.api_version))
        return ObjectDiff(error=error, recheck=True)
    return ObjectDiff(change=step, forget=step is None)


def _overlay(
    context: CompareContext, entry: Entry, wanted: Wanted | None, live: Json
) -> Overlay | None:
    """Applying nothing under the overlay's manager releases the fields that it had."""
    overlay = wanted.desired.overlay if wanted else None
    if overlay is None and all(manager.name != OVERLAY_MANAGER for manager in managers(live)):
        return None
    id, manifest = ObjectId.of(live), _manifest(overlay, live)
    after = context.dry_runner.overlay(live, manifest)
    if not (found := differences(live, after)):
        return None
    return Overlay(
        id=id,
        api_version=entry.api_version,
        entry=entry,
        wanted=wanted,
        read=read_of(live),
        manifest=manifest,
        after=after,
        fields=field_changes(id, found),
    )


def _manifest(overlay: Json | None, live: Json) -> Json:
    empty = {key: live[key] for key in ("apiVersion", "kind")}
    # With the UID, an apply cannot create what its writer has deleted.
    identity = {
        key: v for key, v in live["metadata"].items() if key in ("name", "namespace", "uid")
    }
    return (overlay or empty) | {"metadata": identity}


def _handed_over(step: Overlay | RecordOnly, wanted: Wanted, live: Json) -> Overlay:
    """Our fields become the writer's, so that they stay until its next apply decides on them."""
    desired = wanted.desired
    names = [(manager.name, manager.operation) for manager in managers(live)]
    labels = [key for key in (SYNC_LABEL, SYNC_NAMESPACE_LABEL) if key in labels_of(live)]
    patch: list[Json] = [
        {"op": "remove", "path": f"/metadata/labels/{key.replace('/', '~1')}"} for key in labels
    ]
    # From the end, so that no removal moves an index that is still to come.
    for index, (name, operation) in reversed(list(enumerate(names))):
        entry = f"/metadata/managedFields/{index}"
        if operation == "Apply" and name in (FIELD_MANAGER, desired.writer):
            patch.append({"op": "test", "path": f"{entry}/manager", "value": name})
            renamed = {"op": "replace", "path": f"{entry}/manager", "value": desired.writer}
            patch.append(renamed if name == FIELD_MANAGER else {"op": "remove", "path": entry})
    unlabelled = (
        FieldChange(path=format_path(("metadata", "labels", key)), before=labels_of(live)[key])
        for key in labels
    )
    return Overlay(
        id=step.id,
        api_version=step.api_version,
        entry=step.entry,
        wanted=wanted,
        read=read_of(live),
        manifest=_manifest(desired.overlay, live),
        handover=tuple(patch),
        after=step.after,
        fields=(*step.fields, *unlabelled),
    )


def _in_spec(live: Json, wanted: Wanted) -> list[Difference]:
    expected = live | {"spec": wanted.desired.body.get("spec")}
    return differences(live, expected, wanted.ignored)
