import re

import pytest
import yaml

from gitopsd.model.fields.paths import dig, parse_path
from gitopsd.model.findings import Failure
from gitopsd.reconcile.offline import render
from tests.providers.cozystack.support import (
    GPU,
    PLATFORM,
    chart_values,
    expand,
    platform,
    specs,
    verdicts,
    with_gpus,
)
from tests.support import reference

CARD = {"pciVendorSelector": "10DE:2684", "resourceName": "nvidia.com/RTX_4090"}


def values_of(definition, name, component=None):
    return dig(specs(definition)[name], "components", component or name, "values")


def by_name(definition):
    return {each.id.name: each for each in expand(definition).objects}


@pytest.mark.parametrize("case", reference.params("cozystack/bundles.jsonl"))
def test_a_recorded_case_gives_its_packages_or_fails_on_its_guard(folder, case):
    written = platform(case["values"], release=case["release"], variant=case["platform_variant"])
    path = folder.write(written)

    if case["error"] is None:
        rendered = {body["metadata"]["name"]: body["spec"] for body in render(path).objects}
        del rendered[PLATFORM]
        assert rendered == case["packages"]
        return
    with pytest.raises(Failure) as refusal:
        render(path)
    [finding] = refusal.value.findings
    guards = reference.load(f"cozystack/catalog-{case['release']}.json")["guards"]
    [guard] = [g for g in guards if case["error"].startswith(g["message"].split("{value}")[0])]
    assert finding.code == f"cozystack/{guard['id']}"
    assert finding.message.startswith(re.split(r": the | -- ", case["error"])[0])


def test_an_emitted_package_has_only_its_name_and_the_keep_annotation():
    assert by_name(platform())["cozystack.metallb"].body == {
        "apiVersion": "cozystack.io/v1alpha1",
        "kind": "Package",
        "metadata": {
            "name": "cozystack.metallb",
            "annotations": {"helm.sh/resource-policy": "keep"},
        },
        "spec": {"variant": "default"},
    }


def test_null_removes_a_default_and_a_list_replaces_one():
    values = {"resources": {"cpuAllocationRatio": None}, "bundles": {"enabledPackages": [GPU]}}

    kubevirt = values_of(platform(values, variant="isp-full-generic"), "kubevirt")

    assert set(kubevirt) == {"extraFeatureGates", "permittedHostDevices"}


def test_guards_are_tried_in_the_charts_order():
    values = with_gpus("none", networking={"stageCniPlugins": ""})
    codes = []
    for step in (
        {},
        {"system": {"enabled": False}},
        {"paas": {"enabled": False}},
        {"naas": {"enabled": False}},
        {"system": {"variant": "isp-hosted"}},
        {"system": {"variant": "isp-full"}},
    ):
        values["bundles"] |= step
        codes += [finding.code for finding in expand(platform(values)).findings]
        if step == {"naas": {"enabled": False}}:
            del values["networking"]

    assert [code.removeprefix("cozystack/") for code in codes] == [
        "stage-cni-plugins",
        "paas-needs-system",
        "naas-needs-system",
        "iaas-needs-system",
        "iaas-system-variant",
        "gpu-operator-variant",
    ]


@pytest.mark.parametrize(
    ("values", "line"),
    [
        ({"bundles": {"system": {"variant": "distro-full"}}}, "variant: distro-full"),
        ({"bundles": {"system": {"enabled": False}}}, "enabled: false"),
        (with_gpus("vGPU"), "gpuOperatorVariant: vGPU"),
        ({"networking": {"stageCniPlugins": 2}}, "stageCniPlugins: 2"),
        ({"bundles": {"enabledPackages": GPU}}, f"enabledPackages: {GPU}"),
        ({"bundles": {"iaas": True}}, "iaas: true"),
    ],
)
def test_a_refusal_points_at_the_value_that_causes_it(folder, values, line):
    [finding] = folder.check(platform(values))

    assert (finding.severity, folder.line(finding)) == ("error", line)


