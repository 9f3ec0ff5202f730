"""A plan from two versions of the intent, with no cluster."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

from gitopsd.model.impact import combined
from gitopsd.model.objects import ObjectId
from gitopsd.model.ownership import outlives_git
from gitopsd.model.plan import Plan
from gitopsd.model.record import Json
from gitopsd.planning.diff import differences, field_changes
from gitopsd.planning.holds import Scene, find_holds, is_mass_deletion
from gitopsd.planning.inventory import Entry, Role
from gitopsd.planning.policy import SyncPolicy
from gitopsd.planning.steps import Apply, Delete, RecordOnly, Replace, Step
from gitopsd.planning.wanted import DesiredState, Wanted
from gitopsd.providers import pipeline
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.workloads import askers
from gitopsd.providers.kubernetes.workloads import deletes_claims
from gitopsd.providers.registry import BY_KIND


def compare(base: DesiredState | None, head: DesiredState, context: Context) -> Plan:
    old = base.wanted if base else {}
    both = (*old.values(), *head.wanted.values())
    resources = (wanted.desired.body for wanted in both if wanted.id[:2] in BY_KIND)
    setup = pipeline.setup_ids({*old, *head.wanted}, resources, context)
    bodies = ((id, wanted.desired.body) for id, wanted in head.wanted.items())
    context = replace(context, workloads=cache(partial(askers, bodies)))
    steps = [
        step
        for wanted in head.wanted.values()
        if (step := _step(old.get(wanted.id), wanted, head, wanted.id in setup, context))
    ]
    owned = [wanted for wanted in old.values() if not wanted.desired.writer]
    gone = [w for w in owned if w.id not in head.wanted and not outlives_git(w.desired.body)]
    role: Role = "leaving-in-bulk" if is_mass_deletion(len(gone), len(owned)) else "leaving"
    steps += [
        Delete(
            id=w.id,
            api_version=w.api_version,
            entry=Entry(w.api_version, head.revision, role=role),
            deletes_claims=deletes_claims(w.desired.body, None),
        )
        for w in gone
    ]
    before: dict[ObjectId, Json] = {
        id: as_stored(wanted.manifest(None, None), context)
        for id, wanted in old.items()
        if id in setup
    }
    batches = find_holds(steps, Scene(head.wanted, before, context), SyncPolicy())
    return Plan(
        changes=tuple(step.change() for step in steps if step.writes),
        indirect=tuple(step.change() for step in steps if not step.writes),
        impact=combined(impact for batch in batches for impact in batch.impacts),
        holds=tuple(batch.hold for batch in batches if batch.hold),
    )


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
    found = differences(old.manifest(None, None), manifest, new.ignored) if old else []
    if old and not found:
        return None
    common: dict[str, Any] = {
        "action": "update" if old else "create",
        "id": new.id,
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
