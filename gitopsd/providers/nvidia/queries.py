"""What the rules ask of a live cluster."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from gitopsd.model.fields.managed import Manager, managers
from gitopsd.model.fields.paths import dig
from gitopsd.model.live import Query
from gitopsd.model.objects import (
    DAEMON_SET,
    DEPLOYMENT,
    VERSION_LABEL,
    Kind,
    annotations_of,
    labels_of,
)
from gitopsd.model.record import Json
from gitopsd.providers.nvidia.daemonsets.components import COMPONENTS
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, HASH_ANNOTATION, NVIDIA_DRIVER
from gitopsd.providers.nvidia.section import Section

_RELEASE_IN_TEXT = re.compile(r"(?:^|[:.])v?(\d+\.\d+\.\d+)(?:-[\w.-]*)?(?:@|$)")
_OPERAND_NAMES = frozenset(component.name for component in COMPONENTS)


class Operator(NamedTuple):
    namespace: str
    version: str | None
    images: Mapping[str, str]
    """The `*_IMAGE` variables of its environment."""


class Resource(NamedTuple):
    """A ClusterPolicy or NVIDIADriver."""

    body: Json
    written: str
    """When its spec last changed."""

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])


class LiveOperand(NamedTuple):
    body: Json
    """Identity and spec."""
    owner: tuple[str, str] | None
    """Kind and name."""
    hash: str | None
    generation: int
    managers: list[Manager]
    wanted: int
    current: int
    available: int
    observed: bool
    """The counts describe this generation."""


def operator_of(body: Json) -> Operator:
    """A Deployment from Git has not met a schema yet."""
    container = Section(dig(body, "spec", "template", "spec", "containers", 0))
    labels = Section(labels_of(body))
    # An image pinned by digest names no version; Helm's or OLM's label then does.
    image = container["image"].text().rpartition("/")[2]
    texts = (image, labels[VERSION_LABEL].text(), labels["olm.owner"].text())
    version = next((f"v{m[1]}" for text in texts if (m := _RELEASE_IN_TEXT.search(text))), None)
    env = {entry["name"].text(): entry["value"].text() for entry in container["env"].items()}
    images = {name: value for name, value in env.items() if name.endswith("_IMAGE")}
    return Operator(body["metadata"].get("namespace", ""), version, images)


def _resource(body: Json) -> Resource:
    metadata = body["metadata"]
    kept = ("name", "uid", "labels", "annotations", "creationTimestamp")
    writes = metadata.get("managedFields") or ()
    times = [write.get("time", "") for write in writes if dig(write, "fieldsV1", "f:spec")]
    return Resource(
        {
            "apiVersion": body["apiVersion"],
            "kind": body["kind"],
            "metadata": {key: metadata[key] for key in kept if key in metadata},
            "spec": body.get("spec", {}),
            "status": {"namespace": dig(body, "status", "namespace", default="")},
        },
        max(times, default=""),
    )


def _operand(body: Json) -> LiveOperand | None:
    metadata, status = body["metadata"], body.get("status", {})
    owners = [
        (owner["kind"], owner["name"])
        for owner in metadata.get("ownerReferences", ())
        if owner["apiVersion"].startswith("nvidia.com/")
    ]
    if not owners and metadata["name"] not in _OPERAND_NAMES:
        return None
    identity = {key: metadata[key] for key in ("name", "namespace", "uid")}
    generation = metadata.get("generation", 1)
    return LiveOperand(
        {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": identity, "spec": body["spec"]},
        owners[0] if owners else None,
        annotations_of(body).get(HASH_ANNOTATION),
        generation,
        [manager for manager in managers(body) if not manager.subresource],
        status.get("desiredNumberScheduled", 0),
        status.get("updatedNumberScheduled", 0),
        status.get("numberAvailable", 0),
        status.get("observedGeneration", 0) >= generation,
    )


def _openshift_version(body: Json) -> str | None:
    history = dig(body, "status", "history", default=())
    versions = (entry["version"] for entry in history if entry.get("state") == "Completed")
    return next((".".join(version.split(".")[:2]) for version in versions), None)


def _toolkit_images(body: Json) -> dict[str, str]:
    tags = dig(body, "spec", "tags", default=())
    return {tag["name"]: dig(tag, "from", "name", default="") for tag in tags}


def namespace_of(body: Json) -> str:
    return str(body["metadata"]["namespace"])


# The chart and OLM both give the Deployment this name, but not the same labels.
OPERATORS = Query(DEPLOYMENT, operator_of, fields="metadata.name=gpu-operator")
POLICIES = Query(CLUSTER_POLICY, _resource)
POOLS = Query(NVIDIA_DRIVER, _resource)
# A policy can overwrite every label of its DaemonSets, so none selects them.
OPERANDS = Query(DAEMON_SET, _operand)
OPENSHIFT = Query(Kind("config.openshift.io", "ClusterVersion"), _openshift_version)
DRIVER_TOOLKIT = Query(
    Kind("image.openshift.io", "ImageStream"),
    _toolkit_images,
    namespace="openshift",
    fields="metadata.name=driver-toolkit",
)
