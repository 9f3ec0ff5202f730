"""Compares an object that the commit wants with the cluster."""

from dataclasses import replace
from functools import partial

from gitopsd.model.managed import managers
from gitopsd.model.objects import FIELD_MANAGER
from gitopsd.model.paths import dig
from gitopsd.model.record import Json
from gitopsd.planning.diff import Difference, differences
from gitopsd.planning.drift import touched_by, writer_of
from gitopsd.planning.errors import ErrorKind, Need, ObjectError
from gitopsd.planning.inventory import Entry
from gitopsd.planning.removals import added
from gitopsd.planning.rewrite import assumed
from gitopsd.planning.situations import DiffKey, ObjectDiff
from gitopsd.planning.steps import Step
from gitopsd.planning.wanted import Wanted
from gitopsd.reconcile.compare.adoption import adoption
from gitopsd.reconcile.compare.api_errors import classify_error
from gitopsd.reconcile.compare.context import CompareContext, being_deleted
from gitopsd.reconcile.compare.drift import Drifted, diff_applied, find_drift, only
from gitopsd.reconcile.compare.dry_run import DryRun

_CLEAN = Drifted(ObjectDiff())


def diff_new(context: CompareContext, key: DiffKey) -> ObjectDiff:
    wanted = context.wanted[key.id]
    if blocked := _blocked(context, key, wanted):
        return blocked
    created = None
    if key.seen is None and not key.wait and context.dry_runner.dry_runs:
        created = context.dry_runner.creation(wanted.manifest(context.owner, None))
        if created and not created.error:
            return ObjectDiff(change=context.step(wanted, None, created))
    live = context.get(key.id, wanted.api_version)
    if live is None:
        return _creation(context, key, _CLEAN, created)
    if being_deleted(live) or (key.entry and key.entry.role == "watched"):
        return _write(context, key, live, _CLEAN)
    refusal, notes = adoption(context, wanted, live)
    if refusal:
        return ObjectDiff(error=ObjectError(ErrorKind.FORBIDDEN, (refusal,)), recheck=True)
    diff = _write(context, key, live, _CLEAN)
    return replace(diff, change=diff.change and replace(diff.change, notes=notes))


def diff_changed(context: CompareContext, key: DiffKey) -> ObjectDiff:
    wanted = context.wanted[key.id]
    if blocked := _blocked(context, key, wanted):
        return blocked
    live = context.get(key.id, wanted.api_version)
    return _write(context, key, live, _drift(context, wanted, key.entry, live))


def diff_drift(context: CompareContext, key: DiffKey) -> ObjectDiff:
    wanted, entry = key.wanted, key.entry
    assert entry is not None
    if wanted is None:
        return diff_applied(context, key.id, entry)
    if blocked := _blocked(context, key, wanted):
        return blocked
    live = context.get(key.id, wanted.api_version)
    drifted = _drift(context, wanted, entry, live)
    if drifted.unrecorded:
        return _write(context, key, live, drifted)
    restored = (drifted.diff.entry or entry)._replace(role="owned")
    return replace(drifted.diff, entry=restored if restored != entry else None)


def _blocked(context: CompareContext, key: DiffKey, wanted: Wanted) -> ObjectDiff | None:
    """Where its kind or its namespace is missing. The plan may be about to create that."""
    if not context.serves(key.id, wanted.api_version):
        why = f"the cluster does not serve {key.id.kind} of {wanted.api_version} yet"
        return _awaiting(context, wanted, why, wait=why)
    if not key.namespace_is_new:
        return None
    if key.entry and key.entry.wanted == wanted.digest:
        return find_drift(context, key.id, key.entry, None).diff
    if not key.wait and (flaw := context.dry_runner.flaw(wanted.manifest(context.owner, None))):
        return ObjectDiff(error=classify_error(flaw, wanted))
    why = f"namespace {key.id.namespace} does not exist yet"
    return _awaiting(context, wanted, why, key.wait, Need("Namespace", key.id.namespace))


def _awaiting(
    context: CompareContext, wanted: Wanted, why: str, wait: str, *needs: Need
) -> ObjectDiff:
    step = context.step(wanted, None, DryRun(wanted.manifest(context.owner, None)))
    finding = wanted.desired.finding("cluster/not-served", (), why, "")
    error = ObjectError(ErrorKind.MISSING_PREREQUISITE, (finding,), needs)
    return ObjectDiff(change=replace(step, error=error), wait=wait, recheck=True, judged=False)


