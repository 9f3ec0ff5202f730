"""Edits inside the ConfigMaps that DaemonSets mount. The operator watches none of them."""

from collections.abc import Iterator

from gitopsd.model.impact import DaemonSets, Impact, not_assessed
from gitopsd.model.objects import CONFIG_MAP
from gitopsd.providers.forecast.configs import Absent, Data
from gitopsd.providers.forecast.nodes import Caused
from gitopsd.providers.nvidia.changes.rollout import Transition, at_once, serving
from gitopsd.providers.nvidia.changes.upgrades import driver_nodes, upgrade
from gitopsd.providers.nvidia.daemonsets import components
from gitopsd.providers.nvidia.daemonsets.daemonset import Need, Operand
from gitopsd.providers.nvidia.offers.offer import Stack

_DRIVERS = (components.DRIVER, components.VGPU_MANAGER)
_READ_WITH_THE_PLUGIN = (components.GFD, components.MPS)


def config_edits(change: Transition, old: Stack, new: Stack) -> Iterator[Caused]:
    """For ConfigMaps that are named both before and after. Offers are judged apart."""
    for name, operand in change.new.items():
        earlier = change.old.get(name)
        for need in operand.needs if earlier else ():
            id = new.configs.id_of(need.name, new.namespace) if need.kind == CONFIG_MAP else None
            if not (id and earlier and need in earlier.needs):
                continue
            was, now = (side.configs.data(need.name, side.namespace) for side in (old, new))
            if was != now and operand.component not in _READ_WITH_THE_PLUGIN:
                yield from ((id, impact) for impact in _edit(operand, need, was, now, change))


def _edit(
    operand: Operand, need: Need, was: Data | Absent, now: Data | Absent, change: Transition
) -> Iterator[Impact]:
    subject, is_driver = f"ConfigMap {need.name}", operand.component in _DRIVERS
    if isinstance(now, Absent):
        fate = f"{subject} is deleted, so no new pod of {operand.name} can start"
        yield Impact(disruptive=True, reasons=(fate,)) if is_driver else Impact(notes=(fate,))
    elif was is Absent.UNSEEN and is_driver and need.halts:
        reason = f"{subject} comes into Git, and other keys than it has now restart the driver"
        yield not_assessed(reason, "Plan against the cluster.")
    elif is_driver and need.halts and (isinstance(was, Absent) or was.keys() != now.keys()):
        yield from _new_keys(operand, subject, change)
    elif operand.component is components.VGPU_DEVICES:
        reason = f"{subject} changes the vGPU types, and VMs lose the devices that are made anew"
        if nodes := serving("vm-vgpu", change.after.site.nodes, change):
            yield at_once(nodes, ["withdraw-gpus"], reason, change.context)
    elif is_driver:
        yield Impact(
            notes=(
                f"nodes keep the old content of {subject} until their driver pod restarts; "
                "under a new name it would be rolled out",
            )
        )
    elif operand.name not in change.rolled and not isinstance(was, Absent):
        yield Impact(
            notes=(
                f"the edit of {subject} waits for a restart of {operand.name}: each node gets it "
                "when its pod next starts, or all do with `kubectl rollout restart`",
            )
        )


def _new_keys(operand: Operand, subject: str, change: Transition) -> Iterator[Impact]:
    """The operator mounts each key by itself, so the keys are part of the pod's template."""
    cause = f"the keys of {subject}, which the driver mounts, change"
    yield Impact(
        daemon_sets=DaemonSets(rolled=(operand.name,)),
        notes=(
            f"the operator sees the keys of {subject} only on its next pass, at any later time",
        ),
    )
    if operand.component is components.DRIVER:
        nodes = driver_nodes(operand, change.after)
        yield upgrade(operand, nodes, change.after, change.context, cause, reinstalls=True)
    elif nodes := serving("vm-vgpu", change.after.site.nodes, change):
        reason = f"{cause}: VMs on vm-vgpu nodes lose their GPUs"
        yield at_once(nodes, ["withdraw-gpus", "restart-driver"], reason, change.context)
