import pytest

from gitopsd.model import clock
from gitopsd.providers.cozystack.policy import cluster_policy
from tests.providers.cozystack.support import GPU, PLATFORM, PROVIDER, package, platform_package
from tests.support import manifest

LONG_AGO = "2020-01-01T00:00:00Z"


def ready(status, reason, message="", since=LONG_AGO):
    condition = {"type": "Ready", "status": status, "reason": reason, "message": message}
    return {"conditions": [condition | {"lastTransitionTime": since}]}


WRITTEN = ready("True", "ReconciliationSucceeded")


@pytest.fixture
def health(kube, now):
    def of(body, status=None):
        kube.apply(body | ({"status": status} if status else {}))
        return PROVIDER.health(kube.get("Package", body["metadata"]["name"]), now())

    return of


@pytest.fixture
def release(kube, namespace):
    def put(name, status, spec=None, component="main"):
        labels = {"cozystack.io/package": name}
        body = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", component, namespace)
        body["metadata"]["labels"] = labels
        kube.apply(body | {"spec": spec or {}, "status": status})

    return put


@pytest.mark.parametrize(
    ("status", "state"),
    [
        (None, "progressing"),
        (WRITTEN, "progressing"),
        (ready("False", "PackageSourceNotFound"), "progressing"),
        (ready("False", "VariantNotFound"), "failed"),
        (ready("False", "InvalidConfiguration"), "failed"),
        (ready("False", "HelmReleaseFailed"), "failed"),
    ],
)
def test_a_package_without_releases_is_judged_by_its_condition(health, status, state):
    assert health(package("cozystack.metallb"), status).state == state


def test_a_write_that_just_failed_is_given_time(health):
    status = ready("False", "InternalError", since=f"{clock.now():%Y-%m-%dT%H:%M:%SZ}")

    assert health(package("cozystack.metallb"), status).state == "progressing"


def test_a_missing_source_fails_once_the_platform_is_installed(kube, health):
    kube.apply(manifest("cozystack.io/v1alpha1", "PackageSource", "cozystack.metallb"))

    assert health(package("acme.x"), ready("False", "PackageSourceNotFound")).state == "failed"


def test_a_package_that_installs_nothing_needs_no_release(health):
    assert health(package("cozystack.networking", {"variant": "noop"}), WRITTEN).state == "healthy"


def test_waiting_for_a_dependency_fails_only_where_nothing_provides_it(kube, health):
    status = ready("False", "DependenciesNotReady") | {"dependencies": {GPU: {"ready": False}}}

    alone = health(package("cozystack.hami"), status)
    kube.apply(package(GPU))

    assert (alone.state, alone.message) == ("failed", f"it needs {GPU}, which nothing provides")
    assert health(package("cozystack.hami"), status).state == "progressing"


def test_a_ready_package_is_as_healthy_as_its_worst_release(health, release):
    name = "cozystack.kubevirt"
    release(name, ready("True", "InstallSucceeded"), component="operator")
    states = []
    for status, spec in (
        (ready("Unknown", "Progressing"), None),
        (ready("False", "DependencyNotReady"), None),
        (ready("False", "InstallFailed"), None),
        (ready("True", "InstallSucceeded") | {"observedGeneration": 1}, None),
        (ready("True", "InstallSucceeded") | {"observedGeneration": 1}, {"interval": "1m"}),
        (ready("True", "InstallSucceeded"), {"suspend": True}),
    ):
        release(name, status, spec)
        states.append(health(package(name), WRITTEN).state)

    assert states == ["progressing", "progressing", "failed", "healthy", "progressing", "unknown"]


def test_a_guard_error_shows_on_the_platform_package_that_claims_to_be_ready(health, release):
    release(PLATFORM, ready("False", "UpgradeFailed", "bundles.iaas.enabled can only be true"))

    found = health(platform_package(), WRITTEN)

    assert found.state == "failed"
    assert found.message.endswith("bundles.iaas.enabled can only be true")
    assert "describe helmrelease" in found.remedies[0].command


def test_the_gpu_operator_is_as_healthy_as_its_cluster_policy(kube, health, release):
    release(GPU, ready("True", "InstallSucceeded"))
    assert health(package(GPU), WRITTEN).state == "progressing"

    error = ready("True", "ReconcileFailed", "empty image path")["conditions"][0] | {
        "type": "Error"
    }
    status = {"state": "notReady", "conditions": [error]}
    kube.apply(cluster_policy(package(GPU)) | {"status": status})

    found = health(package(GPU), WRITTEN)
    assert found.state == "failed"
    assert found.message.startswith("ClusterPolicy cluster-policy: ")
