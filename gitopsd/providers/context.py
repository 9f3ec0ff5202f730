"""What a provider may know beside the intent: the live cluster, or the facts that stand in."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from sys import intern
from typing import NamedTuple, TypeVar

from gitopsd.model.charts import ChartRelease
from gitopsd.model.fields.paths import dig
from gitopsd.model.fleet import Budget, Node, Pod, Taint
from gitopsd.model.impact import LostPod
from gitopsd.model.live import Live, Query
from gitopsd.model.objects import NODE, POD, Kind, labels_of
from gitopsd.model.record import Json
from gitopsd.model.rollout.settings import Steering
from gitopsd.model.settings import Facts, NodeFact

T = TypeVar("T")

RESOURCE_CLAIM = Kind("resource.k8s.io", "ResourceClaim")
DISRUPTION_BUDGET = Kind("policy", "PodDisruptionBudget")
_OS_RELEASE = "feature.node.kubernetes.io/system-os_release."
_COUNT = re.compile(r"(\d+)(k?)")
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
    workloads: Callable[[], Mapping[str, Sequence[str]]] = dict
    """Gives the workloads in Git that ask for each extended resource."""
    follows_apps: bool = False
    """The objects include all that their Flux Kustomizations and ApplicationSets apply."""
    fleet: Sequence[Node] | None = None
    """Stands in for `nodes`, once Git's labels are laid over them."""
    rollout: Steering | None = None
    """Set where driver upgrades are rolled out node by node."""
    charts: Callable[[ChartRelease], Sequence[Json]] | None = None
    """Renders the real chart of an operator's release. Empty where that cannot be had."""

    def select(self, query: Query[T]) -> Sequence[T]:
        """Empty offline."""
        return self.live.select(query) if self.live else ()

    @cached_property
    def nodes(self) -> Sequence[Node]:
        """By name. The cluster's own, GPU or not; the declared ones where it has none."""
        if self.fleet is not None:
            return self.fleet
        nodes = self.select(NODES) or [_declared(node) for node in self.facts.nodes]
        return sorted(nodes, key=lambda node: node.name)

    def pods_on(self, nodes: Sequence[Node]) -> list[Pod]:
        """Those that use a device, by namespace and name."""
        by_node = self._pods_by_node if nodes else {}
        pods = (pod for node in nodes if node.name for pod in by_node.get(node.name, ()))
        return sorted(pods, key=lambda pod: (pod.namespace, pod.name))

    def gpu_pods(
        self,
        nodes: Sequence[Node],
        domain: str,
        is_gpu: Callable[[str, Node], bool] = lambda resource, node: True,
    ) -> tuple[LostPod, ...]:
        """Pods on these nodes that hold a vendor's GPUs (`nvidia.com`), by DRA or not.

        `is_gpu` tells the vendor's GPUs from its other devices, such as network cards.
        """
        by_name = {node.name: node for node in nodes}
        lost = []
        for pod in self.pods_on(nodes):
            gpus = self.claimed_gpus(pod, domain) + sum(
                count
                for name, count in pod.devices.items()
                if name.startswith(f"{domain}/") and is_gpu(name, by_name[pod.node])
            )
            if gpus:
                lost.append(as_lost(pod, gpus))
        return tuple(lost)

    def claimed_gpus(self, pod: Pod, domain: str) -> int:
        claims = (self._claims.get((pod.namespace, name), ()) for name in pod.claims)
        return sum(drivers.count(f"gpu.{domain}") for drivers in claims)

    @cached_property
    def _pods_by_node(self) -> Mapping[str, Sequence[Pod]]:
        pods: dict[str, list[Pod]] = {}
        for pod in self.select(PODS):
            pods.setdefault(pod.node, []).append(pod)
        return pods

    @cached_property
    def _claims(self) -> Mapping[tuple[str, str], tuple[str, ...]]:
        return {(claim.namespace, claim.name): claim.drivers for claim in self.select(CLAIMS)}


def as_lost(pod: Pod, gpus: int) -> LostPod:
    return LostPod(
        namespace=pod.namespace,
        name=pod.name,
        node=pod.node,
        gpus=gpus,
        owner=f"{pod.owner_kind}/{pod.owner_name}" if pod.owner_kind else "",
        created=datetime.fromisoformat(pod.created) if pod.created else None,
    )