def test_container_on_v1_6_shows_a_package_that_works_there(folder):
    [finding] = folder.check(platform(with_gpus("container"), release="v1.6"))
    shown = yaml.safe_load(finding.hint.partition("\n\n")[2])

    assert "next" in finding.message
    assert (shown["metadata"]["name"], shown["spec"]) == (GPU, {"variant": "container"})
    assert folder.check(platform(release="v1.6"), shown) == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [(None, True), ("YES", True), (1, True), ("on", True), (0, False), ("No", False)],
)
def test_stage_cni_plugins_takes_every_spelling_of_a_boolean(typed, meant):
    definition = platform({"networking": {"stageCniPlugins": typed}})

    assert values_of(definition, "multus")["stageCniPlugins"] is meant


def test_stage_cni_plugins_is_not_judged_without_a_data_plane():
    assert "multus" not in specs(
        platform({"networking": {"stageCniPlugins": "maybe"}}, variant="isp-hosted")
    )


@pytest.mark.parametrize(
    ("url", "host", "port"),
    [
        ("https://API.example.com", "API.example.com", "6443"),
        ("https://10.0.0.1:443/path", "10.0.0.1", "443"),
        ("https://[fd00::1]:8443", "fd00::1", "8443"),
        (None, "", "6443"),
    ],
)
def test_generic_cilium_finds_the_api_server_by_its_url(url, host, port):
    definition = platform({"publishing": {"apiServerEndpoint": url}}, variant="isp-full-generic")

    cilium = values_of(definition, "networking", "cilium")["cilium"]

    assert (cilium["k8sServiceHost"], cilium["k8sServicePort"]) == (host, port)


@pytest.mark.parametrize(
    ("ingress", "namespace", "service"),
    [("tenant-edge", "tenant-edge", "edge"), ("dmz", "dmz", "dmz"), ("", "tenant-root", "root")],
)
def test_ouroboros_targets_the_named_ingress(ingress, namespace, service):
    definition = platform({"publishing": {"proxyProtocol": True, "ingressName": ingress}})

    assert values_of(definition, "ouroboros")["ouroboros"]["proxy"]["target"] == {
        "namespace": namespace,
        "serviceName": f"{service}-ingress-controller",
    }


@pytest.mark.parametrize(
    ("manager", "wanted"),
    [
        ({"image": "vgpu-manager", "other": 1}, None),
        ({"image": None}, None),
        ({"image": ""}, {"repository": "", "image": "", "version": "", "imagePullSecrets": []}),
        (
            {"image": None, "version": "1", "other": 1},
            {"repository": "", "version": "1", "imagePullSecrets": [], "other": 1},
        ),
    ],
)
def test_the_whole_vgpu_manager_is_passed_on_once_it_is_customized(manager, wanted):
    definition = platform(with_gpus("vgpu") | {"gpu": {"vgpuManager": manager}})

    assert dig(values_of(definition, "gpu-operator"), "gpu-operator", "vgpuManager") == wanted


def test_replace_defaults_drops_the_vgpu_table_and_duplicates_stay():
    gpu = {
        "replaceDefaults": True,
        "vgpuDeviceManager": {"enabled": True},
        "permittedHostDevices": {"pciHostDevices": [CARD, CARD]},
    }

    kubevirt = values_of(platform(with_gpus("vgpu", gpu=gpu)), "kubevirt")

    assert kubevirt["permittedHostDevices"] == {"pciHostDevices": [CARD, CARD]}


def test_bootbox_application_is_disabled_by_its_own_name_alone():
    bundles = {
        "enabledPackages": ["cozystack.bootbox"],
        "disabledPackages": ["cozystack.bootbox-application"],
    }

    assert [name for name in specs(platform({"bundles": bundles})) if "bootbox" in name] == [
        "bootbox"
    ]


