"""Rules of the operator that the recordings do not all exercise."""

import json
from itertools import permutations

import pytest

from gitopsd.model.desired import DesiredSet
from gitopsd.model.fields.quantities import canonical_quantity
from gitopsd.reconcile.offline import render
from tests.providers.nvidia.support import (
    ALL,
    DRIVER,
    GFD,
    MPS,
    NEW,
    NVIDIA,
    OLD,
    PLUGIN,
    TOOLKIT,
    VALIDATOR,
    daemon_sets,
    definition,
    desired,
    env,
    node,
    offline,
    pod_spec,
    pool,
)
from tests.support import gpu_node, manifest
from tests.support.manifests import open_crd

NO_IMAGE = {"repository": None, "image": None, "version": None}
SANDBOX = {"sandboxWorkloads": {"enabled": True}}


def main(daemon_set):
    return pod_spec(daemon_set)["containers"][0]


def env_of(container):
    return {entry["name"]: entry["value"] for entry in container.get("env", ())}


@pytest.mark.parametrize(
    ("version", "os", "releases", "tag"),
    [
        (NEW, "rhel", ["8.6", "8.10"], "rhel8"),
        (NEW, "rhel", ["9.4", "9.7", "9.8"], "rhel9"),
        (NEW, "rhel", ["10"], "rhel10"),
        (NEW, "ol", ["9.5"], "ol9"),
        (NEW, "sles", ["15.6"], "sles15.6"),
        (OLD, "ol", ["9.5"], "ol9.5"),
        (OLD, "rocky", ["9.4", "9.5"], "rocky9"),
        (OLD, "rhel", ["9.7", "9.4", "9.8"], "rhel9.4"),
    ],
)
def test_the_driver_tag_depends_on_the_set_of_nodes(version, os, releases, tag):
    for order in permutations(releases):
        context = offline(*(node(f"n{i}", os, release) for i, release in enumerate(order)))
        assert main(daemon_sets(desired({}, version), context)[DRIVER])["image"].endswith(f"-{tag}")


def test_with_no_nodes_declared_the_prediction_says_what_it_assumes():
    made = NVIDIA.operands(DesiredSet(desired()), offline())
    assert {each.id.name for each in made.objects} == ALL
    assert [(f.code, f.severity) for f in made.findings] == [("nvidia/unknown-nodes", "warning")]


def test_a_policy_that_the_api_server_would_refuse_makes_nothing(tmp_path):
    (tmp_path / "gpus.json").write_text(json.dumps(definition({"mig": {"strategy": "both"}})))

    made = render(tmp_path, operands=True)

    assert (made.objects, [finding.code for finding in made.findings]) == ([], ["schema/enum"])


def test_a_declared_amd_node_is_not_an_nvidia_node():
    amd = node("a", "alma", "9", labels={"feature.node.kubernetes.io/amd-gpu": "true"})
    assert main(daemon_sets(desired(), offline(amd, node()))[DRIVER])["image"].endswith("22.04")


def test_a_precompiled_driver_is_named_after_its_kernel():
    context = offline(node(kernel="5.14.0-RT.el9_4.aarch64_64k"))
    made = daemon_sets(desired({"driver": {"usePrecompiled": True}}), context)
    assert f"{DRIVER}-5.14.0-rt.el9.4-ubuntu22.04" in made


def test_each_pool_gets_a_daemonset_for_each_system():
    labels = {"pool": "a"}
    nodes = [node("1", labels=labels), node("2", "rhel", "9.4", labels=labels), node("3")]
    made = daemon_sets(desired(driverPools=[pool("a", {"version": "570"})]), offline(*nodes))

    assert {name: main(made[name])["image"] for name in made.keys() - ALL} == {
        "nvidia-gpu-driver-rhel9-a": "nvcr.io/nvidia/driver:570-rhel9",
        "nvidia-gpu-driver-ubuntu22.04-a": "nvcr.io/nvidia/driver:570-ubuntu22.04",
    }
    assert DRIVER not in made


@pytest.mark.parametrize(
    ("patch", "made"),
    [
        ({"driver": {"readinessProbe": {}}}, set()),
        ({"driver": {"usePrecompiled": True}, "gdrcopy": {"enabled": True}}, set()),
        ({"driver": env(NODE_NAME="x")}, set()),
        ({"daemonsets": {"rollingUpdate": {"maxUnavailable": "one"}}}, {DRIVER}),
        ({"validator": {"version": None}}, {DRIVER}),
        ({"devicePlugin": NO_IMAGE}, {DRIVER, TOOLKIT, VALIDATOR}),
        ({"gfd": env(POD_NAME="x")}, ALL - {GFD, "nvidia-mig-manager"}),
    ],
)
def test_the_operator_stops_at_the_first_daemonset_that_fails(patch, made):
    result = NVIDIA.operands(DesiredSet(desired(patch)), offline(node()))
    assert {each.id.name for each in result.objects} == made
    assert [finding.severity for finding in result.findings] == ["error"]


