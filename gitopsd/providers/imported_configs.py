"""The ConfigMaps that an imported GPU resource names, which belong in Git with it."""

from collections.abc import Iterable

from gitopsd.model.live import Query, whole
from gitopsd.model.objects import ADOPT_ANNOTATION, CONFIG_MAP, ObjectId
from gitopsd.model.ownership import tool_of
from gitopsd.model.record import Json
from gitopsd.providers.context import Context


def config_maps(named: Iterable[ObjectId], context: Context) -> list[Json]:
    """The live ones, but for those that an operator makes by itself."""
    queries = (
        Query(CONFIG_MAP, whole, id.namespace, fields=f"metadata.name={id.name}")
        for id in sorted(set(named))
        if id.type == CONFIG_MAP
    )
    found = (body for query in queries for body in context.select(query))
    return [body for body in found if not body["metadata"].get("ownerReferences")]


def as_manifest(live: Json) -> Json:
    metadata: Json = {key: live["metadata"][key] for key in ("name", "namespace")}
    if tool_of(live):
        metadata["annotations"] = {ADOPT_ANNOTATION: "true"}
    content: Json = {key: live[key] for key in ("data", "binaryData", "immutable") if key in live}
    return {"apiVersion": "v1", "kind": CONFIG_MAP.kind, "metadata": metadata, **content}
