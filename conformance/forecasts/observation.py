"""What an edit did, from the cluster before it, the cluster after it and the watches between."""

import re
from dataclasses import dataclass
from typing import Literal

from conformance.gpu_operator import NAMESPACE
from conformance.pods import (
    DRIVER,
    HOST_DRIVERS,
    LAYOUT,
    SHARING,
    UPGRADE_STATE,
    container,
    gpus,
    label,
    name_of,
    offered,
    owner_kind,
    runs,
)
from conformance.rig import Rig
from conformance.witness import Seen
from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json
from gitopsd.sandbox.pod_status import state_of

Condition = Literal["sound", "outdated", "unready", "driver-failed"]
_TOOLKIT = "nvidia-container-toolkit-ctr"
_FAULTS = ("CrashLoopBackOff", "ImagePullBackOff", "InvalidImageName")


class Snapshot:
    def __init__(self, rig: Rig) -> None:
        with rig.watcher.lock:
            self.nodes = {name_of(node): node for node in rig.watcher.all("Node")}
            self.pods = rig.watcher.all("Pod")
            sets = rig.watcher.all("DaemonSet")
        self.daemon_sets = {each["metadata"]["name"]: each for each in sets}

    def nodes_with(self, *containers: str) -> set[str]:
        pods = (pod for pod in self.pods if any(container(pod, name) for name in containers))
        return {pod["spec"].get("nodeName", "") for pod in pods}

    def gpu_pods(self, nodes: set[str]) -> set[str]:
        here = (pod for pod in self.pods if pod["spec"].get("nodeName") in nodes)
        return {name_of(pod) for pod in here if gpus(pod) and runs(pod)}

    @property
    def cordoned(self) -> set[str]:
        return {name for name, node in self.nodes.items() if node["spec"].get("unschedulable")}

    def in_state(self, *states: str) -> set[str]:
        return {name for name, node in self.nodes.items() if label(node, UPGRADE_STATE) in states}

    def operands(self) -> list[Json]:
        inside = (pod for pod in self.pods if pod["metadata"]["namespace"] == NAMESPACE)
        return [pod for pod in inside if owner_kind(pod) != "ReplicaSet"]

    def condition(self, resources: list[Json]) -> Condition:
        """`resources` are the ClusterPolicy and the NVIDIADrivers."""
        drivers = (pod for pod in self.pods if container(pod, DRIVER))
        if self.in_state("upgrade-failed") or any(state_of(pod) in _FAULTS for pod in drivers):
            return "driver-failed"
        counts = [each["status"] for each in self.daemon_sets.values()]
        halted = any(
            (each["type"], each["status"]) == ("Error", "True") and "Fail" in each["reason"]
            for resource in resources
            for each in dig(resource, "status", "conditions", default=())
        )
        if halted or any(n["numberReady"] < n["desiredNumberScheduled"] for n in counts):
            return "unready"
        behind = any(
            n.get("updatedNumberScheduled", 0) < n["desiredNumberScheduled"] for n in counts
        )
        if behind or self.nodes.keys() - self.in_state("", "upgrade-done"):
            return "outdated"
        ready = all(
            dig(resource, "status", "state") in ("ready", "disabled") for resource in resources
        )
        return "sound" if ready else "unready"


@dataclass(frozen=True)
class Effects:
    """What a plan foretells, and what is then seen, in the same terms."""

    created: set[str]
    deleted: set[str]
    rolled: set[str]
    cordoned: set[str]
    driver_stopped: set[str]
    gpus_withdrawn: set[str]
    """Nodes that offered a resource which they no longer do, or can no longer serve."""
    pods_lost: set[str]


def observed(before: Snapshot, after: Snapshot, seen: Seen) -> Effects:
    old, new = before.daemon_sets, after.daemon_sets
    kept = {name for name in old.keys() & new.keys() if _uid(old[name]) == _uid(new[name])}
    driverless = before.nodes_with(DRIVER) - after.nodes_with(DRIVER)
    # The vGPU and VFIO managers unbind the GPUs whenever they stop.
    remaining = {_uid(pod) for pod in after.pods}
    unbound = {
        pod["spec"].get("nodeName", "")
        for pod in before.pods
        if _uid(pod) not in remaining and any(container(pod, name) for name in HOST_DRIVERS)
    }
    unserved = unbound | (before.nodes_with(_TOOLKIT) - after.nodes_with(_TOOLKIT))
    withdrawn = unbound | {
        name for name in before.nodes if _setup(before, name) != _setup(after, name)
    }
    withdrawn |= {
        name
        for name, node in before.nodes.items()
        if offered(node).keys() - (() if name in unserved else offered(after.nodes[name]).keys())
    }
    return Effects(
        created={_stable_name(new[name]) for name in new.keys() - kept},
        deleted=old.keys() - kept,
        rolled={name for name in kept if _revision(old[name]) != _revision(new[name])},
        cordoned=seen.cordoned,
        driver_stopped=seen.driver_stopped | unbound,
        gpus_withdrawn=withdrawn,
        pods_lost=seen.lost | seen.driver_changed_under | before.gpu_pods(driverless | unbound),
    )


def _setup(snapshot: Snapshot, node: str) -> list[object]:
    """A change of the MIG layout or the MPS daemon takes the GPUs from the pods that have them."""
    return [dig(snapshot.nodes[node], "metadata", "annotations", key) for key in (LAYOUT, SHARING)]


def _uid(body: Json) -> str:
    return str(body["metadata"]["uid"])


def _revision(daemon_set: Json) -> str:
    """The API server counts the changes of a template, so one that was undone shows too."""
    return str(daemon_set["metadata"]["annotations"]["deprecated.daemonset.template.generation"])


def _stable_name(daemon_set: Json) -> str:
    return without_hash(daemon_set["metadata"]["name"])


def without_hash(name: str) -> str:
    """A pool's DaemonSet ends in a hash of a UID, which does not exist when it is planned."""
    pooled = re.match(r"nvidia-(gpu-driver|vgpu-driver|vgpu-manager)-ubuntu[\d.]+", name)
    return pooled[0] if pooled else name
