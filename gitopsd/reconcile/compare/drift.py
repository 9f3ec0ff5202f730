"""Compares an owned object with what was applied."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gitopsd.model.objects import NODE, ObjectId, ObjectRef
from gitopsd.model.plan import Drift
from gitopsd.model.record import Json
from gitopsd.planning.drift import drift_fields, is_our_own, lost_fields
from gitopsd.planning.fields.diff import Difference, differences
from gitopsd.planning.inventory import EXPIRED, Entry
from gitopsd.planning.situations import ObjectDiff
from gitopsd.providers.kubernetes.workloads import deletes_itself
from gitopsd.reconcile.compare.adoption import keeper
from gitopsd.reconcile.compare.context import CompareContext, being_deleted
from gitopsd.reconcile.compare.dry_run import DryRun
from gitopsd.reconcile.inputs.desired import Baseline

NO_BASELINE = (
    "It has changed since it was applied, but the commit that it came from cannot be read or "
    "now expands differently, so the fields are unknown and it is not healed."
)
_NEW_VALUES = "Its chart makes values at random, so it may come back with other ones."
_NODE_IS_GONE = (
    "A Node is left to its kubelet to register. If it is gone for good, take it out of Git."
)


class Drifted(NamedTuple):
    """An object's drift, with the differences behind it."""

    diff: ObjectDiff
    found: Sequence[Difference] = ()
    """One for each of the drift's fields."""
    unrecorded: bool = False
    """It differs only by a write of our own that the inventory has missed."""


def diff_applied(context: CompareContext, id: ObjectId, entry: Entry) -> ObjectDiff:
    """With no commit to apply, as while the latest one is broken."""
    if not entry.wanted or not context.serves(id, entry.api_version):
        return ObjectDiff(judged=False)
    live = context.get(id, entry.api_version)
    if entry.leaving and (live is None or being_deleted(live)):
        return ObjectDiff()
    return find_drift(context, id, entry, live).diff


def find_drift(context: CompareContext, id: ObjectId, entry: Entry, live: Json | None) -> Drifted:
    if live and context.digest(live) == entry.live:
        return Drifted(ObjectDiff())
    ref = ObjectRef.to(id, entry.api_version)
    if live and (why := being_deleted(live)):
        note = f"It is created again once it is gone: {why}."
        return Drifted(ObjectDiff(drift=Drift(object=ref, deleted=True, note=note), wait=why))
    if keeper(context, live):
        return Drifted(ObjectDiff(forget=True))
    baseline = context.desired_states.baseline(id, entry)
    if baseline is None:
        drift = Drift(object=ref, deleted=live is None, note=NO_BASELINE)
        return Drifted(ObjectDiff(drift=drift, recheck=True, no_baseline=True))
    wanted, dry_runner = baseline.wanted, context.dry_runner
    manifest = wanted.manifest(context.owner, live)
    if live is None:
        return Drifted(_deleted(context, baseline, entry))
    dry_run = dry_runner.update(live, manifest, wanted.ignored, undo_additions=True)
    if unanswered := _unanswered(dry_run):
        raise unanswered
    found = differences(live, dry_run.after, wanted.ignored)
    if not found:
        clean = None if dry_run.error else entry._replace(live=context.digest(live))
        return Drifted(ObjectDiff(entry=clean))
    if is_our_own(found, live):
        return Drifted(ObjectDiff(judged=False), unrecorded=True)
    drift = Drift(object=ref, fields=drift_fields(found, live, wanted, baseline.commit))
    healing = context.step(wanted, live, dry_run, heals=entry)
    return Drifted(ObjectDiff(healing=healing, drift=drift, recheck=bool(dry_run.error)), found)


def _deleted(context: CompareContext, baseline: Baseline, entry: Entry) -> ObjectDiff:
    wanted = baseline.wanted
    if deletes_itself(wanted.desired.body):
        return ObjectDiff(entry=entry._replace(live=EXPIRED))
    fields = lost_fields(wanted, baseline.commit)
    drift = Drift(object=ObjectRef.to(wanted.id, entry.api_version), deleted=True, fields=fields)
    if wanted.id.type == NODE:
        return ObjectDiff(drift=drift.model_copy(update={"note": _NODE_IS_GONE}), recheck=True)
    dry_run = context.dry_runner.creation(wanted.manifest(context.owner, None))
    if dry_run is None:  # It came back just now.
        return ObjectDiff(recheck=True, judged=False)
    healing = context.step(wanted, None, dry_run, heals=entry)
    if wanted.desired.generated:
        healing = replace(healing, notes=(*healing.notes, _NEW_VALUES))
        drift = drift.model_copy(update={"note": _NEW_VALUES})
    return ObjectDiff(healing=healing, drift=drift, recheck=bool(dry_run.error))


def only(drifted: Drifted, kept: Sequence[Difference]) -> ObjectDiff:
    """The same diff, for some of its fields."""
    drift = drifted.diff.drift
    if drift is None or not drifted.found:
        return drifted.diff
    fields = tuple(field for field, d in zip(drift.fields, drifted.found, strict=True) if d in kept)
    if not fields:
        return ObjectDiff()
    return replace(drifted.diff, drift=drift.model_copy(update={"fields": fields}))


def _unanswered(dry_run: DryRun) -> Exception | None:
    """A guess would be false drift; an admission's refusal at least says that the write is real."""
    refusal = dry_run.error
    return refusal if refusal and (refusal.transient or refusal.forbidden) else None
