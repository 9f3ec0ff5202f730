"""What Nodes, ConfigMaps and the operator's own Deployment do beside the DeviceConfigs."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import partial

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Impact, combined, not_assessed
from gitopsd.model.objects import ObjectId
from gitopsd.providers.amd.changes.effects import unpaced
from gitopsd.providers.amd.changes.eviction import gpu_pods, is_gpu
from gitopsd.providers.amd.changes.offers import (
    Side,
    offer_impacts,
    on_unknown_nodes,
    repartition,
    traits,
)
from gitopsd.providers.amd.checks.references import named
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.partitions import PROFILE_LABEL, profiles_id
from gitopsd.providers.amd.releases import DEVICE_CONFIG, GPU_NODE_LABELS
from gitopsd.providers.amd.running import DEVICE_CONFIGS, is_operator, read
from gitopsd.providers.base import State
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.configs import Configs
from gitopsd.providers.forecast.nodes import (
    Caused,
    NodeChange,
    by_node,
    evictions,
    node_id,
    unplaced,
)
from gitopsd.providers.forecast.operators import operator_edits, stopped

Pair = tuple[DeviceConfig, DeviceConfig]
"""One DeviceConfig before and after."""


def surroundings(
    before: State, after: State, edits: Sequence[NodeChange], context: Context
) -> Iterator[Caused]:
    yield from _operator(before, after)
    configs = Configs.around(before, after, context)
    bodies = {id: body for id, body in before.items() if id[:2] == DEVICE_CONFIG}
    if edits or configs[0].bodies != configs[1].bodies:
        bodies = {ObjectId.of(body): body for body in context.select(DEVICE_CONFIGS)} | bodies
    now = [read(body, context) for body in bodies.values()]
    yield from _node_edits(edits, now, context)
    for old in now:
        if old.id in after or old.id not in before:
            pair = old, read(after[old.id], context) if old.id in after else old
            yield from _offers(pair, configs, edits, context)
            yield from _config_edits(pair, configs)


def _operator(before: State, after: State) -> Iterator[Caused]:
    for edit in operator_edits(before, after, is_operator):
        if edit.stops:
            yield edit.id, stopped("the AMD GPU operator")
        elif edit.images[0] != edit.images[1]:
            reason = "the AMD GPU operator's own image changes, which can reload the drivers"
            yield edit.id, not_assessed(reason, "Read the operator's release notes.")


def _node_edits(
    edits: Sequence[NodeChange], now: Sequence[DeviceConfig], context: Context
) -> Iterator[Caused]:
    def owner(node: Node) -> DeviceConfig | None:
        return next((config for config in now if node.matches(config.selector)), None)

    ours = [edit for edit in edits if owner(edit.old) or _has_gpu(edit.old)]
    yield from evictions(ours, partial(gpu_pods, context=context))
    yield from unplaced(edits, {key for config in now for key in config.selector})
    for edit in (edit for edit in edits if not edit.deleted):
        old, new = owner(edit.old), owner(edit.new)
        if old and old is not new:
            yield node_id(edit.old), _departure(old, new, edit.old, context)
        elif old and old.loads_driver and old.version_label in edit.keys:
            reason = f"the label {old.version_label} has KMM swap a node's driver, with no drain"
            yield node_id(edit.old), unpaced(reason, [edit.old], ("restart-driver",), context)
        elif not old and PROFILE_LABEL in edit.keys and PROFILE_LABEL in edit.new.labels:
            was, becomes = (node.labels.get(PROFILE_LABEL, "") for node in (edit.old, edit.new))
            yield node_id(edit.old), repartition(was, becomes, [edit.old], context)


def _has_gpu(node: Node) -> bool:
    return any(label in node.labels for label in GPU_NODE_LABELS) or any(map(is_gpu, node.devices))


def _departure(old: DeviceConfig, new: DeviceConfig | None, node: Node, context: Context) -> Impact:
    move = f"a label moves a node from DeviceConfig {old} to {new or 'none'}"
    if old.loads_driver or (new and new.loads_driver):
        reason = f"{move}: it loses its driver at once, with no drain"
        return unpaced(reason, [node], ("withdraw-gpus", "remove-driver"), context)
    return unpaced(f"{move}: it stops offering its GPUs", [node], ("withdraw-gpus",), context)


def _offers(
    pair: Pair, configs: tuple[Configs, Configs], edits: Sequence[NodeChange], context: Context
) -> Iterator[Caused]:
    """Of the nodes that it keeps. `context` has them as they will be."""
    old, new = pair
    file = profiles_id(new)
    causes = [old.id] if old.get() != new.get() else []
    if (
        file
        and file == profiles_id(old)
        and configs[0].bodies.get(file) != configs[1].bodies.get(file)
    ):
        causes.append(file)
    earlier = {edit.old.name: edit.old for edit in edits}
    fleet = context.nodes if causes else [edit.new for edit in edits]
    groups: dict[Hashable, list[Node]] = defaultdict(list)
    for node in new.select(fleet):
        if (was := earlier.get(node.name, node)).matches(old.selector):
            groups[traits(was, old), traits(node, new), traits(was, new)].append(node)
    if causes and not context.nodes:
        groups[None].append(Node(""))
        unknown = on_unknown_nodes(Side(old, configs[0], Node("")), Side(new, configs[1], Node("")))
        yield from ((id, impact) for impact in unknown for id in causes)
    for nodes in groups.values():
        node, was = nodes[0], earlier.get(nodes[0].name, nodes[0])
        start, end = Side(old, configs[0], was), Side(new, configs[1], node)
        if not (parts := list(offer_impacts(start, end, nodes, context))):
            continue
        impact = combined(parts)
        # A write counts if the outcome would be another without it.
        without = {old.id: end._replace(config=old), file: end._replace(configs=configs[0])}
        blamed = [
            id for id in causes if list(offer_impacts(start, without[id], nodes, context)) != parts
        ]
        relabelled = traits(was, new) != traits(node, new)
        yield from ((id, impact) for id in blamed or (() if relabelled else causes))
        if relabelled:
            yield from by_node(impact, nodes)


def _config_edits(pair: Pair, configs: tuple[Configs, Configs]) -> Iterator[Caused]:
    """Those of the exporter, the test runner and remediation, which follow their files."""
    config, (was, now) = pair[1], (side.bodies for side in configs)
    for one in (one for one in named(config) if one.id in was):
        remediates = one.reference.path[0] == "remediationWorkflow" and config.remediates
        if one.id not in now:
            yield one.id, Impact(notes=(f"{config} names {one.id}, which is deleted",))
        elif remediates and was[one.id].get("data") != now[one.id].get("data"):
            reason = f"{config}: the conditions on which nodes are drained and rebooted change"
            yield one.id, not_assessed(reason, "Check that no node shows a new condition.")
