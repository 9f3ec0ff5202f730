"""Nodes and the pods that hold devices, reduced to what impact and health use."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    os: str = ""
    os_version: str = ""
    kernel: str = ""
    ostree: str = ""
    runtime: str = ""
    devices: Mapping[str, int] = field(default_factory=dict)
    """Capacity of extended resources, such as `nvidia.com/gpu`."""
    ready: bool = True
    cordoned: bool = False
    declared: bool = False
    """From a Cluster's facts, where every node is a GPU node."""

    def matches(self, selector: Mapping[str, str]) -> bool:
        return selector.items() <= self.labels.items()


@dataclass(frozen=True, slots=True)
class Pod:
    """Scheduled, not finished, and holding an extended resource or a DRA claim."""

    namespace: str
    name: str
    node: str
    devices: Mapping[str, int]
    claims: tuple[str, ...] = ()
    owner_kind: str = ""
    """Empty for a pod that nothing recreates."""
