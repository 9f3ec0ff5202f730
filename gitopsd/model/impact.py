"""What a change does to the GPUs."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from gitopsd.model.record import Record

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


class Impact(Record):
    disruptive: bool = False
    """The change waits for approval, or for a window."""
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


def combined(impacts: Iterable[Impact]) -> Impact:
    parts = list(impacts)
    effects: dict[str, dict[Effect, None]] = defaultdict(dict)
    for part in parts:
        for node in part.nodes:
            effects[node.name].update(dict.fromkeys(node.effects))
    pods = {(pod.namespace, pod.name): pod for part in parts for pod in part.pods}
    # Parts that hit the same nodes describe one rollout; others run side by side.
    paces = {frozenset(node.name for node in part.nodes): part.at_once or 0 for part in parts}
    at_once = sum(paces.values())
    return Impact(
        disruptive=any(part.disruptive for part in parts),
        needs_approval=any(part.needs_approval for part in parts),
        reasons=tuple(dict.fromkeys(reason for part in parts for reason in part.reasons)),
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
    )


def _union(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(sorted({name for group in groups for name in group}))
