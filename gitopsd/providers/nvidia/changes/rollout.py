"""What a change of DaemonSets means for nodes, and for the pods and VMs on them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Effect, Impact, further
from gitopsd.model.rollout.state import HOLD_LABEL
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.nodes import on_nodes
from gitopsd.providers.nvidia.changes.eviction import gpu_pods
from gitopsd.providers.nvidia.changes.running import driver_pods, running_another
from gitopsd.providers.nvidia.changes.upgrades import driver_nodes, named, upgrade, upgrade_policy
from gitopsd.providers.nvidia.daemonsets import components
from gitopsd.providers.nvidia.daemonsets.daemonset import Operand
from gitopsd.providers.nvidia.daemonsets.prediction import Prediction, uses_pools, workload_of
from gitopsd.providers.nvidia.names import UPGRADE_STATE
from gitopsd.providers.nvidia.queries import OPERANDS
from gitopsd.providers.nvidia.site import has_operands
from gitopsd.providers.wording import listed

Part = tuple[str, Impact]
"""With the NVIDIADriver that causes it; no name for the ClusterPolicy."""

_UNDER_WAY = (
    "cordon-required",
    "wait-for-jobs-required",
    "pod-deletion-required",
    "drain-required",
)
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
    yield from (("", impact) for impact in _last_plugin(change, nodes))


def _keeps_workload(node: Node, change: Transition) -> bool:
    before, after = (workload_of(node, side.spec) for side in (change.before, change.after))
    return before == after or not change.new


def _variant_switches(change: Transition, nodes: Sequence[Node]) -> Iterator[Impact]:
    groups: dict[tuple[str, str], list[Node]] = defaultdict(list)
    if change.before.spec["sandboxWorkloads"] == change.after.spec["sandboxWorkloads"]:
        return
    for node in filter(has_operands, nodes):
        was, becomes = (variant(node, side) for side in (change.before, change.after))
        if was != becomes:
            groups[was, becomes].append(node)
    for (was, becomes), group in sorted(groups.items()):
        yield variant_switch(was, becomes, group, change.context)


def variant_switch(was: str, becomes: str, nodes: list[Node], context: Context) -> Impact:
    losers = "running GPU pods" if was == "container" else "VMs"
    reason = f"GPUs go from {was} to {becomes} workloads on all their nodes at once, "
    effects: list[Effect] = ["withdraw-gpus"]
    if was.removesuffix(" (kata)") != becomes.removesuffix(" (kata)"):
        effects.append("remove-driver")
    return at_once(nodes, effects, f"{reason}and {losers} lose their GPUs", context)


def variant(node: Node, side: Prediction) -> str:
    workload = workload_of(node, side.spec)
    kata = workload != "container" and side.spec["sandboxWorkloads"]["mode"].text() == "kata"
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
                yield from ((new.pool, impact) for impact in _update(old, new, nodes, change))
            elif not old.pool and uses_pools(change.after.spec):
                yield "", _handover(new, nodes, change)
            else:
                for pool in {old.pool, new.pool if new else old.pool}:
                    yield pool, removal(old, new, nodes, change.context)


def replaced_drivers(change: Transition) -> Iterator[Part]:
    """Drivers that are new on paper only, as when a resource was deleted and comes back."""
    if change.context.live is None:
        return
    covered = {
        node.name for old in change.old.values() for node in driver_nodes(old, change.before)
    }
    for new in change.new.values():
        fresh = [
            node for node in named(driver_nodes(new, change.after)) if node.name not in covered
        ]
        nodes = running_another(new, fresh, change.context) if fresh else []
        if change.old:
            yield from ((new.pool, it) for it in _under_jobs(new, fresh, change))
        if not nodes:
            continue
        version = new.section["version"].text()
        cause = f"{_driver(new)} is set up at {version}, on nodes that run another driver"
        exists = any(
            each.body["metadata"]["name"] == new.name for each in change.context.select(OPERANDS)
        )
        if exists and upgrade_policy(new, change.after).automatic:
            yield (
                new.pool,
                upgrade(new, nodes, change.after, change.context, cause, reinstalls=True),
            )
        else:
            reason = f"{cause}: its pods can replace that one at once, with no cordon"
            impact = at_once(nodes, ["evict-gpu-pods", "restart-driver"], reason, change.context)
            yield new.pool, impact.model_copy(update={"needs_approval": True})


def _under_jobs(new: Operand, fresh: Sequence[Node], change: Transition) -> Iterator[Impact]:
    """A job on a node with no driver pod runs on the host's driver."""
    pods = driver_pods(change.context)
    bare = [node for node in fresh if node.name not in pods and _keeps_workload(node, change)]
    busy = {pod.node for pod in gpu_pods(bare, change.context)}
    if nodes := [node for node in bare if node.name in busy]:
        reason = (
            f"{_driver(new)} starts on nodes whose GPU pods use the host's driver: "
            "unless it detects that one, it replaces it at once, with no cordon"
        )
        impact = at_once(nodes, ["evict-gpu-pods"], reason, change.context)
        yield impact.model_copy(update={"needs_approval": True})


