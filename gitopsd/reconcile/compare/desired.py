"""An object that the commit wants, against the cluster."""

from dataclasses import replace
from functools import partial

from gitopsd.model import ownership
from gitopsd.model.findings import Finding
from gitopsd.model.managed import managers
from gitopsd.model.objects import ADOPT_ANNOTATION, FIELD_MANAGER
from gitopsd.model.paths import dig
from gitopsd.model.record import Json
from gitopsd.planning.diff import differences
from gitopsd.planning.drift import touched_by, writer_of
from gitopsd.planning.inventory import Entry, Revision
from gitopsd.planning.removals import added
from gitopsd.planning.rewrite import assumed
from gitopsd.planning.steps import ObjectDiff, Step
from gitopsd.planning.wanted import Wanted
from gitopsd.reconcile.compare.api_errors import explain
from gitopsd.reconcile.compare.context import CompareContext, DiffKey, being_deleted
from gitopsd.reconcile.compare.drift import Drifted, find_drift, only
from gitopsd.reconcile.compare.dry_run import DryRun

_CLEAN = Drifted(ObjectDiff())


def diff_desired(
    comparison: CompareContext, case: DiffKey, wanted: Wanted, revision: Revision
) -> ObjectDiff:
    id, entry = case.id, case.entry
    next_entry = Entry(wanted.api_version, revision, wanted.digest)
    applied = entry if entry and entry.wanted and entry.role != "watched" else None
    if not comparison.serves(id, wanted.api_version) or case.namespace_is_new:
        return _not_yet_possible(comparison, case, wanted, applied or next_entry, next_entry)
    created = None
    if applied is None and case.seen is None and not case.wait and comparison.previewer.dry_runs:
        created = comparison.previewer.creation(wanted.manifest(comparison.owner, None))
        if created and not created.refusal:
            return ObjectDiff(
                change=comparison.step(wanted, next_entry, None, created, healing=False)
            )
    live = comparison.get(id, wanted.api_version)
    drifted = _drift(comparison, wanted, applied, live)
    if applied and applied.wanted == wanted.digest and not drifted.unrecorded:
        restored = (drifted.verdict.entry or applied)._replace(role="owned")
        return replace(drifted.verdict, entry=restored if restored != entry else None)
    if live is None:
        return _creation(comparison, case, wanted, next_entry, drifted, created)
    if why := being_deleted(live):
        return replace(drifted.verdict, wait=why)
    notes: tuple[str, ...] = ()
    if applied is None and (entry is None or entry.role != "watched"):
        refusal, notes = _adoption(comparison, wanted, live)
        if refusal:
            return ObjectDiff(findings=(refusal,), passing=True)
    return _update(comparison, case, wanted, next_entry, live, drifted, notes)


def _not_yet_possible(
    comparison: CompareContext, case: DiffKey, wanted: Wanted, entry: Entry, next_entry: Entry
) -> ObjectDiff:
    """Its namespace or its kind is missing. The plan may be about to create that."""
    manifest = wanted.manifest(comparison.owner, None)
    if comparison.serves(case.id, wanted.api_version):
        if case.entry and case.entry.wanted == wanted.digest:
            return find_drift(comparison, case.id, entry, None).verdict
        if not case.wait and (flaw := comparison.previewer.flaw(manifest)):
            return ObjectDiff(findings=tuple(explain(flaw, wanted)))
        why, wait = f"namespace {case.id.namespace} does not exist yet", case.wait
    else:
        why = wait = f"the cluster does not serve {case.id.kind} of {wanted.api_version} yet"
    step = comparison.step(wanted, next_entry, None, DryRun(manifest), healing=False)
    unproven = (wanted.desired.finding("cluster/not-served", (), why, ""),)
    return ObjectDiff(
        change=replace(step, unproven=unproven), wait=wait, passing=True, judged=False
    )


def _drift(
    comparison: CompareContext, wanted: Wanted, applied: Entry | None, live: Json | None
) -> Drifted:
    if applied is None or not comparison.serves(wanted.id, applied.api_version):
        return _CLEAN
    if live and applied.api_version != wanted.api_version:
        live = comparison.get(wanted.id, applied.api_version)
    if applied.leaving and live is None:  # Git dropped it and wants it back.
        return Drifted(ObjectDiff(), unrecorded=True)
    return find_drift(comparison, wanted.id, applied._replace(role="owned"), live)