def test_delivery_packages_keeps_the_platforms_values_but_turns_its_bundles_off():
    values = with_gpus(publishing={"host": "example.org"})
    off = {"enabled": False}

    spec = specs(platform(values, variant="isp-full-generic"))["cozystack-platform"]

    assert spec["variant"] == "default"
    assert spec["components"]["platform"]["values"] == {
        "publishing": {"host": "example.org"},
        "migrations": {"enabled": True},
        "bundles": {
            "enabledPackages": [GPU],
            "system": off | {"variant": "isp-full-generic"},
            "iaas": off | {"gpuOperatorVariant": "default"},
            "paas": off,
            "naas": off,
        },
    }


def test_migrations_are_on_only_where_the_preset_would_have_them():
    def migrations(values, variant):
        found = values_of(platform(values, variant=variant), "cozystack-platform", "platform")
        return found.get("migrations")

    assert migrations({"migrations": {"enabled": False}}, "isp-full") == {"enabled": False}
    assert migrations({"bundles": {"system": {"enabled": True}}}, "default") is None


def test_delivery_platform_owns_one_package_and_overlays_the_overrides():
    override = chart_values({"mig": {"strategy": "mixed"}})

    objects = by_name(platform(with_gpus(), delivery="platform", overrides={GPU: override}))

    assert objects.pop(PLATFORM).body["spec"] == {
        "variant": "isp-full",
        "components": {"platform": {"values": with_gpus()}},
    }
    assert {each.writer for each in objects.values()} == {"helm-controller"}
    assert [each.overlay["spec"] for each in objects.values() if each.overlay] == [override]
    assert objects[GPU].body["spec"] == {"variant": "default", **override}


def test_an_override_is_a_merge_patch():
    values = {"cpuAllocationRatio": None, "extra": 1}
    overrides = {"cozystack.kubevirt": {"components": {"kubevirt": {"values": values}}}}

    assert values_of(platform(overrides=overrides), "kubevirt") == {"extra": 1}


@pytest.mark.parametrize(
    ("name", "field", "source"),
    [
        (GPU, "spec.variant", "spec.values.bundles.iaas.gpuOperatorVariant"),
        (GPU, "spec.ignoreDependencies", f'spec.overrides["{GPU}"].ignoreDependencies'),
        (PLATFORM, "spec.components.platform.values.branding", "spec.values.branding"),
        (
            "cozystack.kubevirt",
            "spec.components.kubevirt.values.permittedHostDevices.pciHostDevices[19].resourceName",
            "spec.values.gpu.permittedHostDevices.pciHostDevices[0].resourceName",
        ),
        (
            "cozystack.networking",
            "spec.components.kubeovn.values.kube-ovn.ipv4.POD_CIDR",
            "spec.values.networking.podCIDR",
        ),
    ],
)
def test_a_field_leads_back_to_what_sets_it(name, field, source):
    values = with_gpus(gpu={"permittedHostDevices": {"pciHostDevices": [CARD]}})

    desired = by_name(platform(values))[name]

    assert desired.source_paths(parse_path(field))[0] == parse_path(source)


def test_an_override_comes_before_the_value_that_it_beats():
    desired = by_name(platform(with_gpus(), overrides={GPU: {"variant": "vgpu"}}))[GPU]

    assert desired.source_paths(("spec", "variant"))[0] == ("spec", "overrides", GPU, "variant")


def test_a_patch_release_uses_its_series_and_an_unknown_one_is_a_warning(folder):
    assert specs(platform(release="v1.6.2")) == specs(platform(release="v1.6"))
    assert folder.check(platform(release="v1.6.2")) == []

    [finding] = folder.check(platform(release="v1.9"))

    assert verdicts([finding]) == [("warning", "cozystack/unknown-release")]
    assert folder.line(finding) == "release: v1.9"


def test_a_release_that_is_no_version_is_refused_with_the_choices(folder):
    [finding] = folder.check(platform(release="nxet"))

    assert (finding.severity, folder.line(finding)) == ("error", "release: nxet")
    assert "next, or a version such as v1.6" in finding.message
