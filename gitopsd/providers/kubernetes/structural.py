"""Judges a value by a structural OpenAPI schema, as the API server does, and fills its defaults."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from gitopsd.model.desired import Desired
from gitopsd.model.fields.paths import FieldPath
from gitopsd.model.objects import canonical
from gitopsd.model.record import Json
from gitopsd.model.schema.mismatches import Mismatches
from gitopsd.model.schema.openapi import FREE_FORM, INT_OR_STRING, RULES, child_of
from gitopsd.providers.kubernetes.formats import FORMATS
from gitopsd.providers.kubernetes.patterns import matcher

_ENVELOPE = ("apiVersion", "kind", "metadata")
_PYTHON_TYPES = {"string": str, "boolean": bool, "object": dict, "array": list}
_LENGTH_LIMITS: dict[type, tuple[str, str]] = {
    str: ("minLength", "maxLength"),
    list: ("minItems", "maxItems"),
    dict: ("minProperties", "maxProperties"),
}
_REFINEMENTS = frozenset(
    {"enum", "pattern", "format", "minimum", "maximum", "multipleOf"}
    | {"allOf", "anyOf", "oneOf", "not", RULES, "x-kubernetes-list-type"}
    | {keyword for limits in _LENGTH_LIMITS.values() for keyword in limits}
)
_NOBODY = Desired.unplaced({"apiVersion": "", "kind": "", "metadata": {"name": ""}})


class Rule(NamedTuple):
    """A CEL rule, with its meaning in Python: nothing here evaluates CEL."""

    cel: str
    holds: Callable[[Json], bool]
    field: str
    complaint: str
    hint: str


@dataclass(frozen=True, slots=True)
class Judge:
    """Null in a map counts as absent. Every mismatch is reported, none hides another."""

    found: Mismatches
    rules: Mapping[str, Rule] = field(default_factory=dict)
    """By their CEL. Rules that are not here are left to the API server."""
    meanings: Mapping[str, str] = field(default_factory=dict)
    """Patterns in words."""
    on_unknown: Callable[[FieldPath, Json], None] | None = None
    """Reports a field that its parent's schema lacks, in place of the usual finding."""
    partial: bool = False
    """The schemas only refine another, as those under `anyOf` do, so no field is unknown."""

    def check(self, value: Any, schema: Json, path: FieldPath = ()) -> None:
        wanted = schema.get("type")
        if type(value) is not _PYTHON_TYPES.get(wanted or "") and not self._fits(
            value, schema, path
        ):
            return
        if isinstance(value, dict):
            self._fields(value, schema, path)
        elif isinstance(value, list) and (items := schema.get("items")):
            for index, item in enumerate(value):
                self.check(item, items, (*path, index))
        if not _REFINEMENTS.isdisjoint(schema):
            self._refinements(value, schema, path)

    def _fits(self, value: Any, schema: Json, path: FieldPath) -> bool:
        """Whether the value has the right type, and so is worth a closer look."""
        if value is None and (schema.get("nullable") or "default" in schema):
            return False
        if schema.get(INT_OR_STRING):
            wanted = ["string", "integer"]
        else:
            wanted = [schema["type"]] if schema.get("type") else []
        if not wanted or any(_is_a(name, value) for name in wanted):
            return True
        if isinstance(value, dict) and value and path:
            self.found.fields_in_place_of(path, value, wanted[0])
        else:
            self.found.wrong_type(path, value, wanted)
        return False

    def _fields(self, value: Json, schema: Json, path: FieldPath) -> None:
        properties = schema.get("properties", {})
        others = schema.get("additionalProperties")
        for key, child in value.items():
            known = properties.get(key, others)
            if isinstance(known, dict):
                if child is not None:
                    self.check(child, known, (*path, key))
            elif not (known or self.partial or schema.get(FREE_FORM)):
                self._unknown((*path, key), schema)
        for key in schema.get("required", ()):
            known = properties.get(key, {})
            stays_null = key in value and known.get("nullable")
            if value.get(key) is None and "default" not in known and not stays_null:
                self.found.missing((*path, key), is_map=known.get("type") == "object")

    def _unknown(self, path: FieldPath, parent: Json) -> None:
        if parent.get("x-kubernetes-embedded-resource") and path[-1] in _ENVELOPE:
            return
        if self.on_unknown:
            self.on_unknown(path, parent)
        else:
            self.found.unknown_field(path, list(parent.get("properties", ())))

    def _refinements(self, value: Any, schema: Json, path: FieldPath) -> None:
        if "enum" in schema and not any(_equal(value, choice) for choice in schema["enum"]):
            self.found.not_allowed(path, value, schema["enum"])
        if isinstance(value, str):
            self._text(value, schema, path)
        elif isinstance(value, list):
            self._uniqueness(value, schema, path)
        elif isinstance(value, dict):
            self._rules(value, schema, path)
        elif _is_a("number", value):
            self._range(value, schema, path)
        if limits := _LENGTH_LIMITS.get(type(value)):
            least, most = schema.get(limits[0], 0), schema.get(limits[1], len(value))
            if not least <= len(value) <= most:
                self.found.wrong_length(path, value, least if len(value) < least else most)
        self._combinations(value, schema, path)

    def _text(self, text: str, schema: Json, path: FieldPath) -> None:
        pattern = schema.get("pattern")
        if pattern and (matches := matcher(pattern)) and not matches(text):
            self.found.off_pattern(path, text, pattern, self.meanings.get(pattern, ""))
        format = FORMATS.get(schema.get("format", ""))
        if format and not format.accepts(text):
            self.found.off_format(path, text, format.meaning, format.hint)

    def _range(self, number: float, schema: Json, path: FieldPath) -> None:
        bounds = {}
        if (least := schema.get("minimum")) is not None:
            open = schema.get("exclusiveMinimum")
            words = f"{'more than' if open else 'at least'} {least}"
            bounds[words] = number > least if open else number >= least
        if (most := schema.get("maximum")) is not None:
            open = schema.get("exclusiveMaximum")
            words = f"{'less than' if open else 'at most'} {most}"
            bounds[words] = number < most if open else number <= most
        if step := schema.get("multipleOf"):
            bounds[f"a multiple of {step}"] = round(number / step, 9).is_integer()
        if not all(bounds.values()):
            self.found.out_of_range(path, number, " and ".join(bounds))

    def _uniqueness(self, items: list[Any], schema: Json, path: FieldPath) -> None:
        if schema.get("x-kubernetes-list-type") not in ("map", "set"):
            return
        keys = schema.get("x-kubernetes-list-map-keys", ())
        first: dict[str, int] = {}
        for index, item in enumerate(defaulted(items, schema)):
            identity = [item.get(key) for key in keys] if keys and isinstance(item, dict) else item
            earlier = first.setdefault(canonical(identity), index)
            if earlier != index:
                what = f"the {' and '.join(keys)} of item" if keys else "item"
                complaint = f"repeats {what} [{earlier}]"
                self.found.add("schema/duplicate", (*path, index), complaint, "Keep one of them.")

    def _rules(self, value: Json, schema: Json, path: FieldPath) -> None:
        for declared in schema.get(RULES, ()):
            rule = self.rules.get(declared.get("rule"))
            if rule and not rule.holds(value):
                self.found.add("schema/rule", (*path, rule.field), rule.complaint, rule.hint)

    def _combinations(self, value: Any, schema: Json, path: FieldPath) -> None:
        if schema.keys().isdisjoint(("allOf", "anyOf", "oneOf", "not")):
            return
        value = defaulted(value, schema)
        if not schema.get(INT_OR_STRING):
            for part in schema.get("allOf", ()):
                replace(self, partial=True).check(value, part, path)
        for keyword, amount in (("anyOf", "at least"), ("oneOf", "exactly")):
            choices = schema.get(keyword, ())
            fitting = sum(_accepts(choice, value) for choice in choices)
            if choices and (fitting == 0 or (keyword == "oneOf" and fitting > 1)):
                fields = [" with ".join(choice.get("required", ())) for choice in choices]
                hint = f"Set {amount} one of: {', '.join(fields)}."
                complaint = f"must fit {amount} one of {len(choices)} forms, but fits {fitting}"
                otherwise = f"See {keyword} at this field of the CRD."
                self.found.add("schema/choice", path, complaint, hint if all(fields) else otherwise)
        if "not" in schema and _accepts(schema["not"], value):
            hint = 'See "not" at this field of the CRD.'
            self.found.add("schema/choice", path, "has a form that its CRD rules out", hint)


def defaulted(value: Any, schema: Json) -> Any:
    """As the API server stores it: defaults are filled only inside a parent that is present."""
    if value is None and not schema.get("nullable"):
        value = schema.get("default")
    if isinstance(value, list) and (items := schema.get("items")):
        return [defaulted(item, items) for item in value]
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {})
    filled = {key: known["default"] for key, known in properties.items() if "default" in known}
    filled.update(value)
    for key, child in list(filled.items()):
        if known := child_of(schema, key):
            filled[key] = defaulted(child, known)
            if filled[key] is None and not known.get("nullable"):
                del filled[key]
    return filled


def _accepts(schema: Json, value: Any) -> bool:
    trial = Mismatches(_NOBODY)
    Judge(trial, partial=True).check(value, schema)
    return not trial.findings


def _is_a(name: str, value: Any) -> bool:
    if name not in ("integer", "number"):
        return type(value) is _PYTHON_TYPES.get(name)
    if type(value) not in (int, float):
        return False
    if isinstance(value, float):
        return name == "number" or (value.is_integer() and abs(value) < 2**53)
    return name == "number" or bool(-(2**63) <= value < 2**63)


def _equal(one: Any, other: Any) -> bool:
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
