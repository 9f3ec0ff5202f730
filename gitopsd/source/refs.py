"""Which branch, tag or commit a Sync's `ref` means."""

import re
from collections.abc import Iterable

_COMMIT = re.compile(r"[0-9a-fA-F]{7,40}")


def is_commit_id(ref: str, *, whole: bool = False) -> bool:
    return bool(_COMMIT.fullmatch(ref)) and (len(ref) == 40 or not whole)


def full_names(ref: str) -> tuple[str, ...]:
    """In order. Unlike in Git a branch comes first, so a new tag cannot take its place."""
    if ref in ("", "HEAD"):
        return ("HEAD",)
    if is_commit_id(ref, whole=True):
        return ()
    return (ref,) if ref.startswith("refs/") else (f"refs/heads/{ref}", f"refs/tags/{ref}")


def short_names(names: Iterable[str]) -> list[str]:
    """Branches, then tags."""
    kept = (name for name in names if name.startswith(("refs/heads/", "refs/tags/")))
    return [name.split("/", 2)[2] for name in sorted(kept) if not name.endswith("^{}")]
