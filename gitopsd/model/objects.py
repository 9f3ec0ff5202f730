"""Identity of Kubernetes objects, and the marks that gitopsd puts on them."""

import hashlib
import json
from typing import Any, NamedTuple

from gitopsd.model.record import Json, Record

GROUP = "gitopsd.io"
API_VERSION = "gitopsd.io/v1alpha1"
DEFAULT_NAMESPACE = "gitopsd"
FIELD_MANAGER = "gitopsd"
OVERLAY_MANAGER = "gitopsd-overrides"
SYNC_LABEL = "gitopsd.io/sync"
SYNC_NAMESPACE_LABEL = "gitopsd.io/sync-namespace"
ADOPT_ANNOTATION = "gitopsd.io/adopt"
PRUNE_ANNOTATION = "gitopsd.io/prune"
TAINTS_ANNOTATION = "gitopsd.io/taints"
VERSION_LABEL = "app.kubernetes.io/version"
MOST_OBJECTS = 11_000
"""In one cluster's intent: ten thousand, and room for the platform under them."""


class Kind(NamedTuple):
    group: str
    kind: str


CONFIG_MAP = Kind("", "ConfigMap")
HELM_CHART = Kind(GROUP, "HelmChart")
SYNC = Kind(GROUP, "Sync")
CRD = Kind("apiextensions.k8s.io", "CustomResourceDefinition")
DAEMON_SET = Kind("apps", "DaemonSet")
DEPLOYMENT = Kind("apps", "Deployment")
NAMESPACE = Kind("", "Namespace")
NODE = Kind("", "Node")
POD = Kind("", "Pod")
SECRET = Kind("", "Secret")


class ObjectId(NamedTuple):
    """Carries no API version, so an object keeps its identity when its version moves."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, body: Json) -> "ObjectId":
        metadata = body["metadata"]
        group = body["apiVersion"].rpartition("/")[0]
        return cls(group, body["kind"], metadata.get("namespace") or "", metadata["name"])

    @property
    def type(self) -> Kind:
        return Kind(self.group, self.kind)

    def __str__(self) -> str:
        return "/".join(part for part in (self.kind, self.namespace, self.name) if part)


class ObjectRef(Record):
    """An object as reports name it."""

    api_version: str
    kind: str
    namespace: str = ""
    name: str

    @classmethod
    def of(cls, body: Json) -> "ObjectRef":
        return cls.to(ObjectId.of(body), body["apiVersion"])

    @classmethod
    def to(cls, id: ObjectId, api_version: str) -> "ObjectRef":
        return cls(api_version=api_version, kind=id.kind, namespace=id.namespace, name=id.name)

    @property
    def id(self) -> ObjectId:
        return ObjectId(self.api_version.rpartition("/")[0], self.kind, self.namespace, self.name)

    def __str__(self) -> str:
        return str(self.id)


def labels_of(body: Json) -> dict[str, str]:
    return body["metadata"].get("labels") or {}


def annotations_of(body: Json) -> dict[str, str]:
    return body["metadata"].get("annotations") or {}


_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def canonical(value: Any) -> str:
    """Equal only for equal JSON, where Python's `==` takes `True` for `1`."""
    return _CANONICAL.encode(value)


def digest(value: Any, key: bytes = b"") -> str:
    """64 bits in hex. With a key it is a MAC, which reveals nothing of a Secret."""
    return hashlib.blake2b(canonical(value).encode(), digest_size=8, key=key).hexdigest()
