"""The Package resource. Its readers take any body, judged by a schema or not."""

from collections.abc import Iterable
from typing import Any

from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.objects import VERSION_LABEL, Kind, ObjectId
from gitopsd.model.record import Json

PACKAGE = Kind("cozystack.io", "Package")
PACKAGE_SOURCE = Kind("cozystack.io", "PackageSource")

PLATFORM = "cozystack.cozystack-platform"
GPU_OPERATOR = "cozystack.gpu-operator"
HAMI = "cozystack.hami"
KUBEVIRT = "cozystack.kubevirt"
OUROBOROS = "cozystack.ouroboros"

NAME: FieldPath = ("metadata", "name")
RELEASE: FieldPath = ("metadata", "labels", VERSION_LABEL)
VARIANT: FieldPath = ("spec", "variant")


def values_path(component: str) -> FieldPath:
    return ("spec", "components", component, "values")


PLATFORM_VALUES = values_path("platform")


def package_id(name: str) -> ObjectId:
    return ObjectId(*PACKAGE, "", name)


def package(name: str, spec: Json, **metadata: dict[str, str]) -> Json:
    return {
        "apiVersion": "cozystack.io/v1alpha1",
        "kind": "Package",
        "metadata": {"name": name, **{key: value for key, value in metadata.items() if value}},
        "spec": spec,
    }


def package_spec(variant: str, values: dict[str, Json]) -> Json:
    """From the values of each component; one without any is left out."""
    components = {name: {"values": content} for name, content in values.items() if content}
    return {"variant": variant, **({"components": components} if components else {})}


def map_at(value: Any, *path: str | int) -> Json:
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def list_at(value: Any, *path: str | int) -> list[Any]:
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def variant_of(body: Json) -> str:
    return str(dig(body, *VARIANT) or "default")


def is_switched_off(body: Json, component: str) -> bool:
    return dig(body, "spec", "components", component, "enabled") is False


def additions(value: Json, base: Json) -> Json:
    """The fields of `value` that `base` does not set."""
    added = {}
    for key, child in value.items():
        if key not in base:
            added[key] = child
        elif nested := isinstance(base[key], dict) and additions(map_at(child), base[key]):
            added[key] = nested
    return added


def keys_by_parent(paths: Iterable[FieldPath]) -> dict[FieldPath, set[str]]:
    """The keys that each map on these paths has."""
    keys: dict[FieldPath, set[str]] = {}
    for path in paths:
        for depth, key in enumerate(path):
            keys.setdefault(path[:depth], set()).add(str(key))
    return keys
