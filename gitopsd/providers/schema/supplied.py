"""CRDs that a user supplies, which are input like any other and may be malformed."""

from collections.abc import Iterable

from gitopsd.model.desired import Desired
from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import Finding
from gitopsd.model.objects import CRD, Kind
from gitopsd.model.record import Json
from gitopsd.model.schema.mismatches import Mismatches
from gitopsd.model.schema.openapi import FREE_FORM, RULES
from gitopsd.providers.kubernetes.shapes import BOOLEAN, TEXT, list_of, map_of, some
from gitopsd.providers.kubernetes.structural import Judge, defaulted


def _shape_of_schemas() -> Json:
    """As much of a schema as the judge relies on. It contains itself."""
    fields: Json = {}
    schema = {**some(), "properties": fields}
    types = ["string", "integer", "number", "boolean", "object", "array", ""]
    fields.update(
        {
            "type": {**TEXT, "enum": types},
            "properties": map_of(schema),
            "additionalProperties": {"properties": fields, FREE_FORM: True},
            "enum": list_of({"nullable": True, FREE_FORM: True}),
            RULES: list_of(some(rule=TEXT)),
        }
    )
    for names, shape in (
        ("items not", schema),
        ("allOf anyOf oneOf", list_of(schema)),
        ("pattern format", TEXT),
        ("required x-kubernetes-list-map-keys", list_of(TEXT)),
        ("minimum maximum multipleOf", {"type": "number"}),
        ("minLength maxLength minItems maxItems minProperties maxProperties", {"type": "integer"}),
    ):
        fields.update(dict.fromkeys(names.split(), shape))
    return schema


_VERSION = some(name=TEXT, served=BOOLEAN, schema=some(openAPIV3Schema=_shape_of_schemas()))
_VERSIONS = list_of({**_VERSION, "required": ["name"]})


def by_kind(crds: Iterable[Desired]) -> dict[Kind, Desired]:
    """Of two for one kind, the later counts."""
    return {
        Kind(str(dig(crd.body, "spec", "group")), str(dig(crd.body, "spec", "names", "kind"))): crd
        for crd in crds
        if crd.id.type == CRD
    }


def served_schemas(crd: Desired) -> tuple[dict[str, Json], list[Finding]]:
    """By API version. Findings come with no schemas."""
    path = ("spec", "versions")
    versions = dig(crd.body, *path, default=[])
    found = Mismatches(crd)
    Judge(found).check(versions, _VERSIONS, path)
    if found.findings:
        return {}, found.findings
    return {
        version["name"]: dig(version, "schema", "openAPIV3Schema", default=some())
        for version in defaulted(versions, _VERSIONS)
        if version.get("served", True)
    }, []
