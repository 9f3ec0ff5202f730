"""Checks, waits and impact that read a real API server."""

import pytest

from gitopsd.providers import pipeline
from gitopsd.providers.cozystack.packages import package_id
from gitopsd.providers.cozystack.policy import cluster_policy
from tests.providers.cozystack.support import (
    GPU,
    HELM_MARKS,
    PLATFORM,
    PROVIDER,
    disabling,
    expand,
    package,
    platform,
    platform_package,
    verdicts,
    with_gpus,
)
from tests.support import config_map, gpu_node, gpu_pod, manifest, reference
from tests.support.cluster import clear
from tests.support.manifests import open_crd

CONFLICT = [("error", "cozystack/delivery-conflict")]


def source(name, **spec):
    return manifest("cozystack.io/v1alpha1", "PackageSource", name, spec=spec)


def state(definition):
    return {each.id: each.body for each in expand(definition).objects}


@pytest.mark.parametrize(
    ("running", "wrong", "right"),
    [("isp-full", "packages", "platform"), ("default", "platform", "packages")],
)
def test_a_platform_that_contradicts_the_delivery_stops_the_sync_with_both_ways_on(
    kube, now, folder, running, wrong, right
):
    kube.apply(platform_package(variant=running))

    [finding] = folder.check(platform(delivery=wrong), context=now())

    assert verdicts([finding]) == CONFLICT
    assert folder.line(finding) == f"delivery: {wrong}"
    assert f"delivery: {right}" in finding.hint and "gitopsd.io/adopt" in finding.hint
    assert folder.check(platform(delivery=right), context=now()) == []


def test_adopting_or_owning_the_platform_makes_it_a_change_of_delivery(kube, now, folder):
    kube.apply(platform_package())
    assert folder.check(platform(annotations={"gitopsd.io/adopt": "true"}), context=now()) == []

    running = kube.apply(platform_package(labels={"gitopsd.io/sync": "prod"}))
    assert folder.check(platform(), context=now()) == []

    id = package_id(PLATFORM)
    assert PROVIDER.impact({id: running}, state(platform()), now())[id].needs_approval


def test_a_disabled_package_is_reported_for_as_long_as_it_runs(kube, now, folder):
    kube.apply(package("cozystack.vpn-application", **HELM_MARKS))
    definition = platform(disabling("vpn-application"), delivery="platform")

    [finding] = folder.check(definition, context=now())

    assert verdicts([finding]) == [("warning", "cozystack/left-running")]
    assert folder.line(finding) == "- cozystack.vpn-application"
    kube.delete("Package", "cozystack.vpn-application")
    assert folder.check(definition, context=now()) == []


def test_a_dependency_that_the_cluster_has_disabled_already_is_a_warning(kube, now, folder):
    definition = platform(disabling("linstor"), delivery="platform")
    kube.apply(package("cozystack.linstor", **HELM_MARKS))

    def severity():
        found = folder.check(definition, context=now())
        return [each.severity for each in found if each.code == "cozystack/disabled-dependency"]

    kube.apply(platform_package())
    assert severity() == ["error"]
    kube.apply(platform_package(disabling("linstor")))
    assert severity() == ["warning"]


def test_a_typo_that_the_cluster_has_already_is_a_warning(kube, now, folder):
    kube.apply(platform_package(disabling("metalb")))

    found = folder.check(platform(disabling("metalb"), delivery="platform"), context=now())

    assert verdicts(found) == [("warning", "cozystack/unknown-package")]


def test_a_package_that_the_live_platform_emits_is_not_ours_to_write(kube, now, folder):
    kube.apply_all([platform_package(), package("cozystack.metallb", **HELM_MARKS)])

    found = folder.check(package("cozystack.metallb"), context=now())

    assert verdicts(found) == [("error", "cozystack/two-writers")]
    assert folder.check(package(GPU, {"variant": "container"}), context=now()) == []


def test_proxy_protocol_cannot_go_off_while_ouroboros_runs(kube, now, folder):
    kube.apply(package("cozystack.ouroboros"))

    assert verdicts(folder.check(platform(), context=now())) == [("error", "cozystack/ouroboros")]
    for key in ("proxyProtocol", "proxyProtocolAcknowledgeUnclean"):
        assert folder.check(platform({"publishing": {key: True}}), context=now()) == []


