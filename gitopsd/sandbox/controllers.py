"""The real kube-scheduler and kube-controller-manager, for a sandbox whose pods should run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gitopsd.sandbox.control_plane import Sandbox
from gitopsd.sandbox.process import Process, free_port

_CONTROLLERS = (
    "daemonset",
    "deployment",
    "replicaset",
    "statefulset",
    "job",
    "disruption",
    "garbagecollector",
    "podgc",
    "nodelifecycle",
    "taint-eviction-controller",
)
_REQUESTS_A_SECOND = 1000


class Controllers(NamedTuple):
    scheduler: Process
    manager: Process
    metrics: str
    """The controller manager's, on loopback, behind the API server's certificate."""


@contextmanager
def controllers(sandbox: Sandbox) -> Iterator[Controllers]:
    """Install CRDs first: the garbage collector looks for new kinds only every 30 seconds."""
    port = free_port()
    with (
        Process(_scheduler(sandbox), sandbox.folder / "kube-scheduler.log") as scheduler,
        Process(_manager(sandbox, port), sandbox.folder / "kube-controller-manager.log") as manager,
    ):
        yield Controllers(scheduler, manager, f"https://127.0.0.1:{port}/metrics")


def _scheduler(sandbox: Sandbox) -> list[str]:
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(sandbox.kubeconfig), "qps": _REQUESTS_A_SECOND},
        "leaderElection": {"leaderElect": False},
        "podMaxBackoffSeconds": 1,
    }
    path = sandbox.folder / "scheduler.json"
    path.write_text(json.dumps(config))
    return [sandbox.binaries.beside("kube-scheduler"), f"--config={path}", "--secure-port=0"]


def _manager(sandbox: Sandbox, port: int) -> list[str]:
    return [
        sandbox.binaries.beside("kube-controller-manager"),
        f"--kubeconfig={sandbox.kubeconfig}",
        f"--controllers={','.join(_CONTROLLERS)}",
        f"--kube-api-qps={_REQUESTS_A_SECOND}",
        f"--kube-api-burst={_REQUESTS_A_SECOND}",
        "--leader-elect=false",
        "--bind-address=127.0.0.1",
        f"--secure-port={port}",
        f"--tls-cert-file={sandbox.ca_file}",
        f"--tls-private-key-file={sandbox.key_file}",
        "--authorization-always-allow-paths=/metrics",
        # No kubelet renews a Lease, so a node is as ready as its condition says.
        "--node-monitor-grace-period=168h",
        "--node-startup-grace-period=168h",
    ]
