"""The kinds that have models here."""

from gitopsd.model.objects import Kind, ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.kubernetes.custom import Schemas
from gitopsd.providers.registry import BY_KIND, PROVIDERS


def schemas_of(kind: Kind) -> Schemas | None:
    return BY_KIND[kind].schemas() if kind in BY_KIND else None


def all_schemas() -> list[Schemas]:
    return [schemas for provider in PROVIDERS if (schemas := provider.schemas())]


def with_defaults(body: Json, version: str | None) -> Json:
    """As that operator version's CRD would store it. Other kinds come back unchanged."""
    schemas = schemas_of(ObjectId.of(body).type)
    return schemas.with_defaults(body, version) if schemas else body


def gpu_crds() -> list[Json]:
    """Of the newest releases, for a cluster in which no operator is installed."""
    return [resource.crd() for schemas in all_schemas() for resource in schemas.resources]
