"""From a commit to the cluster: order, dry runs, pruning and adoption."""

import pytest

from gitopsd.model.findings import errors
from tests.reconcile.team import Team
from tests.support import config_map, deployment, manifest, secret
from tests.support.cluster import unique
from tests.support.manifests import open_crd

RBAC = "rbac.authorization.k8s.io/v1"


def codes(outcome):
    return [finding.code for finding in errors(outcome.findings)]


def done(outcome):
    return [(change.action, change.object.name) for change in outcome.changes]


def test_a_commit_creates_updates_and_deletes_as_its_plan_says(team):
    team.start(*(team.settings(name, mode="old") for name in ("kept", "changed", "gone")))
    team.commit(team.settings("changed", mode="🚀"), team.settings("new"), remove=["gone"])

    with team.writes() as writes:
        plan = team.plan()
    outcome = team.sync()

    assert writes == []
    assert done(plan) == [("update", "changed"), ("delete", "gone"), ("create", "new")]
    assert sorted(done(outcome)) == sorted(done(plan))
    assert (team.data("changed"), team.live("gone")) == ({"mode": "🚀"}, None)
    assert team.status.ready and team.plan().changes == ()


def test_a_commit_to_the_readme_costs_no_request_for_any_object(team):
    team.start(team.settings(mode="a"), secret("login", team.namespace, key="b"))
    commit = team.push({"README.md": "Hello"})

    with team.sandbox.requests() as requests:
        team.sync()

    assert [r for r in requests if r.name in ("settings", "login")] == []
    assert team.status.revision == commit
    assert commit[:7] not in str(team.live())


def test_one_commit_brings_a_namespace_a_crd_and_what_needs_them(team):
    space, group = unique("new"), f"{unique('g')}.example.com"
    priority = manifest("scheduling.k8s.io/v1", "PriorityClass", unique("high"), value=1)
    pod = manifest("v1", "Pod", "pod", space, spec=deployment("x")["spec"]["template"]["spec"])
    pod["spec"]["priorityClassName"] = priority["metadata"]["name"]
    widget = manifest(f"{group}/v1", "Widget", "widget", space, spec={"size": 1})

    team.start(
        widget, pod, priority, open_crd(group, "v1", "Widget"), manifest("v1", "Namespace", space)
    )

    assert team.kube.get(f"Widget.{group}", "widget", space)["spec"] == {"size": 1}
    assert team.kube.get("Pod", "pod", space)["spec"]["priority"] == 1
    assert team.status.ready
    team.kube.delete("Pod", "pod", space)


def test_one_commit_adds_a_field_to_a_crd_and_uses_it(team):
    group = f"{unique('g')}.example.com"

    def version(**spec):
        crd = open_crd(group, "v1", "Widget")
        inner = {"type": "object", "properties": {key: {"type": "integer"} for key in spec}}
        schema = {"type": "object", "properties": {"spec": inner}}
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema
        return crd, manifest(f"{group}/v1", "Widget", "widget", team.namespace, spec=spec)

    team.start(*version(size=1))
    team.commit(*version(size=1, weight=2))

    assert team.sync().outcome == "succeeded"
    assert team.live("widget", f"Widget.{group}")["spec"] == {"size": 1, "weight": 2}


def test_a_kind_that_is_not_served_is_waited_for_and_blocks_nothing(team):
    group = f"{unique('g')}.example.com"
    team.commit(team.settings(), manifest(f"{group}/v1", "Widget", "widget", team.namespace))
    team.configure()

    with team.running():
        assert "Widget" in team.status.condition("Ready").message and team.live()
        team.kube.install_crds([open_crd(group, "v1", "Widget")])
        team.until(lambda status: status.ready)

    assert team.live("widget", f"Widget.{group}")


BAD = {
    "schema/unknown-field": lambda space: deployment("bad", space, imagee="x"),
    "cluster/invalid": lambda space: deployment("bad", space, replicas=-1),
    "schema/wrong-type": lambda space: deployment("bad", space, replicas="two"),
    "cluster/no-namespace": lambda space: config_map("bad", "nowhere"),
}


