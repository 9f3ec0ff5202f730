"""A commit's tree, read straight from Git's objects."""

import posixpath
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeVar

import pygit2
from pygit2.enums import FileMode, RepositoryOpenFlag

from gitopsd.model.snapshot import Commit, Entry

T = TypeVar("T")

READ_ERRORS = (pygit2.GitError, KeyError, OSError, ValueError)

_TYPES: dict[int, Literal["folder", "symlink", "submodule"]] = {
    FileMode.TREE: "folder",
    FileMode.LINK: "symlink",
    FileMode.COMMIT: "submodule",
}
_LAST_SECOND = 253_402_300_799

# The check guards against another user's hooks and commands, and libgit2 runs none. A mounted
# repository seldom belongs to the user of the container.
pygit2.settings.owner_validation = False
# A snapshot keeps its own listings, and reads each file once.
pygit2.settings.enable_caching(False)


def open_repository(path: Path) -> pygit2.Repository:
    return pygit2.Repository(path, RepositoryOpenFlag.NO_SEARCH)


@contextmanager
def freeing(repository: pygit2.Repository) -> Iterator[pygit2.Repository]:
    """A handle refers to itself, so its packs would stay open until cycles are next collected.

    Objects that were read through it stay usable.
    """
    try:
        yield repository
    finally:
        repository.free()


def find_commit(repository: pygit2.Repository, id: str) -> pygit2.Commit | None:
    """By its id, the start of that, or the id of an annotated tag."""
    try:
        found = repository.get(id)
        while isinstance(found, pygit2.Tag):
            found = repository.get(found.target)
    except pygit2.AmbiguousError:
        return None
    return found if isinstance(found, pygit2.Commit) else None


class CommitSnapshot:
    """`repair` is called when an object cannot be read. It mends the repository or raises."""

    def __init__(
        self, path: Path, commit: pygit2.Commit, repair: Callable[[Exception], None]
    ) -> None:
        self.commit = _describe(commit)
        self._path = path
        self._repair = repair
        self._repository: pygit2.Repository | None = None
        self._root = str(commit.tree_id)
        self._listings: dict[str, Mapping[str, Entry]] = {}

    def entries(self, folder: str) -> Mapping[str, Entry] | None:
        if folder not in self._listings:
            entry = self._entry(folder) if folder else Entry("folder", self._root)
            if entry is None or entry.type != "folder":
                return None
            self._listings[folder] = self._read(lambda repository: _list(repository, entry.key))
        return self._listings[folder]

    def size(self, path: str) -> int:
        key = self._key(path)
        return self._read(lambda repository: repository.odb.read_header(key)[1])

    def read(self, path: str) -> bytes:
        key = self._key(path)
        return self._read(lambda repository: repository[key].read_raw())

    def _entry(self, path: str) -> Entry | None:
        folder, name = posixpath.split(path)
        return (self.entries(folder.lstrip("/")) or {}).get(name)

    def _key(self, path: str) -> str:
        if (entry := self._entry(path)) is None:
            raise FileNotFoundError(path)
        return entry.key

    def _open(self) -> pygit2.Repository:
        """Freed with this snapshot, for the reason given at `freeing`."""
        repository = open_repository(self._path)
        weakref.finalize(self, repository.free).atexit = False
        return repository

    def _read(self, read: Callable[[pygit2.Repository], T]) -> T:
        """A handle goes stale when the repository is packed anew, so a new one is tried first."""
        attempts = 0
        while True:
            try:
                repository = self._repository = self._repository or self._open()
                return read(repository)
            except READ_ERRORS as error:
                self._repository = None
                attempts += 1
                if attempts == 2:
                    self._repair(error)
                elif attempts > 2:
                    raise OSError(0, str(error)) from None


def _list(repository: pygit2.Repository, tree: str) -> dict[str, Entry]:
    return {
        item.name: Entry(_TYPES.get(item.filemode, "file"), str(item.id))
        for item in repository[tree].peel(pygit2.Tree)
        # Git's own tools never write these, but a tree can hold any name.
        if item.name and item.name not in (".", "..", ".git") and "/" not in item.name
    }


def _describe(commit: pygit2.Commit) -> Commit:
    return Commit(
        id=str(commit.id),
        subject=commit.raw_message.strip()
        .partition(b"\n")[0][:500]
        .decode(errors="replace")
        .strip(),
        author=commit.author.raw_name[:200].decode(errors="replace"),
        time=datetime.fromtimestamp(min(max(commit.commit_time, 0), _LAST_SECOND), UTC),
    )
