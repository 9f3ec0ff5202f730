"""A stand-in for every node's kubelet. It starts nothing, and writes the statuses that it would."""

import math
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json
from gitopsd.sandbox.kube import Kube, KubeError
from gitopsd.sandbox.pod_status import ENDED, State, state_of, status_for
from gitopsd.sandbox.watcher import Watcher

KINDS = ("Node", "Pod", "ConfigMap", "Secret")
_IMAGE = re.compile(r"([\w.-]+(:\d+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*(:\w[\w.-]*)?(@\w+:[0-9a-f]+)?")
_STARTED = ("Running", "CrashLoopBackOff")
_OVERTAKEN = (404, 409)


class Programs:
    """What the containers on a node do beyond running. As it stands: nothing."""

    def state(self, pod: Json, node: Json, pods: Sequence[Json]) -> State | None:
        """The state of a pod that has all it needs to start. None leaves that to its command."""
        return None

    def devices(self, node: Json, pods: Sequence[Json]) -> Mapping[str, int] | None:
        """All that device plugins offer. None leaves the node's capacity alone."""
        return None


class Kubelet:
    """A pod runs for ever, unless its command is `true`, `false` or `sleep SECONDS`.

    It does not start while a ConfigMap or Secret that it mounts is missing, nor with an image whose
    name holds one of the words in `unpullable`. With one of those in `crashing`, it crashes.
    The watcher needs `KINDS`.
    """

    def __init__(self, kube: Kube, watcher: Watcher, programs: Programs | None = None) -> None:
        self.unpullable = {"unpullable"}
        self.crashing = {"crashing"}
        self._kube, self._watcher = kube, watcher
        self._programs = programs or Programs()
        self._due: dict[str, float] = {}
        self._ends: dict[str, float] = {}
        self._working = self._stopped = False
        self._failure: Exception | None = None
        self._wake = threading.Condition()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._watcher.listen(self._notice)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._wake:
            self._stopped = True
            self._wake.notify()
        self._thread.join()

    @property
    def idle(self) -> bool:
        """Raises what stopped it, if anything did."""
        with self._wake:
            if self._failure:
                raise self._failure
            return not self._working and min(self._due.values(), default=math.inf) > time.time()

    def _notice(self, kind: str, before: Json | None, after: Json | None) -> None:
        body = after or before or {}
        if kind == "Node":
            self._visit_at(body["metadata"]["name"], 0)
        elif kind == "Pod" and body["spec"].get("nodeName"):
            self._visit_at(body["spec"]["nodeName"], 0)
        elif kind in ("ConfigMap", "Secret"):
            for node in self._watcher.all("Node"):
                self._visit_at(node["metadata"]["name"], 0)

    def _visit_at(self, node: str, when: float) -> None:
        with self._wake:
            self._due[node] = min(when, self._due.get(node, math.inf))
            self._wake.notify()

    def _run(self) -> None:
        try:
            while node := self._next():
                self._visit(node)
        except Exception as error:
            self._failure = error
            raise

    def _next(self) -> str | None:
        with self._wake:
            self._working = False
            while not self._stopped:
                node = min(self._due, key=self._due.__getitem__, default=None)
                if node and self._due[node] <= time.time():
                    del self._due[node]
                    self._working = True
                    return node
                self._wake.wait(self._due[node] - time.time() if node else None)
            return None

    def _visit(self, name: str) -> None:
        nodes = [node for node in self._watcher.all("Node") if node["metadata"]["name"] == name]
        pods = [pod for pod in self._watcher.all("Pod") if pod["spec"].get("nodeName") == name]
        for node in nodes:
            for pod in pods:
                self._tend(pod, node, pods)
            if (devices := self._programs.devices(node, pods)) is not None:
                self._offer(node, devices)

    def _tend(self, pod: Json, node: Json, pods: Sequence[Json]) -> None:
        metadata, current = pod["metadata"], state_of(pod)
        path = self._kube.path("Pod", metadata["name"], metadata["namespace"])
        leaving = "deletionTimestamp" in metadata
        if leaving and (current in ENDED or not metadata.get("finalizers")):
            if metadata["deletionGracePeriodSeconds"]:
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
                self._write("DELETE", path, options)
        elif current not in ENDED:
            state = "Error" if leaving else self._state(pod, node, pods)
            if state != current:
                seen = {"resourceVersion": metadata["resourceVersion"]}
                patch = {"metadata": seen, "status": status_for(pod, state)}
                self._write("PATCH", f"{path}/status", patch)

    def _state(self, pod: Json, node: Json, pods: Sequence[Json]) -> State:
        spec = pod["spec"]
        images = [each["image"] for each in (*spec.get("initContainers", ()), *spec["containers"])]
        if state_of(pod) not in _STARTED:
            if not all(self._exists(pod, *each) for each in _mounted(spec)):
                return "ContainerCreating"
            if not all(map(_IMAGE.fullmatch, images)):
                return "InvalidImageName"
            if any(word in image for word in self.unpullable for image in images):
                return "ImagePullBackOff"
            if not all(self._exists(pod, *each) for each in _read_as_variables(spec)):
                return "CreateContainerConfigError"
        if any(word in image for word in self.crashing for image in images):
            return "CrashLoopBackOff"
        return self._programs.state(pod, node, pods) or self._by_command(pod)

    def _by_command(self, pod: Json) -> State:
        container = pod["spec"]["containers"][0]
        match [*container.get("command", ()), *container.get("args", ())]:
            case ["true"]:
                return "Completed"
            case ["false"]:
                return "Error"
            case ["sleep", seconds] if seconds != "infinity":
                end = self._ends.setdefault(pod["metadata"]["uid"], time.time() + float(seconds))
                if end <= time.time():
                    return "Completed"
                self._visit_at(pod["spec"]["nodeName"], end)
        return "Running"

    def _exists(self, pod: Json, kind: str, name: str, source: Json) -> bool:
        keys = {item["key"] for item in source.get("items", ())}
        return source.get("optional") or any(
            (each["metadata"]["namespace"], each["metadata"]["name"])
            == (pod["metadata"]["namespace"], name)
            and keys <= each.get("data", {}).keys()
            for each in self._watcher.all(kind)
        )

    def _offer(self, node: Json, devices: Mapping[str, int]) -> None:
        """A resource that goes away stays listed, at zero, as with a real kubelet."""
        listed = {k: v for k, v in dig(node, "status", "capacity", default={}).items() if "/" in k}
        counts = dict.fromkeys(listed, "0") | {name: str(n) for name, n in devices.items()}
        if counts != listed:
            path = self._kube.path("Node", node["metadata"]["name"])
            patch = {"status": {"capacity": counts, "allocatable": counts}}
            self._write("PATCH", f"{path}/status", patch)

    def _write(self, method: str, path: str, body: Json) -> None:
        headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        try:
            self._kube.request(method, path, body, headers=headers)
        except KubeError as error:
            # The change that came first is on its way here, and brings another visit.
            if error.status not in _OVERTAKEN:
                raise


def _mounted(spec: Json) -> Iterator[tuple[str, str, Json]]:
    for volume in spec.get("volumes", ()):
        if source := volume.get("configMap"):
            yield "ConfigMap", source["name"], source
        elif source := volume.get("secret"):
            yield "Secret", source["secretName"], source


def _read_as_variables(spec: Json) -> Iterator[tuple[str, str, Json]]:
    for container in spec["containers"]:
        for entry in container.get("envFrom", ()):
            for kind, key in (("ConfigMap", "configMapRef"), ("Secret", "secretRef")):
                if source := entry.get(key):
                    yield kind, source["name"], source
