"""Which kinds the cluster serves, from aggregated discovery: two requests in all."""

import threading
import time
from typing import NamedTuple
from urllib.parse import quote

from gitopsd.cluster.transport import Call, Transport
from gitopsd.model.findings import failure
from gitopsd.model.objects import Kind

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
                served = self._read("/api") | self._read("/apis")
                self._asked = asked
                if served != self._served:
                    self._served = served
            assert self._served is not None
            return self._served

    def _read(self, root: str) -> Served:
        _, answer = self._transport.send(Call("GET", root, headers=_AGGREGATED), lambda: None)
        if answer.get("kind") != "APIGroupDiscoveryList":
            raise failure(
                "cluster/too-old",
                f"the cluster at {self._transport.host} offers no aggregated discovery",
                "gitopsd needs Kubernetes 1.30 or later.",
            )
        served: Served = {}
        for group in answer.get("items") or ():
            name = group["metadata"].get("name", "")
            for version in group.get("versions", ()):
                if version.get("freshness") == "Stale":  # a broken aggregated API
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
        return served
