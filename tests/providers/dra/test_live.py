"""The gates and conflicts of a driver that runs, on a real API server."""

import pytest

from gitopsd.cluster.connection import connect
from gitopsd.cluster.listing import Listing
from tests.providers.dra.helpers import check, driver, entry, holder, mps, policy, verdicts
from tests.support import config_map, reference

MPS = holder(entry(mps()))


@pytest.fixture
def live(sandbox, gpu_crds):
    """Each call gives a fresh view."""
    api = connect(str(sandbox.kubeconfig))
    yield lambda: Listing(api)
    api.close()


@pytest.mark.parametrize("name", ["dra-driver-nvidia-gpu", "nvidia-dra-driver"])
def test_the_running_drivers_gates_beat_the_facts(kube, namespace, live, name):
    name = f"{name}-kubelet-plugin"
    kube.apply(driver(namespace, name))
    [found] = check(MPS, gates={"MPSSupport": True}, live=live())
    assert found.code == "dra/gate-off"
    assert f"DaemonSet/{namespace}/{name}" in found.hint

    kube.apply(driver(namespace, name, FEATURE_GATES="DynamicMIG=false,MPSSupport=true,"))

    assert check(MPS, gates={}, live=live()) == []


def test_without_a_driver_for_gpus_the_facts_stand_in(kube, namespace, live):
    kube.apply(driver(namespace, container="compute-domains"))

    assert check(MPS, policy(devicePlugin={"enabled": False}), live=live()) == []
    assert check(policy(), live=live()) == []


def test_mps_is_refused_only_while_consumable_shares_are_in_use(kube, namespace, live):
    gates = "MPSSupport=true,ConsumableShares=true"
    kube.apply(driver(namespace, FEATURE_GATES=gates))
    assert verdicts(MPS, live=live()) == []

    kube.apply(driver(namespace, FEATURE_GATES=gates, CONSUMABLE_SHARES="memory"))

    assert verdicts(MPS, live=live()) == [("error", "dra/consumable-shares")]


def test_a_policy_may_not_switch_the_plugin_on_beside_the_running_driver(kube, namespace, live):
    kube.apply(driver(namespace))

    [found] = check(policy(devicePlugin={"enabled": True}), live=live())

    assert (found.severity, found.code) == ("error", "dra/device-plugin-conflict")
    assert found.path == "spec.devicePlugin.enabled"


def test_a_claim_is_warned_of_a_plugin_that_git_does_not_manage(kube, live):
    kube.create(reference.load("nvidia/default-policy-v26.7.0.json"))

    assert verdicts(MPS, live=live()) == [("warning", "dra/device-plugin-conflict")]


def test_other_intent_asks_nothing_of_the_cluster(sandbox, live):
    with sandbox.requests() as seen:
        assert check(config_map("settings", "team"), live=live()) == []

    assert seen == []
