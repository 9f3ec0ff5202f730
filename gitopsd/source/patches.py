"""A commit's files in a scratch folder, and what was edited there as a patch for `git apply`."""

from pathlib import Path

import pygit2

from gitopsd.model.findings import failure
from gitopsd.model.snapshot import Snapshot
from gitopsd.parsing import limits


def export(snapshot: Snapshot, root: Path) -> None:
    """Leaves out links, through which an edit could reach beyond the folder."""
    (root / ".git").mkdir()
    pending, size, count = [""], 0, 0
    while pending:
        folder = pending.pop()
        for name, entry in (snapshot.entries(folder) or {}).items():
            path, count = f"{folder}/{name}".lstrip("/"), count + 1
            if entry.type == "folder":
                (root / path).mkdir(exist_ok=True)
                pending.append(path)
            elif entry.type == "file" and snapshot.size(path) <= limits.FILE_BYTES:
                size += (root / path).write_bytes(snapshot.read(path))
            if size > limits.TOTAL_BYTES or count > limits.ENTRIES:
                message = "the repository is too large to make a patch of here"
                raise failure("intent/limit", message, "Run `gitopsd adopt` in a checkout.")


def patch_of(path: str, before: str, after: str) -> bytes:
    """An empty text stands for no file."""
    old, new = (text.encode() or None for text in (before, after))
    return pygit2.Patch.create_from(old, new, path, path).data
