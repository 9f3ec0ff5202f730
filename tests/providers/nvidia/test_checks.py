import pytest

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.fields.paths import merge_patch
from gitopsd.model.findings import errors
from tests.providers.nvidia.support import (
    GFD,
    NEW,
    NVIDIA,
    OLD,
    check,
    daemon_sets,
    desired,
    env,
    node,
    offline,
    pod_spec,
    pool,
)
from tests.support import config_map, deployment, gpu_node, secret

NRI = {"nriPluginEnabled": True}
SANDBOX = {"sandboxWorkloads": {"enabled": True}, "driver": {"enabled": False}}
RHEL = offline(node("r4", "rhel", "9.4"), node("r7", "rhel", "9.7"))


def pinned(patch=None, *args, **kwargs):
    patch = patch or {}
    driver = {"version": "580", **patch.get("driver", {})}
    return desired({**patch, "driver": driver}, *args, **kwargs)


def summary(findings):
    return [(f.code.removeprefix("nvidia/"), f.severity) for f in findings]


@pytest.mark.parametrize("version", [OLD, NEW, "v26.3.1"])
def test_a_pinned_default_policy_is_clean(version):
    assert check(pinned({}, version, timeSlicing={"replicas": 2})) == []


@pytest.mark.parametrize(
    ("patch", "version", "code", "path"),
    [
        ({"cdi": {**NRI, "enabled": False}}, OLD, "nri", "cdi.nriPluginEnabled"),
        ({"cdi": NRI, "toolkit": {"enabled": False}}, NEW, "nri", "cdi.nriPluginEnabled"),
        ({"driver": {"livenessProbe": {}}}, NEW, "driver-probe", "driver.livenessProbe"),
        ({"validator": {"version": None}}, NEW, "image", "validator.version"),
        (
            {"daemonsets": {"podSecurityContext": {"windowsOptions": {"hostProcess": True}}}},
            NEW,
            "host-process",
            "daemonsets.podSecurityContext.windowsOptions.hostProcess",
        ),
        ({"driver": {"version": "580.82,07"}}, NEW, "image", "driver.version"),
        ({"gfd": {"version": "v0.17.0 "}}, OLD, "image", "gfd.version"),
        ({"gfd": {"repository": None}}, OLD, "image", "gfd.repository"),
        ({**SANDBOX, "vgpuManager": {"enabled": True}}, NEW, "image", "vgpuManager"),
        ({"gfd": env(A="1", NAMESPACE="x")}, NEW, "reserved-env", "gfd.env[1].name"),
        (
            {"driver": {"usePrecompiled": True}, "gds": {"enabled": True}},
            NEW,
            "precompiled-conflict",
            "gds.enabled",
        ),
        (
            {"daemonsets": {"rollingUpdate": {"maxUnavailable": "0"}}},
            NEW,
            "max-unavailable",
            "daemonsets.rollingUpdate.maxUnavailable",
        ),
    ],
)
def test_what_the_operator_fails_at_is_one_error(patch, version, code, path):
    [finding] = check(pinned(patch, version), offline())
    assert (finding.severity, finding.code) == ("error", f"nvidia/{code}")
    assert finding.path == f"spec.{path}"


def test_all_errors_are_reported_though_the_operator_stops_at_the_first():
    found = check(pinned({"driver": {"readinessProbe": {}}, "gfd": {"version": None}}))
    assert summary(found) == [("driver-probe", "error"), ("image", "error")]


@pytest.mark.parametrize(
    ("patch", "path"),
    [
        ({"driver": {"useOpenKernelModules": True}}, "driver.useOpenKernelModules"),
        ({"driver": {"rdma": {"useHostMofed": True}}}, "driver.rdma.useHostMofed"),
        ({"driver": {"usePrecompiled": True, "enabled": False}}, "driver.enabled"),
        ({"toolkit": {"args": ["-v"]}}, "toolkit.args"),
        ({"devicePlugin": {"config": {"default": "any"}}}, "devicePlugin.config.default"),
        ({"gfd": env(MIG_STRATEGY="mixed")}, "gfd.env[0]"),
        ({"gfd": {"imagePullPolicy": "always"}}, "gfd.imagePullPolicy"),
        ({"kataManager": {"enabled": True}}, "kataManager.enabled"),
        ({"vgpuManager": {"enabled": True}}, "vgpuManager.enabled"),
        ({"daemonsets": {"labels": {"app": "x"}}}, "daemonsets.labels.app"),
        ({"sandboxWorkloads": {"enabled": True}}, "driver.upgradePolicy.autoUpgrade"),
    ],
)
def test_what_the_operator_ignores_is_a_warning(patch, path):
    [finding] = check(pinned(patch))
    assert (summary([finding]), finding.path) == ([("no-effect", "warning")], f"spec.{path}")


