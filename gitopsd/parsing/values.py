"""A passage of YAML as JSON values, built straight from the C parser's events."""

import base64
import math
from collections.abc import Callable
from sys import intern
from typing import Any

import yaml
from yaml import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
)

from gitopsd.model.fields.paths import FieldPath
from gitopsd.model.findings import Finding
from gitopsd.model.record import Json
from gitopsd.model.secrets import SECTIONS, may_hold_secret
from gitopsd.parsing import limits
from gitopsd.parsing.passages import Passage
from gitopsd.parsing.refusal import Refusal
from gitopsd.parsing.scalars import Respelled, Scalar, resolve, spelling
from gitopsd.parsing.syntax import syntax_finding, unreadable

MERGE_KEY = "<<"
_CORE_TAG = "tag:yaml.org,2002:"
_RESOLVED_TAGS = {_CORE_TAG + name for name in ("int", "float", "bool", "null")}
_TEXT_TAGS = {"!", _CORE_TAG + "str", _CORE_TAG + "timestamp"}
_UNSEEN = object()
_ENVELOPE = ("apiVersion", "kind", "metadata", "name", "namespace", "type", *SECTIONS)


class ValueReader:
    """Reads the passages of one file, which share its limits."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.count = 0
        self.respelled = 0
        self._aliased = 0
        self._plain_values: dict[str, Scalar] = {}
        self._plain_keys: dict[str, str] = {}

    def read(self, passage: Passage) -> tuple[Any, dict[FieldPath, str]]:
        """The value, and how its respelled scalars were typed. None if empty or unreadable.

        Raises Refusal past a limit.
        """
        self._passage = passage
        self._anchors: dict[str, Any] = {}
        self._has_respelled = False
        self._secret: bool | None = None
        self._lines: list[str] = []
        self._next: Callable[[], Any] = yaml.CBaseLoader(passage.text).get_event
        try:
            value = self._document()
        except yaml.YAMLError as error:
            if "nesting depth" in str(error):  # The scanner reads ahead, and has its own limit.
                raise limits.too_deep(passage.file, passage.line) from None
            self._report(syntax_finding(passage, error))
            return None, {}
        except _Unreadable as error:
            self._report(error.finding)
            return None, {}
        typed: dict[FieldPath, str] = {}
        return (self._unwrap(value, (), typed) if self._has_respelled else value), typed

    def _document(self) -> Any:
        self._next()
        if type(self._next()) is not DocumentStartEvent:
            return None
        value = self._value(self._next(), 0)
        self._next()
        if type(event := self._next()) is DocumentStartEvent:
            raise self._unreadable(
                event, "a second document starts here", "Put --- on its own line."
            )
        return value

    def _value(self, event: Any, depth: int) -> Any:
        self.count += 1
        if self.count > limits.FILE_VALUES:
            raise limits.too_many_values(self._passage.file)
        kind = type(event)
        value: Any
        if kind is ScalarEvent:
            if event.tag:
                value = self._tagged(event)
            elif event.style:
                value = event.value
            elif (value := self._plain_values.get(event.value, _UNSEEN)) is _UNSEEN:
                value = self._plain(event)
        elif kind is AliasEvent:
            return self._copy(self._anchored(event), depth, event)
        elif depth >= limits.NESTING:
            raise limits.too_deep(self._passage.file, self._line(event))
        elif kind is MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> Json:
        fields: Json = {}
        inherited: Json = {}
        next_event, known_keys = self._next, self._plain_keys
        while type(event := next_event()) is not MappingEndEvent:
            key = known_keys.get(event.value) if type(event) is ScalarEvent else None
            if key is None or event.anchor:
                if is_merge_key(event):
                    inherited = self._merged(event, depth) | inherited
                    continue
                key = self._key(event)
            if key in fields:
                self._duplicate(event, key)
            fields[key] = value = self._value(next_event(), depth)
            if value is None and not self._may_show(key):
                self._require_colon(event)
        return inherited | fields if inherited else fields

    def _merged(self, key_event: Any, depth: int) -> Json:
        value = self._value(self._next(), depth)
        merged: Json = {}
        for source in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise self._unreadable(key_event, "<< merges only maps", "Write <<: *anchor.")
            merged |= source
        return merged

    def _key(self, event: Any) -> str:
        if type(event) is AliasEvent and isinstance(key := self._anchored(event), str):
            return key
        if type(event) is not ScalarEvent or (key := key_text(event)) is None:
            raise self._unreadable(event, "a key must be text", "Put the key in quotes.")
        key = intern(key)
        if event.anchor:
            self._anchors[event.anchor] = key
        if key != event.value:
            self._respelled_key(event, key)
        elif key != MERGE_KEY and isinstance(resolve(key), str):
            self._plain_keys[key] = key
        return key

    def _plain(self, event: Any) -> Scalar | Respelled:
        text = event.value
        value = resolve(text)
        if isinstance(value, float) and not math.isfinite(value):
            problem = "JSON has no infinity and no NaN"
            raise self._unreadable(event, problem, "Put the value in quotes.")
        if isinstance(value, int | float) and spelling(value) != text:
            self._has_respelled = True
            return Respelled(value, text)
        self._plain_values[text] = value
        return value

    def _tagged(self, event: Any) -> Any:
        if event.tag in _TEXT_TAGS:
            return event.value
        if event.tag in _RESOLVED_TAGS and not isinstance(value := self._plain(event), str):
            return value
        if event.tag == _CORE_TAG + "binary":
            try:
                return base64.b64decode(event.value).decode()
            except ValueError:
                problem = "the !!binary value is not text in base64"
                raise self._unreadable(event, problem, "Remove the tag.") from None
        problem = "the value has a tag that is unknown or does not fit it"
        raise self._unreadable(event, problem, "Quote a value that starts with !.")

    def _anchored(self, alias: Any) -> Any:
        if alias.anchor not in self._anchors:
            problem = "the alias names no anchor that is complete earlier in this document"
            hint = "Define the anchor above it, or quote a value that starts with *."
            raise self._unreadable(alias, problem, hint)
        return self._anchors[alias.anchor]

    def _copy(self, value: Any, depth: int, alias: Any) -> Any:
        """An alias is charged for all that it stands for, since every later step pays that."""
        text = value if isinstance(value, str | dict) else ""
        cost = 1 + (len(text) if isinstance(text, str) else sum(map(len, text))) // 100
        self.count += cost
        self._aliased += cost
        if self._aliased > limits.ALIAS_VALUES:
            message = f"aliases expand to more than the limit of {limits.ALIAS_VALUES:,} values"
            hint = "Use fewer aliases inside anchors."
            raise limits.exceeded(message, hint, self._passage.file, self._line(alias))
        if not isinstance(value, dict | list):
            return value
        if depth >= limits.NESTING:
            raise limits.too_deep(self._passage.file, self._line(alias))
        if isinstance(value, list):
            return [self._copy(item, depth + 1, alias) for item in value]
        return {key: self._copy(item, depth + 1, alias) for key, item in value.items()}

    def _unwrap(self, value: Any, path: FieldPath, typed: dict[FieldPath, str]) -> Any:
        if isinstance(value, Respelled):
            self.respelled += 1
            limits.check_respelled(self._passage.file, self.respelled)
            typed[path] = value.typed
            return value.value
        if isinstance(value, dict):
            return {key: self._unwrap(item, (*path, key), typed) for key, item in value.items()}
        if isinstance(value, list):
            return [self._unwrap(item, (*path, at), typed) for at, item in enumerate(value)]
        return value

    def _duplicate(self, event: Any, key: str) -> None:
        self._report(
            Finding(
                code="intent/duplicate-key",
                message=f'duplicate key "{key[:100]}"' if self._may_show(key) else "duplicate key",
                hint="Put --- between documents."
                if key in ("apiVersion", "kind")
                else "Keep one of the two, or merge their content.",
                file=self._passage.file,
                line=self._line(event),
            )
        )

    def _respelled_key(self, event: Any, key: str) -> None:
        typed, named = event.value[:100], self._may_show(key)
        self._report(
            Finding(
                severity="warning",
                code="intent/respelled-key",
                message=f'YAML reads the key {typed} as "{key}"'
                if named
                else "YAML reads this key as a number or a boolean",
                hint=f'Write "{typed}" in quotes.' if named else "Write it in quotes.",
                file=self._passage.file,
                line=self._line(event),
            )
        )

    def _require_colon(self, key: Any) -> None:
        """`{password: a,b}` is valid YAML, which cuts the password short and shows its end."""
        self._lines = self._lines or self._passage.text.splitlines()
        rest = "".join(self._lines[key.end_mark.line : key.end_mark.line + 1])[
            key.end_mark.column :
        ]
        if not rest.lstrip().startswith(":"):
            hint = 'Write ": " after each key, and quote a value that holds a comma.'
            raise self._unreadable(key, "an entry between braces has a key and no value", hint)

    def _may_show(self, key: str) -> bool:
        """In a Secret, a comma or a lost indent turns part of a value into a key."""
        if self._secret is None:
            self._secret = may_hold_secret(self._passage.text)
        return key in _ENVELOPE or not self._secret

    def _report(self, finding: Finding) -> None:
        if len(self.findings) < limits.FINDINGS_PER_FILE:
            self.findings.append(finding)
        elif finding.severity == "error":
            raise Refusal(finding)

    def _line(self, event: Any) -> int:
        return self._passage.line + int(event.start_mark.line)

    def _unreadable(self, event: Any, problem: str, hint: str) -> "_Unreadable":
        return _Unreadable(unreadable(self._passage, event.start_mark.line, problem, hint))


class _Unreadable(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


def is_merge_key(event: Any) -> bool:
    return type(event) is ScalarEvent and event.value == MERGE_KEY and not event.style


def key_text(event: Any) -> str | None:
    """kubectl reads a key as it does a value, and then spells it as JSON."""
    key = event.value if event.style or event.tag else resolve(event.value)
    if isinstance(key, float) and not math.isfinite(key):
        return str(event.value)
    return key if key is None or isinstance(key, str) else spelling(key)