def _declared(node: NodeFact) -> Node:
    return Node(
        node.name, node.labels, node.os, node.os_version, node.kernel, node.ostree, declared=True
    )


def _devices(resources: Json) -> dict[str, int]:
    return {
        intern(name): int(count[1]) * (1000 if count[2] else 1)
        for name, quantity in resources.items()
        if "/" in name and (count := _COUNT.fullmatch(str(quantity)))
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
        taints=taints_of(body),
    )


def taints_of(node: Json) -> tuple[Taint, ...]:
    given = dig(node, "spec", "taints")
    taints = (
        Taint(*(intern(str(dig(taint, part, default=""))) for part in Taint._fields))
        for taint in (given if isinstance(given, list) else ())
    )
    return tuple(sorted(taints))


def _any_pod(body: Json) -> Pod | None:
    spec, metadata = body["spec"], body["metadata"]
    if dig(body, "status", "phase") in ("Succeeded", "Failed"):
        return None
    owners = (owner for owner in metadata.get("ownerReferences", ()) if owner.get("controller"))
    owner = next(owners, {"kind": "", "name": ""})
    return Pod(
        namespace=intern(metadata["namespace"]),
        name=metadata["name"],
        node=intern(spec.get("nodeName", "")),
        devices=_shared(tuple(_requested(spec).items())),
        claims=_claim_names(body),
        owner_kind=intern(owner["kind"]),
        owner_name=intern(owner["name"]),
        labels=_shared(tuple((intern(k), intern(v)) for k, v in labels_of(body).items())),
        created=intern(metadata.get("creationTimestamp", "")),
        terminating="deletionTimestamp" in metadata,
        empty_dir=any("emptyDir" in volume for volume in spec.get("volumes", ())),
        mounts_dri=_mounts_dri(spec),
    )


def _pod(body: Json) -> Pod | None:
    spec = body["spec"]
    uses_devices = _requested(spec) or _claim_names(body) or _mounts_dri(spec)
    return _any_pod(body) if uses_devices else None


@lru_cache(maxsize=1024)
def _shared(items: tuple[tuple[str, T], ...]) -> Mapping[str, T]:
    """One map for all the pods of a workload."""
    return dict(items)


def _requested(spec: Json) -> dict[str, int]:
    devices: dict[str, int] = {}
    for container in spec["containers"]:
        for name, count in _devices(dig(container, "resources", "limits", default={})).items():
            devices[name] = devices.get(name, 0) + count
    for container in spec.get("initContainers", ()):
        for name, count in _devices(dig(container, "resources", "limits", default={})).items():
            devices[name] = max(devices.get(name, 0), count)
    return devices


def _claim_names(body: Json) -> tuple[str, ...]:
    claims = (
        *body["spec"].get("resourceClaims", ()),
        *dig(body, "status", "resourceClaimStatuses", default=()),
        dig(body, "status", "extendedResourceClaimStatus", default={}),
    )
    return tuple(dict.fromkeys(filter(None, (claim.get("resourceClaimName") for claim in claims))))


def _mounts_dri(spec: Json) -> bool:
    mounts = (mount for each in spec["containers"] for mount in each.get("volumeMounts", ()))
    return any(mount["mountPath"].startswith("/dev/dri") for mount in mounts)


def _budget(body: Json) -> Budget | None:
    metadata, selector = body["metadata"], dig(body, "spec", "selector")
    allowed = dig(body, "status", "disruptionsAllowed", default=0)
    # An empty selector covers the whole namespace, and a missing one nothing.
    if selector is None:
        return None
    return Budget(metadata["namespace"], metadata["name"], selector, allowed)


def _claim(body: Json) -> Claim:
    results = dig(body, "status", "allocation", "devices", "results", default=())
    drivers = tuple(result["driver"] for result in results)
    return Claim(body["metadata"]["namespace"], body["metadata"]["name"], drivers)


NODES = Query(NODE, _node)
PODS = Query(POD, _pod)
"""Those that hold or ask for an extended resource or a DRA claim, or mount /dev/dri."""
ALL_PODS = Query(POD, _any_pod)
BUDGETS = Query(DISRUPTION_BUDGET, _budget)
CLAIMS = Query(RESOURCE_CLAIM, _claim)
