"""Pydantic's verdict on a piece of intent, as findings with a place and a fix."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gitopsd.model.desired import Desired
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Finding
from gitopsd.model.record import Json
from gitopsd.model.schema.mismatches import Mismatches
from gitopsd.model.schema.openapi import child_of, schema_of

M = TypeVar("M", bound=BaseModel)

_WANTED_TYPE = {
    "string_type": "string",
    "int_type": "integer",
    "float_type": "number",
    "bool_type": "boolean",
    "list_type": "array",
    "tuple_type": "array",
    "dict_type": "object",
    "model_type": "object",
    "model_attributes_type": "object",
}
_BOUNDS = {"ge": "at least", "le": "at most", "gt": "more than", "lt": "less than"}
_LONGEST_COMPLAINT = 300


def validate(
    model: type[M], subject: Document | Desired, path: FieldPath = ("spec",)
) -> tuple[M | None, list[Finding]]:
    """Reads the value at the path. None comes with errors.

    An empty value counts as absent, except inside a free-form field, which is passed on as typed:
    in a merge patch or in Helm values, null removes something.
    """
    schema = schema_of(model)
    value = _without_nulls(dig(subject.body, *path, default={}), [schema])
    try:
        return model.model_validate(value), []
    except ValidationError as error:
        details = error.errors(include_url=False)
    found = Mismatches(subject)
    for place, group in _by_place(details, value).items():
        _report(found, (*path, *place), group, _schemas_at(schema, place[:-1]))
    return None, found.findings


def _alternatives(schemas: Sequence[Json]) -> list[Json]:
    return [choice for schema in schemas for choice in schema.get("anyOf", [schema])]


def _children(schemas: Sequence[Json], step: str | int) -> list[Json]:
    return _alternatives([child for schema in schemas if (child := child_of(schema, step))])


def _schemas_at(schema: Json, path: FieldPath) -> list[Json]:
    schemas = [schema]
    for step in path:
        schemas = _children(schemas, step)
    return schemas


def _without_nulls(value: Any, schemas: Sequence[Json]) -> Any:
    """Keeps the null of a field that the schema does not know, so that it is reported."""
    if schemas and isinstance(value, list):
        return [_without_nulls(item, _children(schemas, 0)) for item in value]
    if schemas and isinstance(value, dict):
        fields = ((key, child, _children(schemas, key)) for key, child in value.items())
        return {
            key: _without_nulls(child, known)
            for key, child, known in fields
            if child is not None or not known
        }
    return value


def _by_place(details: list[ErrorDetails], value: Any) -> dict[FieldPath, list[ErrorDetails]]:
    """A union fails once for each member. Only those that the value's type fits are of use."""
    groups: dict[FieldPath, list[ErrorDetails]] = defaultdict(list)
    for detail in details:
        groups[_place(detail, value)].append(detail)
    entered = {place[:length] for place in groups for length in range(len(place))}
    return {
        place: group
        for place, group in groups.items()
        if place not in entered or any(detail["type"] not in _WANTED_TYPE for detail in group)
    }


def _place(detail: ErrorDetails, value: Any) -> FieldPath:
    """Pydantic's location without its steps that name a member of a union."""
    place: list[str | int] = []
    for step in detail["loc"]:
        in_map = isinstance(value, dict) and step in value
        if in_map or (isinstance(value, list) and isinstance(step, int) and step < len(value)):
            place.append(step)
            value = value[step]
    return (*place, detail["loc"][-1]) if detail["type"] == "missing" else tuple(place)


def _report(
    found: Mismatches, path: FieldPath, group: list[ErrorDetails], parents: list[Json]
) -> None:
    detail = next((each for each in group if each["type"] not in _WANTED_TYPE), None)
    if detail is None:
        wanted = dict.fromkeys(_WANTED_TYPE[each["type"]] for each in group)
        found.wrong_type(path, group[0]["input"], list(wanted))
        return
    value, limits = detail["input"], detail.get("ctx", {})
    own = _children(parents, path[-1]) if path else []
    allowed = [choice for schema in own for choice in schema.get("enum", ())]
    match detail["type"]:
        case "extra_forbidden":
            found.unknown_field(path, [name for p in parents for name in p.get("properties", ())])
        case "missing":
            found.missing(path)
        case "literal_error" if allowed:
            found.not_allowed(path, value, allowed)
        case "string_pattern_mismatch":
            found.off_pattern(path, value, limits["pattern"])
        case "greater_than" | "greater_than_equal" | "less_than" | "less_than_equal":
            [(bound, limit)] = limits.items()
            found.out_of_range(path, value, f"{_BOUNDS[bound]} {limit}")
        case "too_short" | "too_long" | "string_too_short" | "string_too_long":
            found.wrong_length(path, value, limits.get("min_length") or limits["max_length"])
        case _:
            why = str(limits.get("error", detail["msg"]))[:_LONGEST_COMPLAINT]
            found.add("schema/invalid", path, f"is invalid: {why}", "Correct the value.")