def _update(old: Operand, new: Operand, nodes: list[Node], change: Transition) -> Iterator[Impact]:
    if new.name not in change.rolled:
        return
    reinstalls = new.name in change.unsure or old.install_digest() != new.install_digest()
    was, becomes = (each.section["version"].text() for each in (old, new))
    if was != becomes and was and becomes:
        cause = f"{_driver(new)} goes from {was} to {becomes}"
    elif new.name in change.unsure:
        cause = f"{_driver(new)} gets all the changes that the stopped operator had left out"
    else:
        cause = f"the {'install' if reinstalls else 'pod'} settings of {_driver(new)} change"

    def upgrading(some: list[Node], why: str, reinstalls: bool) -> Impact:
        return upgrade(
            new, some, change.after, change.context, why, reinstalls=reinstalls, replaces=old
        )

    pods = driver_pods(change.context)
    installs = {node.name: pods[node.name].install for node in nodes if node.name in pods}
    if not reinstalls:
        yield upgrading(nodes, cause, False)
        behind = [n for n in nodes if n.name in installs and not installs[n.name].has_image_of(new)]
        if behind and change.after.site.release.restarts_in_place:
            yield further(
                upgrading(behind, f"{_driver(new)} is still to be upgraded on some nodes", True)
            )
        return
    back = {
        name for name, install in installs.items() if install.is_of(new) and not install.is_of(old)
    }
    spared = {node.name for node in nodes if node.name in back and _is_spared(node, change.after)}
    if spared and _pod_settings(old) != _pod_settings(new):
        restarted = [node for node in nodes if node.name in spared]
        yield upgrading(restarted, f"the pod settings of {_driver(new)} change", False)
    elif spared:
        yield Impact(
            notes=(
                f"these already run that driver, and keep their GPU pods: {listed(sorted(spared))}",
            )
        )
    if rest := [node for node in nodes if node.name not in spared]:
        yield upgrading(rest, cause, True)
    if (taken := back - spared) and upgrade_policy(new, change.after).automatic:
        names = listed(sorted(taken))
        note = f"these already run that driver, but are marked, and emptied all the same: {names}"
        yield Impact(notes=(note,))


def _is_spared(node: Node, prediction: Prediction) -> bool:
    """Whether a node whose driver pod is current again keeps its GPU pods."""
    state = node.labels.get(UPGRADE_STATE)
    if state == "upgrade-required":
        return prediction.site.release.restarts_in_place or HOLD_LABEL in node.labels
    return state not in _UNDER_WAY


def _pod_settings(driver: Operand) -> object:
    sizes = [(each.pull_policy, each.resources, each.more) for each in driver.all_containers]
    return driver.labels, driver.annotations, driver.pull_secrets, driver.pod, sizes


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


def removal(old: Operand, new: Operand | None, nodes: list[Node], context: Context) -> Impact:
    if new is None:
        what = f"{_driver(old)} is removed from its nodes"
    elif new.pool != old.pool:
        what = f"nodes move from {_driver(old)} to {_driver(new, 'that of the ClusterPolicy')}"
    else:
        what = f"{_driver(old)} moves to another DaemonSet"
    reason = f"{what}: its pods go at once, with no cordon or drain"
    return _unpaced(nodes, reason, context)


def _unpaced(nodes: list[Node], reason: str, context: Context) -> Impact:
    impact = at_once(nodes, ["remove-driver"], reason, context)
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
        if (gone or restarts) and (hit := serving(workload, nodes, change)):
            event = "is deleted" if gone else "restarts"
            reason = f"{component.name} {event}: VMs on {workload} nodes lose their GPUs"
            effects: list[Effect] = ["withdraw-gpus", "remove-driver" if gone else "restart-driver"]
            impact = at_once(hit, effects, reason, change.context)
            yield impact.model_copy(update={"needs_approval": True} if gone else {"at_once": None})


def serving(workload: str, nodes: Sequence[Node], change: Transition) -> list[Node]:
    """A node that is only assumed may carry any workload label."""
    return [
        node
        for node in nodes
        if _keeps_workload(node, change)
        and has_operands(node)
        and (workload_of(node, change.before.spec) == workload or not node.name)
    ]


def _plugin_removals(change: Transition, nodes: Sequence[Node]) -> Iterator[Impact]:
    gone = change.old.keys() - change.new.keys()
    plugins = {components.KUBEVIRT_PLUGIN.name, components.KATA_PLUGIN.name}
    if not change.new or not gone & plugins or plugins & change.new.keys():
        return
    hit = [node for workload in _HOST_DRIVERS for node in serving(workload, nodes, change)]
    if hit and change.after.spec["sandboxWorkloads"].enabled():
        reason = "without the sandbox device plugin, VMs lose their GPUs when they next start"
        yield Impact(disruptive=True, reasons=(reason,), nodes=on_nodes(hit, ["withdraw-gpus"]))


def _last_plugin(change: Transition, nodes: Sequence[Node]) -> Iterator[Impact]:
    """A node whose driver is the host's keeps that when the policy goes, but offers no GPU."""
    if change.new or components.PLUGIN.name not in change.old:
        return
    driven = {node.name for old in change.old.values() for node in driver_nodes(old, change.before)}
    if hit := [n for n in named(serving("container", nodes, change)) if n.name not in driven]:
        reason = "without the device plugin, nodes offer no GPUs, so new pods stay Pending"
        yield Impact(disruptive=True, reasons=(reason,), nodes=on_nodes(hit, ["withdraw-gpus"]))


def at_once(nodes: list[Node], effects: list[Effect], reason: str, context: Context) -> Impact:
    known = named(nodes)
    return Impact(
        disruptive=True,
        reasons=(reason,),
        nodes=on_nodes(known, effects),
        pods=gpu_pods(known, context),
        at_once=len(known) or None,
    )


def _driver(operand: Operand, unpooled: str = "the NVIDIA driver") -> str:
    return f"the driver of pool {operand.pool}" if operand.pool else unpooled
