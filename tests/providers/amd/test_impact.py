"""What a change does to DaemonSets and nodes, with no cluster at hand."""

import pytest

from gitopsd.model.impact import Impact
from gitopsd.model.settings import Facts
from gitopsd.providers.context import Context
from gitopsd.providers.schema import with_defaults
from tests.providers.amd.helpers import AMD, config, effects, fleet, impacts, objects

ON = {"enable": True}
ALL_ON = {"metricsExporter": ON, "testRunner": ON, "configManager": ON}
PLUGIN, LABELLER, EXPORTER = "a-device-plugin", "a-node-labeller", "a-metrics-exporter"
RUNNER, MANAGER = "a-test-runner", "a-device-config-manager"
UPGRADE = {"cordon", "evict-gpu-pods", "restart-driver"}
with_and_without_nodes = pytest.mark.parametrize("context", [fleet(a=2, b=1), Context()])


def edit(before, after, context=None):
    return impacts([config(**before)], [config(**after)], context)["a"]


def bump(policy, context=None):
    driver = {"upgradePolicy": policy}
    return edit({"driver": driver}, {"driver": {**driver, "version": "6.4.2"}}, context)


def images(body, context=None):
    made = AMD.operands(objects(body), context or Context()).objects
    pods = {one.id.name: one.body["spec"]["template"]["spec"] for one in made}
    return {name: [one["image"] for one in pod["containers"]] for name, pod in pods.items()}


def test_operands_have_the_images_of_their_release():
    exporter = {**ON, "rbacConfig": ON}

    assert images(config(operator="v1.3.0", **{**ALL_ON, "metricsExporter": exporter})) == {
        PLUGIN: ["rocm/k8s-device-plugin:latest"],
        LABELLER: ["rocm/k8s-device-plugin:labeller-latest"],
        EXPORTER: [
            "docker.io/rocm/device-metrics-exporter:v1.3.0",
            "quay.io/brancz/kube-rbac-proxy:v0.18.1",
        ],
        RUNNER: ["docker.io/rocm/test-runner:v1.3.0"],
        MANAGER: ["docker.io/rocm/device-config-manager:v1.3.0"],
    }


def test_the_labeller_follows_the_tag_of_the_upstream_plugin():
    body = config(devicePlugin={"devicePluginImage": "docker.io/rocm/k8s-device-plugin:1.31"})

    assert images(body)[LABELLER] == ["rocm/k8s-device-plugin:labeller-1.31"]
    openshift = Context(Facts(openshift="4.18"))
    assert images(body, openshift)[LABELLER] == ["rocm/k8s-node-labeller:1.31"]


def test_without_its_section_only_the_older_release_runs_the_plugin():
    assert list(images(config(operator="v1.3.0", devicePlugin=None))) == [PLUGIN]
    assert list(images(config(devicePlugin=None, draDriver=ON))) == ["a-dra-driver"]


@pytest.mark.parametrize(
    ("patch", "rolled"),
    [
        ({"devicePlugin": {"devicePluginImage": "example.com/plugin:2"}}, {PLUGIN}),
        ({"devicePlugin": {"nodeLabellerArguments": ["vram"]}}, {LABELLER}),
        ({"devicePlugin": {"imageRegistrySecret": {"name": "login"}}}, {PLUGIN, LABELLER}),
        ({"testRunner": {**ON, "config": {"name": "other"}}}, {RUNNER}),
        ({"configManager": {**ON, "configManagerTolerations": [{"key": "a"}]}}, {MANAGER}),
        ({"commonConfig": {"initContainerImage": "x"}}, {PLUGIN, LABELLER, EXPORTER, RUNNER}),
        ({"driver": {"blacklist": True}}, {LABELLER}),
        ({"driver": {"blacklist": False}}, set()),
        ({"metricsExporter": {**ON, "serviceType": "NodePort", "nodePort": 31000}}, set()),
        ({"testRunner": {**ON, "upgradePolicy": {"maxUnavailable": 2}}}, set()),
        ({"testRunner": {**ON, "image": "docker.io/rocm/test-runner:v1.3.0"}}, set()),
        ({"driver": {"upgradePolicy": {"maxParallelUpgrades": 3}}}, set()),
    ],
)
def test_a_field_rolls_the_daemon_sets_that_use_it_and_is_not_held(patch, rolled):
    before = {**ALL_ON, "operator": "v1.3.0"}

    impact = edit(before, {**before, **patch}, fleet(a=2))

    assert set(impact.daemon_sets.rolled) == rolled
    assert (impact.disruptive, impact.nodes) == (False, ())


