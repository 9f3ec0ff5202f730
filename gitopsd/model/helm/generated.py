"""Values that a chart makes at random or from the clock, and how the live ones are kept.

Two renders of the same chart and values show where they are.
"""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gitopsd.model.fields.paths import FieldPath, common_start, dig, scalars_of, with_value
from gitopsd.model.record import Json
from gitopsd.model.secrets import is_secret

Twins = Mapping[tuple[str | int, Any], Any]
"""By a field's key and its value in one render, its value in the other."""

_STAMP = ("metadata", "labels", "gitopsd.io/settings-digest")
_PEM = "-----BEGIN"
_LINE = re.compile(r"^(?:[^\n]*?-----BEGIN.*?-----END)?[^\n]*", re.DOTALL | re.MULTILINE)
# Long enough that two random values do not share one by chance.
_LEAD = re.compile(r""".*\w\w["']?[ \t]*[:=> \t][ \t]*["']?""")
_TRAIL = re.compile(r"""[@"',;&<\s].{2,}""")


class Gap(NamedTuple):
    """A line of a text, of which only the start and the end are the same in each render."""

    line: int
    before: str
    after: str


class Generated(NamedTuple):
    path: FieldPath
    gaps: tuple[Gap, ...] = ()
    """Empty where the whole value is generated."""


def twins_of(one: Json, other: Json) -> Twins | None:
    """None where two renders of an object differ in more than values."""
    first, second = dict(scalars_of(one)), dict(scalars_of(other))
    if first.keys() != second.keys():
        return None
    differing = [path for path, value in first.items() if value != second[path]]
    moved = {second[path] for path in differing}  # Go lists the keys of a map in any order.
    return {(p[-1], first[p]): second[p] for p in differing if first[p] not in moved}


def find(body: Json, twins: Twins) -> tuple[Json, tuple[Generated, ...]]:
    """The object, with a Secret's generated values under `data`, and where they lie."""
    found = []
    for path, value in list(scalars_of(body)) if twins else ():
        if (twin := twins.get((path[-1], value))) is None:
            continue
        gaps = _gaps(_text(body, path, value), _text(body, path, twin))
        if path[0] == "stringData" and isinstance(value, str):
            body, path = with_value(body, path, None), ("data", *path[1:])
            body = _with_text(body, path, value)
        found.append(Generated(path, gaps))
    return body, tuple(found)


def masked(body: Json, generated: Iterable[Generated]) -> Json:
    """The object without what is generated: the same for every render."""
    for path, gaps in generated:
        lines = _lines(_text(body, path, dig(body, *path))) if gaps else []
        for gap in gaps:
            lines[gap.line] = gap.before + gap.after
        body = with_value(body, path, "\n".join(lines))
    return body


def kept(body: Json, generated: Iterable[Generated], live: Json) -> Json:
    """The object with the live one's generated values, as far as that has them."""
    stamp = dig(body, *_STAMP)
    is_renewed = stamp and dig(live, *_STAMP) not in (None, stamp)
    for field in generated:
        if is_renewed and _restarts_pods(field):
            body = _filled(body, field, [stamp] * max(1, len(field.gaps)))
        else:
            body = _filled(body, field, _live_parts(body, field, live))
    return body


def stamped(body: Json, generated: Iterable[Generated], stamp: str) -> Json:
    """Notes on a workload the digest of the settings that its generated checksum stands for.

    That checksum restarts the pods, and `kept` renews it only when the digest changes.
    """
    marked: Json = with_value(body, _STAMP, stamp) if any(map(_restarts_pods, generated)) else body
    return marked


def carried(
    objects: Sequence[tuple[Json, Sequence[Generated], Json | None]],
) -> list[Json]:
    """As `kept`, for a whole chart: a new object gets the value that its siblings have live.

    So a webhook that is made later trusts the certificate that is already in the Secret.
    """
    known: dict[Any, Any] = {}
    for body, generated, live in objects:
        for field in generated if live else ():
            pairs = zip(_parts(body, field), _live_parts(body, field, live), strict=True)
            for fresh, old in pairs:
                if old is not None and isinstance(fresh, str):
                    known |= {fresh: old, _encoded(fresh): _encoded(str(old))}
    bodies = []
    for body, generated, live in objects:
        for field in generated:
            body = _filled(body, field, [known.get(part) for part in _parts(body, field)])
        bodies.append(kept(body, generated, live) if live else body)
    return bodies


