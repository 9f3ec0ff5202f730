"""A chart's templates as a table: which value lands where, when, and in which releases."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from gitopsd.model.charts import VALUES
from gitopsd.model.desired import Mount
from gitopsd.model.fields.paths import FieldPath, dig, with_value
from gitopsd.model.record import Json
from gitopsd.providers.versions import Numbers

_NEVER = (10_000,)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?", re.ASCII)


class Field(NamedTuple):
    source: FieldPath
    target: FieldPath
    """In the object's spec."""
    always: bool = False
    """Written even when false or empty."""
    quoted: bool = False
    otherwise: Any = None
    """Written in place of what is false or empty."""
    needs: str = ""
    """Values that must be set, separated by spaces. After a `!`, one that must not be."""
    since: Numbers = ()
    until: Numbers = _NEVER
    """The first release without it."""

    def is_in(self, release: Numbers) -> bool:
        return self.since <= release < self.until


def path_of(dotted: str) -> FieldPath:
    return tuple(dotted.split(".")) if dotted else ()


def fields(sections: str, keys: str, to: str | None = None, **options: Any) -> list[Field]:
    """These keys of each section. They land at the same path, or under `to`."""
    return [
        Field(path_of(section) + key, path_of(section if to is None else to) + key, **options)
        for section in sections.split() or [""]
        for key in map(path_of, keys.split())
    ]


def renamed(source: str, target: str, **options: Any) -> Field:
    return Field(path_of(source), path_of(target), **options)


def fill(table: Iterable[Field], values: Json, release: Numbers) -> Json:
    """Without nulls, which the API server drops."""
    spec: Json = {}
    for field in table:
        if field.is_in(release) and holds(field.needs, values):
            value = dig(values, *field.source)
            if not value and field.otherwise is not None:
                spec = with_value(spec, field.target, field.otherwise)
            elif value or (field.always and value is not None):
                spec = with_value(spec, field.target, _written(value, field.quoted))
    return spec


def holds(needs: str, values: Json) -> bool:
    """As a template's `if`, to which the text "false" is true."""
    return all(
        bool(dig(values, *path_of(need.lstrip("!")))) != need.startswith("!")
        for need in needs.split()
    )


def mounts(table: Sequence[Field], release: Numbers, root: FieldPath = (VALUES,)) -> list[Mount]:
    """From an object's spec to the values, which a document holds under `root`."""
    moved = (f for f in table if f.is_in(release) and f.source != f.target)
    routes = [*((field.target, field.source) for field in moved), ((), ())]
    return [Mount(("spec", *target), (*root, *source)) for target, source in routes]


def _written(value: Any, quoted: bool) -> Any:
    """What YAML reads once the template has printed it."""
    if isinstance(value, dict | list):
        return _without_nulls(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if quoted:
        return value if isinstance(value, str) else json.dumps(value)
    if not isinstance(value, str):
        return value
    if _NUMBER.fullmatch(value):
        return json.loads(value)
    return _BOOLEANS.get(value.lower(), value or None)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(child) for key, child in value.items() if child is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
