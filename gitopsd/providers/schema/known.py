"""The kinds that have models here."""

from importlib import import_module

from gitopsd.model.objects import Kind, ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.kubernetes.custom import Resource, Schemas, series
from gitopsd.providers.kubernetes.structural import defaulted

# Imported on demand: defining a vendor's models takes longer than all the checks.
_MODELS = {
    "nvidia.com": "gitopsd.providers.nvidia.models",
    "amd.com": "gitopsd.providers.amd.models",
    "cozystack.io": "gitopsd.providers.cozystack.models",
}


def schemas_of(group: str) -> Schemas | None:
    return import_module(_MODELS[group]).SCHEMAS if group in _MODELS else None


def all_schemas() -> list[Schemas]:
    return [schemas for group in _MODELS if (schemas := schemas_of(group))]


def find(kind: Kind) -> tuple[Schemas, Resource] | None:
    if schemas := schemas_of(kind.group):
        for resource in schemas.resources:
            if resource.kind == kind:
                return schemas, resource
    return None


def with_defaults(body: Json, version: str | None) -> Json:
    """As that operator version's CRD would store it. Other kinds come back unchanged."""
    known = find(ObjectId.of(body).type)
    if known is None:
        return body
    schemas, resource = known
    stored: Json = defaulted(body, resource.schema(series(schemas.release_for(version))))
    return stored


def gpu_crds() -> list[Json]:
    """Of the newest releases, for a cluster in which no operator is installed."""
    return [resource.crd() for schemas in all_schemas() for resource in schemas.resources]
