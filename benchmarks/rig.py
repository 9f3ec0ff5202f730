"""The control plane, fleet and Git host that all experiments share."""

import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from benchmarks import commands, usage, workload
from benchmarks.git_host import GitHost
from benchmarks.program import Program
from benchmarks.results import Sample, verify
from benchmarks.workload import identity, manifest
from gitopsd.model.objects import API_VERSION, DEFAULT_NAMESPACE
from gitopsd.model.record import Json
from gitopsd.providers.schema import gpu_crds
from gitopsd.sandbox.control_plane import Sandbox

_WEBHOOK_SECRET = "webhook"


class Rig:
    def __init__(self, sandbox: Sandbox, git: GitHost, program: Program) -> None:
        self.sandbox = sandbox
        self.kube = sandbox.kube
        self.git = git
        self.program = program
        self.settings = program.settings
        self.webhook_token = secrets.token_hex(16)
        self.cache = sandbox.folder / "cache"
        self.variables = {
            "KUBECONFIG": str(sandbox.kubeconfig),
            "KUBECACHEDIR": str(sandbox.folder / "kubectl"),
            "XDG_CACHE_HOME": str(self.cache),
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        self.env = program.env | self.variables

    def gitopsd(self, *arguments: object, cost: Sample | None = None, exits: int = 0) -> str:
        return commands.run([*self.program.command, *arguments], self.env, cost, exits)

    def kubectl(self, *arguments: object, cost: Sample | None = None) -> str:
        return commands.run([self.sandbox.binaries.kubectl, *arguments], self.env, cost)

    @contextmanager
    def metered(self) -> Iterator[Sample]:
        """When the block ends, the sample holds its requests and the servers' CPU time."""
        self.program.await_turn()
        cost, pids = Sample(), (self.sandbox.apiserver.pid, self.sandbox.etcd.pid)
        with self.sandbox.requests() as cost.requests:
            before = [usage.cpu_seconds(pid) for pid in pids]
            yield cost
            cost.apiserver_cpu, cost.etcd_cpu = (
                usage.cpu_seconds(pid) - earlier for pid, earlier in zip(pids, before, strict=True)
            )

    def collections(self) -> list[str]:
        """The API paths of all that a run leaves behind."""
        places = [
            *((kind, DEFAULT_NAMESPACE) for kind in ("Sync", "Inventory", "Operation", "Drift")),
            ("Lease", DEFAULT_NAMESPACE),
            *((kind, team) for kind in workload.SETTINGS_AT for team in workload.TEAMS),
            ("Package", ""),
            ("ClusterPolicy", ""),
            ("DeviceConfig", "kube-amd-gpu"),
        ]
        return [self.kube.path(kind, namespace=namespace) for kind, namespace in places]

    def clear(self) -> None:
        """Back to a cluster that was never synced, and to an empty Git cache."""
        for path in self.collections():
            self.kube.request("DELETE", path)
            verify(not self.kube.request("GET", path)["items"], f"{path} could not be emptied")
        shutil.rmtree(self.cache, ignore_errors=True)

    def verify_holds(self, wanted: Sequence[Json]) -> None:
        """Every field of every object, read with a client that is not gitopsd's."""
        kinds = {body["kind"] for body in wanted}
        live = {identity(body): body for kind in kinds for body in self.kube.list(kind)}
        wrong = [identity(body) for body in wanted if not _within(body, live.get(identity(body)))]
        verify(not wrong, f"{len(wrong)} objects are missing or differ, among them {wrong[:3]}")


def sync_manifest(name: str, url: str, path: str, **spec: str) -> Json:
    source = {"url": url, "path": path, "webhookSecretRef": {"name": _WEBHOOK_SECRET}}
    return manifest(API_VERSION, "Sync", name, DEFAULT_NAMESPACE, spec={"source": source, **spec})


@contextmanager
def open_rig(program: Program) -> Iterator[Rig]:
    with Sandbox(audited=True, flags=["--delete-collection-workers=8"]) as sandbox:
        git = GitHost(sandbox.folder / "git")
        with git.process:
            rig = Rig(sandbox, git, program)
            _furnish(rig)
            yield rig


def _furnish(rig: Rig) -> None:
    """Namespaces and CRDs stay outside Git: without them, kubectl's dry run would fail."""
    rig.kube.install_crds([*gpu_crds(), workload.job_queue_crd()])
    rig.kube.apply_all(manifest("v1", "Namespace", name) for name in workload.NAMESPACES)
    rig.kube.apply_all(workload.fleet(rig.settings.nodes, rig.settings.pods))
    rig.gitopsd("init", "install", "--repo", rig.git.repository("empty").url)
    token = {"token": rig.webhook_token}
    rig.kube.apply(manifest("v1", "Secret", _WEBHOOK_SECRET, DEFAULT_NAMESPACE, stringData=token))
    rig.kubectl("get", "syncs")  # Fills kubectl's discovery cache, as a user's is.


def _within(wanted: Any, live: Any) -> bool:
    """The server adds defaults."""
    if isinstance(wanted, dict):
        return isinstance(live, dict) and all(_within(v, live.get(k)) for k, v in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(wanted) == len(live) and all(map(_within, wanted, live))
    return bool(wanted == live)
