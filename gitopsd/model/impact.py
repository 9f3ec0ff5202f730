"""What a change does to the GPUs."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import Field

from gitopsd.model.findings import Location
from gitopsd.model.record import Record
from gitopsd.model.rollout.state import RolloutPlan, joined

Effect = Literal[
    "cordon", "evict-gpu-pods", "restart-driver", "reboot", "remove-driver", "withdraw-gpus"
]


class DaemonSets(Record):
    created: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    rolled: tuple[str, ...] = ()


class NodeImpact(Record):
    name: str
    effects: tuple[Effect, ...]


class LostPod(Record):
    namespace: str
    name: str
    node: str
    gpus: int
    owner: str = ""
    """The workload that made it, as KIND/NAME."""
    created: datetime | None = None


class NotAssessed(Record):
    """A change that reaches GPU software, and whose effect could not be worked out."""

    reason: str
    """Why not, as a clause. It is also one of the impact's `reasons`."""
    hint: str = ""
    """What would let it be assessed."""
    file: str | None = None
    line: int | None = None


class Impact(Record):
    disruptive: bool = False
    """The change waits for approval, or for a window. So does one that is not assessed."""
    needs_approval: bool = False
    """No window releases it, as when drivers go with no pacing."""
    reasons: tuple[str, ...] = ()
    """Why it is disruptive. Part of a hold's id, so they name no count that moves by itself."""
    notes: tuple[str, ...] = ()
    """What else a reviewer should know."""
    daemon_sets: DaemonSets = DaemonSets.model_construct()
    nodes: tuple[NodeImpact, ...] = ()
    pods: tuple[LostPod, ...] = ()
    at_once: int | None = None
    """How many nodes are hit at a time."""
    not_assessed: tuple[NotAssessed, ...] = ()
    later: tuple[str, ...] = ()
    """Nodes that are not hit now, but will be once they are Ready and schedulable."""
    rollout: RolloutPlan | None = None
    """How `spec.rollout` takes it across the nodes. The jobs that it waits for are not lost."""
    further_reasons: tuple[str, ...] = Field((), exclude=True)
    """Those of `reasons` that the first release did not give. A hold's id leaves them out while
    it has others, so that an upgrade voids no approval."""

    @property
    def known_reasons(self) -> tuple[str, ...]:
        """The reasons that state an effect, without those that say it is unknown."""
        unknown = {gap.reason for gap in self.not_assessed}
        return tuple(reason for reason in self.reasons if reason not in unknown)

    @property
    def disrupts(self) -> bool:
        """It is known to disrupt, not only assumed to for want of an assessment."""
        return self.disruptive and (bool(self.known_reasons) or not self.not_assessed)

    def at(self, where: Location) -> "Impact":
        """Gives a place to whatever is not assessed and has none yet."""
        if not self.not_assessed:
            return self
        place = {"file": where.file or None, "line": where.line or None}
        gaps = (gap if gap.file else gap.model_copy(update=place) for gap in self.not_assessed)
        return self.model_copy(update={"not_assessed": tuple(gaps)})


def not_assessed(reason: str, hint: str, where: Location | None = None) -> Impact:
    """The impact of a change whose effect is unknown. A sync holds it like a disruption."""
    gap = NotAssessed(reason=reason, hint=hint)
    impact = Impact(disruptive=True, reasons=(reason,), not_assessed=(gap,))
    return impact.at(where) if where else impact


def further(impact: Impact) -> Impact:
    """Marks all its reasons as `further_reasons`."""
    return impact.model_copy(update={"further_reasons": impact.reasons})


def combined(impacts: Iterable[Impact]) -> Impact:
    parts = list(impacts)
    effects: dict[str, dict[Effect, None]] = defaultdict(dict)
    for part in parts:
        for node in part.nodes:
            effects[node.name].update(dict.fromkeys(node.effects))
    pods = {(pod.namespace, pod.name): pod for part in parts for pod in part.pods}
    # Parts that hit the same nodes describe one rollout; others run side by side.
    paces = {
        None if part.rollout else frozenset(node.name for node in part.nodes): part.at_once or 0
        for part in parts
    }
    at_once = sum(paces.values())
    reasons = tuple(dict.fromkeys(reason for part in parts for reason in part.reasons))
    first = {each for part in parts for each in part.reasons if each not in part.further_reasons}
    return Impact(
        disruptive=any(part.disruptive for part in parts),
        needs_approval=any(part.needs_approval for part in parts),
        reasons=reasons,
        further_reasons=tuple(reason for reason in reasons if reason not in first),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        daemon_sets=DaemonSets(
            created=_union(part.daemon_sets.created for part in parts),
            deleted=_union(part.daemon_sets.deleted for part in parts),
            rolled=_union(part.daemon_sets.rolled for part in parts),
        ),
        nodes=tuple(
            NodeImpact(name=name, effects=tuple(effects[name])) for name in sorted(effects)
        ),
        pods=tuple(pods[key] for key in sorted(pods)),
        at_once=min(at_once, len(effects) or at_once) or None,
        not_assessed=tuple(dict.fromkeys(gap for part in parts for gap in part.not_assessed)),
        rollout=joined(part.rollout for part in parts),
        later=_union(set(part.later) - effects.keys() for part in parts),
    )


def _union(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(sorted({name for group in groups for name in group}))
