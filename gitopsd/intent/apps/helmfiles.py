"""helmfile's state files, which are templates: recognised, and not evaluated."""

import posixpath
import re
from collections.abc import Iterable

from gitopsd.deployers.software import mentions
from gitopsd.intent.apps.files import Files
from gitopsd.intent.apps.output import Output, Skipped, stand_in
from gitopsd.intent.apps.strays import stanzas
from gitopsd.model.charts import Unread
from gitopsd.model.findings import Location
from gitopsd.model.objects import digest

_NAME = re.compile(r"(?:^|/)(?:helmfile\.d/[^/]+|[^/]*helmfile[^/]*)\.ya?ml(?:\.gotmpl)?$")
_ACTION = re.compile(r"\{\{.{0,200}?\}\}")
_FILE = re.compile(r"[\w./*-]{1,200}\.(?:ya?ml|gotmpl)\b")


def is_helmfile(path: str) -> bool:
    return "helmfile" in path and bool(_NAME.search(path))


def files_of(files: Files, path: str) -> list[str]:
    named = _named(files, path, [files.text(path)])
    return [other for other in named if other != path and not files.is_manifest(other)]


def read_helmfile(files: Files, path: str) -> Output:
    """A GPU release depends on its own entry, on all but the other entries, and on their files."""
    named = [path, *files_of(files, path)]
    output = Output(files=set(named))
    content = {other: files.fingerprint(other) for other in named}
    metadata = {"name": posixpath.basename(path)}
    output.documents.append(stand_in("Helmfile", metadata, {"files": content}, Location(path, 1)))
    parts = stanzas(files.text(path))
    entries = [part for part in parts if mentions(part.text) and "chart" in part.text]
    if entries or mentions(path):
        common = [part for part in parts if "chart:" not in part.text or mentions(path)]
        texts = [part.text for part in (*entries, *common)]
        reason = "helmfile installs GPU software, and gitopsd does not evaluate helmfiles"
        hint = "Run `helmfile diff`, or declare the release in a form that gitopsd reads."
        keys = {Location(path, entries[0].line if entries else 1): digest(texts)}
        keys |= {Location(it, 1): files.fingerprint(it) for it in _named(files, path, texts)}
        output.skipped += [Skipped(Unread(reason, hint, at, key), True) for at, key in keys.items()]
    return output


def _named(files: Files, path: str, texts: Iterable[str]) -> list[str]:
    """A template action in a path may stand for anything."""
    names = (name for text in texts for name in _FILE.findall(_ACTION.sub("*", text)))
    patterns = {posixpath.join(posixpath.dirname(path), name) for name in names}
    return sorted({found for pattern in patterns for found in files.matching(pattern)} - {path})
