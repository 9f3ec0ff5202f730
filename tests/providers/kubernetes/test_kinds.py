"""A misspelt kind is an error, where a kind that may yet be installed is not."""

import pytest

from gitopsd.model.documents import Document, Nowhere
from gitopsd.providers.kubernetes.manifests import normalize
from tests.support import manifest


def hints(api_version, kind):
    findings = normalize(Document(manifest(api_version, kind, "a"), Nowhere())).findings
    return [finding.hint for finding in findings if finding.code == "manifest/unknown-kind"]


@pytest.mark.parametrize(
    ("api_version", "kind", "hint"),
    [
        ("v1", "Configmap", 'Did you mean "ConfigMap"?'),
        ("apps/v1", "Deploymnet", 'Did you mean "Deployment"?'),
        ("amd.com/v1alpha1", "deviceconfig.", 'Did you mean "DeviceConfig"?'),
        ("nvidia.com/v1", "ClusterPolicies", 'Did you mean "ClusterPolicy"?'),
        ("v1", "Deployment", 'It is in "apps".'),
        ("apps/v1", "Service", "It has apiVersion v1."),
    ],
)
def test_a_kind_that_cannot_exist_is_refused(api_version, kind, hint):
    assert hints(api_version, kind) == [hint]


def test_a_kind_that_a_crd_may_add_is_let_through():
    assert hints("nvidia.com/v1", "GPUCluster") == hints("example.com/v1", "Service") == []


def test_every_kind_that_a_real_server_has_is_let_through(kube):
    groups = kube.request("GET", "/apis")["groups"]
    for version in ("v1", *(group["preferredVersion"]["groupVersion"] for group in groups)):
        served = kube.request("GET", f"/apis/{version}" if "/" in version else "/api/v1")
        for resource in served["resources"]:
            assert "/" in resource["name"] or hints(version, resource["kind"]) == []