def test_an_empty_value_for_a_downward_variable_is_harmless():
    assert daemon_sets(desired({"gfd": env(NODE_NAME="")})) == daemon_sets(desired())


def test_the_charts_environment_supplies_the_validator_only_in_the_newer_release():
    assert daemon_sets(desired({"validator": NO_IMAGE})) == daemon_sets(desired())
    assert daemon_sets(desired({"validator": NO_IMAGE}, OLD)).keys() == {DRIVER}


def test_mps_ignores_the_plugins_env_and_args():
    made = daemon_sets(desired({"devicePlugin": {"args": ["-v"], **env(A="1")}}))
    assert (main(made[PLUGIN])["args"], env_of(main(made[PLUGIN]))["A"]) == (["-v"], "1")
    assert made[MPS] == daemon_sets(desired())[MPS]


def test_a_socket_on_the_host_becomes_a_mount_in_the_toolkit():
    patch = {"toolkit": env(CONTAINERD_SOCKET="/run/k3s/containerd/k3s.sock")}
    toolkit = daemon_sets(desired(patch))[TOOLKIT]
    assert env_of(main(toolkit))["CONTAINERD_SOCKET"] == "/runtime/sock-dir/k3s.sock"
    volume = {"name": "containerd-socket", "hostPath": {"path": "/run/k3s/containerd"}}
    assert volume in pod_spec(toolkit)["volumes"]


def test_the_vgpu_manager_as_charted_has_an_image_that_nothing_serves():
    made = daemon_sets(desired({**SANDBOX, "vgpuManager": {"enabled": True}}))
    assert main(made["nvidia-vgpu-manager-daemonset"])["image"] == "vgpu-manager-ubuntu22.04"


def test_sandbox_sections_are_off_unless_they_say_otherwise():
    unset = {name: {"enabled": None} for name in ("vfioManager", "vgpuDeviceManager")}
    made = daemon_sets(desired({**SANDBOX, **unset, "sandboxDevicePlugin": {"enabled": None}}))
    assert made.keys() - ALL == {"nvidia-sandbox-validator"}


@pytest.mark.parametrize(
    "typed", ["1000m", "0.5", "1024Mi", "1.5Gi", "2000", "1500M", "0.1Ki", "0"]
)
def test_quantities_are_spelled_as_the_api_server_stores_them(typed, kube, namespace):
    quota = manifest("v1", "ResourceQuota", "q", namespace, spec={"hard": {"memory": typed}})
    assert canonical_quantity(typed) == kube.create(quota, dry_run=True)["spec"]["hard"]["memory"]


def test_openshift_and_its_driver_toolkit_are_detected(live, kube):
    crds = [
        open_crd("config.openshift.io", "v1", "ClusterVersion", scope="Cluster"),
        open_crd("image.openshift.io", "v1", "ImageStream"),
    ]
    kube.install_crds(crds)
    try:
        history = [
            {"state": "Partial", "version": "4.19.0"},
            {"state": "Completed", "version": "4.18.3"},
        ]
        tags = [{"name": "418.94", "from": {"name": "example.com/dtk:1"}}]
        ostree = {"feature.node.kubernetes.io/system-os_release.OSTREE_VERSION": "418.94"}
        for body in (
            manifest("v1", "Namespace", "openshift"),
            manifest(
                "config.openshift.io/v1", "ClusterVersion", "version", status={"history": history}
            ),
            manifest(
                "image.openshift.io/v1",
                "ImageStream",
                "driver-toolkit",
                "openshift",
                spec={"tags": tags},
            ),
            gpu_node("gpu-1", os="rhcos", os_version="4.18", labels=ostree),
        ):
            kube.apply(body)
        made = daemon_sets(desired(), live())
    finally:
        for crd in crds:
            kube.delete("CustomResourceDefinition", crd["metadata"]["name"])

    driver, builder = pod_spec(made[f"{DRIVER}-418.94"])["containers"]
    assert (env_of(driver)["OPENSHIFT_VERSION"], builder["image"]) == ("4.18", "example.com/dtk:1")
    assert env_of(main(made[GFD]))["USE_NODE_FEATURE_API"] == "false"
