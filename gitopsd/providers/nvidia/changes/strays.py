"""Driver pods that an earlier policy left running, and that a change has the operator stop."""

from collections.abc import Iterator

from gitopsd.model.impact import DaemonSets, Impact
from gitopsd.providers.nvidia.changes.rollout import Part, Transition, at_once
from gitopsd.providers.nvidia.changes.running import driver_pods
from gitopsd.providers.nvidia.changes.upgrades import driver_nodes, upgrade
from gitopsd.providers.nvidia.daemonsets.components import DRIVER
from gitopsd.providers.nvidia.daemonsets.prediction import Prediction, switched_on, uses_pools


def stray_drivers(change: Transition, *, deleted: bool) -> Iterator[Impact]:
    """Switching a precompiled driver off leaves its pods running, until the operator tidies up."""
    if not deleted and _driver_source(change.before) == _driver_source(change.after):
        return
    pods = driver_pods(change.context)
    known = change.old.keys() | change.new.keys()
    strays = {
        node: pod.daemon_set
        for node, pod in pods.items()
        if pod.daemon_set.startswith(f"{DRIVER.name}-") and pod.daemon_set not in known
    }
    if nodes := [node for node in change.context.nodes if node.name in strays]:
        names = tuple(sorted(set(strays.values())))
        reason = (
            f"the operator deletes {names[0]}, which an earlier policy left running: "
            "its pods go at once, with no cordon or drain"
        )
        impact = at_once(nodes, ["remove-driver"], reason, change.context)
        gone = DaemonSets(deleted=names)
        yield impact.model_copy(update={"needs_approval": True, "daemon_sets": gone})


def orphaned_drivers(change: Transition) -> Iterator[Part]:
    """Switching pools on orphans the pods. Each is replaced once a DaemonSet selects its node."""
    pods = driver_pods(change.context)
    orphans = {node for node, pod in pods.items() if not pod.daemon_set}
    for old in change.old.values() if orphans else ():
        orphans -= {node.name for node in driver_nodes(old, change.before)}
    for new in change.new.values() if orphans else ():
        if nodes := [node for node in driver_nodes(new, change.after) if node.name in orphans]:
            heir = f"pool {new.pool}" if new.pool else "the ClusterPolicy"
            cause = f"{heir} takes over driver pods that have no DaemonSet"
            yield (
                new.pool,
                upgrade(new, nodes, change.after, change.context, cause, reinstalls=True),
            )


def _driver_source(side: Prediction) -> tuple[bool, ...]:
    precompiled = side.spec["driver"]["usePrecompiled"].flag()
    return uses_pools(side.spec), switched_on(DRIVER, side.spec), precompiled
