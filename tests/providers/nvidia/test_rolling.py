"""Which DaemonSets an edit rolls, where no recording shows it."""

import pytest

from gitopsd.model.fields.paths import merge_patch, parse_path, with_value
from tests.providers.nvidia.support import (
    ALL,
    DRIVER,
    EXPORTER,
    GFD,
    MIG,
    MPS,
    NEW,
    OLD,
    PLUGIN,
    TOOLKIT,
    USERS,
    VALIDATOR,
    desired,
    env,
    impact,
    node,
    offline,
    pool,
)

X = env(X="1")["env"]
SMALL = {"limits": {"cpu": "1"}}
SANDBOX = {
    "sandboxWorkloads": {"enabled": True},
    "vgpuManager": {"enabled": True, "repository": "example.com", "version": "1"},
}
VGPU, DEVICES = "nvidia-vgpu-manager-daemonset", "nvidia-vgpu-device-manager"
SANDBOX_VALIDATOR, VFIO = "nvidia-sandbox-validator", "nvidia-vfio-manager"
KUBEVIRT = "nvidia-sandbox-device-plugin-daemonset"
ROOTED = {DRIVER, TOOLKIT, VALIDATOR, PLUGIN, MIG}
NRI, NO_CDI = {"cdi": {"nriPluginEnabled": True}}, {"cdi": {"enabled": False}}
CONFIG = {"devicePlugin": {"config": {"name": "c"}}}
GDS, RDMA = {"gds": {"enabled": True}}, {"driver": {"rdma": {"enabled": True}}}
LICENSED = {"driver": {"licensingConfig": {"secretName": "s"}}}


def edit(path, value, base, version=NEW, **facts):
    after = merge_patch(base, with_value({}, parse_path(path), value))
    return impact(desired(base, version), desired(after, version), offline(node(), **facts))


def test_a_node_without_operands_is_hit_by_no_change_of_workload():
    bare = offline(node(labels={"nvidia.com/gpu.deploy.operands": "false"}))
    for_vms = {"sandboxWorkloads": {"enabled": True, "defaultWorkload": "vm-passthrough"}}

    assert impact(desired(), desired(for_vms), bare).nodes == ()
    assert impact(desired(), desired(for_vms)).nodes


@pytest.mark.parametrize(
    ("path", "value", "base", "rolled"),
    [
        ("devicePlugin.args", ["-v"], {}, {PLUGIN}),
        ("devicePlugin.resources", SMALL, {}, {PLUGIN, MPS}),
        ("devicePlugin.hostNetwork", True, {}, {PLUGIN, MPS}),
        ("devicePlugin.imagePullPolicy", "Always", CONFIG, {PLUGIN, MPS, GFD}),
        ("devicePlugin.imagePullSecrets", ["s"], CONFIG, {PLUGIN, MPS}),
        ("devicePlugin.config.default", "a", CONFIG, {PLUGIN, MPS, GFD}),
        ("devicePlugin.config.default", "a", {}, set()),
        ("gfd.resources.limits.cpu", "1000m", {"gfd": {"resources": SMALL}}, set()),
        ("daemonsets.annotations.a", "b", {}, ALL),
        ("daemonsets.priorityClassName", "high", {}, ALL),
        ("daemonsets.podSecurityContext.fsGroup", 1, {}, ALL),
        ("daemonsets.labels.app", "mine", {}, set()),
        ("daemonsets.rollingUpdate.maxUnavailable", "50%", {}, set()),
        ("validator.imagePullSecrets", ["s"], {}, {TOOLKIT, *USERS}),
        (
            "validator.version",
            "v1",
            SANDBOX,
            {TOOLKIT, *USERS, DEVICES, SANDBOX_VALIDATOR, KUBEVIRT},
        ),
        ("validator.cuda.env", X, {}, {VALIDATOR}),
        ("validator.plugin.env", X, {}, {VALIDATOR}),
        ("gdrcopy.enabled", True, {}, {DRIVER, PLUGIN}),
        ("gds.args", ["-v"], GDS, set()),
        ("mig.strategy", "none", {"devicePlugin": {"enabled": False}}, {GFD}),
        ("operator.runtimeClass", "gpu", NRI, set()),
        ("toolkit.installDir", "/opt", NO_CDI, {TOOLKIT}),
        ("toolkit.enabled", False, NO_CDI, set()),
        ("toolkit.args", ["-v"], {}, set()),
        ("dcgmExporter.annotations.a", "b", {}, {EXPORTER}),
        ("dcgmExporter.hostPID", True, {}, {EXPORTER}),
        ("dcgmExporter.enablePodLabels", True, {}, {EXPORTER}),
        ("dcgmExporter.enablePodUID", True, {}, {EXPORTER}),
        ("dcgmExporter.podLabelAllowlistRegex", ["a"], {}, {EXPORTER}),
        ("dcgmExporter.hpcJobMapping.enabled", True, {}, {EXPORTER}),
        ("hostPaths.kubeletRootDir", "/data", {}, {EXPORTER}),
        ("migManager.config.name", "c", {}, {MIG}),
        ("migManager.gpuClientsConfig.name", "c", {}, {MIG}),
        ("hostPaths.rootFS", "/h", SANDBOX, {*ROOTED, VGPU, DEVICES, SANDBOX_VALIDATOR, VFIO}),
        ("hostPaths.driverInstallDir", "/d", SANDBOX, ROOTED - {DRIVER} | {DEVICES}),
        ("sandboxWorkloads.mode", "kata", SANDBOX, set()),
        ("sandboxWorkloads.defaultWorkload", "vm-vgpu", SANDBOX, {SANDBOX_VALIDATOR}),
        ("ccManager.enabled", False, SANDBOX, {SANDBOX_VALIDATOR}),
        ("operator.labels.a", "b", {}, set()),
        ("psa.enabled", True, {}, set()),
        ("dcgm.hostPort", 1, {"dcgm": {"enabled": True}}, set()),
        ("kataManager.enabled", True, SANDBOX, set()),
    ],
)
def test_a_field_rolls_the_daemonsets_whose_template_it_changes(path, value, base, rolled):
    assert set(edit(path, value, base).daemon_sets.rolled) == rolled


