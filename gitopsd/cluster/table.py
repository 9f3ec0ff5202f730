"""The answer to one Query, kept current by lists, events and our own writes."""

import threading
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from gitopsd.cluster.api import Api, Key, key_of
from gitopsd.cluster.errors import ApiError
from gitopsd.model.live import Live, Query, Unreadable
from gitopsd.model.objects import ObjectId, labels_of
from gitopsd.model.record import Json

T = TypeVar("T")
OnChange = Callable[[Any, Any], None]
"""Gets the old and the new value, None for absent; both None where anything may have changed."""


class View(Live, Protocol):
    @property
    def changed(self) -> bool:
        """An answer that it gave may no longer hold."""

    def close(self) -> None: ...


class Reader(Protocol):
    """A command lists, and the controller watches; the code above them is the same."""

    def view(self, on_change: OnChange) -> View: ...

    def note(self, body: Json) -> None:
        """Takes in the answer to a write, so that the next read shows it."""


class Table(Generic[T]):
    def __init__(self, query: Query[T], on_change: OnChange = lambda old, new: None) -> None:
        self.query = query
        self.position = ""
        """The resourceVersion up to which it has seen everything."""
        self._on_change = on_change
        self._lock = threading.Lock()
        self._values: dict[Key, T] = {}
        self._ahead: dict[Key, int] = {}
        self._api_version = ""

    @property
    def is_served(self) -> bool:
        """As of the last list."""
        return bool(self._api_version)

    def values(self) -> list[T]:
        with self._lock:
            return list(self._values.values())

    def load(self, api: Api) -> None:
        values: dict[Key, T] = {}
        position = api_version = ""
        with self._lock:
            self._ahead.clear()  # After a restore of etcd, these versions may never come.
        if resource := api.discovery.find(self.query.kind, self.query.version):
            api_version = resource.api_version
            try:
                position, values = api.read_all(self.query)
            except ApiError as error:
                if error.status == 403:
                    raise Unreadable(error.message) from None
                raise
        with self._lock:
            # A write that was noted while the list was under way is newer than the list.
            ahead = {key: at for key, at in self._ahead.items() if at > _number(position) > 0}
            values |= {key: self._values[key] for key in ahead if key in self._values}
            differs = values != self._values or api_version != self._api_version
            self._values, self._ahead = values, ahead
            self.position, self._api_version = position, api_version
        if differs:
            self._on_change(None, None)

    def observe(self, event: str, body: Json) -> None:
        value = None if event in ("DELETED", "BOOKMARK") else self.query.keep(body)
        key, old = key_of(body), value
        with self._lock:
            self.position = body["metadata"]["resourceVersion"]
            if event != "BOOKMARK" and _number(self.position) >= self._ahead.get(key, 0):
                self._ahead.pop(key, None)
                old = self._put(key, value)
        if old != value:
            self._on_change(old, value)

    def note(self, body: Json) -> None:
        query, id = self.query, ObjectId.of(body)
        label, _, wanted = query.labels.partition("=")
        labels = labels_of(body)
        if (
            (id.type, body["apiVersion"]) != (query.kind, self._api_version)
            or query.namespace not in ("", id.namespace)
            or query.fields
            or (label and (label not in labels or wanted not in ("", labels[label])))
        ):
            return
        key, version = key_of(body), _number(body["metadata"]["resourceVersion"])
        old = value = query.keep(body)
        with self._lock:
            if version > max(_number(self.position), self._ahead.get(key, 0)):
                self._ahead[key] = version
                old = self._put(key, value)
        if old != value:
            self._on_change(old, value)

    def _put(self, key: Key, value: T | None) -> T | None:
        old = self._values.get(key)
        if value is None:
            self._values.pop(key, None)
        else:
            self._values[key] = value
        return old


def _number(resource_version: str) -> int:
    """An aggregated API may use other strings; its writes then show only through the watch."""
    return int(resource_version) if resource_version.isdecimal() else 0
