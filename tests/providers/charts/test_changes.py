import pytest

from gitopsd.model.impact import Impact
from gitopsd.providers import helm
from tests.providers.charts.support import AMD, change, release, render
from tests.providers.nvidia.support import node, offline

PINNED = {"driver": {"version": "570.172.08"}}
POOLED = {"driver": {"version": "570.172.08", "nvidiaDriverCRD": {"enabled": True}}}
EVICTS = "its GPU pods are evicted"


def said(texts, part):
    return any(part in text for text in texts)


@pytest.mark.parametrize(
    ("old", "new", "values", "evicts", "note"),
    [
        ("v26.3.3", "v26.7.0", {}, True, "default driver from 580.126.20 to 595.91.07"),
        ("v26.3.2", "v26.3.3", {}, True, "the driver stays at 580.126.20"),
        ("v25.3.3", "v25.3.4", PINNED, True, "stays pinned at 570.172.08, but its pods change"),
        ("v26.7.0", "v26.7.2", PINNED, True, "stays pinned"),
        ("v26.7.1", "v26.7.2", {}, True, "its default driver may move too"),
        ("v26.7.0", "v26.3.3", PINNED, True, "supports upgrades only"),
        ("v26.3.2", "v26.3.3", POOLED, False, "pool stays at 570.172.08"),
        ("v26.3.0", "v26.3.1", POOLED, True, "pool stays at 570.172.08"),
        ("v25.3.4", "v26.3.3", {"driver": {"enabled": False}}, False, "restarts the operator"),
    ],
)
def test_a_chart_bump_says_what_happens_to_the_driver(old, new, values, evicts, note):
    impact = change(release(old, values), release(new, values))

    assert (impact.disrupts, said(impact.reasons, EVICTS)) == (evicts, evicts)
    assert not impact.not_assessed
    assert said(impact.notes, note)
    assert not said(impact.notes, "waits until")


@pytest.mark.parametrize(
    ("version", "values", "disrupts"),
    [
        ("v24.9.2", {"driver": {"useOpenKernelModules": True}}, True),
        ("v25.3.0", {"driver": {"useOpenKernelModules": True}}, False),
        ("v24.9.2", {"driver": {"kernelModuleType": "open"}}, False),
        ("v26.7.0", {"driver.enabled": False}, False),
        ("v26.7.0", {"driver": {"enabled": False}}, True),
        ("v26.7.0", {"daemonsets": {"annotations": {"a": "b"}}}, True),
        ("v26.7.0", {"operator": {"resources": {"limits": {"cpu": 1}}}}, False),
        ("v26.7.0", {"nfd": {"enabled": True}, "operator": {"image": "gpu-operator"}}, False),
    ],
)
def test_a_change_of_values_does_what_that_release_makes_of_it(version, values, disrupts):
    impact = change(release(version), release(version, values))

    assert (impact.disrupts, impact.not_assessed) == (disrupts, ())


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (release("v25.3.x"), release("v25.*"), "what a range selects"),
        (release("v26.3.3"), release(""), "what a range selects"),
        (release("v26.7.0"), release("v27.3.0"), "no table for gpu-operator v27.3.0"),
        (release("v23.9.1"), release("v23.9.1", PINNED), "no table"),
        (release("v26.7.0"), release("v26.7.0", name="gpu"), "uninstalls the operator"),
        (release("v26.7.0"), release("v26.7.0", {"nfd": {"enabled": False}}), "their labels"),
        (release("v26.7.0"), release("v26.7.0", {"operator": {"version": "x"}}), "own image"),
        (release("v26.7.0"), release("v26.7.0", {"driver": None}), "is null"),
        (release("v26.3.3"), release("v26.7.0", {"clusterPolicy": {"deployCR": False}}), "write"),
        (
            release("1", chart="nvidia-device-plugin"),
            release("2", chart="nvidia-device-plugin"),
            "plugin",
        ),
        (release("v1.2.2", chart=AMD), release("v1.3.0", chart=AMD), "rebootRequired"),
        (release("v1.5.1", chart=AMD), release("v1.5.1", {"kmm": {"enabled": False}}, AMD), "kmm"),
    ],
)
def test_what_cannot_be_worked_out_is_not_assessed(before, after, reason):
    [gap] = change(before, after).not_assessed

    assert reason in gap.reason
    assert gap.file


@pytest.mark.parametrize("chart", ["cert-manager", "node-feature-discovery", "gpu-operator"])
def test_an_unchanged_release_is_no_impact_whatever_it_is(chart):
    assert helm.compare(render("9.x", chart=chart), render("9.x", chart=chart)) == Impact()


def test_an_unrelated_chart_is_no_impact():
    old, new = (render(version, chart="redis", name="cache") for version in "12")
    assert helm.compare(old, new) == Impact()


def amd(driver, upgrade=False, **more):
    spec = {"driver": {"enable": True, "version": driver, "upgradePolicy": {"enable": True}}}
    values = {"deviceConfig": {"spec": spec}, "crds": {"defaultCR": {"upgrade": upgrade}}}
    return release("v1.5.1", values, AMD, **more)


AMD_FLEET = offline(node(labels={"feature.node.kubernetes.io/amd-gpu": "true"}))


@pytest.mark.parametrize(
    ("how", "reaches"), [({}, False), ({"upgrade": True}, True), ({"always_installs": True}, True)]
)
def test_amds_chart_writes_its_config_on_install_alone_unless_told(how, reaches):
    impact = change(amd("6.4", **how), amd("7.0", **how), AMD_FLEET)

    assert (impact.disrupts, impact.not_assessed) == (reaches, ())
    assert said(impact.notes, "does not reach the cluster") != reaches


def test_switching_amds_rewrite_on_may_bring_changes_that_git_no_longer_shows():
    assert change(amd("6.4"), amd("6.4", upgrade=True), AMD_FLEET).not_assessed
