"""A field's two values, made short enough to compare by eye."""

import difflib
import json
from itertools import islice
from typing import Any

from gitopsd.model.fields.paths import common_start
from gitopsd.report import manifests

ABSENT = "(absent)"
WIDTH = 100
_CONTEXT = 2
# difflib is quadratic at worst; past this, a changed stretch is shown as removed and added whole.
_MAX_COMPARED_LINES = 2000


def inline(value: Any) -> str:
    """As JSON, so that `"1"` and `1` look different."""
    return ABSENT if value is None else json.dumps(value, ensure_ascii=False)


def pair(before: Any, after: Any, width: int | None = WIDTH) -> tuple[str, str]:
    """Both on one line each, cut so that their first difference shows."""
    one, other = inline(before), inline(after)
    start = common_start(one, other)
    return cut(one, width, start), cut(other, width, start)


def cut(text: str, width: int | None, keep: int = 0) -> str:
    """About `width` characters that include the one at `keep`."""
    if width is None or len(text) <= width:
        return text
    start = keep - width // 4 if keep > width * 3 // 4 else 0
    tail = f"… ({len(text):,} characters)" if start + width < len(text) else ""
    return f"{'…' if start else ''}{text[start : start + width]}{tail}"


def changed_lines(before: Any, after: Any, width: int | None = WIDTH) -> list[str] | None:
    """A line diff of multi-line text or a large structure; None for what fits one line.

    Each row starts with `-`, `+`, a space, or `@` where unchanged lines are left out.
    """
    if not (_is_block(before) or _is_block(after)):
        return None
    old, new = _lines(before), _lines(after)
    if old == new or (None not in (before, after) and type(before) is not type(after)):
        return None
    if all(side[-1] == "" for side in (old, new) if side):
        old, new = old[:-1], new[:-1]
    rows = _diff(old, new)
    removed, added = ([row[1:] for row in rows if row[0] == sign][:1] for sign in "-+")
    keep = common_start(removed[0], added[0]) if removed and added else 0
    return [row[0] + cut(row[1:], width, 0 if row[0] in " @" else keep) for row in rows]


def _diff(old: list[str], new: list[str]) -> list[str]:
    head = common_start(old, new)
    tail = common_start(old[head:][::-1], new[head:][::-1])
    start, spare = max(0, head - _CONTEXT), max(0, tail - _CONTEXT)
    old, new = old[start : len(old) - spare], new[start : len(new) - spare]
    if max(len(old), len(new)) > _MAX_COMPARED_LINES:
        return [f"-{line}" for line in old] + [f"+{line}" for line in new]
    rows = islice(difflib.unified_diff(old, new, n=_CONTEXT, lineterm=""), 3, None)
    return ["@" if row[0] == "@" else row for row in rows]


def _is_block(value: Any) -> bool:
    if isinstance(value, str):
        return "\n" in value.rstrip("\n")
    return isinstance(value, dict | list) and len(inline(value)) > WIDTH // 2


def _lines(value: Any) -> list[str]:
    if value is None:
        return []
    return (value if isinstance(value, str) else manifests.dump(value, sort_keys=True)).split("\n")
