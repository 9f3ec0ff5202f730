"""Where each value of a YAML document starts and ends in its text."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from gitopsd.parsing.values import key_text

_LINE_BREAK = re.compile(r"\r\n|[\r\n\x85\u2028\u2029]")
_SURROGATE = re.compile(r"\\\\|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)


@dataclass
class Span:
    kind: Literal["scalar", "alias", "map", "list"]
    start: int
    """After its anchor, if it has one."""
    end: int
    style: str | None = None
    """A scalar's quote or block indicator; for a map or list in brackets, "flow"."""
    entries: list["Entry"] = field(default_factory=list)


@dataclass
class Entry:
    step: str | int | None
    start: int
    """Of its key, or of the dash of its item."""
    value: Span


def first_document(text: str) -> Span:
    """Raises yaml.YAMLError."""
    return _Scanner(text).document()


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text = text
        self._lines = [0, *(match.end() for match in _LINE_BREAK.finditer(text)), len(text)]
        # Stand-ins of the same length for what JSON allows and YAML does not.
        self._parser: Any = yaml.CBaseLoader(
            _SURROGATE.sub(lambda match: "\\u0020" if match[1] else match[0], text).replace(
                "\t", " "
            )
        )

    def document(self) -> Span:
        self._parser.get_event(), self._parser.get_event()
        return self._span(self._parser.get_event())

    def _span(self, event: Any) -> Span:
        start, end = self._offset(event.start_mark), self._offset(event.end_mark)
        if isinstance(event, yaml.AliasEvent):
            return Span("alias", start, end)
        if event.anchor and self._text.startswith("&", start):
            rest = self._text[start + 1 + len(event.anchor) : end]
            start = end - len(rest.lstrip())
        if isinstance(event, yaml.ScalarEvent):
            return Span("scalar", start, start + len(self._text[start:end].rstrip()), event.style)
        is_map = isinstance(event, yaml.MappingStartEvent)
        span = Span("map" if is_map else "list", start, end, "flow" if event.flow_style else None)
        while not isinstance(inner := self._parser.get_event(), yaml.CollectionEndEvent):
            span.entries.append(self._field(inner) if is_map else self._item(inner, span))
        if span.style:
            span.end = self._offset(inner.end_mark)
        else:
            span.start, span.end = span.entries[0].start, span.entries[-1].value.end
        return span

    def _field(self, key: Any) -> Entry:
        name = key_text(key) if isinstance(key, yaml.ScalarEvent) else None
        return Entry(name, self._offset(key.start_mark), self._span(self._parser.get_event()))

    def _item(self, event: Any, parent: Span) -> Entry:
        start = self._offset(event.start_mark)
        if not parent.style:
            after = (
                parent.entries[-1].value.end
                if parent.entries
                else min(parent.start, parent.end - 1)
            )
            marks = re.compile(r"#.*|-(?=\s|\Z)").finditer(self._text, after)
            start = next((mark.start() for mark in marks if mark[0] == "-"), start)
        return Entry(len(parent.entries), start, self._span(event))

    def _offset(self, mark: Any) -> int:
        return min(self._lines[mark.line] + int(mark.column), len(self._text))
