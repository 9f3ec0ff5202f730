"""Nodes that both a DeviceConfig and NVIDIA's operator claim."""

from collections.abc import Iterator

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import Finding
from gitopsd.model.fleet import Node
from gitopsd.model.objects import Kind
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.labels import covers, shown
from gitopsd.providers.amd.releases import GPU_NODE_LABELS
from gitopsd.providers.context import Context
from gitopsd.providers.wording import listed

NVIDIA_POLICY = Kind("nvidia.com", "ClusterPolicy")
_NVIDIA_DRIVER = Kind("nvidia.com", "NVIDIADriver")
_TAKEN = "nvidia.com/gpu.present"
"""NVIDIA's operator sets it on the nodes that it serves."""
_CARDS = [f"feature.node.kubernetes.io/pci-{bus}10de.present" for bus in ("", "0300_", "0302_")]


def check_vendors(
    desired: Desired, config: DeviceConfig, objects: DesiredSet, context: Context
) -> Iterator[Finding]:
    """A warning, since a node can have GPUs of both."""
    pools = objects.of_kind(_NVIDIA_DRIVER)
    in_git = bool(pools or objects.of_kind(NVIDIA_POLICY))
    rivals = () if context.nodes else (pool for pool in pools if _meets(pool, config))
    if names := [node.name for node in config.select(context.nodes) if _is_nvidias(node, in_git)]:
        shared = f"NVIDIA's operator both claim {listed(names)}"
    elif rival := next(iter(rivals), None):
        shared = f"NVIDIADriver {rival.id.name} both select nodes labelled {shown(config.selector)}"
    else:
        return
    yield desired.finding(
        "amd/shared-node",
        ("spec", "selector"),
        f"DeviceConfig {config} and {shared}: each operator drains or reboots such a node "
        "with no regard for the other's jobs",
        f'Select by {GPU_NODE_LABELS[0]}: "true", and give declared AMD nodes that label.',
        "warning",
    )


def _is_nvidias(node: Node, in_git: bool) -> bool:
    labels = node.labels
    if labels.get("nvidia.com/gpu.deploy.operands") == "false":
        return False
    if _TAKEN in labels:
        return labels[_TAKEN] == "true"
    assumed = node.declared and GPU_NODE_LABELS[0] not in labels
    return in_git and (assumed or any(labels.get(key) == "true" for key in _CARDS))


def _meets(pool: Desired, config: DeviceConfig) -> bool:
    """By the selectors alone. One that asks for an AMD GPU keeps to its own nodes."""
    theirs, ours = dig(pool.body, "spec", "nodeSelector"), config.selector
    if not (theirs and isinstance(theirs, dict) and ours):
        return False
    any_vendor = ours.keys().isdisjoint(GPU_NODE_LABELS)
    return covers(ours, theirs) or (any_vendor and covers(theirs, ours))
