"""Nodes that leave a DeviceConfig, for another or for none. No upgrade policy paces that."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Effect, Impact, further
from gitopsd.model.objects import ObjectId
from gitopsd.providers.amd.changes.effects import unpaced
from gitopsd.providers.amd.changes.eviction import is_gpu
from gitopsd.providers.amd.changes.offers import WHOLE_GPU
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.labels import can_meet, covers, shown
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.offers import withdrawal

Configs = Mapping[ObjectId, DeviceConfig]


def membership_impacts(
    before: Configs, after: Configs, context: Context
) -> Mapping[ObjectId, list[Impact]]:
    """A move lands on both sides, so that neither is applied without the other."""
    impacts: dict[ObjectId, list[Impact]] = defaultdict(list)
    for id, old in before.items():
        new = after.get(id)
        if new and covers(new.selector, old.selector):
            continue
        held = old.select(context.nodes)
        leaving = [node for node in held if not (new and node.matches(new.selector))]
        if new and held and not leaving:
            continue
        impacts[id].append(_departure(old, new, leaving, context))
        for taker in _takers(old, after, leaving):
            move = _move(old, taker, new is None, taker.select(leaving), context)
            impacts[id].append(move)
            impacts[taker.id].append(move)
    return impacts


def _takers(old: DeviceConfig, after: Configs, leaving: Sequence[Node]) -> Iterator[DeviceConfig]:
    """Where none of its nodes is known, the selectors alone decide."""
    for taker in after.values():
        takes = taker.select(leaving) if leaving else can_meet(old.selector, taker.selector)
        if takes and taker.id != old.id:
            yield taker


def _effects(old: DeviceConfig) -> tuple[Effect, ...]:
    return ("withdraw-gpus", "remove-driver") if old.loads_driver else ("withdraw-gpus",)


def _departure(
    old: DeviceConfig, new: DeviceConfig | None, nodes: Sequence[Node], context: Context
) -> Impact:
    if new is None:
        fate = "lose their driver, with no drain" if old.loads_driver else "stop offering GPUs"
        reason = f"{old} is deleted: all its nodes at once {fate}"
        return unpaced(reason, nodes, _effects(old), context)
    change = f"{old}: the selector goes from {shown(old.selector)} to {shown(new.selector)}"
    if old.loads_driver:
        reason = f"{change}; nodes that leave lose their driver at once, with no drain"
        return unpaced(reason, nodes, _effects(old), context)
    reason = f"{change}; nodes that leave stop offering GPUs"
    lost = {
        name for node in nodes for name, count in node.devices.items() if count and is_gpu(name)
    }
    return further(withdrawal(reason, sorted(lost) or [WHOLE_GPU], {}, nodes, context))


def _move(
    old: DeviceConfig, taker: DeviceConfig, deleted: bool, nodes: Sequence[Node], context: Context
) -> Impact:
    effects = _effects(old)
    if taker.loads_driver and not old.loads_driver:
        effects = (*effects, "restart-driver")
    reason = f"nodes move from DeviceConfig {old} to {taker}, all at once and with no drain"
    note = f"{taker} gets the nodes of {old} only after the AMD operator is restarted"
    if deleted:
        note = f'to keep these nodes as they are, keep the name "{old.id.name}" for their pool'
    return unpaced(reason, nodes, effects, context).model_copy(update={"notes": (note,)})
