"""Reading for the controller: one watch for each Query, shared by all who ask it."""

import threading
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar

from gitopsd.cluster.api import Api
from gitopsd.cluster.mirror import Mirror
from gitopsd.cluster.table import OnChange
from gitopsd.model import clock
from gitopsd.model.clock import backoff
from gitopsd.model.findings import Failure
from gitopsd.model.live import Query, Unreadable
from gitopsd.model.objects import CRD, Kind
from gitopsd.model.record import Json

T = TypeVar("T")

_LINGER = 600.0
"""An unused watch stays this long: listing a fleet again costs seconds."""
_DISCOVERY_LAGS = (0.3, 2.0)
LONGEST_DISCOVERY_PAUSE = 30.0


def _crd_version(body: Json) -> tuple[str, str]:
    return body["metadata"]["name"], body["metadata"]["resourceVersion"]


_CRDS = Query(CRD, _crd_version, metadata_only=True)


class Watching:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.schema_epoch = 0
        """Grows when a CRD changes, which outdates dry runs."""
        self._lock = threading.Lock()
        self._mirrors: dict[Query[Any], Mirror[Any]] = {}
        self._last_used: dict[Query[Any], float] = {}
        self._views: set[Subscription] = set()
        self._closed = self._refresh_failed = False
        self._kinds_changed = threading.Event()
        self._crds = self.listen(_CRDS, lambda old, new: self._kinds_changed.set())
        threading.Thread(target=self._follow_kinds, name="discovery", daemon=True).start()

    def view(self, on_change: OnChange) -> "Subscription":
        view = Subscription(self, on_change)
        self._views.add(view)
        return view

    def forget(self, view: "Subscription") -> None:
        self._views.discard(view)

    def listen(self, query: Query[T], listener: OnChange) -> Mirror[T]:
        with self._lock:
            self._last_used[query] = time.monotonic()
            if query not in self._mirrors:
                self._mirrors[query] = Mirror(self.api, query, lambda: self._still_wanted(query))
            self._mirrors[query].listeners.add(listener)
            return self._mirrors[query]

    def note(self, body: Json) -> None:
        for mirror in tuple(self._mirrors.values()):
            mirror.table.note(body)

    def ask_again_where_forbidden(self) -> None:
        for mirror in tuple(self._mirrors.values()):
            mirror.ask_again_if_forbidden()

    def close(self) -> None:
        self._closed = True
        self._kinds_changed.set()
        self._retry_all()

    def _retry_all(self) -> None:
        for mirror in tuple(self._mirrors.values()):
            mirror.retry()

    def _still_wanted(self, query: Query[Any]) -> bool:
        with self._lock:
            if self._mirrors[query].listeners:
                self._last_used[query] = time.monotonic()
            if not self._closed and time.monotonic() - self._last_used[query] < _LINGER:
                return True
            del self._mirrors[query], self._last_used[query]
            return False

    def _follow_kinds(self) -> None:
        """Nothing announces that a restarted server or a mended aggregated API serves again."""
        discovery, pause = self.api.discovery, _DISCOVERY_LAGS[0]
        discovery.listeners.add(self._kinds_changed.set)
        while not self._closed:
            if self._kinds_changed.wait(pause if self._has_gaps() else None):
                pause = _DISCOVERY_LAGS[0]
                for lag in _DISCOVERY_LAGS:
                    self._kinds_changed.clear()
                    time.sleep(lag)
                    self._refresh()
                    self._outdate()
            else:
                pause = backoff(pause, 1, LONGEST_DISCOVERY_PAUSE)
                self._refresh()
        discovery.listeners.discard(self._kinds_changed.set)

    def _has_gaps(self) -> bool:
        discovery = self.api.discovery
        try:
            served = {
                f"{resource.plural}.{kind.group}"
                for kind, versions in discovery.served.items()
                for resource in versions.values()
            }
            missing = any(name not in served for name, _ in self._crds.values())
        except Unreadable:
            missing = False
        except Failure:
            return True
        return missing or discovery.has_stale_groups or self._refresh_failed

    def _refresh(self) -> None:
        self._refresh_failed = False
        try:
            if not self._closed:
                self.api.discovery.refresh()
        except Failure:
            self._refresh_failed = True

    def _outdate(self) -> None:
        self.schema_epoch += 1
        self._retry_all()
        for view in tuple(self._views):
            view.notify(None, None)


class Subscription:
    """Tells its owner when an answer that it gave has changed."""

    def __init__(self, watching: Watching, on_change: OnChange) -> None:
        self.changed = False
        self._watching = watching
        self._on_change = on_change
        self._mirrors: dict[Query[Any], Mirror[Any]] = {}

    def select(self, query: Query[T]) -> Sequence[T]:
        if self._watching.api.discovery.find(query.kind, query.version) is None:
            return ()
        if query not in self._mirrors:
            self._mirrors[query] = self._watching.listen(query, self.notify)
        return self._mirrors[query].values()

    def serves(self, kind: Kind) -> bool:
        return self._watching.api.discovery.find(kind) is not None

    def heard_at(self) -> datetime:
        """When the quietest of its watches last gave a sign of life."""
        mirrors = tuple(self._mirrors.values())
        times = (mirror.heard_at for mirror in mirrors if mirror.table.position)
        return min(times, default=clock.now())

    def notify(self, old: Any, new: Any) -> None:
        self.changed = True
        self._on_change(old, new)

    def close(self) -> None:
        self._watching.forget(self)
        for mirror in tuple(self._mirrors.values()):
            mirror.listeners.discard(self.notify)
