"""The Nodes that Git names, laid over the live or declared ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gitopsd.model.fields.paths import dig
from gitopsd.model.fleet import Node
from gitopsd.model.impact import Effect, Impact, LostPod, NodeImpact, not_assessed
from gitopsd.model.objects import NODE, ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.base import State
from gitopsd.providers.context import Context, taints_of

Caused = tuple[ObjectId, Impact]
"""An impact, with the object whose write has it."""

LIST_NODES = (
    "List the nodes, with their labels, under spec.facts.nodes, or plan against the cluster."
)


class NodeChange(NamedTuple):
    old: Node
    new: Node
    """The same as `old` for a deletion."""
    deleted: bool
    known: bool
    """The cluster or the facts have it. Otherwise it has only the labels that Git sets."""

    @property
    def keys(self) -> set[str]:
        """The labels that change."""
        return {key for key, _ in self.old.labels.items() ^ self.new.labels.items()}


def node_id(node: Node) -> ObjectId:
    return ObjectId(*NODE, "", node.name)


def node_changes(before: State, after: State, context: Context) -> list[NodeChange]:
    ids = sorted(
        id for id in {*before, *after} if id[:2] == NODE and before.get(id) != after.get(id)
    )
    known = {node.name: node for node in context.nodes} if ids else {}
    changes = []
    for id in ids:
        old = _laid_over(known.get(id.name) or Node(id.name), None, before.get(id))
        new = _laid_over(old, before.get(id), after[id]) if id in after else old
        if new != old or id not in after:
            changes.append(NodeChange(old, new, id not in after, id.name in known))
    return changes


def with_nodes(bodies: Iterable[Json], context: Context) -> Context:
    """The context in which its nodes have what these Node objects set."""
    given = {body["metadata"]["name"]: body for body in bodies}
    if not given:
        return context
    nodes = (_laid_over(n, None, given[n.name]) for n in context.nodes if n.name in given)
    return _replacing(nodes, context)


def once_changed(changes: Sequence[NodeChange], context: Context) -> Context:
    return _replacing((change.new for change in changes), context) if changes else context


def _replacing(nodes: Iterable[Node], context: Context) -> Context:
    by_name = {node.name: node for node in nodes}
    fleet = [by_name.get(node.name, node) for node in context.nodes]
    return context if fleet == context.nodes else replace(context, fleet=fleet)


def _laid_over(node: Node, earlier: Json | None, body: Json | None) -> Node:
    """What `earlier` set and `body` does not is removed."""
    dropped, taints = _labels(earlier), taints_of(body or {})
    replaced = {(taint.key, taint.effect) for taint in (*taints_of(earlier or {}), *taints)}
    cordoned = node.cordoned and not dig(earlier, "spec", "unschedulable")
    kept = (taint for taint in node.taints if (taint.key, taint.effect) not in replaced)
    return replace(
        node,
        labels={k: v for k, v in node.labels.items() if k not in dropped} | _labels(body),
        taints=tuple(sorted((*kept, *taints))),
        cordoned=dig(body, "spec", "unschedulable", default=cordoned) is True,
    )


def _labels(body: Json | None) -> dict[str, str]:
    labels = dig(body, "metadata", "labels")
    return {key: str(value) for key, value in labels.items()} if isinstance(labels, dict) else {}


def tolerates(tolerations: Sequence[object], node: Node, passing: Sequence[str] = ()) -> bool:
    """Whether a DaemonSet can put a new pod there, once Kubernetes' own and `passing` taints go."""
    given = [each for each in tolerations if isinstance(each, dict)]
    return all(
        any(map(taint.is_tolerated_by, given))
        for taint in node.taints
        if taint.effect != "PreferNoSchedule"
        and not taint.key.startswith(("node.kubernetes.io/", *passing))
    )


def on_nodes(nodes: Iterable[Node], effects: Iterable[Effect]) -> tuple[NodeImpact, ...]:
    """Without those that are only assumed, which have no name."""
    shared = tuple(effects)
    return tuple(NodeImpact(name=node.name, effects=shared) for node in nodes if node.name)


def by_node(impact: Impact, nodes: Iterable[Node]) -> Iterator[Caused]:
    """An impact that these Nodes' own writes have, as the share of each."""
    hit = {node.name: (node,) for node in impact.nodes}
    pods: dict[str, list[LostPod]] = defaultdict(list)
    for pod in impact.pods:
        pods[pod.node].append(pod)
    for node in nodes:
        share = {"nodes": hit.get(node.name, ()), "pods": tuple(pods[node.name])}
        yield node_id(node), impact.model_copy(update={**share, "at_once": impact.at_once and 1})


def evictions(
    changes: Sequence[NodeChange], gpu_pods: Callable[[Sequence[Node]], tuple[LostPod, ...]]
) -> Iterator[Caused]:
    """What Kubernetes itself does to the pods of GPU nodes that are deleted or tainted."""
    groups: dict[str, list[Node]] = defaultdict(list)
    for old, new, deleted, _ in changes:
        if deleted:
            groups["deleting a GPU node's Node object deletes every pod on it"].append(old)
        for taint in new.taints:
            if taint.effect == "NoExecute" and taint not in old.taints:
                reason = f"the taint {taint.key}:NoExecute evicts the pods that do not tolerate it"
                groups[reason].append(old)
    for reason, nodes in groups.items():
        hit = on_nodes(nodes, ["evict-gpu-pods"])
        impact = Impact(
            disruptive=True, reasons=(reason,), nodes=hit, pods=gpu_pods(nodes), at_once=1
        )
        yield from by_node(impact, nodes)


def unplaced(changes: Sequence[NodeChange], selected_by: set[str]) -> Iterator[Caused]:
    """Nodes whose other labels are unknown, and whose change may move them between pools."""
    for change in changes:
        if not change.known and (keys := sorted(change.keys & selected_by)):
            reason = f"the label {keys[0]} selects a node's GPU driver, and the node is not known"
            yield node_id(change.old), not_assessed(reason, LIST_NODES)
