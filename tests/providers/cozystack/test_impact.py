"""What `plan --base` says of a change to Cozystack."""

import pytest

from gitopsd.reconcile.offline import plan_against, render
from tests.providers.cozystack.support import (
    GPU,
    Folder,
    chart_values,
    disabling,
    package,
    platform,
    platform_package,
    with_gpus,
)
from tests.support import manifest

FLEET = manifest(
    "gitopsd.io/v1alpha1",
    "Cluster",
    "prod",
    spec={"facts": {"nodes": [{"name": "gpu-1", "os": "ubuntu", "osVersion": "22.04"}]}},
)
CARD = {"pciVendorSelector": "10DE:2684", "resourceName": "nvidia.com/RTX_4090"}


def by_helm(values=None, **spec):
    return platform(values, delivery="platform", **spec)


either_form = pytest.mark.parametrize("form", [platform, by_helm, platform_package])


@pytest.fixture
def plan(folder, tmp_path):
    base = Folder(tmp_path / "base")

    def between(before, after):
        [found] = plan_against(folder.write(FLEET, after), str(base.write(FLEET, before)))
        return found

    return between


def said(impact):
    return "\n".join((*impact.reasons, *impact.notes))


@either_form
def test_a_variant_switch_is_held_and_followed_to_the_daemonsets_and_vms(plan, form):
    [hold] = plan(form(with_gpus("default")), form(with_gpus("container"))).holds

    assert "switches from variant default (VM passthrough) to container" in hold.reasons[0]
    assert "VMs lose their GPUs" in said(hold.impact)
    assert "nvidia-vfio-manager" in hold.impact.daemon_sets.deleted
    assert "nvidia-device-plugin-daemonset" in hold.impact.daemon_sets.created
    assert [node.name for node in hold.impact.nodes] == ["gpu-1"]


@either_form
def test_switching_the_gpus_on_is_not_held(plan, form):
    found = plan(form(None), form(with_gpus("container")))

    assert not found.holds
    assert "gpu-feature-discovery" in found.impact.daemon_sets.created


@either_form
def test_dropping_a_permitted_device_is_held_and_adding_one_is_not(plan, form):
    more = with_gpus(gpu={"permittedHostDevices": {"pciHostDevices": [CARD]}})

    [hold] = plan(form(more), form(with_gpus())).holds

    assert hold.reasons == (
        "VMs lose their GPUs when they next start or migrate: "
        "KubeVirt stops permitting nvidia.com/RTX_4090",
    )
    assert not plan(form(with_gpus()), form(more)).holds


@pytest.mark.parametrize("form", [platform, by_helm])
def test_a_driver_bump_in_an_override_is_held_and_an_exporter_bump_is_not(plan, form):
    def running(driver, exporter="4.5.1"):
        values = {
            "driver": {"enabled": True, "version": driver},
            "dcgmExporter": {"version": exporter},
        }
        return form(with_gpus("container"), overrides={GPU: chart_values(values)})

    [hold] = plan(running("580.82.07"), running("580.95.05")).holds
    harmless = plan(running("580.82.07"), running("580.82.07", "4.5.3"))

    assert "restart-driver" in hold.impact.nodes[0].effects
    assert (harmless.holds, harmless.impact.daemon_sets.rolled) == ((), ("nvidia-dcgm-exporter",))


def test_deleting_a_package_says_what_can_be_lost_and_who_still_needs_it(plan):
    [hold] = plan(platform(), platform(disabling("mariadb-operator"))).holds

    assert [change.action for change in hold.changes] == ["delete"]
    assert not hold.window
    assert "every MariaDB database" in hold.reasons[0]
    assert "cozystack.mariadb-application" in said(hold.impact)


def test_switching_off_a_component_is_an_uninstall(plan):
    off = {"cozystack.kamaji": {"components": {"kamaji": {"enabled": False}}}}

    [hold] = plan(platform(), platform(overrides=off)).holds

    assert "every tenant control plane" in hold.reasons[0]


@pytest.mark.parametrize("form", [by_helm, platform_package])
def test_under_helm_a_disabled_gpu_operator_keeps_running_but_its_wiring_goes(plan, form):
    found = plan(form(with_gpus()), form(None))

    assert f"{GPU} is no longer emitted, but keeps running" in said(found.impact)
    assert "KubeVirt stops permitting" in found.holds[0].reasons[0]
    assert found.impact.daemon_sets.deleted == ()


@pytest.mark.parametrize(("before", "after"), [(platform, by_helm), (by_helm, platform)])
def test_a_change_of_delivery_waits_for_a_person_and_deletes_nothing(plan, before, after):
    found = plan(before(with_gpus()), after(with_gpus()))

    [hold] = found.holds
    assert [reason.partition(":")[0] for reason in hold.reasons] == ["the delivery changes"]
    assert not hold.window
    assert "delete" not in {change.action for change in found.changes}


def test_under_an_unknown_release_a_gpu_change_is_held(plan):
    def exporting(version):
        override = chart_values({"dcgmExporter": {"version": version}})
        return platform(with_gpus("container"), release="v1.9", overrides={GPU: override})

    [hold] = plan(exporting("4.5.1"), exporting("4.5.3")).holds

    assert "unknown" in hold.reasons[0]


@pytest.mark.parametrize(
    "written",
    [
        platform(with_gpus("container")),
        platform_package(with_gpus("container")),
        package(GPU, {"variant": "container"}),
    ],
)
def test_operands_follow_the_package_to_its_daemonsets(folder, written):
    operands = render(folder.write(FLEET, written), operands=True).objects

    plugin = {each["metadata"]["name"]: each for each in operands}["nvidia-device-plugin-daemonset"]
    assert plugin["metadata"]["namespace"] == "cozy-gpu-operator"
    assert plugin["spec"]["template"]["spec"]["containers"][0]["image"].endswith(":v0.19.0")
