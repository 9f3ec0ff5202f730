"""Whether each GPU node belongs to exactly one DeviceConfig that can serve it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.findings import Finding, Severity
from gitopsd.model.fleet import Node
from gitopsd.model.live import Query
from gitopsd.model.objects import (
    SYNC_LABEL,
    ObjectId,
    labels_of,
)
from gitopsd.model.ownership import is_kept
from gitopsd.model.record import Json
from gitopsd.providers.amd.checks.vendors import NVIDIA_POLICY, check_vendors
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.labels import Selector, can_meet, covers, shown
from gitopsd.providers.amd.releases import DEVICE_CONFIG, GPU_NODE_LABELS, RESOURCE_DOMAIN
from gitopsd.providers.context import Context
from gitopsd.providers.wording import listed

Configs = Mapping[Desired, DeviceConfig]

_SELECTOR = ("spec", "selector")
_NVIDIA_LABELS = ("nvidia.com/", "feature.node.kubernetes.io/pci-10de")


class Claimant(NamedTuple):
    id: ObjectId
    selector: Selector
    sync: str = ""
    """The Sync that prunes it once it leaves Git."""

    def __str__(self) -> str:
        return f"{self.id.namespace}/{self.id.name} {shown(self.selector)}"


def _claimant(body: Json) -> Claimant | None:
    if body["metadata"].get("deletionTimestamp"):
        return None
    sync = "" if is_kept(body) else labels_of(body).get(SYNC_LABEL, "")
    return Claimant(ObjectId.of(body), DeviceConfig(body, None).selector, sync)


CLAIMANTS = Query(DEVICE_CONFIG, _claimant)


def check_coverage(configs: Configs, objects: DesiredSet, context: Context) -> Iterator[Finding]:
    ordered = sorted(configs, key=lambda desired: desired.id)
    wanted = {desired: Claimant(desired.id, configs[desired].selector) for desired in ordered}
    for earlier, later in combinations(ordered, 2):
        if can_meet(wanted[earlier].selector, wanted[later].selector):
            place = earlier.locate(_SELECTOR)
            hint = f"Select by one label with a different value in each. The other is at {place}."
            yield from _overlap(later, wanted[later], wanted[earlier], context.nodes, hint)
    for desired, config in configs.items():
        yield from _selection(desired, config, context.nodes)
        yield from check_vendors(desired, config, objects, context)
    outside = _outside(objects, context)
    yield from _live_overlaps(wanted, outside, context)
    staying = [*wanted.values(), *(other for other, leaving in outside if not leaving)]
    yield from _unselected(ordered[0], staying, objects, context)


def _outside(objects: DesiredSet, context: Context) -> list[tuple[Claimant, bool]]:
    """The live ones that the intent lacks, each with whether this Sync may be pruning it."""
    live = sorted(context.select(CLAIMANTS), key=lambda other: other.id)
    own_syncs = {other.sync for other in live if other.sync and objects.get(other.id)}
    return [
        (other, bool(other.sync) and (not own_syncs or other.sync in own_syncs))
        for other in live
        if not objects.get(other.id)
    ]


def _live_overlaps(
    wanted: Mapping[Desired, Claimant], outside: Sequence[tuple[Claimant, bool]], context: Context
) -> Iterator[Finding]:
    """Only a new overlap is an error. A rename meets what it replaces, and the plan holds that."""
    standing = {other.id: other.selector for other in context.select(CLAIMANTS)}
    for (desired, one), (other, leaving) in product(wanted.items(), outside):
        is_new = not leaving and standing.get(one.id) != one.selector
        for finding in _overlap(desired, one, other, context.nodes, _way_out(other, leaving)):
            yield finding if is_new else finding.as_warning()


def _way_out(other: Claimant, leaving: bool) -> str:
    name = other.id.name
    if leaving:
        return f'"{name}" keeps these nodes until it is deleted, which unloads their driver.'
    return (
        f'"{name}" is in the cluster but not here. Take it over under its own name '
        "(`gitopsd import` prints it): deleting it unloads the driver on its nodes."
    )


def _overlap(
    desired: Desired, one: Claimant, other: Claimant, nodes: Sequence[Node], hint: str
) -> Iterator[Finding]:
    if not can_meet(one.selector, other.selector):
        return
    both = {**other.selector, **one.selector}
    severity: Severity = "error"
    if shared := [node for node in nodes if node.matches(both)]:
        overlap = f"both select {_listed(shared)}"
    elif covers(one.selector, other.selector) or covers(other.selector, one.selector):
        overlap = f"both select every node labelled {shown(both)}" if both else "select every node"
    elif not nodes:
        overlap, severity = f"would both select a node labelled {shown(both)}", "warning"
    else:
        return
    message = f"DeviceConfigs {other} and {one} {overlap}; the operator stops at the second"
    yield desired.finding("amd/selector-overlap", _SELECTOR, message, hint, severity)


def _selection(desired: Desired, config: DeviceConfig, nodes: Sequence[Node]) -> Iterator[Finding]:
    selected = config.select(nodes)
    if not config.selector:
        message = f"DeviceConfig {config} has no selector, so it claims every node, GPU or not"
        hint = f'Select GPU nodes, as with {GPU_NODE_LABELS[0]}: "true".'
        yield desired.finding("amd/no-selector", _SELECTOR, message, hint, "warning")
    elif nodes and not selected:
        message = f"no node matches {shown(config.selector)}, so DeviceConfig {config} does nothing"
        hint = "Label the nodes, or correct the selector."
        yield desired.finding("amd/no-matching-nodes", _SELECTOR, message, hint, "warning")
    systems = config.release.systems
    foreign = [node for node in selected if node.os and node.os not in systems]
    if foreign and config.loads_driver and config.is_known:
        found = ", ".join(sorted({node.os for node in foreign}))
        yield desired.finding(
            "amd/unsupported-os",
            ("spec", "driver"),
            f"the operator has no driver for {found} ({_listed(foreign)}), and stops silently",
            f"It knows {', '.join(systems)}. Give other nodes a pool with driver.enable: false.",
            # The operator goes by the name of the OS image, in which a derivative may pass.
            "warning",
        )


def _unselected(
    desired: Desired, claimants: Sequence[Claimant], objects: DesiredSet, context: Context
) -> Iterator[Finding]:
    only_vendor = not objects.of_kind(NVIDIA_POLICY)
    left = [
        node
        for node in context.nodes
        if _has_amd_gpu(node, only_vendor)
        and not any(node.matches(claimant.selector) for claimant in claimants)
    ]
    if left:
        message = f"no DeviceConfig selects {_listed(left)}, whose GPUs are not offered to pods"
        hint = "Label each for one of the pools, or add a pool."
        yield desired.finding("amd/unselected-node", _SELECTOR, message, hint, "warning")


def _has_amd_gpu(node: Node, only_vendor: bool) -> bool:
    if any(node.labels.get(label) == "true" for label in GPU_NODE_LABELS):
        return True
    if node.declared:
        return only_vendor and not any(label.startswith(_NVIDIA_LABELS) for label in node.labels)
    return node.devices.get(f"{RESOURCE_DOMAIN}/gpu", 0) > 0


def _listed(nodes: Sequence[Node]) -> str:
    return f"node{'s' * (len(nodes) > 1)} {listed([node.name for node in nodes], 5)}"
