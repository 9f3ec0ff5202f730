"""What it means that nodes offer other GPU resources than before."""

from collections.abc import Iterator, Mapping, Sequence

from gitopsd.model.fleet import Node, Pod
from gitopsd.model.impact import Impact
from gitopsd.providers.context import PODS, Context
from gitopsd.providers.forecast.nodes import on_nodes
from gitopsd.providers.wording import listed

Resources = Mapping[str, int]
"""By name, how many of it one GPU gives; 0 where that is not known."""


def withdrawal(
    reason: str, lost: Sequence[str], left: Resources, nodes: Sequence[Node], context: Context
) -> Impact:
    """These nodes stop offering `lost`. Running pods keep what they hold."""
    hit = on_nodes(nodes, ["withdraw-gpus"])
    return Impact(
        disruptive=True,
        reasons=(reason,),
        notes=tuple(withdrawal_notes(lost, left, nodes, context)),
        nodes=hit,
        at_once=len(hit) or None,
    )


def withdrawal_notes(
    lost: Sequence[str], left: Resources, nodes: Sequence[Node], context: Context
) -> Iterator[str]:
    if not lost:
        return
    instead = f"; what is offered there is {listed(sorted(left))}" if left else ""
    yield f"{listed(lost)} is no longer offered on {where(nodes)}{instead}"
    names = {node.name for node in nodes if node.name}
    users = [pod for pod in context.select(PODS) if not pod.devices.keys().isdisjoint(lost)]
    if holders := _workloads([pod for pod in users if pod.node in names]):
        yield f"these hold it there, and their next pods cannot start there: {holders}"
    fate = f"{listed(lost)}, and stay Pending unless other nodes offer it"
    if waiting := _workloads([pod for pod in users if not pod.node]):
        yield f"these wait for {fate}: {waiting}"
    in_git = context.workloads()
    if asking := sorted({name for each in lost for name in in_git.get(each, ())}):
        yield f"these ask for {fate}: {listed(asking, 20)}"


def count_notes(old: Resources, new: Resources, nodes: Sequence[Node]) -> tuple[str, ...]:
    counts = [
        f"{name} goes from {old[name]} to {count} for each GPU on {where(nodes)}"
        for name, count in sorted(new.items())
        if count and old.get(name) and old[name] != count
    ]
    added = sorted(new.keys() - old.keys()) if old.keys() <= new.keys() else []
    return (*counts, *([f"{listed(added)} is now offered on {where(nodes)}"] if added else []))


def where(nodes: Sequence[Node]) -> str:
    return listed([node.name for node in nodes if node.name]) or "the nodes"


def _workloads(pods: Sequence[Pod]) -> str:
    """One pod for each owner, so that a large job hides no other."""
    by_owner: dict[tuple[str, ...], list[Pod]] = {}
    for pod in sorted(pods, key=str):
        by_owner.setdefault((pod.namespace, pod.owner_kind, pod.owner_name or pod.name), []).append(
            pod
        )
    return listed(
        [
            f"{first} ({first.owner_kind} {first.owner_name}, {len(rest) + 1} pods)"
            if rest
            else str(first)
            for first, *rest in by_owner.values()
        ],
        20,
    )
