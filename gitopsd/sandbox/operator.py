"""A simulation of how NVIDIA's operator upgrades the drivers of a ClusterPolicy."""

import hashlib
import threading
from contextlib import suppress
from itertools import count
from typing import Self

from gitopsd.model.fields.paths import dig
from gitopsd.model.objects import annotations_of, labels_of
from gitopsd.model.record import Json
from gitopsd.sandbox.kube import Kube, KubeError
from gitopsd.sandbox.pod_status import state_of, status_for

_NAME = "simulated-driver"
_LABELS = {"app": "nvidia-driver-daemonset"}
_GPU_NODE = {"nvidia.com/gpu.present": "true"}
_REVISION = "controller-revision-hash"
_STATE, _SKIP = "nvidia.com/gpu-driver-upgrade-state", "nvidia.com/gpu-driver-upgrade.skip"
_WAS_CORDONED = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable"
_PAUSE = 0.15


class SimulatedOperator:
    """Runs inside a `with` block. It evicts GPU pods as the real one does, but keeps no pace.

    It also stands in for the DaemonSet controller and the kubelets: a driver runs unless its
    version holds the word `crashing`, and a deleted pod goes.
    """

    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube, self._namespace = kube, namespace
        self.evicted: list[str] = []
        self._revisions = count(1)
        self._template: Json = {}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        for _ in range(2):  # The driver pods, then the nodes' states.
            self._reconcile()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()

    def versions(self) -> dict[str, str]:
        """The driver of each node whose driver pod runs."""
        pods = self._kube.list("Pod", self._namespace, selector=_REVISION)
        return {
            pod["spec"]["nodeName"]: annotations_of(pod)["version"]
            for pod in pods
            if state_of(pod) == "Running"
        }

    def _run(self) -> None:
        while not self._stopped.wait(_PAUSE):
            with suppress(KubeError):  # Another write came first.
                self._reconcile()

    def _reconcile(self) -> None:
        [policy] = self._kube.list("ClusterPolicy")
        self._follow(policy)
        pods = self._kube.list("Pod")
        for pod in pods:
            if "deletionTimestamp" in pod["metadata"]:
                self._delete(pod)
        for node in self._kube.list("Node", selector="nvidia.com/gpu.present"):
            name = node["metadata"]["name"]
            own = [pod for pod in pods if pod["spec"].get("nodeName") == name]
            if driver := next((pod for pod in own if _REVISION in labels_of(pod)), None):
                self._upgrade(node, driver, own)
            else:
                self._install(name)

    def _follow(self, policy: Json) -> None:
        driver = policy["spec"]["driver"]
        image = f"{driver['repository']}/{driver['image']}:{driver['version']}-ubuntu22.04"
        revision = hashlib.sha256(image.encode()).hexdigest()[:10]
        labels = _LABELS | {_REVISION: revision}
        template = {
            "metadata": {"labels": labels, "annotations": {"version": driver["version"]}},
            "spec": {
                "nodeSelector": _GPU_NODE,
                "containers": [{"name": "nvidia-driver-ctr", "image": image}],
            },
        }
        if template != self._template:
            spec = {"selector": {"matchLabels": _LABELS}, "template": template}
            self._daemon_set = self._kube.apply(self._owned("DaemonSet", _NAME, policy, spec=spec))
            body = self._owned("ControllerRevision", f"{_NAME}-{revision}", self._daemon_set)
            body["metadata"]["labels"] = labels
            self._kube.apply(body | {"revision": next(self._revisions), "data": {}})
            self._template = template

    def _install(self, node: str) -> None:
        spec, metadata = self._template["spec"] | {"nodeName": node}, self._template["metadata"]
        pod = self._owned("Pod", f"{_NAME}-{node}", self._daemon_set, spec=spec)
        pod["metadata"] |= metadata
        crashes = "crashing" in metadata["annotations"]["version"]
        status = status_for(pod, "CrashLoopBackOff" if crashes else "Running")
        self._kube.apply(pod | {"apiVersion": "v1", "status": status})

    def _upgrade(self, node: Json, driver: Json, pods: list[Json]) -> None:
        labels = labels_of(node)
        current = labels_of(driver) == self._template["metadata"]["labels"]
        match labels.get(_STATE, ""):
            case "" | "upgrade-done" if not current:
                was = {_WAS_CORDONED: "true"} if dig(node, "spec", "unschedulable") else {}
                self._move(node, "upgrade-required", was)
            case "":
                self._move(node, "upgrade-done", {})
            case "upgrade-required" if labels.get(_SKIP) != "true":
                self._move(node, "pod-restart-required", {}, cordoned=True)
                for pod in filter(_holds_gpus, pods):
                    self.evicted.append(pod["metadata"]["name"])
                    self._delete(pod)
            case "pod-restart-required" if not current:
                self._delete(driver)
            case "pod-restart-required" | "upgrade-failed" if current:
                if state_of(driver) == "Running":
                    stays = _WAS_CORDONED in annotations_of(node)
                    self._move(node, "upgrade-done", {_WAS_CORDONED: None}, cordoned=stays)
                elif state_of(driver):
                    self._move(node, "upgrade-failed", {})

    def _move(self, node: Json, state: str, notes: Json, cordoned: bool | None = None) -> None:
        name, version = node["metadata"]["name"], node["metadata"]["resourceVersion"]
        metadata = {"resourceVersion": version, "labels": {_STATE: state}, "annotations": notes}
        spec = {} if cordoned is None else {"unschedulable": cordoned}
        self._kube.patch("Node", name, {"metadata": metadata, "spec": spec}, manager="gpu-operator")

    def _delete(self, pod: Json) -> None:
        self._kube.delete("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"])

    def _owned(self, kind: str, name: str, owner: Json, **rest: Json) -> Json:
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
        reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
        metadata = {"name": name, "namespace": self._namespace, "ownerReferences": [reference]}
        return {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, **rest}


def _holds_gpus(pod: Json) -> bool:
    limits = dig(pod, "spec", "containers", 0, "resources", "limits", default={})
    return "nvidia.com/gpu" in limits and dig(pod, "status", "phase") == "Running"
