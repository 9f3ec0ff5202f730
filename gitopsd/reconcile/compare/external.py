"""An object that another program writes, and to which gitopsd at most adds an overlay."""

from dataclasses import replace

from gitopsd.cluster.errors import ApiError
from gitopsd.model.desired import Desired
from gitopsd.model.managed import managers
from gitopsd.model.objects import (
    FIELD_MANAGER,
    OVERLAY_MANAGER,
    SYNC_LABEL,
    SYNC_NAMESPACE_LABEL,
    ObjectRef,
    labels_of,
)
from gitopsd.model.ownership import Owner
from gitopsd.model.paths import dig, format_path
from gitopsd.model.plan import Drift, FieldChange
from gitopsd.model.record import Json
from gitopsd.planning.diff import Difference, differences, field_changes
from gitopsd.planning.drift import drift_fields, writer_of
from gitopsd.planning.inventory import Entry, Revision
from gitopsd.planning.rewrite import assumed
from gitopsd.planning.steps import ObjectDiff, Step
from gitopsd.planning.wanted import Wanted
from gitopsd.reconcile.compare.api_errors import explain, explain_unplaced
from gitopsd.reconcile.compare.context import CompareContext, DiffKey, read_of
from gitopsd.reconcile.inputs.desired import Baseline

_NEVER_FORCED = "Overrides are never forced: remove the field by hand, and the override takes it."


def diff_external(
    comparison: CompareContext, case: DiffKey, live: Json | None, revision: Revision
) -> ObjectDiff:
    wanted = case.wanted
    entry = case.entry if case.entry and case.entry.role == "watched" else None
    if case.leaves and entry:
        return _release(comparison, case, entry, live)
    baseline = comparison.goals.baseline(case.id, entry) if entry else None
    verdict = ObjectDiff(judged=False)
    if entry and baseline:
        verdict = _drift(comparison, entry, baseline, live, wanted)
    if wanted is None or (entry and entry.wanted == wanted.digest):
        return verdict
    next_entry = Entry(wanted.api_version, revision, wanted.digest, role="watched")
    found = _in_spec(live, wanted) if live else []
    step = Step(
        "update" if live else "create",
        case.id,
        next_entry,
        via="none",
        wanted=wanted,
        after=live | {"spec": wanted.desired.body.get("spec")} if live else wanted.desired.body,
        fields=field_changes(case.id, found),
    )
    try:
        if live and not case.wait:
            step = _with_overlay(comparison, step, wanted.desired.overlay, live)
            if comparison.owner and Owner.of(live) == comparison.owner:
                step = _handed_over(step, wanted.desired, live)
    except ApiError as refusal:
        findings = explain(refusal, wanted)
        if refusal.status == 409:
            findings = [finding.model_copy(update={"hint": _NEVER_FORCED}) for finding in findings]
        return replace(verdict, findings=tuple(findings), passing=True)
    return replace(verdict, change=step, wait=case.wait)


def _drift(
    comparison: CompareContext,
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
        return ObjectDiff(entry=entry._replace(live=comparison.digest(live)))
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
    step = Step("update", wanted.id, entry, via="none", wanted=wanted, healing=bool(drifted))
    try:
        step = _with_overlay(comparison, step, wanted.desired.overlay, live)
    except ApiError as refusal:
        if refusal.status != 409:
            raise
        note = _NEVER_FORCED
    fields = drift_fields(drifted, live, wanted, baseline.commit)
    drift = Drift(object=ref, fields=fields, note="" if step.writes else note) if fields else None
    if not step.writes:
        return ObjectDiff(drift=drift)
    return ObjectDiff(drift=drift, healing=step) if drift else ObjectDiff(change=step)


def _release(
    comparison: CompareContext, case: DiffKey, entry: Entry, live: Json | None
) -> ObjectDiff:
    step = Step("update", case.id, entry, via="none")
    try:
        step = _with_overlay(comparison, step, None, live) if live else step
    except ApiError as refusal:
        return ObjectDiff(findings=(explain_unplaced(refusal, step.ref),), passing=True)
    return ObjectDiff(change=step) if step.writes else ObjectDiff(forget=True)


def _with_overlay(comparison: CompareContext, step: Step, overlay: Json | None, live: Json) -> Step:
    """Applying nothing under the overlay's manager releases the fields that it had."""
    if overlay is None and all(manager.name != OVERLAY_MANAGER for manager in managers(live)):
        return step
    manifest = _manifest(overlay, live)
    if comparison.previewer.dry_runs:
        api = comparison.api
        after = api.apply(manifest, dry_run=True, manager=OVERLAY_MANAGER, force=False).body
    else:
        after = assumed(live, manifest)
    if not (found := differences(live, after)):
        return step
    return replace(
        step,
        via="overlay",
        read=read_of(live),
        manifest=manifest,
        after=step.after or after,
        fields=field_changes(step.id, found),
    )


def _manifest(overlay: Json | None, live: Json) -> Json:
    empty = {key: live[key] for key in ("apiVersion", "kind")}
    # With the UID, an apply cannot create what its writer has deleted.
    identity = {
        key: v for key, v in live["metadata"].items() if key in ("name", "namespace", "uid")
    }
    return (overlay or empty) | {"metadata": identity}


def _handed_over(step: Step, desired: Desired, live: Json) -> Step:
    """Our fields become the writer's, so that they stay until its next apply decides on them."""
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
    return replace(
        step,
        via="overlay",
        read=read_of(live),
        manifest=_manifest(desired.overlay, live),
        rewrite=tuple(patch),
        fields=(*step.fields, *unlabelled),
    )


def _in_spec(live: Json, wanted: Wanted) -> list[Difference]:
    expected = live | {"spec": wanted.desired.body.get("spec")}
    return differences(live, expected, wanted.ignored)
