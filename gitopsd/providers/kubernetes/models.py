"""Types that the operators' CRDs borrow from Kubernetes and Prometheus.

In these models a default of None means that the CRD has no default.
"""

from typing import Annotated, Literal

from pydantic import Field

from gitopsd.model.record import Strict
from gitopsd.model.schema.openapi import Keywords

_DECIMAL = r"(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))"
QUANTITY = rf"^{_DECIMAL}(([KMGTPE]i)|[numkMGTPE]|([eE]{_DECIMAL}))?$"
MEANINGS = {QUANTITY: "a quantity such as 500m, 2 or 4Gi"}

ATOMIC_LIST = Keywords({"x-kubernetes-list-type": "atomic"})
ATOMIC_MAP = Keywords({"x-kubernetes-map-type": "atomic"})

Text = str | None
Flag = bool | None
Texts = list[str] | None
TextMap = dict[str, str] | None
Count = Annotated[int, Field(ge=0)]
Int32 = Annotated[int, Keywords({"format": "int32"})]
Int64 = Annotated[int, Keywords({"format": "int64"})]
Quantity = Annotated[int | str, Keywords({"pattern": QUANTITY})]

# fmt: off
RelabelAction = Literal[
    "replace", "Replace", "keep", "Keep", "drop", "Drop", "hashmod", "HashMod",
    "labelmap", "LabelMap", "labeldrop", "LabelDrop", "labelkeep", "LabelKeep",
    "lowercase", "Lowercase", "uppercase", "Uppercase",
    "keepequal", "KeepEqual", "dropequal", "DropEqual",
]
# fmt: on


class Named(Strict):
    name: Text = None


class Resources(Strict):
    limits: dict[str, Quantity] | None = None
    requests: dict[str, Quantity] | None = None


class Toleration(Strict):
    key: Text = None
    operator: Text = None
    value: Text = None
    effect: Text = None
    toleration_seconds: Int64 | None = None


Tolerations = list[Toleration] | None


class Relabeling(Strict):
    action: RelabelAction = "replace"
    source_labels: Texts = None
    separator: Text = None
    regex: Text = None
    modulus: Int64 | None = None
    replacement: Text = None
    target_label: Text = None
