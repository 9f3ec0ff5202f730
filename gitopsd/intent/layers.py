"""A later layer's document, as a patch on an earlier layer's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig, merge_patch
from gitopsd.model.findings import Location

POOL_LISTS: tuple[FieldPath, ...] = (("spec", "pools"), ("spec", "driverPools"))


def patched(base: Document, patch: Document) -> Document:
    merge = _merge_definition if patch.is_ours else merge_patch
    body = merge(base.body, patch.body)
    return Document(body, LayeredOrigin(body, base, patch))


def _merge_definition(target: Any, patch: Any, path: FieldPath = ()) -> Any:
    """A merge patch, except that pools merge by name and a null that removes nothing stays.

    `policy`, `config` and `values` are patches themselves, so that null is meant for a default.
    """
    if path in POOL_LISTS and isinstance(target, list) and isinstance(patch, list):
        return _merge_pools(target, patch, path)
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is not None:
            merged[key] = _merge_definition(merged.get(key), value, (*path, key))
        elif merged.pop(key, None) is None and len(path) > 1 and path[0] == "spec":
            merged[key] = None
    return merged


def _merge_pools(pools: list[Any], patches: list[Any], path: FieldPath) -> list[Any]:
    merged = list(pools)
    # Each is patched once, so that a name typed twice is still there for the checks to find.
    unpatched = {_pool_name(pool): index for index, pool in enumerate(pools)}
    unpatched.pop(None, None)
    for patch in patches:
        index = unpatched.pop(_pool_name(patch), None)
        if index is None:
            merged.append(patch)
        else:
            merged[index] = _merge_definition(pools[index], patch, (*path, index))
    return merged


def _pool_name(pool: Any) -> str | None:
    name = dig(pool, "name")
    return name if isinstance(name, str) else None


def path_in_layer(path: FieldPath, merged: Any, layer: Any) -> FieldPath:
    """A pool's index differs from layer to layer. One that the layer lacks lies past its last."""
    if len(path) < 3 or path[:2] not in POOL_LISTS:
        return path
    pools, wanted = dig(layer, *path[:2]), dig(merged, *path[:3])
    if not isinstance(pools, list):
        return path
    same = [index for index, pool in enumerate(pools) if pool is wanted]
    name = _pool_name(wanted)
    named = [index for index, pool in enumerate(pools) if name and _pool_name(pool) == name]
    return (*path[:2], [*same, *named, len(pools)][0], *path[3:])


@dataclass(frozen=True, slots=True)
class LayeredOrigin:
    body: Any
    base: Document
    patch: Document

    def locate(self, path: FieldPath) -> Location:
        layer, inner = self._setter(path)
        return layer.origin.locate(inner)

    @property
    def respelled(self) -> Mapping[FieldPath, str]:
        found = {}
        for layer in (self.base, self.patch):
            for inner, text in layer.origin.respelled.items():
                path = self._translate(inner, layer.body, self.body)
                if self._setter(path) == (layer, inner):
                    found[path] = text
        return found

    def _setter(self, path: FieldPath) -> tuple[Document, FieldPath]:
        """The layer that sets the path, else the one that comes closest."""
        in_patch = self._translate(path, self.body, self.patch.body)
        in_base = self._translate(path, self.body, self.base.body)
        depth, value = _descend(self.patch.body, in_patch)
        merges = isinstance(value, dict) or (self.patch.is_ours and path[:depth] in POOL_LISTS)
        in_plain_list = any(
            isinstance(step, int) and not (self.patch.is_ours and path[:index] in POOL_LISTS)
            for index, step in enumerate(path[:depth])
        )
        base_goes_deeper = _descend(self.base.body, in_base)[0] > depth
        if merges and value is not None and not in_plain_list and base_goes_deeper:
            return self.base, in_base
        return self.patch, in_patch

    def _translate(self, path: FieldPath, source: Any, target: Any) -> FieldPath:
        return path_in_layer(path, source, target) if self.patch.is_ours else path


def _descend(value: Any, path: FieldPath) -> tuple[int, Any]:
    """How many steps of the path exist, and what lies there."""
    for depth, step in enumerate(path):
        steps = range(len(value)) if isinstance(value, list) else value
        if not isinstance(value, dict | list) or step not in steps:
            return depth, value
        value = value[step] if isinstance(value, dict) else value[int(step)]
    return len(path), value
