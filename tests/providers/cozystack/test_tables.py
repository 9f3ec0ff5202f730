"""Our tables say what the real charts do."""

import pytest

from gitopsd.model.fields.paths import dig, with_value
from gitopsd.providers.cozystack import catalog, chart, releases
from gitopsd.providers.cozystack.policy import cluster_policy
from gitopsd.providers.nvidia.chart.mapping import POLICY
from gitopsd.providers.versions import numbers
from tests.providers.cozystack.support import GPU, package, platform, specs
from tests.support import reference

each_release = pytest.mark.parametrize("release", [*releases.RELEASES], ids=lambda each: each.name)


def recorded(release):
    return reference.load(f"cozystack/catalog-{release.name}.json")


@pytest.fixture(scope="module")
def policies():
    return reference.load("cozystack/gpu-operator-policies.json")


@each_release
def test_defaults_presets_and_devices_are_the_recorded_ones(release):
    facts = recorded(release)
    devices = facts["gpu"]["default_host_devices"]
    legacy = facts["live_cluster_inputs"]["legacy_configmap"]["overrides"]

    assert release.defaults == facts["defaults"]
    assert release.presets == facts["platform_variants"]
    assert list(release.gpu_variants) == facts["gpu"]["operator_variants"]
    assert devices["default"]["pciHostDevices"] == releases.PCI_DEVICES
    assert devices["vgpu"]["mediatedDevices"] == releases.MEDIATED_DEVICES
    assert {key: ".".join(path) for key, path in releases.LEGACY_KEYS.items()} == legacy


@each_release
def test_every_package_has_its_recorded_variants_dependencies_and_components(release):
    ours = {
        name: {key: (set(v.needs), set(v.components)) for key, v in source.variants.items()}
        for name, source in release.sources.items()
    }

    assert ours == {
        name: {key: (set(v["dependsOn"]), set(v["releases"])) for key, v in p["variants"].items()}
        for name, p in recorded(release)["packages"].items()
    }


@each_release
def test_every_package_is_offered_as_recorded(release):
    for name, entry in recorded(release)["packages"].items():
        offer = release.sources[name].offer
        ours = (offer.bundle, offer.when) if offer else (None, "never")

        assert ours == (entry["bundle"], entry["when"]), name
        assert catalog.REQUESTED_AS.get(name, name) == entry.get("enabled_by", name)


@each_release
@pytest.mark.parametrize("system", ["isp-full", "isp-full-generic", "isp-hosted", "other"])
def test_each_system_variant_emits_the_recorded_variants(release, system):
    packages = recorded(release)["packages"]
    on = {"enabled": system != "other"}
    bundles = {
        "system": {"enabled": True, "variant": system},
        "iaas": {"enabled": system.startswith("isp-full")},
        "paas": on,
        "naas": on,
        "enabledPackages": list(packages),
        "disabledPackages": [GPU],  # which would add its wiring to kubevirt
    }
    values = {"bundles": bundles, "publishing": {"proxyProtocol": True}}

    emitted = specs(platform(values, release=release.name, variant="default"))

    del emitted["cozystack-platform"]
    assert {name: (spec["variant"], spec.get("components")) for name, spec in emitted.items()} == {
        name.removeprefix("cozystack."): (variant, dig(entry, "components_at_defaults", system))
        for name, entry in packages.items()
        if (variant := dig(entry, "variant_by_system_variant", system))
        and "oidc" not in entry["when"]
        and name != GPU
    }


@pytest.mark.parametrize("variant", chart.VARIANTS)
def test_each_gpu_variant_gives_the_recorded_cluster_policy(policies, variant):
    wanted = policies["variants"][variant]

    policy = cluster_policy(package(GPU, {"variant": variant}))

    assert policy["spec"] == wanted["spec"]
    assert policy["metadata"] == {"name": wanted["name"], "labels": wanted["labels"]}


def test_values_land_where_they_were_seen_to(policies):
    for example in policies["values_mapping"]["examples"]:
        components = {"gpu-operator": {"values": example["component_values"]}}
        wanted = policies["variants"][example["variant"]]["spec"]
        for path, value in example["spec_changes"].items():
            wanted = with_value(wanted, tuple(path.split(".")), value)

        given = package(GPU, {"variant": example["variant"], "components": components})

        assert cluster_policy(given)["spec"] == wanted


def test_the_values_mapping_is_the_recorded_one(policies):
    mapping = policies["values_mapping"]
    same = [f"{section}.{key}" for section, keys in mapping["same_path"].items() for key in keys]

    table = [field for field in POLICY if field.is_in(numbers(chart.OPERATOR_VERSION))]
    ours = {".".join(field.source): ".".join(field.target) for field in table}

    assert ours == {path: path for path in [*same, "daemonsets.labels"]} | mapping["renamed"]
    assert policies["operator_version"] == chart.OPERATOR_VERSION
    assert policies["namespace"] == chart.NAMESPACE