def test_switching_sections_creates_and_deletes_daemon_sets():
    impact = edit({"metricsExporter": ON}, {"configManager": ON})

    assert impact.daemon_sets.to_json() == {
        "created": [MANAGER],
        "deleted": [EXPORTER],
        "rolled": [],
    }


def test_the_newer_operator_takes_the_plugin_from_a_config_without_its_section():
    impact = edit({"operator": "v1.3.0", "devicePlugin": None}, {"devicePlugin": None}, fleet(a=1))

    assert impact.daemon_sets.deleted == (PLUGIN,)
    assert effects(impact) == {"a-1": {"withdraw-gpus"}}


def test_what_does_not_change_has_no_impact():
    assert impacts([config()], [config()]) == {}


@pytest.mark.parametrize("policy", [{}, {"enable": True}])
def test_with_a_policy_a_new_driver_reboots_the_pools_nodes_and_is_held(policy):
    impact = bump(policy, fleet(a=2, b=1))

    assert (impact.disruptive, impact.needs_approval) == (True, False)
    assert effects(impact) == dict.fromkeys(("a-1", "a-2"), UPGRADE | {"reboot"})
    assert "from 6.4.1 to 6.4.2" in impact.reasons[0]


def test_nodes_do_not_reboot_where_the_policy_says_so():
    assert effects(bump({"rebootRequired": False}, fleet(a=1))) == {"a-1": UPGRADE}


def test_the_verdict_and_its_reason_do_not_depend_on_the_nodes():
    assert bump({}).disruptive
    assert bump({}).reasons == bump({}, fleet(a=7)).reasons


@pytest.mark.parametrize(
    ("parallel", "unavailable", "nodes", "at_once"),
    [(1, "25%", 10, 1), (5, "25%", 10, 3), (0, "50%", 10, 5), (0, 4, 10, 4), (9, 9, 2, 2),
     (2, "25%", 0, 2), (0, "25%", 0, None)],
)  # fmt: skip
def test_the_tighter_limit_sets_the_pace(parallel, unavailable, nodes, at_once):
    policy = {"maxParallelUpgrades": parallel, "maxUnavailableNodes": unavailable}

    assert bump(policy, fleet(a=nodes)).at_once == at_once


@pytest.mark.parametrize("policy", [None, {"enable": False}])
def test_without_a_policy_nodes_keep_their_driver_and_the_note_names_the_label(policy):
    impact = bump(policy, fleet(a=2))

    assert (impact.disruptive, impact.nodes) == (False, ())
    assert "kmm.node.kubernetes.io/version-module.gpu.a" in impact.notes[0]


def test_a_version_means_nothing_while_the_driver_is_off():
    off = {"enable": False, "upgradePolicy": {}}

    assert edit({"driver": off}, {"driver": {**off, "version": "7"}}, fleet(a=1)) == Impact()


def test_switching_the_policy_on_is_held_where_nodes_lag():
    context = fleet(a=2)
    context.facts.nodes[0].labels["kmm.node.kubernetes.io/version-module.gpu.a"] = "6.3.3"

    impact = edit({}, {"driver": {"upgradePolicy": {}}}, context)

    assert (impact.disruptive, list(effects(impact))) == (True, ["a-1"])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"image": "example.com/other"}),
        ({}, {"kernelModuleConfig": {"parameters": ["a=1"]}}),
        ({}, {"driverType": "pf-passthrough"}),
        ({"enable": False}, {"enable": None}),
    ],
)
def test_a_driver_change_outside_the_policy_hits_all_nodes_at_once(before, after):
    impact = edit({"driver": before}, {"driver": after}, fleet(a=3))

    assert (impact.disruptive, impact.needs_approval, impact.at_once) == (True, True, 3)


