"""What Git's edits of Nodes do to their drivers and VMs. Nodes are written before resources."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from gitopsd.model.fleet import Node
from gitopsd.model.impact import not_assessed
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.nodes import (
    Caused,
    NodeChange,
    by_node,
    evictions,
    node_id,
    unplaced,
)
from gitopsd.providers.nvidia.changes.eviction import gpu_pods
from gitopsd.providers.nvidia.changes.offers import repartition
from gitopsd.providers.nvidia.changes.rollout import at_once, removal, variant, variant_switch
from gitopsd.providers.nvidia.changes.upgrades import driver_nodes, exempt, upgrade
from gitopsd.providers.nvidia.daemonsets.daemonset import Operand
from gitopsd.providers.nvidia.daemonsets.prediction import Prediction
from gitopsd.providers.nvidia.names import (
    DEPLOY,
    GPU_PRESENT,
    MIG_CONFIG,
    PLUGIN_CONFIG,
    SKIP_UPGRADE,
    UPGRADE_STATE,
    WORKLOAD_LABEL,
)
from gitopsd.providers.nvidia.offers.layouts import DISABLED
from gitopsd.providers.nvidia.site import has_gpu, selector_of

_VM_LABELS = ("nvidia.com/vgpu.config", "nvidia.com/cc.mode")
_STEERING = (DEPLOY, GPU_PRESENT, PLUGIN_CONFIG, WORKLOAD_LABEL, *_VM_LABELS)


def node_edits(
    changes: Sequence[NodeChange], now: Prediction, context: Context
) -> Iterator[Caused]:
    yield from evictions(changes, partial(gpu_pods, context=context))
    kept = [change for change in changes if not change.deleted]
    yield from unplaced(kept, {key for pool in now.pools for key in selector_of(pool)})
    was = _drivers([change.old for change in kept], now)
    stays = [c.new for c in kept if has_gpu(c.new) or not c.known]
    becomes = _drivers(stays, now)
    switches: dict[tuple[str, str], list[Node]] = defaultdict(list)
    moves: dict[tuple[Operand, Operand | None], list[Node]] = defaultdict(list)
    for change in kept:
        old, new = was.get(change.old.name), becomes.get(change.old.name)
        variants = variant(change.old, now), variant(change.new, now)
        if variants[0] != variants[1]:
            switches[variants].append(change.old)
        elif old and not (new and new.name == old.name):
            moves[old, new].append(change.old)
        elif old:
            yield from _release(change, old, now, context)
        elif variants[0] != "container":
            yield from _vm_node(change, context)
    for (before, after), nodes in switches.items():
        yield from by_node(variant_switch(before, after, nodes, context), nodes)
    for (old, new), nodes in moves.items():
        yield from by_node(removal(old, new, nodes, context), nodes)


def without_policy(changes: Sequence[NodeChange], context: Context) -> Iterator[Caused]:
    """With no ClusterPolicy in sight, only a MIG layout's label means the same everywhere."""
    for change in changes:
        old, new = (node.labels.get(MIG_CONFIG, "") for node in (change.old, change.new))
        if (old or DISABLED) != (new or DISABLED):
            yield node_id(change.old), repartition(old, new, [change.old], context)
        if keys := sorted(key for key in change.keys if key.startswith(_STEERING)):
            reason = (
                f"the label {keys[0]} steers NVIDIA's operator, whose ClusterPolicy is out of sight"
            )
            hint = "Keep the ClusterPolicy in the same Sync, or plan against the cluster."
            yield node_id(change.old), not_assessed(reason, hint)


def _drivers(nodes: Sequence[Node], now: Prediction) -> dict[str, Operand]:
    alone = Prediction(now.spec, replace(now.site, nodes=nodes), now.pools)
    operands = (*alone.own, *alone.pooled)
    return {node.name: each for each in operands for node in driver_nodes(each, alone)}


def _release(
    change: NodeChange, driver: Operand, now: Prediction, context: Context
) -> Iterator[Caused]:
    """Lifting the skip label, or a cordon, starts the upgrade that a node is waiting for."""
    old, new = change.old, change.new
    if exempt(new) or not (exempt(old) or (new.cordoned and not old.cordoned)):
        return
    if old.labels.get(UPGRADE_STATE) == "upgrade-required":
        cause = "a node that waits for a driver upgrade is let through"
        yield node_id(old), upgrade(driver, [new], now, context, cause, reinstalls=True)
    elif exempt(old) and context.live is None:
        reason = f"without {SKIP_UPGRADE}, a node whose driver is out of date loses its GPU pods"
        yield (
            node_id(old),
            not_assessed(reason, "Plan against the cluster, which shows its driver."),
        )


def _vm_node(change: NodeChange, context: Context) -> Iterator[Caused]:
    switched_off = (
        k
        for k in change.keys
        if k.startswith(DEPLOY) and change.new.labels.get(k, "true") != "true"
    )
    if keys := sorted({*switched_off, *change.keys.intersection(_VM_LABELS)}):
        reason = f"the label {keys[0]} sets a node's GPUs up anew, and its VMs lose them"
        impact = at_once([change.old], ["withdraw-gpus"], reason, context)
        yield node_id(change.old), impact
