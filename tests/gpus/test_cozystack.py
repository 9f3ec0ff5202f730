"""Packages under each delivery."""

import pytest

from gitopsd.providers.cozystack.policy import cluster_policy
from tests.gpus.cluster import changed, errors
from tests.gpus.helm import SYSTEM, helm_upgrade
from tests.providers.cozystack.support import (
    GPU,
    PLATFORM,
    chart_values,
    disabling,
    package,
    platform,
    platform_package,
    with_gpus,
)

ADOPT = {"gitopsd.io/adopt": "true"}
MIXED = {GPU: chart_values({"mig": {"strategy": "mixed"}})}
DNS = "cozystack.external-dns"
WITH_DNS = {"bundles": SYSTEM["bundles"] | {"enabledPackages": [DNS]}}


def by_helm(variant="container", **spec):
    return platform(with_gpus(variant, **SYSTEM), delivery="platform", **spec)


def packages(kube):
    return {body["metadata"]["name"]: body for body in kube.list("Package")}


def uids(kube):
    return {name: body["metadata"]["uid"] for name, body in packages(kube).items()}


@pytest.fixture
def running(cluster):
    """A cluster whose Packages Helm writes, synced with an override."""
    cluster.start(by_helm(overrides=MIXED))
    helm_upgrade(cluster.kube)
    cluster.sync()
    return cluster


def test_an_override_waits_for_helm_and_its_removal_releases_only_its_fields(cluster, kube):
    first = cluster.start(by_helm(overrides=MIXED))
    assert list(packages(kube)) == [PLATFORM]
    assert [wait["object"]["name"] for wait in first["waits"]] == [GPU]

    helm_upgrade(kube)
    assert changed(cluster.sync()) == {("update", GPU)}
    child = kube.get("Package", GPU)
    assert child["spec"] == {"variant": "container", **MIXED[GPU]}
    assert "gitopsd.io/sync" not in child["metadata"]["labels"]
    helm_upgrade(kube, GPU)
    cluster.assert_settled()

    assert changed(cluster.push(by_helm())) == {("update", GPU)}
    assert cluster.spec("Package", GPU) == {"variant": "container"}
    cluster.assert_settled()


def test_helms_children_are_watched_but_never_forced_or_recreated(running, kube):
    running.edit("Package", "cozystack.networking", {"spec": {"variant": "cilium"}})
    running.edit("Package", GPU, [{"op": "remove", "path": "/spec/components"}])
    kube.delete("Package", "cozystack.metallb")

    drifts = {drift["object"]["name"]: drift for drift in running.drifts()}

    assert drifts.keys() == {"cozystack.networking", "cozystack.metallb", GPU}
    [field] = drifts["cozystack.networking"]["fields"]
    assert (field["want"], field["manager"]) == ("kubeovn-cilium", "kubectl-edit")
    assert drifts["cozystack.metallb"]["deleted"]
    assert changed(running.sync()) == {("update", GPU)}
    assert len(running.drifts()) == 2
    helm_upgrade(kube)
    running.assert_settled()


def test_an_override_that_was_edited_by_hand_is_drift_and_is_not_forced(running):
    running.edit("Package", GPU, {"spec": chart_values({"mig": {"strategy": "none"}})})

    [drift] = running.drifts()

    assert [field["manager"] for field in drift["fields"]] == ["kubectl-edit"]
    assert "never forced" in drift["note"]
    running.commit(by_helm(overrides={GPU: chart_values({"mig": {"strategy": "single"}})}))
    [error] = errors(running.plan(code=2))
    assert "never forced" in error["hint"]


def test_a_variant_switch_is_held_and_helms_lag_is_no_drift(running, kube):
    running.commit(by_helm("default", overrides=MIXED))

    plan = running.plan()

    assert changed(plan) == {("update", PLATFORM)}
    assert {each["object"]["name"] for each in plan["indirect"]} == {GPU, "cozystack.kubevirt"}
    assert "nvidia-vfio-manager" in plan["impact"]["daemonSets"]["created"]
    assert running.sync(code=1)["changes"] == []
    assert running.drifts() == []
    running.approve()
    assert running.drifts() == []
    helm_upgrade(kube)
    running.assert_settled()


