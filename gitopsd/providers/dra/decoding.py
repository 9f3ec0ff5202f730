"""The driver's strict decoder: no unknown field, no coercion, and null equals absent."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gitopsd.model.fields.paths import FieldPath, format_path
from gitopsd.model.findings import Severity, suggest
from gitopsd.model.record import Json
from gitopsd.providers.dra.release import API_VERSION
from gitopsd.providers.dra.shapes import PARAMETERS, QUANTITY

_QUANTITY = re.compile(r"([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)([A-Za-z]*)")
_UNITS = {
    **{unit: 1000.0**power for power, unit in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)},
    **{f"{unit}i": 1024.0**power for power, unit in enumerate("KMGTPE", 1)},
}
_TYPES = {
    "string": ("a string", "Put it in quotes."),
    "integer": ("a whole number", "Write it without quotes or a fraction."),
    "boolean": ("true or false", "Write it without quotes."),
    "object": ("a map", "Write its fields under it, as `name: value`."),
}


class Fault(NamedTuple):
    code: str
    path: FieldPath
    """From the parameters down."""
    message: str
    hint: str
    severity: Severity = "error"


def bytes_of(quantity: Any) -> float | None:
    """None for what is no Kubernetes quantity."""
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if not match or match[2] not in _UNITS or (match[2] and "e" in match[1].lower()):
        return None
    return float(match[1]) * _UNITS[match[2]]


def decoding_faults(parameters: Any) -> Iterator[Fault]:
    if not isinstance(parameters, dict):
        hint = f"Start with apiVersion: {API_VERSION} and kind: GpuConfig."
        yield _fault((), "the parameters must be a map", hint)
        return
    version, kind = parameters.get("apiVersion"), parameters.get("kind")
    if version != API_VERSION:
        yield _header_fault("apiVersion", version, f"Use {API_VERSION}.")
    if kind == "VfioDeviceConfig":
        yield Fault(
            "dra/vfio-config",
            ("kind",),
            "the DRA driver's webhook refuses VfioDeviceConfig",
            "The node plugin takes it: if the webhook is off, add dra/vfio-config to the "
            "Cluster's `allow`.",
        )
    elif isinstance(kind, str) and kind in PARAMETERS:
        yield from _shape_faults(parameters, PARAMETERS[kind], (), kind)
    else:
        yield _header_fault("kind", kind, suggest(str(kind), list(PARAMETERS)))


def _fault(path: FieldPath, message: str, hint: str) -> Fault:
    return Fault("dra/invalid-parameters", path, message, hint)


def _header_fault(field: str, value: Any, hint: str) -> Fault:
    if value is None:
        return _fault((field,), f"the parameters have no {field}", hint)
    return _fault((field,), f"the DRA driver knows no {field} {json.dumps(value)}", hint)


def _shape_faults(value: Any, shape: Json, path: FieldPath, kind: str) -> Iterator[Fault]:
    if value is None:
        return
    if shape is QUANTITY:
        if bytes_of(value) is None:
            message = f"{format_path(path)}: {json.dumps(value)} is not a quantity"
            yield _fault(path, message, "Write it as 10Gi, 512Mi or 1.5G; there is no GB or MB.")
    elif not _has_type(value, shape["type"]):
        wanted, hint = _TYPES[shape["type"]]
        message = f"{format_path(path)} must be {wanted}, not {json.dumps(value)}"
        yield _fault(path, message, suggest(str(value), shape["enum"]) if "enum" in shape else hint)
    elif isinstance(value, dict):
        known = shape.get("properties", {})
        for key, child in value.items():
            if child_shape := known.get(key, shape["additionalProperties"]):
                yield from _shape_faults(child, child_shape, (*path, key), kind)
            else:
                message = f'unknown field "{format_path((*path, key))}" in a {kind}'
                yield _fault((*path, key), message, _instead_of(key, list(known)))


def _has_type(value: Any, name: str) -> bool:
    if name == "integer":
        # JSON has one kind of number: 50.0 arrives as 50.
        return type(value) is int or (type(value) is float and value.is_integer())
    return isinstance(value, {"string": str, "boolean": bool, "object": dict}[name])


def _instead_of(field: str, known: list[str]) -> str:
    if field == "replicas":
        return "Remove it: with DRA, all containers that use one claim share its GPU."
    return suggest(field, known)
