"""What the API server says has happened: its audit log, and each version of the GPU resources."""

import json
from typing import NamedTuple

import urllib3

from gitopsd.sandbox.kube import USER_AGENT

_READS = ("get", "list", "watch")


class Write(NamedTuple):
    verb: str
    resource: str
    name: str
    user: str


class AuditLog:
    def __init__(self, sandbox):
        self._file = (sandbox.folder / "audit.log").open("rb")
        self._file.seek(0, 2)
        self._rest = b""

    def close(self):
        self._file.close()

    def writes(self):
        """Since the last call, by anyone but the test's own client."""
        *lines, self._rest = (self._rest + self._file.read()).split(b"\n")
        found = []
        for event in (json.loads(line) for line in lines if line.startswith(b'{"kind"')):
            target = event.get("objectRef", {})
            resource, user = target.get("resource", ""), event["user"].get("username")
            stores = "dryRun=All" not in event["requestURI"] and not resource.endswith("reviews")
            if stores and event["verb"] not in _READS and event.get("userAgent") != USER_AGENT:
                found.append(Write(event["verb"], resource, target.get("name", ""), user))
        return found


class Versions:
    """Of one object that does not exist yet. A change that was undone at once is among them."""

    def __init__(self, sandbox, kind, name):
        self.kind, self.name, self.live = kind, name, None
        self._kube = sandbox.kube
        path = self._kube.path(kind)
        now = self._kube.request("GET", path)["metadata"]["resourceVersion"]
        self._pool = urllib3.PoolManager(ca_certs=str(sandbox.ca_file), timeout=120)
        self._watch = self._pool.request(
            "GET",
            f"{sandbox.url}{path}?watch=1&resourceVersion={now}",
            headers={"Authorization": f"Bearer {sandbox.tokens['admin']}"},
            preload_content=False,
        )
        self._events = iter(self._watch)

    def close(self):
        self._watch.close()
        self._pool.clear()

    def news(self):
        """Each as its resourceVersion, its kind, and its body or None."""
        found, now = [], self._kube.get(self.kind, self.name)
        while revision_of(self.live) != revision_of(now):
            event = json.loads(next(self._events))
            self.live = None if event["type"] == "DELETED" else event["object"]
            found.append((revision_of(event["object"]), self.kind, self.live))
        return found


def revision_of(body):
    return body and int(body["metadata"]["resourceVersion"])