def test_switching_the_driver_off_leaves_it_loaded():
    impact = edit({}, {"driver": {"enable": False}}, fleet(a=1))

    assert (impact.disruptive, impact.nodes) == (False, ())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"operator": "v2.0.0"}, {"operator": "v2.0.0", "metricsExporter": ON}),
        ({}, {"operator": "v2.0.0"}),
        ({}, {"newSection": ON}),
        ({}, {"driver": {"amdgpuInstallerRepoURL": "https://example.com"}}),
    ],
)
def test_an_unknown_impact_is_held(before, after):
    impact = edit(before, after)

    assert impact.disruptive
    assert "unknown" in impact.reasons[0]


def test_switching_remediation_on_is_held():
    assert edit({}, {"remediationWorkflow": ON}).disruptive


@with_and_without_nodes
def test_first_device_configs_and_one_for_new_nodes_are_not_held(context):
    a, b = config(operator="v2.0.0"), config("b", selector={"pool": "b"})

    both = impacts([], [a, b], context)

    assert both["a"].daemon_sets.created == (PLUGIN, LABELLER)
    assert not any(one.disruptive for one in both.values())
    assert not impacts([a], [a, b], context)["b"].disruptive


def test_a_deletion_unloads_the_driver_everywhere_but_leaves_an_inbox_one():
    managed = impacts([config()], [], fleet(a=2))["a"]
    inbox = impacts([config(driver={"enable": False})], [], fleet(a=1))["a"]

    assert (managed.needs_approval, managed.at_once) == (True, 2)
    assert effects(managed)["a-1"] == {"remove-driver", "withdraw-gpus"}
    assert effects(inbox) == {"a-1": {"withdraw-gpus"}}


@with_and_without_nodes
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([config("a")], [config("b")]),
        ([config("a", selector=None)], [config("a"), config("b", selector={"pool": "b"})]),
        (
            [config("a"), config("b", selector={"pool": "b"})],
            [config("b"), config("a", selector={"pool": "b"})],
        ),
        ([config("a"), config("b", selector={"pool": "b"})], [config("a", selector=None)]),
    ],
    ids=["rename", "split", "swap", "merge"],
)
def test_nodes_that_move_hold_every_device_config_involved(before, after, context):
    found = impacts(before, after, context)

    assert {name: one.needs_approval for name, one in found.items()} == {"a": True, "b": True}
    assert all(bool(one.nodes) == bool(context.nodes) for one in found.values())


def test_a_split_hits_only_the_nodes_that_move():
    after = [config("a"), config("b", selector={"pool": "b"})]

    found = impacts([config("a", selector=None)], after, fleet(a=2, b=1))

    assert [list(effects(one)) for one in found.values()] == [["b-1"], ["b-1"]]


def test_a_selector_is_held_only_where_nodes_may_leave():
    assert edit({"selector": None}, {}).needs_approval
    assert not edit({"selector": None}, {}, fleet(a=2)).disruptive
    assert not edit({}, {"selector": None}).disruptive


def test_the_crds_defaults_are_no_change_of_driver():
    before = config(driver={"upgradePolicy": {}})

    impact = impacts([before], [with_defaults(before, "v1.5.1")], fleet(a=1))["a"]

    assert (impact.disruptive, impact.nodes) == (False, ())


def test_the_test_runner_goes_with_the_metrics_exporter():
    both = config(metricsExporter=ON, testRunner=ON)

    impact = impacts([both], [config(testRunner=ON)])["a"]

    assert impact.daemon_sets.deleted == ("a-metrics-exporter", "a-test-runner")
