"""What an edit of a DeviceConfig's `driver` does to the nodes that it keeps."""

from collections.abc import Iterator, Sequence

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Effect, Impact, not_assessed
from gitopsd.model.rollout.state import Upgrade
from gitopsd.providers.amd.changes.effects import unpaced
from gitopsd.providers.amd.changes.eviction import eviction_notes, gpu_pods
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.operands import significant
from gitopsd.providers.amd.releases import (
    LABELLER,
    PACED_DRIVER_FIELDS,
    RELOADING_DRIVER_FIELDS,
    RESOURCE_DOMAIN,
)
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.nodes import on_nodes
from gitopsd.providers.rollout import steered
from gitopsd.providers.wording import listed

_RELOAD: tuple[Effect, ...] = ("restart-driver",)
_UPGRADE: tuple[Effect, ...] = ("cordon", "evict-gpu-pods", "restart-driver")
_NEVER_RUN = (
    "no node is rebooted; rollouts follow the source of AMD's operator, and never ran on it"
)


def driver_impacts(old: DeviceConfig, new: DeviceConfig, context: Context) -> Iterator[Impact]:
    nodes = new.select(old.select(context.nodes))
    if new.is_on("driver", default=True) and old.driver_type != new.driver_type:
        change = f"driver.driverType goes from {old.driver_type} to {new.driver_type}"
        reason = f"{new}: {change}, which rebinds the GPUs of all its nodes at once"
        yield unpaced(reason, nodes, _RELOAD, context)
    elif new.loads_driver and not old.loads_driver:
        reason = f"{new}: driver.enable becomes true, which loads a driver on all its nodes at once"
        yield unpaced(reason, nodes, _RELOAD, context)
    elif old.loads_driver and not new.loads_driver:
        yield Impact(notes=(f"{new}: the driver stays loaded, but is no longer managed",))
    elif new.loads_driver:
        yield from _version(old, new, nodes, context)
        yield from _module(old, new, nodes, context)
    blacklists = [config.get("driver", "blacklist") is True for config in (old, new)]
    if blacklists[0] != blacklists[1] and new.runs(LABELLER):
        yield Impact(notes=(f"{new}: the node labeller edits each host's modprobe blacklist",))


def _upgrades_by_itself(config: DeviceConfig) -> bool:
    return config.has_upgrade_policy and not config.upgrades_stall


def _version(
    old: DeviceConfig, new: DeviceConfig, nodes: Sequence[Node], context: Context
) -> Iterator[Impact]:
    wanted = new.driver_version
    if old.driver_version != wanted:
        default = "the operator's default"
        change = f"the driver goes from {old.driver_version or default} to {wanted or default}"
        behind = [node for node in nodes if node.labels.get(new.version_label) != wanted]
        if nodes and not behind:
            yield Impact(notes=(f"{new}: all its nodes already have driver {wanted}",))
        elif new.has_upgrade_policy:
            yield _rollout(new, change, behind, context)
            if context.rollout:
                yield Impact(notes=(f"{new}: spec.rollout needs upgradePolicy.enable: false",))
        elif context.rollout and wanted:
            upgrade = _steerable(old, new, behind, f"{new}: {change}")
            yield steered(upgrade, context.rollout.settings, (_NEVER_RUN,))
        else:
            rest = f"others keep theirs until someone changes their label {new.version_label}"
            yield Impact(notes=(f"{new}: with no upgrade policy, {change} on new nodes; {rest}",))
    elif wanted and _upgrades_by_itself(new) and not _upgrades_by_itself(old):
        behind = [node for node in nodes if node.labels.get(new.version_label, wanted) != wanted]
        if behind:
            yield _rollout(new, f"upgrades to driver {wanted} are switched on", behind, context)
        else:
            yield Impact(notes=(f"{new}: any node that lacks driver {wanted} will be upgraded",))


def _steerable(old: DeviceConfig, new: DeviceConfig, nodes: Sequence[Node], cause: str) -> Upgrade:
    return Upgrade(
        scope=str(new.id),
        cause=cause,
        source=old.driver_version,
        target=new.driver_version,
        domain=RESOURCE_DOMAIN,
        nodes=tuple(node.name for node in nodes if node.name),
    )


def _rollout(config: DeviceConfig, change: str, nodes: Sequence[Node], context: Context) -> Impact:
    reboots = config.is_on("driver", "upgradePolicy", switch="rebootRequired", default=True)
    ready = [node for node in nodes if node.ready and not node.cordoned]
    later = [node.name for node in nodes if not node.ready or node.cordoned]
    slots = config.upgrade_slots(len(config.select(context.nodes)))
    fate = "loses its GPU pods and reboots" if reboots else "loses its GPU pods"
    waiting = [f"{config}: upgraded once Ready and schedulable: {listed(later)}"] if later else []
    return Impact(
        disruptive=True,
        reasons=(f"{config}: {change}; each node {fate}",),
        notes=(*waiting, *eviction_notes(config, ready, context)),
        later=tuple(later),
        nodes=on_nodes(ready, (*_UPGRADE, "reboot") if reboots else _UPGRADE),
        pods=gpu_pods(ready, context),
        at_once=min(slots, len(ready) or slots) if slots else None,
    )


def _module(
    old: DeviceConfig, new: DeviceConfig, nodes: Sequence[Node], context: Context
) -> Iterator[Impact]:
    for field in sorted({*old.fields("driver"), *new.fields("driver")}):
        was, now = (significant(config.get("driver", field)) for config in (old, new))
        if was == now or field in (*PACED_DRIVER_FIELDS, "driverType"):
            continue
        change = f"{new}: driver.{field} changes outside the upgrade policy"
        if field in RELOADING_DRIVER_FIELDS:
            reason = f"{change}, which reloads the driver on all its nodes at once"
            yield unpaced(reason, nodes, _RELOAD, context)
        else:
            reason = f"{change}; whether KMM then reloads the driver is unknown"
            yield not_assessed(reason, "Try it first on a DeviceConfig that selects one node.")
