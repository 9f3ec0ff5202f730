"""Git repositories, local or remote, and the snapshots of their commits."""

import os
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, NoReturn

import platformdirs
import pygit2

from gitopsd.model.findings import Failure, failure
from gitopsd.model.snapshot import Snapshot
from gitopsd.source import cache
from gitopsd.source.commits import (
    READ_ERRORS,
    CommitSnapshot,
    find_commit,
    freeing,
    open_repository,
)
from gitopsd.source.credentials import read_credentials
from gitopsd.source.folder import work_tree
from gitopsd.source.forks import Forks
from gitopsd.source.problems import explain, missing_ref
from gitopsd.source.refs import full_names, is_commit_id, short_names
from gitopsd.source.transfer import Answer, Credentials, Request
from gitopsd.source.urls import check_url, parse_url

TIMEOUT_SECONDS = 20
_TIMEOUTS_PER_FETCH = 15
_NEWER_FORMAT = re.compile(r"extensions\.refstorage|object ?format", re.IGNORECASE)


class _Outcome(NamedTuple):
    began: float
    result: CommitSnapshot | Failure


class Repository(ABC):
    """Thread-safe. Syncs that ask at about the same time share one fetch."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._tips: dict[str, _Outcome] = {}
        self._outage: _Outcome | None = None

    def tip(self, ref: str, since: float) -> Snapshot:
        """As seen by a fetch that began at or after `since`, a time.monotonic()."""
        outcome = self._known(ref, since)
        if outcome is None:
            with self._lock:
                outcome = self._known(ref, since) or self._look_up(ref)
        if isinstance(outcome.result, Failure):
            # A new one, since each raise would add to the traceback of the old.
            raise Failure(*outcome.result.findings, transient=outcome.result.transient)
        return outcome.result

    def at(self, commit: str) -> Snapshot | None:
        """Only from what is on disk, so it never waits."""
        try:
            with freeing(open_repository(self._path)) as repository:
                found = is_commit_id(commit) and find_commit(repository, commit)
        except READ_ERRORS:
            return None
        return CommitSnapshot(self._path, found, self._damaged) if found else None

    def signature(self, commit: str) -> tuple[bytes, bytes] | None:
        """A commit's armored signature, and the bytes that it covers."""
        try:
            with freeing(open_repository(self._path)) as repository:
                armored, payload = repository[commit].peel(pygit2.Commit).gpg_signature
        except READ_ERRORS as error:
            self._damaged(error)
        return (armored, payload) if armored else None

    def contains(self, commit: str, ancestor: str) -> bool:
        """Whether `commit` is `ancestor`, or descends from it."""
        try:
            return commit == ancestor or _descends(self._path, commit, ancestor)
        except KeyError:  # One of them was never fetched.
            return False
        except READ_ERRORS as error:
            self._damaged(error)

    def parent(self, commit: str) -> str | None:
        """The first, which is the branch's own history. None also where it cannot be read."""
        try:
            with freeing(open_repository(self._path)) as repository:
                found = find_commit(repository, commit)
                return str(found.parent_ids[0]) if found and found.parent_ids else None
        except READ_ERRORS:
            return None

    @abstractmethod
    def _fetch(self, ref: str) -> pygit2.Commit: ...

    @abstractmethod
    def _damaged(self, error: Exception) -> NoReturn: ...

    def _repairer(self, ref: str, commit: str) -> Callable[[Exception], None]:
        return self._damaged

    def _known(self, ref: str, since: float) -> _Outcome | None:
        outcomes = (self._tips.get(ref), self._outage)
        return next((outcome for outcome in outcomes if outcome and outcome.began >= since), None)

    def _look_up(self, ref: str) -> _Outcome:
        began = time.monotonic()
        last = self._tips[ref].result if ref in self._tips else None
        try:
            commit = self._fetch(ref)
        except Failure as refusal:
            outcome = _Outcome(began, Failure(*refusal.findings, transient=refusal.transient))
            self._outage = outcome if refusal.transient else None
        else:
            id = str(commit.id)
            if not isinstance(last, CommitSnapshot) or last.commit.id != id:
                last = CommitSnapshot(self._path, commit, self._repairer(ref, id))
            outcome, self._outage = _Outcome(began, last), None
        recent = (item for item in self._tips.items() if began - item[1].began < 3600)
        self._tips = {**dict(recent), ref: outcome}
        return outcome


@lru_cache(maxsize=4096)
def _descends(path: Path, commit: str, ancestor: str) -> bool:
    with freeing(open_repository(path)) as repository:
        return repository.descendant_of(repository[commit].id, repository[ancestor].id)


class _Local(Repository):
    """Read in place, and never written."""

    def _fetch(self, ref: str) -> pygit2.Commit:
        with freeing(_open_local(self._path)) as repository:
            try:
                return self._resolve(repository, ref)
            except READ_ERRORS as error:
                self._damaged(error)

    def _resolve(self, repository: pygit2.Repository, ref: str) -> pygit2.Commit:
        names = filter(pygit2.reference_is_valid_name, full_names(ref.replace("\0", " ")))
        reference = next(filter(None, map(repository.references.get, names)), None)
        if reference is None:
            commit = find_commit(repository, ref) if is_commit_id(ref) else None
        elif reference.name == "HEAD" and repository.head_is_unborn:
            commit = None
        else:
            commit = reference.peel(pygit2.Commit)
        if commit is None:
            raise missing_ref(str(self._path), ref, short_names(repository.references))
        return commit

    def _damaged(self, error: Exception) -> NoReturn:
        raise _unreadable(self._path, error)


