"""Where a value was typed. Lines are found on demand, so a document keeps only its text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

import yaml

from gitopsd.model.fields.paths import FieldPath
from gitopsd.model.findings import Location
from gitopsd.parsing.passages import Passage
from gitopsd.parsing.values import is_merge_key, key_text

NOTHING_RESPELLED: Mapping[FieldPath, str] = MappingProxyType({})


@dataclass(frozen=True, slots=True)
class FileOrigin:
    passage: Passage
    prefix: FieldPath
    """The path of an item in a List."""
    respelled: Mapping[FieldPath, str]

    def locate(self, path: FieldPath) -> Location:
        node = _outline(self.passage.text)
        for step in (*self.prefix, *path):
            if step not in node.children:
                break
            node = node.children[step]
        return Location(self.passage.file, self.passage.line + node.line)


class _Node(NamedTuple):
    line: int
    children: Mapping[str | int | None, "_Node"] = MappingProxyType({})


@lru_cache(maxsize=16)
def _outline(text: str) -> _Node:
    """Only for text that was read before, and so is well formed and within the limits."""
    next_event: Callable[[], Any] = yaml.CBaseLoader(text).get_event
    anchors: dict[str, _Node] = {}

    def node(event: Any, line: int) -> _Node:
        if isinstance(event, yaml.AliasEvent):
            return anchors.get(event.anchor or "", _Node(line))._replace(line=line)
        if isinstance(event, yaml.ScalarEvent):
            return _Node(line)
        found = _Node(line, fields() if isinstance(event, yaml.MappingStartEvent) else items())
        if event.anchor:
            anchors[event.anchor] = found
        return found

    def items() -> dict[str | int | None, _Node]:
        found: dict[str | int | None, _Node] = {}
        while not isinstance(event := next_event(), yaml.SequenceEndEvent):
            found[len(found)] = node(event, event.start_mark.line)
        return found

    def fields() -> dict[str | int | None, _Node]:
        found: dict[str | int | None, _Node] = {}
        while not isinstance(key := next_event(), yaml.MappingEndEvent):
            value = node(next_event(), key.start_mark.line)
            if not is_merge_key(key):
                found[key_text(key) if isinstance(key, yaml.ScalarEvent) else None] = value
                continue
            for source in value.children.values() if 0 in value.children else [value]:
                found = {**source.children, **found}
        return found

    next_event(), next_event()
    root = next_event()
    return node(root, root.start_mark.line)