def _restarts_pods(field: Generated) -> bool:
    return field.path[-4:-1] == ("template", "metadata", "annotations")


def _gaps(one: Any, other: Any) -> tuple[Gap, ...]:
    if not (isinstance(one, str) and isinstance(other, str)) or one.startswith(_PEM):
        return ()
    first, second = _lines(one), _lines(other)
    if len(first) != len(second):
        return ()
    pairs = enumerate(zip(first, second, strict=True))
    gaps = tuple(_gap(number, a, b) for number, (a, b) in pairs if a != b)
    return () if len(first) == 1 and gaps == (Gap(0, "", ""),) else gaps


def _gap(number: int, one: str, other: str) -> Gap:
    if _PEM in one:
        return Gap(number, one.partition(_PEM)[0], "")
    lead = _LEAD.match(one[: common_start(one, other)])
    before = lead[0] if lead else ""
    one, other = one[len(before) :], other[len(before) :]
    trail = _TRAIL.search(one, len(one) - common_start(one[::-1], other[::-1]))
    return Gap(number, before, trail[0] if trail else "")


def _parts(body: Json, field: Generated) -> list[Any]:
    """The generated value, or what fills each of its gaps."""
    text = _text(body, field.path, dig(body, *field.path))
    return [_inside(_lines(text)[gap.line], gap) for gap in field.gaps] or [text]


def _live_parts(body: Json, field: Generated, live: Json | None) -> list[Any]:
    """As `_parts`, with None for one that the live object lacks."""
    text = _text(body, field.path, _at(live, field.path, body))
    if not field.gaps:
        return [text]
    own = _lines(_text(body, field.path, dig(body, *field.path)))
    return [next(_candidates(own, gap, text), None) for gap in field.gaps]


def _candidates(own: Sequence[str], gap: Gap, live: Any) -> Iterator[str]:
    """Among the lines that start alike, the live one at the same rank."""
    rank = sum(line.startswith(gap.before) for line in own[: gap.line])
    lines = _lines(live) if isinstance(live, str) else []
    alike = [line for line in lines if line.startswith(gap.before)]
    return (_inside(line, gap) for line in alike[rank:])


def _inside(line: str, gap: Gap) -> str:
    rest = line.removeprefix(gap.before)
    if rest.endswith(gap.after):
        return rest.removesuffix(gap.after)
    return rest.partition(gap.after[0])[0]  # A commit has changed what follows.


def _filled(body: Json, field: Generated, parts: Sequence[Any]) -> Json:
    if not field.gaps:
        return body if parts[0] is None else _with_text(body, field.path, parts[0])
    lines = _lines(_text(body, field.path, dig(body, *field.path)))
    for gap, part in zip(field.gaps, parts, strict=True):
        if part is not None:
            lines[gap.line] = gap.before + part + gap.after
    return _with_text(body, field.path, "\n".join(lines))


def _at(live: Any, path: FieldPath, body: Any) -> Any:
    """The live value at a path of `body`. An item of a list is found by its name, if it has one."""
    for step in path:
        body = dig(body, step)
        name = dig(body, "name") if isinstance(step, int) and path[-1] != "name" else None
        if name is not None and isinstance(live, list):
            live = next((item for item in live if dig(item, "name") == name), None)
        else:
            live = dig(live, step)
    return live


def _lines(text: str) -> list[str]:
    """A certificate or a key counts as one."""
    return _LINE.findall(text)


def _text(body: Json, path: FieldPath, value: Any) -> Any:
    if not (isinstance(value, str) and path[0] == "data" and is_secret(body)):
        return value
    try:
        return base64.b64decode(value).decode(errors="surrogateescape")
    except ValueError:  # The checks of a manifest refuse it.
        return value


def _with_text(body: Json, path: FieldPath, text: Any) -> Json:
    is_encoded = isinstance(text, str) and path[0] == "data" and is_secret(body)
    changed: Json = with_value(body, path, _encoded(text) if is_encoded else text)
    return changed


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode()
