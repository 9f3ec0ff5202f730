"""The fleet as tiles, one for each GPU node, showing what a change does to it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Effect, Impact, LostPod

_FATES = ("loses", "hit", "spared")


@dataclass(frozen=True)
class Tile:
    node: Node
    effects: Sequence[Effect]
    pods: Sequence[LostPod]

    @property
    def fate(self) -> str:
        return "loses" if self.pods else "hit" if self.effects else "spared"

    @property
    def lost_gpus(self) -> int:
        return sum(pod.gpus for pod in self.pods)

    @property
    def gpus(self) -> int:
        return max(_gpus(self.node), self.lost_gpus)


def tiles(impact: Impact, nodes: Sequence[Node]) -> list[Tile]:
    """The worst hit first, each group in the order in which people number nodes."""
    effects = {node.name: node.effects for node in impact.nodes}
    pods = defaultdict(list)
    for pod in impact.pods:
        pods[pod.node].append(pod)
    shown = {name: Node(name) for name in (*effects, *pods)}
    shown |= {node.name: node for node in nodes if node.name in shown or _gpus(node)}
    drawn = [Tile(node, effects.get(name, ()), pods[name]) for name, node in shown.items()]
    return sorted(drawn, key=lambda tile: (_FATES.index(tile.fate), _natural(tile.node.name)))


def _gpus(node: Node) -> int:
    return sum(n for name, n in node.devices.items() if "gpu" in name or "/mig-" in name)


def _natural(name: str) -> tuple[str, int, str]:
    return name.rstrip("0123456789"), len(name), name
