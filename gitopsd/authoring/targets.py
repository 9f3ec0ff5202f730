"""What an object must be for its drift to be gone."""

from collections.abc import Iterable, Sequence
from typing import Any

from gitopsd.model.desired import Desired
from gitopsd.model.fields.paths import FieldPath, dig, parse_path, starts_with, with_value
from gitopsd.model.objects import canonical
from gitopsd.model.plan import DriftField
from gitopsd.model.record import Json


class Outdated(Exception):
    """The list in Git is not the one that the drift was judged against."""


def by_unit(desired: Desired, fields: Iterable[DriftField]) -> dict[FieldPath, list[DriftField]]:
    """Fields by what is written as one: a merge patch can only replace a whole list."""
    units: dict[FieldPath, list[DriftField]] = {}
    for field in fields:
        path = parse_path(field.path)
        mounted = (len(mount.target) for mount in desired.mounts if starts_with(path, mount.target))
        steps = range(max(mounted, default=0), len(path))
        end = next((index for index in steps if isinstance(path[index], int)), len(path))
        units.setdefault(path[:end], []).append(field)
    return units


def as_live(body: Json, fields: Sequence[DriftField]) -> Json:
    """An index counts in the wanted list, and only that of a new item in the live one."""

    def order(field: DriftField) -> tuple[int, int, int]:
        path = parse_path(field.path)
        index = path[-1]
        if not isinstance(index, int) or None not in (field.want, field.live):
            return -len(path), 0, 0
        return (-len(path), 1, -index) if field.live is None else (-len(path), 2, index)

    for field in sorted(fields, key=order):
        body = _apply(body, parse_path(field.path), field)
    return body


def _apply(body: Json, path: FieldPath, field: DriftField) -> Any:
    current, index = dig(body, *path), path[-1]
    if isinstance(index, int) and None in (field.want, field.live):
        items = dig(body, *path[:-1], default=[])
        if field.live is None:
            # By content, so that adopting twice does not remove its neighbour too.
            found = [at for at, item in enumerate(items) if _is_same_item(item, field.want)]
            gone = index if index in found else next(iter(found), None)
            return body if gone is None else with_value(body, (*path[:-1], gone), None)
        if any(_is_same_item(item, field.live) for item in items):
            return body
        return with_value(body, path[:-1], [*items[:index], field.live, *items[index:]])
    if _is_order_of_names(current, field.live):
        place = {name: position for position, name in enumerate(field.live)}
        return with_value(
            body, path, sorted(current, key=lambda i: place.get(i["name"], len(place)))
        )
    _check_lists(body, path, field)
    return with_value(body, path, field.live)


def _check_lists(body: Json, path: FieldPath, field: DriftField) -> None:
    items = [path[: at + 1] for at, step in enumerate(path) if isinstance(step, int)]
    if any(dig(body, *item) is None for item in items):
        raise Outdated
    # The API server respells quantities, so those differ from Git anyway.
    known = map(canonical, (None, field.want, field.live))
    if items and "resources" not in path and canonical(dig(body, *path)) not in known:
        raise Outdated


def _is_same_item(typed: Any, stored: Any) -> bool:
    """The API server's copy may have defaults that the typed one lacks."""
    if not isinstance(typed, dict) or not isinstance(stored, dict):
        return canonical(typed) == canonical(stored)
    if "name" in typed and "mountPath" not in typed:
        return bool(typed["name"] == stored.get("name"))
    return all(_is_same_item(value, stored.get(key)) for key, value in typed.items())


def _is_order_of_names(current: Any, live: Any) -> bool:
    return (
        isinstance(current, list)
        and isinstance(live, list)
        and bool(current and live)
        and all(isinstance(item, dict) and "name" in item for item in current)
        and all(isinstance(name, str) for name in live)
    )