def _creation(
    comparison: CompareContext,
    case: DiffKey,
    wanted: Wanted,
    entry: Entry,
    drifted: Drifted,
    created: DryRun | None,
) -> ObjectDiff:
    manifest = wanted.manifest(comparison.owner, None)
    preview = DryRun(manifest) if case.wait else created or comparison.previewer.creation(manifest)
    if preview is None:  # Someone created it just now.
        return ObjectDiff(wait="it has just appeared", passing=True, judged=False)
    step = comparison.step(wanted, entry, None, preview, healing=False)
    step = replace(step, overwrites_drift=drifted.verdict.drift is not None)
    return _with_change(drifted.verdict, step, case, preview)


def _update(
    comparison: CompareContext,
    case: DiffKey,
    wanted: Wanted,
    entry: Entry,
    live: Json,
    drifted: Drifted,
    notes: tuple[str, ...],
) -> ObjectDiff:
    manifest = wanted.manifest(comparison.owner, live)
    previous, undo = _unclaimed_manifest(comparison, case, live), case.undo_additions
    update = partial(comparison.previewer.update, live, manifest, wanted.ignored, previous=previous)
    if case.wait:
        preview = DryRun(assumed(live, manifest))
    else:
        preview = update(undo_additions=undo)
        if undo and preview.refusal and preview.rewrite:  # The additions cannot be removed.
            preview = update(undo_additions=False)
    found = differences(live, preview.after, wanted.ignored)
    if not found and not preview.refusal and not case.wait:
        is_clean = undo or not added(live, manifest, wanted.ignored)
        entry = entry._replace(live=comparison.digest(live) if is_clean else "")
        return ObjectDiff(entry=entry, judged=is_clean)
    overwritten = touched_by(drifted.found, found)
    # What the commit wants too is no longer drift.
    left = [d for d in drifted.found if d.before is not None and dig(manifest, *d.path) is None]
    verdict = only(drifted, [*overwritten, *left])
    if verdict.drift and not drifted.found:  # With no baseline, only managedFields can tell.
        entries = managers(live)
        overwritten = [d for d in found if (m := writer_of(d, entries)) and m.interactive]
        verdict = verdict if overwritten else ObjectDiff()
    step = comparison.step(wanted, entry, live, preview, healing=False)
    step = replace(step, overwrites_drift=bool(overwritten), notes=notes)
    return _with_change(verdict, step, case, preview)


def _unclaimed_manifest(comparison: CompareContext, case: DiffKey, live: Json) -> Json | None:
    """What we applied, where a client or a restore from backup has wiped the record of it."""
    entries = live["metadata"].get("managedFields") or ()
    if not case.entry or any(entry.get("manager") == FIELD_MANAGER for entry in entries):
        return None
    baseline = comparison.goals.baseline(case.id, case.entry)
    return baseline.wanted.manifest(comparison.owner, live) if baseline else None


def _with_change(verdict: ObjectDiff, step: Step, case: DiffKey, preview: DryRun) -> ObjectDiff:
    passing = verdict.passing or preview.refusal is not None
    return replace(verdict, change=step, wait=case.wait, passing=passing)


def _adoption(
    comparison: CompareContext, wanted: Wanted, live: Json
) -> tuple[Finding | None, tuple[str, ...]]:
    """A refusal, or what is left to do after taking the object over."""
    other = ownership.Owner.of(live)
    if other and other == comparison.owner:
        return None, ()
    if other and comparison.still_wanted_by(other, wanted.id):
        message = f"{wanted.id} belongs to Sync {other.name}, which still wants it"
        hint = f"Remove it from that Sync's intent first, then annotate it {ADOPT_ANNOTATION}."
        return wanted.desired.finding("sync/owned-elsewhere", (), message, hint), ()
    rival = f"Sync {other.name}" if other else ownership.rival(live, wanted.desired.body)
    if rival is None:
        return None, ()
    if ownership.adopts(wanted.desired.body):
        return None, () if other else (ownership.handover(live, rival),)
    hint = f'To take it over, add the annotation {ADOPT_ANNOTATION}: "true".'
    message = f"{wanted.id} belongs to {rival}"
    return wanted.desired.finding("sync/not-adopted", ("metadata",), message, hint), ()
