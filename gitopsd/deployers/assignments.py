"""Helm's `--set`, which Argo CD's parameters, Flux's `targetPath` and k3s's `set` all use."""

import re
from typing import Any

from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.record import Json

_STEP = re.compile(r"((?:\\.|[^.\[\]\\=,])+)((?:\[\d{1,3}\])*)(?:\.(?!\Z)|\Z)")
_WORDS = {"true": True, "false": False, "null": None}
_DEEPEST = 30


def typed(text: str) -> Any:
    """Helm makes booleans, null, integers and `{a,b}` lists, and never a float."""
    if text.startswith("{") and text.endswith("}"):
        return [_scalar(item) for item in text[1:-1].split(",") if item]
    return _scalar(text)


def assign(so_far: Json, key: str, value: Any) -> Json | None:
    """Values that set `a.b[0].c`. A list keeps its other items. None for a key that is no path."""
    path = _path(key)
    if not path or len(path) > _DEEPEST:
        return None
    maps = next((depth for depth, step in enumerate(path) if isinstance(step, int)), len(path))
    body: Json = _put(None, path[:maps], _put(dig(so_far, *path[:maps]), path[maps:], value))
    return body


def _scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    return int(text) if re.fullmatch(r"0|-?[1-9]\d{0,17}", text) else text.replace("\\,", ",")


def _path(key: str) -> FieldPath:
    steps: list[str | int] = []
    position = 0
    while position < len(key):
        if not (found := _STEP.match(key, position)):
            return ()
        steps += [re.sub(r"\\(.)", r"\1", found[1]), *map(int, re.findall(r"\d+", found[2]))]
        position = found.end()
    return tuple(steps)


def _put(into: Any, path: FieldPath, value: Any) -> Any:
    if not path:
        return value
    step, child = path[0], _put(dig(into, path[0]), path[1:], value)
    if isinstance(step, str):
        return {**(into if isinstance(into, dict) else {}), step: child}
    items = into if isinstance(into, list) else []
    return [*items[:step], *[None] * (step - len(items)), child, *items[step + 1 :]]
