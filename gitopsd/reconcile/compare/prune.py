"""Decides what becomes of an object that has left Git."""

from collections.abc import Mapping
from dataclasses import replace

from gitopsd.cluster.errors import ApiError
from gitopsd.model.objects import CRD, NAMESPACE, PRUNE_ANNOTATION, ObjectId
from gitopsd.model.ownership import Owner, is_kept
from gitopsd.model.record import Json
from gitopsd.planning.inventory import Entry
from gitopsd.planning.situations import DiffKey, ObjectDiff
from gitopsd.planning.steps import Delete
from gitopsd.planning.wanted import Wanted, defined_kind
from gitopsd.providers.registry import BY_KIND
from gitopsd.reconcile.compare.api_errors import classify_unplaced
from gitopsd.reconcile.compare.context import CompareContext, being_deleted, read_of
from gitopsd.reconcile.compare.drift import find_drift

_KEEP = f'To leave it running instead, put it back with the annotation {PRUNE_ANNOTATION}: "false".'


def diff_prune(context: CompareContext, key: DiffKey) -> ObjectDiff:
    id, entry = key.id, key.entry
    assert entry is not None
    resource = context.api.discovery.find(id.type)
    if resource is None:
        # The entry stays: a server that has just started does not serve every kind yet.
        return ObjectDiff(entry=None if entry.leaving else entry._replace(role="leaving"))
    served = context.serves(id, entry.api_version)
    live = context.get(id, entry.api_version if served else resource.api_version)
    if live is None or Owner.of(live) != context.owner or is_kept(live):
        return ObjectDiff(forget=True)
    entry = entry if entry.leaving else entry._replace(role="leaving")
    if why := being_deleted(live):
        return ObjectDiff(entry=entry, wait=why)
    if user := _user(id, live, context.wanted):
        return ObjectDiff(entry=entry, wait=f"it is kept while Git wants {user}", recheck=True)
    return _deletion(context, entry, live)


def _deletion(context: CompareContext, entry: Entry, live: Json) -> ObjectDiff:
    id = ObjectId.of(live)
    step = Delete(id=id, api_version=live["apiVersion"], entry=entry, read=read_of(live))
    comparable = entry.wanted and live["apiVersion"] == entry.api_version
    diff = find_drift(context, id, entry, live).diff if comparable else ObjectDiff()
    diff = replace(diff, change=step, entry=entry)
    try:
        if context.dry_runner.dry_runs:
            context.api.delete(id, dry_run=True)
    except ApiError as refusal:
        error = classify_unplaced(refusal, step.ref).with_hint(_KEEP)
        if id.type not in (*BY_KIND, NAMESPACE, CRD):
            return replace(diff, error=error, recheck=True)
        # It is held anyway, and a held deletion holds nothing else.
        return replace(diff, change=replace(step, notes=(error.message,)))
    return diff


def _user(id: ObjectId, live: Json, wanted: Mapping[ObjectId, Wanted]) -> ObjectId | None:
    """Something wanted that would be deleted along with it."""
    if id.type == NAMESPACE:
        return next((other for other in wanted if other.namespace == id.name), None)
    if id.type == CRD:
        return next((other for other in wanted if other.type == defined_kind(live)), None)
    return None
