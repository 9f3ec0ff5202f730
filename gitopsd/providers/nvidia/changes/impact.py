"""What a change of a ClusterPolicy or of NVIDIADrivers does: the difference of two predictions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gitopsd.model.impact import DaemonSets, Impact, combined, not_assessed
from gitopsd.model.objects import ObjectId, canonical, labels_of
from gitopsd.model.record import Json
from gitopsd.providers.base import State
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.changes.rollout import Part, Transition, node_effects
from gitopsd.providers.nvidia.changes.upgrades import driver_nodes, upgrade, upgrade_policy
from gitopsd.providers.nvidia.daemonsets.components import DRIVER, VGPU_MANAGER
from gitopsd.providers.nvidia.daemonsets.daemonset import Operand
from gitopsd.providers.nvidia.daemonsets.prediction import (
    DELEGATING_POLICY,
    Prediction,
    predict,
    switched_on,
    uses_pools,
)
from gitopsd.providers.nvidia.names import CHART_LABEL, CLUSTER_POLICY, NVIDIA_DRIVER, UPGRADE_STATE
from gitopsd.providers.nvidia.queries import OPERANDS, POOLS
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import (
    labelled_version,
    live_policies,
    running_version,
    site_of,
)

_SECOND_POLICY = Impact(
    disruptive=True,
    reasons=("a second ClusterPolicy is ignored until the first goes, then replaces the drivers",),
)


class _Setup(NamedTuple):
    policy: Json | None
    pools: Sequence[Json]


def policy_impact(before: Json | None, after: Json | None, context: Context) -> Impact:
    """Of whole ClusterPolicies, beside the NVIDIADrivers that the cluster has."""
    pools = [pool.body for pool in context.select(POOLS)]
    parts = _parts(_Setup(before, pools), _Setup(after, pools), context)
    return combined(impact for _, impact in parts)


def impacts(before: State, after: State, context: Context) -> Mapping[ObjectId, Impact]:
    ours = sorted(id for id in {*before, *after} if id.type in (CLUSTER_POLICY, NVIDIA_DRIVER))
    changed = [id for id in ours if _essence(before.get(id)) != _essence(after.get(id))]
    if not changed:
        return {}
    policies = [id for id in ours if id.type == CLUSTER_POLICY]
    obeyed, outsider = _obeyed(policies, before, context)
    pool_ids = [id for id in ours if id.type == NVIDIA_DRIVER]
    others = [pool.body for pool in context.select(POOLS) if ObjectId.of(pool.body) not in ours]

    def setup(state: State) -> _Setup:
        pools = [*(state[id] for id in pool_ids if id in state), *others]
        return _Setup(state.get(obeyed) if obeyed else outsider, pools)

    found: dict[ObjectId, list[Impact]] = {id: [] for id in changed}
    causes = [id for id in changed if id == obeyed or id.type == NVIDIA_DRIVER]
    for pool, impact in _parts(setup(before), setup(after), context) if causes else ():
        owner = ObjectId(*NVIDIA_DRIVER, "", pool)
        # A pool that is itself unchanged is hit by what changed around it.
        for id in [owner] if owner in causes else [obeyed] if obeyed in causes else causes:
            found[id].append(impact)
    for id in changed:
        if id not in causes and id in after:
            found[id].append(_SECOND_POLICY)
    return {id: combined(parts) for id, parts in found.items()}


def _essence(body: Json | None) -> str:
    return canonical(body and [body.get("spec"), labelled_version(body)])


def _obeyed(
    policies: Sequence[ObjectId], before: State, context: Context
) -> tuple[ObjectId | None, Json]:
    """Which of the Sync's policies the operator obeys; if none, the one that it does."""
    oldest = next((policy.body for policy in live_policies(context)), None)
    if oldest:
        return (ObjectId.of(oldest) if ObjectId.of(oldest) in policies else None), oldest
    return min(policies, key=lambda id: id not in before, default=None), DELEGATING_POLICY


