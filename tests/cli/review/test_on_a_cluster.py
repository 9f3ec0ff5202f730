"""Releases that another tool installs, against a real API server."""

import pytest

from gitopsd.model.ownership import HELM_NAMESPACE, HELM_RELEASE
from gitopsd.providers import helm
from tests.cli.review import forms
from tests.cli.review.forms import NAME, chart_spec, settings
from tests.providers.charts.support import release
from tests.providers.nvidia.support import offline
from tests.support import gpu_node, gpu_pod, manifest
from tests.support.cluster import rule

VERSION = "v26.3.3"


def policy(driver):
    rendered = helm.render(release(VERSION, settings(driver)), offline())
    [body] = (it.body for it in rendered.objects if it.id.kind == "ClusterPolicy")
    return body


@pytest.fixture
def installed(kube, namespace, gpu_crds):
    """By Helm, with one job on one node."""
    body = policy("580.126.20")
    marks = {"annotations": {HELM_RELEASE: NAME, HELM_NAMESPACE: NAME}}
    kube.apply(body | {"metadata": body["metadata"] | marks}, manager="helm")
    kube.apply_all([gpu_node("gpu-1"), gpu_pod("training", namespace, "gpu-1")])


@pytest.mark.parametrize(
    "files",
    [
        lambda driver: {"policy.yaml": policy(driver)},
        lambda driver: forms.flux_values(VERSION, settings(driver)),
        lambda driver: forms.argo_object(VERSION, settings(driver)),
    ],
    ids=["rendered", "flux", "argocd"],
)
def test_a_review_names_the_live_jobs_and_only_reads(
    gitopsd, sandbox, repo, make_user, installed, files
):
    reader = make_user(cluster_rules=[rule("*", "*", "get,list")])
    review = ("plan", repo.path, "--review", "--kubeconfig", reader.kubeconfig)
    repo.write(files("580.126.20"))
    gitopsd(*review, "--fail-on", "not-assessed")
    repo.write(files("595.91.07"))

    with sandbox.requests() as requests:
        plan = gitopsd(*review, "-o", "json", code=1).json

    assert plan["verdict"] == "disruptive"
    assert [pod["name"] for pod in plan["impact"]["pods"]] == ["training"]
    assert {it.verb for it in requests if it.user == reader.name} <= {"get", "list"}
    text = gitopsd(*review, code=1).out
    assert "when merged" in text and "approve" not in text


def test_a_sync_holds_a_release_that_drains_or_is_not_assessed(
    gitopsd, kube, namespace, repo, installed
):
    def commit(version, values):
        spec = {"chart": chart_spec(version), "values": values}
        body = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", NAME, namespace, spec=spec)
        repo.commit({"release.yaml": body})

    commit(VERSION, settings())
    gitopsd("init", "prod", "--repo", repo.url)
    gitopsd("sync")
    commit(VERSION, settings(memory="1Gi"))
    gitopsd("sync")

    commit(VERSION, settings("595.91.07", "1Gi"))
    [hold] = gitopsd("sync", "-o", "json", code=1).json["holds"]
    assert "from 580.126.20 to 595.91.07" in hold["reasons"][0]

    commit("v31.1.0", settings(memory="1Gi"))
    [hold] = gitopsd("sync", "-o", "json", code=1).json["holds"]
    assert hold["reasons"] == ["there is no table for gpu-operator v31.1.0"]
    assert kube.get("HelmRelease", NAME, namespace)["spec"]["values"] == settings(memory="1Gi")
