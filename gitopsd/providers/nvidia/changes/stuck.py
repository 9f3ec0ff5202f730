"""Nodes whose driver will not come right by itself. The operator marks only some of them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from gitopsd.model.clock import format_duration
from gitopsd.model.fields.managed import managers, managers_of
from gitopsd.model.fleet import Node, Pod
from gitopsd.model.live import Query, Unreadable
from gitopsd.model.objects import NODE
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.changes.eviction import eviction
from gitopsd.providers.nvidia.changes.running import DEADLINE, DriverPod, driver_pods, is_overdue
from gitopsd.providers.nvidia.changes.upgrades import UpgradePolicy
from gitopsd.providers.nvidia.names import OPERATOR, UPGRADE_STATE
from gitopsd.providers.wording import listed

Trouble = Literal["cannot-pull", "broken-driver", "blocked", "stranded"]

_AT_REST = ("", "upgrade-required", "upgrade-done")
_REMOVING = {"pod-deletion-required": "podDeletion", "drain-required": "drain"}


class Stuck(NamedTuple):
    node: str
    trouble: Trouble
    why: str
    blockers: Sequence[Pod] = ()


class _Cordon(NamedTuple):
    node: str
    by_operator: bool
    last_step: str
    """When the operator last wrote to the node."""


def stuck_nodes(
    nodes: Sequence[Node], policy: UpgradePolicy, context: Context, *, all_ready: bool
) -> Iterator[Stuck]:
    """A sound fleet costs no request: pods and cordons are read only once something is amiss."""
    amiss = not all_ready or any(
        node.labels.get(UPGRADE_STATE, "") not in _AT_REST for node in nodes
    )
    pods = driver_pods(context) if amiss and nodes else {}
    cordons = _cordons(context) if any(node.cordoned for node in nodes) else {}
    for node in nodes:
        if found := _stuck(node, pods.get(node.name), cordons.get(node.name), policy, context):
            yield found


def _stuck(
    node: Node,
    pod: DriverPod | None,
    cordon: _Cordon | None,
    policy: UpgradePolicy,
    context: Context,
) -> Stuck | None:
    state = node.labels.get(UPGRADE_STATE, "")
    # On a node that is down no pod is ready, whatever its driver.
    if pod and pod.fault and (node.ready or state not in _AT_REST):
        by_revert = pod.cannot_pull and state == "pod-restart-required"
        return Stuck(node.name, "cannot-pull" if by_revert else "broken-driver", pod.fault)
    if state == "upgrade-failed":
        return _failed(node, "the operator gave up", policy, context)
    if cordon is None or state in ("upgrade-required", "wait-for-jobs-required"):
        return None
    if state in _AT_REST:
        why = "the operator cordoned it, and no longer tracks its upgrade"
        return Stuck(node.name, "stranded", why) if cordon.by_operator else None
    allowed = policy.settings[_REMOVING.get(state, "")]["timeoutSeconds"].number(0)
    limit = DEADLINE + timedelta(seconds=allowed)
    if is_overdue(cordon.last_step, limit):
        return _failed(node, f"in {state} for over {format_duration(limit)}", policy, context)
    return None


def _failed(node: Node, why: str, policy: UpgradePolicy, context: Context) -> Stuck:
    try:
        blockers = eviction([node], policy.settings, context).blockers
    except Unreadable:
        blockers = ()
    if pods := list({str(blocker.pod): blocker.pod for blocker in blockers}.values()):
        why = f"the operator cannot evict {listed(list(map(str, pods)), 3)}"
    return Stuck(node.name, "blocked" if pods else "broken-driver", why, pods)


def _cordons(context: Context) -> Mapping[str, _Cordon]:
    try:
        return {cordon.node: cordon for cordon in context.select(_CORDONS)}
    except Unreadable:
        return {}


def _cordon(body: Json) -> _Cordon:
    """The field managers outlast the state label, which `autoUpgrade: false` wipes."""
    writers = managers(body)
    closers = managers_of(writers, ("spec", "unschedulable"))
    steppers = managers_of(writers, ("metadata", "labels", UPGRADE_STATE))
    return _Cordon(
        body["metadata"]["name"],
        any(manager.name == OPERATOR for manager in closers),
        max((manager.time or "" for manager in steppers), default=""),
    )


_CORDONS = Query(NODE, _cordon, fields="spec.unschedulable=true")
