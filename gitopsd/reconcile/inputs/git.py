"""A Sync's Git source: the last commit that was fetched, and the last error."""

import posixpath
import threading
import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gitopsd.intent.loader import Loader
from gitopsd.model import clock
from gitopsd.model.findings import Failure, Finding, failure
from gitopsd.model.resources import Source, Sync
from gitopsd.model.snapshot import Snapshot
from gitopsd.reconcile.inputs.cluster import Secrets, require_secret

if TYPE_CHECKING:
    from gitopsd.source.git import Repositories, Repository


NO_SOURCE = Source.model_construct(url="", ref="", path="", secret_ref=None)


class FetchResult(NamedTuple):
    """What Git last said, and when it last answered."""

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
    """One Sync's repository, ref and folder."""

    def __init__(self, source: Source, sources: Sources, secrets: Secrets) -> None:
        self.source = source
        self.folder = folder_of(source)
        self.fetched: FetchResult | None = None
        self.loader = sources.loader(source)
        self._sources = sources
        self._secrets = secrets
        self._lock = threading.Lock()

    def poll(self, since: float | None = None) -> bool:
        """Whether there is news. Any fetch that began after `since` will do."""
        since = time.monotonic() if since is None else since
        with self._lock:
            old = self.fetched
            try:
                tip = self._repository().tip(self.source.ref, since)
                new = self.fetched = FetchResult(tip, None, clock.now())
            except Failure as problem:
                new = self.fetched = (old or FetchResult())._replace(error=problem.findings[0])
        return old is None or _gist(old) != _gist(new)

    def at(self, commit: str) -> Snapshot | None:
        """Fetches only if this process has not yet."""
        try:
            snapshot = self._repository().at(commit)
            if snapshot is None and self.fetched is None:
                self.poll()
                snapshot = self._repository().at(commit)
        except Failure as problem:
            self.fetched = self.fetched or FetchResult(error=problem.findings[0])
            return None
        return snapshot

    def followed(self, sync: Sync, fetched: FetchResult) -> Snapshot | None:
        """The pinned commit, else the latest. None where Git has never answered."""
        pin = sync.status.pin
        return self.commit(pin.commit) if pin else fetched.tip

    def commit(self, id: str) -> Snapshot:
        if snapshot := self.at(id):
            return snapshot
        if self.fetched and self.fetched.error:
            raise Failure(self.fetched.error)
        raise failure(
            "source/commit-gone",
            f"commit {id[:8]} is no longer in the repository",
            "A force-push may have removed it. Roll back to another commit, or resume.",
        )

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


def _gist(fetched: FetchResult) -> object:
    return fetched.tip and fetched.tip.commit, fetched.error
