"""Which kinds the cluster serves, from aggregated discovery: two requests in all."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

from gitopsd.cluster.transport import Call, Transport
from gitopsd.model.findings import failure
from gitopsd.model.objects import Kind
from gitopsd.model.record import Json

_AGGREGATED = {
    "Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,"
    "application/json"
}


class Resource(NamedTuple):
    api_version: str
    plural: str
    namespaced: bool
    short_names: tuple[str, ...]

    def url(self, namespace: str = "", name: str = "") -> str:
        parts = ["/apis" if "/" in self.api_version else "/api", self.api_version]
        if namespace and self.namespaced:
            parts += ["namespaces", quote(namespace, safe="")]
        parts += [self.plural, quote(name, safe="")]
        return "/".join(filter(None, parts))


Served = dict[Kind, dict[str, Resource]]
"""By version, the preferred one first."""


class Discovery:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._lock = threading.Lock()
        self._served: Served | None = None
        self._asked = 0.0
        self.has_stale_groups = False
        """An aggregated API is broken, and its kinds count as not served."""
        self.listeners: set[Callable[[], None]] = set()
        """Called when what is served has changed."""

    @property
    def served(self) -> Served:
        """The same instance for as long as nothing changes."""
        return self._served if self._served is not None else self.refresh()

    def find(self, kind: Kind, version: str = "") -> Resource | None:
        versions = self.served.get(kind, {})
        return versions.get(version) if version else next(iter(versions.values()), None)

    def refresh(self) -> Served:
        wanted_since = time.monotonic()
        with self._lock:
            if self._served is None or self._asked < wanted_since:
                asked = time.monotonic()
                groups = self._groups("/api") + self._groups("/apis")
                served, self.has_stale_groups = _served(groups)
                self._asked = asked
                if self._served is None:
                    self._served = served
                elif served != self._served:
                    self._served = served
                    for listener in tuple(self.listeners):
                        listener()
            assert self._served is not None
            return self._served

    def _groups(self, root: str) -> list[Json]:
        answer = self._transport.send(Call("GET", root, headers=_AGGREGATED), lambda: None).body
        if answer.get("kind") != "APIGroupDiscoveryList":
            raise failure(
                "cluster/too-old",
                f"the cluster at {self._transport.host} offers no aggregated discovery",
                "gitopsd needs Kubernetes 1.30 or later.",
            )
        return answer.get("items") or []


def _served(groups: list[Json]) -> tuple[Served, bool]:
    served: Served = {}
    stale = False
    for group in groups:
        name = group["metadata"].get("name", "")
        for version in group.get("versions", ()):
            if version.get("freshness") == "Stale":
                stale = True
                continue
            api_version = f"{name}/{version['version']}".lstrip("/")
            for resource in version.get("resources", ()):
                kind = Kind(name, (resource.get("responseKind") or {}).get("kind", ""))
                served.setdefault(kind, {}).setdefault(
                    version["version"],
                    Resource(
                        api_version,
                        resource["resource"],
                        resource["scope"] == "Namespaced",
                        tuple(resource.get("shortNames", ())),
                    ),
                )
    return served, stale
