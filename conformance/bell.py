"""Wakes the operator's upgrade controller, which otherwise looks at pods every two minutes."""

import threading
from typing import Self

from conformance.pods import DRIVER, UPGRADE_STATE, container, label
from gitopsd.model.record import Json
from gitopsd.sandbox.kube import Kube
from gitopsd.sandbox.watcher import Watcher

_NODE = "bell"
_AT_REST = ("", "upgrade-done", "upgrade-required")
_PAUSE = 0.1


class Bell:
    """A Node with no GPU that comes or goes wakes that controller, and none that is costly."""

    def __init__(self, kube: Kube, watcher: Watcher) -> None:
        self._kube, self._watcher = kube, watcher
        self._wanted, self._stopped = threading.Event(), threading.Event()
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._watcher.listen(self._notice)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._wanted.set()
        self._thread.join()

    def ring(self) -> None:
        with self._lock:
            self._kube.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": _NODE}})
            self._kube.delete("Node", _NODE)

    def _notice(self, kind: str, before: Json | None, after: Json | None) -> None:
        body = after or before or {}
        if kind == "DaemonSet" and container(body["spec"]["template"], DRIVER):
            self._wanted.set()
        elif kind == "Pod" and (name := body["spec"].get("nodeName")):
            nodes = (n for n in self._watcher.all("Node") if n["metadata"]["name"] == name)
            if any(label(node, UPGRADE_STATE) not in _AT_REST for node in nodes):
                self._wanted.set()

    def _run(self) -> None:
        while self._wanted.wait() and not self._stopped.wait(_PAUSE):
            self._wanted.clear()
            self.ring()


def is_bell(body: Json) -> bool:
    return bool(body["metadata"]["name"] == _NODE)
