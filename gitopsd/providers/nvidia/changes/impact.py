"""What a change of NVIDIA's set-up does, told of the object that causes each part."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Impact, combined, further, not_assessed
from gitopsd.model.objects import CONFIG_MAP, DEPLOYMENT, NODE, ObjectId, canonical
from gitopsd.model.record import Json
from gitopsd.providers.base import State
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.configs import Configs
from gitopsd.providers.forecast.nodes import Caused, NodeChange, node_changes, once_changed
from gitopsd.providers.nvidia.changes.config_edits import config_edits
from gitopsd.providers.nvidia.changes.node_edits import node_edits, without_policy
from gitopsd.providers.nvidia.changes.operator_edits import operator_impacts
from gitopsd.providers.nvidia.changes.rollout import (
    Part,
    Transition,
    node_effects,
    replaced_drivers,
)
from gitopsd.providers.nvidia.changes.strays import orphaned_drivers, stray_drivers
from gitopsd.providers.nvidia.changes.supply import supply_changes
from gitopsd.providers.nvidia.changes.transition import (
    Setup,
    daemon_sets,
    replaced_operator,
    transition_of,
)
from gitopsd.providers.nvidia.changes.unmodelled import side_effects, unknown_fields
from gitopsd.providers.nvidia.changes.upgrades import driver_nodes, upgrade, upgrade_policy
from gitopsd.providers.nvidia.daemonsets.components import DRIVER
from gitopsd.providers.nvidia.daemonsets.prediction import DELEGATING_POLICY
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, DOMAIN, NVIDIA_DRIVER, UPGRADE_STATE
from gitopsd.providers.nvidia.offers.offer import Stack
from gitopsd.providers.nvidia.queries import OPERANDS, POOLS
from gitopsd.providers.nvidia.site import (
    has_gpu,
    labelled_version,
    live_policies,
    operator_namespace,
    running_version,
)
from gitopsd.providers.wording import listed

_SECOND_POLICY = Impact(
    disruptive=True,
    reasons=("a second ClusterPolicy is ignored until the first goes, then replaces the drivers",),
)


def policy_impact(before: Json | None, after: Json | None, context: Context) -> Impact:
    """Of whole ClusterPolicies, beside the cluster's NVIDIADrivers and ConfigMaps."""
    pools = [pool.body for pool in context.select(POOLS)]
    old, new = Setup(before, pools), Setup(after, pools)
    change = transition_of(old, new, context)
    parts = [impact for _, impact in _parts(old, new, change)]
    if before and after:
        supplied = supply_changes(change, *_stacks(change, {}, {}), (), ObjectId.of(after))
        parts += (further(impact) for _, impact in supplied)
    return combined(parts)


def impacts(before: State, after: State, context: Context) -> Mapping[ObjectId, Impact]:
    ids = {*before, *after}
    ours = sorted(id for id in ids if id[:2] in (CLUSTER_POLICY, NVIDIA_DRIVER))
    changed = [id for id in ours if _essence(before.get(id)) != _essence(after.get(id))]
    around = (id for id in ids if id[:2] in (CONFIG_MAP, DEPLOYMENT, NODE))
    if not changed and all(before.get(id) == after.get(id) for id in around):
        return {}
    policies = [id for id in ours if id.type == CLUSTER_POLICY]
    obeyed, outsider = _obeyed(policies, before, context)
    pool_ids = [id for id in ours if id.type == NVIDIA_DRIVER]
    others = [pool.body for pool in context.select(POOLS) if ObjectId.of(pool.body) not in ours]

    def setup(state: State) -> Setup:
        pools = [*(state[id] for id in pool_ids if id in state), *others]
        return Setup(state.get(obeyed) if obeyed else outsider, pools)

    old, new = setup(before), setup(after)
    if old.policy is None and any(id in before and id in changed for id in pool_ids):
        old = Setup(new.policy, old.pools)  # A pool's drivers outlive the policy.
    edits = _gpu_node_edits(before, after, context, managed=bool(ours))
    change = transition_of(old, new, once_changed(edits, context))
    found: dict[ObjectId, list[Impact]] = defaultdict(list, {id: [] for id in changed})
    causes = [id for id in changed if id == obeyed or id.type == NVIDIA_DRIVER]
    for pool, impact in _parts(old, new, change) if causes else ():
        owner = ObjectId(*NVIDIA_DRIVER, "", pool)
        # A pool that is itself unchanged is hit by what changed around it.
        for id in [owner] if owner in causes else [obeyed] if obeyed in causes else causes:
            found[id].append(impact)
    for id in changed:
        if id not in causes and id in after:
            found[id].append(_SECOND_POLICY)
    policy = obeyed if obeyed in causes else None
    for id, impact in (
        *_of_other_objects(change, (old, new), (before, after), edits, policy),
        *operator_impacts(old, before, after, context),
    ):
        found[id].append(further(impact))
    return {id: combined(parts) for id, parts in found.items()}


def _gpu_node_edits(
    before: State, after: State, context: Context, *, managed: bool
) -> list[NodeChange]:
    """A node that only Git tells of may have GPUs, where the Sync has the operator's resources."""
    return [
        edit
        for edit in node_changes(before, after, context)
        if has_gpu(edit.old)
        or any(key.startswith(f"{DOMAIN}/") for key in edit.keys)
        or (managed and not edit.known and context.live is None)
    ]


