"""The pods that lose their GPUs with a node's driver, and those that hold its upgrade up."""

import re
from collections.abc import Iterator, Sequence

from gitopsd.model.fleet import Node, Pod
from gitopsd.model.impact import LostPod
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.releases import RESOURCE_DOMAIN
from gitopsd.providers.context import Context, as_lost
from gitopsd.providers.forecast.budgets import budget_notes, over_budget
from gitopsd.providers.wording import listed

_EVICTED_FOR = re.compile(r"amd\.com/(gpu|[scdqt]px_nps[14])")
_NETWORK_CARDS = ("amd.com/nic", "amd.com/vnic")


def is_gpu(resource: str) -> bool:
    return resource.startswith(f"{RESOURCE_DOMAIN}/") and resource not in _NETWORK_CARDS


def gpu_pods(nodes: Sequence[Node], context: Context) -> tuple[LostPod, ...]:
    """Those that ask for a GPU, claim one, or reach it through /dev/dri."""
    holders = context.gpu_pods(nodes, RESOURCE_DOMAIN, lambda resource, node: is_gpu(resource))
    counts = {(pod.namespace, pod.name): pod.gpus for pod in holders}
    return tuple(
        as_lost(pod, gpus)
        for pod in context.pods_on(nodes)
        if (gpus := counts.get((pod.namespace, pod.name), 0))
        or (pod.mounts_dri and not _is_operand(pod))
    )


def _is_operand(pod: Pod) -> bool:
    return pod.owner_kind == "DaemonSet" and "daemonset-name" in pod.labels


def eviction_notes(config: DeviceConfig, nodes: Sequence[Node], context: Context) -> Iterator[str]:
    """The operator applies none of a drain's rules, so only a disruption budget stops it."""
    lost = {(pod.namespace, pod.name) for pod in gpu_pods(nodes, context)}
    pods = [pod for pod in context.pods_on(nodes) if (pod.namespace, pod.name) in lost]
    evicted = [pod for pod in pods if _is_evicted(pod, config)]
    if left := [str(pod) for pod in pods if not _is_evicted(pod, config)]:
        yield (
            f"the operator does not evict {listed(left)}, so the driver changes under them, or "
            "cannot be unloaded: stop them first"
        )
    policy = config.fields("driver", "upgradePolicy")
    if "nodeDrainPolicy" in policy:
        path = ("driver", "upgradePolicy", "nodeDrainPolicy", "timeoutSeconds")
        seconds = config.get(*path, default=300)
    elif "podDeletionPolicy" in policy:  # It deletes the pods, which no budget prevents.
        return
    else:
        seconds = 0
    fate = f"fails after {seconds} s" if seconds else "waits until it times out"
    yield from budget_notes(over_budget(evicted, context), fate)


def _is_evicted(pod: Pod, config: DeviceConfig) -> bool:
    by_mount = pod.mounts_dri and config.release.evicts_dri_pods
    return by_mount or any(map(_EVICTED_FOR.fullmatch, pod.devices))
