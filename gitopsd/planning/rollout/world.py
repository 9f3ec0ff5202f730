"""What one step of a rollout is decided on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from gitopsd.model.objects import ObjectId
from gitopsd.model.rollout.drivers import Driver


class Check(NamedTuple):
    """A check's Job."""

    id: ObjectId
    node: str
    attempt: int
    result: Literal["running", "passed", "failed"]
    detail: str = ""


@dataclass(frozen=True)
class World:
    """The cluster and the Sync at one moment."""

    drivers: Mapping[str, Driver]
    """By the node's name."""
    now: datetime
    checks: tuple[Check, ...] = ()
    window_open: bool = True
    halt: str = ""
    """Why no node may start, for a reason that lies with the Sync."""
    attended: bool = True
    """A controller will take the following steps. A command alone starts nothing."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    """By node: why the API server refused the last write, such as an eviction."""
