import pytest

from gitopsd.model.desired import DesiredSet
from gitopsd.model.findings import Location
from gitopsd.providers import helm, pipeline
from gitopsd.providers.versions import in_range
from tests.providers.charts.support import AMD, NVIDIA, VERSION_LINE, release, render, source
from tests.providers.nvidia.support import offline


@pytest.mark.parametrize(
    ("chart", "repository", "expected"),
    [
        ("gpu-operator", "https://helm.ngc.nvidia.com/nvidia", "NVIDIA's GPU operator"),
        ("oci://mirror.example/charts/nvidia-gpu-operator:v1", "", "NVIDIA's GPU operator"),
        ("gpu-operator-charts", "", "AMD's GPU operator"),
        ("gpu-operator", "https://rocm.github.io/gpu-operator", "AMD's GPU operator"),
        ("nvidia-device-plugin", "", "a device plugin"),
        ("nvidia-dra-driver-gpu", "", "a DRA driver"),
        ("network-operator", "", "a network operator"),
        ("node-feature-discovery", "", "the source of the nodes' GPU labels"),
        ("dcgm-exporter", "", "a GPU exporter"),
        ("intel-gpu-operator", "", "GPU software"),
        ("cert-manager", "https://helm.ngc.nvidia.com/nvidia", None),
        ("app-template", "", None),
    ],
)
def test_a_chart_is_known_by_its_name(chart, repository, expected):
    known = helm.identify(chart, repository)

    assert (known and known.title) == expected


@pytest.mark.parametrize(
    ("wanted", "inside", "outside"),
    [
        ("v24.9.x", "v24.9.2", "v24.6.2"),
        ("v24.*", "v24.9.2", "v25.3.0"),
        ("25.3", "v25.3.4", "v25.10.0"),
        (">=26.3.1", "v26.7.0", "v26.3.0"),
        (">= 25.3.0, < 25.10", "v25.3.4", "v25.10.1"),
        (">25.3 <=26.3", "v26.3.3", "v25.3.4"),
        ("~25.3.1", "v25.3.4", "v25.10.0"),
        ("^25.3.1", "v25.10.1", "v26.3.0"),
        ("^0.2.1", "0.2.9", "0.3.0"),
        ("24.6 - 24.9", "v24.9.2", "v25.3.0"),
        ("24.x || 26.3.x", "v26.3.0", "v25.3.0"),
        (">=25.0.0-0 !=25.3.4", "v25.3.3", "v25.3.4"),
    ],
)
def test_a_range(wanted, inside, outside):
    assert (in_range(inside, wanted), in_range(outside, wanted)) == (True, False)


@pytest.mark.parametrize(
    ("typed", "version", "code"),
    [
        ("25.3.4", "v25.3.4", None),
        ("v26.7.2", "v26.7.2", None),
        ("v24.9.x", "v24.9.2", "chart/assumed-version"),
        ("", "v26.7.0", "chart/assumed-version"),
        ("v23.9.1", None, "chart/unknown-version"),
        ("v24.12.0", None, "chart/unknown-version"),
        ("${VERSION}", None, "chart/unknown-version"),
        (">=27", None, "chart/unknown-version"),
    ],
)
def test_a_version_is_resolved(typed, version, code):
    rendered = render(typed)

    assert (rendered.version, bool(rendered.objects)) == (version, bool(version))
    assert [(f.code, f.line) for f in rendered.findings] == [(code, VERSION_LINE.line)] * bool(code)


@pytest.mark.parametrize(
    ("version", "values", "message", "hint"),
    [
        ("v26.7.0", {"driver.enabled": False}, "so driver.enabled is true", "Nest the keys"),
        ("v26.7.0", {"driver": {"verison": "1"}}, 'driver.version is "595.91.07"', '"version"'),
        ("v26.7.0", {"driver": "off"}, "ignores driver", "Make it a map"),
        ("v26.7.0", {"manager": {"version": "v1"}}, '"v0.12.0"', "Move it to driver.manager"),
        ("v26.7.0", {"driver": {"maxParallelUpgrades": 3}}, "Upgrades is 1", "upgradePolicy"),
        ("v26.7.0", {"operator": {"defaultRuntime": "crio"}}, "ignores", "dropped it in v25.3.0"),
        ("v25.3.4", {"driver": {"useOpenKernelModules": True}}, 'Type is "auto"', "dropped"),
        ("v24.9.2", {"driver": {"kernelModuleType": "open"}}, "ignores", "came with v25.3.0"),
        ("v26.3.3", {"clusterPolicy": {"deployCR": False}}, "ignores", "came with v26.7.0"),
        ("v26.3.3", {"driver": {"useNvidiaDriverCRD": True}}, "is false", "nvidiaDriverCRD"),
        ("v1.5.1", {"driver": {"enable": True}}, "driver.enable is false", "deviceConfig.spec"),
    ],
)
def test_an_ignored_value_is_a_warning_that_says_what_counts(version, values, message, hint):
    [finding] = render(version, values, AMD if version < "v2" else NVIDIA).findings

    assert (finding.code, finding.severity) == ("chart/ignored-value", "warning")
    assert finding.file == "values.yaml"
    assert message in finding.message
    assert hint in finding.hint


def test_values_that_mean_no_harm_are_no_warning():
    values = {
        "enabled": True,
        "global": {"a": 1},
        "x-anchors": {"b": 2},
        "resources": None,
        "devicePlugin": {"mps": {"root": "/run/nvidia/mps"}},
        "node-feature-discovery": {"worker": {"anything": 1}},
    }

    assert render("v26.7.0", values).findings == []


def test_the_strongest_source_sets_a_value_and_locates_its_findings():
    weak = source({"mig": {"strategy": "mixed"}, "gfd": {"enabled": 3}}, "base.yaml", 3)
    strong = source({"mig": {"strategy": "both"}, "gfd": {"env": None}}, "prod.yaml", 9)
    rendered = helm.render(release("v26.7.0", sources=[weak, strong]), offline())

    findings = pipeline.schema_findings(DesiredSet(rendered.objects), offline())

    assert {f.path: Location(f.file, f.line) for f in findings} == {
        "spec.mig.strategy": ("prod.yaml", 9),
        "spec.gfd.enabled": ("base.yaml", 3),
    }
    assert rendered.objects[0].locate(("spec", "toolkit", "version")) == VERSION_LINE


def test_values_are_read_as_the_template_prints_them():
    values = {"driver": {"version": 550}, "toolkit": {"enabled": "false"}}

    [policy] = render("v26.7.0", values).objects

    assert policy.body["spec"]["driver"]["version"] == "550"
    assert policy.body["spec"]["toolkit"]["enabled"] is False


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ({"devicePlugin": {"config": {"create": True, "name": "a"}}}, "chart/refused"),
        ({"migManager": {"config": {"create": True, "data": {"a": "b"}}}}, "chart/refused"),
        ({"toolkit": None}, "chart/null-section"),
    ],
)
def test_what_the_chart_fails_on_is_named(values, code):
    assert [finding.code for finding in render("v26.7.0", values).findings] == [code]
