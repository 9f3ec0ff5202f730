"""Which DaemonSets a change creates, deletes and rolls: the difference of two predictions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gitopsd.model.impact import DaemonSets, Impact
from gitopsd.model.objects import labels_of
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.changes.rollout import Part, Transition
from gitopsd.providers.nvidia.daemonsets.components import DRIVER, VGPU_MANAGER
from gitopsd.providers.nvidia.daemonsets.daemonset import Operand
from gitopsd.providers.nvidia.daemonsets.prediction import (
    Prediction,
    predict,
    switched_on,
    uses_pools,
)
from gitopsd.providers.nvidia.names import CHART_LABEL
from gitopsd.providers.nvidia.queries import OPERANDS
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import labelled_version, running_version, site_of


class Setup(NamedTuple):
    policy: Json | None
    pools: Sequence[Json]


def transition_of(before: Setup, after: Setup, context: Context) -> Transition:
    # A change waits until the operator that it names runs, so that one judges both sides.
    bodies = [body for side in (after, before) for body in (side.policy, *side.pools) if body]
    version = next(filter(None, map(labelled_version, bodies)), None) or running_version(context)
    site = site_of(version, context).assuming_nodes([*before.pools, *after.pools])
    earlier = site
    if was := replaced_operator(before, after):
        # Nodes are told apart by identity, since assumed ones have no name.
        earlier = replace(site_of(was, context), nodes=site.nodes)
    old, new = (
        predict(side.policy, side.pools, at)
        if side.policy
        else Prediction(Section(None), replace(at, nodes=()))
        for side, at in ((before, earlier), (after, site))
    )
    return transition(old, new, context, deleted=after.policy is None)


def replaced_operator(before: Setup, after: Setup) -> str | None:
    """Its version, where one chart upgrade changes both the operator and the policy."""
    if before.policy and after.policy and CHART_LABEL in labels_of(after.policy):
        was = labelled_version(before.policy)
        return was if was != labelled_version(after.policy) else None
    return None


def transition(old: Prediction, new: Prediction, context: Context, *, deleted: bool) -> Transition:
    existing = {operand.name: operand for operand in old.made}
    stalled = [operand for operand in (*old.own, *old.pooled) if operand.name not in existing]
    unsure = {operand.name: operand for operand in _left_from_earlier(stalled, context)}
    existing.update(unsure)
    remaining = {operand.name: operand for operand in new.made}
    rolled = frozenset(
        name
        for name, operand in remaining.items()
        if name in existing and (name in unsure or _pods(operand) != _pods(existing[name]))
    )
    halted_pools = {operand.pool for operand in new.pooled if operand.halts}
    for name, operand in existing.items():
        left = operand.pool in halted_pools if operand.pool else _left_alone(operand, new)
        if left and not deleted:
            remaining.setdefault(name, operand)
    return Transition(old, new, existing, remaining, rolled, frozenset(unsure), context)


def _pods(operand: Operand) -> tuple[Json, str]:
    return operand.template(), operand.revision


def _left_from_earlier(stalled: Sequence[Operand], context: Context) -> list[Operand]:
    """Past the point where the operator stopped, DaemonSets are as an earlier policy left them."""
    if not stalled or context.live is None:
        return list(stalled)
    live = {operand.body["metadata"]["name"] for operand in context.select(OPERANDS)}
    return [operand for operand in stalled if operand.name in live or not live]


def _left_alone(operand: Operand, new: Prediction) -> bool:
    component = operand.component
    # Switching a driver off deletes the plain name only, not those of a kernel or OSTree.
    overlooked = (
        component in (DRIVER, VGPU_MANAGER)
        and operand.name != component.name
        and not switched_on(component, new.spec)
        and not uses_pools(new.spec)
    )
    return overlooked or not new.reaches(component)


def daemon_sets(change: Transition) -> Iterator[Part]:
    names: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, operand in {**change.old, **change.new}.items():
        if name not in change.new:
            names[operand.pool]["deleted"].append(name)
        elif name not in change.old:
            names[operand.pool]["created"].append(name)
        elif name in change.rolled:
            names[operand.pool]["rolled"].append(name)
    for pool, fates in names.items():
        yield pool, Impact(daemon_sets=DaemonSets.model_validate(fates))
