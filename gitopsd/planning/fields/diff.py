"""Field by field, how two versions of an object differ."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from gitopsd.model.fields.paths import FieldPath, format_path, leaves, starts_with
from gitopsd.model.fields.patterns import Pattern, all_matches
from gitopsd.model.objects import SECRET, ObjectId, canonical
from gitopsd.model.plan import FieldChange
from gitopsd.model.record import Json
from gitopsd.model.secrets import SECTIONS, is_secret, repeats, values_of
from gitopsd.planning.fields.content import content


class Difference(NamedTuple):
    """None stands for absent. A list index counts in `before`, or for a new item in `after`."""

    path: FieldPath
    before: Any
    after: Any
    reordered: bool = False
    secret: bool = False
    """One of its sides repeats a Secret's value."""


def differences(before: Json, after: Json, ignored: Sequence[Pattern] = ()) -> list[Difference]:
    found = _compare(content(before), content(after), ())
    old, new = all_matches(ignored, before), all_matches(ignored, after)
    kept = (
        d
        for d in found
        if not any(starts_with(d.path, path) for path in (new if _is_new_item(d) else old))
    )
    if is_secret(before):
        values = values_of(before, after)
        kept = (
            d._replace(secret=repeats(d.before, values) or repeats(d.after, values)) for d in kept
        )
    return sorted(kept, key=lambda d: [(isinstance(step, str), step) for step in d.path])


def _is_new_item(difference: Difference) -> bool:
    return difference.before is None and isinstance(difference.path[-1], int)


def masked(id: ObjectId, difference: Difference, before: str, after: str) -> Difference:
    """Shows which of a Secret's keys differ, and never how."""
    if not (difference.secret or (id.type == SECRET and difference.path[0] in SECTIONS)):
        return difference
    return difference._replace(
        before=None if difference.before is None else f"(hidden: {before})",
        after=None if difference.after is None else f"(hidden: {after})",
    )


def field_changes(id: ObjectId, found: Iterable[Difference]) -> tuple[FieldChange, ...]:
    shown = (masked(id, difference, "old value", "new value") for difference in found)
    return tuple(
        FieldChange(path=format_path(d.path), before=d.before, after=d.after) for d in shown
    )


def _compare(before: Any, after: Any, path: FieldPath) -> Iterator[Difference]:
    if _same(before, after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        yield from _compare_maps(before, after, path)
    elif isinstance(before, list) and isinstance(after, list):
        yield from _compare_lists(before, after, path)
    elif before is None:
        yield from (Difference(at, None, value) for at, value in leaves(after, path))
    elif after is None:
        yield from (Difference(at, value, None) for at, value in leaves(before, path))
    else:
        yield Difference(path, before, after)


def _compare_maps(before: Json, after: Json, path: FieldPath) -> Iterator[Difference]:
    for key in before.keys() | after.keys():
        yield from _compare(before.get(key), after.get(key), (*path, key))


def _compare_lists(before: list[Any], after: list[Any], path: FieldPath) -> Iterator[Difference]:
    old_names, new_names = _names(before), _names(after)
    if old_names is not None and new_names is not None:
        pairs = [(index, new_names.get(name)) for name, index in old_names.items()]
        kept = [new for _, new in pairs if new is not None]
        if kept != sorted(kept):
            yield Difference(path, list(old_names), list(new_names), reordered=True)
        for old, new in pairs:
            if new is None:
                yield Difference((*path, old), before[old], None)
            else:
                yield from _compare(before[old], after[new], (*path, old))
        for name, new in new_names.items():
            if name not in old_names:
                yield Difference((*path, new), None, after[new])
    elif sorted(map(canonical, before)) == sorted(map(canonical, after)):
        yield Difference(path, before, after, reordered=True)
    else:
        yield from _compare_sequences(before, after, path)


def _compare_sequences(
    before: list[Any], after: list[Any], path: FieldPath
) -> Iterator[Difference]:
    """DeepDiff aligns the items, so one that is inserted does not show as all the rest changing."""
    from deepdiff import DeepDiff

    tree = DeepDiff(list(map(canonical, before)), list(map(canonical, after)), view="tree")
    for report, levels in tree.items():
        for level in levels:
            [old] = level.path(output_format="list")
            [new] = level.path(output_format="list", use_t2=True)
            if report == "iterable_item_added":
                yield Difference((*path, new), None, after[new])
            elif report == "iterable_item_removed":
                yield Difference((*path, old), before[old], None)
            elif report == "values_changed":
                yield from _compare(before[old], after[new], (*path, old))


def _names(items: list[Any]) -> dict[str, int] | None:
    """Each item's index by its name, where names tell all items apart."""
    names = {
        item["name"]: index
        for index, item in enumerate(items)
        if isinstance(item, dict) and isinstance(item.get("name"), str)
    }
    return names if len(names) == len(items) else None


def _same(one: Any, other: Any) -> bool:
    if one != other:
        return False
    if isinstance(one, dict | list):
        return canonical(one) == canonical(other)
    return isinstance(one, bool) == isinstance(other, bool)
