"""Compares an object that the commit wants with the cluster."""

from dataclasses import replace
from functools import partial

from gitopsd.cluster.errors import TOO_LARGE
from gitopsd.model.fields.managed import managers
from gitopsd.model.fields.patterns import Item
from gitopsd.model.findings import Finding
from gitopsd.model.impact import not_assessed
from gitopsd.model.objects import CONFIG_MAP, FIELD_MANAGER, SECRET, canonical
from gitopsd.model.ownership import Owner
from gitopsd.model.record import Json
from gitopsd.planning.drift import touched_by, writer_of
from gitopsd.planning.errors import ErrorKind, Need, ObjectError
from gitopsd.planning.fields.diff import Difference, differences
from gitopsd.planning.fields.ignored import moved_item
from gitopsd.planning.fields.rewrite import assumed
from gitopsd.planning.inventory import Entry
from gitopsd.planning.removals import added, is_in
from gitopsd.planning.situations import DiffKey, ObjectDiff
from gitopsd.planning.steps import Apply, Replace
from gitopsd.planning.wanted import Wanted
from gitopsd.providers.registry import BY_KIND
from gitopsd.reconcile.compare.adoption import adoption, contested
from gitopsd.reconcile.compare.api_errors import classify_error
from gitopsd.reconcile.compare.context import CompareContext, being_deleted
from gitopsd.reconcile.compare.drift import Drifted, diff_applied, find_drift, only
from gitopsd.reconcile.compare.dry_run import DryRun

_CLEAN = Drifted(ObjectDiff())
_ETCD_LIMIT = 1536 * 1024


def diff_new(context: CompareContext, key: DiffKey) -> ObjectDiff:
    wanted = context.wanted[key.id]
    if blocked := _blocked(context, key, wanted):
        return blocked
    created = None
    if key.seen is None and not key.wait and context.dry_runner.tries(wanted.desired.body):
        created = context.dry_runner.creation(wanted.manifest(context.owner, None))
        if created and not created.error:
            return _creation(context, key, _CLEAN, created)
    live = context.get(key.id, wanted.api_version)
    if live is None:
        return _creation(context, key, _CLEAN, created)
    if being_deleted(live) or (key.entry and key.entry.role == "watched"):
        return _write(context, key, live, _CLEAN)
    refusal, notes = adoption(context, wanted, live)
    if refusal:
        return _not_ours(refusal)
    diff = _write(context, key, live, _CLEAN)
    change = diff.change and replace(diff.change, notes=(*diff.change.notes, *notes))
    return replace(diff, change=change)


def diff_changed(context: CompareContext, key: DiffKey) -> ObjectDiff:
    wanted = context.wanted[key.id]
    if blocked := _blocked(context, key, wanted):
        return blocked
    live = context.get(key.id, wanted.api_version)
    if refusal := contested(context, wanted, live):
        return _not_ours(refusal)
    if live and key.entry and (error := _ambiguous_ignore(context, wanted, key.entry)):
        return ObjectDiff(error=error)
    return _write(context, key, live, _drift(context, wanted, key.entry, live))


def diff_drift(context: CompareContext, key: DiffKey) -> ObjectDiff:
    wanted, entry = key.wanted, key.entry
    assert entry is not None
    if wanted is None:
        return diff_applied(context, key.id, entry)
    if blocked := _blocked(context, key, wanted):
        return blocked
    live = context.get(key.id, wanted.api_version)
    if refusal := contested(context, wanted, live):
        return _not_ours(refusal)
    drifted = _drift(context, wanted, entry, live)
    if drifted.unrecorded:
        return _write(context, key, live, drifted)
    restored = (drifted.diff.entry or entry)._replace(role="owned")
    return replace(drifted.diff, entry=restored if restored != entry else None)


def _not_ours(refusal: Finding) -> ObjectDiff:
    return ObjectDiff(error=ObjectError(ErrorKind.FORBIDDEN, (refusal,)), recheck=True)


def _ambiguous_ignore(context: CompareContext, wanted: Wanted, entry: Entry) -> ObjectError | None:
    """An ignored index that now stands for another item would undo the first one's live value."""
    has_items = any(isinstance(step, Item) for pattern in wanted.ignored for step in pattern)
    applied = context.desired_states.baseline(wanted.id, entry) if has_items else None
    item = applied and moved_item(applied.wanted.ignored, wanted.ignored, wanted.desired.body)
    if not item:
        return None
    message = (
        f"the Cluster ignores a field of {wanted.id} by the index [{item.position}], "
        f"where {item.value} was and no longer is"
    )
    hint = f"In that `ignore` path, write [name={item.value}] in place of the index."
    finding = wanted.desired.finding("sync/ignore-moved", (), message, hint)
    return ObjectError(ErrorKind.INVALID, (finding,))


