"""YAML that is no manifest: a values file, or text inside an object, such as a patch."""

from typing import Any, NamedTuple

from gitopsd.model.documents import Origin
from gitopsd.model.fields.paths import FieldPath
from gitopsd.model.findings import Location, errors
from gitopsd.parsing.origins import FileOrigin
from gitopsd.parsing.passages import passages
from gitopsd.parsing.refusal import Refusal
from gitopsd.parsing.values import ValueReader

SOPS_MARK = "ENC[AES256_GCM,"


class Text(NamedTuple):
    content: str | bytes
    """Bytes are a whole file, in whatever encoding it was saved."""
    start: Location

    @classmethod
    def at(cls, origin: Origin, path: FieldPath, content: str) -> "Text":
        """A block starts on the line after its key. A generator's file has its key at line 0."""
        file, line = origin.locate(path)
        return cls(content, Location(file, line + ("\n" in content or not line) if file else 0))


def read_all(text: Text) -> list[tuple[Any, FileOrigin]] | None:
    """Its documents; None unless all are plain YAML. Of a key typed twice the last counts."""
    content = text.content
    content = content.encode(errors="replace") if isinstance(content, str) else content
    if SOPS_MARK.encode() in content:
        return None
    reader, found = ValueReader(), []
    try:
        for passage in passages(text.start.file, content):
            placed = passage._replace(line=passage.line + text.start.line - 1)
            body, typed = reader.read(placed)
            if body is not None:
                found.append((body, FileOrigin(placed, (), typed)))
    except Refusal:
        return None
    return found if all(f.code == "intent/duplicate-key" for f in errors(reader.findings)) else None