@pytest.mark.parametrize(
    ("path", "value", "precompiled", "evicts"),
    [
        ("rdma.useHostMofed", True, False, False),
        ("secretEnv", "s", True, True),
        ("repoConfig.name", "c", True, True),
        ("certConfig.name", "c", True, True),
    ],
)
def test_a_setting_that_goes_unused_still_restarts_a_pools_driver(path, value, precompiled, evicts):
    base = {"usePrecompiled": True, "version": "580"} if precompiled else {}
    before, after = (
        desired(driverPools=[pool("a", driver)])
        for driver in (base, with_value(base, parse_path(path), value))
    )
    result = impact(before, after, offline(node(labels={"pool": "a"}, kernel="5.15.0")))
    assert (result.disruptive, len(result.daemon_sets.rolled)) == (True, 1)
    assert ("evict-gpu-pods" in result.nodes[0].effects) == evicts


def test_release_and_runtime_decide_too():
    assert not edit("hostPaths.kubeletRootDir", "/data", {}, OLD).daemon_sets.rolled
    on_crio = edit("operator.runtimeClass", "gpu", {}, runtime="cri-o")
    assert set(on_crio.daemon_sets.rolled) == USERS


@pytest.mark.parametrize(
    ("path", "value", "base", "evicts"),
    [
        ("driver.args", ["load"], {}, True),
        ("driver.kernelModuleType", "open", {}, True),
        ("driver.manager.env", X, {}, True),
        ("driver.repoConfig.configMapName", "c", {}, True),
        ("driver.certConfig.name", "c", {}, True),
        ("driver.virtualTopology.config", "c", {}, True),
        ("driver.secretEnv", "s", {}, True),
        ("driver.licensingConfig.secretName", "s", {}, True),
        ("driver.licensingConfig.nlsEnabled", False, LICENSED, True),
        ("driver.rdma.useHostMofed", True, RDMA, True),
        ("gds.version", "3", GDS, True),
        ("gds.imagePullPolicy", "Always", GDS, False),
        ("driver.env", env(B="2", A="1")["env"], {"driver": env(A="1", B="2")}, False),
        ("driver.imagePullPolicy", "Always", {}, False),
        ("driver.hostNetwork", True, {}, False),
    ],
)
def test_only_install_settings_evict_gpu_pods(path, value, base, evicts):
    result = edit(path, value, base)
    assert result.daemon_sets.rolled == (DRIVER,)
    assert ("evict-gpu-pods" in result.nodes[0].effects) == evicts
