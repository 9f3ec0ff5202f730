"""A node's driver as a provider sees it, in terms that name no vendor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gitopsd.model.fleet import Node, Pod
from gitopsd.model.objects import ObjectId
from gitopsd.model.rollout.state import CORDON_LABEL, HOLD_LABEL

OperatorStep = Literal["unknown", "settled", "asked", "working", "failed"]
"""`asked`: the operator would upgrade the node, and has not begun."""


@dataclass(frozen=True, slots=True)
class Edit:
    """A change of a Node's metadata. None removes a key."""

    labels: Mapping[str, str | None] = field(default_factory=dict)
    annotations: Mapping[str, str | None] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.labels or self.annotations)

    def __or__(self, other: "Edit") -> "Edit":
        return Edit({**self.labels, **other.labels}, {**self.annotations, **other.annotations})

    def undone(self) -> "Edit":
        return Edit(dict.fromkeys(self.labels), dict.fromkeys(self.annotations))


@dataclass(frozen=True, slots=True)
class Levers:
    """The edits of a Node that steer its operator."""

    start: Edit = Edit()
    """Has the operator upgrade a cordoned, idle node."""
    hold: Edit = Edit()
    """Keeps the operator off the node. Empty where it never starts by itself."""
    keep_cordon: Edit = Edit()
    """Keeps the operator from uncordoning the node when it is done."""
    forget: Edit = Edit()
    """Has the operator judge anew a node that it has queued, and would drain for nothing."""


class GpuPod(NamedTuple):
    pod: Pod
    gpus: int


@dataclass(frozen=True, slots=True)
class Driver:
    """One GPU node, with its work and the state of its driver."""

    node: Node
    model: str = ""
    gpus: int = 0
    pods: Sequence[GpuPod] = ()
    scope: str = ""
    """The resource that asks for the driver. Empty: none does."""
    goal: str = ""
    """Stands for the driver that the operator wants there now."""
    running: str = ""
    """Likewise for the one that it has. Empty: none."""
    ready: bool = False
    step: OperatorStep = "unknown"
    held: bool = False
    """The operator leaves the node alone."""
    detail: str = ""
    """The operator's word for its step, and what ails the driver."""
    stuck_pod: ObjectId | None = None
    """An outdated driver pod that the operator will not replace by itself."""
    namespace: str = ""
    """The operator's, where a check runs."""
    levers: Levers = Levers()

    @property
    def has_goal(self) -> bool:
        return self.running == self.goal != ""

    @property
    def in_hand(self) -> bool:
        """The operator has begun with it, and no hold stops that."""
        return self.step in ("working", "failed")

    @property
    def is_current(self) -> bool:
        """It may still be queued for an upgrade, as after a revert or a reboot."""
        return self.has_goal and self.ready and not self.in_hand

    @property
    def is_outdated(self) -> bool:
        differs = bool(self.running) and not self.has_goal and self.step != "unknown"
        return differs or self.step == "failed"

    @property
    def awaits_start(self) -> bool:
        return self.held and self.is_outdated and not self.in_hand

    @property
    def closed_by_us(self) -> bool:
        return CORDON_LABEL in self.node.labels

    @property
    def held_by_us(self) -> bool:
        return HOLD_LABEL in self.node.labels

    @property
    def held_by_others(self) -> bool:
        return self.held and bool(self.levers.hold) and not self.held_by_us
