"""A plan from two versions of the intent, with no cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from gitopsd.deployers import READERS
from gitopsd.model.charts import ChartRelease
from gitopsd.model.documents import Document
from gitopsd.model.findings import Finding
from gitopsd.model.impact import Impact, combined
from gitopsd.model.objects import ObjectId, ObjectRef
from gitopsd.model.ownership import outlives_git
from gitopsd.model.plan import Change, Plan
from gitopsd.model.record import Json
from gitopsd.model.rollout.settings import Steering
from gitopsd.planning.fields.diff import differences, field_changes
from gitopsd.planning.holds import Scene, find_holds, is_mass_deletion
from gitopsd.planning.inventory import Entry, Role
from gitopsd.planning.policy import SyncPolicy
from gitopsd.planning.steps import Apply, Delete, RecordOnly, Replace, Step
from gitopsd.planning.wanted import DesiredState, Wanted
from gitopsd.providers import pipeline
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.workloads import askers
from gitopsd.providers.installed import Among, Pair, paired, rendered
from gitopsd.providers.kubernetes.workloads import deletes_claims
from gitopsd.providers.registry import BY_KIND


def compare(
    base: DesiredState | None,
    head: DesiredState,
    context: Context,
    pairs: Sequence[Pair] | None = None,
    *,
    is_whole: bool = True,
    steered: bool = False,
) -> Plan:
    """`pairs` has the releases that are read from more than these objects.

    `steered`: gitopsd applies it. No other tool knows `spec.rollout`.
    """
    pairs = pairs_of(base, head, context) if pairs is None else pairs
    if not (head.expanded.intent.charts or (base and base.expanded.intent.charts)):
        return _compare(base, head, context, pairs, is_whole, steered, list)
    from gitopsd.planning.charts.offline import comparable, unrendered, with_hooks

    sides = base and comparable(base, head), comparable(head, base)
    planned = _compare(*sides, context, pairs, is_whole, steered, partial(with_hooks, *sides))
    gaps = list(unrendered(base, head))
    impact = combined([planned.impact, *(gap for gap in gaps if isinstance(gap, Impact))])
    findings = tuple(gap for gap in gaps if isinstance(gap, Finding))
    return planned.model_copy(update={"impact": impact, "findings": findings})


def _compare(
    base: DesiredState | None,
    head: DesiredState,
    context: Context,
    pairs: Sequence[Pair],
    is_whole: bool,
    steered: bool,
    completed: Callable[[list[Step]], list[Step]],
) -> Plan:
    old = base.wanted if base else {}
    if steered and (settings := head.expanded.intent.settings.rollout):
        context = replace(context, rollout=Steering(settings))
    both = (*old.values(), *head.wanted.values())
    resources = (wanted.desired.body for wanted in both if wanted.id[:2] in pipeline.STEERING)
    charted = (it.body for pair in pairs for side in pair for it in rendered(side).values())
    setup = pipeline.setup_ids({*old, *head.wanted}, [*resources, *charted], context)
    setup.update(id for pair in pairs for id in pair.ids)
    bodies = ((id, wanted.desired.body) for id, wanted in head.wanted.items())
    context = replace(context, workloads=cache(partial(askers, bodies)))
    steps = [
        step
        for wanted in head.wanted.values()
        if (step := _step(old.get(wanted.id), wanted, head, wanted.id in setup, context))
    ]
    owned = [wanted for wanted in old.values() if not wanted.desired.writer]
    gone = [w for w in owned if w.id not in head.wanted and not outlives_git(w.desired.body)]
    in_bulk = is_whole and is_mass_deletion(len(gone), len(owned))
    role: Role = "leaving-in-bulk" if in_bulk else "leaving"
    steps += [
        Delete(
            id=w.id,
            api_version=w.api_version,
            entry=Entry(w.api_version, head.revision, role=role),
            release=w.desired.release,
            deletes_claims=deletes_claims(w.desired.body, None),
        )
        for w in gone
    ]
    steps = completed(steps)
    before: dict[ObjectId, Json] = {
        id: as_stored(wanted.manifest(None, None), context)
        for id, wanted in old.items()
        if id in setup
    }
    scene = Scene(head.wanted, before, context, pairs)
    batches = find_holds(steps, scene, SyncPolicy())
    # A release may change through a file or a variable, and no object with it.
    written = {step.id for step in steps}
    unwritten = {pair.ids[0] for pair in pairs} - written
    impacts = [impact for batch in batches for impact in batch.impacts]
    impacts += [impact for id, impact in scene.impacts(steps).items() if id in unwritten]
    indirect = [step.change() for step in steps if not step.writes]
    indirect += [it for pair in pairs for it in _rendered(pair) if it.object.id not in written]
    return Plan(
        changes=tuple(step.change() for step in steps if step.writes),
        indirect=tuple(indirect),
        impact=combined(impacts),
        holds=tuple(batch.hold for batch in batches if batch.hold),
    )


def pairs_of(base: DesiredState | None, head: DesiredState, context: Context) -> list[Pair]:
    """The releases of GPU software that other tools' objects among these declare."""
    old, new = (_releases(side) if side else [] for side in (base, head))
    return paired(old, new, context)


def _releases(state: DesiredState) -> list[ChartRelease]:
    if not any(kind in READERS for kind in state.expanded.objects.kinds()):
        return []
    documents = {
        id: Document(wanted.manifest(None, None), wanted.desired.document.origin)
        for id, wanted in state.wanted.items()
    }
    return Among(documents).releases()


def _rendered(pair: Pair) -> Iterator[Change]:
    """What Helm will change. Nothing is known where a side has no table."""
    old, new = rendered(pair.before), rendered(pair.after)
    is_known = all(side.version for side in pair if side)
    for id, desired in (old | new).items() if is_known else ():
        ref = ObjectRef.of(desired.body)
        if id not in old or id not in new:
            yield Change(action="create" if id in new else "delete", object=ref)
        elif found := differences(old[id].body, new[id].body):
            yield Change(action="update", object=ref, fields=field_changes(id, found))


def as_stored(body: Json, context: Context) -> Json:
    """With the defaults that the API server would fill in, if it is of a provider's kind."""
    from gitopsd.providers.schema import with_defaults

    if ObjectId.of(body).type not in BY_KIND:
        return body
    return with_defaults(body, pipeline.operator_version(body, context))


def _step(
    old: Wanted | None, new: Wanted, head: DesiredState, in_setup: bool, context: Context
) -> Step | None:
    if old and old.digest == new.digest:
        return None
    manifest = new.manifest(None, None)
    if old and new.desired.generated:
        manifest = new.keeping(old.desired.body) | {"metadata": manifest["metadata"]}
    found = differences(old.manifest(None, None), manifest, new.ignored) if old else []
    if old and not found:
        return None
    common: dict[str, Any] = {
        "action": "update" if old else "create",
        "id": new.id,
        "release": new.desired.release,
        "api_version": new.api_version,
        "entry": Entry(new.api_version, head.revision, new.digest),
        "after": as_stored(manifest, context) if in_setup else None,
        "fields": field_changes(new.id, found),
        "deletes_claims": bool(old and deletes_claims(old.desired.body, manifest)),
    }
    if new.desired.writer and new.desired.overlay == (old.desired.overlay if old else None):
        return RecordOnly(**common)
    if any(d.path[0] == "spec" for d in found) and pipeline.replaces_freely(new.desired):
        common["action"] = "replace"
        return Replace(**common, wanted=new, manifest=manifest)
    return Apply(**common, wanted=new, manifest=manifest)
