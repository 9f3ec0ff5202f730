"""Paths that can name list items by a key, or all of them: `containers[name=app].image`."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gitopsd.model.fields.paths import FieldPath, dig, parse_path


class Item(NamedTuple):
    """The items of a list whose `key` has this value. With no key, all of them."""

    key: str = ""
    value: str = ""
    position: int | None = None
    """The index, where the item was named by that."""


Step = str | int | Item
Pattern = tuple[Step, ...]
EVERY = Item()

# A quoted key is matched too, only so that brackets inside it are passed over.
_ITEM = re.compile(r"""\["(?:[^"\\]|\\.)*"\]|(\[\*\]|\[([\w-]+)=(["']?)([^\]]+?)\3\])""", re.ASCII)


def parse_pattern(text: str) -> Pattern:
    """Raises ValueError."""
    steps: list[Step] = []
    start = 0
    try:
        for found in _ITEM.finditer(text):
            if found[1]:
                steps += parse_path(text[start : found.start()])
                steps.append(Item(found[2] or "", found[4] or ""))
                start = found.end()
        return (*steps, *parse_path(text[start:]))
    except ValueError:
        examples = 'spec.replicas, containers[name=app].image, containers[*].image or data["a.b"]'
        raise ValueError(f"{text!r} is not a path such as {examples}") from None


def pinned(pattern: Pattern, body: Any) -> Pattern:
    """With each index replaced by the name that its item has in this body, if it has one."""
    steps: list[Step] = []
    for step in pattern:
        body = dig(body, next(_steps(step, body), ""))
        name = dig(body, "name")
        if isinstance(step, int) and isinstance(name, str):
            step = Item("name", name, step)
        steps.append(step)
    return tuple(steps)


def matches(pattern: Pattern, body: Any) -> Iterator[FieldPath]:
    """The paths that it stands for in a body. They need exist only as far as its last `Item`."""
    if not pattern:
        yield ()
        return
    for step in _steps(pattern[0], body):
        yield from ((step, *rest) for rest in matches(pattern[1:], dig(body, step)))


def all_matches(patterns: Iterable[Pattern], body: Any) -> list[FieldPath]:
    return [path for pattern in patterns for path in matches(pattern, body)]


def counterpart(path: FieldPath, body: Any, other: Any) -> FieldPath | None:
    """The same place in another version of the body. None where a list item has no match there."""
    steps: list[str | int] = []
    for step in path:
        body = dig(body, step)
        if isinstance(step, int):
            name = dig(body, "name")
            item = Item("name", name) if isinstance(name, str) else step
            step = next(_steps(item, other), -1)
            if not isinstance(step, int) or step < 0 or dig(other, step) is None:
                return None
        steps.append(step)
        other = dig(other, step)
    return tuple(steps)


def _steps(step: Step, value: Any) -> Iterator[str | int]:
    if not isinstance(step, Item):
        yield step
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if not step.key or str(dig(item, step.key)) == step.value:
                yield index
