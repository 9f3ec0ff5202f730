"""gitopsd's own CustomResourceDefinitions, generated from their models."""

from collections.abc import Sequence

from pydantic import BaseModel

from gitopsd.model import resources
from gitopsd.model.objects import API_VERSION, GROUP, Kind
from gitopsd.model.record import Json
from gitopsd.model.schema.definitions import column, definition, resource_schema
from gitopsd.model.schema.openapi import FREE_FORM, RULES, schema_of, without

# The name is a label value, and the start of the names of the Sync's records.
LONGEST_SYNC_NAME = 50


def own_crds() -> list[Json]:
    """Sync, Inventory, Operation and Drift."""
    return [_sync(), _inventory(), _operation(), _drift()]


def _sync() -> Json:
    ready = '.status.conditions[?(@.type=="Ready")]'
    return _own(
        resources.SYNC,
        "syncs",
        "A folder of a Git repository, and how a cluster is kept equal to it.",
        [
            column("Ready", f"{ready}.status"),
            column("Health", ".status.health"),
            column("Policy", ".spec.policy"),
            column("Objects", ".status.objects", "integer"),
            column("Drifted", ".status.drifted", "integer"),
            column("Suspended by", ".status.suspension.by"),
            column("Status", f"{ready}.message"),
            column("Revision", ".status.revision", wide=True),
            column("Pinned by", ".status.pin.by", wide=True),
            column("URL", ".spec.source.url", wide=True),
            column("Ref", ".spec.source.ref", wide=True),
            column("Path", ".spec.source.path", wide=True),
        ],
        metadata={
            "type": "object",
            "properties": {"name": {"type": "string", "maxLength": LONGEST_SYNC_NAME}},
        },
        # The one spec that people write, so the one whose defaults are worth showing.
        spec=schema_of(resources.SyncSpec),
        status=_recorded(resources.SyncStatus),
    )


def _inventory() -> Json:
    return _own(
        resources.INVENTORY,
        "inventories",
        "The objects that a Sync owns. Only gitopsd writes it.",
        [column("Objects", ".spec.count", "integer")],
        spec=_recorded(resources.InventorySpec),
    )


def _operation() -> Json:
    immutable = {"rule": "self == oldSelf", "message": "is immutable; create a new Operation"}
    return _own(
        resources.OPERATION,
        "operations",
        "One thing that was asked of a Sync, or that it did.",
        [
            column("Sync", ".spec.sync"),
            column("Action", ".spec.action"),
            column("By", ".spec.by"),
            column("Outcome", ".status.outcome"),
            column("Changes", ".status.changeCount", "integer"),
            column("Reason", ".spec.reason"),
            column("Revision", ".status.revision", wide=True),
            column("Message", ".status.message", wide=True),
        ],
        spec={**_recorded(resources.OperationSpec), RULES: [immutable]},
        status={**_recorded(resources.OperationStatus), "default": {"outcome": "pending"}},
    )


def _drift() -> Json:
    return _own(
        resources.DRIFT,
        "drifts",
        "One episode in which an object differed from Git.",
        [
            column("Sync", ".spec.sync"),
            column("Kind", ".spec.object.kind"),
            column("Object", ".spec.object.name"),
            column("State", ".spec.state"),
            column("Field", ".spec.fields[0].path"),
            column("Manager", ".spec.fields[0].manager"),
            column("Count", ".spec.count", "integer"),
            column("Last seen", ".spec.lastSeen", "date"),
            column("Object namespace", ".spec.object.namespace", wide=True),
            column("Deleted", ".spec.deleted", "boolean", wide=True),
            column("Note", ".spec.note", wide=True),
        ],
        spec=_recorded(resources.DriftSpec),
    )


def _own(kind: Kind, plural: str, purpose: str, columns: Sequence[Json], **parts: Json) -> Json:
    schema = {**resource_schema(**parts), "description": purpose, "required": ["spec"]}
    version = API_VERSION.removeprefix(f"{GROUP}/")
    return definition(kind, version, plural, schema, columns=columns, categories=["gitopsd"])


def _recorded(model: type[BaseModel]) -> Json:
    """What gitopsd writes is stored as it is written."""
    return _nullable_where_free(without(schema_of(model), "default"))


def _nullable_where_free(schema: Json) -> Json:
    if schema.get(FREE_FORM):
        return {**schema, "nullable": True}
    if "items" in schema:
        return {**schema, "items": _nullable_where_free(schema["items"])}
    fields = schema.get("properties", {}).items()
    properties = {name: _nullable_where_free(field) for name, field in fields}
    return {**schema, "properties": properties} if properties else schema
