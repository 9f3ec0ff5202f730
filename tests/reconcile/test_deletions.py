"""An object is deleted only where that is meant, and harms nothing unsaid."""

import pytest

from gitopsd.model.ownership import Owner
from tests.support import deployment, gpu_node, inputs, manifest, secret
from tests.support.cluster import unique
from tests.support.manifests import open_crd


def push(team, name):
    return inputs.commit(team.repo, name, {"namespace: default": f"namespace: {team.namespace}"})


def start(team, name, **spec):
    push(team, name)
    team.configure(**spec)
    assert team.sync().outcome == "succeeded", team.status.findings


def codes(outcome):
    return [finding.code for finding in outcome.findings if finding.severity == "error"]


def test_a_typo_in_a_built_in_type_refuses_the_commit(team):
    start(team, "typo-prunes/before")
    push(team, "typo-prunes/after")

    assert codes(team.sync()) == ["manifest/unknown-kind"]
    assert team.live("web", "Deployment")


@pytest.mark.parametrize("typo", ["group", "kind"])
def test_an_object_stays_while_its_namesake_waits_for_a_crd(team, typo):
    group, kind = f"{unique('g')}.example.com", unique("Door").replace("-", "")
    team.kube.install_crds([open_crd(group, "v1", kind)])
    team.start(manifest(f"{group}/v1", kind, "front", team.namespace), team.settings())
    slip = (f"x{group}/v1", kind) if typo == "group" else (f"{group}/v1", f"{kind}s")
    team.commit(manifest(*slip, "front", team.namespace))

    assert len(team.sync().waits) == 2
    assert team.live("front", kind)

    team.commit(remove=["front"])
    assert team.sync().waits == ()
    assert team.live("front", kind) is None


def test_a_prune_mark_that_was_applied_misspelt_still_keeps_its_object(team):
    team.start(team.settings(), team.settings("other"))
    mark = {"metadata": {"annotations": {"gitopsd.io/prune": "False"}}}
    team.kube.patch("ConfigMap", "settings", mark, team.namespace)
    team.commit(remove=["settings"])

    assert team.sync().changes == ()
    assert team.live()


@pytest.mark.parametrize("order", ["bab", "ab"])
def test_an_object_moves_between_syncs_whichever_runs_first(team, order):
    syncs = {name: team.named(name) for name in "ab"}
    for name, sync in syncs.items():
        start(sync, "move-between-syncs-deletes/before", source={"path": name})
    uid = team.live("api", "Deployment")["metadata"]["uid"]
    push(team, "move-between-syncs-deletes/after")

    for name in order:
        syncs[name].sync()

    moved = team.live("api", "Deployment")
    assert (moved["metadata"]["uid"], Owner.of(moved).name) == (uid, "b")
    assert syncs["a"].sync().waits == ()


def test_of_two_syncs_that_want_one_object_the_one_with_the_label_keeps_it(team):
    a, b = team.named("a"), team.named("b")
    start(a, "two-syncs-fight", source={"path": "a"})
    team.kube.delete("ConfigMap", "both", team.namespace)
    b.configure(source={"path": "b"})
    assert b.sync().outcome == "succeeded"

    with team.writes() as writes:
        outcomes = [codes(sync.sync()) for sync in (a, b, a, b)]

    assert (outcomes, writes) == ([["sync/owned-elsewhere"], []] * 2, [])


@pytest.mark.parametrize("user", ["Pod", "ReplicaSet"])
def test_what_old_pods_name_stays_until_they_are_gone(team, user):
    team.start(team.settings(), secret("token", team.namespace), team.settings("spare"))
    sources = [
        {"configMapRef": {"name": "settings"}},
        {"secretRef": {"name": "token"}},
        {"configMapRef": {"name": "spare", "optional": True}},
    ]
    old = deployment("old", team.namespace, envFrom=sources) | {"kind": user}
    if user == "Pod":
        old |= {"apiVersion": "v1", "spec": old["spec"]["template"]["spec"]}
    team.kube.apply(old)
    team.commit(team.settings("new"), remove=["settings", "token", "spare"])

    assert {wait.object.name for wait in team.sync().waits} == {"settings", "token"}
    assert team.live() and team.live("spare") is None

    team.kube.delete(user, "old", team.namespace)
    assert team.sync().waits == ()
    assert team.live() is team.live("token", "Secret") is None


