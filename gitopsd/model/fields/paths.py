"""Paths into JSON values, and merge patches."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

FieldPath = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r"[\w-]+", re.ASCII)
_STEP = re.compile(r'(?:^|\.)([\w-]+)|\[(\d{1,9})\]|\[("(?:[^"\\]|\\.)*")\]', re.ASCII)


def format_path(path: FieldPath) -> str:
    """`spec.driver.env[0].name`, with `["a.b/c"]` for a key that needs it."""
    steps = (
        f".{step}"
        if isinstance(step, str) and _PLAIN_KEY.fullmatch(step)
        else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in path
    )
    return "".join(steps).removeprefix(".")


def parse_path(text: str) -> FieldPath:
    """The inverse of `format_path`. Raises ValueError."""
    steps: list[str | int] = []
    position = 0
    while position < len(text):
        match = _STEP.match(text, position)
        if match is None:
            raise ValueError(f'{text!r} is not a path such as spec.env[0].name or data["a.b"]')
        key, index, quoted = match.groups()
        steps.append(key or json.loads(quoted or str(int(index))))
        position = match.end()
    return tuple(steps)


def dig(value: Any, *path: str | int, default: Any = None) -> Any:
    """The value at a path, or `default` where it is absent or null. Never raises."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return default
    return default if value is None else value


def with_value(value: Any, path: FieldPath, new: Any) -> Any:
    """A copy with `new` at the path, sharing all else. `None` removes what is there."""
    if not path:
        return new
    step, rest = path[0], path[1:]
    if new is None and dig(value, step) is None:
        return value
    child = with_value(dig(value, step), rest, new)
    if isinstance(step, int):
        items = value if isinstance(value, list) else []
        return [*items[:step], *([] if child is None else [child]), *items[step + 1 :]]
    fields = {**(value if isinstance(value, dict) else {}), step: child}
    if child is None:
        del fields[step]
    return fields


def starts_with(path: FieldPath, prefix: FieldPath) -> bool:
    return path[: len(prefix)] == prefix


def overlaps(one: FieldPath, other: FieldPath) -> bool:
    return starts_with(one, other) or starts_with(other, one)


def common_start(one: Sequence[object], other: Sequence[object]) -> int:
    """How many items two sequences begin with alike."""
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def leaves(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Everything that is not a map with content; a list counts as one value."""
    if isinstance(value, dict) and value:
        for key, child in value.items():
            yield from leaves(child, (*path, key))
    else:
        yield path, value


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7386. Changes neither argument."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def scalars_of(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Every string, number and boolean, those in lists too."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from scalars_of(item, (*path, step))
    elif value is not None:
        yield path, value
