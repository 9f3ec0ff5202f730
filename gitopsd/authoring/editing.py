"""Changing a document's value by splicing its text, so that every other character stays."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import yaml

from gitopsd.authoring.spans import Entry, Span, first_document
from gitopsd.authoring.spelling import after_key, as_json, block, inline
from gitopsd.model.objects import canonical
from gitopsd.parsing.passages import passages
from gitopsd.parsing.refusal import Refusal
from gitopsd.parsing.values import ValueReader

_REST_OF_LINE = re.compile(r"[^\r\n]*")
_NEXT_DOCUMENT = re.compile(r"^---(?=\s|\Z)", re.MULTILINE)


class CannotEdit(Exception):
    """The text does not allow it, as when a key comes from a `<<` merge."""


class _Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


def rewrite(text: str, line: int, change: Callable[[Any], Any]) -> str:
    """Gives the document at or after the line the value that `change` makes of it."""
    head, body, tail = _cut(text, line)
    newline = newline_of(text)
    old = _value(body)
    wanted = change(old)
    seen: set[str] = set()
    # One splice at a time, each checked by reading the text again.
    while (current := canonical(old)) != canonical(wanted):
        if current in seen or len(seen) > 1000:
            raise CannotEdit
        seen.add(current)
        splice = next(_Editor(body).splices(_spans(body), old, wanted, None), None)
        if splice is None:
            raise CannotEdit
        if splice.end == len(body) and "|\n" in splice.text:
            body += newline  # The last line break of a block scalar is part of its value.
        body = body[: splice.start] + splice.text.replace("\n", newline) + body[splice.end :]
        old = _value(body)
    return head + body + tail


def without_document(text: str, line: int) -> str:
    """Keeps the comments above it."""
    head, body, tail = _cut(text, line)
    span = _spans(body)
    above = body[: body.rfind("\n", 0, span.start) + 1]
    if head:
        return head + _NEXT_DOCUMENT.sub("", above, 1).lstrip("\r\n") + tail
    return above + (tail if above else re.sub(r"\A---\r?\n", "", tail))


def with_document(text: str, value: Any) -> str:
    separator = "" if not text else "---\n" if text.endswith("\n") else "\n---\n"
    return text + f"{separator}{block(value)}\n".replace("\n", newline_of(text))


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _cut(text: str, line: int) -> tuple[str, str, str]:
    start = len(text) - len(text.split("\n", line - 1)[-1])
    following = _NEXT_DOCUMENT.search(text, start + 1)
    end = following.start() if following else len(text)
    return text[:start], text[start:end], text[end:]


def _value(text: str) -> Any:
    reader = ValueReader()
    try:
        values = [reader.read(passage)[0] for passage in passages("", text.encode())]
    except Refusal:
        raise CannotEdit from None
    if len(values) != 1 or not isinstance(values[0], dict):
        raise CannotEdit
    return values[0]


def _spans(text: str) -> Span:
    try:
        return first_document(text)
    except yaml.YAMLError:
        raise CannotEdit from None


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text
        self._inline: Callable[..., str] = inline
        try:
            json.loads(text)
        except ValueError:
            return
        self._inline = lambda value, quote=None: as_json(value)

    def splices(
        self, span: Span, old: Any, new: Any, owner: tuple[Span, Entry] | None
    ) -> Iterator[_Splice]:
        """Only the first is sure to fit the text."""
        if canonical(old) == canonical(new):
            return
        keeps_content = bool(new) or bool(span.style)
        if span.kind == "map" and isinstance(new, dict) and keeps_content:
            yield from self._map(span, old, new)
        elif span.kind == "list" and isinstance(new, list) and keeps_content:
            yield from self._list(span, old, new)
        elif owner:
            yield self._replace(*owner, new)

    def _map(self, span: Span, old: Any, new: dict[str, Any]) -> Iterator[_Splice]:
        entries = {entry.step: entry for entry in span.entries}
        for key, value in new.items():
            if key in entries:
                entry = entries[key]
                yield from self.splices(entry.value, old[key], value, (span, entry))
            elif key not in old or canonical(old[key]) != canonical(value):
                yield self._insert(span, len(span.entries), {key: value})
        for index, entry in enumerate(span.entries):
            if entry.step in old and entry.step not in new:
                yield self._delete(span, index)

    def _list(self, span: Span, old: list[Any], new: list[Any]) -> Iterator[_Splice]:
        before, after = list(map(_identity, old)), list(map(_identity, new))
        for index, entry in enumerate(span.entries):
            if index >= len(new):
                yield self._delete(span, index)
            elif before[index] != after[index] and before[index] in after[index:]:
                yield self._insert(span, index, [new[index]])
            elif before[index] != after[index] and after[index] in before[index:]:
                yield self._delete(span, index)
            else:
                yield from self.splices(entry.value, old[index], new[index], (span, entry))
        if len(new) > len(old):
            yield self._insert(span, len(old), [new[len(old)]])

    def _replace(self, parent: Span, entry: Entry, value: Any) -> _Splice:
        span, indent = entry.value, self._column(entry.start)
        text = self._inline(value, span.style)
        if parent.style or span.style == "flow":
            return _Splice(span.start, span.end, " " + text if span.start == span.end else text)
        start = len(self._text[: span.start].rstrip())
        if "#" in self._text[entry.start : span.start]:
            return _Splice(span.start, span.end, " " * (self._column(span.start) == indent) + text)
        lines = after_key(value, indent) if parent.kind == "map" else f" {block(value, indent + 2)}"
        has_comment = self._text[span.end : self._line_end(span.end)].strip()
        if "\n" in lines and not has_comment:
            return _Splice(start, self._line_end(span.end), lines)
        if span.start == span.end or "\n" in self._text[start : span.start]:
            return _Splice(start, span.end, f" {text}")
        return _Splice(span.start, span.end, text)

    def _insert(self, span: Span, index: int, value: Any) -> _Splice:
        """`value` is a map or list that holds just the new entry."""
        entries = span.entries
        if not entries:
            return _Splice(span.end - 1, span.end - 1, self._inline(value)[1:-1])
        neighbour = entries[min(index, len(entries) - 1)]
        indent = self._text[self._line_start(neighbour.start) : neighbour.start]
        end = neighbour.value.end
        if span.style:
            text, gap = self._inline(value)[1:-1], ", " if indent.strip() else f",\n{indent}"
        else:
            text, gap = block(value, len(indent)), "\n" + " " * len(indent)
            end = self._line_end(end)
        if index < len(entries):
            return _Splice(neighbour.start, neighbour.start, text + gap)
        return _Splice(end, end, gap + text)

    def _delete(self, span: Span, index: int) -> _Splice:
        entry, later = span.entries[index], span.entries[index + 1 :]
        if span.style and not later:
            start = span.entries[index - 1].value.end if index else span.start + 1
            return _Splice(start, entry.value.end if index else span.end - 1)
        line_start = self._line_start(entry.start)
        if span.style or self._text[line_start : entry.start].strip():
            if not later:
                raise CannotEdit
            return _Splice(entry.start, later[0].start)
        end = self._text.find("\n", entry.value.end)
        return _Splice(line_start, end + 1 if end >= 0 else len(self._text))

    def _line_start(self, position: int) -> int:
        return self._text.rfind("\n", 0, position) + 1

    def _line_end(self, position: int) -> int:
        rest = _REST_OF_LINE.match(self._text, position)
        return rest.end() if rest else position

    def _column(self, position: int) -> int:
        return position - self._line_start(position)


def _identity(item: Any) -> str:
    return canonical(item["name"] if isinstance(item, dict) and "name" in item else item)
