"""Whether a URL in a manifest means the repository that is being read."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable

from gitopsd.intent.apps.files import Files

_PLACEHOLDER = re.compile(r"[{$<]|\.svc\b|\.local\b|\bexample\.|localhost|^[^:]*$", re.IGNORECASE)


class OwnRepository:
    """Known by the last part of its URLs, which mirrors and most forks keep."""

    def __init__(self, files: Files, remotes: Iterable[str], named: Iterable[tuple[str, str]]):
        """`named` has the URL and the path of each Git source in the repository."""
        self._files = files
        hosted = {_name(url) for url in remotes if not _PLACEHOLDER.search(url)}
        votes = Counter(_name(url) for url, path in named if _is_below(path) and self._has(path))
        most = max(votes.values(), default=0)
        self._names = hosted | {name for name, count in votes.items() if count == most}

    def is_at(self, url: str) -> bool:
        """With nothing to go by, every URL is."""
        return not self._names or bool(_PLACEHOLDER.search(url)) or _name(url) in self._names

    def folder(self, url: str, path: str, named_in: str) -> str | None:
        """None for a folder of another repository."""
        if not self.is_at(url) or not (_is_below(path) or self._names or not url):
            return None
        for root in roots_above(named_in) if _is_below(path) else [""]:
            found = self._files.resolve(root, path.lstrip("/"))
            if found and found.entry.type == "folder":
                return found.path
        return None

    def _has(self, path: str) -> bool:
        return bool(self._files.under(posixpath.normpath(path.lstrip("/"))))


def roots_above(file: str) -> list[str]:
    """Where a tool's paths may count from, outermost first: a copy may lie inside another tree."""
    parts = file.split("/")[:-1]
    return ["/".join(parts[:depth]) for depth in range(len(parts) + 1)]


def _is_below(path: str) -> bool:
    return bool(path.strip("./"))


def _name(url: str) -> str:
    return re.split(r"[/:]", url.strip().lower().rstrip("/").removesuffix(".git"))[-1]
