"""The objects that carry a Sync's label, reduced to what tells whether to look closer."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from gitopsd.cluster.api import Api, version_of
from gitopsd.cluster.parallel import in_parallel
from gitopsd.model.findings import failure
from gitopsd.model.health import Health
from gitopsd.model.live import Live, Query, Unreadable
from gitopsd.model.objects import SYNC_LABEL, Kind, ObjectId
from gitopsd.model.ownership import Owner
from gitopsd.model.record import Json
from gitopsd.planning.fields.content import live_digest
from gitopsd.providers.kubernetes.health import health_of


class Seen(NamedTuple):
    id: ObjectId
    api_version: str
    owner: Owner | None
    digest: str
    health: Health


def seen(body: Json) -> Seen:
    id = ObjectId.of(body)
    return Seen(id, body["apiVersion"], Owner.of(body), live_digest(body), health_of(body))


def read_owned(
    api: Api, live: Live, objects: Iterable[tuple[ObjectId, str]], owner: Owner, *, shared: bool
) -> dict[tuple[ObjectId, str], Seen]:
    """By identity and API version. With `shared`, one query for each kind serves every Sync."""
    namespaces: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for id, api_version in objects:
        namespaces[id.group, id.kind, api_version].add(id.namespace)
    labels = SYNC_LABEL if shared else f"{SYNC_LABEL}={owner.name}"
    queries = [
        Query(Kind(group, kind), seen, space, labels, version=version_of(version))
        for (group, kind, version), spaces in namespaces.items()
        # A confined account may list only its own namespaces.
        for space in (spaces if api.impersonating else ("",))
    ]
    try:
        answers = in_parallel(live.select, queries)
    except Unreadable as error:
        hint = "Grant get, list and watch on every kind that the Sync applies."
        raise failure("cluster/forbidden", str(error), hint) from None
    return {(s.id, s.api_version): s for answer in answers for s in answer if s.owner == owner}
