"""What the readers share: the objects and files around a release, and its values."""

import base64
import binascii
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from gitopsd.deployers.assignments import assign
from gitopsd.model.charts import OneLine, Unread, Values, merged
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Location
from gitopsd.model.objects import CONFIG_MAP, SECRET, Kind, ObjectId, digest
from gitopsd.parsing.texts import Text, read_all


class Surroundings(Protocol):
    def find(self, kind: Kind, namespace: str, name: str) -> Document | None: ...

    def texts(self, repository: str, pattern: str) -> list[Text] | None:
        """The files at a path or glob of a Git repository. None where it is not at hand."""


@dataclass
class Gathered:
    """The values of one release, source by source, and what could not be read."""

    document: Document
    around: Surroundings
    sources: list[Values] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    inputs: list[ObjectId] = field(default_factory=list)

    def text(self, *path: str | int) -> str:
        return text_at(self.document, *path)

    def at(self, *path: str | int) -> Location:
        return self.document.origin.locate(path)

    def find(self, kind: Kind, namespace: str, name: str) -> Document | None:
        found = self.around.find(kind, namespace, name)
        self.inputs.append(found.id if found else ObjectId(*kind, namespace, name))
        return found

    def miss(self, reason: str, hint: str, path: FieldPath, content: Any = "") -> None:
        self.unread.append(Unread(reason, hint, self.at(*path), digest(content)))

    def add_map(self, *path: str | int) -> None:
        self.sources.append(Values.within(self.document, *path))

    def add_block(self, *path: str | int) -> None:
        """Values that are a string of YAML in the document."""
        if isinstance(dig(self.document.body, *path), dict):
            self.add_map(*path)
        elif content := self.text(*path):
            self.add_text(Text.at(self.document.origin, path, content))

    def add_text(self, text: Text) -> None:
        found = read_all(text)
        if found is None or not all(isinstance(body, dict) for body, _ in found):
            reason = "these values are encrypted, a template, or no map in YAML"
            hint = "Keep the GPU settings in plain YAML."
            self.unread.append(Unread(reason, hint, text.start, digest(str(text.content))))
        else:
            self.sources += [Values(body, origin) for body, origin in found]

    def add_assignment(self, key: str, value: Any, path: FieldPath) -> None:
        """One `--set`."""
        body = assign(merged(self.sources), key, value)
        if body is None:
            self.miss("the name of this parameter is no path", "Correct it.", path, (key, value))
        else:
            self.sources.append(Values(body, OneLine(self.at(*path))))

    def entry(
        self, path: FieldPath, kind: str, name: str, key: str, *, optional: bool = False
    ) -> Text | None:
        """One key of the ConfigMap that the reference at `path` names. No Secret is read."""
        is_secret = kind != CONFIG_MAP.kind
        found = self.find(SECRET if is_secret else CONFIG_MAP, self.document.id.namespace, name)
        if found and not is_secret:
            if isinstance(content := dig(found.body, "data", key), str):
                return Text.at(found.origin, ("data", key), content)
            if content := _decoded(dig(found.body, "binaryData", key)):
                return Text(content, found.origin.locate(("binaryData", key)))
        if is_secret:
            reason = f"values come from the Secret {name}, which gitopsd does not read"
            hint = "Keep the GPU settings in the release or in a ConfigMap."
            stored = found and [found.body.get("data"), found.body.get("stringData")]
            self.miss(reason, hint, path, stored)
        elif not optional:
            lack = f"has no key {key}" if found else "is not in the repository"
            reason = f"values come from the ConfigMap {name}, which {lack}"
            self.miss(reason, "Commit it beside the release.", path)
        return None


def text_at(document: Document, *path: str | int) -> str:
    """A string, or a number as it was typed. Empty for anything else."""
    value = dig(document.body, *path)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return ""
    return value if isinstance(value, str) else document.typed(path) or str(value)


def items_at(document: Document, *path: str | int) -> Iterator[FieldPath]:
    """The path of each item of a list."""
    items = dig(document.body, *path)
    return ((*path, index) for index in range(len(items) if isinstance(items, list) else 0))


def _decoded(content: Any) -> str:
    try:
        return base64.b64decode(str(content or "")).decode(errors="replace")
    except (binascii.Error, ValueError):
        return ""