@pytest.mark.parametrize("code", BAD)
def test_one_object_that_the_server_refuses_stops_the_whole_commit(team, code):
    first = team.start(team.settings(mode="old"), team.settings("gone"))
    team.commit(team.settings(mode="new"), BAD[code](team.namespace), remove=["gone"])

    with team.writes() as writes:
        outcome = team.sync()

    assert (outcome.outcome, codes(outcome), writes) == ("failed", [code], [])
    assert outcome.findings[0].file == "bad.yaml" and outcome.findings[0].line
    assert team.status.revision == first and not team.status.ready


def test_a_flaw_is_found_before_its_new_namespace_is_created(team):
    team.start(team.settings())
    space = unique("new")
    team.commit(manifest("v1", "Namespace", space), deployment("bad", space, replicas=-1))

    with team.writes() as writes:
        assert codes(team.sync()) == ["cluster/invalid"]
    assert writes == []


def test_drift_is_judged_against_the_applied_commit_while_the_tip_is_broken(team):
    first = team.start(team.settings(mode="old"))
    team.push({"settings.yaml": team.settings(mode="new"), "broken.yaml": "a: [b"})
    team.edit(mode="hand")

    [field] = team.drifts()[0].fields
    team.sync()

    assert (field.want, field.commit) == ("old", first)
    assert team.data() == {"mode": "old"}


def rename_folder(repo):
    repo.git("mv", "prod", "production")


def rename_files(repo):
    for name in "abc":
        repo.git("mv", f"prod/{name}.yaml", f"prod/{name}.yaml.bak")


def break_a_file(repo):
    repo.write({"prod/b.yaml": "kind: [ConfigMap"})


def point_to_lfs(repo):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"
    repo.write({"prod/b.yaml": pointer})


def encrypt(repo):
    sops = {"mac": "ENC[AES256_GCM,data:AA==,type:str]", "version": "3.9.0"}
    repo.write({"prod/b.yaml": config_map("b", key="ENC[AES256_GCM,data:AA==]") | {"sops": sops}})


def become_a_submodule(repo):
    repo.git("rm", "-r", "prod")
    repo.git("clone", ".", "prod")


@pytest.mark.parametrize(
    ("accident", "cause"),
    [
        (rename_folder, "prod"),
        (rename_files, "no manifest"),
        (break_a_file, "prod/b.yaml:"),
        (point_to_lfs, "LFS"),
        (encrypt, "SOPS"),
        (become_a_submodule, "submodule"),
    ],
)
def test_an_accident_in_the_repository_writes_nothing_and_is_named(team, accident, cause):
    team.repo.write({f"prod/{name}.yaml": team.settings(name) for name in "abc"})
    team.start(source={"path": "prod"})
    accident(team.repo)
    team.push()

    with team.writes() as writes:
        outcome = team.sync()

    assert (outcome.outcome, writes) == ("failed", [])
    assert cause in outcome.message and cause in team.status.condition("Ready").message


def test_what_is_marked_to_stay_or_is_no_longer_ours_is_not_pruned(team):
    kept = team.settings("kept")
    kept["metadata"]["annotations"] = {"gitopsd.io/prune": "false"}
    team.start(kept, team.settings("remade"), team.settings())
    team.kube.delete("ConfigMap", "remade", team.namespace)
    team.kube.create(team.settings("remade"))
    copied = team.settings("copied")
    copied["metadata"]["labels"] = team.live()["metadata"]["labels"]
    team.kube.create(copied)
    team.commit(remove=["kept", "remade"])

    with team.writes() as writes:
        team.sync()

    assert writes == [] and team.status.objects == 1


def test_a_new_api_version_keeps_the_object(team):
    target = {"kind": "Deployment", "name": "app", "apiVersion": "apps/v1"}
    spec = {"scaleTargetRef": target, "maxReplicas": 3}
    kind = "HorizontalPodAutoscaler"
    team.start(manifest("autoscaling/v1", kind, "app", team.namespace, spec=spec))
    uid = team.live("app", kind)["metadata"]["uid"]
    team.commit(manifest("autoscaling/v2", kind, "app", team.namespace, spec=spec))

    assert team.sync().outcome == "succeeded"

    assert team.live("app", kind)["metadata"]["uid"] == uid
    assert team.drifts() == [] and team.plan().changes == ()


def test_a_namespace_on_a_cluster_scoped_object_is_dropped(team):
    role = manifest(RBAC, "ClusterRole", team.namespace, "anywhere", rules=[])
    team.start(role)

    assert team.plan().changes == () and team.drifts() == []


