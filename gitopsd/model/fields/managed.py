"""Who set a field, according to an object's `managedFields`."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from gitopsd.model.fields.paths import FieldPath, overlaps, starts_with
from gitopsd.model.record import Json

_INTERACTIVE = (
    "kubectl",
    "oc",
    "k9s",
    "lens",
    "freelens",
    "node-fetch",  # Lens
    "headlamp",
    "dashboard",
    "mozilla",  # a web console that names no manager
    "curl",
)


class Manager(NamedTuple):
    """One entry of `managedFields`. The name is what a tool calls itself, never a person."""

    name: str
    operation: str
    subresource: str
    time: str | None
    paths: frozenset[FieldPath]

    @property
    def interactive(self) -> bool:
        name = self.name.lower()
        return any(name == tool or name.startswith(f"{tool}-") for tool in _INTERACTIVE)


def managers(body: Json) -> list[Manager]:
    """With paths into this very body. A map counts by its fields; a list item is itself a path."""
    return [
        Manager(
            entry.get("manager", ""),
            entry.get("operation", ""),
            entry.get("subresource", ""),
            entry.get("time"),
            frozenset(_paths(entry.get("fieldsV1") or {}, body, ())),
        )
        for entry in body["metadata"].get("managedFields") or ()
    ]


def managers_of(entries: list[Manager], path: FieldPath) -> list[Manager]:
    """Those that own the value at the path, the latest first."""

    def owns(owned: FieldPath) -> bool:
        # Whoever added a list item does not thereby own the fields in it.
        item_around = len(owned) < len(path) and isinstance(owned[-1], int)
        return overlaps(owned, path) and not item_around

    found = [entry for entry in entries if any(map(owns, entry.paths))]
    # A map whose last field another manager took looks like one that is owned whole.
    inside = [entry for entry in found if any(starts_with(p, path) for p in entry.paths)]
    return sorted(inside or found, key=lambda entry: entry.time or "", reverse=True)


def _paths(fields: Json, value: Any, path: FieldPath) -> Iterator[FieldPath]:
    for selector, nested in fields.items():
        step = _step(selector, value)
        if step is None:
            continue
        here, child = (*path, step), value[step]
        if isinstance(step, int):
            if not nested or "." in nested:
                yield here
        elif not nested:
            yield here
        yield from _paths(nested, child, here)


def _step(selector: str, value: Any) -> str | int | None:
    form, _, text = selector.partition(":")
    if form == "f":
        return text if isinstance(value, dict) and text in value else None
    if form not in ("k", "v") or not isinstance(value, list):
        return None
    wanted = json.loads(text)
    for index, item in enumerate(value):
        if item == wanted or (form == "k" and wanted.items() <= item.items()):
            return index
    return None
