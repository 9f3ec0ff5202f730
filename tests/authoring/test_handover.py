"""The way from another tool that the manual gives: import, sync, and Git alone decides."""

import pytest

from tests.support import manifest

HELM = {"meta.helm.sh/release-name": "gpus", "meta.helm.sh/release-namespace": "default"}
TOOLS = {
    "helm": {"annotations": HELM, "labels": {"app.kubernetes.io/managed-by": "Helm"}},
    "kustomize-controller": {"labels": {"kustomize.toolkit.fluxcd.io/name": "gpus"}},
    "argocd-controller": {"annotations": {"argocd.argoproj.io/tracking-id": "gpus:x"}},
}
each_tool = pytest.mark.parametrize("tool", TOOLS)


@each_tool
def test_an_imported_resource_keeps_its_spec(gitopsd, kube, namespace, repo, gpu_crds, tool):
    spec = {"driver": {"enable": True, "version": "6.4.1"}, "selector": {"gpu": "amd"}}
    body = manifest("amd.com/v1alpha1", "DeviceConfig", "mi300", namespace, **TOOLS[tool])
    before = kube.apply({**body, "spec": spec}, manager=tool)

    repo.commit({"gpu.yaml": gitopsd("import").out})
    gitopsd("init", "prod", "--repo", repo.url)
    gitopsd("sync")

    after = kube.get("DeviceConfig", "mi300", namespace)
    assert (after["spec"], after["metadata"]["generation"]) == (before["spec"], 1)
    assert after["metadata"]["labels"]["gitopsd.io/sync"] == "prod"
    assert gitopsd("drift", "-o", "json").json["drifts"] == []


@each_tool
def test_a_field_that_leaves_git_goes_though_the_old_tool_set_it_too(
    gitopsd, kube, namespace, repo, tool
):
    def settings(marks, **data):
        return manifest("v1", "ConfigMap", "settings", namespace, **marks, data=data)

    adopting = {"annotations": {"gitopsd.io/adopt": "true"}}
    kube.apply(settings(TOOLS[tool], mode="safe", debug="on"), manager=tool)
    repo.commit({"settings.yaml": settings(adopting, mode="safe", debug="on")})
    gitopsd("init", "prod", "--repo", repo.url)
    gitopsd("sync")

    repo.commit({"settings.yaml": settings({}, mode="safe")})
    gitopsd("sync")

    assert kube.get("ConfigMap", "settings", namespace)["data"] == {"mode": "safe"}
