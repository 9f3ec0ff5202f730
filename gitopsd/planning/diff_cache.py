"""Object diffs that are kept between syncs, and the events that end them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import assert_never

from gitopsd.model.objects import ObjectId
from gitopsd.planning.situations import DiffKey, ObjectDiff


class Event(Enum):
    NEW_COMMIT = auto()
    POLICY_CHANGED = auto()
    RETRY_DUE = auto()
    SCHEMA_CHANGED = auto()


@dataclass(frozen=True)
class Wrote:
    ids: Collection[ObjectId]
    prerequisites: bool = False
    """Only prerequisites were written, for whose want other dry runs had failed."""


def ends(event: Event | Wrote, key: DiffKey, diff: ObjectDiff) -> bool:
    """Whether the event ends a diff. An edit in Git or the cluster changes the key instead."""
    match event:
        case Event.NEW_COMMIT:
            # Whether a Namespace or a CRD is still in use depends on the whole commit.
            return key.leaves or diff.recheck
        case Event.RETRY_DUE:
            return diff.recheck
        case Event.POLICY_CHANGED | Event.SCHEMA_CHANGED:
            # What was only reported for hours is looked at afresh before it is written.
            return True
        case Wrote():
            return key.id in event.ids or (event.prerequisites and diff.recheck)
        case _:
            assert_never(event)


class DiffCache:
    """The diffs of the latest comparison."""

    def __init__(self) -> None:
        self.diffs: Mapping[DiffKey, ObjectDiff] = {}

    def invalidate(self, event: Event | Wrote) -> None:
        self.diffs = {key: diff for key, diff in self.diffs.items() if not ends(event, key, diff)}
