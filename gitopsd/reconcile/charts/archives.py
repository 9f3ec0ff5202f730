"""Where a chart's archive comes from: the cache, the copy in the cluster, or its repository."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from gitopsd.model.findings import Failure, failure
from gitopsd.model.helm.spec import ChartRef
from gitopsd.model.objects import ObjectId
from gitopsd.model.ownership import Owner
from gitopsd.source.charts import cache

if TYPE_CHECKING:
    from gitopsd.cluster.api import Api
    from gitopsd.source.charts.credentials import Login

_SHORTEST_PAUSE = 2.0


class Copies(Protocol):
    """The archives that a Sync keeps in the cluster."""

    def read(self, name: str) -> bytes | None: ...

    def note(self, name: str, archive: bytes) -> None:
        """The Sync uses this archive."""


@dataclass(frozen=True)
class Access:
    """What a cluster adds to rendering."""

    api: "Api"
    seal: Callable[[ObjectId, str], str]
    owner: Owner | None = None
    """None for a plan that has no Sync, and with it the rest."""
    secrets: Callable[[str], Mapping[str, bytes] | None] | None = None
    copies: Copies | None = None
    confined: bool = False
    """The Sync has rights of its own, and so may not send our Secrets wherever it likes."""


class NotFetched(Failure):
    """The chart is not in the cache, and the command was told to fetch nothing."""


class Archives:
    """A renderer's shelf. Thread-safe."""

    def __init__(self, access: Access | None, *, fetch: bool) -> None:
        self._access = access
        self._fetch = fetch
        self._locks: dict[str, threading.Lock] = {}
        self._failed: dict[tuple[ChartRef, object], tuple[float, Failure]] = {}

    def archive(self, ref: ChartRef) -> bytes:
        name, copies = cache.name_of(ref), self._access and self._access.copies
        with self._locks.setdefault(name, threading.Lock()):
            cached = cache.read(ref)
            # What the cluster has run counts, whatever this machine was served.
            archive = (copies.read(name) if copies else None) or cached or self._download(ref)
            if archive != cached:
                cache.keep(ref, archive)
        if copies:
            copies.note(name, archive)
        return archive

    def render(self, key: str) -> bytes | None:
        return cache.read_render(key)

    def keep_render(self, key: str, content: bytes) -> None:
        cache.keep_render(key, content)

    def _download(self, ref: ChartRef) -> bytes:
        """After a failure it pauses, or a dead repository would slow every pass and all healing."""
        if not self._fetch:
            message = f"{ref} is not in the cache, and --offline fetches nothing"
            hint = "Run the command once without --offline."
            raise NotFetched(*failure("helm/not-fetched", message, hint).findings)
        from gitopsd.source.charts.fetching import download

        login, began = self._login(ref), time.monotonic()
        until, earlier = self._failed.get((ref, login), (0.0, None))
        if earlier and began < until:
            raise Failure(*earlier.findings, transient=earlier.transient)
        try:
            return download(ref, login)
        except Failure as problem:
            now = time.monotonic()
            pause = max(_SHORTEST_PAUSE, 5 * (now - began))
            self._failed[ref, login] = now + pause, Failure(*problem.findings)
            raise

    def _login(self, ref: ChartRef) -> "Login":
        from gitopsd.cluster.errors import ApiError
        from gitopsd.source.charts import credentials

        access = self._access
        if not (ref.secret and access and access.secrets):
            return credentials.from_helm(ref.repository)
        try:
            secret = access.secrets(ref.secret)
        except ApiError as error:
            if not error.forbidden:
                raise
            return credentials.from_helm(ref.repository)
        if secret is None:
            message = f"Secret {ref.secret}, which secretRef names, does not exist"
            raise failure("sync/no-secret", message, "Create it in the Sync's namespace.")
        meant_for = secret.get("url", b"").decode(errors="replace").strip().rstrip("/")
        if (meant_for or access.confined) and not (
            meant_for and f"{ref.repository}/".startswith(f"{meant_for}/")
        ):
            message = f"Secret {ref.secret} is not meant for {ref.repository}"
            hint = "Put the repository's URL under the Secret's key `url`."
            raise failure("source/chart-secret", message, hint)
        return credentials.from_secret(ref.repository, ref.secret, secret)
