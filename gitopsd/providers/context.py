"""What a provider may know beside the intent: the live cluster, or the facts that stand in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from sys import intern
from typing import NamedTuple, TypeVar

from gitopsd.model.fleet import Node, Pod
from gitopsd.model.impact import LostPod
from gitopsd.model.live import Live, Query
from gitopsd.model.objects import NODE, POD, Kind, labels_of
from gitopsd.model.paths import dig
from gitopsd.model.record import Json
from gitopsd.model.settings import Facts, NodeFact

T = TypeVar("T")

RESOURCE_CLAIM = Kind("resource.k8s.io", "ResourceClaim")
_OS_RELEASE = "feature.node.kubernetes.io/system-os_release."
_KERNEL = "feature.node.kubernetes.io/kernel-version.full"


class Claim(NamedTuple):
    namespace: str
    name: str
    drivers: tuple[str, ...]
    """One for each allocated device."""


@dataclass(frozen=True)
class Context:
    """Reads lazily: a check that never asks for pods never has them listed."""

    facts: Facts = field(default_factory=Facts)
    live: Live | None = None

    def select(self, query: Query[T]) -> Sequence[T]:
        """Empty offline."""
        return self.live.select(query) if self.live else ()

    @cached_property
    def nodes(self) -> Sequence[Node]:
        """By name. The cluster's own, GPU or not; the declared ones where it has none."""
        nodes = self.select(NODES) or [_declared(node) for node in self.facts.nodes]
        return sorted(nodes, key=lambda node: node.name)

    def gpu_pods(self, nodes: Sequence[Node], domain: str) -> tuple[LostPod, ...]:
        """Pods on these nodes that hold a vendor's devices (`nvidia.com`), by DRA or not."""
        names = {node.name for node in nodes}
        pods = [pod for pod in self.select(PODS) if pod.node in names] if names else []
        claims = self.select(CLAIMS) if any(pod.claims for pod in pods) else ()
        claimed = {claim[:2]: claim.drivers.count(f"gpu.{domain}") for claim in claims}
        lost = []
        for pod in sorted(pods, key=lambda pod: (pod.namespace, pod.name)):
            gpus = sum(n for name, n in pod.devices.items() if name.startswith(f"{domain}/"))
            gpus += sum(claimed.get((pod.namespace, claim), 0) for claim in pod.claims)
            if gpus:
                lost.append(
                    LostPod(namespace=pod.namespace, name=pod.name, node=pod.node, gpus=gpus)
                )
        return tuple(lost)


def _declared(node: NodeFact) -> Node:
    return Node(
        node.name, node.labels, node.os, node.os_version, node.kernel, node.ostree, declared=True
    )


def _devices(resources: Json) -> dict[str, int]:
    counts = {name: re.fullmatch(r"(\d+)(k?)", str(n)) for name, n in resources.items()}
    return {
        intern(name): int(count[1]) * (1000 if count[2] else 1)
        for name, count in counts.items()
        if count and "/" in name
    }


def _node(body: Json) -> Node:
    # Nodes of one fleet carry nearly the same labels.
    labels = {intern(key): intern(value) for key, value in labels_of(body).items()}
    info = dig(body, "status", "nodeInfo", default={})
    conditions = dig(body, "status", "conditions", default=())
    return Node(
        name=body["metadata"]["name"],
        labels=labels,
        os=labels.get(f"{_OS_RELEASE}ID", ""),
        os_version=labels.get(f"{_OS_RELEASE}VERSION_ID", ""),
        kernel=labels.get(_KERNEL) or info.get("kernelVersion", ""),
        ostree=labels.get(f"{_OS_RELEASE}OSTREE_VERSION", ""),
        runtime=info.get("containerRuntimeVersion", "").partition(":")[0],
        devices=_devices(dig(body, "status", "capacity", default={})),
        ready=all(c["status"] == "True" for c in conditions if c["type"] == "Ready"),
        cordoned=dig(body, "spec", "unschedulable", default=False),
    )


def _pod(body: Json) -> Pod | None:
    spec, metadata = body["spec"], body["metadata"]
    if not spec.get("nodeName") or dig(body, "status", "phase") in ("Succeeded", "Failed"):
        return None
    devices: dict[str, int] = {}
    for container in spec["containers"]:
        for name, count in _devices(dig(container, "resources", "limits", default={})).items():
            devices[name] = devices.get(name, 0) + count
    for container in spec.get("initContainers", ()):
        for name, count in _devices(dig(container, "resources", "limits", default={})).items():
            devices[name] = max(devices.get(name, 0), count)
    claims = dict.fromkeys(
        claim["resourceClaimName"]
        for claim in (
            *spec.get("resourceClaims", ()),
            *dig(body, "status", "resourceClaimStatuses", default=()),
            dig(body, "status", "extendedResourceClaimStatus", default={}),
        )
        if claim.get("resourceClaimName")
    )
    if not devices and not claims:
        return None
    owners = [owner for owner in metadata.get("ownerReferences", ()) if owner.get("controller")]
    return Pod(
        intern(metadata["namespace"]),
        metadata["name"],
        intern(spec["nodeName"]),
        devices,
        tuple(claims),
        owners[0]["kind"] if owners else "",
    )


def _claim(body: Json) -> Claim:
    results = dig(body, "status", "allocation", "devices", "results", default=())
    drivers = tuple(result["driver"] for result in results)
    return Claim(body["metadata"]["namespace"], body["metadata"]["name"], drivers)


NODES = Query(NODE, _node)
PODS = Query(POD, _pod)
CLAIMS = Query(RESOURCE_CLAIM, _claim)
