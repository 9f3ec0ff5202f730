"""The Cluster's `ignore` paths: Git's value starts an object off, and then the live one stays."""

from collections.abc import Sequence

from gitopsd.model.fields.paths import FieldPath, dig, with_value
from gitopsd.model.fields.patterns import Item, Pattern, all_matches, counterpart
from gitopsd.model.record import Json


def with_live_values(body: Json, live: Json, ignored: Sequence[Pattern]) -> Json:
    """A list item that is new keeps Git's values."""
    # From the end, so that no removal moves an index that is still to come.
    for path in sorted(all_matches(ignored, body), key=_in_order, reverse=True):
        in_list = any(isinstance(step, int) for step in path)
        is_set = dig(body, *path) is not None or (in_list and dig(body, *path[:-1]) is not None)
        if is_set and (there := counterpart(path, body, live)) is not None:
            body = with_value(body, path, dig(live, *there))
    return body


def moved_item(old: Sequence[Pattern], new: Sequence[Pattern], body: Json) -> Item | None:
    """An item that is still in `body`, but whose index now stands for another."""
    for before in old:
        for after in new:
            if before != after and _as_written(before) == _as_written(after):
                moved = next(a for a, b in zip(before, after, strict=True) if a != b)
                if isinstance(moved, Item) and all_matches([before], body):
                    return moved
    return None


def _as_written(pattern: Pattern) -> Pattern:
    return tuple(
        step.position if isinstance(step, Item) and step.position is not None else step
        for step in pattern
    )


def _in_order(path: FieldPath) -> list[tuple[bool, str | int]]:
    return [(isinstance(step, str), step) for step in path]
