"""Each way to edit a live object: what is reported, and what is healed."""

import copy
import os
import sys

import pytest

from tests.support import deployment, manifest, secret

ENV = [{"name": "MODE", "value": "safe"}, {"name": "LEVEL", "value": "1"}]
CONTAINER = "spec.template.spec.containers[0]"


@pytest.fixture
def app(team):
    body = deployment("app", team.namespace, replicas=2, env=ENV)
    team.start(body)
    return copy.deepcopy(body)


def container(body):
    return body["spec"]["template"]["spec"]["containers"][0]


def fields(team):
    [drift] = team.drifts()
    return [(field.path, field.want, field.live, field.manager) for field in drift.fields]


def assert_healed(team, spec):
    assert team.sync().outcome == "succeeded"
    assert team.live("app", "Deployment")["spec"] == spec
    assert team.drifts() == []
    assert [episode.state for episode in team.episodes()] == ["healed"]


def assert_left_alone(team):
    assert team.drifts() == []
    with team.writes() as writes:
        team.sync()
    assert (writes, team.episodes()) == ([], [])


@pytest.fixture
def by(team, kubectl, app, tmp_path):
    """Makes `change(body)` with one of kubectl's ways to write. Returns the spec from before."""

    def make(way, change):
        before = team.live("app", "Deployment")
        after = copy.deepcopy(app if "apply" in way else before)
        change(after)
        if way == "edit":
            editor = tmp_path / "editor.py"
            editor.write_text(f"import json, sys; json.dump({after!r}, open(sys.argv[1], 'w'))")
            environment = os.environ | {"KUBE_EDITOR": f"{sys.executable} {editor}"}
            kubectl("edit", "deployment/app", "-o", "json", env=environment)
        elif way == "patch":
            patch = {"spec": after["spec"]}
            kubectl(
                "patch", "deployment/app", "--type=merge", "--patch-file=/dev/stdin", input=patch
            )
        else:
            kubectl(*way.split(), "-f", "-", input=after)
        return before["spec"]

    return make


WAYS = {
    "edit": "kubectl-edit",
    "patch": "kubectl-patch",
    "replace": "kubectl-replace",
    "apply": "kubectl-client-side-apply",
    "apply --server-side --force-conflicts": "kubectl",
}


@pytest.mark.parametrize(("way", "manager"), WAYS.items())
def test_a_changed_field_is_reported_and_healed(team, by, way, manager):
    spec = by(way, lambda body: container(body).update(image="other:2"))

    assert fields(team) == [
        (f"{CONTAINER}.image", "registry.example.com/app:1", "other:2", manager)
    ]
    [field] = team.drifts()[0].fields
    assert field.time and field.commit == team.status.revision
    assert "image:" in (team.repo.path / field.file).read_text().splitlines()[field.line - 1]
    assert_healed(team, spec)


def test_a_field_that_kubectl_came_to_co_own_still_goes_when_git_drops_it(team, by, app):
    by("apply --server-side --force-conflicts", lambda body: body["spec"].update(replicas=3))
    team.sync()
    container(app)["env"].pop()
    team.commit(app)

    team.sync()

    assert container(team.live("app", "Deployment"))["env"] == ENV[:1]
    assert team.drifts() == []


@pytest.mark.parametrize(("way", "manager"), WAYS.items())
def test_an_added_field_and_list_item_are_reported_and_removed(team, by, way, manager):
    def add(body):
        body["spec"]["template"]["spec"]["hostNetwork"] = True
        container(body)["env"].append({"name": "DEBUG", "value": "1"})

    spec = by(way, add)

    assert fields(team) == [
        (f"{CONTAINER}.env[2]", None, {"name": "DEBUG", "value": "1"}, manager),
        ("spec.template.spec.hostNetwork", None, True, manager),
    ]
    assert_healed(team, spec)


@pytest.mark.parametrize("way", ["edit", "patch", "replace"])
def test_a_removed_field_is_reported_with_no_author_and_restored(team, by, way):
    spec = by(way, lambda body: container(body)["env"].pop())

    assert fields(team) == [(f"{CONTAINER}.env[1]", ENV[1], None, "unknown")]
    assert_healed(team, spec)


@pytest.mark.parametrize("way", ["apply", "apply --server-side --force-conflicts"])
def test_a_field_omitted_from_an_apply_stays_and_is_no_drift(team, by, way):
    spec = by(way, lambda body: container(body).pop("env"))

    assert team.live("app", "Deployment")["spec"] == spec
    assert_left_alone(team)


def test_a_reordered_list_is_reported_and_put_back(team, by):
    spec = by("patch", lambda body: container(body)["env"].reverse())

    assert fields(team) == [(f"{CONTAINER}.env", ["MODE", "LEVEL"], ["LEVEL", "MODE"], "unknown")]
    assert_healed(team, spec)


def test_scaling_is_drift_where_git_sets_replicas(team, app, kubectl):
    spec = team.live("app", "Deployment")["spec"]
    kubectl("scale", "deployment/app", "--replicas=5")

    assert fields(team) == [("spec.replicas", 2, 5, "kubectl")]
    assert_healed(team, spec)


