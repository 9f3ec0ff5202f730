"""The workloads in Git that ask for extended resources."""

from collections.abc import Iterable

from gitopsd.model.fields.paths import dig
from gitopsd.model.objects import CONFIG_MAP, SECRET, ObjectId
from gitopsd.model.record import Json

_DEEPEST = 10


def askers(objects: Iterable[tuple[ObjectId, Json]]) -> dict[str, list[str]]:
    """By resource. Any kind counts, since training jobs are mostly custom resources."""
    found: dict[str, list[str]] = {}
    for id, body in objects:
        if id[:2] not in (CONFIG_MAP, SECRET):
            for name in _asked(body.get("spec"), _DEEPEST):
                found.setdefault(name, []).append(str(id))
    return found


def _asked(value: object, depth: int) -> set[str]:
    if not depth or not isinstance(value, dict | list):
        return set()
    limits = dig(value, "resources", "limits")
    if isinstance(limits, dict):
        return {name for name, count in limits.items() if "/" in name and str(count) != "0"}
    children = value.values() if isinstance(value, dict) else value
    return {name for child in children for name in _asked(child, depth - 1)}
