"""Watches that note when each event arrived, so that no latency includes a polling interval."""

import http.client
import json
import queue
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from benchmarks.results import Unverified, verify
from gitopsd.model.record import Json
from gitopsd.sandbox.control_plane import ADMIN, Sandbox
from gitopsd.sandbox.kube import USER_AGENT

PATIENCE = 180


class Events:
    """Of one kind, from now on."""

    def __init__(self, sandbox: Sandbox, kind: str) -> None:
        path = sandbox.kube.path(kind)
        now = sandbox.kube.request("GET", path, query={"limit": "1"})["metadata"]["resourceVersion"]
        context = ssl.create_default_context(cafile=sandbox.ca_file)
        self._connection = http.client.HTTPSConnection("127.0.0.1", sandbox.port, context=context)
        headers = {"Authorization": f"Bearer {sandbox.tokens[ADMIN]}", "User-Agent": USER_AGENT}
        self._connection.request("GET", f"{path}?watch=1&resourceVersion={now}", headers=headers)
        self._response = self._connection.getresponse()
        verify(self._response.status == 200, f"watching {kind} gave {self._response.status}")
        self._arrived: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def until(self, matches: Callable[[Json], object], what: str) -> float:
        """Uses up events to the first that matches, and gives its time.monotonic()."""
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                arrival, line = self._arrived.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                raise Unverified(f"waited {PATIENCE} s for {what}") from None
            event = json.loads(line)
            verify(event["type"] != "ERROR", f"the watch for {what} broke: {event['object']}")
            if matches(event["object"]):
                return arrival

    def close(self) -> None:
        self._connection.sock.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._connection.close()

    def _read(self) -> None:
        with suppress(OSError, http.client.HTTPException):  # That is how `close` ends it.
            for line in self._response:
                self._arrived.put((time.monotonic(), line))
