"""Whether what was applied works."""

from collections.abc import Iterable
from typing import Literal

from gitopsd.model.objects import ObjectRef
from gitopsd.model.record import Record

HealthState = Literal["healthy", "unknown", "progressing", "failed"]
_BEST_TO_WORST: tuple[HealthState, ...] = ("healthy", "unknown", "progressing", "failed")


class NodeProgress(Record):
    name: str
    state: Literal["done", "waiting", "working", "stuck"]
    detail: str = ""
    """The operator's own word for it."""


class Remedy(Record):
    purpose: str
    command: str


class Health(Record):
    state: HealthState
    message: str = ""
    nodes: tuple[NodeProgress, ...] = ()
    """A driver rollout, node by node."""
    remedies: tuple[Remedy, ...] = ()

    def remarking(self, remark: str) -> "Health":
        """With more to say, whatever its state."""
        message = "; ".join(filter(None, (self.message, remark)))
        return self.model_copy(update={"message": message}) if remark else self


class ObjectHealth(Health):
    object: ObjectRef


HEALTHY = Health.model_construct(state="healthy")


def worst(states: Iterable[HealthState]) -> HealthState:
    return max(states, key=_BEST_TO_WORST.index, default="healthy")
