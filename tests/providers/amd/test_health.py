"""Health by the counters and the nodes, not by `Ready`."""

import shlex

import pytest

from gitopsd.model.fields.paths import merge_patch
from gitopsd.providers.context import Context
from tests.providers.amd.helpers import AMD, config

ONE_OF_ONE = {"desiredNumber": 1, "availableNumber": 1}


def module(status="", version="6.4.1"):
    return {"containerImage": f"example.com/amdgpu:ubuntu-22.04-6.8.0-{version}", "status": status}


SETTLED = {
    "observedGeneration": 2,
    "conditions": [{"type": "Ready", "status": "True"}],
    "driver": ONE_OF_ONE,
    "devicePlugin": ONE_OF_ONE,
    "nodeModuleStatus": {"n1": module()},
}


def health(status, **spec):
    body = {**config(**spec), "status": status and merge_patch(SETTLED, status)}
    body["metadata"]["generation"] = 2
    body["metadata"]["labels"]["gitopsd.io/sync"] = "prod"
    return AMD.health(body, Context())


def rollout(**nodes):
    return health({"nodeModuleStatus": nodes}, driver={"upgradePolicy": {}})


@pytest.mark.parametrize(
    ("status", "state"),
    [
        ({"observedGeneration": 2}, "healthy"),
        ({"metricsExporter": {"desiredNumber": 3}}, "healthy"),
        (None, "progressing"),
        ({"observedGeneration": 1}, "progressing"),
        ({"conditions": []}, "progressing"),
        ({"devicePlugin": {"availableNumber": None}}, "progressing"),
        ({"driver": {"desiredNumber": 2}}, "progressing"),
        ({"nodeModuleStatus": {"n1": module("Upgrade-Complete", "16.4.1")}}, "progressing"),
        ({"nodeModuleStatus": {"n2": {}}}, "progressing"),
        ({"conditions": [{"type": "Error", "status": "True"}], "observedGeneration": 1}, "failed"),
    ],
)
def test_ready_alone_is_not_healthy(status, state):
    assert health(status).state == state


def test_with_the_driver_off_nodes_left_installing_do_not_count():
    status = {"nodeModuleStatus": {"n1": {"status": "Install-In-Progress"}}}

    assert health(status, operator="v1.3.0", driver={"enable": False}).state == "healthy"


def test_a_rollout_shows_node_by_node():
    found = rollout(n2=module("Reboot-In-Progress", "6.3"), n3=module("Upgrade-Not-Started", "6.3"))

    assert [node.state for node in found.nodes] == ["done", "working", "waiting"]
    assert (found.state, found.message) == ("progressing", "1 of 3 nodes have driver 6.4.1")


@pytest.mark.parametrize(
    "word",
    ["Upgrade-Timed-Out"]
    + [f"{step}-Failed" for step in ("Upgrade", "Cordon", "Uncordon", "Drain", "Reboot")],
)
def test_a_failed_node_is_named(word):
    found = rollout(n2=module(word))

    assert found.state == "failed"
    assert f"n2 ({word})" in found.message


def test_remedies_first_stop_healing_and_keep_a_name_one_word():
    found = rollout(**{"n2; reboot": module("Drain-Failed")})

    ack, _pause, retry, _resume, end = (shlex.split(one.command) for one in found.remedies)

    assert ack[:4] == ["gitopsd", "ack", "prod", "DeviceConfig/gpu/a"]
    assert end == [*ack[:4], "--end"]
    assert retry[:4] == ["kubectl", "label", "node", "n2; reboot"]


def test_without_a_policy_the_remedy_upgrades_the_next_node_by_its_label():
    found = health({"nodeModuleStatus": {"n1": module(version="6.3.3")}})

    assert "n1 kmm.node.kubernetes.io/version-module.gpu.a=6.4.1" in found.remedies[1].command
