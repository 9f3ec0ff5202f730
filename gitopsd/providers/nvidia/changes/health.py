"""Health by the DaemonSets and nodes themselves: the status has no observedGeneration, and says
`ready` about an earlier spec, in mid-rollout, and while the operator panics."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from gitopsd.model.fields.paths import dig
from gitopsd.model.health import HEALTHY, Health, NodeProgress
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.changes.observation import Observation, Pair, observe
from gitopsd.providers.nvidia.changes.remedies import remedies
from gitopsd.providers.nvidia.changes.stuck import Stuck, stuck_nodes
from gitopsd.providers.nvidia.changes.upgrades import driver_nodes, exempt, upgrade_policy
from gitopsd.providers.nvidia.daemonsets.components import DRIVER
from gitopsd.providers.nvidia.daemonsets.daemonset import Operand
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, UPGRADE_STATE
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import live_policies
from gitopsd.providers.wording import listed

_PROGRESS: Mapping[str, Literal["done", "waiting", "working"]] = {
    "": "waiting",
    "upgrade-required": "waiting",
    "upgrade-done": "done",
}
_NOTHING_DEPLOYED = {
    "NoGPUNodes": Health(state="unknown", message="nothing is deployed: there is no GPU node"),
    "NFDLabelsMissing": Health(
        state="progressing",
        message="nothing is deployed: no node has the labels of Node Feature Discovery",
    ),
}


def health(live: Json, context: Context) -> Health:
    seen = observe(live, context)
    stuck = {each.node: each for each in _stuck(seen, context)}
    nodes = _rollout(seen, stuck)
    if stuck:
        troubles = sorted(stuck.values(), key=lambda each: each.node)
        return Health(
            state="failed",
            message=_stuck_message(troubles),
            nodes=nodes,
            remedies=remedies(live, seen, troubles, context),
        )
    if verdict := _failure(live, seen, context):
        return verdict.model_copy(update={"nodes": nodes})
    if any(node.detail and node.state != "done" for node in nodes):
        done = sum(node.state == "done" for node in nodes)
        paused = any(upgrade_policy(each, seen.prediction).paused for each in _drivers(seen))
        return Health(
            state="progressing",
            message=f"the driver upgrade is done on {done} of {len(nodes)} nodes"
            + ("; maxUnavailable is 0, which pauses it" if paused else ""),
            nodes=nodes,
            remedies=remedies(live, seen, (), context),
        )
    if verdict := _without_operands(live):
        return verdict
    closed = [
        n.name for each in seen.wanted for n in driver_nodes(each, seen.prediction) if n.cordoned
    ]
    cordons = [f"cordoned: {listed(closed)}"] if closed else []
    if reasons := list(_unfinished(live, seen, nodes)):
        return Health(state="progressing", message="; ".join(reasons[:3] + cordons), nodes=nodes)
    return Health(state="healthy", message=cordons[0]) if cordons else HEALTHY


def _drivers(seen: Observation) -> list[Operand]:
    return [operand for operand in seen.wanted if operand.component is DRIVER]


def _stuck(seen: Observation, context: Context) -> Iterator[Stuck]:
    ready = {pair.want.name for pair in seen.pairs if pair.live.available >= pair.live.wanted}
    for operand in _drivers(seen):
        nodes, policy = (
            driver_nodes(operand, seen.prediction),
            upgrade_policy(operand, seen.prediction),
        )
        yield from stuck_nodes(nodes, policy, context, all_ready=operand.name in ready)


def _stuck_message(stuck: Sequence[Stuck]) -> str:
    by_cause: dict[str, list[str]] = defaultdict(list)
    for each in stuck:
        by_cause[each.why].append(each.node)
    causes = listed([f"{listed(nodes)} ({why})" for why, nodes in by_cause.items()], 3)
    by_revert = all(each.trouble == "cannot-pull" for each in stuck)
    way_back = "a revert recovers it" if by_revert else "a revert alone does not recover it"
    return f"the driver upgrade is stuck on {causes}; {way_back}"


def _rollout(seen: Observation, stuck: Mapping[str, Stuck]) -> tuple[NodeProgress, ...]:
    """Empty once every node is done."""
    progress = []
    for operand in _drivers(seen):
        automatic = upgrade_policy(operand, seen.prediction).automatic
        for node in driver_nodes(operand, seen.prediction):
            label = node.labels.get(UPGRADE_STATE, "")
            state = _PROGRESS.get(label, "working")
            if node.name in stuck:
                progress.append(NodeProgress(name=node.name, state="stuck", detail=label))
            elif automatic and not (exempt(node) and state == "waiting"):
                progress.append(NodeProgress(name=node.name, state=state, detail=label))
    unfinished = any(node.state != "done" for node in progress)
    return tuple(sorted(progress, key=lambda node: node.name)) if unfinished else ()


def _condition(live: Json, type: str) -> Section:
    """That condition, if it is true."""
    conditions = Section(live.get("status"))["conditions"].items()
    true = (c for c in conditions if (c["type"].text(), c["status"].text()) == (type, "True"))
    return next(true, Section(None))


def _failure(live: Json, seen: Observation, context: Context) -> Health | None:
    if not live.get("status"):
        oldest = next((policy.name for policy in live_policies(context)), None)
        if live["kind"] == CLUSTER_POLICY.kind and oldest not in (None, live["metadata"]["name"]):
            message = f'the operator ignores it, and obeys the older ClusterPolicy "{oldest}"'
            return Health(state="failed", message=message)
        return None
    error = _condition(live, "Error")
    if error["reason"].text() in ("ReconcileFailed", "ConflictingNodeSelector"):
        return Health(state="failed", message=error["message"].text("the operator failed"))
    if seen.prediction.site.known_release:
        for fault in (
            fault for operand in seen.wanted for fault in operand.faults if fault.certain
        ):
            return Health(state="failed", message=fault.message)
    return None


def _without_operands(live: Json) -> Health | None:
    if not live.get("status"):
        return Health(state="progressing", message="the operator has not reported")
    return _NOTHING_DEPLOYED.get(_condition(live, "Ready")["reason"].text())


def _unfinished(live: Json, seen: Observation, nodes: tuple[NodeProgress, ...]) -> Iterator[str]:
    existing = {pair.want.name for pair in seen.pairs}
    absent = [operand.name for operand in seen.wanted if operand.name not in existing]
    if absent and seen.prediction.site.known_release:
        yield f"waiting for the operator to create {listed(absent, 3)}"
    for pair in seen.pairs:
        if reason := _rolling(pair, seen):
            yield f"{pair.want.name} {reason}"
    if waiting := [node.name for node in nodes if node.state != "done"]:
        yield f"no driver upgrade state yet on {listed(waiting)}"
    error = _condition(live, "Error")
    if dig(live, "status", "state") != "ready" or error.value:
        yield error["message"].text(f"the operator reports {dig(live, 'status', 'state')}")


def _rolling(pair: Pair, seen: Observation) -> str:
    live = pair.live
    if _outdated(pair):
        return "does not carry the current policy yet"
    if not live.observed:
        return "has a change that is not rolled out yet"
    if live.current < live.wanted:
        counts = f"has {live.current} of {live.wanted} pods up to date"
        paced = driver_nodes(pair.want, seen.prediction) and (
            upgrade_policy(pair.want, seen.prediction).automatic
        )
        by_hand = pair.want.strategy["type"] == "OnDelete" and not paced
        return f"{counts}, and the others change only when deleted" if by_hand else counts
    if live.available < live.wanted:
        return f"has {live.available} of {live.wanted} pods available"
    return ""


def _outdated(pair: Pair) -> bool:
    """A hand edit is drift, not ill health."""
    may_lag = not pair.settled and pair.operator_wrote < pair.policy_written
    for path, _, live in pair.differences():
        if not pair.want.site.known_release and path[-1] != "image":
            continue
        if may_lag if live is None else not pair.editor(path):
            return True
    return False
