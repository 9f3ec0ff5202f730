"""What a page takes for granted: a checkout, a cluster, and what has happened there before."""

import shutil
from contextlib import closing

from gitopsd.cli.serve import running_controller
from gitopsd.cluster.connection import connect
from gitopsd.model.helm.spec import ChartRef
from gitopsd.model.ownership import HELM_NAMESPACE, HELM_RELEASE
from gitopsd.providers.nvidia.chart.install import REPOSITORY as NVIDIA
from gitopsd.reconcile.offline import render
from gitopsd.sandbox.repository import ScratchRepository
from gitopsd.source.charts import cache
from tests.docs.pages import ROOT
from tests.support import cluster, config_map, gpu_node, gpu_pod, manifest
from tests.support.charts import archive, nvidia_chart
from tests.support.git_servers import Authority, GitHttpServer, SshServer, basic

REPOSITORY = "https://git.example.com/platform/config.git"
OVER_SSH = "ssh://git@git.example.com/platform/config.git"
_LEFT_BEHIND = (
    *("Sync", "Inventory", "Operation", "Drift", "Secret", "ConfigMap", "ResourceQuota"),
    *("ClusterPolicy", "NVIDIADriver", "DeviceConfig", "Package", "Deployment", "DaemonSet"),
)


class Stage:
    """A clone of REPOSITORY as the working directory, and an emptied cluster."""

    def __init__(self, sandbox, reader, folder, monkeypatch, cleanup, program):
        self.sandbox, self.kube, self.reader = sandbox, sandbox.kube, reader
        self.folder, self.monkeypatch, self.cleanup = folder, monkeypatch, cleanup
        self.program = program

    def start_afresh(self):
        cluster.clear(self.kube, *_LEFT_BEHIND)
        for lease in self.kube.list("Lease", "gitopsd"):
            self.kube.delete("Lease", lease["metadata"]["name"], "gitopsd")
        self.clone = ScratchRepository(self.folder / cluster.unique("config"))
        self.remote = ScratchRepository(self.folder / cluster.unique("remote"))
        self.remote.git("config", "receive.denyCurrentBranch", "ignore")
        self.clone.git("remote", "add", "origin", self.remote.url)
        self.push({"README.md": "Our clusters.\n"})
        self.reader.stand_ins = {REPOSITORY: self.remote.url}
        self.monkeypatch.chdir(self.clone.path)

    def push(self, files=None):
        self.clone.commit(files)
        self.clone.git("push", "--set-upstream", "origin", "main")

    def edit(self, file, old, new):
        text = (self.clone.path / file).read_text()
        assert old in text
        self.push({file: text.replace(old, new)})

    def type(self, *commands):
        for command in commands:
            self.reader.type(command)


def furnish(kube):
    """Once for all pages. An API server alone never finishes deleting a namespace."""
    kube.apply_all(manifest("v1", "Namespace", name) for name in ("gpu-operator", "training"))
    kube.apply_all(gpu_node(f"prod-gpu-{number}", os_version="24.04") for number in (1, 2))
    kube.apply(gpu_pod("train-1", "training", "prod-gpu-1"))


def fleet(stage):
    shutil.copytree(ROOT / "examples/fleet", stage.clone.path, dirs_exist_ok=True)
    stage.push()


def own_checkout(stage):
    for name in ("examples", "config"):
        shutil.copytree(ROOT / name, stage.clone.path / name)
    fleet(stage)


def with_nvidias_chart(stage):
    """A stand-in, as if it had been fetched."""
    cache.keep(ChartRef(NVIDIA, "gpu-operator", "v26.7.0"), archive(nvidia_chart("v26.7.0")))


def under_flux(stage):
    """With a driver bump in the work tree."""
    shutil.copytree(ROOT / "examples/flux", stage.clone.path, dirs_exist_ok=True)
    stage.push()
    release = stage.clone.path / "infrastructure/gpu-operator/release.yaml"
    release.write_text(release.read_text().replace("580.126.20", "595.91.07"))


