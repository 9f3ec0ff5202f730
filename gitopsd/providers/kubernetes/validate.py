"""Judges a custom resource by a CRD, or by a vendor's models."""

from collections.abc import Callable, Collection
from functools import reduce
from typing import Any

from gitopsd.model.desired import Desired
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Finding
from gitopsd.model.record import Json
from gitopsd.model.schema.mismatches import Mismatches
from gitopsd.model.schema.openapi import FREE_FORM, child_of
from gitopsd.providers.kubernetes.custom import Schemas
from gitopsd.providers.kubernetes.structural import Judge

_OnUnknown = Callable[[FieldPath, Json], None]
_SPEC: FieldPath = ("spec",)


def by_crd(
    desired: Desired, served: dict[str, Json], crd_name: str, vendor: Schemas | None
) -> list[Finding]:
    """`served` has the CRD's schema of each API version. `vendor` words its patterns and rules."""
    found = Mismatches(desired)
    schemas = {version: _with_envelope(schema) for version, schema in served.items()}

    def on_unknown(path: FieldPath, parent: Json) -> None:
        lacking = f"The CRD {crd_name} has no such field."
        found.unknown_field(path, list(parent.get("properties", ())), lacking)

    _judge(desired, found, schemas, vendor, on_unknown)
    return found.findings


def by_model(desired: Desired, vendor: Schemas, version: str | None) -> list[Finding]:
    """As that release of the operator would. A kind that has no model passes."""
    resource, release = vendor.resource(desired.id.type), vendor.release_for(version)
    if resource is None:
        return []
    found = Mismatches(desired)

    def on_unknown(path: FieldPath, parent: Json) -> None:
        having = (r for r in vendor.releases.versions if _has(resource.schema(r), path))
        if later := next(having, None):
            complaint = f"is not a known field in operator {release}; it came with {later}"
            hint = f"Remove it, or upgrade the operator to {later} and say so in the intent."
            found.add("schema/unknown-field", path, complaint, hint)
        else:
            newer = "If your operator's CRD has it, check against that with --crds DIR."
            found.unknown_field(path, list(parent.get("properties", ())), newer)

    schema = _with_envelope(resource.schema(release))
    _judge(desired, found, {resource.version: schema}, vendor, on_unknown)
    return found.findings


def _judge(
    desired: Desired,
    found: Mismatches,
    schemas: dict[str, Json],
    vendor: Schemas | None,
    on_unknown: _OnUnknown,
) -> None:
    group, _, version = desired.body["apiVersion"].rpartition("/")
    if version not in schemas:
        served = [f"{group}/{name}" for name in schemas]
        found.not_allowed(("apiVersion",), desired.body["apiVersion"], served)
        return
    rules = {rule.cel: rule for rule in vendor.rules} if vendor else {}
    judge = Judge(found, rules, vendor.meanings if vendor else {}, on_unknown)
    judge.check(_with_empty_fields(desired), schemas[version])


def _has(schema: Json, path: FieldPath) -> bool:
    return bool(reduce(lambda parent, step: child_of(parent, step) or {}, path, schema))


def _with_envelope(schema: Json) -> Json:
    """Every object has these fields, whatever its CRD says. A CRD may only narrow the name."""
    properties = schema.get("properties", {})
    free = {FREE_FORM: True}
    metadata = {**properties.get("metadata", {}), **free}
    envelope = {"apiVersion": free, "kind": free, "metadata": metadata}
    return {**schema, "properties": {**properties, **envelope}}


def _with_empty_fields(desired: Desired) -> Json:
    """The body with the nulls that were typed: a misspelt field is wrong without a value too."""
    body, document = desired.body, desired.document
    if body is document.body or "spec" not in body:
        return body
    if document.is_ours:
        # The definition's own spec has other fields than the object's.
        patches = [m.source for m in desired.mounts if m.target == _SPEC and len(m.source) > 1]
    else:
        patches = [_SPEC]
    # What a definition spells otherwise than the object does is not the object's to judge.
    renamed = {m.source[:length] for m in desired.mounts for length in range(len(m.source) + 1)}
    spec = body["spec"]
    for source in patches:
        spec = _restored(spec, dig(document.body, *source), source, renamed)
    return {**body, "spec": spec}


def _restored(value: Any, typed: Any, source: FieldPath, renamed: Collection[FieldPath]) -> Any:
    if value is typed:
        return value
    if isinstance(value, list) and isinstance(typed, list) and len(value) == len(typed):
        pairs = enumerate(zip(value, typed, strict=True))
        return [_restored(*pair, (*source, index), renamed) for index, pair in pairs]
    if not (isinstance(value, dict) and isinstance(typed, dict)):
        return value
    fields = dict(value)
    for key, child in typed.items():
        if key in value or (child is None and (*source, key) not in renamed):
            fields[key] = _restored(value.get(key), child, (*source, key), renamed)
    return fields
