"""All files of a snapshot, read and parsed on demand."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from weakref import WeakValueDictionary

from gitopsd.intent.files import ParsedFile
from gitopsd.intent.kustomize.inputs import Config
from gitopsd.intent.store import Cache, Store
from gitopsd.intent.tree import MANIFEST_SUFFIXES, Found, Tree
from gitopsd.model.documents import Document
from gitopsd.model.findings import Location
from gitopsd.model.objects import digest
from gitopsd.model.snapshot import Entry, Snapshot
from gitopsd.parsing import limits
from gitopsd.parsing.refusal import Refusal
from gitopsd.parsing.texts import SOPS_MARK, Text, read_all

_API_VERSION = re.compile(r"""\bapiVersion["']?\s*:\s*["']?(?:[\w.-]+/v\d|v1\b)""")
_KIND = re.compile(r"""\bkind["']?\s*:""")
_CIPHERTEXT = re.compile(re.escape(SOPS_MARK) + r"data:[^,]*,iv:")
_GIT_CRYPT = "GITCRYPT"
OVERRIDES = re.compile(r"\.argocd-source(-.+)?\.yaml|\.sourceignore|\.helmignore|\.fleetignore")
"""Hidden files that change what another tool makes of their folder."""
_NOT_SOURCES = frozenset({"node_modules", "__pycache__"})


@dataclass
class Shared:
    """What two snapshots of one repository need to work out only once, by path and content."""

    parsed: Cache = field(default_factory=WeakValueDictionary)
    texts: dict[tuple[str, str], str] = field(default_factory=dict)
    configs: dict[tuple[str, str], Config | None] = field(default_factory=dict)


class Files:
    """Raises Refusal where a snapshot is past a limit."""

    def __init__(self, snapshot: Snapshot, shared: Shared) -> None:
        self.store = Store(Tree(snapshot), shared.parsed)
        self.tree = self.store.tree
        self._shared = shared
        self.entries = dict(sorted(self._list()))
        """Every file and submodule. Of those with a leading dot in their path, the OVERRIDES."""
        self._paths = list(self.entries)

    @cached_property
    def yaml(self) -> list[str]:
        files = (path for path, entry in self.entries.items() if entry.type == "file")
        return [path for path in files if path.lower().endswith(MANIFEST_SUFFIXES)]

    def under(self, folder: str) -> list[str]:
        if not folder:
            return self._paths
        start, end = (bisect_left(self._paths, folder + last) for last in "/0")
        return self._paths[start:end]

    def matching(self, pattern: str) -> list[str]:
        """The files at a path or glob, by name."""
        pattern = posixpath.normpath(pattern)
        if not set(pattern) & set("*?["):
            found = self.resolve("", pattern)
            return [found.path] if found and found.entry.type == "file" else []
        fixed = posixpath.dirname(re.split(r"[*?\[]", pattern)[0])
        return [path for path in self.under(fixed) if glob_matches(path, pattern)]

    def resolve(self, folder: str, relative: str) -> Found | None:
        path = posixpath.normpath(posixpath.join(folder, relative))
        if (entry := self.entries.get(path)) and entry.type != "symlink":
            return Found(path, entry)
        if self.under(path):
            return Found(path, Entry("folder", ""))
        try:
            return self.tree.resolve(folder, posixpath.normpath(relative))
        except Refusal:
            return None

    def text(self, path: str) -> str:
        """For searching alone. Empty for what is missing or too large."""
        key = self._key(path)
        if key not in self._shared.texts:
            # Without the zero bytes, UTF-16 reads as ASCII does.
            self._shared.texts[key] = self.content(path).replace(b"\0", b"").decode(errors="ignore")
        return self._shared.texts[key]

    def content(self, path: str) -> bytes:
        try:
            return self.tree.read(path) if self._entry(path).type in ("file", "symlink") else b""
        except Refusal:
            return b""

    def fingerprint(self, path: str) -> str:
        """Equal for texts that differ only in comments, blank lines and line ends."""
        if self._entry(path).type == "submodule":
            return self._entry(path).key
        return digest(meaningful_lines(self.text(path)))

    def whole(self, path: str) -> Text:
        return Text(self.content(path), Location(path, 1))

    def config(self, path: str) -> Config | None:
        """The first document of a file that is no manifest. None unless it is a map."""
        key = self._key(path)
        if key not in self._shared.configs:
            maps = (Config(*found) for found in (read_all(self.whole(path)) or ())[:1])
            self._shared.configs[key] = next((it for it in maps if isinstance(it.body, dict)), None)
        return self._shared.configs[key]

    def parse(self, path: str) -> ParsedFile:
        self.store.reset_totals()
        return self.store.parse(Found(path, self._entry(path)))

    def documents(self, path: str) -> list[Document]:
        return documents_of(self.parse(path))

    def is_manifest(self, path: str) -> bool:
        """By its looks: it may be broken, encrypted or a template."""
        text = self.text(path)
        return bool(_API_VERSION.search(text) and _KIND.search(text))

    def is_broken(self, path: str) -> bool:
        """Named as YAML, and neither that nor a template."""
        is_yaml = path.endswith((".yaml", ".yml")) and "{{" not in self.text(path)
        return is_yaml and not self.is_encrypted(path) and read_all(self.whole(path)) is None

    def is_encrypted(self, path: str) -> bool:
        text = self.text(path)
        return text.startswith(_GIT_CRYPT) or bool(_CIPHERTEXT.search(text))

    def differs(self, path: str, other: "Files") -> bool:
        mine, theirs = self._entry(path), other._entry(path)
        if mine == theirs:
            return False
        if mine.type != theirs.type:
            return True
        # A folder on disk keys only its manifests as Git does, and no submodule.
        if mine.type == "submodule":
            return bool(mine.key and theirs.key)
        return self.content(path) != other.content(path)

    def _key(self, path: str) -> tuple[str, str]:
        return path, self._entry(path).key

    def _entry(self, path: str) -> Entry:
        if entry := self.entries.get(path):
            return entry
        folder, name = posixpath.split(path)
        return self.tree.entries(folder).get(name) or Entry("folder", "")

    def _list(self) -> Iterator[tuple[str, Entry]]:
        pending, count = [""], 0
        while pending:
            folder = pending.pop()
            for name, entry in self.tree.entries(folder).items():
                path = f"{folder}/{name}" if folder else name
                if (count := count + 1) > limits.ENTRIES:
                    message = f"there are more than the limit of {limits.ENTRIES:,} files"
                    raise limits.exceeded(message, "Keep the manifests in a repository apart.")
                if (name[0] == "." and not OVERRIDES.fullmatch(name)) or name in _NOT_SOURCES:
                    continue
                if entry.type == "folder":
                    pending.append(path)
                else:
                    yield path, entry


def documents_of(parsed: ParsedFile) -> list[Document]:
    """With the hooks, which the tool that they are meant for applies."""
    return [*(document for _, document in parsed.documents), *parsed.hooks]


def meaningful_lines(text: str) -> list[str]:
    lines = (line.rstrip() for line in text.lstrip("\ufeff").splitlines())
    return [line for line in lines if line and not line.lstrip().startswith("#")]


def glob_matches(path: str, pattern: str) -> bool:
    """`*` stays within one folder, and `**` does not."""
    if "**" in pattern:
        return fnmatchcase(path, pattern.replace("**/", "*"))
    return path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)
