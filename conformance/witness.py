"""What happened in the cluster, from its watches alone."""

from dataclasses import dataclass, field

from conformance.gpu_operator import NAMESPACE
from conformance.pods import DRIVER, container, gpus, installs, name_of, owner_kind, runs
from gitopsd.model.record import Json
from gitopsd.sandbox.pod_status import state_of
from gitopsd.sandbox.watcher import Watcher


@dataclass
class Seen:
    """Pods are named `namespace/name`. Those of DaemonSets and the operator are no workloads."""

    cordoned: set[str] = field(default_factory=set)
    most_cordoned: int = 0
    """At one time."""
    driver_stopped: set[str] = field(default_factory=set)
    """Nodes whose driver pod was deleted."""
    lost: set[str] = field(default_factory=set)
    """Workloads that ran, and were evicted, deleted or failed."""
    completed: set[str] = field(default_factory=set)
    driver_changed_under: set[str] = field(default_factory=set)
    """GPU pods that ran while their node's driver pod was replaced by one with another driver."""


class Witness:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._closed: set[str] = set()
        self._installed: dict[str, str] = {}
        self.seen = Seen()
        watcher.listen(self._note)

    def start_over(self) -> Seen:
        """Gives what was seen until now."""
        with self._watcher.lock:
            seen, self.seen = self.seen, Seen(most_cordoned=len(self._closed))
        return seen

    def _note(self, kind: str, before: Json | None, after: Json | None) -> None:
        body = after or before or {}
        if kind == "Node":
            self._node(name_of(body), bool(after and after["spec"].get("unschedulable")))
        elif kind == "Pod" and container(body, DRIVER):
            self._driver(before, after)
        elif kind == "Pod" and is_workload(body):
            self._workload(before, after)

    def _node(self, name: str, closed: bool) -> None:
        if closed and name not in self._closed:
            self.seen.cordoned.add(name)
        self._closed = self._closed | {name} if closed else self._closed - {name}
        self.seen.most_cordoned = max(self.seen.most_cordoned, len(self._closed))

    def _driver(self, before: Json | None, after: Json | None) -> None:
        node = (after or before or {})["spec"].get("nodeName")
        if not node:
            return
        if after is None:
            self.seen.driver_stopped.add(node)
        elif "deletionTimestamp" not in after["metadata"]:
            if self._installed.get(node, installs(after)) != installs(after):
                self.seen.driver_changed_under |= gpu_pods_on(node, self._watcher)
            self._installed[node] = installs(after)

    def _workload(self, before: Json | None, after: Json | None) -> None:
        if before and runs(before) and not (after and runs(after)):
            finished = after and state_of(after) == "Completed"
            (self.seen.completed if finished else self.seen.lost).add(name_of(before))


def is_workload(pod: Json) -> bool:
    return pod["metadata"]["namespace"] != NAMESPACE and owner_kind(pod) != "DaemonSet"


def gpu_pods_on(node: str, watcher: Watcher) -> set[str]:
    here = (pod for pod in watcher.all("Pod") if pod["spec"].get("nodeName") == node)
    return {name_of(pod) for pod in here if gpus(pod) and runs(pod)}