def test_a_key_dropped_from_string_data_goes(team):
    def login(**data):
        return manifest("v1", "Secret", "login", team.namespace, stringData=data)

    team.start(login(user="a", password="b"))
    team.commit(login(user="a"))
    team.sync()

    assert list(team.live("login", "Secret")["data"]) == ["user"]


def test_a_deployment_can_move_to_the_recreate_strategy(team):
    app = deployment("app", team.namespace)
    team.start(app)
    app["spec"]["strategy"] = {"type": "Recreate"}
    team.commit(app)

    assert done(team.sync()) == [("update", "app")]
    assert team.live("app", "Deployment")["spec"]["strategy"] == {"type": "Recreate"}


def test_an_unmarked_object_is_adopted_in_place_and_later_loses_dropped_fields(team, kubectl):
    kubectl("apply", "-f", "-", input=team.settings(a="1", b="2"))
    uid = team.live()["metadata"]["uid"]
    team.start(team.settings(a="1", b="2"))
    team.commit(team.settings(a="1"))

    team.sync()

    assert (team.live()["metadata"]["uid"], team.data()) == (uid, {"a": "1"})


@pytest.mark.parametrize(
    ("where", "mark", "tool"),
    [
        ("annotations", "meta.helm.sh/release-name", "Helm"),
        ("labels", "kustomize.toolkit.fluxcd.io/name", "Flux"),
        ("annotations", "argocd.argoproj.io/tracking-id", "Argo CD"),
    ],
)
def test_another_tools_object_is_refused_until_it_is_adopted(team, where, mark, tool):
    theirs, ours = team.settings(mode="theirs"), team.settings(mode="ours")
    theirs["metadata"][where] = {mark: "infra"}
    team.kube.apply(theirs, manager="helm")
    team.commit(ours)
    team.configure()

    refused = team.sync()
    assert codes(refused) == ["sync/not-adopted"] and tool in refused.message
    assert team.data() == {"mode": "theirs"}

    ours["metadata"]["annotations"] = {"gitopsd.io/adopt": "true"}
    team.commit(ours)
    [change] = team.sync().changes
    assert tool in change.notes[0] and team.data() == {"mode": "ours"}
    policy = team.live()["metadata"]["annotations"].get("helm.sh/resource-policy")
    assert policy == ("keep" if tool == "Helm" else None)
    assert team.drifts() == []


def test_an_object_moves_between_syncs_only_once_the_first_lets_go(team):
    shared = team.settings(mode="a")
    shared["metadata"]["annotations"] = {"gitopsd.io/adopt": "true", "gitopsd.io/prune": "false"}
    team.repo.write({"a/s.yaml": shared, "a/x.yaml": team.settings("x"), "b/s.yaml": shared})
    team.start(source={"path": "a"})
    other = Team(team.api, team.sandbox, team.namespace, team.repo, "other")
    other.configure(source={"path": "b"})
    assert codes(other.sync()) == ["sync/owned-elsewhere"]

    team.push({"a/s.yaml": None})
    team.sync()

    assert other.sync().outcome == "succeeded"
    assert team.live()["metadata"]["labels"]["gitopsd.io/sync"] == "other"


def test_a_sync_made_again_finds_its_objects_and_prunes_nothing(team):
    team.start(team.settings(), team.settings("old"))
    team.kube.delete("Sync", "prod", team.namespace)
    team.commit(remove=["old"])

    with team.writes() as writes:
        team.start()

    assert writes == [] and team.status.objects == 1


def test_a_force_push_is_followed_and_history_copes(team, tmp_path, monkeypatch):
    first = team.start(team.settings(mode="a"))
    team.repo.git("checkout", "--orphan", "fresh")
    second = team.commit(team.settings(mode="b"))
    team.repo.git("branch", "-M", "main")
    team.repo.git("reflog", "expire", "--expire=now", "--all")
    team.repo.git("gc", "--prune=now")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another-machine"))
    team.edit(mode="hand")

    [drift] = team.drifts()
    assert drift.fields == () and "cannot be read" in drift.note
    assert team.sync().outcome == "succeeded" and team.data() == {"mode": "b"}
    refused = team.ask("rollback", commit=first, reason="try")

    assert codes(refused) == ["source/commit-gone"] and team.status.pin is None
    assert [op.status.revision for op in team.history()][:2] == [first, second]
