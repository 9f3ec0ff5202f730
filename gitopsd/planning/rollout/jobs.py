"""The pods on a node: which end by themselves, and which belong to one job."""

from collections.abc import Hashable

from gitopsd.model.fleet import Pod
from gitopsd.model.rollout.drivers import Driver, GpuPod
from gitopsd.model.rollout.state import CHECK_LABEL

_SERVICES = ("ReplicaSet", "Deployment", "StatefulSet", "ReplicationController")
_BOUND_TO_NODE = ("DaemonSet", "Node")
_JOB_LABELS = (
    "jobset.sigs.k8s.io/jobset-name",
    "training.kubeflow.org/job-name",
    "scheduling.x-k8s.io/pod-group",
    "kueue.x-k8s.io/pod-group-name",
    "volcano.sh/job-name",
    "ray.io/cluster",
)
"""Each names a job whose pods can have different owners."""


def work_on(driver: Driver) -> list[GpuPod]:
    return [each for each in driver.pods if CHECK_LABEL not in each.pod.labels]


def never_ends(pod: Pod) -> bool:
    """Its controller starts it elsewhere once it is evicted."""
    return pod.owner_kind in _SERVICES


def is_bound(pod: Pod) -> bool:
    """It neither ends nor moves: evicted, it comes back to its node, cordoned or not."""
    return pod.owner_kind in _BOUND_TO_NODE


def job_of(pod: Pod) -> Hashable:
    for label in _JOB_LABELS:
        if name := pod.labels.get(label):
            return pod.namespace, label, name
    return pod.namespace, pod.owner_kind, pod.owner_name or pod.name


def jobs_on(driver: Driver) -> list[GpuPod]:
    return [each for each in work_on(driver) if not (never_ends(each.pod) or is_bound(each.pod))]