def _drift(
    context: CompareContext, wanted: Wanted, applied: Entry | None, live: Json | None
) -> Drifted:
    if applied is None or not context.serves(wanted.id, applied.api_version):
        return _CLEAN
    if live and applied.api_version != wanted.api_version:
        live = context.get(wanted.id, applied.api_version)
    if applied.leaving and live is None:  # Git dropped it and wants it back.
        return Drifted(ObjectDiff(), unrecorded=True)
    return find_drift(context, wanted.id, applied._replace(role="owned"), live)


def _write(
    context: CompareContext, key: DiffKey, live: Json | None, drifted: Drifted
) -> ObjectDiff:
    """The write that the commit asks for, beside the drift that it meets."""
    if live is None:
        return _creation(context, key, drifted)
    if why := being_deleted(live):
        return replace(drifted.diff, wait=why)
    return _update(context, key, live, drifted)


def _creation(
    context: CompareContext, key: DiffKey, drifted: Drifted, tried: DryRun | None = None
) -> ObjectDiff:
    wanted = context.wanted[key.id]
    manifest = wanted.manifest(context.owner, None)
    dry_run = DryRun(manifest) if key.wait else tried or context.dry_runner.creation(manifest)
    if dry_run is None:  # Someone created it just now.
        return ObjectDiff(wait="it has just appeared", recheck=True, judged=False)
    step = context.step(wanted, None, dry_run)
    step = replace(step, overwrites_drift=drifted.diff.drift is not None)
    return _with_change(drifted.diff, step, key)


def _update(context: CompareContext, key: DiffKey, live: Json, drifted: Drifted) -> ObjectDiff:
    wanted = context.wanted[key.id]
    manifest = wanted.manifest(context.owner, live)
    dry_run = _try_update(context, key, live, manifest)
    found = differences(live, dry_run.after, wanted.ignored)
    if not found and not dry_run.error and not key.wait:
        is_clean = key.undo_additions or not added(live, manifest, wanted.ignored)
        entry = context.next_entry(wanted)._replace(live=context.digest(live) if is_clean else "")
        return ObjectDiff(entry=entry, judged=is_clean)
    diff, overwrites = _drift_met(drifted, found, live, manifest)
    step = replace(context.step(wanted, live, dry_run), overwrites_drift=overwrites)
    return _with_change(diff, step, key)


def _try_update(context: CompareContext, key: DiffKey, live: Json, manifest: Json) -> DryRun:
    if key.wait:
        return DryRun(assumed(live, manifest))
    ignored, previous = context.wanted[key.id].ignored, _unclaimed_manifest(context, key, live)
    update = partial(context.dry_runner.update, live, manifest, ignored, previous=previous)
    dry_run = update(undo_additions=key.undo_additions)
    if key.undo_additions and dry_run.error and dry_run.rewrite:  # They cannot be removed.
        return update(undo_additions=False)
    return dry_run


def _drift_met(
    drifted: Drifted, found: list[Difference], live: Json, manifest: Json
) -> tuple[ObjectDiff, bool]:
    """The drift that is left beside the commit's change, and whether that overwrites any."""
    overwritten = touched_by(drifted.found, found)
    # What the commit wants too is no longer drift.
    left = [d for d in drifted.found if d.before is not None and dig(manifest, *d.path) is None]
    diff = only(drifted, [*overwritten, *left])
    if diff.drift is None or drifted.found:
        return diff, bool(overwritten)
    entries = managers(live)  # With no baseline, only managedFields can tell.
    if any((writer := writer_of(d, entries)) and writer.interactive for d in found):
        return diff, True
    return ObjectDiff(), False


def _unclaimed_manifest(context: CompareContext, key: DiffKey, live: Json) -> Json | None:
    """What we applied, where a client or a restore from backup has wiped the record of it."""
    entries = live["metadata"].get("managedFields") or ()
    if not key.entry or any(entry.get("manager") == FIELD_MANAGER for entry in entries):
        return None
    baseline = context.desired_states.baseline(key.id, key.entry)
    return baseline.wanted.manifest(context.owner, live) if baseline else None


def _with_change(diff: ObjectDiff, step: Step, key: DiffKey) -> ObjectDiff:
    return replace(diff, change=step, wait=key.wait, recheck=diff.recheck or bool(step.error))