@pytest.mark.parametrize("change", ["replace", "delete", "shrink"])
def test_a_hold_says_that_a_stateful_set_takes_its_claims_with_it(team, change):
    own = {"namespace: default": f"namespace: {team.namespace}"}
    [store] = inputs.documents("statefulset-replace-hides-loss/before", own)
    store["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] = "Delete"
    team.start(store, team.settings())
    store["spec"]["replicas"] = 1
    [replaced] = inputs.documents("statefulset-replace-hides-loss/after", own)
    team.push({"store.yaml": {"replace": replaced, "delete": None, "shrink": store}[change]})

    [hold] = team.sync().holds

    assert "deletes volume claims" in hold.reasons[-1]
    assert any("all pods" in reason for reason in hold.reasons) == (change == "replace")


@pytest.mark.parametrize("by", ["commit", "rollback"])
def test_deleting_an_acknowledged_object_is_held(team, by):
    first = team.start(team.settings("other"))
    team.commit(team.settings(mode="safe"))
    team.sync()
    team.edit(mode="hotfix")
    team.ack("ConfigMap/settings")
    team.commit(remove=["settings"])

    outcome = team.sync() if by == "commit" else team.ask("rollback", commit=first, reason="r")

    assert (outcome.outcome, team.data()) == ("held", {"mode": "hotfix"})


def taint(key):
    return {"key": key, "effect": "NoSchedule"}


def test_git_owns_only_what_it_names_of_a_node_and_never_deletes_one(team, gpu_crds):
    def node(*taints):
        spec = {"taints": list(map(taint, taints))}
        return manifest("v1", "Node", "lab", labels={"rack": "7"}, spec=spec)

    def seen():
        live = team.kube.get("Node", "lab")
        keys = [each["key"] for each in live["spec"].get("taints", ()) if "/" not in each["key"]]
        labels = live["metadata"]["labels"]
        return labels.get("rack"), labels.get("pool"), keys, live["spec"].get("unschedulable")

    team.kube.apply(gpu_node("lab", gpus=0), manager="kubelet")
    by_hand = {"metadata": {"labels": {"pool": "a"}}, "spec": {"taints": [taint("repair")]}}
    team.kube.patch("Node", "lab", by_hand, manager="kubectl-edit")
    team.start(node("ours"), team.settings())
    team.kube.patch("Node", "lab", {"spec": {"unschedulable": True}}, manager="kubectl")
    assert (team.sync().changes, seen()) == ((), ("7", "a", ["repair", "ours"], True))

    team.commit(node())
    team.sync()
    assert seen() == ("7", "a", ["repair"], True)

    team.commit(remove=["lab"])
    assert (team.sync().changes, seen()) == ((), ("7", "a", ["repair"], True))


def test_a_node_that_was_taken_out_of_the_cluster_is_not_made_again(team, gpu_crds):
    team.kube.apply(gpu_node("lab", gpus=0), manager="kubelet")
    team.start(manifest("v1", "Node", "lab", labels={"rack": "7"}))
    team.kube.delete("Node", "lab")

    assert team.sync().changes == ()
    assert [drift.deleted for drift in team.drifts()] == [True]


def test_a_misspelt_prune_mark_refuses_the_commit(team):
    push(team, "prune-misspelt/before")
    team.configure()

    assert (len(codes(team.sync())), team.status.revision) == (1, "")
    assert "false" in str(team.status.findings[0]) + team.status.findings[0].hint