def test_an_unpinned_driver_and_an_unknown_operator_are_warnings():
    assert summary(check(desired())) == [("unpinned-driver", "warning")]
    assert summary(check(pinned({}, "v99.1.0"))) == [("unknown-version", "warning")]
    assert check([Desired.unplaced(desired()[0].body)]) == []
    [finding] = check(desired(driverPools=[pool("a", {"version": "1"}), pool("b")]), offline())
    assert (finding.code, finding.object.name) == ("nvidia/unpinned-driver", "b")


@pytest.mark.parametrize(
    ("workload", "operand", "codes"),
    [
        ("container", "driver", []),
        ("container", "vfio-manager", [("deploy-label", "error")]),
        ("vm-vgpu", "driver", [("deploy-label", "error")]),
        ("vm-passthrough", "vfio-manager", []),
    ],
)
def test_a_label_that_the_operator_would_keep_removing_is_an_error(workload, operand, codes):
    labelled = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "gpu-1"}}
    labelled["metadata"]["labels"] = {f"nvidia.com/gpu.deploy.{operand}": "true"}
    policy = pinned({"sandboxWorkloads": {"enabled": True, "defaultWorkload": workload}})

    assert summary(errors(check([*policy, Desired.unplaced(labelled)]))) == codes


def test_a_node_without_operands_can_have_none_switched_on():
    labels = {"nvidia.com/gpu.deploy.operands": "false", "nvidia.com/gpu.deploy.driver": "true"}
    labelled = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "gpu-1", "labels": labels}}

    found = check([*pinned(), Desired.unplaced(labelled)], offline(node(labels=labels)))

    assert summary(errors(found)) == [("deploy-label", "error")]


def test_one_configmap_for_two_of_the_drivers_settings_is_an_error():
    driver = {"certConfig": {"name": "files"}, "kernelModuleConfig": {"name": "files"}}

    assert summary(errors(check(pinned({"driver": driver})))) == [("config-twice", "error")]


def test_mixed_tags_name_the_nodes_and_the_ways_out():
    [finding] = check(pinned({}, OLD), RHEL)
    assert summary([finding]) == [("mixed-os", "error")]
    assert "rhel9.4: r4; rhel9.7: r7" in finding.message
    assert f"Upgrade the operator to {NEW}" in finding.hint
    assert "removes every driver pod at once" in finding.hint


def test_each_way_out_of_mixed_tags_works():
    assert check(pinned(), RHEL) == []
    assert check(pinned({}, OLD, driverPools=[{"name": "all"}]), RHEL) == []
    assert check(pinned({"driver": {"enabled": False}}, OLD), RHEL) == []
    assert check(pinned({"driver": {"version": "sha256:ab"}}, OLD), RHEL) == []


def test_nested_selectors_are_an_error_that_names_both_and_the_overlap():
    pools = [pool("wide", gpu="a100"), pool("narrow", gpu="a100", pool="a")]
    [finding] = check(pinned(driverPools=pools), offline())
    assert summary([finding]) == [("overlapping-pools", "error")]
    assert (
        'narrow and wide overlap on any node labelled {"gpu": "a100", "pool": "a"}'
        in finding.message
    )


def test_selectors_on_different_labels_are_judged_by_the_nodes():
    objects = pinned(driverPools=[pool("a", zone="1"), pool("b", gpu="h100")])
    assert summary(check(objects, offline())) == [("overlapping-pools", "warning")]
    assert check(objects, offline(node(labels={"zone": "1"}))) == []
    [finding] = check(objects, offline(node(labels={"zone": "1", "gpu": "h100"})))
    assert (finding.severity, "(gpu-1)" in finding.message) == ("error", True)


