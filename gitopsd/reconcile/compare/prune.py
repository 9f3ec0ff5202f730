"""An object that Git no longer wants."""

from collections.abc import Mapping
from dataclasses import replace

from gitopsd.cluster.errors import ApiError
from gitopsd.model.objects import CRD, NAMESPACE, PRUNE_ANNOTATION, ObjectId
from gitopsd.model.ownership import Owner, is_kept
from gitopsd.model.record import Json
from gitopsd.planning.inventory import Entry
from gitopsd.planning.steps import ObjectDiff, Step
from gitopsd.planning.wanted import Wanted, defined_kind
from gitopsd.providers.registry import BY_KIND
from gitopsd.reconcile.compare.api_errors import explain_unplaced
from gitopsd.reconcile.compare.context import CompareContext, being_deleted, read_of
from gitopsd.reconcile.compare.drift import find_drift

_KEEP = f'To leave it running instead, put it back with the annotation {PRUNE_ANNOTATION}: "false".'


def diff_prune(
    comparison: CompareContext, id: ObjectId, entry: Entry, wanted: Mapping[ObjectId, Wanted]
) -> ObjectDiff:
    resource = comparison.api.discovery.find(id.type)
    if resource is None:
        # The entry stays: a server that has just started does not serve every kind yet.
        return ObjectDiff(entry=None if entry.leaving else entry._replace(role="leaving"))
    served = comparison.serves(id, entry.api_version)
    live = comparison.get(id, entry.api_version if served else resource.api_version)
    if live is None or Owner.of(live) != comparison.owner or is_kept(live):
        return ObjectDiff(forget=True)
    entry = entry if entry.leaving else entry._replace(role="leaving")
    if why := being_deleted(live):
        return ObjectDiff(entry=entry, wait=why)
    if user := _user(id, live, wanted):
        return ObjectDiff(entry=entry, wait=f"it is kept while Git wants {user}", passing=True)
    step = Step("delete", id, entry, via="delete", read=read_of(live))
    verdict = find_drift(comparison, id, entry, live).verdict if served and entry.wanted else None
    verdict = replace(verdict or ObjectDiff(), change=step, entry=entry)
    try:
        if comparison.previewer.dry_runs:
            comparison.api.delete(id, dry_run=True)
    except ApiError as refusal:
        finding = explain_unplaced(refusal, step.ref, _KEEP)
        if id.type not in (*BY_KIND, NAMESPACE, CRD):
            return replace(verdict, findings=(finding,), passing=True)
        # It is held anyway, and a held deletion holds nothing else.
        return replace(verdict, change=replace(step, notes=(finding.message,)))
    return verdict


def _user(id: ObjectId, live: Json, wanted: Mapping[ObjectId, Wanted]) -> ObjectId | None:
    """Something wanted that would be deleted along with it."""
    if id.type == NAMESPACE:
        return next((other for other in wanted if other.namespace == id.name), None)
    if id.type == CRD:
        return next((other for other in wanted if other.type == defined_kind(live)), None)
    return None
