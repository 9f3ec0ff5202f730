"""Two long values, reduced to the parts in which they differ."""

import json
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from gitopsd.model.fields.paths import common_start
from gitopsd.model.objects import canonical

LONGEST = 4000
"""Characters of one excerpt."""
_SHORT = 1000
_CONTEXT_LINES = 2
_CONTEXT = 60
_ROOM_FOR_MARK = 40
# difflib is quadratic at worst; past this, a changed stretch counts as replaced whole.
_MOST_COMPARED_LINES = 2000


def excerpts(one: Any, other: Any) -> tuple[Any, Any]:
    """Short values stay as they are. What both have in common is replaced by the same mark."""
    if all(len(v if isinstance(v, str) else canonical(v)) <= _SHORT for v in (one, other)):
        return one, other
    texts = _text(one), _text(other)
    if isinstance(one, str) and isinstance(other, str) and one != other:
        texts = _differing_lines(one, other)
    elif all(len(text) <= LONGEST for text in texts):
        return one, other
    elif one is not None and other is not None:
        texts = _differing_lines(*texts)
    return None if one is None else _start(texts[0]), None if other is None else _start(texts[1])


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False)


def _differing_lines(one: str, other: str) -> tuple[str, str]:
    old, new = one.split("\n"), other.split("\n")
    head, tail = _common_ends(old, new)
    left, right = old[head : len(old) - tail], new[head : len(new) - tail]
    stretches = [(left, right)]
    if max(len(left), len(right)) <= _MOST_COMPARED_LINES:
        opcodes = SequenceMatcher(None, left, right).get_opcodes()
        stretches = [(left[a:b], right[c:d]) for _, a, b, c, d in opcodes]
    ends = old[:head], old[len(old) - tail :]
    kept: tuple[list[str], list[str]] = [], []
    for removed, added in ((ends[0], ends[0]), *stretches, (ends[1], ends[1])):
        for side, lines in zip(kept, _reduced(removed, added), strict=True):
            side += lines
    return "\n".join(kept[0]), "\n".join(kept[1])


def _reduced(removed: list[str], added: list[str]) -> tuple[list[str], list[str]]:
    if removed == added:
        skipped = len(removed) - 2 * _CONTEXT_LINES
        mark = f"… ({skipped:,} equal lines)"
        same = [*removed[:_CONTEXT_LINES], mark, *removed[-_CONTEXT_LINES:]]
        same = [_start(line, 3 * _CONTEXT) for line in (same if skipped > 1 else removed)]
        return same, same
    pairs = [_differing_part(*pair) for pair in zip(removed, added, strict=False)]
    return (
        [pair[0] for pair in pairs] + removed[len(pairs) :],
        [pair[1] for pair in pairs] + added[len(pairs) :],
    )


def _differing_part(one: str, other: str) -> tuple[str, str]:
    head, tail = (n - _CONTEXT if n > 2 * _CONTEXT else 0 for n in _common_ends(one, other))
    before = f"({head:,} equal characters) …" if head else ""
    after = f"… ({tail:,} equal characters)" if tail else ""
    first, second = (before + line[head : len(line) - tail] + after for line in (one, other))
    return first, second


def _common_ends(one: Sequence[str], other: Sequence[str]) -> tuple[int, int]:
    """How many items two sequences share at the start, and after that at the end."""
    head = common_start(one, other)
    return head, common_start(one[head:][::-1], other[head:][::-1])


def _start(text: str, longest: int = LONGEST) -> str:
    if len(text) <= longest:
        return text
    kept = longest - _ROOM_FOR_MARK
    return f"{text[:kept]}… ({len(text) - kept:,} more characters)"
