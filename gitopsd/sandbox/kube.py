"""A small client that shares no code with the controller's, so that it can check its work."""

import json
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import urllib3

from gitopsd.model.record import Json
from gitopsd.sandbox.waiting import wait_for

USER_AGENT = "sandbox"
_THREADS = 8
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class KubeError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


class _Resource(NamedTuple):
    prefix: str
    plural: str
    namespaced: bool


class Kube:
    """A kind is named as in a manifest (`ConfigMap`), or with its group (`Event.events.k8s.io`).

    `namespace` is ignored for cluster-scoped kinds. Refusals raise KubeError.
    """

    def __init__(self, url: str, ca_file: Path, token: str) -> None:
        self._url = url
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": USER_AGENT}
        self._pool = urllib3.PoolManager(
            ca_certs=str(ca_file), maxsize=_THREADS, timeout=90, retries=urllib3.Retry(3, connect=0)
        )
        self._resources: dict[str, _Resource] = {}

    def close(self) -> None:
        self._pool.clear()

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """JSON answers come back parsed, others as text."""
        response = self._pool.request(
            method,
            f"{self._url}{path}?{urlencode(query)}" if query else f"{self._url}{path}",
            body=None if body is None else json.dumps(body, ensure_ascii=False).encode(),
            headers={**self._headers, "Content-Type": "application/json", **(headers or {})},
        )
        if response.status >= 400:
            raise KubeError(response.status, f"{method} {path}: {response.data.decode()}")
        is_json = "json" in response.headers.get("Content-Type", "")
        return response.json() if is_json else response.data.decode()

    def path(self, kind: str, name: str = "", namespace: str = "") -> str:
        if kind not in self._resources:
            self._discover()
        if not (resource := self._resources.get(kind)):
            raise KubeError(404, f"the server does not serve {kind}")
        scope = f"namespaces/{namespace}" if resource.namespaced and namespace else ""
        return "/".join(filter(None, (resource.prefix, scope, resource.plural, quote(name))))

    def get(self, kind: str, name: str, namespace: str = "") -> Json | None:
        try:
            found: Json = self.request("GET", self.path(kind, name, namespace))
        except KubeError as error:
            if error.status == 404:
                return None
            raise
        return found

    def list(self, kind: str, namespace: str = "", *, selector: str = "") -> list[Json]:
        """Of all namespaces unless one is given."""
        path = self.path(kind, namespace=namespace)
        page = self.request("GET", path, query={"labelSelector": selector})
        head = {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}
        return [head | item for item in page["items"]]

    def watch(self, kind: str, version: str) -> Iterator[Json]:
        """The events after a resourceVersion, in all namespaces. It ends within a minute."""
        query = {"watch": 1, "allowWatchBookmarks": 1, "resourceVersion": version}
        url = f"{self._url}{self.path(kind)}?{urlencode(query)}&timeoutSeconds=60"
        response = self._pool.request("GET", url, headers=self._headers, preload_content=False)
        with response:
            if response.status >= 400:
                raise KubeError(response.status, f"watching {kind}: {response.data.decode()}")
            yield from map(json.loads, response)

    def create(self, body: Json, *, manager: str = USER_AGENT, dry_run: bool = False) -> Json:
        query = {"fieldManager": manager} | ({"dryRun": "All"} if dry_run else {})
        created: Json = self.request("POST", self._path_of(body, ""), body, query)
        return created

    def apply(self, body: Json, *, manager: str = USER_AGENT) -> Json:
        """A forced server-side apply. A `status` in the body is written too."""
        path = self._path_of(body, body["metadata"]["name"])
        query = {"fieldManager": manager, "force": "true"}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        applied: Json = self.request("PATCH", path, body, query, headers)
        if body.get("status"):
            applied = self._patch(f"{path}/status", {"status": body["status"]}, manager)
        return applied

    def apply_all(self, bodies: Iterable[Json], *, manager: str = USER_AGENT) -> None:
        """In parallel, so none may depend on another."""
        with ThreadPoolExecutor(_THREADS) as pool:
            tuple(pool.map(lambda body: self.apply(body, manager=manager), bodies))

    def patch(
        self, kind: str, name: str, patch: Any, namespace: str = "", *, manager: str = USER_AGENT
    ) -> Json:
        """A mapping is a merge patch, a list a JSON patch."""
        return self._patch(self.path(kind, name, namespace), patch, manager)

    def set_status(
        self, kind: str, name: str, status: Json, namespace: str = "", *, manager: str = USER_AGENT
    ) -> Json:
        """Merges into the status, as an operator or a kubelet would."""
        path = f"{self.path(kind, name, namespace)}/status"
        return self._patch(path, {"status": status}, manager)

    def delete(self, kind: str, name: str, namespace: str = "") -> None:
        """With no grace period, since no kubelet would end it."""
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        self.request("DELETE", self.path(kind, name, namespace), options)

    def install_crds(self, crds: Iterable[Json]) -> None:
        """Returns once their kinds can be used."""
        crds = tuple(crds)
        self.apply_all({key: crd[key] for key in crd if key != "status"} for crd in crds)
        kinds = {f"{crd['spec']['names']['kind']}.{crd['spec']['group']}" for crd in crds}
        wait_for(lambda: kinds <= self._discover().keys(), "CRDs to be served")

    def _patch(self, path: str, patch: Any, manager: str) -> Json:
        form = "merge" if isinstance(patch, Mapping) else "json"
        headers = {"Content-Type": f"application/{form}-patch+json"}
        patched: Json = self.request("PATCH", path, patch, {"fieldManager": manager}, headers)
        return patched

    def _path_of(self, body: Json, name: str) -> str:
        group, _, version = body["apiVersion"].rpartition("/")
        namespace = body.get("metadata", {}).get("namespace", "")
        parts = self.path(f"{body['kind']}.{group}", name, namespace).split("/")
        parts[3 if group else 2] = version
        return "/".join(parts)

    def _discover(self) -> dict[str, _Resource]:
        found: dict[str, _Resource] = {}
        for root in ("/api", "/apis"):
            for item in self.request("GET", root, headers={"Accept": _DISCOVERY})["items"]:
                group = item["metadata"].get("name", "")
                for version in item["versions"]:
                    prefix = "/".join(filter(None, (root, group, version["version"])))
                    for served in version.get("resources", ()):
                        kind = served["responseKind"]["kind"]
                        namespaced = served["scope"] == "Namespaced"
                        resource = _Resource(prefix, served["resource"], namespaced)
                        found.setdefault(kind, resource)
                        found.setdefault(f"{kind}.{group}", resource)
        self._resources = found
        return found
