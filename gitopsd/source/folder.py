"""A folder on disk, read as a commit of it would be."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from gitopsd.model.findings import failure, nearest
from gitopsd.model.snapshot import Entry

_HASHED_SUFFIXES = (".yaml", ".yml", ".json")
_HASHED_BYTES = 16 * 2**20
_SUBMODULE_PATH = re.compile(rb'^\s*path\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)


class FolderSnapshot:
    """Outside a Git repository nothing marks a root, so there paths may start with `..`."""

    commit = None

    def __init__(self, root: Path) -> None:
        self.root = root
        self._in_git = _is_work_tree(root)
        listing = root / ".gitmodules"
        declared = _SUBMODULE_PATH.findall(listing.read_bytes()) if listing.is_file() else []
        self._submodules = {root / os.fsdecode(path) for path in declared}

    def entries(self, folder: str) -> Mapping[str, Entry] | None:
        path = self.root / folder
        if (self._in_git and ".." in folder.split("/")) or path.is_symlink() or not path.is_dir():
            return None
        with os.scandir(path) as items:
            found = ((item.name, self._entry(item)) for item in items if item.name != ".git")
            return {name: entry for name, entry in found if entry}

    def size(self, path: str) -> int:
        return (self.root / path).lstat().st_size

    def read(self, path: str) -> bytes:
        file = self.root / path
        # Path.readlink would drop a trailing slash, which Git keeps.
        return os.readlink(bytes(file)) if file.is_symlink() else file.read_bytes()  # noqa: PTH115

    def _entry(self, item: os.DirEntry[str]) -> Entry | None:
        """None for what Git cannot hold, such as a pipe, which would block its reader."""
        path = Path(item)
        if item.is_symlink():
            return Entry("symlink", str(path.readlink()))
        if item.is_dir():
            nested = path in self._submodules or (self._in_git and _is_work_tree(path))
            return Entry("submodule" if nested else "folder", "")
        return Entry("file", _content_key(path, item.stat())) if item.is_file() else None


def open_folder(path: Path) -> tuple[FolderSnapshot, str]:
    """The enclosing Git work tree and the folder in it; without one, the folder and `""`."""
    if not os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises on some bad paths.
        raise failure("source/missing-folder", f"{path} is not a folder", _folder_hint(path))
    folder = path.resolve()
    root = work_tree(folder) or folder
    return FolderSnapshot(root), "/".join(folder.relative_to(root).parts)


def work_tree(folder: Path) -> Path | None:
    return next(filter(_is_work_tree, (folder, *folder.parents)), None)


def _is_work_tree(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _content_key(file: Path, status: os.stat_result) -> str:
    """A manifest's key is its Git blob id, so a plan against a ref parses it only once."""
    is_manifest = file.name.lower().endswith(_HASHED_SUFFIXES)
    if is_manifest and status.st_size <= _HASHED_BYTES and os.access(file, os.R_OK):
        content = file.read_bytes()
        blob = b"blob %d\0%b" % (len(content), content)
        return hashlib.sha1(blob, usedforsecurity=False).hexdigest()
    return f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"


def _folder_hint(path: Path) -> str:
    if os.path.lexists(path):
        return f"Give the folder that holds it: {path.parent}."
    for missing in (path, *path.parents):
        if os.access(missing.parent, os.R_OK | os.X_OK) and missing.parent.is_dir():
            folders = (item.name for item in missing.parent.iterdir() if item.is_dir())
            if match := nearest(missing.name, folders):
                return f'Did you mean "{missing.parent / match / path.relative_to(missing)}"?'
            break
    return "Give the folder that holds a cluster's manifests."
