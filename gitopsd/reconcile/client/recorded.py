"""A plan from a Sync's records, for one who may not make dry runs."""

from collections.abc import Sequence

from gitopsd.model.impact import combined
from gitopsd.model.plan import Change, Drift, FieldChange, Plan
from gitopsd.model.resources import Sync
from gitopsd.model.snapshot import Commit
from gitopsd.planning.policy import SyncPolicy
from gitopsd.planning.records import unpacked_changes, whole_hold


def recorded_plan(sync: Sync, drifts: Sequence[Drift], policy: SyncPolicy) -> Plan:
    """What the last run left unapplied, and the healing that this policy would add."""
    status = sync.status
    holds = [whole_hold(hold) for hold in status.holds]
    held = [change for hold in holds for change in hold.changes]
    changes = [*unpacked_changes(status.packed_pending), *held]
    changing = {change.object.id for change in changes}
    healing = (
        drift for drift in drifts if drift.state == "open" and policy.may_heal(drift.object.id)
    )
    changes += (_healing(drift) for drift in healing if drift.object.id not in changing)
    pinned = next((c for c in status.applied if status.pin and c.id == status.pin.commit), None)
    return Plan(
        cluster=sync.name,
        commit=Commit.model_validate(dict(pinned)) if pinned else status.fetched,
        findings=status.findings,
        changes=tuple(changes),
        impact=combined(hold.impact for hold in holds),
        holds=tuple(
            hold
            for hold in holds
            if not (hold.manual_sync and policy.by_person and not policy.only)
            if not (hold.window and policy.window_open)
        ),
        waits=status.waits,
        drifts=tuple(drifts),
    )


def _healing(drift: Drift) -> Change:
    fields = (FieldChange(path=one.path, before=one.live, after=one.want) for one in drift.fields)
    return Change(
        action="create" if drift.deleted else "update",
        object=drift.object,
        fields=() if drift.deleted else tuple(fields),
        healing=True,
        more_fields=0 if drift.deleted else drift.more_fields,
        notes=(drift.note,) if drift.note else (),
    )
