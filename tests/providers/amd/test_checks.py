"""What the CRD accepts, and the operator then refuses or ignores."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gitopsd.model.fields.paths import with_value
from gitopsd.providers.context import Context
from tests.providers.amd.helpers import AMD, check, config, fleet, impacts, objects, verdicts
from tests.support import config_map, manifest, reference

ON = {"enable": True}
REMEDIATION = {**ON, "configMapImage": "example.com/workflows:1"}


def policy(**fields):
    return {"driver": {"upgradePolicy": fields}}


def arguments(**flags):
    return {"devicePlugin": {"devicePluginArguments": flags}}


def remediation(**fields):
    return {"remediationWorkflow": {**REMEDIATION, **fields}}


@pytest.mark.parametrize(
    "patch",
    [
        {},
        {"driver": {"image": "image-registry:5000/$MOD_NAMESPACE/amdgpu_kmod"}},
        {"driver": {"enable": False, "version": None, "imageRegistrySecret": {}}},
        {"driver": {"driverType": "pf-passthrough", "version": None}},
        {"driver": {"imageRegistrySecret": {"name": "login"}}},
        policy(maxUnavailableNodes="1%", maxParallelUpgrades=0),
        policy(maxUnavailableNodes=0, enable=False),
        arguments(resource_naming_strategy="mixed", driver_type="vf-passthrough"),
        {"draDriver": ON, "devicePlugin": {"enableDevicePlugin": False}},
        {"draDriver": ON, "devicePlugin": None},
        {"devicePlugin": None, "operator": "v1.3.0"},
        {"metricsExporter": {**ON, "serviceType": "NodePort", "nodePort": 31000}, "testRunner": ON},
        remediation(nodeRemediationTaints=[{"key": "a.io/b", "effect": "NoSchedule"}]),
        {"operator": "v1.4.0"},
    ],
)
def test_a_sound_config_has_no_finding(patch):
    assert check(config(**patch)) == []


@pytest.mark.parametrize(
    ("patch", "code"),
    [
        ({"driver": {"image": "registry.example.com:5000/amdgpu:6.4"}}, "amd/driver-image-tag"),
        ({"driver": {"image": f"example.com/amdgpu@sha256:{'0' * 64}"}}, "amd/driver-image-tag"),
        ({"driver": {"version": "not a version!"}}, "amd/driver-version"),
        ({"name": "a" * 45}, "amd/name-too-long"),
        *((policy(maxUnavailableNodes=n), "amd/upgrades-stall") for n in (0, -2, "0%", "2", "few")),
        (arguments(pulse="30"), "amd/plugin-argument"),
        (arguments(resource_naming_strategy="Mixed"), "amd/plugin-argument"),
        ({**arguments(driver_type="container"), "operator": "v1.3.0"}, "amd/plugin-argument"),
        ({"draDriver": ON}, "amd/dra-with-device-plugin"),
        ({"driver": {"imageRegistrySecret": {}}}, "amd/unnamed-reference"),
        ({"commonConfig": {"imageRegistrySecrets": [{"name": ""}]}}, "amd/unnamed-reference"),
        ({"remediationWorkflow": ON}, "amd/remediation-config"),
        (remediation(nodeRemediationLabels={"a": "b c"}), "amd/invalid-label"),
        (remediation(nodeRemediationTaints=[{"key": "a/b/c"}]), "amd/invalid-label"),
        (remediation(nodeRemediationTaints=[{"key": "a", "effect": "No"}]), "amd/invalid-value"),
        ({"selector": {"bad key!": "a"}}, "amd/invalid-label"),
        ({"configManager": {**ON, "selector": {"a": "b\n"}}}, "amd/invalid-label"),
        ({"metricsExporter": {**ON, "tolerations": [{"operator": "Maybe"}]}}, "amd/invalid-value"),
        ({"metricsExporter": {**ON, "port": -1}}, "amd/invalid-value"),
        ({"commonConfig": {"initContainerImage": "Not An Image"}}, "amd/invalid-value"),
    ],
)
def test_what_fails_later_is_an_error(patch, code):
    assert verdicts(config(**patch)) == [("error", code)]


@pytest.mark.parametrize(
    ("patch", "code"),
    [
        ({"testRunner": ON}, "amd/no-effect"),
        ({"metricsExporter": {**ON, "nodePort": 31000}}, "amd/no-effect"),
        ({"driver": {"imageSign": {"keySecret": {"name": "key"}}}}, "amd/no-effect"),
        (
            {"driver": {"blacklist": True}, "devicePlugin": None, "operator": "v1.3.0"},
            "amd/no-effect",
        ),
        ({"driver": {"enable": False, "upgradePolicy": {}}}, "amd/no-effect"),
        (policy(nodeDrainPolicy={}, podDeletionPolicy={}), "amd/no-effect"),
        ({"driver": {"version": None}}, "amd/unpinned-driver"),
        ({"devicePlugin": None}, "amd/no-device-plugin"),
        ({"selector": None}, "amd/no-selector"),
        ({"operator": "v1.6.0"}, "amd/unknown-version"),
        ({"operator": "v1.5.7"}, "amd/newer-patch"),
        ({"metricsExporter": {**ON, "config": {"name": "fields"}}}, "amd/missing-reference"),
    ],
)
def test_what_has_no_effect_or_surprises_is_a_warning(patch, code):
    assert verdicts(config(**patch)) == [("warning", code)]


def test_a_config_map_in_git_is_not_missing():
    exporter = config(metricsExporter={**ON, "config": {"name": "fields"}})

    assert check(exporter, config_map("fields", "gpu")) == []


@pytest.mark.parametrize("context", [Context(), fleet(b=1)], ids=["no nodes", "no shared node"])
def test_a_selector_inside_another_is_refused_naming_both_and_the_overlap(context):
    wide = config("wide", "one", selector={"gpu": "amd", "pool": None})
    narrow = config("narrow", "other", selector={"gpu": "amd"})

    [found] = [f for f in check(wide, narrow, context=context) if f.severity == "error"]

    assert found.code == "amd/selector-overlap"
    assert all(part in found.message for part in ("one/wide", "other/narrow", "gpu: amd, pool: a"))


def test_selectors_on_different_labels_are_judged_by_the_nodes():
    pair = config("a"), config("z", selector={"pool": None, "zone": "z"})
    apart, shared = fleet(a=1, b=1), fleet(a=2)
    apart.facts.nodes[1].labels["zone"] = shared.facts.nodes[1].labels["zone"] = "z"

    assert verdicts(*pair) == [("warning", "amd/selector-overlap")]
    assert verdicts(*pair, context=apart) == []
    [found] = check(*pair, context=shared)
    assert found.severity == "error"
    assert "both select node a-2" in found.message


def test_pools_with_different_values_never_overlap():
    assert check(config("a"), config("b", selector={"pool": "b"})) == []


def test_a_gpu_node_that_no_pool_selects_is_named():
    [found] = check(config(), context=fleet(a=1, spare=1))

    assert found.code == "amd/unselected-node"
    assert "spare-1" in found.message


def test_beside_a_cluster_policy_an_unmarked_node_is_taken_for_nvidia():
    policy = manifest("nvidia.com/v1", "ClusterPolicy", "cluster-policy")

    found = check(config(), policy, context=fleet(a=1, spare=1))

    assert [(it.code, "spare-1" in it.message) for it in found] == [("amd/shared-node", False)]


def test_a_pool_without_nodes_is_a_warning():
    pools = config("a"), config("b", selector={"pool": "b"})

    assert verdicts(*pools, context=fleet(a=1)) == [("warning", "amd/no-matching-nodes")]


def test_only_the_newer_release_has_a_driver_for_sles():
    sles = fleet("sles", a=1)

    assert verdicts(config(operator="v1.3.0"), context=sles) == [("warning", "amd/unsupported-os")]
    assert verdicts(config(), context=sles) == []


def test_references_are_the_named_secrets_and_config_maps_of_its_namespace():
    body = config(
        driver={"imageRegistrySecret": {"name": "login"}, "imageSign": {"keySecret": {}}},
        testRunner={"config": {"name": "tests"}},
        commonConfig={"imageRegistrySecrets": [{"name": "one"}, {"name": "login"}]},
    )

    names = [str(id) for id in AMD.references(body)]

    assert names == ["ConfigMap/gpu/tests", "Secret/gpu/login", "Secret/gpu/one"]


def ask_everything(body):
    sound, context = config(driver={"upgradePolicy": {}}), fleet(a=2)
    assert all(found.hint for found in check(body, config("b"), context=context))
    assert impacts([sound], [body], context).keys() == impacts([body], [sound], context).keys()
    assert AMD.health(body, context).state in ("progressing", "failed", "healthy")
    assert all(id.name for id in AMD.references(body))
    assert all(made.id.kind == "DaemonSet" for made in AMD.operands(objects(body), context).objects)


def test_every_recorded_spec_gets_an_answer_whether_the_crd_takes_it_or_not():
    for case in reference.cases("amd/deviceconfigs.jsonl"):
        ask_everything({**config(operator=case["operator"]), "spec": case.get("spec")})


FIELDS = """spec spec.selector spec.selector.pool spec.driver spec.driver.image spec.driver.version
    spec.driver.upgradePolicy spec.driver.upgradePolicy.maxUnavailableNodes spec.driver.driverType
    spec.driver.upgradePolicy.maxParallelUpgrades spec.driver.imageRegistrySecret
    spec.devicePlugin.devicePluginArguments.driver_type spec.devicePlugin.devicePluginTolerations
    spec.commonConfig.imageRegistrySecrets status status.conditions status.nodeModuleStatus"""
VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats(-9, 9) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("name"), inner),
    max_leaves=3,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.sampled_from(FIELDS.split()), VALUES)
def test_a_value_of_the_wrong_type_crashes_no_rule(field, value):
    ask_everything(with_value(config(), tuple(field.split(".")), value))
