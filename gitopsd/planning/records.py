"""Plans and drift, cut to a size that a custom resource can hold."""

from collections.abc import Sequence
from typing import Any

from gitopsd.model.objects import canonical
from gitopsd.model.plan import Change, Drift, Hold

MOST_ITEMS = 50
"""Of findings, waits, holds and unhealthy objects."""
_LONGEST_VALUE = 1000
_MOST_FIELDS = 100
_MOST_CHANGES = 100
_MOST_NODES = 2000
_MOST_PODS = 200


def stored_changes(changes: Sequence[Change], budget: int = _MOST_FIELDS) -> tuple[Change, ...]:
    """`budget` is for the fields of all changes together."""
    stored = []
    for change in changes[:_MOST_CHANGES]:
        fields = tuple(
            field.model_copy(update={"before": _short(field.before), "after": _short(field.after)})
            for field in change.fields[:budget]
        )
        budget -= len(fields)
        stored.append(change.model_copy(update={"fields": fields}))
    return tuple(stored)


def stored_holds(holds: Sequence[Hold]) -> tuple[Hold, ...]:
    kept = holds[:MOST_ITEMS]
    return tuple(
        hold.model_copy(
            update={
                "changes": stored_changes(hold.changes, 2 * _MOST_FIELDS // len(kept)),
                "impact": hold.impact.model_copy(
                    update={
                        "nodes": hold.impact.nodes[: _MOST_NODES // len(kept)],
                        "pods": hold.impact.pods[: _MOST_PODS // len(kept)],
                    }
                ),
            }
        )
        for hold in kept
    )


def stored_drift(drift: Drift) -> Drift:
    fields = tuple(
        field.model_copy(update={"want": _short(field.want), "live": _short(field.live)})
        for field in drift.fields[:_MOST_FIELDS]
    )
    return drift.model_copy(update={"fields": fields})


def _short(value: Any) -> Any:
    text = value if isinstance(value, str) else canonical(value)
    if len(text) <= _LONGEST_VALUE:
        return value
    return f"{text[:_LONGEST_VALUE]}… ({len(text):,} characters)"
