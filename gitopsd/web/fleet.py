"""The fleet as tiles, one for each GPU node, showing what a change does to it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from gitopsd.model.fleet import Node, Pool
from gitopsd.model.impact import Effect, Impact, LostPod
from gitopsd.model.live import Unreadable
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.registry import PROVIDERS
from gitopsd.report import words

STATES = {
    "loses": "losing GPU pods",
    "hit": "affected",
    "later": "affected once schedulable",
    "spared": "not affected",
    "stuck": "stuck",
    "working": "upgrading",
    "unready": "not ready",
    "cordoned": "cordoned",
    "waiting": "waiting to upgrade",
    "running": "busy",
    "free": "idle",
}
"""The worst first. The first four are what a change does to a node; the rest, how it is now."""
_NO_POOL = Pool("Other nodes", "", ())
_ORDER = list(STATES)


@dataclass(frozen=True)
class Tile:
    node: Node
    effects: Sequence[Effect] = ()
    pods: Sequence[LostPod] = ()
    """Those that the change stops."""
    later: bool = False
    pool: Pool = field(default=_NO_POOL, repr=False)

    @property
    def fate(self) -> str:
        if self.pods or self.effects:
            return "loses" if self.pods else "hit"
        return "later" if self.later else "spared"

    @property
    def lost_gpus(self) -> int:
        return sum(pod.gpus for pod in self.pods)

    @property
    def gpus(self) -> int:
        return max(_gpus(self.node), self.lost_gpus)

    @property
    def driver(self) -> str:
        reported = self.node.labels.get(self.pool.driver_label)
        return reported or (self.pool.driver and f"{self.pool.driver} (wanted)") or "unknown"


@dataclass(frozen=True)
class Row:
    """A node on the Fleet page."""

    tile: Tile
    state: str
    jobs: Sequence[LostPod]

    @property
    def text(self) -> str:
        """What a search looks through."""
        tile = self.tile
        jobs = (f"{job.namespace}/{job.name} {job.owner}" for job in self.jobs)
        return " ".join((tile.node.name, tile.pool.name, STATES[self.state], tile.driver, *jobs))

    def to_json(self) -> Json:
        tile = self.tile
        return {
            "name": tile.node.name,
            "pool": tile.pool.name,
            "state": self.state,
            "driver": tile.driver,
            "gpus": tile.gpus,
            "effects": list(tile.effects),
            "jobs": [{**job.to_json(), "stops": job in tile.pods} for job in self.jobs],
        }


class Fleet(NamedTuple):
    nodes: Sequence[Node] = ()
    pools: Sequence[Pool] = ()
    jobs: Sequence[LostPod] | None = None


def read(context: Context, *, with_jobs: bool) -> Fleet:
    """As much as the visitor may read."""
    found = Fleet()
    with suppress(Unreadable):
        found = Fleet(context.nodes)
        pools = [pool for provider in PROVIDERS for pool in provider.pools(context) if pool.nodes]
        found = Fleet(context.nodes, pools)
        if with_jobs:
            each = (
                context.gpu_pods(p.nodes, p.domain, lambda name, _: _is_gpu(name)) for p in pools
            )
            found = Fleet(context.nodes, pools, list(chain.from_iterable(each)))
    return found


def tiles(impact: Impact, nodes: Sequence[Node], pools: Sequence[Pool] = ()) -> list[Tile]:
    """The worst hit first, each group in the order in which people number nodes."""
    effects = {node.name: node.effects for node in impact.nodes}
    pods, later = _by_node(impact.pods), set(impact.later)
    pool_of = {node.name: pool for pool in pools for node in pool.nodes}
    shown = {name: Node(name) for name in (*effects, *pods, *later, *pool_of)}
    shown |= {node.name: node for node in nodes if node.name in shown or _gpus(node)}
    drawn = [
        Tile(node, effects.get(name, ()), pods[name], name in later, pool_of.get(name, _NO_POOL))
        for name, node in shown.items()
    ]
    return sorted(drawn, key=lambda tile: (_ORDER.index(tile.fate), words.natural(tile.node.name)))


def rows(
    drawn: Iterable[Tile], jobs: Iterable[LostPod], progress: Mapping[str, str] | None
) -> list[Row]:
    """By pool, state and name. Without a rollout's `progress`, a node's state is its fate."""
    running = _by_node(jobs)
    found = []
    for tile in drawn:
        stopping = {(pod.namespace, pod.name) for pod in tile.pods}
        staying = [j for j in running[tile.node.name] if (j.namespace, j.name) not in stopping]
        state = tile.fate if progress is None else _state(tile.node, bool(staying), progress)
        found.append(Row(tile, state, [*tile.pods, *staying]))
    return sorted(
        found,
        key=lambda row: (
            words.natural(row.tile.pool.name),
            _ORDER.index(row.state),
            words.natural(row.tile.node.name),
        ),
    )


def grouped(listed: Iterable[Row]) -> dict[str, dict[str, list[Row]]]:
    """By pool, then by state, in the order given."""
    groups: dict[str, dict[str, list[Row]]] = {}
    for row in listed:
        groups.setdefault(row.tile.pool.name, {}).setdefault(row.state, []).append(row)
    return groups


def _state(node: Node, busy: bool, progress: Mapping[str, str]) -> str:
    true = {
        progress.get(node.name, ""): True,
        "unready": not node.ready,
        "cordoned": node.cordoned,
        "running": busy,
    }
    return next((state for state in STATES if true.get(state)), "free")


def _by_node(pods: Iterable[LostPod]) -> defaultdict[str, list[LostPod]]:
    by_node = defaultdict(list)
    for pod in pods:
        by_node[pod.node].append(pod)
    return by_node


def _gpus(node: Node) -> int:
    return sum(number for name, number in node.devices.items() if _is_gpu(name))


def _is_gpu(resource: str) -> bool:
    return "gpu" in resource or "/mig-" in resource
