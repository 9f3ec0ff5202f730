"""A pydantic model as the structural OpenAPI schema that a CRD holds.

Reads the annotations and builds no validator, which would cost a command half a second.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from gitopsd.model.record import Json

Release = tuple[int, ...]

FREE_FORM = "x-kubernetes-preserve-unknown-fields"
INT_OR_STRING = "x-kubernetes-int-or-string"
RULES = "x-kubernetes-validations"

_SCALARS: dict[Any, Json] = {
    str: {"type": "string"},
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    datetime: {"type": "string", "format": "date-time"},
}
_CONSTRAINTS = {"pattern": "pattern", "ge": "minimum", "le": "maximum"}
_LENGTH_UNITS = {"string": "Length", "array": "Items", "object": "Properties"}


@dataclass(frozen=True)
class Since:
    """Marks a field with the release that brought it."""

    release: Release


@dataclass(frozen=True, eq=False)
class Keywords:
    """What an annotation cannot say, in the words of OpenAPI.

    Marks a field or, as its class variable `keywords`, a whole model.
    """

    values: Json
    since: Release = ()
    until: Release | None = None
    """The first release of which it is no longer true."""


class AlwaysStored:
    """Marks a field that is required although it has a default."""


@cache
def schema_of(model: type[BaseModel], release: Release | None = None) -> Json:
    """As of a release, else with every field. Shared between callers: nobody changes it."""
    properties, required = {}, []
    for name, field in model.model_fields.items():
        marks = (mark for mark in field.metadata if isinstance(mark, Since))
        if not all(_reached(mark.release, release) for mark in marks):
            continue
        key = field.alias or to_camel(name)
        properties[key] = _marked(_of_type(field.annotation, release), [field], release)
        if (default := _default(field)) is not None:
            properties[key].setdefault("default", default)
        if field.is_required() or any(mark is AlwaysStored for mark in field.metadata):
            required.append(key)
    own = [model.keywords] if hasattr(model, "keywords") else []
    schema = _marked({"type": "object", "properties": properties}, own, release)
    return {**schema, "required": sorted(required)} if required else schema


def without(schema: Json, *keywords: str) -> Json:
    """A copy that lacks these keywords at every depth."""
    rest = {key: value for key, value in schema.items() if key not in keywords}
    if "properties" in rest:
        fields = rest["properties"].items()
        rest["properties"] = {name: without(field, *keywords) for name, field in fields}
    for key in ("items", "additionalProperties"):
        if isinstance(rest.get(key), dict):
            rest[key] = without(rest[key], *keywords)
    return rest


def child_of(schema: Json, step: str | int) -> Json | None:
    """The schema of a field, a map's value or a list's item."""
    if isinstance(step, int):
        child = schema.get("items")
    else:
        child = schema.get("properties", {}).get(step, schema.get("additionalProperties"))
    return child if isinstance(child, dict) else None


def _reached(since: Release, release: Release | None) -> bool:
    return release is None or release >= since


def _default(field: FieldInfo) -> Any:
    if field.is_required() or field.default_factory or isinstance(field.default, BaseModel):
        return None
    return list(field.default) if isinstance(field.default, tuple) else field.default


def _of_type(annotation: Any, release: Release | None) -> Json:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _marked(_of_type(arguments[0], release), arguments[1:], release)
    if origin in (Union, UnionType):
        return _one_of([_of_type(each, release) for each in arguments if each is not NoneType])
    if origin is Literal:
        return {**_SCALARS[type(arguments[0])], "enum": list(arguments)}
    if origin in (list, tuple, Sequence):
        return {"type": "array", "items": _of_type(arguments[0], release)}
    if origin in (dict, Mapping):
        if arguments[1] is Any:
            return {"type": "object", FREE_FORM: True}
        return {"type": "object", "additionalProperties": _of_type(arguments[1], release)}
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return schema_of(annotation, release)
    return _SCALARS.get(annotation, {FREE_FORM: True})


def _one_of(choices: list[Json]) -> Json:
    if len(choices) == 1:
        return choices[0]
    if [choice.get("type") for choice in choices] == ["integer", "string"]:
        return {"anyOf": choices, INT_OR_STRING: True}
    return {"anyOf": choices}


def _marked(plain: Json, marks: Iterable[Any], release: Release | None) -> Json:
    schema = dict(plain)
    unit = _LENGTH_UNITS.get(schema.get("type", ""), "Length")
    constraints = {**_CONSTRAINTS, "min_length": f"min{unit}", "max_length": f"max{unit}"}
    for mark in marks:
        if isinstance(mark, FieldInfo):
            schema = _marked(schema, mark.metadata, release)
            if mark.description:
                schema["description"] = mark.description
        elif isinstance(mark, Keywords):
            ended = mark.until and _reached(mark.until, release)
            schema.update(mark.values if _reached(mark.since, release) and not ended else {})
        else:
            for attribute, keyword in constraints.items():
                if (value := getattr(mark, attribute, None)) is not None:
                    schema[keyword] = value
    return schema
