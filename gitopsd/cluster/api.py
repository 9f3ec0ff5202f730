"""The verbs of the Kubernetes API, on plain dicts."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

from gitopsd.cluster import credentials
from gitopsd.cluster.discovery import Discovery, Resource
from gitopsd.cluster.errors import ApiError, NotServed
from gitopsd.cluster.parallel import in_parallel
from gitopsd.cluster.transport import Answer, Call, Transport
from gitopsd.model.live import Query
from gitopsd.model.objects import FIELD_MANAGER, SECRET, Kind, ObjectId
from gitopsd.model.record import Json

T = TypeVar("T")
Key = tuple[str, str]

SILENCE_GRACE = 5
_PAGE = 500
_JSON = "application/json"
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"


class Applied(NamedTuple):
    body: Json
    created: bool
    warnings: tuple[str, ...] = ()


def key_of(body: Json) -> Key:
    return body["metadata"].get("namespace", ""), body["metadata"].get("name", "")


def version_of(api_version: str) -> str:
    return api_version.rpartition("/")[2]


@dataclass(frozen=True)
class Api:
    transport: Transport
    discovery: Discovery
    impersonating: str = ""
    fence: Callable[[], None] = lambda: None
    """Raises to stop a request from being sent."""
    deadline: float | None = None

    @classmethod
    def open(cls, load: credentials.Load) -> "Api":
        transport = Transport(load)
        return cls(transport, Discovery(transport))

    @property
    def host(self) -> str:
        return self.transport.host

    def now(self) -> datetime:
        return self.transport.now()

    def with_token(self, token: str) -> "Api":
        if not (token.isascii() and token.isprintable() and token.strip()):
            raise ApiError(401, {"message": "that is not a bearer token"})
        return Api.open(credentials.with_token(self.transport.load, token))

    def fenced(self, fence: Callable[[], None]) -> "Api":
        return replace(self, fence=fence)

    def close(self) -> None:
        self.transport.close()

    def server_version(self) -> str:
        """Such as `v1.34.1`."""
        return str(self.transport.send(Call("GET", "/version"), self.fence).body["gitVersion"])

    def whoami(self) -> str:
        review = self._review("authentication.k8s.io", "SelfSubjectReview", {})
        return str(review["userInfo"]["username"])

    def can(self, verb: str, kind: Kind, namespace: str, subresource: str = "") -> bool:
        plural = self.resource(kind).plural
        attributes = {"verb": verb, "group": kind.group, "resource": plural, "namespace": namespace}
        spec = {"spec": {"resourceAttributes": attributes | {"subresource": subresource}}}
        return bool(
            self._review("authorization.k8s.io", "SelfSubjectAccessReview", spec)["allowed"]
        )

    def resource(self, kind: Kind, version: str = "") -> Resource:
        resource = self.discovery.find(kind, version)
        if resource is None:
            raise NotServed(f"{kind.kind} of {'/'.join(filter(None, (kind.group, version)))}")
        return resource

    def get(self, id: ObjectId, version: str = "") -> Json | None:
        try:
            return self._send("GET", id, version)[1]
        except ApiError as error:
            if error.absent:
                return None
            raise

    def select(self, query: Query[T]) -> list[T]:
        return list(self.read_all(query)[1].values())

    def read_all(self, query: Query[T]) -> tuple[str, dict[Key, T]]:
        """With the list's resourceVersion. Paging keeps a large list out of memory."""
        try:
            return self._read_pages(query)
        except ApiError as error:
            if error.status != 410:
                raise
        return self._read_pages(query)  # etcd was compacted between two pages.

    def _read_pages(self, query: Query[T]) -> tuple[str, dict[Key, T]]:
        resource = self.resource(query.kind, query.version)
        values: dict[Key, T] = {}

        def fetch(token: str) -> Json:
            call = self._collection(query, "List", {"limit": _PAGE, "continue": token})
            return self.transport.send(call, self.fence)[1]

        def keep(page: Json) -> Json:
            for item in page.get("items") or ():
                item.update(apiVersion=resource.api_version, kind=query.kind.kind)
                if (value := query.keep(item)) is not None:
                    values[key_of(item)] = value
            return page

        page = fetch("")
        while token := page["metadata"].get("continue"):
            # The server works on the next page while this one is read.
            page = in_parallel(operator.call, [partial(fetch, token), partial(keep, page)])[0]
        return keep(page)["metadata"].get("resourceVersion", ""), values

    def watch(self, query: Query[Any], since: str, seconds: int) -> Iterator[tuple[str, Json]]:
        """Ends after `seconds`. The server alone enforces that, so silence is timed here too."""
        api_version = self.resource(query.kind, query.version).api_version
        options = {"watch": 1, "allowWatchBookmarks": 1, "timeoutSeconds": seconds}
        call = self._collection(query, "", {**options, "resourceVersion": since})
        for event in self.transport.stream(call, silence=seconds + SILENCE_GRACE):
            body = event["object"]
            if event["type"] == "ERROR":
                raise ApiError(body.get("code", 500), body)
            body.update(apiVersion=api_version, kind=query.kind.kind)
            yield event["type"], body

    def apply(
        self, body: Json, *, dry_run: bool = False, manager: str = FIELD_MANAGER, force: bool = True
    ) -> Applied:
        # An apply refuses unknown fields under any setting; the others parse the body twice.
        options: dict[str, str | bool] = {"force": force, "fieldValidation": "Ignore"}
        media = "application/apply-patch+yaml"
        answer = self._write("PATCH", body, body, media, dry_run, manager, **options)
        return Applied(answer.body, answer.status == 201, answer.warnings)

    def create(self, body: Json, *, dry_run: bool = False) -> Json:
        return self._write("POST", body, body, _JSON, dry_run, fieldValidation="Strict")[1]

    def update(self, body: Json) -> Json:
        return self._write("PUT", body, body, _JSON)[1]

    def merge(self, target: Json, patch: Json) -> Json:
        """A JSON merge patch on the object that `target` names."""
        return self._write("PATCH", target, patch, "application/merge-patch+json")[1]

    def patch(
        self, target: Json, operations: list[Json], *, dry_run: bool = False, status: bool = False
    ) -> Json:
        """A JSON patch on the object that `target` names."""
        id, version = ObjectId.of(target), version_of(target["apiVersion"])
        options = {"fieldManager": FIELD_MANAGER, "dryRun": "All" if dry_run else ""}
        media = "application/json-patch+json"
        part = "status" if status else ""
        return self._send("PATCH", id, version, operations, media, options, part=part)[1]

    def delete(
        self, id: ObjectId, preconditions: Json | None = None, *, dry_run: bool = False
    ) -> bool:
        """Whether it is gone: a finalizer keeps it, and the answer is 200 all the same."""
        options = {
            "propagationPolicy": "Background",
            "preconditions": preconditions,
            "dryRun": ["All"] if dry_run else [],
        }
        try:
            # The server reads the body alone; the query marks a dry run in its audit log.
            query = {"dryRun": "All" if dry_run else ""}
            answer = self._send("DELETE", id, "", options, _JSON, query)[1]
        except ApiError as error:
            if error.absent:
                return True
            raise
        return not answer["metadata"].get("deletionTimestamp")

    def evict(self, pod: Json) -> None:
        """Deletes exactly this pod, if its disruption budget allows that."""
        id, options = ObjectId.of(pod), {"preconditions": {"uid": pod["metadata"]["uid"]}}
        names = {"name": id.name, "namespace": id.namespace}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": names}
        self._send("POST", id, "", body | {"deleteOptions": options}, _JSON, part="eviction")

    def _write(
        self,
        method: str,
        target: Json,
        body: Json,
        media: str,
        dry_run: bool = False,
        manager: str = FIELD_MANAGER,
        **extra: str | bool,
    ) -> Answer:
        id = ObjectId.of(target)
        options = {"fieldManager": manager, "dryRun": "All" if dry_run else "", **extra}
        named = id._replace(name="") if method == "POST" else id
        return self._send(method, named, version_of(target["apiVersion"]), body, media, options)

    def _send(
        self,
        method: str,
        id: ObjectId,
        version: str,
        body: Any = None,
        media: str = "",
        options: Json | None = None,
        *,
        part: str = "",
    ) -> Answer:
        url = self.resource(id.type, version).url(id.namespace, id.name)
        target = _with_options(f"{url}/{part}" if part else url, options or {})
        secret = id.type == SECRET and body is not None
        call = Call(method, target, body, self._headers(media), secret, self.deadline)
        return self.transport.send(call, self.fence)

    def _collection(self, query: Query[Any], suffix: str, options: Json) -> Call:
        url = self.resource(query.kind, query.version).url(query.namespace)
        selectors = {"labelSelector": query.labels, "fieldSelector": query.fields}
        accept = {"Accept": _METADATA.format(suffix)} if query.metadata_only else {}
        return Call("GET", _with_options(url, selectors | options), None, self._headers() | accept)

    def _review(self, group: str, kind: str, fields: Json) -> Json:
        body = {"apiVersion": f"{group}/v1", "kind": kind, **fields}
        call = Call("POST", f"/apis/{group}/v1/{kind.lower()}s", body, self._headers(_JSON))
        status: Json = self.transport.send(call, self.fence)[1]["status"]
        return status

    def _headers(self, media: str = "") -> dict[str, str]:
        headers = {"Content-Type": media, "Impersonate-User": self.impersonating}
        return {name: value for name, value in headers.items() if value}


def _with_options(url: str, options: Json) -> str:
    given = {name: "true" if value is True else value for name, value in options.items() if value}
    return f"{url}?{urlencode(given)}" if given else url