def _blocked(context: CompareContext, key: DiffKey, wanted: Wanted) -> ObjectDiff | None:
    """Where its kind or its namespace is missing. The plan may be about to create that."""
    if not context.serves(key.id, wanted.api_version):
        why = f"the cluster does not serve {key.id.kind} of {wanted.api_version}"
        other = context.api.discovery.find(key.id.type)
        why += f", but of {other.api_version}: change its apiVersion" if other else " yet"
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
    if drifted.diff.drift:
        healing = drifted.diff.healing
        step = replace(_recreation(step, healing.after if healing else None), overwrites_drift=True)
    elif key.id.type in BY_KIND and (entry := _last_applied(context, key)):
        baseline = context.desired_states.baseline(key.id, entry)
        was = baseline and context.dry_runner.creation(
            baseline.wanted.manifest(context.owner, None)
        )
        step = _recreation(step, was.after if was else None)
    return _with_change(context, drifted.diff, step, key)


def _last_applied(context: CompareContext, key: DiffKey) -> Entry | None:
    """By this Sync, or by the one from which the object is moving here."""
    entry = key.entry if key.entry and key.entry.wanted else context.other_syncs.entry(key.id)
    return entry if entry and entry.wanted and entry.role != "watched" else None


def _recreation(step: Apply | Replace, was: Json | None) -> Apply | Replace:
    """The nodes may still run what was deleted, so the change is judged against that."""
    if was or not step.sets_up_gpus:
        return replace(step, before=was)
    reason = f"{step.id} was deleted, and what it was before is unknown"
    hint = "Compare the commit with what the nodes run."
    return replace(step, impact=not_assessed(reason, hint, step.wanted.desired.locate()))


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
    if Owner.of(live) not in (None, context.owner):  # Its drift is another Sync's to know.
        overwrites |= _by_hand(found, live)
    step = replace(context.step(wanted, live, dry_run), overwrites_drift=overwrites)
    return _with_change(context, diff, step, key)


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
    left = [d for d in drifted.found if d.before is not None and not is_in(d.path, live, manifest)]
    diff = only(drifted, [*overwritten, *left])
    if diff.drift is None or drifted.found:
        return diff, bool(overwritten)
    return (diff, True) if _by_hand(found, live) else (ObjectDiff(), False)


def _by_hand(found: list[Difference], live: Json) -> bool:
    """With no baseline, only managedFields can tell."""
    entries = managers(live)
    return any((writer := writer_of(d, entries)) and writer.interactive for d in found)


def _unclaimed_manifest(context: CompareContext, key: DiffKey, live: Json) -> Json | None:
    """What we applied, where a client or a restore from backup has wiped the record of it."""
    entries = live["metadata"].get("managedFields") or ()
    if not key.entry or any(entry.get("manager") == FIELD_MANAGER for entry in entries):
        return None
    baseline = context.desired_states.baseline(key.id, key.entry)
    return baseline.wanted.manifest(context.owner, live) if baseline else None


def _with_change(
    context: CompareContext, diff: ObjectDiff, step: Apply | Replace, key: DiffKey
) -> ObjectDiff:
    if error := _too_large(context, step):
        return replace(diff, error=error)
    return replace(diff, change=step, wait=key.wait, recheck=diff.recheck or bool(step.error))


def _too_large(context: CompareContext, step: Apply | Replace) -> ObjectError | None:
    """A dry run stops short of etcd. The server itself limits a ConfigMap and a Secret."""
    code = "cluster/too-large"
    if step.id.type in (CONFIG_MAP, SECRET) or code in context.allowed:
        return None
    if (size := len(canonical(step.manifest))) <= _ETCD_LIMIT:
        return None
    message = f"{step.id} is too large: its size is {size / 2**20:.1f} MiB, and etcd stores 1.5 MiB"
    hint = f"{TOO_LARGE} If your etcd takes more, add {code} to the Cluster's `allow`."
    return ObjectError(ErrorKind.INVALID, (step.wanted.desired.finding(code, (), message, hint),))
