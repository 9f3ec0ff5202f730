"""The changes of what nodes offer, each told of the writes that bring it about."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Impact
from gitopsd.model.objects import ObjectId
from gitopsd.providers.forecast.nodes import Caused, NodeChange, by_node
from gitopsd.providers.nvidia.changes.offers import OfferChange, Side, on_unknown_nodes
from gitopsd.providers.nvidia.changes.rollout import Transition
from gitopsd.providers.nvidia.daemonsets.components import MIG, MPS, PLUGIN, TOOLKIT
from gitopsd.providers.nvidia.daemonsets.prediction import workload_of
from gitopsd.providers.nvidia.offers.offer import Stack, traits

_SHAPE_OFFERS = (MIG, MPS, PLUGIN, TOOLKIT)


def supply_changes(
    change: Transition, old: Stack, new: Stack, edits: Sequence[NodeChange], policy: ObjectId | None
) -> Iterator[Caused]:
    """From end to end, so that a layout and the label that selects it can come in one commit.

    `policy` is None unless it changes.
    """
    named = (new.configs.id_of(new.config_name(part), new.namespace) for part in (PLUGIN, MIG))
    configs = [
        id for id in named if id and old.configs.bodies.get(id) != new.configs.bodies.get(id)
    ]
    if policy and all(
        _settings(old, part.name) == _settings(new, part.name) for part in _SHAPE_OFFERS
    ):
        policy = None
    fleet = change.after.site.nodes if policy or configs else ()
    for before, nodes in _alike(change, fleet, edits):
        was, becomes = Side(old, before), Side(new, nodes[0])
        if impact := OfferChange(was, becomes, nodes, change.context).impact():
            yield from _blame(impact, was, becomes, nodes, policy, configs)
    if fleet and not fleet[0].name and (impact := on_unknown_nodes(old, new, change.context)):
        yield from ((id, impact) for id in (policy, *configs) if id)


def _settings(stack: Stack, name: str) -> object:
    operand = stack.operands.get(name)
    return operand and (operand.template(), operand.section["config"].value)


def _alike(
    change: Transition, fleet: Sequence[Node], edits: Sequence[NodeChange]
) -> Iterator[tuple[Node, list[Node]]]:
    """Container nodes as they will be, in groups, with how the first of each is now."""
    edited = {edit.old.name for edit in edits}
    pairs = [
        *((node, node) for node in fleet if node.name not in edited),
        *((edit.old, edit.new) for edit in edits if not edit.deleted),
    ]
    groups: dict[Hashable, tuple[Node, list[Node]]] = {}
    for old, new in pairs:
        key = traits(old) if old is new else (traits(old), traits(new))
        groups.setdefault(key, (old, []))[1].append(new)
    for old, nodes in groups.values():
        workloads = {workload_of(old, change.before.spec), workload_of(nodes[0], change.after.spec)}
        if workloads == {"container"}:
            yield old, nodes


def _blame(
    impact: Impact,
    was: Side,
    becomes: Side,
    nodes: Sequence[Node],
    policy: ObjectId | None,
    configs: Sequence[ObjectId],
) -> Iterator[Caused]:
    """A write counts if the outcome would be another without it."""
    old, new, outcome = was.stack, becomes.stack, becomes.outcome()
    relabelled = Side(new, was.node).outcome() != outcome
    # A ConfigMap that is only now named changes nothing without the policy.
    edited = [id for id in configs if id.name in map(old.config_name, (PLUGIN, MIG))]
    kept = replace(new, configs=old.configs)
    causes = edited if Side(kept, becomes.node).outcome() != outcome else []
    if policy and Side(replace(old, configs=new.configs), becomes.node).outcome() != outcome:
        causes = [*causes, policy]
    if not (causes or relabelled):
        causes = [id for id in (policy, *configs) if id]
    yield from ((id, impact) for id in causes)
    if relabelled:
        yield from by_node(impact, nodes)
