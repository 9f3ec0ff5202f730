"""What a Sync's status holds of a rollout, and what a plan says of one."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import Field

from gitopsd.model.objects import ObjectRef
from gitopsd.model.record import Json, Record

Phase = Literal["canary", "soaking", "rolling", "paused", "failed", "rolled-back", "done"]
NodeState = Literal["pending", "waiting", "upgrading", "checking", "done", "failed", "skipped"]
RolloutAction = Literal[
    "rollout-pause", "rollout-resume", "rollout-abort", "rollout-skip", "rollout-evict"
]

CLOSED: tuple[NodeState, ...] = ("waiting", "upgrading", "checking", "failed")
"""The states in which a node takes no work."""
CORDON_LABEL = "gitopsd.io/rollout-cordon"
"""On a Node while the cordon is the rollout's. Both are set, and removed, in one write."""
HOLD_LABEL = "gitopsd.io/rollout-hold"
"""Likewise beside the label that keeps the operator off the Node."""
CHECK_LABEL = "gitopsd.io/rollout-check"
"""On a check's Job and pod, with the Sync's UID."""
FINALIZER = "gitopsd.io/rollout"


class Upgrade(Record):
    """A driver change that an operator carries out node by node."""

    scope: str = Field(description="The resource that asks for the driver.")
    name: str = Field("", description="Tells apart the drivers of one scope.")
    cause: str = ""
    source: str = Field("", description="A digest of the driver's settings before.")
    target: str = Field("", description="Likewise after.")
    taken: str = Field("", description="Likewise, what the operator had when this was written.")
    domain: str = Field("", description="Of the vendor's extended resources.")
    nodes: tuple[str, ...] = Field((), exclude=True)


def is_reversible(upgrades: Iterable[Upgrade]) -> bool:
    """Not where a change only lets an earlier one through: Git then has no old driver to name."""
    return all(each.source not in ("", each.target) for each in upgrades)


class RolloutPlan(Record):
    """How a change would be rolled out, by the jobs that run now."""

    upgrades: tuple[Upgrade, ...] = ()
    order: tuple[str, ...] = ()
    canaries: tuple[str, ...] = ()
    batch: int | None = None
    waiting_for: tuple[str, ...] = Field((), description="Jobs' pods, as namespace/name.")
    job_count: int = Field(0, description="A job can have several pods.")
    moved: tuple[str, ...] = Field((), description="Pods that never end, and are evicted.")
    moved_count: int = Field(0, description="A stored plan has only the start of each list.")
    notes: tuple[str, ...] = ()

    def cut(self, most: int) -> "RolloutPlan":
        lists = ("order", "canaries", "waiting_for", "moved")
        return self.model_copy(update={name: getattr(self, name)[:most] for name in lists})


def joined(plans: Iterable[RolloutPlan | None]) -> RolloutPlan | None:
    """The parts of one change share one rollout, which each of them describes in full."""
    parts = [plan for plan in plans if plan]
    upgrades = tuple(dict.fromkeys(upgrade for plan in parts for upgrade in plan.upgrades))
    return parts[0].model_copy(update={"upgrades": upgrades}) if parts else None


class NodeView(Record):
    name: str
    state: NodeState = "pending"
    waiting_for: tuple[str, ...] = Field((), description="Pods, as namespace/name.")
    detail: str = ""
    canary: bool = False
    since: datetime | None = None


class NodeRecord(NodeView):
    suspect: bool = Field(False, description="An earlier attempt left its driver in doubt.")
    evict: bool = Field(False, description="A person asked for its jobs to be evicted.")
    exempt: bool = Field(False, description="A person's own label keeps the operator off it.")


class Earlier(Record):
    """Where a rollback takes an object."""

    object: ObjectRef
    commit: str
    folder: str = ""
    digest: str = Field("", description="Of what that commit wants of it.")


class RolloutView(Record):
    """What people are shown of a rollout."""

    phase: Phase = "canary"
    change: str = ""
    commit: str = ""
    message: str = ""
    failure: str = Field("", description="The cause, from a failure until the next attempt.")
    undone: str = Field("", description="The failure that an automatic rollback answers.")
    advice: tuple[str, ...] = Field((), description="What is left on the nodes, and how to go on.")
    started: datetime
    ended: datetime | None = None
    nodes: tuple[NodeView, ...] = ()


class Rollout(RolloutView):
    """All that the next step depends on, besides the cluster."""

    nodes: tuple[NodeRecord, ...] = ()
    settings: Json = Field(default_factory=dict, description="The Cluster's spec.rollout.")
    stage: Literal["canary", "soaking", "rolling", "closing"] = "canary"
    since: datetime | None = Field(None, description="When the stage began.")
    upgrades: tuple[Upgrade, ...] = ()
    objects: tuple[Earlier, ...] = ()
    holds: tuple[str, ...] = Field((), description="Released, but not yet known to be written.")
    unwritten: tuple[Earlier, ...] = Field((), description="The objects before the last release.")
    origin: tuple[str, ...] = Field((), description="What the operator wanted before it began.")
    goals: tuple[str, ...] = Field((), description="What the operator wants now.")
    superseded: tuple[str, ...] = Field((), description="While wanted, the change is yet to come.")
    returning: bool = Field(False, description="It goes back to the origin.")
    undo: bool = Field(False, description="An automatic rollback is due.")
    rejected: tuple[str, ...] = Field((), description="Targets that no window releases again.")
    windowed: bool = Field(False, description="A window released it, so it runs only in windows.")
    paused: str = Field("", description="Who paused it, and why.")
    aborted: str = Field("", description="Who aborted it, and why.")
    overdue: bool = Field(False, description="Jobs have outlasted jobs.wait.")
    attempt: int = 0
    clean: bool = Field(False, description="It has ended, and nothing of it is left to remove.")

    @property
    def scopes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(upgrade.scope for upgrade in self.upgrades))

    @property
    def unfinished(self) -> bool:
        """It runs, or was aborted with nodes left on either driver."""
        return not self.ended or (bool(self.aborted) and not self.clean)

    def named(self, *states: NodeState) -> list[str]:
        return [node.name for node in self.nodes if node.state in states]

    def is_undone_by(self, upgrades: Iterable[Upgrade]) -> bool:
        """Whether these take every driver back to where this rollout found it."""
        targets = {(each.scope, each.name): each.target for each in (*self.upgrades, *upgrades)}
        return targets == {(each.scope, each.name): each.source for each in self.upgrades}
