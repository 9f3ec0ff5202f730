"""The driver's verdict on sharing parameters, given before a pod fails."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gitopsd.model.desired import Desired
from gitopsd.model.fields.paths import leaves, with_value
from gitopsd.reconcile.offline import render, validate
from tests.providers.dra.helpers import (
    BOTH,
    DRA,
    GPU,
    MIG,
    check,
    driver,
    entry,
    holder,
    mps,
    parameters,
    policy,
    verdicts,
)
from tests.support import manifest, reference

SHARING = """\
apiVersion: gitopsd.io/v1alpha1
kind: GpuSharing
metadata: {name: shared, namespace: team}
spec:
  device: gpu
  sharing:
    strategy: TimeSlicing
    timeSlicingConfig: {interval: Long}
"""


@pytest.mark.parametrize("case", reference.params("dra/sharing.jsonl"))
def test_each_recorded_case_gets_the_drivers_verdict_wherever_it_sits(case, tmp_path):
    request = MIG if case["parameters"].get("kind") == "MigDeviceConfig" else GPU
    facts = {"facts": {"draFeatureGates": case["gates"]}}
    cluster = manifest("gitopsd.io/v1alpha1", "Cluster", "test", spec=facts)
    (tmp_path / "cluster.json").write_text(json.dumps(cluster))
    # A class does not say how many devices a claim gets.
    counted = "invalid device index" in case.get("prepare_error", "")
    for kind in ("ResourceClaimTemplate", "ResourceClaim", *([] if counted else ["DeviceClass"])):
        body = holder(entry(case["parameters"]), kind=kind, requests=[request])
        (tmp_path / "claim.json").write_text(json.dumps(body))

        found = validate(tmp_path)

        messages = [one.message for one in found if one.severity == "error"]
        if case.get("stage") == "validate" or "gates_error" in case:
            assert messages == [case.get("gates_error") or case["message"]]
        elif "prepare_error" in case:
            assert [message.partition(":")[0] for message in messages] == ["pods fail to start"]
        else:
            assert found == [] if case["accepted"] else len(messages) == 1


def test_gpu_sharing_renders_whatever_the_gates_and_is_refused_at_its_line(tmp_path):
    (tmp_path / "sharing.yaml").write_text(SHARING)

    [found] = validate(tmp_path)

    sliced = parameters(strategy="TimeSlicing", timeSlicingConfig={"interval": "Long"})
    assert render(tmp_path).objects == [holder(entry(sliced, requests=["gpu"]))]
    assert (found.code, found.line) == ("dra/gate-off", 7)
    assert "spec.facts.draFeatureGates" in found.hint


def test_a_mig_device_gets_its_own_class_and_kind(tmp_path):
    (tmp_path / "sharing.yaml").write_text(SHARING.replace("device: gpu", "device: mig"))

    [found] = validate(tmp_path)

    devices = render(tmp_path).objects[0]["spec"]["spec"]["devices"]
    assert devices["requests"] == [MIG]
    assert found.message == 'unknown field "sharing.timeSlicingConfig" in a MigDeviceConfig'
    assert found.line == 8


def test_only_a_template_is_replaced_without_asking():
    kinds = ("ResourceClaimTemplate", "ResourceClaim", "DeviceClass")

    free = [DRA.replaces_freely(Desired.unplaced(holder(kind=kind))) for kind in kinds]

    assert free == [True, False, False]


@pytest.mark.parametrize(
    ("limit", "code"),
    [
        *((fine, None) for fine in ("1.5G", "1024Ki", "1e7", ".5Gi", "+2Mi", "1E", 2**20, 1.5e6)),
        *((low, "dra/memory-limit") for low in ("0", 0, 2**20 - 1, "500m", "1e-999999", "1048k")),
        *((bad, "dra/invalid-parameters") for bad in ("", "10K", "1gi", "1 Gi", "1e3Gi", True, [])),
    ],
)
def test_a_memory_limit_is_a_quantity_of_at_least_one_mebibyte(limit, code):
    default = mps(defaultPinnedDeviceMemoryLimit=limit)
    each = mps(defaultPerDevicePinnedMemoryLimit={"0": limit})

    for config in (default, each):
        assert verdicts(holder(entry(config))) == ([("error", code)] if code else [])


@pytest.mark.parametrize(
    ("fields", "key", "fits"),
    [
        ({"count": 2}, "1", True),
        ({"count": 2}, "2", False),
        ({"allocationMode": "All"}, "7", True),
        ({"allocationMode": "All"}, "-1", False),
    ],
)
def test_an_index_is_judged_by_how_many_devices_the_claim_asks_for(fields, key, fits):
    request = {"name": "gpu", "exactly": {**GPU["exactly"], **fields}}
    config = entry(mps(defaultPerDevicePinnedMemoryLimit={key: "1Gi"}))

    found = verdicts(holder(config, requests=[request]))

    assert found == ([] if fits else [("error", "dra/device-key")])


@pytest.mark.parametrize(
    ("config", "code"),
    [
        (mps(defaultActiveThreadPercentage=100), None),
        (mps(defaultActiveThreadPercentage=None, multiUser=False), None),
        (mps(multiUser="true"), "dra/invalid-parameters"),
        ({**parameters(), "sharing": "MPS"}, "dra/invalid-parameters"),
        ({"kind": "GpuConfig"}, "dra/invalid-parameters"),
        (parameters(strategy="foo", mpsConfig={"multiUser": 1}), "dra/invalid-parameters"),
        (parameters(strategy="MPS", timeSlicingConfig={}), "dra/other-strategy"),
        (parameters(strategy="TimeSlicing", mpsConfig={}), "dra/other-strategy"),
        (
            parameters(strategy="TimeSlicing", timeSlicingConfig={"interval": "long"}),
            "dra/interval",
        ),
    ],
)
def test_the_first_failing_step_gives_the_finding(config, code):
    assert verdicts(holder(entry(config))) == ([("error", code)] if code else [])


def test_an_unknown_strategy_is_named_whatever_the_gates():
    found = verdicts(holder(entry(parameters(strategy="mps"))), gates={})

    assert found == [("error", "dra/unknown-strategy")]


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ({"MpsSupport": True}, "unrecognized feature gate: MpsSupport"),
        ({"DeviceMetadata": True}, "DeviceMetadata requires PassthroughSupport"),
        ({"IMEXDaemonsWithDNSNames": False}, "ComputeDomainCliques requires IMEX"),
        ({"DynamicMIG": True, "PassthroughSupport": True}, "exclusive with PassthroughSupport"),
        ({"DynamicMIG": True, "NVMLDeviceHealthCheck": True}, "exclusive with NVML"),
        ({"PassthroughSupport": True, "NVMLDeviceHealthCheck": True}, "exclusive with NVML"),
    ],
)
def test_gates_that_the_driver_cannot_start_with_are_refused(gates, message):
    [declared] = check(gates=gates)
    [in_git] = check(driver("dra", FEATURE_GATES=",".join(f"{k}={v}" for k, v in gates.items())))

    assert message in declared.message
    assert in_git.message == declared.message


def test_all_alpha_switches_on_what_is_not_named():
    gates = {"AllAlpha": True, "DynamicMIG": False, "NVMLDeviceHealthCheck": False}

    assert check(holder(entry(parameters(strategy="TimeSlicing"))), gates=gates) == []


def test_mps_under_the_consumable_shares_gate_is_a_warning():
    found = verdicts(holder(entry(mps())), gates={**BOTH, "ConsumableShares": True})

    assert found == [("warning", "dra/consumable-shares")]


ALTERNATIVES = {"name": "any", "firstAvailable": [{"name": "m", **MIG["exactly"]}]}


@pytest.mark.parametrize(
    ("entries", "requests", "expected"),
    [
        ([entry(mps(), requests=["mig"])], [GPU, MIG], ("error", "dra/device-type")),
        ([entry(mps(), requests=["any/m"])], [ALTERNATIVES], ("error", "dra/device-type")),
        ([entry(mps(), requests=["gpus"])], [GPU], ("error", "dra/unknown-request")),
        ([entry(mps())], [MIG], ("warning", "dra/no-effect")),
        ([entry(mps()), entry(parameters())], [GPU], ("warning", "dra/no-effect")),
        ([entry(mps()), entry(parameters("MigDeviceConfig"))], [GPU, MIG], None),
        ([entry(mps(), "gpu.nvida.com")], [GPU], ("error", "dra/wrong-driver")),
        ([entry(mps(), "mig.nvidia.com")], [MIG], ("error", "dra/wrong-driver")),
        ([entry(mps(), "other.example.com")], [GPU], ("warning", "dra/wrong-driver")),
        ([entry({"kind": "GpuConfig", "x": 1}, "gpu.amd.com")], [GPU], None),
        ([entry(parameters("ComputeDomainChannelConfig"), "compute-domain.nvidia.com")], [], None),
    ],
)
def test_parameters_must_reach_a_device_that_takes_them(entries, requests, expected):
    assert verdicts(holder(*entries, requests=requests)) == ([expected] if expected else [])


def test_the_device_plugin_beside_the_driver_is_refused_and_beside_a_claim_suspected():
    off = policy(devicePlugin={"enabled": False})
    apart = [{"name": "n", "labels": {"nvidia.com/gpu.deploy.device-plugin": "false"}}]

    assert verdicts(policy(), driver("dra")) == [("error", "dra/device-plugin-conflict")]
    assert verdicts(policy(), holder()) == [("warning", "dra/device-plugin-conflict")]
    assert verdicts(policy(), driver("dra"), nodes=apart) == []
    assert verdicts(off, driver("dra"), holder()) == verdicts(policy()) == []


def test_of_cozystacks_variants_only_container_runs_the_device_plugin():
    def package(variant):
        name = "cozystack.gpu-operator"
        return manifest("cozystack.io/v1alpha1", "Package", name, spec={"variant": variant})

    assert verdicts(package("container"), holder()) == [("warning", "dra/device-plugin-conflict")]
    assert verdicts(package("default"), holder()) == []


def test_a_gpu_cluster_does_nothing_beside_a_cluster_policy():
    cluster = manifest("nvidia.com/v1alpha1", "GPUCluster", "gpus")

    assert verdicts(cluster, policy()) == [("warning", "dra/no-effect")]


FULL = holder(entry(mps(defaultPerDevicePinnedMemoryLimit={"0": "1Gi"}), requests=["gpu"]))
DEVICES = ("spec", "spec", "devices")
DEEPEST = [
    (*DEVICES, part, 0, *path)
    for part, [item] in FULL["spec"]["spec"]["devices"].items()
    for path, _ in leaves(item)
]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.sampled_from(sorted({path[:n] for path in DEEPEST for n in range(1, 13)}, key=str)),
    st.sampled_from([True, 0, -1.5, "", "x", [], [None], [[1]], {}, {"x": {}}]),
)
def test_a_value_of_the_wrong_type_crashes_no_rule(path, value):
    assert all(found.hint for found in check(with_value(FULL, path, value)))
