"""Drivers that a node cannot run, and other things that a node would find out too late."""

import pytest

from tests.providers.amd import helpers as amd
from tests.providers.nvidia.support import NEW, OLD, check, desired, env, node, offline, pool
from tests.support import inputs, manifest, secret

OPEN, PROPRIETARY = ({"kernelModuleType": kind} for kind in ("open", "proprietary"))
AMD_GPU = {"feature.node.kubernetes.io/amd-gpu": "true"}


def gpu(family=None, capability="", product=None):
    major, _, minor = capability.partition(".")
    known = {"family": family, "compute.major": major, "compute.minor": minor, "product": product}
    return {f"nvidia.com/gpu.{key}": value for key, value in known.items() if value}


def codes(findings):
    return [f"{each.severity} {each.code.partition('/')[2]}" for each in findings]


@pytest.mark.parametrize(
    ("labels", "version", "driver", "code"),
    [
        (gpu("volta"), "580.82.07", {}, None),
        (gpu("volta"), "595.91.07", {}, "driver-branch"),
        (gpu(capability="6.1"), "590.48.01", {}, "driver-branch"),
        (gpu(capability="7.5"), "595.91.07", OPEN, None),
        (gpu("kepler"), "535.216.03", {}, "driver-branch"),
        (gpu("pascal"), "580.82.07", OPEN, "kernel-modules"),
        (gpu("pascal"), "580.82.07", env(KERNEL_MODULE_TYPE="open"), "kernel-modules"),
        (gpu("pascal"), "580.82.07", {"enabled": False, **OPEN}, None),
        (gpu("blackwell"), "580.82.07", PROPRIETARY, "kernel-modules"),
        (gpu("undefined", "12.0"), "565.57.01", {}, "driver-branch"),
        (gpu("ampere", "8.9"), "470.256.02", {}, "driver-branch"),
        (gpu("ampere"), "470.256.02", {}, None),
        (gpu("hopper", product="NVIDIA-GH200-480GB"), "550.127.08", {}, "kernel-modules"),
        (gpu("hopper", product="NVIDIA-GH200-480GB"), "580.82.07", {}, None),
        (gpu("blackwell", product="NVIDIA-B200-SHARED"), "570.86.15", {}, "driver-branch"),
        (gpu("blackwell", product="NVIDIA-B200"), "570", {"usePrecompiled": True}, None),
        (gpu("volta"), "595", {"usePrecompiled": True}, "driver-branch"),
        (gpu("volta"), f"sha256:{'595a' * 16}", {}, None),
        ({}, "470.256.02", OPEN, "kernel-modules"),
        ({}, "595.91.07", OPEN, None),
    ],
)
def test_a_driver_must_fit_the_gpus(labels, version, driver, code):
    found = check(desired({"driver": {"version": version, **driver}}), offline(node(labels=labels)))

    assert codes(found) == ([f"error {code}"] if code else [])


def test_before_the_module_type_a_blackwell_needs_the_old_switch():
    objects = desired({"driver": {"version": "570.172.08"}}, "v24.9.2")

    [found] = check(objects, offline(node(labels=gpu(capability="10.0"))))

    assert "useOpenKernelModules to true" in found.hint


def test_each_pool_answers_for_its_own_nodes():
    fleet = offline(
        *(node(name, labels={"pool": name, **gpu("volta")}) for name in "ab"),
        node("c", labels={"pool": "b", **gpu("hopper")}),
    )
    pools = [pool("a"), pool("b", {"version": "595.91.07"})]

    [found] = check(desired({"driver": {"version": "580.82.07"}}, driverPools=pools), fleet)

    assert found.message == (
        "driver pool b: driver 595.91.07 cannot run the Volta GPUs of b, "
        "which need branch 580 or earlier"
    )


@pytest.mark.parametrize(
    ("system", "operator", "driver", "warns"),
    [
        (("debian", "12"), NEW, {}, True),
        (("debian", "12"), NEW, {"repository": "example.com/own"}, False),
        (("debian", "12"), NEW, {"enabled": False}, False),
        (("ubuntu", "23.10"), NEW, {}, True),
        (("ubuntu", "20.04"), NEW, {}, True),
        (("ubuntu", "20.04"), NEW, {"version": "580.82.07"}, False),
        (("rhel", "9.4"), OLD, {}, False),
        (("rocky", "9.4"), NEW, {}, False),
    ],
)
def test_a_system_with_no_published_driver_is_a_warning(system, operator, driver, warns):
    objects = desired({"driver": {"version": "595.91.07", **driver}}, operator)

    assert (
        codes(check(objects, offline(node("n", *system)))) == ["warning unpublished-image"] * warns
    )


@pytest.mark.parametrize(
    ("beside", "warns"),
    [
        ([], True),
        ([secret("no-such-secret", "gpu-operator")], False),
        (
            [
                manifest(
                    "external-secrets.io/v1", "ExternalSecret", "no-such-secret", "gpu-operator"
                )
            ],
            False,
        ),
    ],
)
def test_a_pull_secret_is_looked_for_and_told_of_once(beside, warns):
    [wanted] = inputs.documents("pull-secret-unchecked")
    policy = {**wanted["spec"]["policy"], "gfd": {"imagePullSecrets": ["no-such-secret"]}}

    found = check([*desired(policy, namespace="gpu-operator"), *amd.objects(*beside)])

    assert codes(found) == ["warning missing-reference"] * warns


def test_a_pool_added_to_an_import_takes_after_the_default_one():
    [wanted] = inputs.documents("imported-pool-inherits-nothing")
    complete = pool("own", {"repository": "example.com", "image": "driver", "version": "570"})
    pools = [complete, *wanted["spec"]["driverPools"]]

    _, own, default, newer = (
        each.body["spec"] for each in desired(wanted["spec"]["policy"], driverPools=pools)
    )

    differences = {"default": False, "version": "595.91.07", "nodeSelector": {"pool": "b"}}
    assert newer == default | differences
    assert "imagePullSecrets" not in own


@pytest.mark.parametrize(
    ("labels", "selector", "warns"),
    [
        ({**AMD_GPU, "feature.node.kubernetes.io/pci-10de.present": "true"}, {}, True),
        ({}, {}, True),
        (AMD_GPU, {}, False),
        (None, {}, True),
        (None, AMD_GPU, False),
        (None, {"pool": "b"}, False),
    ],
)
def test_a_node_that_both_vendors_claim_is_a_warning(labels, selector, warns):
    fleet = offline() if labels is None else offline(node(labels={"pool": "a", **labels}))
    nvidia = (each.body for each in desired(driverPools=[pool("a")]))
    config = amd.config()
    config["spec"] = {**config["spec"], "selector": {"pool": "a", **selector}}

    assert codes(amd.check(config, *nvidia, context=fleet)) == ["warning shared-node"] * warns
