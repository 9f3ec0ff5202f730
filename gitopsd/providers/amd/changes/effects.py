"""Impacts on a set of nodes."""

from collections.abc import Sequence

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Effect, Impact, NodeImpact
from gitopsd.providers.amd.releases import RESOURCE_DOMAIN
from gitopsd.providers.context import Context


def on_nodes(nodes: Sequence[Node], effects: tuple[Effect, ...]) -> tuple[NodeImpact, ...]:
    return tuple(NodeImpact(name=node.name, effects=effects) for node in nodes)


def unpaced(
    reason: str, nodes: Sequence[Node], effects: tuple[Effect, ...], context: Context
) -> Impact:
    """All nodes at once and with no drain, which no window releases."""
    pods_survive = effects == ("withdraw-gpus",)
    return Impact(
        disruptive=True,
        needs_approval=True,
        reasons=(reason,),
        nodes=on_nodes(nodes, effects),
        pods=() if pods_survive else context.gpu_pods(nodes, RESOURCE_DOMAIN),
        at_once=len(nodes) or None,
    )
