"""A Sync's Git source: the last commit that was fetched, and the last error."""

import posixpath
import threading
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gitopsd.cluster.errors import ApiError
from gitopsd.intent.loader import Loader
from gitopsd.intent.sops import keys
from gitopsd.intent.sops.keyring import Keyring
from gitopsd.model import clock
from gitopsd.model.findings import Failure, Finding, failure
from gitopsd.model.resources import Promotion, Source, Sync
from gitopsd.model.snapshot import Commit, Snapshot
from gitopsd.planning.promotion import gates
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


class Refused(Failure):
    """A commit that the Sync's own rules forbid, whatever is in it."""

    def __init__(self, commit: Commit | None, *findings: Finding) -> None:
        super().__init__(*findings)
        self.commit = commit


class Followed(NamedTuple):
    """The commit that a Sync should be at, and what keeps it from a newer one."""

    snapshot: Snapshot | None
    waiting: Promotion | None = None


class Sources:
    """Caches that all Syncs of a process share, so that one fetch and one parse serve them all."""

    def __init__(self, syncs: Callable[[], Sequence[Sync]] = tuple, *, local: bool = False) -> None:
        self.local = local
        """They serve a person's command, whose environment may hold SOPS's keys."""
        self.fetches_charts = True
        self.syncs = syncs
        """Those of the namespace. Only a Sync with `after` asks."""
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
        self.fetches_charts = sources.fetches_charts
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
        """None where Git has never answered. Raises where no commit qualifies yet."""
        snapshot, waiting = self.follow(sync, fetched)
        if waiting and not snapshot:
            raise Failure(gates.explained(waiting))
        return snapshot

    def follow(self, sync: Sync, fetched: FetchResult) -> Followed:
        """The pinned commit, else the newest that `after` lets through. It must be trusted."""
        if sync.status.pin:
            return Followed(self.commit(sync.status.pin.commit))
        if sync.spec.after and fetched.tip:
            found = self._qualified(sync, fetched.tip)
        else:
            found = Followed(fetched.tip)
        if found.snapshot:
            self.verified(found.snapshot)
        return found

    def verified(self, snapshot: Snapshot) -> Snapshot:
        """Raises Refused unless a trusted key signed it, where the Sync asks for that."""
        verify, commit = self.source.verify, snapshot.commit
        if verify and commit:
            from gitopsd.source.signatures import Signers, refusal

            name = verify.secret_ref.name
            signature = self._repository().signature(commit.id)
            try:
                signers = Signers.of(name, require_secret(self._secrets, name, "source.verify"))
                finding = refusal(commit.id, signature, signers)
            except Failure as problem:
                raise Refused(commit, *problem.findings) from None
            if finding:
                raise Refused(commit, finding)
        return snapshot

    def keyring(self, sync: Sync | None, *, writes: bool) -> Keyring:
        """With the Sync's own SOPS keys, else with those of whoever runs the command."""
        decryption = sync.spec.decryption if sync else None

        def ask() -> keys.Keys | None:
            own = keys.from_environment() if self._sources.local else None
            if decryption is None:
                return own
            name = decryption.secret_ref.name
            try:
                return keys.from_secret(name, require_secret(self._secrets, name, "decryption"))
            except ApiError as error:
                if own and error.forbidden:
                    return own
                raise

        return Keyring(ask, required=writes)

    def promotable(self, sync: Sync, wanted: str | None) -> str:
        """A commit that a person may let skip the wait: on the ref, and newer than what runs."""
        if not sync.spec.after:
            message = f"Sync {sync.name} has no `after`, so there is no wait to skip"
            raise failure("sync/bad-request", message, "Use `gitopsd sync`.")
        if sync.status.pin:
            message = f"Sync {sync.name} is pinned by a rollback"
            raise failure("sync/bad-request", message, "Run `gitopsd resume` first.")
        tip, error, _ = self.fetched or FetchResult()
        if tip is None:
            raise Failure(*filter(None, [error]))
        found = self.at(wanted) if wanted else tip
        contains, runs = self._repository().contains, sync.status.revision
        if not (found and contains(_id(tip), _id(found))):
            message = f"{wanted} is no commit of the ref that Sync {sync.name} follows"
            raise failure("sync/bad-request", message, "Leave out --to for the latest commit.")
        floor = runs and contains(_id(tip), runs)
        if floor and (runs == _id(found) or not contains(_id(found), runs)):
            message = f"{_id(found)[:8]} is no newer than {runs[:8]}, which {sync.name} runs"
            raise failure("sync/bad-request", message, "To go back, use `gitopsd rollback`.")
        return _id(self.verified(found))

    def parent(self, commit: str) -> str | None:
        return self._repository().parent(commit)

    def commit(self, id: str) -> Snapshot:
        """One to go back to. It must be trusted as any other."""
        if snapshot := self.at(id):
            return self.verified(snapshot)
        if self.fetched and self.fetched.error:
            raise Failure(self.fetched.error)
        raise failure(
            "source/commit-gone",
            f"commit {id[:8]} is no longer in the repository",
            "A force-push may have removed it. Roll back to another commit, or resume.",
        )

    def _qualified(self, sync: Sync, tip: Snapshot) -> Followed:
        syncs = {other.name: other for other in self._sources.syncs()}
        if mistake := gates.mistake(sync, syncs):
            raise Refused(tip.commit, mistake)
        contains = self._repository().contains
        commit, waiting = gates.choose(sync, syncs, _id(tip), contains, clock.now())
        if commit == _id(tip):
            return Followed(tip)
        return Followed(self.at(commit) if commit else None, waiting)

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


def _id(snapshot: Snapshot) -> str:
    return snapshot.commit.id if snapshot.commit else ""


def _gist(fetched: FetchResult) -> object:
    return fetched.tip and fetched.tip.commit, fetched.error
