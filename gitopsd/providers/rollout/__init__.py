"""What the vendors share to have their driver upgrades rolled out node by node."""

from collections.abc import Iterator, Sequence

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Impact, NodeImpact
from gitopsd.model.rollout.drivers import Driver, GpuPod
from gitopsd.model.rollout.settings import RolloutSettings
from gitopsd.model.rollout.state import RolloutPlan, Upgrade
from gitopsd.providers.amd.changes.eviction import is_gpu
from gitopsd.providers.amd.releases import RESOURCE_DOMAIN
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.names import DOMAIN, is_container_gpu

_IS_GPU = {DOMAIN: is_container_gpu, RESOURCE_DOMAIN: is_gpu}
"""A vendor's domain also has other devices, such as network cards."""
_THROUGH_DRI = (RESOURCE_DOMAIN,)


def steered(upgrade: Upgrade, settings: RolloutSettings, notes: Sequence[str] = ()) -> Impact:
    """The impact of an upgrade that a rollout takes charge of."""
    return Impact(
        disruptive=True,
        reasons=(reason_for(upgrade, settings),),
        notes=tuple(notes),
        nodes=tuple(
            NodeImpact(name=name, effects=("cordon", "restart-driver")) for name in upgrade.nodes
        ),
        rollout=RolloutPlan(upgrades=(upgrade,)),
    )


def reason_for(upgrade: Upgrade, settings: RolloutSettings) -> str:
    """It goes into the hold's id, so an approval covers the pace and the fate of jobs."""
    jobs, batch = settings.jobs, settings.batch
    share = (
        f"{batch} of the nodes" if isinstance(batch, str) else f"{batch} node{'s' * (batch > 1)}"
    )
    limit = f", or are evicted after {jobs.wait}" if jobs.then == "evict" else ""
    return f"{upgrade.cause}: rolled out {share} at a time, each once its jobs have ended{limit}"


def occupied(nodes: Sequence[Node], domain: str, context: Context) -> Iterator[Driver]:
    """The nodes with their GPUs and the pods that use them, but nothing yet of their drivers."""
    counts = _IS_GPU[domain]
    work: dict[str, list[GpuPod]] = {node.name: [] for node in nodes}
    for pod in context.pods_on(nodes):
        asked = sum(count for name, count in pod.devices.items() if counts(name))
        gpus = asked + context.claimed_gpus(pod, domain)
        if gpus or (pod.mounts_dri and domain in _THROUGH_DRI and pod.owner_kind != "DaemonSet"):
            work[pod.node].append(GpuPod(pod, gpus))
    for node in nodes:
        models = (node.labels.get(f"{domain}/gpu.{key}") for key in ("product", "product-name"))
        gpus = sum(count for name, count in node.devices.items() if counts(name))
        yield Driver(node, next(filter(None, models), ""), gpus, work[node.name])
