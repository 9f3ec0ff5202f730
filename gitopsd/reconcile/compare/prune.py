"""Decides what becomes of an object that has left Git."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from gitopsd.cluster.errors import ApiError
from gitopsd.model.helm.rendered import release_of
from gitopsd.model.objects import CRD, NAMESPACE, PRUNE_ANNOTATION, ObjectId
from gitopsd.model.ownership import Owner, outlives_git
from gitopsd.model.record import Json
from gitopsd.planning.inventory import Entry
from gitopsd.planning.situations import DiffKey, ObjectDiff
from gitopsd.planning.steps import Delete
from gitopsd.planning.wanted import Wanted, defined_kind
from gitopsd.providers.kubernetes.workloads import NEEDED_BY_PODS, deletes_claims
from gitopsd.providers.registry import BY_KIND
from gitopsd.reconcile.compare.api_errors import classify_unplaced
from gitopsd.reconcile.compare.context import CompareContext, being_deleted, read_of, webhooks_of
from gitopsd.reconcile.compare.drift import find_drift

_KEEP = f'To leave it running instead, put it back with the annotation {PRUNE_ANNOTATION}: "false".'
_PODS_UNSEEN = "Whether a pod still names it is unknown, for want of the right to list pods."


def diff_prune(context: CompareContext, key: DiffKey) -> ObjectDiff:
    id, entry = key.id, key.entry
    assert entry is not None
    resource = context.api.discovery.find(id.type)
    if resource is None:
        # The entry stays: a server that has just started does not serve every kind yet.
        return ObjectDiff(entry=None if entry.leaving else entry._replace(role="leaving"))
    served = context.serves(id, entry.api_version)
    live = context.get(id, entry.api_version if served else resource.api_version)
    entry = entry if entry.leaving else entry._replace(role="leaving")
    if live is None and key.sets_up_gpus and (why := _kept_for_another(context, id)):
        # The entry tells the heir what the nodes still run.
        return ObjectDiff(entry=entry, wait=why, recheck=True)
    if live is None or Owner.of(live) != context.owner or outlives_git(live):
        return ObjectDiff(forget=True)
    if why := being_deleted(live):
        return ObjectDiff(entry=entry, wait=why)
    if user := _user(id, live, context.wanted):
        return ObjectDiff(entry=entry, wait=f"it is kept while Git wants {user}", recheck=True)
    if namesake := _namesake(id, context.unserved):
        why = f"it is kept while {namesake}, which may be meant to be the same, cannot be applied"
        return ObjectDiff(entry=entry, wait=why, recheck=True)
    if why := _kept_for_another(context, id):
        return ObjectDiff(entry=entry, wait=why, recheck=True)
    return _deletion(context, entry, live)


def _kept_for_another(context: CompareContext, id: ObjectId) -> str:
    """Why, where the object has moved to another Sync, or may have with a slip on the way."""
    claims, served = (
        context.other_syncs.claims(context.revision.commit),
        context.api.discovery.served,
    )
    for claim in claims:
        unserved = (
            other for other in claim.ids if other.name == id.name and other[:2] not in served
        )
        if id in claim.ids or _namesake(id, unserved):
            return f"it is kept for Sync {claim.sync}"
    broken = next((claim.sync for claim in claims if claim.broken), "")
    return broken and f"it is kept while Sync {broken}, to which it may have moved, cannot be read"


def _deletion(context: CompareContext, entry: Entry, live: Json) -> ObjectDiff:
    id = ObjectId.of(live)
    step = Delete(
        id=id,
        api_version=live["apiVersion"],
        entry=entry,
        read=read_of(live),
        release=release_of(live),
        before=live if id in context.setup else None,
        deletes_claims=deletes_claims(live, None),
        webhooks=webhooks_of(live),
        notes=context.caveats(live),
    )
    comparable = entry.wanted and live["apiVersion"] == entry.api_version
    diff = find_drift(context, id, entry, live).diff if comparable else ObjectDiff()
    diff = _after_its_pods(context, replace(diff, entry=entry), _tried(context, step, live))
    return replace(diff, recheck=diff.recheck or bool(diff.change and diff.change.error))


def _tried(context: CompareContext, step: Delete, live: Json) -> Delete:
    if (refusal := context.dry_runner.deletion(live)) is None:
        return step
    error = classify_unplaced(refusal, step.ref).with_hint(_KEEP)
    if step.id.type in (*BY_KIND, NAMESPACE, CRD):
        # It is held anyway, and a held deletion holds nothing else.
        return replace(step, notes=(error.message,))
    return replace(step, error=error)


def _after_its_pods(context: CompareContext, diff: ObjectDiff, step: Delete) -> ObjectDiff:
    """Old pods outlast the commit that replaces them, and must be able to start again."""
    try:
        user = context.pods.user(step.id) if step.id.type in NEEDED_BY_PODS else None
    except ApiError as refusal:
        if not refusal.forbidden:
            raise
        return replace(diff, change=replace(step, notes=(*step.notes, _PODS_UNSEEN)))
    if user is None:
        return replace(diff, change=step)
    why = f"it is deleted once {user} no longer names it"
    return replace(diff, change=step, wait=why, recheck=True)


def _namesake(id: ObjectId, unserved: Iterable[ObjectId]) -> ObjectId | None:
    """A slip in `apiVersion` or `kind` makes one object look like two."""
    return next(
        (
            other
            for other in unserved
            if other.name == id.name and (not id.namespace or other.namespace == id.namespace)
            if other.kind == id.kind or other.group == id.group
        ),
        None,
    )


def _user(id: ObjectId, live: Json, wanted: Mapping[ObjectId, Wanted]) -> ObjectId | None:
    """Something wanted that would be deleted along with it."""
    if id.type == NAMESPACE:
        return next((other for other in wanted if other.namespace == id.name), None)
    if id.type == CRD:
        return next((other for other in wanted if other.type == defined_kind(live)), None)
    return None