def test_the_legacy_config_map_is_not_overruled_in_silence(kube, now, folder, request):
    kube.apply(manifest("v1", "Namespace", "cozy-system"))
    kube.apply(config_map("cozystack", "cozy-system", **{"ipv4-pod-cidr": "10.1.0.0/16"}))
    request.addfinalizer(lambda: kube.delete("ConfigMap", "cozystack", "cozy-system"))

    def check(values=None, variant="isp-full-generic", **spec):
        return verdicts(folder.check(platform(values, variant=variant, **spec), context=now()))

    assert check() == [("error", "cozystack/legacy-configmap")]
    assert check(delivery="platform") == [("warning", "cozystack/legacy-configmap")]
    assert check({"networking": {"podCIDR": "10.1.0.0/16"}}) == []
    assert check(variant="isp-full") == []


@pytest.mark.parametrize(
    ("namespace_of_release", "wanted"),
    [("cozy-gpu-operator", []), ("gpu-operator", [("error", "cozystack/second-cluster-policy")])],
)
def test_only_cozystacks_own_cluster_policy_may_run_beside_its_package(
    kube, now, folder, namespace_of_release, wanted
):
    policy = cluster_policy(package(GPU))
    annotations = {"meta.helm.sh/release-namespace": namespace_of_release}
    kube.apply(policy | {"metadata": policy["metadata"] | {"annotations": annotations}})

    assert verdicts(folder.check(platform(with_gpus()), context=now())) == wanted


def test_an_installed_package_source_knows_better_than_the_tables(kube, now, folder):
    kube.apply(source(GPU, variants=[{"name": "kata"}]))

    assert folder.check(package(GPU, {"variant": "kata"}), context=now()) == []


def test_changes_wait_while_another_release_runs(kube, now, folder):
    def waiting(release):
        return pipeline.waits(folder.expand(platform(release=release)).objects, now())

    assert waiting("next") == {}

    kube.apply_all([source(n) for n in reference.load("cozystack/catalog-v1.6.json")["packages"]])
    assert waiting("v1.6") == {}
    assert len(waiting("next")) == 78
    assert "v1.6" in waiting("next")[package_id(PLATFORM)]

    kube.apply(source("cozystack.computeplane-application"))
    assert waiting("next") == {}
    assert waiting("v1.6") != {}


def test_impact_names_the_running_vms_that_lose_a_device(kube, now, namespace, request):
    kube.install_crds([open_crd("kubevirt.io", "v1", "VirtualMachineInstance")])
    request.addfinalizer(lambda: clear(kube, "VirtualMachineInstance"))
    for name, device, phase in (
        ("render", "nvidia.com/AD102GL_L40S", "Running"),
        ("done", "nvidia.com/AD102GL_L40S", "Succeeded"),
        ("other", "intel.com/qat", "Running"),
    ):
        spec = {"domain": {"devices": {"gpus": [{"name": "gpu", "deviceName": device}]}}}
        machine = manifest("kubevirt.io/v1", "VirtualMachineInstance", name, namespace, spec=spec)
        kube.apply(machine | {"status": {"phase": phase}})
    bare = with_gpus(gpu={"replaceDefaults": True})

    impacts = PROVIDER.impact(state(platform(with_gpus())), state(platform(bare)), now())

    notes = impacts[package_id("cozystack.kubevirt")].notes
    assert notes == (f"Running VMs that hold these GPUs: {namespace}/render",)


def test_a_bundle_that_takes_over_a_hand_made_package_switches_its_variant(kube, now, namespace):
    kube.apply_all([package(GPU, {"variant": "container"}), gpu_node("gpu-1")])
    kube.apply(gpu_pod("training", namespace, "gpu-1"))
    id = package_id(PLATFORM)

    impacts = PROVIDER.impact({id: platform_package()}, {id: platform_package(with_gpus())}, now())

    assert "switches from variant container" in impacts[id].reasons[0]
    assert [pod.name for pod in impacts[id].pods] == ["training"]


def test_a_null_that_removes_a_default_survives_the_api_server(kube, now, folder):
    values = {"resources": {"cpuAllocationRatio": None}}
    [ours] = [
        o for o in folder.expand(platform(values, delivery="platform")).objects if not o.writer
    ]

    assert kube.apply(ours.body)["spec"]["components"]["platform"]["values"] == values
