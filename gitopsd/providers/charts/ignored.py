"""Values that Helm accepts and no template reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from gitopsd.model.fields.paths import FieldPath, dig, format_path, overlaps, starts_with
from gitopsd.model.findings import nearest
from gitopsd.model.record import Json
from gitopsd.providers.charts.template import Field, path_of
from gitopsd.providers.versions import Numbers
from gitopsd.providers.wording import listed

# Helm's own, the switch that a wrapper chart's `condition` reads, and homes of YAML anchors.
_ALWAYS_FINE = ("global", "enabled", "nameOverride", "fullnameOverride")
_EMPTY: tuple[object, ...] = (None, "", [], {})
_ANCHOR_MARKS = ("_", ".", "x-")


class Ignored(NamedTuple):
    path: FieldPath
    hint: str
    meant: FieldPath = ()
    """The value that counts in its place. Empty where none is near."""


class Vocabulary:
    """The values that one release of a chart reads."""

    def __init__(self, table: Sequence[Field], release: Numbers) -> None:
        self._table, self._release = table, release
        self._read = {field.source for field in table if field.is_in(release)}
        self.sections = {
            section: keys
            for section, keys in _keys_by_section(self._read).items()
            if not any(section[:length] in self._read for length in range(len(section) + 1))
        }
        """The maps whose keys are fixed. Others are copied whole."""

    def ignored(self, values: Json, defaults: Json) -> Iterator[Ignored]:
        """But for copies of the chart's defaults, and empty ones that are near no other."""
        for section, known in self.sections.items():
            given = dig(values, *section)
            if given and not isinstance(given, dict):
                hint = f"Make it a map, with keys such as {listed(sorted(known), 3)}."
                yield Ignored(section, hint, section)
            for key in sorted(given.keys() - known) if isinstance(given, dict) else ():
                path = (*section, key)
                if _is_idle(path, given[key], defaults):
                    continue
                if (found := self._explained(path, given[key])).meant or given[key] not in _EMPTY:
                    yield found

    def _explained(self, path: FieldPath, value: object) -> Ignored:
        section, key = path[:-1], str(path[-1])
        nested = (*section, *path_of(key))
        if "." in key and any(overlaps(read, nested) for read in self._read):
            return Ignored(path, "Nest the keys: a dot splits them only in --set.", nested)
        for field in self._table:
            if starts_with(field.source, path):
                return self._in_other_releases(path, field)
        for field in self._table:
            if field.is_in(self._release) and starts_with(field.target, path):
                own = field.source if field.target == path else field.source[: len(path)]
                if own != path and own[:1] == path[:1]:
                    return Ignored(path, f"The chart calls it {format_path(own)}.", own)
        below = [(*s, key) for s, keys in self.sections.items() if key in keys]
        below = [each for each in below if starts_with(each, section)]
        misplaced_section = len(below) == 1 and isinstance(value, dict)
        if not misplaced_section and (match := nearest(key, self.sections[section])):
            return Ignored(path, f'Did you mean "{match}"?', (*section, match))
        if len(below) == 1:
            return Ignored(path, f"Move it to {format_path(below[0])}.", below[0])
        return Ignored(path, "The chart has no such value.")

    def _in_other_releases(self, path: FieldPath, field: Field) -> Ignored:
        if self._release < field.since:
            return Ignored(path, f"It came with {_named(field.since)}: upgrade, or remove it.")
        heirs = (
            other.source
            for other in self._table
            if other.since == field.until and other.source[:-1] == path[:-1]
        )
        hint = f"The chart dropped it in {_named(field.until)}"
        if heir := next(heirs, None):
            return Ignored(path, f"{hint}, which brought {format_path(heir)}.", heir)
        return Ignored(path, f"{hint}: remove it.")


def _is_idle(path: FieldPath, value: Any, defaults: Json) -> bool:
    key = str(path[-1])
    if len(path) == 1 and (key in _ALWAYS_FINE or key.startswith(_ANCHOR_MARKS)):
        return True
    return value is not None and bool(value == dig(defaults, *path))


def _keys_by_section(paths: Iterable[FieldPath]) -> dict[FieldPath, set[str]]:
    keys: dict[FieldPath, set[str]] = defaultdict(set)
    for path in sorted(paths):
        for length, key in enumerate(path):
            keys[path[:length]].add(str(key))
    return dict(keys)


def _named(release: Numbers) -> str:
    return "v" + ".".join(map(str, (*release, 0)[:3]))
