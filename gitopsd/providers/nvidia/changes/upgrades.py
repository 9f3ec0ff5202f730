"""How the operator replaces driver pods."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Effect, Impact
from gitopsd.model.objects import digest
from gitopsd.model.rollout.state import HOLD_LABEL, Upgrade
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.nodes import on_nodes
from gitopsd.providers.nvidia.changes.eviction import Eviction, eviction
from gitopsd.providers.nvidia.daemonsets.components import DRIVER
from gitopsd.providers.nvidia.daemonsets.daemonset import Operand
from gitopsd.providers.nvidia.daemonsets.prediction import Prediction, workload_of
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, DOMAIN, NVIDIA_DRIVER, SKIP_UPGRADE
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import has_operands
from gitopsd.providers.wording import listed


class UpgradePolicy(NamedTuple):
    settings: Section
    automatic: bool
    of_pool: bool
    """The NVIDIADriver holds it, not the ClusterPolicy."""

    @property
    def paused(self) -> bool:
        """No further node starts, unless someone cordons it."""
        return self.settings["maxUnavailable"].text() in ("0", "0%")

    def at_once(self, fleet: Sequence[Node]) -> int | None:
        """None where it depends on a number of nodes that is unknown."""
        parallel = self.settings["maxParallelUpgrades"].number(1)
        limits = [parallel] if parallel > 0 else []
        share = re.fullmatch(r"(\d{1,9})(%?)", self.settings["maxUnavailable"].text("25%"))
        if share and not share[2]:
            limits.append(int(share[1]) - _unavailable(fleet))
        elif share and fleet:
            limits.append(math.ceil(int(share[1]) * len(fleet) / 100) - _unavailable(fleet))
        return max(0, min(limits)) if limits else len(fleet) or None


def _unavailable(fleet: Sequence[Node]) -> int:
    return sum(node.cordoned or not node.ready for node in fleet)


def upgrade_policy(operand: Operand, prediction: Prediction) -> UpgradePolicy:
    of_pool = bool(operand.pool) and prediction.site.release.pools_upgrade_alone
    settings = (operand.spec if of_pool else prediction.spec)["driver"]["upgradePolicy"]
    sandboxed = prediction.spec["sandboxWorkloads"].enabled() and not of_pool
    return UpgradePolicy(settings, settings["autoUpgrade"].flag(of_pool) and not sandboxed, of_pool)


def driver_nodes(operand: Operand, prediction: Prediction) -> list[Node]:
    """Those that run this container driver: a node can opt out, or serve VMs."""
    if operand.component is not DRIVER:
        return []
    return [
        node
        for node in operand.nodes
        if workload_of(node, prediction.spec) == "container"
        and node.labels.get("nvidia.com/gpu.deploy.driver", "true") == "true"
        and has_operands(node)
    ]


def exempt(node: Node) -> bool:
    """By a person's label. A rollout's only keeps the node waiting for its turn."""
    return node.labels.get(SKIP_UPGRADE) == "true" and HOLD_LABEL not in node.labels


def scope_of(pool: str) -> str:
    """What a rollout calls the resource that asks for a driver."""
    return f"{NVIDIA_DRIVER.kind}/{pool}" if pool else CLUSTER_POLICY.kind


def named(nodes: Iterable[Node]) -> list[Node]:
    """Without those that are only assumed."""
    return [node for node in nodes if node.name]


def upgrade(
    driver: Operand,
    nodes: Sequence[Node],
    prediction: Prediction,
    context: Context,
    cause: str,
    *,
    reinstalls: bool,
    replaces: Operand | None = None,
) -> Impact:
    """The operator replaces these nodes' driver pods under its upgrade policy.

    A rollout can steer that only where the DaemonSet stays; `replaces` is then its earlier state.
    """
    from gitopsd.providers.rollout import steered

    policy, site = upgrade_policy(driver, prediction), prediction.site
    if not policy.automatic:
        why = "autoUpgrade is off"
        if policy.settings["autoUpgrade"].flag():
            why = "sandbox workloads switch automatic upgrades off"
        why += ", so spec.rollout cannot steer it" if context.rollout else ""
        return Impact(
            notes=(
                f"{cause}, but {why}: a node keeps its old driver until someone deletes its "
                "driver pod, and the operator reports notReady until then",
            )
        )
    if context.rollout and replaces:
        notes = (*_exemptions(nodes), *_eviction_notes(policy))
        return steered(_steerable(replaces, driver, nodes, cause), context.rollout.settings, notes)
    evicts = reinstalls or not site.release.restarts_in_place
    if not evicts:
        outcome = "each node is cordoned while its driver restarts; GPU pods keep running"
    else:
        outcome = "each node is cordoned, its GPU pods are evicted and its driver restarts"
        if not reinstalls:
            outcome += f" (operator {site.version} evicts them on any change)"
    hit = named(node for node in nodes if not exempt(node))
    pace = policy.at_once(named(driver.nodes if policy.of_pool else site.nodes))
    effects: tuple[Effect, ...] = (
        ("cordon", "evict-gpu-pods", "restart-driver") if evicts else ("cordon", "restart-driver")
    )
    removal = eviction(hit, policy.settings, context) if evicts else Eviction(())
    cordoned = [node.name for node in hit if node.cordoned]
    at_once = (pace or 0) + len(cordoned)
    return Impact(
        disruptive=True,
        reasons=(f"{cause}: {outcome}",),
        notes=(
            *_pace_notes(nodes, cordoned, pace, policy),
            *(_eviction_notes(policy) if evicts else ()),
            *removal.notes,
        ),
        nodes=on_nodes(hit, effects),
        pods=(*removal.gpu_pods, *removal.drained),
        at_once=min(at_once, len(hit) or at_once) or None,
    )


def _steerable(old: Operand, new: Operand, nodes: Sequence[Node], cause: str) -> Upgrade:
    source, target = (digest((each.template(), each.revision)) for each in (old, new))
    return Upgrade(
        scope=scope_of(new.pool),
        name=new.name,
        cause=cause,
        source=source,
        target=target,
        domain=DOMAIN,
        nodes=tuple(node.name for node in named(nodes) if not exempt(node)),
    )


def _pace_notes(
    nodes: Sequence[Node], cordoned: Sequence[str], pace: int | None, policy: UpgradePolicy
) -> Iterator[str]:
    if cordoned:
        yield (
            f"cordoned nodes upgrade at once, whatever the limits: {listed(cordoned)}; "
            f"the label {SKIP_UPGRADE}=true keeps a node waiting"
        )
    why = "nodes that are cordoned or not ready use up upgradePolicy.maxUnavailable"
    if policy.paused:
        why = "upgradePolicy.maxUnavailable is 0"
    if pace == 0 and not cordoned:
        yield f"the rollout cannot start yet: {why}"
    elif pace == 0 and len(cordoned) < len(nodes):
        yield f"the other nodes wait: {why}"
    yield from _exemptions(nodes)


def _exemptions(nodes: Sequence[Node]) -> Iterator[str]:
    if skipped := [node.name for node in nodes if exempt(node)]:
        yield f"{SKIP_UPGRADE} keeps the old driver on {listed(skipped)}"


def _eviction_notes(policy: UpgradePolicy) -> Iterator[str]:
    if selector := policy.settings["waitForCompletion"]["podSelector"].text():
        yield f"each node first waits for its pods that match {selector}"
    if policy.settings["podDeletion"].value is None and not policy.of_pool:
        yield (
            "without upgradePolicy.podDeletion the operator cordons a node and gets no further: "
            "set it, if only to {}"
        )
