"""An owned object against what was applied."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gitopsd.model.objects import ObjectId, ObjectRef
from gitopsd.model.plan import Drift
from gitopsd.model.record import Json
from gitopsd.planning.diff import Difference, differences
from gitopsd.planning.drift import drift_fields, is_our_own
from gitopsd.planning.inventory import Entry
from gitopsd.planning.steps import ObjectDiff
from gitopsd.reconcile.compare.context import CompareContext, being_deleted
from gitopsd.reconcile.compare.dry_run import DryRun

NO_BASELINE = (
    "It has changed since it was applied, but the commit that it came from cannot be read or "
    "now expands differently, so the fields are unknown and it is not healed."
)


class Drifted(NamedTuple):
    verdict: ObjectDiff
    found: Sequence[Difference] = ()
    """One for each of the drift's fields."""
    unrecorded: bool = False
    """It differs only by a write of our own that the inventory has missed."""


def diff_applied(comparison: CompareContext, id: ObjectId, entry: Entry) -> ObjectDiff:
    """With no commit to apply, as while the tip is broken."""
    if not entry.wanted or not comparison.serves(id, entry.api_version):
        return ObjectDiff(judged=False)
    live = comparison.get(id, entry.api_version)
    if entry.leaving and (live is None or being_deleted(live)):
        return ObjectDiff()
    return find_drift(comparison, id, entry, live).verdict


def find_drift(
    comparison: CompareContext, id: ObjectId, entry: Entry, live: Json | None
) -> Drifted:
    if live and comparison.digest(live) == entry.live:
        return Drifted(ObjectDiff())
    ref = ObjectRef.to(id, entry.api_version)
    if live and (why := being_deleted(live)):
        note = f"It is created again once it is gone: {why}."
        return Drifted(ObjectDiff(drift=Drift(object=ref, deleted=True, note=note), wait=why))
    baseline = comparison.goals.baseline(id, entry)
    if baseline is None:
        drift = Drift(object=ref, deleted=live is None, note=NO_BASELINE)
        return Drifted(ObjectDiff(drift=drift, passing=True))
    wanted, previewer = baseline.wanted, comparison.previewer
    manifest = wanted.manifest(comparison.owner, live)
    if live is None:
        preview = previewer.creation(manifest)
        if preview is None:  # It came back just now.
            return Drifted(ObjectDiff(passing=True, judged=False))
        healing = comparison.step(wanted, entry, None, preview, healing=True)
        drift = Drift(object=ref, deleted=True)
        return Drifted(ObjectDiff(healing=healing, drift=drift, passing=bool(preview.refusal)))
    preview = previewer.update(live, manifest, wanted.ignored, undo_additions=True)
    if unanswered := _unanswered(preview):
        raise unanswered
    found = differences(live, preview.after, wanted.ignored)
    if not found:
        clean = None if preview.refusal else entry._replace(live=comparison.digest(live))
        return Drifted(ObjectDiff(entry=clean))
    if is_our_own(found, live):
        return Drifted(ObjectDiff(judged=False), unrecorded=True)
    drift = Drift(object=ref, fields=drift_fields(found, live, wanted, baseline.commit))
    healing = comparison.step(wanted, entry, live, preview, healing=True)
    return Drifted(ObjectDiff(healing=healing, drift=drift, passing=bool(preview.refusal)), found)


def only(drifted: Drifted, kept: Sequence[Difference]) -> ObjectDiff:
    """The same verdict, for some of its fields."""
    drift = drifted.verdict.drift
    if drift is None or not drifted.found:
        return drifted.verdict
    fields = tuple(field for field, d in zip(drift.fields, drifted.found, strict=True) if d in kept)
    if not fields:
        return ObjectDiff()
    return replace(drifted.verdict, drift=drift.model_copy(update={"fields": fields}))


def _unanswered(preview: DryRun) -> Exception | None:
    """A guess would be false drift; an admission's refusal at least says that the write is real."""
    refusal = preview.refusal
    return refusal if refusal and (refusal.transient or refusal.forbidden) else None
