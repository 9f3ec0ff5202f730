import os
import subprocess
import sys

import pytest

from gitopsd.model.findings import Failure
from gitopsd.sandbox.binaries import find_binaries
from gitopsd.sandbox.control_plane import Sandbox
from tests.support import KubeError, config_map, eventually, simulated_fleet
from tests.support.cluster import rule


@pytest.mark.cluster
def test_data_survives_a_restart_and_nothing_survives_the_sandbox():
    with Sandbox(users=["viewer"]) as sandbox:
        sandbox.kube.apply(config_map("kept", "default", mode="safe"))
        first = sandbox.apiserver

        sandbox.restart_apiserver()

        assert not first.running
        assert sandbox.kube.get("ConfigMap", "kept", "default")["data"] == {"mode": "safe"}
        with pytest.raises(KubeError, match=r"403.*viewer"):
            sandbox.client(sandbox.tokens["viewer"]).list("ConfigMap")
    assert not sandbox.etcd.running
    assert not sandbox.apiserver.running
    assert not sandbox.folder.exists()


@pytest.mark.cluster
def test_a_server_that_cannot_start_says_why():
    with pytest.raises(Failure, match="kube-apiserver exited") as raised, Sandbox(flags=["--nope"]):
        pass
    assert "unknown flag: --nope" in raised.value.findings[0].hint


def test_a_child_dies_with_a_parent_that_is_killed(tmp_path):
    """The child holds a FIFO open, so reading it ends only when the child does."""
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    script = (
        "import pathlib, sys, time; from gitopsd.sandbox.process import Process;"
        "child = Process(['sh', '-c', 'echo up; sleep 600'], pathlib.Path(sys.argv[1]));"
        "time.sleep(600)"
    )
    with (
        subprocess.Popen([sys.executable, "-c", script, fifo]) as parent,
        fifo.open("rb", 0) as pipe,
    ):
        assert pipe.read(3) == b"up\n"
        os.set_blocking(pipe.fileno(), False)
        assert pipe.read(1) is None

        parent.kill()

        eventually(lambda: pipe.read(1) == b"", "the child to end")


def test_assets_that_are_named_but_incomplete_are_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    with pytest.raises(Failure, match="lacks a program"):
        find_binaries()


def test_the_audit_log_tells_writes_from_dry_runs(sandbox, kube, kubectl, namespace):
    with sandbox.requests() as requests:
        kubectl("create", "configmap", "tried", "--dry-run=server")
        kubectl("create", "configmap", "made")
        kube.apply(config_map("uncounted", namespace))

    ours = [request for request in requests if request.namespace == namespace]
    assert [(r.verb, r.resource, r.writes) for r in ours] == [
        ("create", "configmaps", False),
        ("create", "configmaps", True),
    ]


def test_a_user_has_only_the_rights_given(make_user, namespace):
    user = make_user([rule("", "configmaps", "list")])

    assert user.kube.list("ConfigMap", namespace) == []
    with pytest.raises(KubeError, match="403"):
        user.kube.list("Secret", namespace)


def test_the_simulated_fleet_has_capacity_and_running_jobs(gpu_crds, kube, namespace):
    kube.apply_all(simulated_fleet(2, 4, namespace))

    assert [node["status"]["capacity"]["nvidia.com/gpu"] for node in kube.list("Node")] == ["8"] * 2
    assert [pod["status"]["phase"] for pod in kube.list("Pod")] == ["Running"] * 4


def test_a_scratch_repository_commits_what_it_is_given(repo):
    repo.commit({"a/one.yaml": [config_map("a"), config_map("b")], "gone.txt": "text"})
    commit = repo.commit({"gone.txt": None})

    assert repo.git("ls-tree", "-r", "--name-only", commit) == "a/one.yaml"
    assert repo.git("show", "main:a/one.yaml").count("kind: ConfigMap") == 2
