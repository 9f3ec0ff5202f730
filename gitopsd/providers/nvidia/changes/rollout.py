"""What a change of DaemonSets means for nodes, and for the pods and VMs on them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Effect, Impact, NodeImpact
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.changes.upgrades import driver_nodes, named, upgrade
from gitopsd.providers.nvidia.daemonsets import components
from gitopsd.providers.nvidia.daemonsets.daemonset import Operand
from gitopsd.providers.nvidia.daemonsets.prediction import Prediction, uses_pools, workload_of
from gitopsd.providers.nvidia.names import DOMAIN

Part = tuple[str, Impact]
"""With the NVIDIADriver that causes it; no name for the ClusterPolicy."""

_HOST_DRIVERS = {"vm-vgpu": components.VGPU_MANAGER, "vm-passthrough": components.VFIO}


@dataclass(frozen=True)
class Transition:
    before: Prediction
    after: Prediction
    old: dict[str, Operand]
    new: dict[str, Operand]
    """What exists afterwards. One that the operator leaves alone is the very object of `old`."""
    rolled: frozenset[str]
    unsure: frozenset[str]
    """Rolled from a state that is unknown, because the operator had stopped short of them."""
    context: Context


def node_effects(change: Transition) -> Iterator[Part]:
    nodes = change.before.site.nodes
    if change.new:
        yield from (("", impact) for impact in _variant_switches(change, nodes))
    yield from _driver_changes(change)
    yield from (("", impact) for impact in _vm_driver_changes(change, nodes))
    yield from (("", impact) for impact in _plugin_removals(change, nodes))


def _keeps_workload(node: Node, change: Transition) -> bool:
    before, after = (workload_of(node, side.spec) for side in (change.before, change.after))
    return before == after or not change.new


def _variant_switches(change: Transition, nodes: Sequence[Node]) -> Iterator[Impact]:
    groups: dict[tuple[str, str], list[Node]] = defaultdict(list)
    for node in nodes:
        was, becomes = (_variant(node, side) for side in (change.before, change.after))
        if was != becomes:
            groups[was, becomes].append(node)
    for (was, becomes), group in sorted(groups.items()):
        losers = "running GPU pods" if was == "container" else "VMs"
        reason = f"GPUs go from {was} to {becomes} workloads on all their nodes at once, "
        effects: list[Effect] = ["withdraw-gpus"]
        if not all(_keeps_workload(node, change) for node in group):
            effects.append("remove-driver")
        yield _at_once(group, effects, f"{reason}and {losers} lose their GPUs", change.context)


def _variant(node: Node, side: Prediction) -> str:
    workload = workload_of(node, side.spec)
    kata = side.spec["sandboxWorkloads"]["mode"].text() == "kata" and workload != "container"
    return f"{workload} (kata)" if kata else workload


def _driver_changes(change: Transition) -> Iterator[Part]:
    # By identity: assumed nodes have no name.
    successor = {
        id(node): operand
        for operand in change.new.values()
        for node in driver_nodes(operand, change.after)
    }
    for old in change.old.values():
        groups: dict[Operand | None, list[Node]] = defaultdict(list)
        for node in driver_nodes(old, change.before):
            if _keeps_workload(node, change):
                groups[successor.get(id(node))].append(node)
        for new, nodes in groups.items():
            if new and new.name == old.name:
                if impact := _update(old, new, nodes, change):
                    yield new.pool, impact
            elif not old.pool and uses_pools(change.after.spec):
                yield "", _handover(new, nodes, change)
            else:
                for pool in {old.pool, new.pool if new else old.pool}:
                    yield pool, _removal(old, new, nodes, change)


def _update(old: Operand, new: Operand, nodes: list[Node], change: Transition) -> Impact | None:
    if new.name not in change.rolled:
        return None
    reinstalls = new.name in change.unsure or old.install_digest() != new.install_digest()
    was, becomes = (each.section["version"].text() for each in (old, new))
    if was != becomes and was and becomes:
        cause = f"{_driver(new)} goes from {was} to {becomes}"
    elif new.name in change.unsure:
        cause = f"{_driver(new)} gets all the changes that the stopped operator had left out"
    else:
        cause = f"the {'install' if reinstalls else 'pod'} settings of {_driver(new)} change"
    return upgrade(new, nodes, change.after, change.context, cause, reinstalls=reinstalls)


def _handover(new: Operand | None, nodes: list[Node], change: Transition) -> Impact:
    site = change.after.site
    if not site.release.hands_over_drivers:
        reason = f"driver pools are switched on: operator {site.version} removes every driver pod"
        return _unpaced(nodes, f"{reason} at once", change.context)
    if new is None:
        reason = "the driver DaemonSet is deleted, and nodes that no NVIDIADriver selects are left "
        return Impact(
            disruptive=True, reasons=(f"{reason}with a driver pod that nothing restarts",)
        )
    cause = f"{_driver(new)} takes over from the ClusterPolicy's"
    paced = upgrade(new, nodes, change.after, change.context, cause, reinstalls=True)
    return paced.model_copy(update={"disruptive": True, "reasons": paced.reasons or (cause,)})


def _removal(old: Operand, new: Operand | None, nodes: list[Node], change: Transition) -> Impact:
    if new is None:
        what = f"{_driver(old)} is removed from its nodes"
    elif new.pool != old.pool:
        what = f"nodes move from {_driver(old)} to {_driver(new, 'that of the ClusterPolicy')}"
    else:
        what = f"{_driver(old)} moves to another DaemonSet"
    reason = f"{what}: its pods go at once, with no cordon or drain"
    return _unpaced(nodes, reason, change.context)


def _unpaced(nodes: list[Node], reason: str, context: Context) -> Impact:
    impact = _at_once(nodes, ["remove-driver"], reason, context)
    return impact.model_copy(update={"needs_approval": True})


def _vm_driver_changes(change: Transition, nodes: Sequence[Node]) -> Iterator[Impact]:
    """The vGPU and VFIO managers have no upgrade policy, and unbind the GPUs when they stop."""
    for workload, component in _HOST_DRIVERS.items():
        names = [name for name, old in change.old.items() if old.component is component]
        gone = any(name not in change.new for name in names)
        restarts = any(
            name in change.rolled and change.new[name].strategy["type"] != "OnDelete"
            for name in names
        )
        if (gone or restarts) and (hit := _serving(workload, nodes, change)):
            event = "is deleted" if gone else "restarts"
            reason = f"{component.name} {event}: VMs on {workload} nodes lose their GPUs"
            effects: list[Effect] = ["withdraw-gpus", "remove-driver" if gone else "restart-driver"]
            impact = _at_once(hit, effects, reason, change.context)
            yield impact.model_copy(update={"needs_approval": True} if gone else {"at_once": None})


def _serving(workload: str, nodes: Sequence[Node], change: Transition) -> list[Node]:
    """A node that is only assumed may carry any workload label."""
    return [
        node
        for node in nodes
        if _keeps_workload(node, change)
        and (workload_of(node, change.before.spec) == workload or not node.name)
    ]


def _plugin_removals(change: Transition, nodes: Sequence[Node]) -> Iterator[Impact]:
    gone = change.old.keys() - change.new.keys()
    if not change.new:
        return
    if components.PLUGIN.name in gone and (hit := _serving("container", nodes, change)):
        note = (
            "without the device plugin no new pod gets an nvidia.com/gpu; running pods keep theirs"
        )
        yield Impact(notes=(note,), nodes=_hit(hit, ["withdraw-gpus"]))
    plugins = {components.KUBEVIRT_PLUGIN.name, components.KATA_PLUGIN.name}
    if not gone & plugins or plugins & change.new.keys():
        return
    if hit := [node for workload in _HOST_DRIVERS for node in _serving(workload, nodes, change)]:
        note = "without the sandbox device plugin, VMs lose their GPUs when they next start"
        yield Impact(notes=(note,), nodes=_hit(hit, ["withdraw-gpus"]))


def _at_once(nodes: list[Node], effects: list[Effect], reason: str, context: Context) -> Impact:
    known = named(nodes)
    return Impact(
        disruptive=True,
        reasons=(reason,),
        nodes=_hit(known, effects),
        pods=context.gpu_pods(known, DOMAIN),
        at_once=len(known) or None,
    )


def _hit(nodes: Iterable[Node], effects: list[Effect]) -> tuple[NodeImpact, ...]:
    return tuple(NodeImpact(name=node.name, effects=tuple(effects)) for node in named(nodes))


def _driver(operand: Operand, unpooled: str = "the NVIDIA driver") -> str:
    return f"the driver of pool {operand.pool}" if operand.pool else unpooled