def test_a_node_that_no_pool_selects_is_named_unless_there_is_a_default_pool():
    [finding] = check(pinned(driverPools=[pool("a")]))
    assert (finding.code, "gpu-1" in finding.message) == ("nvidia/unselected-node", True)
    rest = {"name": "rest", "driver": {"default": True}}
    assert check(pinned(driverPools=[pool("a"), rest])) == []


@pytest.mark.parametrize(
    ("driver", "code", "path"),
    [
        ({"repository": None}, "image", "spec.repository"),
        ({"default": True}, "default-pool-selector", "spec.nodeSelector"),
        ({"gds": {"enabled": True}}, "gds-needs-open-modules", "spec.gds.enabled"),
        ({"repoConfig": {"name": "r"}}, "missing-reference", "spec.repoConfig.name"),
        ({"livenessProbe": {"periodSeconds": 1}}, "no-effect", "spec.livenessProbe"),
    ],
)
def test_a_pool_is_checked_in_its_own_terms(driver, code, path):
    [finding] = check(pinned(driverPools=[pool("a", driver)]), offline())
    assert (finding.code, finding.object.name, finding.path) == (f"nvidia/{code}", "a", path)


def test_an_nvidiadriver_beside_a_policy_that_does_not_delegate_does_nothing():
    driver = pinned(driverPools=[pool("a")])[1]
    assert summary(check([*pinned(), driver])) == [("pools-unused", "warning")]


def test_two_policies_are_an_error_in_the_intent_or_the_cluster(live, kube):
    assert summary(check([*pinned(), *pinned(name="second")])) == [("two-policies", "error")]
    kube.create(pinned()[0].body)
    assert check(pinned(), live()) == []
    [finding] = check(pinned(name="second"), live())
    assert (finding.severity, '"cluster-policy"' in finding.hint) == ("error", True)


def test_a_missing_configmap_is_an_error_only_once_the_cluster_confirms_it(live, kube, namespace):
    driver = {"kernelModuleConfig": {"name": "kmod"}, "secretEnv": "token"}
    objects = pinned({"driver": driver}, namespace=namespace)
    named = [config_map("kmod", namespace), secret("token", namespace)]

    assert summary(check(objects)) == [("missing-reference", "warning")] * 2
    assert check([*objects, *map(Desired.unplaced, named)]) == []
    assert summary(check(objects, live())) == [("missing-reference", "error")] * 2
    kube.apply_all(named)
    assert check(objects, live()) == []


def test_changes_wait_while_another_operator_version_runs(live, kube, namespace):
    objects = DesiredSet(pinned(driverPools=[pool("a")]))
    assert NVIDIA.waits(objects, live()) == {}

    kube.apply(deployment("gpu-operator", namespace, image=f"example.com:5000/gpu-operator:{OLD}"))
    waits = NVIDIA.waits(objects, live())
    assert [id.name for id in waits] == ["cluster-policy", "a"]
    assert all(NEW in why and OLD in why for why in waits.values())
    assert NVIDIA.operator_version({"metadata": {}}, live()) == OLD

    by_digest = deployment("gpu-operator", namespace, image="example.com/gpu-operator@sha256:ab")
    kube.apply(merge_patch(by_digest, {"metadata": {"labels": {"olm.owner": f"gpu.{NEW}"}}}))
    assert NVIDIA.operator_version({"metadata": {}}, live()) == NEW
    assert NVIDIA.waits(objects, live()) == {}


def test_the_running_operators_environment_wins_over_the_facts(live, kube, namespace):
    kube.apply_all(
        [deployment("gpu-operator", namespace, **env(GFD_IMAGE="live:1")), gpu_node("n")]
    )
    objects = pinned({"gfd": {"repository": None, "image": None, "version": None}})
    made = daemon_sets(objects, live(nvidiaOperatorEnv={"GFD_IMAGE": "fact:1"}))
    assert pod_spec(made[GFD])["containers"][0]["image"] == "live:1"
