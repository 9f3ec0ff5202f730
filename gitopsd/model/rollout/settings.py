"""`spec.rollout` of a Cluster document."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from gitopsd.model.clock import parse_duration
from gitopsd.model.findings import Finding
from gitopsd.model.record import Json, Strict
from gitopsd.model.rollout.state import Rollout


def span(text: str) -> timedelta:
    """A duration that may be zero."""
    return timedelta() if re.fullmatch(r"0+[dhms]?", text) else parse_duration(text)


def _span(text: str) -> str:
    span(text)
    return text


def _duration(text: str) -> str:
    parse_duration(text)
    return text


def _batch(value: Any) -> Any:
    is_count = type(value) is int and value > 0
    if not (is_count or (isinstance(value, str) and re.fullmatch(r"(100|[1-9][0-9]?)%", value))):
        raise ValueError(f"{value!r} is neither a count such as 4 nor a share from 1% to 100%")
    return value


def _pod_spec(spec: Json) -> Json:
    containers = spec.get("containers")
    if not (isinstance(containers, list) and containers):
        raise ValueError("a check is a pod's spec, such as {containers: [{name: a, image: b}]}")
    if not all(isinstance(each, dict) and each.get("image") for each in containers):
        raise ValueError("each container of a check needs an image")
    return spec


Span = Annotated[str, AfterValidator(_span)]
Batch = Annotated[Any, AfterValidator(_batch), WithJsonSchema({"type": ["integer", "string"]})]


class Canary(Strict):
    count: Annotated[int, Field(ge=0)] = Field(
        1, description="At least so many, and one of each GPU model and OS. 0: none."
    )
    node_selector: dict[str, str] = Field({}, description="These nodes, in place of a count.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.node_selector and "count" in self.model_fields_set:
            raise ValueError("give a count or a nodeSelector, not both")
        return self


class Jobs(Strict):
    wait: Span = Field("48h", description="How long a closed node waits for its jobs.")
    then: Literal["stop", "evict"] = "stop"


class RolloutSettings(Strict):
    canary: Canary = Field(default_factory=Canary)
    soak: Span = Field("30m", description="How long the canaries stay healthy before the rest.")
    batch: Batch = Field("10%", description="Nodes out of service at once, waiting ones too.")
    jobs: Jobs = Field(default_factory=Jobs)
    check: Annotated[Json, AfterValidator(_pod_spec)] | None = Field(
        None, description="A pod's spec, run as a Job on each upgraded node before it takes work."
    )
    deadline: Annotated[str, AfterValidator(_duration)] = Field(
        "30m", description="For one node's upgrade, and again for its check."
    )
    on_failure: Literal["stop", "rollback"] = "stop"

    def slots(self, nodes: int) -> int:
        """`batch` for a fleet of this size. A share is rounded down, but never to none."""
        if isinstance(self.batch, int):
            return self.batch
        return max(1, nodes * int(self.batch[:-1]) // 100)

    def over(self, earlier: "RolloutSettings | None") -> "RolloutSettings":
        """Each field that a later layer gives replaces the earlier layer's, whole."""
        own = {name: getattr(self, name) for name in self.model_fields_set}
        return earlier.model_copy(update=own) if earlier else self

    def written(self) -> Json:
        return self.model_dump(by_alias=True, exclude_unset=True, exclude_none=True)


class Steering(NamedTuple):
    """What a plan knows of rollouts."""

    settings: RolloutSettings
    under_way: Rollout | None = None
    rejected: tuple[str, ...] = ()
    """The targets of upgrades that were rolled back."""
    forbidden: tuple[Finding, ...] = ()
    """The rights that a rollout needs, and the Sync lacks."""


def steering(settings: RolloutSettings | None, last: Rollout | None = None) -> Steering | None:
    """A rollout keeps its settings to its end, also if a revert takes them out of Git."""
    under_way = last if last and last.unfinished else None
    if settings is None and under_way:
        settings = RolloutSettings.model_validate(under_way.settings)
    return Steering(settings, under_way, last.rejected if last else ()) if settings else None
