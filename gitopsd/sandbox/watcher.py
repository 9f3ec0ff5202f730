"""A live copy of some kinds' objects, which tells listeners of each change."""

import threading
from collections.abc import Callable
from typing import Self

from urllib3.exceptions import HTTPError

from gitopsd.model.record import Json
from gitopsd.sandbox.kube import Kube, KubeError

Listener = Callable[[str, Json | None, Json | None], None]
"""Takes the kind, the object before and the object after. None: it does not exist."""


class Watcher:
    """Listeners are called one at a time, in the server's order within a kind."""

    def __init__(self, kube: Kube, *kinds: str) -> None:
        self._kube = kube
        self._objects: dict[str, dict[str, Json]] = {kind: {} for kind in kinds}
        self._listeners: list[Listener] = []
        self._stopped = False
        self._failure: Exception | None = None
        self.lock = threading.RLock()
        """Hold it to keep changes out."""
        self.changes = 0

    def __enter__(self) -> Self:
        for kind in self._objects:
            page = self._kube.request("GET", self._kube.path(kind))
            self._objects[kind] = {item["metadata"]["uid"]: item for item in page["items"]}
            arguments = kind, page["metadata"]["resourceVersion"]
            threading.Thread(target=self._follow, args=arguments, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self._stopped = True

    def listen(self, listener: Listener) -> None:
        """It first hears of all that exists."""
        with self.lock:
            self._listeners.append(listener)
            for kind, objects in self._objects.items():
                for body in objects.values():
                    listener(kind, None, body)

    def all(self, kind: str) -> list[Json]:
        """Raises what ended a watch, since the copy is then out of date."""
        with self.lock:
            if self._failure:
                raise self._failure
            return list(self._objects[kind].values())

    def _follow(self, kind: str, version: str) -> None:
        try:
            while not self._stopped:
                for event in self._kube.watch(kind, version):
                    body = event["object"]
                    if event["type"] == "ERROR":
                        raise KubeError(body["code"], body["message"])
                    version = body["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        self._change(kind, body, gone=event["type"] == "DELETED")
                    if self._stopped:
                        return
        except (HTTPError, KubeError) as error:
            self._failure = error

    def _change(self, kind: str, body: Json, *, gone: bool) -> None:
        with self.lock:
            if self._stopped:
                return
            objects, uid = self._objects[kind], body["metadata"]["uid"]
            before = objects.pop(uid, None)
            if not gone:
                objects[uid] = body
            self.changes += 1
            for listener in self._listeners:
                listener(kind, before, None if gone else body)
