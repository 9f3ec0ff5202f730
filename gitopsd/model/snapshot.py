"""The files of one commit or folder."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from gitopsd.model.record import Record


class Commit(Record):
    id: str
    subject: str = ""
    author: str = ""
    time: datetime | None = None


class Entry(NamedTuple):
    type: Literal["file", "folder", "symlink", "submodule"]
    key: str
    """Equal keys mean equal content, so a file that was parsed once need not be read."""


class Snapshot(Protocol):
    """Paths are POSIX, relative to the repository's root, which is `""`."""

    @property
    def commit(self) -> Commit | None:
        """None for a folder on disk."""

    def entries(self, folder: str) -> Mapping[str, Entry] | None:
        """By name. None where there is no such folder. Follows no symlink."""

    def size(self, path: str) -> int: ...

    def read(self, path: str) -> bytes:
        """A file's content, or a symlink's target."""
