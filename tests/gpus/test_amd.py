"""From a commit to DeviceConfigs, and their rollout."""

import threading
from contextlib import closing

import pytest

from gitopsd.cluster.connection import connect
from tests.gpus.cluster import changed, definition, effects, errors
from tests.reconcile.team import Team
from tests.support import config_map, eventually, gpu_node, gpu_pod, reference

CONFIG = ("DeviceConfig", "mi300")
NODES = ("amd-1", "amd-2")


@pytest.fixture
def gpus(namespace, kube, gpu_crds):
    kube.apply_all(gpu_node(name, vendor="amd", labels={"pool": "a"}) for name in NODES)

    def make(driver="6.4.1", name="mi300", **config):
        driver = {"version": driver, "upgradePolicy": {"enable": True}}
        config = {"selector": {"pool": "a"}, "driver": driver, "devicePlugin": {}, **config}
        return definition("AmdGPU", name, namespace, config=config)

    return make


@pytest.fixture
def team(cluster):
    """For its controller."""
    with closing(connect(str(cluster.sandbox.kubeconfig))) as api:
        yield Team(api, cluster.sandbox, cluster.namespace, cluster.repo)


def report(cluster, *states):
    """As the operator would; each state is a node's word and the driver that it has."""
    generation = cluster.kube.get(*CONFIG, cluster.namespace)["metadata"]["generation"]
    ready = {"type": "Ready", "status": "True", "reason": "OperatorReady", "message": ""}
    status = {
        "observedGeneration": generation,
        "conditions": [ready | {"lastTransitionTime": "2026-01-01T00:00:00Z"}],
        "nodeModuleStatus": {
            node: {"status": word, "containerImage": f"registry.example.com/amdgpu:ubuntu-{driver}"}
            for node, (word, driver) in zip(NODES, states, strict=True)
        },
    }
    cluster.kube.set_status(*CONFIG, status, cluster.namespace, manager="amd-gpu-operator")


def test_a_driver_upgrade_says_which_nodes_reboot_and_is_held(cluster, gpus):
    cluster.kube.apply(gpu_pod("train", cluster.namespace, "amd-2", vendor="amd", gpus=8))
    cluster.start(gpus())
    cluster.commit(gpus("6.4.2"))

    plan = cluster.plan()

    assert {name for name, hit in effects(plan).items() if "reboot" in hit} == set(NODES)
    assert [pod["name"] for pod in plan["impact"]["pods"]] == ["train"]
    assert len(cluster.sync(code=1)["holds"]) == 1
    assert cluster.spec(*CONFIG)["driver"]["version"] == "6.4.1"
    cluster.approve()
    assert cluster.spec(*CONFIG)["driver"]["version"] == "6.4.2"
    cluster.assert_settled()


def test_leaving_out_the_device_plugin_is_held(cluster, gpus):
    cluster.start(gpus())

    [hold] = cluster.push(gpus(devicePlugin=None), code=1)["holds"]

    assert "stop offering amd.com/gpu" in hold["reasons"][0]
    assert cluster.spec(*CONFIG)["devicePlugin"]["enableDevicePlugin"] is True


def test_a_rename_neither_adds_nor_deletes_before_approval(cluster, gpus):
    cluster.start(gpus())

    held = cluster.push(gpus(name="renamed"), code=1)

    assert (held["changes"], len(held["holds"])) == ([], 2)
    assert changed(cluster.approve()) == {("create", "renamed"), ("delete", "mi300")}


def test_waiting_follows_the_rollout_to_its_end(cluster, gpus):
    cluster.start(gpus("6.4.2"))
    report(cluster, ("Upgrade-In-Progress", "6.4.1"), ("Upgrade-Not-Started", "6.4.1"))
    [config] = cluster.status()["unhealthy"]
    assert [node["state"] for node in config["nodes"]] == ["working", "waiting"]

    assert cluster.sync("--wait", "--timeout", "1s", code=2)["health"] == "progressing"

    operator = threading.Timer(2, report, (cluster, *[("Upgrade-Complete", "6.4.2")] * 2))
    operator.start()
    result = cluster.sync("--wait", "--timeout", "60s")
    operator.join()

    assert result["health"] == "healthy"


def test_the_controller_asks_for_health_again_as_nodes_move(cluster, gpus, team):
    def health(status):
        return next(each for each in status.conditions if each.type == "Healthy")

    cluster.start(gpus("6.4.2"))
    with team.running():
        report(cluster, ("Upgrade-Complete", "6.4.2"), ("Reboot-In-Progress", "6.4.1"))
        team.until(lambda status: "1 of 2 nodes" in health(status).message)
        report(cluster, ("Upgrade-Complete", "6.4.2"), ("Reboot-Failed", "6.4.1"))
        team.until(lambda status: "stuck on amd-2" in health(status).message)
        report(cluster, *[("Upgrade-Complete", "6.4.2")] * 2)
        team.until(lambda status: health(status).status == "True")


def test_one_committed_before_its_crd_is_waited_for_and_follows_unaided(cluster, gpus, team):
    kube, crd = cluster.kube, ("CustomResourceDefinition", "deviceconfigs.amd.com")
    kube.delete(*crd)
    eventually(lambda: kube.get(*crd) is None, "the CRD to go")
    cluster.commit(gpus(), config_map("other", cluster.namespace))
    cluster.init()

    with team.running():
        [wait] = team.until(lambda status: status.waits).waits
        assert "DeviceConfig" in wait.reason and team.live("other")
        kube.install_crds(reference.crds("amd-v1.5.1"))
        team.until(lambda status: not status.waits)

    assert cluster.spec(*CONFIG)["driver"]["version"] == "6.4.1"


def test_a_crd_older_than_the_manifest_is_named_by_the_field_and_not_retried(cluster, gpus, team):
    cluster.kube.install_crds(reference.crds("amd-v1.3.0"))
    newer = gpus(draDriver={"enable": False})

    [error] = eventually(lambda: errors(cluster.start(newer, code=2)), "the old schema")

    assert "draDriver" in error["message"] and error["file"] == "intent.yaml"
    with team.running(), cluster.sandbox.requests() as requests:
        for _ in range(3):
            team.controller.refresh(team.resource)
            passes = len(team.heard.runs)
            cluster.edit("Node", "amd-1", {"metadata": {"labels": {"pass": str(passes)}}})
            eventually(lambda: len(team.heard.runs) > passes, "a pass")  # noqa: B023
    assert sum(r.resource == "deviceconfigs" and r.verb == "patch" for r in requests) < 3


def test_an_open_window_releases_an_upgrade_but_not_an_unpaced_reload(cluster, gpus):
    cluster.start(gpus())
    always = {"windows": [{"cron": "* * * * *", "duration": "1h"}]}
    cluster.edit("Sync", "prod", {"spec": always})

    assert changed(cluster.push(gpus("6.4.2"))) == {("update", "mi300")}

    reload = gpus("6.4.2")
    reload["spec"]["config"]["driver"]["image"] = "registry.example.com/amdgpu"
    assert cluster.push(reload, code=1)["changes"] == []