def _parts(before: _Setup, after: _Setup, context: Context) -> Iterator[Part]:
    # A change waits until the operator that it names runs, so that one judges both sides.
    bodies = [body for side in (after, before) for body in (side.policy, *side.pools) if body]
    version = next(filter(None, map(labelled_version, bodies)), None) or running_version(context)
    site = site_of(version, context).assuming_nodes([*before.pools, *after.pools])
    earlier = site
    if was := _replaced_operator(before, after):
        earlier = site_of(was, context).assuming_nodes([*before.pools, *after.pools])
    old, new = (
        predict(side.policy, side.pools, at)
        if side.policy
        else Prediction(Section(None), replace(at, nodes=()))
        for side, at in ((before, earlier), (after, site))
    )
    change = _transition(old, new, context, deleted=after.policy is None)
    yield from _daemon_sets(change)
    if before.policy is None:
        return
    yield from node_effects(change)
    yield from _resumed_rollouts(change)
    yield from (("", Impact(notes=(note,))) for note in _notes(before, after, change))
    if after.policy is None:
        reason = "deleting the ClusterPolicy removes all its DaemonSets at once"
        yield "", Impact(disruptive=True, needs_approval=True, reasons=(reason,))
    elif not site.known_release and _specs(before) != _specs(after):
        reason = f"gitopsd does not know operator {site.version}, so the impact is unknown"
        yield "", not_assessed(reason, "Upgrade gitopsd to a version that knows this release.")


def _replaced_operator(before: _Setup, after: _Setup) -> str | None:
    """Its version, where one chart upgrade changes both the operator and the policy."""
    if before.policy and after.policy and CHART_LABEL in labels_of(after.policy):
        was = labelled_version(before.policy)
        return was if was != labelled_version(after.policy) else None
    return None


def _specs(setup: _Setup) -> str:
    return canonical([body and body.get("spec") for body in (setup.policy, *setup.pools)])


def _transition(old: Prediction, new: Prediction, context: Context, *, deleted: bool) -> Transition:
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


def _daemon_sets(change: Transition) -> Iterator[Part]:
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


def _resumed_rollouts(change: Transition) -> Iterator[Part]:
    """Switching autoUpgrade on starts whatever rollout had been waiting for it."""
    for name, new in change.new.items():
        old = change.old.get(name)
        if new.component is not DRIVER or old is None or name in change.rolled:
            continue
        was, becomes = upgrade_policy(old, change.before), upgrade_policy(new, change.after)
        if was.automatic or not becomes.automatic:
            continue
        live = change.context.select(OPERANDS)
        if any(ds.body["metadata"]["name"] == name and ds.current < ds.wanted for ds in live):
            nodes = driver_nodes(new, change.after)
            waiting = [node for node in nodes if node.labels.get(UPGRADE_STATE) != "upgrade-done"]
            cause = "automatic upgrades are switched on while driver pods are out of date"
            impact = upgrade(
                new, waiting or nodes, change.after, change.context, cause, reinstalls=True
            )
            yield new.pool, impact
        elif change.context.live is None:
            note = "with automatic upgrades on, any node whose driver pod is out of date upgrades"
            yield new.pool, Impact(notes=(note,))


def _notes(before: _Setup, after: _Setup, change: Transition) -> Iterator[str]:
    if before.policy is None or after.policy is None:
        return
    was, becomes = labelled_version(before.policy), labelled_version(after.policy)
    if was and becomes and was != becomes and not _replaced_operator(before, after):
        yield (
            f"this waits until operator {becomes} runs in place of {was}; upgrading the operator "
            "is not part of this plan, and can restart the drivers by itself"
        )
    if halt := change.after.halted_at:
        yield f"the operator stops at {halt.name}, and leaves it and all after it as they are"
    rolled = [change.new[name] for name in sorted(change.rolled)]
    if any(ds.strategy["type"] == "OnDelete" and ds.component is not DRIVER for ds in rolled):
        yield "daemonsets.updateStrategy is OnDelete: pods change only when someone deletes them"
