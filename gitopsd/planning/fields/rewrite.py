"""New content for an object, where no server-side apply gives it."""

from typing import Any

from gitopsd.model.fields.paths import dig, leaves, merge_patch, with_value
from gitopsd.model.fields.quantities import canonical_quantity
from gitopsd.model.record import Json
from gitopsd.planning.removals import dropped, without

_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")


def patch_to(live: Json, target: Json) -> tuple[Json, ...]:
    """One JSON patch, so that an operator never sees a state between the old and the new."""
    values = {f"/{key}": value for key, value in target.items() if key not in _NOT_CONTENT}
    for key in ("labels", "annotations"):
        values[f"/metadata/{key}"] = target["metadata"].get(key) or {}
    gone = (key for key in live if key not in target and key not in _NOT_CONTENT)
    return (
        *({"op": "add", "path": path, "value": value} for path, value in values.items()),
        *({"op": "remove", "path": f"/{key}"} for key in gone),
    )


def version_moves(live: Json) -> tuple[Json, ...]:
    """A JSON patch that moves managedFields to the object's API version.

    The server reads them in their own version, and fails where that lacks a newer field.
    """
    version = live["apiVersion"]
    return tuple(
        {"op": "replace", "path": f"/metadata/managedFields/{index}/apiVersion", "value": version}
        for index, entry in enumerate(live["metadata"].get("managedFields") or ())
        if entry.get("apiVersion") != version
    )


def without_dropped(live: Json, previous: Json, manifest: Json) -> Json:
    """Without the fields that an earlier manifest had and this one lacks."""
    for path, _ in leaves(previous):
        if dig(manifest, *path) is None:
            live = with_value(live, path, None)
    return live


def guarded(patch: tuple[Json, ...], resource_version: str) -> list[Json]:
    # A stale version then gives 409, where a failed `test` would give a vague 422.
    guard = {"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version}
    return [guard, *patch]


def forced(cleaned: Json, manifest: Json) -> Json:
    """The manifest over a live object from which the unwanted fields are already gone."""
    target: Json = merge_patch(cleaned, manifest)
    for key in ("strategy", "updateStrategy"):
        # The defaulted `rollingUpdate` has no owner, so no apply removes it.
        strategy = dig(manifest, "spec", key, default={})
        if dig(strategy, "type") in ("Recreate", "OnDelete") and "rollingUpdate" not in strategy:
            target = with_value(target, ("spec", key, "rollingUpdate"), None)
    return target


def assumed(live: Json, manifest: Json) -> Json:
    """What an apply would probably give, for when the server will not say."""
    result: Json = _overlay(without(live, dropped(live, live, manifest, ()), manifest), manifest)
    return result


def _overlay(live: Any, wanted: Any) -> Any:
    """Keeps the defaults that the server filled in, also inside list items."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        given = {key: value for key, value in wanted.items() if key in live or value not in _EMPTY}
        for key in ("limits", "requests"):
            given |= _as_spelt_live(key, live, given)
        return live | {key: _overlay(live.get(key), value) for key, value in given.items()}
    if isinstance(live, list) and isinstance(wanted, list):
        named = {str(dig(item, "name")): item for item in live}
        return [
            _overlay(named.get(str(dig(item, "name"))) if dig(item, "name") else dig(live, i), item)
            for i, item in enumerate(wanted)
        ]
    return wanted


def _as_spelt_live(key: str, live: Json, wanted: Json) -> Json:
    """Quantities that the server has only respelt are no change."""
    if not isinstance(wanted.get(key), dict):
        return {}
    stored = {name: canonical_quantity(str(value)) for name, value in wanted[key].items()}
    same = {name: text for name, text in stored.items() if dig(live, key, name) == text}
    return {key: wanted[key] | same}


_EMPTY: tuple[Any, ...] = (None, [], {})