def synced(stage):
    fleet(stage)
    stage.type(f"gitopsd init prod --repo {REPOSITORY} --path clusters/prod", "gitopsd sync")


def installed_by_helm(stage):
    stage.start_afresh()
    objects = render(ROOT / "examples/fleet/clusters/prod").objects
    [policy] = (body for body in objects if body["kind"] == "ClusterPolicy")
    metadata = {
        "name": "cluster-policy",
        "labels": {**policy["metadata"]["labels"], "app.kubernetes.io/managed-by": "Helm"},
        "annotations": {HELM_RELEASE: "gpu-operator", HELM_NAMESPACE: "gpu-operator"},
    }
    stage.kube.apply({**policy, "metadata": metadata}, manager="helm")


def behind_https(stage):
    authority = Authority(stage.folder / "ca")
    server = GitHttpServer(stage.folder, authority=authority, authorization=basic("git", "t0ken"))
    stage.reader.stand_ins[REPOSITORY] = stage.cleanup.enter_context(server).url(stage.remote)
    stage.clone.write({"token.txt": "t0ken\n", "ca.crt": authority.pem})


def behind_ssh(stage):
    """`ssh-keygen` makes the key, so the server reads the authorized one where that puts it."""
    server = stage.cleanup.enter_context(SshServer(stage.program("sshd"), stage.folder / "sshd"))
    keys = stage.folder / "sshd/authorized_keys"
    keys.unlink()
    keys.symlink_to(stage.clone.path / "deploy-key.pub")
    stage.reader.stand_ins |= {
        OVER_SSH: server.url(stage.remote),
        "ssh-keyscan git.example.com": f"ssh-keyscan -p {server.port} 127.0.0.1",
    }


def after_a_bad_commit(stage):
    """No operator runs, so only a Sync without GPU resources is ever seen healthy."""
    stage.push({"settings.yaml": config_map("settings", "training", mode="safe")})
    stage.type(f"gitopsd init prod --repo {REPOSITORY}", "gitopsd sync")
    stage.edit("settings.yaml", "safe", "bad")
    stage.type("gitopsd sync")


def with_held_driver(stage):
    stage.start_afresh()
    synced(stage)
    stage.edit("base/nvidia.yaml", "580.82.07", "580.95.05")


def with_edge_cluster(stage):
    shutil.copy(stage.sandbox.kubeconfig, "edge.kubeconfig")


def with_receivers(stage):
    """No controller runs, so nothing is sent."""
    stage.clone.write({"urls.txt": "json://127.0.0.1/alerts\n"})
    stage.monkeypatch.setenv("TOKEN", "t0ken")


def with_controller(stage):
    api = stage.cleanup.enter_context(closing(connect(str(stage.sandbox.kubeconfig), None)))
    url = stage.cleanup.enter_context(running_controller(api, "gitopsd", "127.0.0.1:0"))
    stage.reader.stand_ins["http://localhost:8080"] = url
    stage.monkeypatch.setenv("TOKEN", stage.sandbox.tokens["admin"])


# By page, and then by the heading that they come before; "" is the top. The default is `synced`.
SCENES = {
    "README.md": {"": [own_checkout]},
    "examples/README.md": {"": [own_checkout]},
    "docs/getting-started.md": {"": [with_nvidias_chart], "Import what runs": [installed_by_helm]},
    "docs/intent.md": {"": []},
    "docs/on-call.md": {"": [after_a_bad_commit], "A held change": [with_held_driver]},
    "docs/review.md": {"": [under_flux]},
    "docs/running.md": {"": [own_checkout, with_edge_cluster]},
    "docs/signals.md": {"": [synced, with_receivers]},
    "docs/sources.md": {"": [fleet], "HTTPS": [behind_https], "SSH": [behind_ssh]},
    "docs/web.md": {"": [synced, with_controller]},
}
