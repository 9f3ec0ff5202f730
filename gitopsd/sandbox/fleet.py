"""A simulated fleet: Node and Pod objects as kubelets and the operators would leave them."""

from collections.abc import Mapping
from typing import Literal

from gitopsd.model.record import Json

Vendor = Literal["nvidia", "amd"]
_FEATURE = "feature.node.kubernetes.io/"
_VENDOR_LABELS = {
    "nvidia": {f"{_FEATURE}pci-10de.present": "true", "nvidia.com/gpu.present": "true"},
    "amd": {f"{_FEATURE}amd-gpu": "true"},
}


def gpu_node(
    name: str,
    *,
    vendor: Vendor = "nvidia",
    gpus: int = 8,
    os: str = "ubuntu",
    os_version: str = "22.04",
    kernel: str = "5.15.0-119-generic",
    runtime: str = "containerd://1.7.27",
    labels: Mapping[str, str] | None = None,
    ready: bool = True,
    cordoned: bool = False,
) -> Json:
    """With no GPUs, it is an ordinary node."""
    capacity = {"cpu": "96", "memory": "1Ti", "pods": "110"}
    discovered = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        f"{_FEATURE}system-os_release.ID": os,
        f"{_FEATURE}system-os_release.VERSION_ID": os_version,
        f"{_FEATURE}kernel-version.full": kernel,
    }
    if gpus:
        capacity[f"{vendor}.com/gpu"] = str(gpus)
        discovered |= _VENDOR_LABELS[vendor]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {**discovered, **(labels or {})}},
        "spec": {"unschedulable": cordoned},
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "nodeInfo": {"kernelVersion": kernel, "containerRuntimeVersion": runtime},
        },
    }


def gpu_pod(
    name: str,
    namespace: str,
    node: str,
    *,
    vendor: Vendor = "nvidia",
    gpus: int = 1,
    owner: str = "Job",
    phase: str = "Running",
    labels: Mapping[str, str] | None = None,
    resources: Mapping[str, int] | None = None,
    empty_dir: bool = False,
) -> Json:
    """`owner` is the kind of its controller; empty for a pod that nothing recreates."""
    metadata: Json = {"name": name, "namespace": namespace, "labels": dict(labels or {})}
    if owner:
        api_version = "batch/v1" if owner == "Job" else "apps/v1"
        reference = {"apiVersion": api_version, "kind": owner, "name": name, "uid": name}
        metadata["ownerReferences"] = [{**reference, "controller": True}]
    limits = {f"{vendor}.com/gpu": gpus, **(resources or {})}
    volumes = {"volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}]} if empty_dir else {}
    container = {
        "name": "main",
        "image": "registry.example.com/trainer:1",
        "resources": {"limits": {name: str(count) for name, count in limits.items() if count}},
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"nodeName": node, "containers": [container], **volumes},
        "status": {"phase": phase},
    }


def simulated_fleet(nodes: int, pods: int, namespace: str, vendor: Vendor = "nvidia") -> list[Json]:
    """Nodes, and training jobs of two GPUs each spread evenly over them."""
    names = [f"{vendor}-{index + 1:0{len(str(nodes))}}" for index in range(nodes)]
    jobs = (
        gpu_pod(f"train-{vendor}-{n + 1}", namespace, names[n % nodes], vendor=vendor, gpus=2)
        for n in range(pods)
    )
    return [*(gpu_node(name, vendor=vendor) for name in names), *jobs]