def test_a_package_that_helm_no_longer_emits_is_reported_as_running(running, kube):
    values = with_gpus("container", **SYSTEM)
    values["bundles"]["disabledPackages"] = ["cozystack.goldpinger"]

    result = running.push(platform(values, delivery="platform", overrides=MIXED))

    assert [finding["code"] for finding in result["findings"]] == ["cozystack/left-running"]
    assert kube.get("Package", "cozystack.goldpinger")


def test_a_delivery_that_the_cluster_contradicts_stops_the_sync_until_it_is_chosen(cluster, kube):
    kube.apply(platform_package(SYSTEM), manager="kubectl-client-side-apply")
    helm_upgrade(kube)
    before = packages(kube)

    refused = errors(cluster.start(platform(SYSTEM), code=2))

    [conflict] = [error for error in refused if error["code"] == "cozystack/delivery-conflict"]
    assert "delivery: platform" in conflict["hint"] and "gitopsd.io/adopt" in conflict["hint"]
    assert [error["code"] for error in refused if error != conflict] == ["sync/not-adopted"]
    cluster.push(platform(SYSTEM, annotations=ADOPT), code=1)
    assert packages(kube) == before
    cluster.approve()
    assert cluster.spec("Package", PLATFORM)["variant"] == "default"
    assert uids(kube) == {name: body["metadata"]["uid"] for name, body in before.items()}
    cluster.assert_settled()


def test_a_change_of_delivery_is_held_and_deletes_nothing_either_way(running, kube):
    before = uids(kube)

    for delivery in ("packages", "platform"):
        values = with_gpus("container", **SYSTEM)
        held = running.push(platform(values, delivery=delivery, overrides=MIXED), code=1)
        assert held["changes"] == []
        assert "the delivery changes" in " ".join(held["holds"][0]["reasons"])
        running.approve()
        if delivery == "platform":
            assert running.spec("Package", "cozystack.networking")["variant"] == "kubeovn-cilium"
            assert len(kube.list("Package", selector="gitopsd.io/sync")) == 1
            helm_upgrade(kube)
        assert uids(kube) == before
        assert running.spec("Package", GPU) == {"variant": "container", **MIXED[GPU]}
        running.assert_settled()

    running.push(by_helm())
    assert running.spec("Package", GPU) == {"variant": "container"}


def test_a_disabled_package_keeps_running_until_its_deletion_is_approved(cluster, kube):
    cluster.start(platform(WITH_DNS))

    [hold] = cluster.push(platform(SYSTEM), code=1)["holds"]

    assert (hold["object"]["name"], hold["action"], hold["window"]) == (DNS, "delete", False)
    assert kube.get("Package", DNS) and DNS in cluster.text("status").out
    assert changed(cluster.approve()) == {("delete", DNS)}
    assert kube.get("Package", DNS) is None


def test_healing_never_strips_the_label_that_protects_a_package(cluster, kube):
    guard = {"platform.cozystack.io/no-delete": "true"}
    cluster.start(package(DNS, {"variant": "default"}))
    edit = {"metadata": {"labels": guard}, "spec": {"ignoreDependencies": ["cozystack.networking"]}}
    cluster.edit("Package", DNS, edit, manager="kubectl-label")

    cluster.sync()

    healed = kube.get("Package", DNS)
    assert healed["spec"] == {"variant": "default"}
    assert guard.items() <= healed["metadata"]["labels"].items()


def test_disabling_a_dependency_prints_the_chain(cluster):
    cluster.commit(platform(disabling("linstor")))

    [error] = errors(cluster.plan(code=2))

    chain = "cozystack.cozystack-scheduler -> cozystack.linstor-scheduler -> cozystack.linstor"
    assert chain in error["message"]


def test_the_gpu_package_is_followed_to_its_policy_and_daemonsets(cluster, kube, installation):
    cluster.start(package(GPU, {"variant": "container"}))
    policy = cluster_policy(kube.get("Package", GPU))
    policy["metadata"]["annotations"] = {"meta.helm.sh/release-namespace": "cozy-gpu-operator"}
    kube.apply(policy, manager="helm-controller")
    installation.follow()
    assert cluster.drifts() == []
    image = {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "other:1"}

    cluster.edit("DaemonSet", "gpu-feature-discovery", [image])

    assert [drift["object"]["name"] for drift in cluster.drifts()] == ["gpu-feature-discovery"]
    assert changed(cluster.sync()) == {("update", "gpu-feature-discovery")}
