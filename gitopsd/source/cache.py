"""The bare repositories that remote ones are fetched into. Several processes may share them."""

import fcntl
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pygit2
from pygit2.enums import RepositoryOpenFlag

UNUSED_SECONDS = 24 * 3600
MAX_PACKS = 16
CURRENT = "current"
"""A link to the repository. A rebuilt one gets a new path, as libgit2 remembers packs by path."""


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Locks the folder itself, which takes no space on a full disk, and outlasts its content."""
    while True:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.is_dir():
            path.unlink(missing_ok=True)
            path.mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            # It may have expired while this process waited.
            if path.exists() and os.path.samestat(os.fstat(descriptor), path.stat()):
                os.utime(path)
                yield
                return
        finally:
            os.close(descriptor)


def open_cache(path: Path) -> pygit2.Repository:
    """Under the lock. Starts afresh unless the cache was made whole and never discarded."""
    current = path / CURRENT
    if not current.exists():
        expire(path.parent, UNUSED_SECONDS)
        _empty(path)
        name = uuid.uuid4().hex
        pygit2.init_repository(path / name, bare=True)
        current.symlink_to(name)
    for pattern in ("*.lock", "refs/**/*.lock", "objects/pack/pack_git2_*"):
        for leftover in current.glob(pattern):
            leftover.unlink()
    return pygit2.Repository(current, RepositoryOpenFlag.NO_SEARCH)


def discard(path: Path) -> None:
    """Has the next fetch start afresh. Needs neither the lock nor free space."""
    with suppress(OSError):
        (path / CURRENT).unlink()


def expire(root: Path, seconds: float) -> None:
    """Each change of credentials leaves a cache behind."""
    for path in root.glob("[0-9a-f]" * 32):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > seconds:
                with locked(path, wait=False):
                    shutil.rmtree(path)


def compact(repository: pygit2.Repository) -> None:
    """Each fetch adds a pack, which slows every look-up and takes a file descriptor of each reader.

    A pack that outweighs all smaller ones stays, so the cost follows the pushes and not the
    history. No commit is dropped.
    """
    folder = Path(repository.path, "objects", "pack")
    indexes = set(folder.glob("*.idx"))
    if len(indexes) <= MAX_PACKS:
        return
    small = sorted(indexes, key=_size)
    while len(small) > 2 and _size(small[-1]) > sum(map(_size, small[:-1])):
        small.pop()
    builder = pygit2.PackBuilder(repository)
    for index in small:
        for id in _objects(index):
            builder.add(id)
    builder.write()
    if set(folder.glob("*.idx")) > indexes:
        for index in small:
            index.unlink()
            index.with_suffix(".pack").unlink(missing_ok=True)


def _size(index: Path) -> int:
    return index.stat().st_size + index.with_suffix(".pack").stat().st_size


def _objects(index: Path) -> Iterator[pygit2.Oid]:
    """pygit2 cannot list one pack. Its index has a header, 256 running totals, then the ids."""
    content = index.read_bytes()
    start = 8 + 256 * 4
    count = int.from_bytes(content[start - 4 : start])
    return (pygit2.Oid(raw=content[at : at + 20]) for at in range(start, start + 20 * count, 20))


def _empty(path: Path) -> None:
    for item in path.iterdir():
        if item.is_dir() and not item.is_symlink():
            shutil.rmtree(item)
        else:
            item.unlink()
