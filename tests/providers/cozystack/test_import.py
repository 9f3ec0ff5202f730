import pytest

from gitopsd.model.findings import errors
from tests.providers.cozystack.support import (
    GPU,
    HELM_MARKS,
    PLATFORM,
    PROVIDER,
    chart_values,
    expand,
    package,
    platform,
    platform_package,
    with_gpus,
)

SMALL = {"paas": {"enabled": False}, "naas": {"enabled": False}}
MIXED = {GPU: chart_values({"mig": {"strategy": "mixed"}})}


def install(kube, definition):
    """As Cozystack's own tools leave it: with no label that names the release."""
    kube.apply_all(
        [
            package(each.id.name, each.body["spec"], **(HELM_MARKS if each.writer else {}))
            for each in expand(definition).objects
        ]
    )


@pytest.fixture
def imported(kube, now, folder):
    """Fails unless the imported intent is accepted, and wants every live spec as it is."""

    def run():
        found = PROVIDER.definitions_for(now())
        objects = folder.expand(*found.documents).objects
        wanted = {each.id.name: each.body["spec"] for each in objects}
        live = {each["metadata"]["name"]: each["spec"] for each in kube.list("Package")}
        assert live.items() <= wanted.items()
        assert all(each.writer for each in objects if each.id.name not in live)
        assert errors(folder.check(*found.documents, context=now())) == []
        return found

    return run


@pytest.mark.parametrize(
    "definition",
    [
        platform(with_gpus(bundles=SMALL), release="v1.6", delivery="platform", overrides=MIXED),
        platform(
            {"bundles": {"paas": {"enabled": False}}}, variant="isp-hosted", delivery="platform"
        ),
        platform(with_gpus("container", bundles=SMALL), delivery="packages", overrides=MIXED),
    ],
)
def test_import_recovers_release_delivery_values_and_overrides(kube, imported, definition):
    install(kube, definition)

    [found] = imported().documents

    assert found["spec"] == definition["spec"]


@pytest.mark.parametrize("values", [None, {}, with_gpus("container", gpu={"x": 1})])
def test_a_platform_package_alone_is_imported_as_it_is(kube, imported, values):
    kube.apply(platform_package(values))

    found = imported()

    assert found.documents[0]["spec"]["delivery"] == "platform"
    assert "Check `release" in found.steps[0]


def test_packages_beside_the_bundles_become_manifests_with_their_handover(kube, imported):
    flux = {"kustomize.toolkit.fluxcd.io/name": "infra"}
    kube.apply(platform_package(variant="default"))
    kube.apply(package(GPU, {"variant": "container"}, labels=flux))

    found = imported()

    assert found.documents[0]["spec"]["delivery"] == "packages"
    assert found.documents[1] == package(
        GPU, {"variant": "container"}, annotations={"gitopsd.io/adopt": "true"}
    )
    assert "Stop Flux from applying them" in found.steps[-1]


def test_a_platform_that_no_definition_gives_stays_a_manifest(kube, imported):
    written = package(PLATFORM, {"variant": "isp-full", "ignoreDependencies": ["acme.x"]})
    kube.apply(written)

    assert imported().documents == [written]


def test_a_cluster_without_cozystack_gives_nothing(now):
    found = PROVIDER.definitions_for(now())

    assert (list(found.documents), list(found.steps)) == ([], [])
