"""Which pods the operator removes before it changes a node's driver, and which stop it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gitopsd.model.fleet import Node, Pod, parse_selector, selects
from gitopsd.model.impact import LostPod
from gitopsd.providers.context import ALL_PODS, Context, as_lost
from gitopsd.providers.forecast.budgets import budget_notes, over_budget
from gitopsd.providers.nvidia.names import DEPLOY, DOMAIN, WORKLOAD_LABEL, is_container_gpu
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.wording import listed

Cause = Literal["empty-dir", "no-controller", "daemon-set", "budget"]
_NEVER_DRAINED = "nvidia.com/gpu-driver-upgrade-drain.skip!=true"
_FAULTS: dict[Cause, tuple[str, str]] = {
    "no-controller": (
        "has no controller",
        "delete those pods first, or set upgradePolicy.{}.force",
    ),
    "empty-dir": (
        "has an emptyDir volume",
        "let those pods end first, or set upgradePolicy.{}.deleteEmptyDir to true",
    ),
    "daemon-set": ("belongs to a DaemonSet", "take that DaemonSet off the node first"),
}


class Blocker(NamedTuple):
    pod: Pod
    cause: Cause


@dataclass(frozen=True)
class Eviction:
    gpu_pods: Sequence[LostPod]
    """They all have to go, though none does on a node whose upgrade fails."""
    blockers: Sequence[Blocker] = ()
    """Their nodes end in `upgrade-failed`."""
    drained: Sequence[LostPod] = ()
    """Pods with no GPU, on nodes that are drained because a GPU pod could not be removed."""
    notes: Sequence[str] = ()


def gpu_pods(nodes: Sequence[Node], context: Context) -> tuple[LostPod, ...]:
    return context.gpu_pods(nodes, DOMAIN, _is_gpu)


def _is_gpu(resource: str, node: Node) -> bool:
    """The GPUs of VMs have free names."""
    if is_container_gpu(resource) or node.labels.get(WORKLOAD_LABEL, "").startswith("vm-"):
        return True
    offers = any(count and is_container_gpu(name) for name, count in node.devices.items())
    return not offers and f"{DEPLOY}device-plugin" not in node.labels


def eviction(nodes: Sequence[Node], settings: Section, context: Context) -> Eviction:
    """Under the upgrade policy `settings`."""
    lost = context.gpu_pods(nodes, DOMAIN, lambda resource, node: is_container_gpu(resource))
    names = {(pod.namespace, pod.name) for pod in lost}
    pods = [pod for pod in context.pods_on(nodes) if (pod.namespace, pod.name) in names]
    blockers, notes = _obstacles(pods, settings["podDeletion"], "GPU pod", context)
    if not blockers or not settings["drain"]["enable"].flag():
        return Eviction(lost, blockers, notes=notes)

    stopped = {blocker.pod.node for blocker in blockers}
    selector = parse_selector(f"{settings['drain']['podSelector'].text()},{_NEVER_DRAINED}")
    swept = [
        pod
        for pod in context.select(ALL_PODS)
        if pod.node in stopped
        and pod.owner_kind not in ("DaemonSet", "Node")
        and selects(selector, pod.labels)
    ]
    swept.sort(key=str)
    failing, notes = _obstacles(swept, settings["drain"], "pod", context)
    others = [as_lost(pod, 0) for pod in swept if (pod.namespace, pod.name) not in names]
    also = f", pods without GPUs too: {listed([f'{p.namespace}/{p.name}' for p in others], 20)}"
    causes = listed(list(dict.fromkeys(str(blocker.pod) for blocker in blockers)))
    notes.insert(
        0,
        f"{causes} cannot be removed under upgradePolicy.podDeletion, so drain.enable empties "
        f"{listed(sorted(stopped))}{also if others else ''}",
    )
    gone = set(map(str, swept))
    if left := [str(pod) for pod in pods if pod.node in stopped and str(pod) not in gone]:
        notes.append(f"the drain passes over {listed(left)}: a driver in use cannot be unloaded")
    return Eviction(lost, failing, others, notes)


def _obstacles(
    pods: Sequence[Pod], rules: Section, noun: str, context: Context
) -> tuple[list[Blocker], list[str]]:
    blockers = [Blocker(pod, cause) for pod in pods for cause in _causes(pod, rules)]
    notes = list(_notes(blockers, noun, str(rules.path[-1])))
    guarded = over_budget(pods, context)
    blockers += [Blocker(pod, "budget") for each in (guarded or {}).values() for pod in each]
    seconds = rules["timeoutSeconds"].number(300)
    fate = f"fails after {seconds} s" if seconds else "waits for ever"
    return blockers, [*notes, *budget_notes(guarded, fate)]


def _causes(pod: Pod, rules: Section) -> Iterator[Cause]:
    """The rules of `kubectl drain`."""
    if pod.owner_kind == "DaemonSet":
        yield "daemon-set"
        return
    if pod.empty_dir and not rules["deleteEmptyDir"].flag():
        yield "empty-dir"
    if not pod.owner_kind and not rules["force"].flag():
        yield "no-controller"


def _notes(blockers: Sequence[Blocker], noun: str, section: str) -> Iterable[str]:
    for cause, (fault, advice) in _FAULTS.items():
        if pods := [str(blocker.pod) for blocker in blockers if blocker.cause == cause]:
            yield (
                f"the upgrade fails on a node whose {noun} {fault} ({listed(pods)}): "
                f"{advice.format(section)}"
            )