class _Remote(Repository):
    def __init__(self, request: Callable[[str], Request], forks: Forks) -> None:
        super().__init__(request("").cache / cache.CURRENT)
        self._request = request
        self._forks = forks

    def _fetch(self, ref: str) -> pygit2.Commit:
        request = self._request(ref)
        deadline = request.timeout * _TIMEOUTS_PER_FETCH
        began = time.monotonic()
        answer = self._forks.fetch(request, deadline)
        if answer is None:
            late = time.monotonic() - began >= deadline
            detail = f"the fetch took over {deadline:g} s" if late else "the fetch was killed"
            answer = Answer(problem="unreachable", detail=detail)
        if answer.problem:
            raise explain(request, answer)
        try:
            with freeing(open_repository(self._path)) as repository:
                return repository[answer.id].peel(pygit2.Commit)
        except READ_ERRORS as error:
            self._damaged(error)

    def _damaged(self, error: Exception) -> NoReturn:
        cache.discard(self._path.parent)
        message = f"the Git cache in {self._path.parent} was damaged"
        raise failure("source/cache", message, "The next fetch rebuilds it.", transient=True)

    def _repairer(self, ref: str, commit: str) -> Callable[[Exception], None]:
        def fetch_again(error: Exception) -> None:
            cache.discard(self._path.parent)
            self._fetch(ref)
            if self.at(commit) is None:
                message = f"the Git cache was rebuilt, and commit {commit[:7]} is gone"
                raise failure(
                    "source/cache",
                    message,
                    "The next sync reads the latest commit.",
                    transient=True,
                )

        return fetch_again


class Repositories:
    """Thread-safe. `timeout` is in seconds, for a connection and for each read from it."""

    def __init__(self, cache: Path | None = None, timeout: float = TIMEOUT_SECONDS) -> None:
        self._root = (cache or platformdirs.user_cache_path("gitopsd") / "git").absolute()
        self._timeout = timeout
        self._forks = Forks()
        self._lock = threading.Lock()
        self._open: dict[tuple[str, frozenset[tuple[str, bytes]]], tuple[float, Repository]] = {}

    def open(self, url: str, secret: Mapping[str, bytes]) -> Repository:
        """One for each URL and Secret. Raises Failure where those are unfit, without connecting."""
        key, now = (url, frozenset(secret.items())), time.monotonic()
        with self._lock:
            if key in self._open:
                repository = self._open[key][1]
            else:
                repository = self._new(check_url(url), secret)
                self._open = {key: use for key, use in self._open.items() if now - use[0] < 3600}
            self._open[key] = (now, repository)
        return repository

    def _new(self, url: str, secret: Mapping[str, bytes]) -> Repository:
        address = parse_url(url)
        if address.scheme == "file":
            return _Local(Path(address.path))
        given = Credentials() if address.scheme == "git" else read_credentials(address, secret)
        folder, timeout = self._root / given.cache_name(url), self._timeout
        return _Remote(lambda ref: Request(url, ref, folder, timeout, given), self._forks)


def open_revision(path: Path, ref: str) -> tuple[Snapshot, str]:
    """The folder as it is at any revision of the enclosing repository, such as `origin/main`."""
    folder = path.resolve()
    root = work_tree(folder)
    if root is None:
        message = f'"{ref}" is no folder, and {path} is in no Git repository that could have it'
        raise failure("source/missing-repository", message, "Give a folder to compare with.")
    repository = _open_local(root)
    try:
        commit = repository.revparse_single(ref).peel(pygit2.Commit)
    except READ_ERRORS:
        raise _missing_revision(repository, root, ref) from None

    def damaged(error: Exception) -> None:
        raise _unreadable(root, error)

    return CommitSnapshot(root, commit, damaged), "/".join(folder.relative_to(root).parts)


def remote_urls(root: Path) -> list[str]:
    return [remote.url for remote in _open_local(root).remotes if remote.url]


def _missing_revision(repository: pygit2.Repository, root: Path, ref: str) -> Failure:
    message = f'{root} has no branch, tag or commit "{ref}"'
    if f"origin/{ref}" in list(repository.branches.remote):
        return failure("source/missing-ref", message, f'Did you mean "origin/{ref}"?')
    if repository.is_shallow:
        hint = "This clone is shallow. Fetch the ref, or clone with all history (fetch-depth: 0)."
        return failure("source/missing-ref", message, hint)
    names = [*short_names(repository.references), *repository.branches.remote]
    return missing_ref(str(root), ref, names)


def _open_local(path: Path) -> pygit2.Repository:
    try:
        return open_repository(path)
    except READ_ERRORS as error:
        if _NEWER_FORMAT.search(str(error)):
            raise _newer_format(path) from None
        root = work_tree(path)
        if root == path:
            raise _unreadable(path, error) from None
    if not os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises on some bad paths.
        message, hint = f"{path} does not exist", "Check source.url, as the controller sees it."
    elif root:
        message = f"{path} is a folder inside a Git repository"
        hint = f'Use {root} as the URL, and "{path.relative_to(root)}" as the path.'
    else:
        message, hint = f"{path} is not a Git repository", "Run `git init` there, and commit."
    raise failure("source/missing-repository", message, hint)


def _newer_format(path: Path) -> Failure:
    message = f"{path} is a SHA-256 or reftable repository, which gitopsd cannot read"
    hint = (
        "Convert reftable with `git refs migrate --ref-format=files`. For --base, a folder also "
        "does: fill one with `git archive main | tar -x -C DIR`."
    )
    return failure("source/format", message, hint)


def _unreadable(path: Path, error: Exception) -> Failure:
    message = f"cannot read the repository {path}: {error}"
    hint = "Check its permissions, and run `git fsck` in it. A partial clone lacks files."
    return failure("source/unreadable", message, hint, transient=True)
