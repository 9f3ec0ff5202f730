"""kubectl edits an object, `adopt` edits the checkout, and after the commit nothing differs."""

import json

import pytest
import yaml

from tests.support import config_map, deployment, manifest

OURS = "gitopsd.io/v1alpha1"
OVER_BASE = manifest(OURS, "Cluster", "prod", spec={"include": ["../base"]})


@pytest.fixture
def keep(gitopsd, repo, kubectl, sandbox, namespace):
    """Gives the files that `adopt` changed."""

    def round_trip(files, *edits, warnings=()):
        repo.commit(files)
        gitopsd("init", "prod", "--repo", repo.url, "--path", "prod", "--policy", "apply")
        gitopsd("sync")
        for edit in edits:
            kubectl(*edit)
        drifted = gitopsd("drift", "-o", "json", code=1).json["drifts"]
        ids = [(drift["object"]["kind"], drift["object"]["name"]) for drift in drifted]
        edited = contents(ids)

        adopted = gitopsd("adopt", repo.path / "prod", "-o", "json").json
        assert [finding["code"] for finding in adopted["findings"]] == list(warnings)
        repo.commit()
        gitopsd("sync")

        assert gitopsd("drift", "-o", "json").json["drifts"] == []
        assert gitopsd("plan", repo.path / "prod", "-o", "json").json["changes"] == []
        assert contents(ids) == edited
        return [edit["file"] for edit in adopted["edits"]]

    def contents(ids):
        bodies = (sandbox.kube.get(kind, name, namespace) for kind, name in ids)
        return [body and (body.get("spec"), body.get("data")) for body in bodies]

    return round_trip


def patch(target, **body):
    return "patch", target, "--type=merge", "-p", json.dumps(body)


def test_plain_manifests(keep, repo, namespace):
    env = [{"name": "A", "value": "a"}, {"name": "B", "value": "b"}]
    workload = deployment("api", namespace, env=env, resources={"limits": {"cpu": "1000m"}})
    files = {
        "prod/api.yaml": "# The public API.\n" + yaml.safe_dump(workload),
        "prod/settings.yaml": [config_map(name, namespace, mode="safe") for name in ("a", "b")],
    }

    changed = keep(
        files,
        ("set", "env", "deployment/api", "A-", "C=570.10"),
        ("set", "image", "deployment/api", "main=registry.example.com/app:2"),
        ("set", "resources", "deployment/api", "--limits=memory=1Gi"),
        ("scale", "deployment/api", "--replicas=3"),
        ("label", "deployment/api", "tier=on"),
        patch("configmap/a", data={"mode": None, "script": "one\ntwo\n"}),
        ("delete", "configmap/b"),
    )

    assert sorted(changed) == sorted(files)
    assert (repo.path / "prod/api.yaml").read_text().startswith("# The public API.\n")


def test_objects_of_a_base(keep, namespace):
    files = {
        "base/api.yaml": deployment("api", namespace),
        "base/settings.yaml": config_map("settings", namespace, mode="safe", debug="on"),
        "prod/cluster.yaml": OVER_BASE,
    }

    changed = keep(
        files,
        ("set", "env", "deployment/api", "A=1"),
        patch("configmap/settings", data={"mode": "fast", "debug": None}),
        warnings=["adopt/whole-list"],
    )

    assert [file for file in changed if not file.startswith("prod/")] == []


def test_definitions_in_a_base_and_in_the_cluster(keep, repo, namespace, gpu_crds):
    nvidia = {"operatorVersion": "v26.7.0", "policy": {"driver": {"version": "580.82.07"}}}
    amd = {
        "operatorVersion": "v1.5.1",
        "config": {"driver": {"enable": True, "version": "6.4.1"}},
        "pools": [{"name": name, "selector": {"pool": name}} for name in ("main", "canary")],
    }
    files = {
        "base/nvidia.yaml": manifest(OURS, "NvidiaGPU", "cluster-policy", namespace, spec=nvidia),
        "prod/amd.yaml": manifest(OURS, "AmdGPU", "mi300", namespace, spec=amd),
        "prod/cluster.yaml": OVER_BASE,
    }
    hotfix = {"driver": {"version": "595.91.07"}, "gfd": {"env": [{"name": "A", "value": "1"}]}}

    changed = keep(
        files,
        patch("clusterpolicy/cluster-policy", spec=hotfix),
        patch("deviceconfig/canary", spec={"driver": {"version": "6.4.2"}}),
    )

    assert len(changed) == 2
    assert [file for file in changed if not file.startswith("prod/")] == []
    pools = yaml.safe_load((repo.path / "prod/amd.yaml").read_text())["spec"]["pools"]
    assert [pool.get("config") for pool in pools] == [None, {"driver": {"version": "6.4.2"}}]
