"""The health of everything in an inventory."""

from collections.abc import Iterator, Mapping

from gitopsd.model.health import HEALTHY, Health, ObjectHealth
from gitopsd.model.objects import ObjectId, ObjectRef
from gitopsd.planning.inventory import Entries
from gitopsd.reconcile.observed import Seen

_MISSING = Health.model_construct(state="progressing", message="it does not exist")


def object_health(
    entries: Entries,
    seen: Mapping[tuple[ObjectId, str], Seen],
    steered: Mapping[ObjectId, Health],
) -> Iterator[tuple[ObjectId, ObjectHealth | None]]:
    for id, entry in entries.items():
        found = seen.get((id, entry.api_version))
        health = steered.get(id) or (found.health if found else None)
        if health is None and entry.leaving:
            continue
        if health is HEALTHY:
            yield id, None
        else:
            ref = ObjectRef.to(id, entry.api_version)
            yield id, ObjectHealth(object=ref, **dict(health or _MISSING))