def _stacks(change: Transition, before: State, after: State) -> tuple[Stack, Stack]:
    namespace = operator_namespace(change.context)
    old, new = Configs.around(before, after, change.context)
    return Stack(change.old, old, namespace), Stack(change.new, new, namespace, change.rolled)


def _of_other_objects(
    change: Transition,
    setups: tuple[Setup, Setup],
    states: tuple[State, State],
    edits: Sequence[NodeChange],
    policy: ObjectId | None,
) -> Iterator[Caused]:
    """What Nodes and ConfigMaps do, and what they and the policy do to the nodes' offers."""
    old, new = (setup.policy for setup in setups)
    stacks = _stacks(change, *states)
    if edits:
        yield from node_edits(edits, change.before, change.context)
    if old is DELEGATING_POLICY or (old is None and new is None):
        yield from without_policy(edits, change.context)
    elif old is None:
        yield from ((id, it) for id, it in without_policy(edits, change.context) if it.disrupts)
    elif new:
        yield from supply_changes(change, *stacks, edits, policy)
    yield from config_edits(change, *stacks)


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


def _parts(before: Setup, after: Setup, change: Transition) -> Iterator[Part]:
    yield from daemon_sets(change)
    yield from ((pool, further(impact)) for pool, impact in replaced_drivers(change))
    if before.policy is None:
        return
    yield from node_effects(change)
    yield from (("", further(it)) for it in stray_drivers(change, deleted=after.policy is None))
    yield from ((pool, further(it)) for pool, it in orphaned_drivers(change))
    yield from _resumed_rollouts(change)
    yield from (("", further(impact)) for impact in side_effects(change))
    yield from (("", Impact(notes=(note,))) for note in _notes(before, after, change))
    site = change.before.site
    if after.policy is None:
        reason = "deleting the ClusterPolicy removes all its DaemonSets at once"
        yield "", Impact(disruptive=True, needs_approval=True, reasons=(reason,))
    elif site.known_release:
        earlier = {"": before.policy} | {pool["metadata"]["name"]: pool for pool in before.pools}
        later = {"": after.policy} | {pool["metadata"]["name"]: pool for pool in after.pools}
        for name in sorted(earlier.keys() & later.keys()):
            yield from ((name, further(it)) for it in unknown_fields(earlier[name], later[name]))
    elif _specs(before) != _specs(after):
        reason = f"gitopsd does not know operator {site.version}, so the impact is unknown"
        yield "", not_assessed(reason, "Upgrade gitopsd to a version that knows this release.")


def _specs(setup: Setup) -> str:
    return canonical([body and body.get("spec") for body in (setup.policy, *setup.pools)])


def _resumed_rollouts(change: Transition) -> Iterator[Part]:
    """Switching autoUpgrade on, or ending a pause, starts the rollout that was waiting."""
    for name, new in change.new.items():
        old = change.old.get(name)
        if new.component is not DRIVER or old is None or name in change.rolled:
            continue
        was, becomes = upgrade_policy(old, change.before), upgrade_policy(new, change.after)
        if was.automatic and not becomes.automatic:
            yield from ((new.pool, it) for it in _stranded(driver_nodes(new, change.after)))
        unpauses = was.paused and not becomes.paused
        if not becomes.automatic or (was.automatic and not unpauses):
            continue
        live = change.context.select(OPERANDS)
        if any(ds.body["metadata"]["name"] == name and ds.current < ds.wanted for ds in live):
            nodes = driver_nodes(new, change.after)
            waiting = [node for node in nodes if node.labels.get(UPGRADE_STATE) != "upgrade-done"]
            cause = "automatic upgrades are switched on while driver pods are out of date"
            if was.automatic:
                cause = "maxUnavailable lets the paused driver upgrade go on"
            impact = upgrade(
                new,
                waiting or nodes,
                change.after,
                change.context,
                cause,
                reinstalls=True,
                replaces=old,
            )
            yield new.pool, further(impact) if was.automatic else impact
        elif change.context.live is None:
            note = "with automatic upgrades on, any node whose driver pod is out of date upgrades"
            yield new.pool, Impact(notes=(note,))


def _stranded(nodes: Sequence[Node]) -> Iterator[Impact]:
    idle = (None, "", "upgrade-required", "upgrade-done")
    if busy := [node.name for node in nodes if node.labels.get(UPGRADE_STATE) not in idle]:
        note = (
            f"with autoUpgrade off the operator forgets its rollout, and leaves {listed(busy)} "
            "cordoned; to pause it, set upgradePolicy.maxUnavailable to 0 instead"
        )
        yield Impact(notes=(note,))


def _notes(before: Setup, after: Setup, change: Transition) -> Iterator[str]:
    if before.policy is None or after.policy is None:
        return
    was, becomes = labelled_version(before.policy), labelled_version(after.policy)
    runs = (was, running_version(change.context))
    if was and becomes and becomes not in runs and not replaced_operator(before, after):
        yield (
            f"this waits until operator {becomes} runs in place of {was}; upgrading the operator "
            "is not part of this plan, and can restart the drivers by itself"
        )
    if halt := change.after.halted_at:
        yield f"the operator stops at {halt.name}, and leaves it and all after it as they are"
    rolled = [change.new[name] for name in sorted(change.rolled)]
    if any(ds.strategy["type"] == "OnDelete" and ds.component is not DRIVER for ds in rolled):
        yield "daemonsets.updateStrategy is OnDelete: pods change only when someone deletes them"