def test_scaling_is_no_drift_where_git_leaves_replicas_out(team, kubectl):
    team.start(deployment("app", team.namespace, replicas=None))
    kubectl("scale", "deployment/app", "--replicas=5")

    assert_left_alone(team)


def test_a_rollout_restart_is_no_drift(team, app, kubectl):
    kubectl("rollout", "restart", "deployment/app")

    assert_left_alone(team)


def test_a_value_swapped_for_a_reference_is_reported_and_healed(team, by):
    source = {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}

    def swap(body):
        container(body)["env"][0] = {"name": "MODE", "valueFrom": source}

    spec = by("patch", swap)

    assert fields(team) == [
        (f"{CONTAINER}.env[0].value", "safe", None, "unknown"),
        (f"{CONTAINER}.env[0].valueFrom.fieldRef.apiVersion", None, "v1", "kubectl-patch"),
        (
            f"{CONTAINER}.env[0].valueFrom.fieldRef.fieldPath",
            None,
            "metadata.name",
            "kubectl-patch",
        ),
    ]
    assert_healed(team, spec)


def test_a_changed_default_is_reported_and_comes_back(team, by):
    spec = by("patch", lambda body: body["spec"].update(revisionHistoryLimit=1))

    assert fields(team) == [("spec.revisionHistoryLimit", 10, 1, "kubectl-patch")]
    assert_healed(team, spec)


def test_a_deleted_object_is_reported_and_created_again(team, app, kubectl):
    spec = team.live("app", "Deployment")["spec"]
    kubectl("delete", "deployment/app")

    assert [drift.deleted for drift in team.drifts()] == [True]
    assert_healed(team, spec)


def test_a_stripped_label_is_no_deletion(team, app, kubectl):
    before = team.live("app", "Deployment")
    kubectl("label", "deployment/app", "gitopsd.io/sync-")

    assert fields(team) == [('metadata.labels["gitopsd.io/sync"]', "prod", None, "unknown")]
    assert_healed(team, before["spec"])
    assert team.live("app", "Deployment")["metadata"]["uid"] == before["metadata"]["uid"]


def test_wiped_managed_fields_hide_no_later_change_of_git(team, app):
    team.kube.patch("Deployment", "app", {"metadata": {"managedFields": [{}]}}, team.namespace)
    container(app)["env"].pop()
    team.commit(app)

    team.sync()

    assert container(team.live("app", "Deployment"))["env"] == ENV[:1]


def test_quantities_and_empty_values_are_no_drift_but_text_is(team):
    resources = {"limits": {"cpu": "1000m", "memory": "1024Mi"}}
    app = deployment("app", team.namespace, resources=resources, env=[], securityContext={})
    team.start(app, team.settings(cpu="1000m"))
    assert_left_alone(team)

    team.edit(cpu="1")

    assert fields(team) == [("data.cpu", "1000m", "1", "kubectl-edit")]


def test_what_a_controller_injects_is_neither_drift_nor_undone(team):
    hook = {
        "name": "check.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"name": "check", "namespace": team.namespace}},
    }
    kind = "ValidatingWebhookConfiguration"
    team.start(manifest("admissionregistration.k8s.io/v1", kind, team.namespace, webhooks=[hook]))
    patch = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Y2E="}]
    team.kube.patch(kind, team.namespace, patch, manager="cainjector")

    assert_left_alone(team)


def test_an_ignored_path_is_left_to_others_also_when_the_object_changes(team, kubectl):
    rule = {"kind": "Deployment", "name": "app", "paths": ["spec.replicas"]}
    cluster = manifest("gitopsd.io/v1alpha1", "Cluster", "cluster", spec={"ignore": [rule]})
    team.start(cluster, deployment("app", team.namespace, replicas=2))
    kubectl("scale", "deployment/app", "--replicas=5")
    assert_left_alone(team)

    team.commit(deployment("app", team.namespace, replicas=2, image="other:2"))
    team.sync()

    live = team.live("app", "Deployment")
    assert (live["spec"]["replicas"], container(live)["image"]) == (5, "other:2")


def test_a_secrets_values_reach_no_report_and_no_record(team, kubectl):
    team.start(secret("login", team.namespace, password="first-hunter2"))
    kubectl("apply", "-f", "-", input=secret("login", team.namespace, password="hand-hunter2"))
    team.commit(secret("login", team.namespace, password="next-hunter2"))
    said = [team.drifts(), team.plan(), team.sync()]
    broken = manifest("v1", "Secret", "login", team.namespace, stringData={"password": ["hunter2"]})
    team.commit(broken)
    said += [team.plan(), team.sync(), team.heard.runs]
    said += [
        team.kube.list(kind, team.namespace) for kind in ("Sync", "Operation", "Drift", "Event")
    ]

    assert said[0][0].fields[0].path == "data.password"
    encoded = [secret("x", v=f"{one}-hunter2")["data"]["v"] for one in ("first", "hand", "next")]
    assert [value for value in ("hunter2", *encoded) if value in repr(said)] == []
