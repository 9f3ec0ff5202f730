"""The jobs that run while an edit lands, and the people who step in afterwards."""

from contextlib import suppress
from random import Random

from conformance.forecasts.observation import Snapshot
from conformance.forecasts.setups import NODES
from conformance.gpu_operator import NAMESPACE
from conformance.pods import UPGRADE_STATE, container, gpus, label, offered, owner_kind, runs
from conformance.rig import JOBS, Rig, job
from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json
from gitopsd.sandbox.kube import KubeError
from gitopsd.sandbox.pod_status import status_for

_READERS = ("nvidia-device-plugin", "nvidia-mig-manager")
_SHARED_MEMORY = {"name": "shm", "emptyDir": {"medium": "Memory"}}


class Workloads:
    def __init__(self, rig: Rig, random: Random) -> None:
        self._rig, self._kube, self._random = rig, rig.kube, random
        self._started = 0

    def fill(self) -> bool:
        """Each node gets a job with a GPU and one without; now and then one is hard to evict.

        False if all were there.
        """
        now, started = Snapshot(self._rig), self._started
        pods = [pod for pod in now.pods if pod["metadata"]["namespace"] == JOBS]
        kept = [pod for pod in pods if runs(pod) and _is_usual(pod, now)]
        for pod in pods:
            if pod not in kept:
                self._delete(pod)
        for name in NODES:
            here = [pod for pod in kept if pod["spec"]["nodeName"] == name]
            resources = sorted(offered(now.nodes[name]))
            if all(map(gpus, here)):
                self._start(name, {})
            if resources and not any(map(gpus, here)):
                self._start(name, {resources[0]: 1})
        name, kind, chance = (
            self._random.choice(NODES),
            self._random.random(),
            self._random.random(),
        )
        if chance < 0.12 and (resources := sorted(offered(now.nodes[name]))):
            self._start(name, {resources[0]: 1}, shared_memory=kind < 0.7, bare=kind >= 0.7)
        return kept != pods or started != self._started

    def cordon_at_times(self) -> set[str]:
        closed = {self._random.choice(NODES)} if self._random.random() < 0.08 else set()
        self.set_cordons(closed, cordoned=True)
        return closed

    def set_cordons(self, nodes: set[str], *, cordoned: bool) -> None:
        for name in nodes:
            self._kube.patch("Node", name, {"spec": {"unschedulable": cordoned}})

    def end_awaited_jobs(self) -> bool:
        """Those that the operator was told to wait for. False if it waits for none."""
        now = Snapshot(self._rig)
        waiting = now.in_state("wait-for-jobs-required")
        pods = [pod for pod in now.pods if pod["spec"].get("nodeName") in waiting]
        awaited = [pod for pod in pods if label(pod, "job") == "long" and runs(pod)]
        for pod in awaited:
            self._kube.set_status(
                "Pod", pod["metadata"]["name"], status_for(pod, "Completed"), JOBS
            )
        return bool(awaited)

    def restart_readers(self, config_maps: set[str], before: Snapshot) -> None:
        """Restarts the device plugins and MIG managers that mount these, and wakes the operator."""
        for pod in before.operands():
            mounted = {dig(each, "configMap", "name") for each in pod["spec"].get("volumes", ())}
            reads = any(container(pod, name) for name in _READERS)
            if reads and mounted & config_maps:
                self._delete(pod)
        for name in before.daemon_sets:
            nudge = {"metadata": {"annotations": {"nudged": str(self._random.random())}}}
            with suppress(KubeError):
                self._kube.patch("DaemonSet", name, nudge, NAMESPACE)

    def tidy_up(self) -> None:
        """As someone would who has had enough: no job, no cordon, and no pod that is behind."""
        now = Snapshot(self._rig)
        for pod in now.pods:
            if pod["metadata"]["namespace"] == JOBS:
                self._delete(pod)
        for pod in now.operands():
            if not runs(pod) or not _is_current(pod, now):
                self._delete(pod)
        fresh = {"metadata": {"labels": {UPGRADE_STATE: None}}, "spec": {"unschedulable": False}}
        for name in now.cordoned | (now.nodes.keys() - now.in_state("", "upgrade-done")):
            self._kube.patch("Node", name, fresh)

    def _start(
        self, node: str, limits: dict[str, int], *, shared_memory: bool = False, bare: bool = False
    ) -> None:
        self._started += 1
        body = job(f"{'train' if limits else 'web'}-{self._started}", limits, node=node)
        template = body["spec"]["template"]
        template["metadata"] = {"labels": {"job": "long" if node == NODES[1] else "short"}}
        template["spec"]["volumes"] = [_SHARED_MEMORY] if shared_memory else []
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": body["metadata"],
            "spec": template["spec"],
        }
        self._kube.create(pod if bare else body)

    def _delete(self, pod: Json) -> None:
        with suppress(KubeError):  # It may have gone by itself.
            self._kube.delete("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"])


def _is_usual(pod: Json, now: Snapshot) -> bool:
    plain = owner_kind(pod) == "Job" and not pod["spec"].get("volumes")
    return plain and gpus(pod).keys() <= offered(now.nodes[pod["spec"]["nodeName"]]).keys()


def _is_current(pod: Json, now: Snapshot) -> bool:
    owners = {owner["uid"] for owner in pod["metadata"].get("ownerReferences", ())}
    return any(
        each["metadata"]["uid"] in owners
        and each["status"].get("updatedNumberScheduled", 0)
        == each["status"]["desiredNumberScheduled"]
        for each in now.daemon_sets.values()
    )
