"""What waits for a person or a window, and what an approval does and does not release."""

from datetime import timedelta

import pytest

from gitopsd.model import clock
from tests.support import gpu_node, gpu_pod, manifest
from tests.support.cluster import unique

ALWAYS = [{"cron": "* * * * *", "duration": "1h"}]


def never():
    return [{"cron": f"0 {(clock.now() + timedelta(hours=12)).hour} * * *", "duration": "1h"}]


def claim(team, name="data", storage_class="fast"):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
        "storageClassName": storage_class,
    }
    return manifest("v1", "PersistentVolumeClaim", name, team.namespace, spec=spec)


def gpus(team, version, **spec):
    spec = {"operatorVersion": "v26.7.0", "policy": {"driver": {"version": version}}, **spec}
    return manifest("gitopsd.io/v1alpha1", "NvidiaGPU", "policy", team.namespace, spec=spec)


def driver(team):
    return team.kube.get("ClusterPolicy", "policy")["spec"]["driver"]["version"]


def set_driver(team, version):
    patch = {"spec": {"driver": {"version": version}}}
    team.kube.patch("ClusterPolicy", "policy", patch, manager="kubectl-patch")


def is_leaving(body):
    return body is None or "deletionTimestamp" in body["metadata"]


@pytest.fixture
def fleet(team, gpu_crds):
    team.kube.apply_all([gpu_node("gpu-1"), gpu_node("gpu-2")])
    team.kube.apply_all([gpu_pod("train", team.namespace, "gpu-1", gpus=4)])
    team.start(gpus(team, "580.82.07"), team.settings(mode="safe"))


def test_a_driver_bump_is_held_while_the_rest_of_its_commit_goes(team, fleet):
    team.commit(gpus(team, "580.95.05"), team.settings(mode="fast"))

    outcome = team.sync()

    [hold] = outcome.holds
    assert (outcome.outcome, driver(team), team.data()) == ("held", "580.82.07", {"mode": "fast"})
    assert [node.name for node in hold.impact.nodes] == ["gpu-1", "gpu-2"]
    assert [(pod.name, pod.gpus) for pod in hold.impact.pods] == [("train", 4)]
    assert team.drifts() == []
    assert (team.approve().outcome, driver(team)) == ("succeeded", "580.95.05")
    assert team.status.ready


def test_no_later_commit_rides_on_an_approval(team, fleet):
    team.commit(gpus(team, "580.95.05"))
    [shown] = team.sync().holds
    team.commit(gpus(team, "590.44.01"))

    outcome = team.ask("approve", holds=(shown.id,))

    assert (outcome.outcome, driver(team)) == ("failed", "580.82.07")
    assert outcome.findings[0].code == "sync/hold-changed"


def test_an_approval_outlives_a_commit_that_leaves_the_hold_alone(team, fleet):
    team.commit(gpus(team, "580.95.05"))
    [shown] = team.sync().holds
    team.commit(team.settings(mode="fast"))

    assert team.ask("approve", holds=(shown.id,)).outcome == "succeeded"
    assert driver(team) == "580.95.05"


def test_a_revert_drops_the_hold(team, fleet):
    team.commit(gpus(team, "580.95.05"))
    team.sync()
    team.commit(gpus(team, "580.82.07"))

    with team.writes() as writes:
        assert team.sync().outcome == "succeeded"

    assert (writes, team.status.holds) == ([], ())


def test_a_window_releases_a_commit_once_it_is_open(team, fleet):
    team.configure(windows=never())
    with team.running():
        team.commit(gpus(team, "580.95.05"))
        assert team.until(lambda status: status.holds).holds[0].window
        assert driver(team) == "580.82.07"

        team.configure(windows=ALWAYS)

        team.until(lambda status: status.ready)
    assert driver(team) == "580.95.05"
    assert team.history()[-1].spec.reason == "a window is open"


@pytest.mark.parametrize("pause", ["suspended", "manual"])
def test_a_window_releases_nothing_while_people_are_in_charge(team, fleet, pause):
    team.configure(windows=ALWAYS, policy="manual" if pause == "manual" else "heal")
    if pause == "suspended":
        team.ask("suspend", reason="incident")
    team.commit(gpus(team, "580.95.05"))

    assert (team.sync().outcome, driver(team)) == ("held", "580.82.07")


