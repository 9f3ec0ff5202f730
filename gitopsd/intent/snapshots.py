"""A snapshot as one command reads it: listed once, and perhaps from a folder inside it."""

import posixpath
from collections.abc import Mapping

from gitopsd.model.snapshot import Entry, Snapshot


class View:
    def __init__(self, inner: Snapshot, root: str = "") -> None:
        self.commit = inner.commit
        self._inner, self._root = inner, root
        self._listings: dict[str, Mapping[str, Entry] | None] = {}

    def entries(self, folder: str) -> Mapping[str, Entry] | None:
        if folder not in self._listings:
            self._listings[folder] = self._inner.entries(self._full(folder))
        return self._listings[folder]

    def size(self, path: str) -> int:
        return self._inner.size(self._full(path))

    def read(self, path: str) -> bytes:
        return self._inner.read(self._full(path))

    def _full(self, path: str) -> str:
        if not self._root:
            return path
        full = posixpath.normpath(posixpath.join(self._root, path))
        return "" if full == "." else full
