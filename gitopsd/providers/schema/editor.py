"""One JSON Schema for every file of intent, which gives editors completion."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from gitopsd.model.objects import API_VERSION
from gitopsd.model.record import Json
from gitopsd.model.schema.openapi import FREE_FORM, child_of, schema_of
from gitopsd.model.settings import ClusterSettings
from gitopsd.providers.kubernetes.custom import Patch
from gitopsd.providers.kubernetes.shapes import METADATA, some
from gitopsd.providers.registry import BY_DEFINITION
from gitopsd.providers.schema.known import all_schemas

# No patterns: editors backtrack, and one of AMD's would freeze them. Nothing is required either,
# since any document may be a patch on an earlier layer.
_KEPT = ("type", "enum", "description", "default", "examples", "minimum", "maximum")


def editor_schema() -> Json:
    """Draft 7, which the YAML language server knows best. Other kinds pass unjudged."""
    vendors = all_schemas()
    patches = [patch for vendor in vendors for patch in vendor.patches]
    models = {kind: provider.definition_model(kind) for kind, provider in BY_DEFINITION.items()}
    models["Cluster"] = ClusterSettings
    specs = {
        (API_VERSION, kind): _definition(model, [p for p in patches if p.definition == kind])
        for kind, model in models.items()
    }
    for resource in (resource for vendor in vendors for resource in vendor.resources):
        specs[f"{resource.kind.group}/{resource.version}", resource.kind.kind] = schema_of(
            resource.spec
        )
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "gitopsd intent",
        "type": ["object", "null"],
        "properties": {
            "apiVersion": {"type": "string", "examples": sorted({api for api, _ in specs})},
            "kind": {"type": "string", "examples": [kind for _, kind in specs]},
            "metadata": _for_editors(some(**METADATA["properties"])),
        },
        "allOf": [_when(api, kind, _for_editors(spec)) for (api, kind), spec in specs.items()],
    }


def _when(api_version: str, kind: str, spec: Json) -> Json:
    identity = {"apiVersion": {"const": api_version}, "kind": {"const": kind}}
    return {
        "if": {"properties": identity, "required": list(identity)},
        "then": {"properties": {"spec": spec}},
    }


def _definition(model: type[BaseModel], patches: Sequence[Patch]) -> Json:
    generated = model.model_json_schema()
    schema: Json = _inlined(generated, generated.get("$defs", {}))
    for patch in patches:
        place = schema
        for step in patch.path:
            place = child_of(place, step) or {}
        place["additionalProperties"] = False
        place["properties"] = {
            name: field
            for target in patch.models
            for name, field in schema_of(target)["properties"].items()
        }
    return schema


def _inlined(value: Any, definitions: Json) -> Any:
    """Without references, and with the one type of an optional field in its place."""
    if isinstance(value, list):
        return [_inlined(item, definitions) for item in value]
    if not isinstance(value, dict):
        return value
    rest = dict(value)
    choices = [choice for choice in rest.get("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) == 1:
        del rest["anyOf"]
        rest = {**choices[0], **rest}
    if "$ref" in rest:
        rest = {**definitions[rest.pop("$ref").rpartition("/")[2]], **rest}
    return {key: _inlined(child, definitions) for key, child in rest.items()}


def _for_editors(schema: Json) -> Json:
    """Null is allowed everywhere: it counts as absent, or removes what a patch inherits."""
    result = {key: schema[key] for key in _KEPT if schema.get(key) is not None}
    if isinstance(result.get("type"), str):
        result["type"] = [result["type"], "null"]
    if "enum" in result:
        result["enum"] = [*result["enum"], None]
    if "anyOf" in schema:
        result["anyOf"] = [_for_editors(choice) for choice in schema["anyOf"]]
    if "properties" in schema:
        fields = schema["properties"].items()
        result["properties"] = {name: _for_editors(field) for name, field in fields}
        result["additionalProperties"] = FREE_FORM in schema
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            result[key] = _for_editors(schema[key])
    return result
