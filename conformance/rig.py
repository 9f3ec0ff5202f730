"""A cluster with no GPUs in which the real operator runs beside gitopsd."""

import io
import json
import os
import socket
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, Self

from conformance.bell import Bell
from conformance.gpu_operator import NAMESPACE, Operator
from conformance.operands import GPUS_PER_NODE, Operands
from conformance.stillness import Stillness
from conformance.witness import Witness
from gitopsd.cli.main import run
from gitopsd.model.record import Json
from gitopsd.sandbox import fleet
from gitopsd.sandbox.control_plane import Sandbox
from gitopsd.sandbox.controllers import controllers
from gitopsd.sandbox.kubelet import KINDS, Kubelet
from gitopsd.sandbox.process import Process, free_port
from gitopsd.sandbox.repository import ScratchRepository
from gitopsd.sandbox.waiting import wait_for
from gitopsd.sandbox.watcher import Watcher

JOBS = "jobs"
"""The workloads' namespace."""
_BY_KUBELET = "volumes.kubernetes.io/controller-managed-attach-detach"
_CPU_NODE = "cpu-1"
_HARDWARE = {
    "nvidia.com/gpu.product": "NVIDIA-A100-SXM4-40GB",
    "nvidia.com/gpu.family": "ampere",
    "nvidia.com/gpu.count": str(GPUS_PER_NODE),
}


def gpu_node(name: str, labels: Mapping[str, str] | None = None, **facts: Any) -> Json:
    """As it joins: the operator has yet to label it, and no device plugin offers its GPUs."""
    node = fleet.gpu_node(name, labels={**_HARDWARE, **(labels or {})}, **facts)
    del node["metadata"]["labels"]["nvidia.com/gpu.present"], node["spec"]
    del node["status"]["capacity"]["nvidia.com/gpu"]
    # Every kubelet sets this. Operators before v26.7 crash on a node with no annotations.
    node["metadata"]["annotations"] = {_BY_KUBELET: "true"}
    return node


def job(name: str, gpus: Mapping[str, int], seconds: float | None = None, node: str = "") -> Json:
    """A Job that is not tried again. With no `seconds` it never ends."""
    container = {
        "name": "main",
        "image": "registry.example.com/trainer:1",
        "command": ["sleep", "infinity" if seconds is None else str(seconds)],
        "resources": {"limits": {resource: str(count) for resource, count in gpus.items()}},
    }
    selector = {"kubernetes.io/hostname": node} if node else {}
    pod = {"restartPolicy": "Never", "nodeSelector": selector, "containers": [container]}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": JOBS},
        "spec": {"backoffLimit": 0, "template": {"spec": pod}},
    }


class Rig:
    """Runs inside a `with` block. The Sync `prod` follows `repo`; logs go to the folder `logs`."""

    def __init__(self, operator: Operator, nodes: Iterable[Json], logs: Path) -> None:
        self.operator, self.logs = operator, logs
        self._nodes = [fleet.gpu_node(_CPU_NODE, gpus=0), *nodes]
        self._metrics_port = free_port()

    def __enter__(self) -> Self:
        self.logs.mkdir(parents=True, exist_ok=True)
        os.environ.setdefault("GOGC", "400")
        with ExitStack() as stack:
            self._cleanup = stack
            self.sandbox = stack.enter_context(Sandbox())
            self.kube = self.sandbox.kube
            self._install()
            manager = stack.enter_context(controllers(self.sandbox)).metrics
            self.watcher = stack.enter_context(Watcher(self.kube, *KINDS, "DaemonSet"))
            self.witness = Witness(self.watcher)
            operands = Operands(self.kube, self.watcher)
            self.kubelet = stack.enter_context(Kubelet(self.kube, self.watcher, operands))
            bell = stack.enter_context(Bell(self.kube, self.watcher))
            urls = f"http://127.0.0.1:{self._metrics_port}/metrics", manager
            self.stillness = Stillness(self.watcher, self.kubelet, bell, urls, self.sandbox.ca_file)
            self.start_operator()
            self.repo = ScratchRepository(self.sandbox.folder / "repo")
            self.gitopsd("init", "prod", "--repo", self.repo.url)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def settle(self, timeout: float = 180) -> None:
        """Returns once nothing more happens by itself, other than on a timer."""
        self.stillness.wait(timeout)

    def gitopsd(self, *arguments: str) -> Json:
        """Runs a command in this process, and gives its JSON. An error is in `findings`."""
        with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()):
            run([*arguments, "--kubeconfig", str(self.sandbox.kubeconfig), "-o", "json"])
        answer: Json = json.loads(output.getvalue())
        return answer

    def start_controller(self, *options: str) -> Process:
        """`gitopsd run`, as a process that can be killed."""
        kubeconfig = f"--kubeconfig={self.sandbox.kubeconfig}"
        command = [sys.executable, "-m", "gitopsd", "run", kubeconfig, *options]
        process = Process(command, self.logs / "gitopsd.log")
        self._cleanup.callback(process.kill)
        return process

    def start_operator(self) -> None:
        log = self.logs / "gpu-operator.log"
        self.process = self.operator.start(self.sandbox.kubeconfig, self._metrics_port, log)
        self._cleanup.callback(self.process.kill)
        wait_for(self._operator_listens, "the operator to start")

    def _operator_listens(self) -> bool:
        if not self.process.running:
            raise ChildProcessError(f"the operator exited:\n{self.process.tail()}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._metrics_port)) == 0

    def _install(self) -> None:
        self.kube.install_crds(self.operator.crds)
        for name in (NAMESPACE, JOBS):
            self.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        self.kube.apply_all([*self._nodes, self.operator.deployment(_CPU_NODE)])
