"""Plans and drift, in a size that a custom resource can hold.

The first of a long list is stored as it is, for kubectl to show, and the whole list beside it as
gzipped JSON. The budgets are bytes, and keep each resource well below etcd's 1.5 MiB.
"""

import base64
import gzip
import json
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from gitopsd.model.impact import Impact
from gitopsd.model.objects import canonical, digest
from gitopsd.model.plan import Change, Drift, DriftRound, Hold
from gitopsd.model.record import Json, Record
from gitopsd.model.resources import Operation
from gitopsd.planning.records.excerpts import excerpts

R = TypeVar("R", bound=Record)

MOST_ITEMS = 50
"""Of findings, waits and unhealthy objects."""
MOST_HOLDS = 200
_MOST_CHANGES = 100
_MOST_NODES = 200
_MOST_PODS = 200
_MOST_ROUNDS = 50
_LISTED_BYTES = 30_000
_PACKED_CHANGES_BYTES = 200_000
_PACKED_HOLDS_BYTES = 400_000
_DRIFT_BYTES = 200_000


def stored_changes(changes: Sequence[Change], budget: int = _LISTED_BYTES) -> tuple[Change, ...]:
    """The first changes. `budget` is for the fields of all of them together."""
    stored = []
    for change in map(_shortened, changes[:_MOST_CHANGES]):
        fields, budget = _within(change.fields, budget)
        stored.append(_with_fields(change, fields))
    return tuple(stored)


def packed_changes(changes: Sequence[Change]) -> str:
    """All of them. Where they do not fit, the later ones lose their fields, then their place."""
    kept = [_shortened(change) for change in changes]
    detailed = len(kept)
    while len(packed := _pack([change.to_stored() for change in kept])) > _PACKED_CHANGES_BYTES:
        if detailed:
            detailed //= 2
            kept[detailed:] = (_with_fields(change, ()) for change in kept[detailed:])
        else:
            del kept[len(kept) // 2 :]
    return packed if changes else ""


def unpacked_changes(packed: str) -> tuple[Change, ...]:
    return tuple(map(Change.model_validate, _unpack(packed))) if packed else ()


def operation_changes(changes: Sequence[Change]) -> Json:
    """The fields of an Operation's status that hold them. `whole_operation` gives them back."""
    listed = stored_changes(changes)
    complete = len(listed) == len(changes) and not any(change.more_fields for change in listed)
    packed = "" if complete else packed_changes(changes)
    return {"changes": listed, "change_count": len(changes), "packed_changes": packed}


def whole_operation(operation: Operation) -> Operation:
    status = operation.status
    if not status.packed_changes:
        return operation
    whole = {"changes": unpacked_changes(status.packed_changes), "packed_changes": ""}
    return operation.model_copy(update={"status": status.model_copy(update=whole)})


def stored_holds(holds: Sequence[Hold]) -> tuple[Hold, ...]:
    """For a Sync's status, where `whole_hold` gives each back."""
    stored, budget = [], _PACKED_HOLDS_BYTES
    for listed, hold in zip(listed_holds(holds), holds, strict=False):
        complete = (listed.changes, listed.impact) == (hold.changes, hold.impact)
        packed = "" if complete else _packed_hold(hold, budget)
        budget -= len(packed)
        stored.append(listed.model_copy(update={"packed": packed}))
    return tuple(stored)


def listed_holds(holds: Sequence[Hold]) -> tuple[Hold, ...]:
    """Each with whole counts, and the first of its changes, nodes and pods."""
    kept = holds[:MOST_HOLDS]
    share = max(len(kept), 1)
    return tuple(
        hold.model_copy(
            update={
                "changes": stored_changes(
                    hold.changes[: 2 * MOST_HOLDS // share], _LISTED_BYTES // share
                ),
                "impact": hold.impact.model_copy(
                    update={
                        "nodes": hold.impact.nodes[: _MOST_NODES // share],
                        "pods": hold.impact.pods[: _MOST_PODS // share],
                        "rollout": (plan := hold.impact.rollout) and plan.cut(_MOST_PODS // share),
                    }
                ),
                "change_count": len(hold.changes),
                "node_count": len(hold.impact.nodes),
            }
        )
        for hold in kept
    )


def whole_hold(hold: Hold) -> Hold:
    if not hold.packed:
        return hold
    impact, changes = _unpack(hold.packed)
    whole = {"impact": Impact.model_validate(impact), "packed": ""}
    listed = tuple(map(Change.model_validate, changes)) or hold.changes
    return hold.model_copy(update={**whole, "changes": listed})


def stored_drift(drift: Drift) -> Drift:
    shortened = (
        field.model_copy(update=dict(zip(("want", "live"), pair, strict=True)))
        for field in drift.fields
        for pair in [excerpts(field.want, field.live)]
    )
    fields, _ = _within(shortened, _DRIFT_BYTES)
    more = drift.more_fields + len(drift.fields) - len(fields)
    update = {"fields": fields, "more_fields": more, "digest": edit_digest(drift)}
    return drift.model_copy(update=update)


def edit_digest(drift: Drift) -> str:
    """Equal for one hand edit, whether it was compared just now or read from its record."""
    edited = [] if drift.deleted else [(field.path, field.live) for field in drift.fields]
    return drift.digest or digest((drift.deleted, edited))


def stored_rounds(rounds: Sequence[DriftRound]) -> tuple[DriftRound, ...]:
    """The first, which began the episode, and as many of the latest as fit."""
    latest, _ = _within(reversed(rounds[1:][1 - _MOST_ROUNDS :]), _DRIFT_BYTES)
    return (*rounds[:1], *reversed(latest))


def _shortened(change: Change) -> Change:
    fields = tuple(
        field.model_copy(update=dict(zip(("before", "after"), pair, strict=True)))
        for field in change.fields
        for pair in [excerpts(field.before, field.after)]
    )
    return change.model_copy(update={"fields": fields})


def _with_fields(change: Change, fields: Sequence[object]) -> Change:
    more = change.more_fields + len(change.fields) - len(fields)
    return change.model_copy(update={"fields": fields, "more_fields": more})


def _within(records: Iterable[R], budget: int) -> tuple[tuple[R, ...], int]:
    """The first that fit, and what is left of the budget."""
    kept = []
    for record in records:
        budget -= len(canonical(record.to_stored()))
        if budget < 0:
            break
        kept.append(record)
    return tuple(kept), budget


def _packed_hold(hold: Hold, budget: int) -> str:
    """What it hits matters most, so its changes are given up first."""
    impact, changes = hold.impact.to_stored(), [_shortened(change) for change in hold.changes]
    attempts = [changes, [_with_fields(change, ()) for change in changes], []]
    packs = (_pack([impact, [change.to_stored() for change in kept]]) for kept in attempts)
    return next((packed for packed in packs if len(packed) <= budget), "")


def _pack(value: Any) -> str:
    return base64.b64encode(gzip.compress(canonical(value).encode(), 4, mtime=0)).decode()


def _unpack(packed: str) -> Any:
    return json.loads(gzip.decompress(base64.b64decode(packed)))
