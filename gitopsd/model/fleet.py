"""Nodes and the pods that hold devices, reduced to what impact and health use."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gitopsd.model.record import Json


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def is_tolerated_by(self, toleration: Json) -> bool:
        any_value = toleration.get("operator") == "Exists"
        return (
            (toleration.get("effect") or self.effect) == self.effect
            and (toleration.get("key") or self.key) == self.key
            and (any_value or (toleration.get("value") or "") == self.value)
        )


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
    taints: tuple[Taint, ...] = ()

    def matches(self, selector: Mapping[str, str]) -> bool:
        return selector.items() <= self.labels.items()


@dataclass(frozen=True, slots=True)
class Pod:
    """One that has not finished."""

    namespace: str
    name: str
    node: str
    """Empty while it waits to be scheduled."""
    devices: Mapping[str, int]
    claims: tuple[str, ...] = ()
    owner_kind: str = ""
    """Empty for a pod that nothing recreates."""
    owner_name: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    created: str = ""
    """In RFC 3339."""
    terminating: bool = False
    empty_dir: bool = False
    """It has an emptyDir volume, which a drain refuses to lose unless told to."""
    mounts_dri: bool = False
    """It reaches GPUs through /dev/dri, whether or not it asked for one."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Pool(NamedTuple):
    """The nodes that get their driver from one resource."""

    name: str
    domain: str
    """Of the extended resources that its GPUs are offered as."""
    nodes: Sequence[Node]
    driver: str = ""
    """The version that the resource asks for."""
    driver_label: str = ""
    """The node label that tells which version a node has."""


class Budget(NamedTuple):
    """A PodDisruptionBudget."""

    namespace: str
    name: str
    selector: Json
    allowed: int
    """How many of its pods may be evicted now."""

    def covers(self, pod: Pod) -> bool:
        return pod.namespace == self.namespace and selects(self.selector, pod.labels)


def selects(selector: Json, labels: Mapping[str, str]) -> bool:
    """Whether a LabelSelector matches."""
    return (selector.get("matchLabels") or {}).items() <= labels.items() and all(
        _meets(term, labels) for term in selector.get("matchExpressions") or ()
    )


def parse_selector(text: str) -> Json:
    """`a=b,c!=d,e in (f,g),!h` as a LabelSelector. A term that is none of these is left out."""
    terms = []
    for part in re.findall(r"(?:[^,(]|\([^)]*\))+", text):
        match = re.fullmatch(r"(!?)([\w./-]+)\s*(==?|!=|\bin\b|\bnotin\b|$)(.*)", part.strip())
        if match:
            negated, key, sign, values = match.groups()
            operator = {
                "": "DoesNotExist" if negated else "Exists",
                "!=": "NotIn",
                "notin": "NotIn",
            }.get(sign, "In")
            listed = [value.strip() for value in values.strip(" ()").split(",")]
            terms.append({"key": key, "operator": operator, "values": listed})
    return {"matchExpressions": terms}


def _meets(term: Json, labels: Mapping[str, str]) -> bool:
    key, operator = term["key"], term["operator"]
    if operator in ("In", "NotIn"):
        return (labels.get(key) in term["values"]) is (operator == "In")
    return (key in labels) is (operator == "Exists")
