"""Fields that an apply would leave in place although Git does not want them.

The server keeps whatever another manager owns, so these need a patch of their own.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from gitopsd.model.fields.managed import Manager, managers
from gitopsd.model.fields.paths import FieldPath, dig, overlaps, starts_with, with_value
from gitopsd.model.fields.patterns import Pattern, all_matches
from gitopsd.model.objects import FIELD_MANAGER, NODE, ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.registry import BY_KIND, PROVIDERS

_SPARED: tuple[FieldPath, ...] = (
    ("metadata", "finalizers"),
    ("metadata", "ownerReferences"),
    ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"),
    ("metadata", "annotations", "deprecated.daemonset.template.generation"),
    # Removing it would restart the pods once more.
    ("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"),
    ("status",),
    *(("metadata", "labels", key) for provider in PROVIDERS for key in provider.guard_labels),
)
_DEPLOYERS = (
    FIELD_MANAGER,
    "helm",
    "helm-controller",
    "kustomize-controller",
    "argocd-controller",
    "before-first-apply",
)
_LIST_KEYS = ("mountPath", "name", "ip", "topologyKey", "type")


def added(body: Json, wanted: Json, ignored: Sequence[Pattern]) -> set[FieldPath]:
    """What was added by hand or, in the spec of a GPU resource, by anyone."""
    kind = ObjectId.of(body).type
    if kind == NODE:  # A cordon, a taint or a label is how people run a fleet.
        return set()
    strict = kind in BY_KIND
    return {
        path
        for manager in _others(body)
        for path in manager.paths
        if manager.interactive or (strict and path[0] == "spec" and manager.name != FIELD_MANAGER)
        if _is_unwanted(path, body, wanted, ignored)
    }


def dropped(live: Json, body: Json, wanted: Json, ignored: Sequence[Pattern]) -> set[FieldPath]:
    """What we applied and Git has dropped, but `body` still has because it is co-owned.

    A field that a controller shares is left to it: that is how replicas pass to an autoscaler.
    """
    ours = {
        _address(path, live)
        for manager in managers(live)
        if manager.name == FIELD_MANAGER and manager.operation == "Apply"
        for path in manager.paths
        if _is_unwanted(path, live, wanted, ignored)
    }
    if not ours:
        return set()
    entries = managers(body)
    shared = {path for m in entries if not _deploys(m) for path in m.paths}
    return {
        path
        for manager in entries
        for path in manager.paths - shared
        if _address(path, body) in ours
    }


def without(body: Json, paths: Iterable[FieldPath], wanted: Json) -> Json:
    """Takes out the topmost map that only these paths filled, or an empty one would stay."""
    doomed = set(paths)
    owned = {path for manager in managers(body) for path in manager.paths}
    kept = {path for path in owned if not any(starts_with(path, gone) for gone in doomed)}

    def topmost(path: FieldPath) -> FieldPath:
        parents = (path[:length] for length in range(2, len(path)))
        lone = (
            parent
            for parent in parents
            if not is_in(parent, body, wanted) and not any(starts_with(p, parent) for p in kept)
        )
        return next(lone, path)

    # From the end, so that no removal moves an index that is still to come.
    order = sorted(set(map(topmost, doomed)), key=lambda p: [(isinstance(s, str), s) for s in p])
    for path in reversed(order):
        body = with_value(body, path, None)
    return body


def _others(body: Json) -> list[Manager]:
    names = {entry.get("manager") for entry in body["metadata"].get("managedFields") or ()}
    if names <= {FIELD_MANAGER}:
        return []
    return [manager for manager in managers(body) if not manager.subresource]


def _deploys(manager: Manager) -> bool:
    return not manager.subresource and (manager.interactive or manager.name in _DEPLOYERS)


def _is_unwanted(path: FieldPath, body: Json, wanted: Json, ignored: Sequence[Pattern]) -> bool:
    spared = any(overlaps(path, other) for other in (*_SPARED, *all_matches(ignored, body)))
    return not spared and not is_in(path, body, wanted)


def is_in(path: FieldPath, body: Any, wanted: Any) -> bool:
    """Whether Git has a value there. List items are paired by their keys, not by position."""
    for step in path:
        if isinstance(step, int):
            items = wanted if isinstance(wanted, list) else ()
            wanted = next((item for item in items if _is_same_item(body[step], item)), None)
        else:
            wanted = dig(wanted, step)
        if wanted is None:
            return False
        body = body[step]
    return True


def _is_same_item(live: Any, wanted: Any) -> bool:
    if isinstance(live, dict) and isinstance(wanted, dict) and not _item_key(live):
        return all(live.get(key) == value for key, value in wanted.items())
    return _item_key(live) == _item_key(wanted)


def _item_key(item: Any) -> tuple[Any, ...]:
    if not isinstance(item, dict):
        return (item,)
    if "containerPort" in item or "port" in item:
        return item.get("containerPort"), item.get("port"), item.get("protocol", "TCP")
    return next(((item[key],) for key in _LIST_KEYS if key in item), ())


def _address(path: FieldPath, body: Any) -> tuple[str, ...]:
    """A path that holds in any version of the object."""
    steps = []
    for step in path:
        body = body[step]
        steps.append(step if isinstance(step, str) else repr(_item_key(body) or body))
    return tuple(steps)
