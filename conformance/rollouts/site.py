"""Twelve GPU nodes under a running controller, and what can be seen of them from outside."""

import time
from collections.abc import Callable
from itertools import count

from conformance.gpu_operator import NAMESPACE
from conformance.pods import DRIVER, UPGRADE_STATE, container, label, name_of, offered, runs
from conformance.rig import JOBS, Rig, gpu_node
from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json
from gitopsd.sandbox.waiting import wait_for

NAMES = [f"gpu-{number:02}" for number in range(1, 13)]
_POOLS = ("blue", "green")
_OUR_MARKS = (
    "gitopsd.io/",
    "nvidia.com/gpu-driver-upgrade.skip",
    "nvidia.com/gpu-driver-upgrade.node-initial-state",
)
_PATIENCE = 900


def nodes() -> list[Json]:
    return [gpu_node(name, {"pool": _POOLS[index % 2]}) for index, name in enumerate(NAMES)]


class Site:
    """With `pools`, two NVIDIADrivers give the nodes their driver; else the ClusterPolicy does."""

    def __init__(self, rig: Rig, *, pools: bool) -> None:
        self.rig, self._pools = rig, pools
        self._versions = (f"580.{number}.01" for number in count(100))
        self.version = self.next_version()
        self.commit(self.version, None)
        rig.gitopsd("init", "prod", "--repo", rig.repo.url, "--interval", "1s")
        self.controller = rig.start_controller()
        self.wait(lambda: self.serves(self.version), "the first driver")

    def next_version(self) -> str:
        return next(self._versions)

    def commit(self, version: str, rollout: Json | None, at_once: int = 1) -> str:
        """`at_once` is the operator's own pace, which counts only without a rollout."""
        driver = {"version": version, "upgradePolicy": {"maxParallelUpgrades": at_once}}
        pools = [{"name": name, "nodeSelector": {"pool": name}} for name in _POOLS if self._pools]
        spec = {"operatorVersion": self.rig.operator.version, "policy": {"driver": driver}}
        documents = [
            _document("Cluster", "prod", {"rollout": rollout} if rollout else {}),
            _document("NvidiaGPU", "cluster-policy", spec | {"driverPools": pools}),
        ]
        return self.rig.repo.commit({"intent.yaml": documents}, f"Driver {version}")

    def await_hold(self, commit: str) -> None:
        def held() -> bool:
            return dig(self.status, "fetched", "id") == commit and bool(self.status.get("holds"))

        self.wait(held, "the change to be held")

    def approve(self) -> None:
        """Again, if a kill has interrupted the request before it took effect."""
        while self.rig.gitopsd("approve", "--yes").get("outcome") == "failed":
            time.sleep(1)

    def restart_controller(self, after: float) -> None:
        """SIGKILL, so the next one also has to wait until the Lease runs out."""
        self.controller.kill()
        time.sleep(after)
        self.controller = self.rig.start_controller()

    def wait(self, done: Callable[[], object], what: str) -> None:
        wait_for(done, what, _PATIENCE)

    @property
    def sync(self) -> Json:
        return self.rig.kube.get("Sync", "prod", "gitopsd") or {}

    @property
    def status(self) -> Json:
        return dict(self.sync.get("status", {}))

    @property
    def rollout(self) -> Json:
        return dict(self.status.get("rollout", {}))

    @property
    def gpu_nodes(self) -> list[Json]:
        return [node for node in self.rig.watcher.all("Node") if name_of(node) in NAMES]

    def running_jobs(self) -> int:
        pods = self.rig.watcher.all("Pod")
        return sum(pod["metadata"]["namespace"] == JOBS and runs(pod) for pod in pods)

    def serves(self, version: str) -> bool:
        """Every node runs that driver, offers its GPUs, and takes work."""
        current = {
            pod["spec"]["nodeName"]
            for pod in self.rig.watcher.all("Pod")
            if runs(pod) and f":{version}-" in (container(pod, DRIVER) or {}).get("image", "")
        }
        return current == {*NAMES} and all(
            label(node, UPGRADE_STATE) == "upgrade-done"
            and offered(node)
            and not node["spec"].get("unschedulable")
            for node in self.gpu_nodes
        )

    def left_behind(self) -> list[str]:
        marks = [
            f"{key} on {name_of(node)}"
            for node in self.rig.kube.list("Node")
            for part in ("labels", "annotations")
            for key in node["metadata"].get(part, ())
            if key.startswith(_OUR_MARKS)
        ]
        checks = map(name_of, self.rig.kube.list("Job", NAMESPACE))
        return [*marks, *checks, *self.sync["metadata"].get("finalizers", ())]


def _document(kind: str, name: str, spec: Json) -> Json:
    head = {"apiVersion": "gitopsd.io/v1alpha1", "kind": kind}
    return head | {"metadata": {"name": name}, "spec": spec}
