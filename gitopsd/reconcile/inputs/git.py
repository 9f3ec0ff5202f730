"""What a Sync last heard from Git."""

import posixpath
import threading
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gitopsd.intent.loader import Loader
from gitopsd.model import clock
from gitopsd.model.findings import Failure, Finding
from gitopsd.model.resources import Source, Sync
from gitopsd.model.snapshot import Snapshot
from gitopsd.reconcile.inputs.cluster import Secrets, require_secret

if TYPE_CHECKING:
    from gitopsd.source.git import Repositories, Repository


class FetchResult(NamedTuple):
    tip: Snapshot | None = None
    """The last one that was fetched, also while Git does not answer."""
    error: Finding | None = None
    at: datetime | None = None


class Sources:
    """Caches that all Syncs of a process share, so that one fetch and one parse serve them all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._repositories: Repositories | None = None
        self._loaders: dict[str, Loader] = {}

    def repository(self, source: Source, secrets: Secrets) -> "Repository":
        from gitopsd.source.git import Repositories

        ref = source.secret_ref
        secret = require_secret(secrets, ref.name, "source.secretRef") if ref else {}
        with self._lock:
            self._repositories = self._repositories or Repositories()
        return self._repositories.open(source.url, secret)

    def loader(self, source: Source) -> Loader:
        with self._lock:
            return self._loaders.setdefault(source.url, Loader())


class GitSource:
    def __init__(self, source: Source, sources: Sources, secrets: Secrets) -> None:
        self.source = source
        self.folder = folder_of(source)
        self.answer: FetchResult | None = None
        self._sources = sources
        self._secrets = secrets
        self._lock = threading.Lock()

    def poll(self, since: float | None = None) -> bool:
        """Whether there is news. Any fetch that began after `since` will do."""
        since = time.monotonic() if since is None else since
        with self._lock:
            old = self.answer
            try:
                tip = self._repository().tip(self.source.ref, since)
                new = self.answer = FetchResult(tip, None, clock.now())
            except Failure as failure:
                new = self.answer = (old or FetchResult())._replace(error=failure.findings[0])
        return old is None or _gist(old) != _gist(new)

    def at(self, commit: str) -> Snapshot | None:
        """Fetches only if this process has not yet."""
        try:
            snapshot = self._repository().at(commit)
            if snapshot is None and self.answer is None:
                self.poll()
                snapshot = self._repository().at(commit)
        except Failure as failure:
            self.answer = self.answer or FetchResult(error=failure.findings[0])
            return None
        return snapshot

    def _repository(self) -> "Repository":
        return self._sources.repository(self.source, self._secrets)


def folder_of(source: Source) -> str:
    """Flux users write `./clusters/prod/`."""
    folder = posixpath.normpath(f"./{source.path}")
    return "" if folder == "." else folder


def other_folder(sync: Sync, root: Path, folder: str) -> Finding | None:
    """Where a checkout has the Sync's folder, and a command was given another one."""
    own = folder_of(sync.spec.source)
    if not own or not (root / own).is_dir() or (root / own).resolve() == root / folder:
        return None
    return Finding(
        code="sync/other-folder",
        message=f'Sync {sync.name} follows "{own}", not "{folder or "."}"',
        hint="Give that folder, or select the cluster of this one with --context.",
    )


def _gist(answer: FetchResult) -> object:
    return answer.tip and answer.tip.commit, answer.error
