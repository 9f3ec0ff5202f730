"""What `validate` says with no cluster at hand."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.fields.paths import leaves, with_value
from gitopsd.providers.context import Context
from gitopsd.providers.cozystack import releases
from gitopsd.providers.nvidia.chart.mapping import POLICY
from gitopsd.reconcile.offline import render
from tests.providers.cozystack.support import (
    GPU,
    PROVIDER,
    chart_values,
    disabling,
    expand,
    package,
    platform,
    platform_package,
    verdicts,
    with_gpus,
)
from tests.support import manifest

MANAGER = {"vgpuManager": {"repository": "registry.example.com/nvidia", "version": "595.58.02"}}

either_form = pytest.mark.parametrize(
    "form",
    [platform, lambda values: platform(values, delivery="platform"), platform_package],
    ids=["packages", "platform", "by-hand"],
)


def enabling(*names):
    return {"bundles": {"enabledPackages": list(names)}}


@either_form
@pytest.mark.parametrize(
    "values",
    [
        None,
        with_gpus("default", "cozystack.hami"),
        with_gpus("container"),
        with_gpus("vgpu", gpu=MANAGER),
        {"authentication": {"oidc": {"enabled": True}}, "gpu": None, "somethingNew": 1},
        {"publishing": {"host": "example.org", "certificates": {"solver": "dns01"}}},
    ],
)
def test_sound_intent_has_no_findings(folder, form, values):
    assert folder.check(form(values)) == []


def test_stock_isp_hosted_on_v1_6_is_warned_of_its_six_missing_dependencies(folder):
    found = folder.check(platform(release="v1.6", variant="isp-hosted"))

    assert verdicts(found) == [("warning", "cozystack/missing-dependency")] * 6


@either_form
def test_disabling_linstor_prints_the_broken_chain(folder, form):
    [finding] = folder.check(form(disabling("linstor")))

    assert verdicts([finding]) == [("error", "cozystack/disabled-dependency")]
    assert folder.line(finding) == "- cozystack.linstor"
    assert finding.message.endswith(
        "cozystack.cozystack-scheduler -> cozystack.linstor-scheduler -> cozystack.linstor"
    )


def test_a_disabled_dependency_may_be_written_by_hand_or_ignored(folder):
    ignoring = {"cozystack.linstor-scheduler": {"ignoreDependencies": ["cozystack.linstor"]}}

    assert folder.check(platform(disabling("linstor")), package("cozystack.linstor")) == []
    assert folder.check(platform(disabling("linstor"), overrides=ignoring)) == []


@either_form
@pytest.mark.parametrize(
    ("values", "code", "line", "hint"),
    [
        (enabling("gpu-operator"), "unknown-package", "- gpu-operator", f'"{GPU}"'),
        (disabling("metalb"), "unknown-package", "- cozystack.metalb", '"cozystack.metallb"'),
        (enabling("cozystack.HAMI"), "unknown-package", "- cozystack.HAMI", '"cozystack.hami"'),
        (with_gpus("vGPU"), "gpu-operator-variant", "gpuOperatorVariant: vGPU", '"vgpu"'),
        (with_gpus("vgpu"), "vgpu-manager-image", "gpuOperatorVariant: vgpu", "gpu.vgpuManager"),
        (with_gpus("container", "cozystack.hami"), "hami-with-container", "- cozystack.hami", ""),
        (enabling("cozystack.hami"), "hami-without-gpu-operator", "- cozystack.hami", GPU),
        ({"bundles": {"enabledPackage": []}}, "unknown-value", "enabledPackage: []", "Packages"),
        (
            {"bundles": {"gpuOperatorVariant": "vgpu"}},
            "unknown-value",
            "gpuOperatorVariant: vgpu",
            "bundles.iaas.gpuOperatorVariant",
        ),
        ({"networking": {"podCidr": "a"}}, "unknown-value", "podCidr: a", '"podCIDR"'),
        ({"bundles": {"paas": {"enabled": "false"}}}, "quoted-boolean", "enabled: 'false'", ""),
        ({"networking": None}, "empty-value", "networking: null", "Remove the key"),
        ({"resources": {"cpuAllocationRatio": "x"}}, "value-type", "cpuAllocationRatio: x", ""),
    ],
)
def test_a_mistake_in_the_values_is_an_error_at_its_line(folder, form, values, code, line, hint):
    [finding] = folder.check(form(values))

    assert verdicts([finding]) == [("error", f"cozystack/{code}")]
    assert folder.line(finding) == line
    assert hint in finding.hint


@pytest.mark.parametrize(
    ("definition", "why"),
    [
        (platform(enabling("cozystack.local-ccm")), "no bundle emits it"),
        (platform(enabling("cozystack.velero")), "emits it anyway"),
        (platform(enabling("cozystack.keycloak")), "authentication.oidc.enabled is not set"),
        (platform(enabling(GPU), variant="isp-hosted"), "the iaas bundle is off"),
        (platform(disabling("linstor"), variant="isp-hosted"), '"isp-hosted" does not have it'),
        (platform(overrides={GPU: {"variant": "vgpu"}}), "is not in bundles.enabledPackages"),
    ],
)
def test_a_name_without_effect_is_a_warning_that_says_why(folder, definition, why):
    [finding] = folder.check(definition)

    assert verdicts([finding]) == [("warning", "cozystack/no-effect")]
    assert finding.message.endswith(why)


def test_a_value_of_a_later_release_is_a_warning(folder):
    [finding] = folder.check(platform({"telemetry": {"disabled": True}}, release="v1.6"))

    assert (finding.severity, finding.hint[:12]) == ("warning", "Release next")


def test_a_hand_written_platform_is_judged_by_the_release_in_its_label(folder):
    written = platform_package(with_gpus("container"), labels={"app.kubernetes.io/version": "v1.6"})

    assert verdicts(folder.check(written)) == [("error", "cozystack/gpu-operator-variant")]


def test_an_endpoint_without_a_scheme_is_an_error(folder):
    values = {"publishing": {"apiServerEndpoint": "10.0.0.1:6443"}}

    found = folder.check(platform(values, variant="isp-full-generic"))

    assert verdicts(found) == [("error", "cozystack/api-server-endpoint")]


@pytest.mark.parametrize(
    ("written", "code", "hint"),
    [
        (package("gpu-operator"), "unknown-package", GPU),
        (package("cozystak.gpu-operator"), "unknown-package", GPU),
        (package(GPU, {"variant": "containers"}), "unknown-variant", '"container"'),
        (package("cozystack.vm-disk-application"), "unknown-variant", "kubevirt"),
        (platform_package(variant="isp-ful"), "unknown-variant", '"isp-full"'),
        (package(GPU, {"components": {"gpuoperator": {}}}), "unknown-component", '"gpu-operator"'),
        (platform(overrides={"kubevirt": {}}), "unknown-package", "cozystack.kubevirt"),
    ],
)
def test_a_package_that_no_source_matches_is_an_error(folder, written, code, hint):
    [finding] = folder.check(written)

    assert verdicts([finding]) == [("error", f"cozystack/{code}")]
    assert hint in finding.hint


def test_packages_of_other_sources_are_accepted(folder):
    spec = {"variants": [{"name": "edge"}]}
    source = manifest("cozystack.io/v1alpha1", "PackageSource", "cozystack.metallb2", spec=spec)

    assert folder.check(package("acme.metallb")) == []
    assert folder.check(source, package("cozystack.metallb2", {"variant": "edge"})) == []


def test_an_override_of_helms_field_is_refused_under_delivery_platform(folder):
    overrides = {GPU: {"variant": "container"}}

    [finding] = folder.check(platform(with_gpus(), delivery="platform", overrides=overrides))

    assert (finding.code, folder.line(finding)) == (
        "cozystack/override-conflict",
        "variant: container",
    )
    assert "bundles.iaas.gpuOperatorVariant" in finding.hint
    assert folder.check(platform(with_gpus(), overrides=overrides)) == []


def test_a_package_has_one_writer(folder):
    found = folder.check(platform_package(), package("cozystack.metallb"))

    assert verdicts(found) == [("error", "cozystack/two-writers")]


@either_form
def test_a_cluster_policy_beside_the_gpu_operator_package_is_an_error(folder, form):
    spec = {"operatorVersion": "v26.7.0", "policy": {"driver": {"version": "580.82.07"}}}
    own = manifest("gitopsd.io/v1alpha1", "NvidiaGPU", "gpus", "gpu-operator", spec=spec)

    assert ("error", "cozystack/second-cluster-policy") in verdicts(
        folder.check(form(with_gpus()), own)
    )
    assert folder.check(form(None), own) == []


@pytest.mark.parametrize(
    ("values", "severity", "hint"),
    [
        ({"driver": {"enabled": True}}, "error", 'under the key "gpu-operator"'),
        ({"gpu-operator": {"drivers": {}}}, "error", '"driver"'),
        ({"gpu-operator": {"driver": {"useNvidiaDriverCRD": True}}}, "error", "nvidiaDriverCRD"),
        ({"gpu-operator": {"mig": "mixed"}}, "error", "strategy"),
        ({"gpu-operator": {"driver": {"noSuchKey": 1}}}, "warning", "no such value"),
    ],
)
def test_a_value_that_never_reaches_the_cluster_policy_is_named(folder, values, severity, hint):
    [finding] = folder.check(package(GPU, {"components": {"gpu-operator": {"values": values}}}))

    assert verdicts([finding]) == [(severity, "cozystack/unreached-value")]
    assert hint in finding.hint


def test_values_for_the_charts_other_objects_pass(folder):
    values = {
        "nfd": {"enabled": False},
        "operator": {"resources": {}},
        "daemonsets": {"rollingUpdate": {"maxUnavailable": 2}},
    }

    assert folder.check(package(GPU, chart_values(values))) == []


@pytest.mark.parametrize(
    ("values", "area", "line"),
    [
        ({"mig": {"strategy": "both"}}, "schema/", "strategy: both"),
        ({"driver": {"repository": 580}}, "schema/", "repository: 580"),
        ({"driver": {"upgradePolicy": {"gpuPodDeletion": {"force": 1}}}}, "schema/", "force: 1"),
        ({"cdi": {"nriPluginEnabled": True}}, "nvidia/", "nriPluginEnabled: true"),
    ],
)
def test_the_derived_cluster_policy_is_judged_at_the_overrides_line(folder, values, area, line):
    definition = platform(with_gpus("container"), overrides={GPU: chart_values(values)})

    [finding] = folder.check(definition)

    assert (finding.severity, finding.code[: len(area)]) == ("error", area)
    assert folder.line(finding) == line


def test_an_unquoted_version_is_never_deployed_as_another(folder):
    text = """
        apiVersion: gitopsd.io/v1alpha1
        kind: CozystackPlatform
        metadata: {name: main}
        spec:
          release: v1.6
          variant: isp-full
          values:
            bundles: {enabledPackages: [cozystack.gpu-operator], iaas: {gpuOperatorVariant: vgpu}}
            gpu:
              vgpuManager: {repository: registry.example.com/nvidia, version: 570.10}
        """

    [finding] = folder.check(text)

    assert '"570.10"' in finding.message + finding.hint
    assert finding.line == 10
    assert "570.1," not in str(render(folder.path).objects).replace("}", ",")


def test_a_leftover_workload_label_is_a_warning(folder):
    labels = {"nvidia.com/gpu.workload.config": "vm-passthrough"}
    facts = {"nodes": [{"name": "gpu-1", "labels": labels}, {"name": "gpu-2"}]}
    cluster = manifest("gitopsd.io/v1alpha1", "Cluster", "prod", spec={"facts": facts})

    [finding] = folder.check(cluster, platform(with_gpus("container")))

    assert verdicts([finding]) == [("warning", "cozystack/workload-label")]
    assert "gpu-1" in finding.message and "gpu-2" not in finding.message
    assert folder.check(cluster, platform(with_gpus("default"))) == []


def _prefixes(paths):
    return sorted({path[:n] for path in paths for n in range(1, len(path) + 1)})


_JUNK = st.sampled_from([None, True, 0, 2.5, "", "x", [], [None], [{}], [[1]], {}, {"x": [1]}])
_IN_PLATFORM = st.sampled_from(_prefixes(path for path, _ in leaves(releases.NEXT.defaults)))
_IN_CHART = ("components", "gpu-operator", "values", "gpu-operator")
_IN_PACKAGE = st.sampled_from(
    _prefixes([("variant",), ("ignoreDependencies",), *((*_IN_CHART, *f.source) for f in POLICY)])
)


@settings(max_examples=120)
@given(_IN_PLATFORM, _JUNK, _IN_PACKAGE, _JUNK)
def test_values_of_any_shape_give_findings_and_never_an_exception(path, junk, field, more):
    values = with_value(with_gpus("vgpu"), path, junk)
    spec = with_value({}, field, more)
    by_hand = [Desired.unplaced(platform_package(values)), Desired.unplaced(package(GPU, spec))]
    stock = {each.id: each.body for each in expand(platform(with_gpus())).objects}

    for objects in (by_hand, expand(platform(values, overrides={GPU: spec})).objects):
        found = list(PROVIDER.check(DesiredSet(objects), Context()))
        impacts = PROVIDER.impact(stock, {each.id: each.body for each in objects}, Context())

        assert all(finding.message and finding.hint for finding in found)
        assert all(each.reasons for each in impacts.values() if each.disruptive)
