"""Kinds that the API server treats in a way of its own."""

import pytest
import yaml

from tests.support import eventually, manifest
from tests.support.cluster import unique
from tests.support.manifests import open_crd

POD = """{metadata: {labels: {app: x}, creationTimestamp: null}, spec: {%s containers: [
  {name: main, image: "app:1", resources: {limits: {cpu: 0.5, memory: 1024Mi}},
   ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}]}}"""
JOB = "{template: " + POD % "restartPolicy: Never," + "}"
WORKLOAD = "selector: {matchLabels: {app: x}}, template: " + POD % ""
KINDS = {
    "v1 Service": "spec: {type: NodePort, ports: [{port: 80}], selector: {app: x}}",
    "v1 ServiceAccount": "imagePullSecrets: [{name: pull}]",
    "v1 ResourceQuota": "spec: {hard: {requests.nvidia.com/gpu: 8, memory: 0.5Gi}}",
    "v1 LimitRange": "spec: {limits: [{type: Container, max: {cpu: 2000m}}]}",
    "v1 Pod": "spec: {containers: [{name: main, image: 'app:1'}]}",
    "batch/v1 Job": f"spec: {JOB}",
    "batch/v1 CronJob": f"spec: {{schedule: '@daily', jobTemplate: {{spec: {JOB}}}}}",
    "apps/v1 DaemonSet": f"spec: {{{WORKLOAD}}}",
    "apps/v1 StatefulSet": f"""spec: {{{WORKLOAD}, volumeClaimTemplates: [{{metadata: {{name: d}},
      spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}}}]}}""",
    "policy/v1 PodDisruptionBudget": "spec: {maxUnavailable: 10%, selector: {}}",
    "networking.k8s.io/v1 NetworkPolicy": "spec: {podSelector: {}, ingress: [], egress: [{}]}",
    "rbac.authorization.k8s.io/v1 RoleBinding": """
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
      subjects: [{kind: Group, name: developers}]""",
}


def test_built_in_kinds_show_no_false_drift_and_take_a_change(team):
    bodies = [
        manifest(*key.split(), key.split()[1].lower(), team.namespace, **yaml.safe_load(fields))
        for key, fields in KINDS.items()
    ]
    team.start(*bodies)
    team.kube.delete("Inventory", "prod", team.namespace)  # No digest vouches for anything now.

    with team.writes() as writes:
        assert team.sync().outcome == "succeeded"
    assert (writes, team.drifts()) == ([], [])

    for body in bodies:
        body["metadata"]["labels"] = {"team": "a"}
    team.commit(*bodies)
    changed = [[field.path for field in change.fields] for change in team.sync().changes]
    assert changed == [["metadata.labels.team"]] * len(KINDS)


def test_rules_that_aggregation_fills_in_are_no_drift(team):
    name, selectors = unique("role"), [{"matchLabels": {"aggregate": "true"}}]
    aggregated = {"aggregationRule": {"clusterRoleSelectors": selectors}, "rules": []}
    team.start(manifest("rbac.authorization.k8s.io/v1", "ClusterRole", name, **aggregated))
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]

    team.kube.patch("ClusterRole", name, {"rules": rules}, manager="clusterrole-aggregation")

    assert team.drifts() == []


def test_a_job_whose_template_changes_is_replaced_on_approval(team):
    job = manifest("batch/v1", "Job", "migrate", team.namespace, spec=yaml.safe_load(JOB))
    team.start(job)
    job["spec"]["template"]["spec"]["containers"][0]["image"] = "app:2"
    team.commit(job)

    [hold] = team.sync().holds

    assert [field.after for field in hold.changes[0].fields] == ["app:2"]
    assert team.approve().outcome == "succeeded"
    assert team.live("migrate", "Job")["spec"]["template"]["spec"]["containers"][0]["image"] == (
        "app:2"
    )


def test_a_crd_deleted_by_hand_comes_back_with_its_objects(team):
    group = f"{unique('g')}.example.com"
    crd = open_crd(group, "v1", "Widget")
    team.start(crd, manifest(f"{group}/v1", "Widget", "widget", team.namespace, spec={"size": 1}))
    uid = team.live("widget", f"Widget.{group}")["metadata"]["uid"]

    def is_back():
        widget = team.live("widget", f"Widget.{group}")
        return widget and widget["metadata"]["uid"] != uid

    with team.running():
        team.kube.delete("CustomResourceDefinition", crd["metadata"]["name"])

        eventually(is_back, "the Widget is created again", 60)
        team.until(lambda status: status.ready)


def test_a_namespace_deleted_by_hand_is_reported_and_then_restored_with_its_objects(team):
    space = unique("space")
    team.start(manifest("v1", "Namespace", space), manifest("v1", "ConfigMap", "inner", space))
    team.kube.delete("Namespace", space)
    team.kube.delete("ConfigMap", "inner", space)

    team.sync()
    assert [drift.deleted for drift in team.drifts()] == [True, True]

    # No namespace controller runs here.
    ending = team.kube.get("Namespace", space) | {"spec": {"finalizers": []}}
    team.kube.request("PUT", f"/api/v1/namespaces/{space}/finalize", ending)
    assert team.sync().outcome == "succeeded"
    assert team.kube.get("ConfigMap", "inner", space)
    assert team.drifts() == []


@pytest.mark.parametrize("policy", ["heal", "apply"])
def test_a_sync_can_be_kept_in_its_own_repository(team, policy):
    spec = {"source": {"url": team.repo.url}, "policy": policy}
    own = manifest("gitopsd.io/v1alpha1", "Sync", "prod", team.namespace, spec=spec)
    team.start(own, team.settings(mode="safe"))

    with team.running():
        spec["interval"] = "5m"
        commit = team.commit(own, team.settings(mode="fast"))
        team.until(lambda status: status.revision == commit and status.health == "healthy")

    assert (team.resource.spec.interval, team.data()) == ("5m", {"mode": "fast"})
    assert team.episodes() == []


def test_text_arrives_as_git_has_it_whatever_yaml_makes_of_its_characters(team):
    odd = "🙂\x7f\x85\x9f\xa0\u2028\u2029\ufeff\uffff\t\x1b/\\"
    data = {f"key-{index}": f"a {character} b" for index, character in enumerate(odd)}

    team.start(team.settings(**data))

    assert (team.data(), team.drifts()) == (data, [])
