"""Impacts on a set of nodes."""

from collections.abc import Sequence

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Effect, Impact
from gitopsd.providers.amd.changes.eviction import gpu_pods
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.nodes import on_nodes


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
        pods=() if pods_survive else gpu_pods(nodes, context),
        at_once=len(nodes) or None,
    )
