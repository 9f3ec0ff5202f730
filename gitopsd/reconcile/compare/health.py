"""The health of everything in an inventory."""

from collections.abc import Mapping
from heapq import nsmallest
from typing import NamedTuple

from gitopsd.model.health import HEALTHY, Health, HealthState, ObjectHealth, worst
from gitopsd.model.objects import ObjectId, ObjectRef
from gitopsd.planning.inventory import EXPIRED, Entries
from gitopsd.planning.records import MOST_ITEMS
from gitopsd.reconcile.compare.live import Seen

_MISSING = Health.model_construct(state="progressing", message="it does not exist")


class Summary(NamedTuple):
    states: frozenset[HealthState] = frozenset()
    objects: int = 0
    unhealthy_count: int = 0
    unhealthy: tuple[ObjectHealth, ...] = ()
    """Only the first: failures, then rollouts."""

    @property
    def state(self) -> HealthState:
        return worst(self.states) if self.states else "unknown"


def object_health(
    entries: Entries,
    seen: Mapping[tuple[ObjectId, str], Seen],
    steered: Mapping[ObjectId, Health],
) -> dict[ObjectId, Health]:
    healths = {}
    for id, entry in entries.items():
        if found := seen.get((id, entry.api_version)):
            healths[id] = found.health
        elif entry.live == EXPIRED:
            healths[id] = HEALTHY
        elif not entry.leaving:
            healths[id] = _MISSING
    return {**healths, **steered}


def named(id: ObjectId, health: Health, entries: Entries) -> ObjectHealth:
    return ObjectHealth(object=ObjectRef.to(id, entries[id].api_version), **dict(health))


def summarize(healths: Mapping[ObjectId, Health], entries: Entries) -> Summary:
    unhealthy = [item for item in healths.items() if item[1].state != "healthy"]
    first = nsmallest(MOST_ITEMS, unhealthy, lambda it: (it[1].state != "failed", not it[1].nodes))
    return Summary(
        frozenset(health.state for health in healths.values()),
        len(healths),
        len(unhealthy),
        tuple(named(id, health, entries) for id, health in first),
    )