def test_a_window_releases_neither_healing_nor_a_deletion(team, fleet):
    team.commit(claim(team))
    team.configure(windows=ALWAYS)
    team.sync()
    set_driver(team, "570.172.08")
    team.commit(remove=["data"])

    with team.running():
        team.until(lambda status: len(status.holds) == 2)

    assert driver(team) == "570.172.08"
    assert not is_leaving(team.live("data", "PersistentVolumeClaim"))


def test_disruptive_healing_is_approved_once_and_not_for_the_next_edit(team, fleet):
    for _ in range(2):
        set_driver(team, "570.172.08")
        assert (team.sync().outcome, driver(team)) == ("held", "570.172.08")

        assert (team.approve().outcome, driver(team)) == ("succeeded", "580.82.07")
    assert team.episodes()[0].state == "healed"


def test_a_definitions_config_map_is_held_with_it_and_the_old_one_stays(team, fleet):
    def sliced():
        listed = team.kube.list("ConfigMap", team.namespace)
        return {body["metadata"]["name"] for body in listed} - {"settings"}

    team.commit(gpus(team, "580.82.07", timeSlicing={"replicas": 4}))
    team.sync()
    team.approve()
    old = sliced()
    team.commit(gpus(team, "580.95.05", timeSlicing={"replicas": 8}))

    assert (team.sync().outcome, sliced()) == ("held", old)
    team.approve()

    policy = team.kube.get("ClusterPolicy", "policy")
    assert old != sliced() == {policy["spec"]["devicePlugin"]["config"]["name"]}


@pytest.mark.parametrize("kind", ["PersistentVolumeClaim", "Namespace"])
def test_a_costly_deletion_is_held_and_holds_nothing_else(team, kind):
    name = unique("costly")
    costly = claim(team, name) if kind != "Namespace" else manifest("v1", kind, name)
    where = costly["metadata"].get("namespace", "")
    team.start(costly, team.settings(mode="safe"), team.settings("spare"))
    team.commit(team.settings(mode="fast"), remove=[name, "spare"])

    [hold] = team.sync().holds

    assert f"it deletes {kind}" in hold.reasons[0]
    assert (team.data(), team.live("spare")) == ({"mode": "fast"}, None)
    assert not is_leaving(team.kube.get(kind, name, where))
    team.approve()
    assert is_leaving(team.kube.get(kind, name, where))


def test_a_mass_deletion_stays_held_when_new_objects_have_grown_the_total(team):
    old = [f"old-{index}" for index in range(6)]
    team.start(*map(team.settings, old))
    team.commit(*(team.settings(f"new-{index}") for index in range(8)), remove=old)

    for _ in range(2):
        [hold] = team.sync().holds
        assert len(hold.changes) == 6
        assert all(map(team.live, old))

    assert team.approve().outcome == "succeeded"
    assert not any(map(team.live, old))


def test_what_git_wants_back_is_no_longer_to_be_deleted(team):
    team.start(claim(team), team.settings())
    team.commit(remove=["data"])
    [hold] = team.sync().holds
    team.commit(claim(team))

    assert team.ask("approve", holds=(hold.id,)).outcome == "failed"
    assert not is_leaving(team.live("data", "PersistentVolumeClaim"))
    assert team.status.ready


def test_an_immutable_field_is_replaced_only_on_approval(team):
    team.start(team.settings(mode="safe") | {"immutable": True})
    uid = team.live()["metadata"]["uid"]
    team.commit(team.settings(mode="fast") | {"immutable": True})

    [hold] = team.sync().holds

    assert (hold.changes[0].action, team.data()) == ("replace", {"mode": "safe"})
    assert (team.approve().outcome, team.data()) == ("succeeded", {"mode": "fast"})
    assert team.live()["metadata"]["uid"] != uid


def test_a_replacement_that_the_server_would_refuse_is_never_offered(team):
    team.start(claim(team))
    team.commit(claim(team, storage_class="Not A Name"))

    outcome = team.sync()

    assert (outcome.outcome, outcome.holds) == ("failed", ())
    assert not is_leaving(team.live("data", "PersistentVolumeClaim"))


def test_a_plan_to_delete_an_edited_policy_does_not_also_heal_it(team, fleet):
    set_driver(team, "570.172.08")
    team.commit(remove=["policy"])

    assert [change.action for change in team.plan().changes] == ["delete"]
