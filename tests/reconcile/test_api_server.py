"""Reading never writes, healing does no harm, and what kubectl would accept is applied."""

import pytest

from gitopsd.reconcile.compare.dry_run import DryRunner
from tests.reconcile.test_deletions import codes, push, start
from tests.support import deployment, inputs, manifest
from tests.support.cluster import unique
from tests.support.manifests import open_crd


def test_no_dry_run_goes_to_cozystacks_applications(team):
    team.kube.install_crds(inputs.documents("cozystack-dry-run-writes/crd.yaml"))
    with team.sandbox.requests() as requests:
        start(team, "cozystack-dry-run-writes/before")
        team.kube.patch("VMDisk", "a", {"spec": {"storage": "3Gi"}}, team.namespace)
        push(team, "cozystack-dry-run-writes/after")
        with team.writes() as writes:
            plan, [drift] = team.plan(), team.drifts()
        team.sync()

    assert writes == [r for r in requests if r.dry_run and r.resource == "vmdisks"] == []
    assert {change.action for change in plan.changes} == {"create", "update", "delete"}
    assert all("Not validated" in change.notes[0] for change in plan.changes)
    assert drift.fields[0].live == "3Gi"
    disks = team.kube.list("VMDisk", team.namespace)
    assert [disk["spec"]["storage"] for disk in disks] == ["9Gi", "1Gi"]


def test_only_built_in_groups_and_crds_get_dry_runs(team):
    crd, aggregated = (f"{unique('g')}.example.com" for _ in range(2))
    team.kube.install_crds([open_crd(crd, "v1", "Gadget")])
    spec = {"group": aggregated, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec["service"] = {"namespace": team.namespace, "name": "api"}
    name = f"v1.{aggregated}"
    team.kube.apply(manifest("apiregistration.k8s.io/v1", "APIService", name, spec=spec))
    try:
        groups = ("apps", crd, aggregated, "unknown.example.com")
        tried = [DryRunner(team.api).tries(manifest(f"{g}/v1", "Gadget", "a")) for g in groups]
    finally:
        team.kube.delete("APIService", name)

    assert tried == [True, True, False, False]


def test_a_job_that_its_ttl_removed_runs_again_only_when_git_changes_it(team):
    start(team, "finished-job-reruns/intent")
    team.kube.delete("Job", "burn-in", team.namespace)

    assert (team.sync().changes, team.drifts(), team.status.health) == ((), [], "healthy")

    text = (team.repo.path / "job.yaml").read_text()
    team.push({"job.yaml": text.replace("burn-in:1", "burn-in:2")})
    assert [change.action for change in team.sync().changes] == ["create"]


def test_an_injected_ca_stays_where_git_leaves_it_empty(team):
    kind = "MutatingWebhookConfiguration"
    start(team, "empty-ca-bundle-wipes-ca/intent")
    try:
        [patch] = inputs.documents("empty-ca-bundle-wipes-ca/inject.json")
        team.kube.patch(kind, "injector", patch, manager="cainjector")

        assert team.sync().changes == ()
        assert team.kube.get(kind, "injector")["webhooks"][0]["clientConfig"]["caBundle"]
    finally:
        team.kube.delete(kind, "injector")


@pytest.mark.parametrize(
    ("before", "after"), [("0", "0"), ("0", "1"), ("name=app", "name=app"), ("*", "*")]
)
def test_an_ignored_image_stays_with_its_container(team, before, after):
    def commit(side, item):
        swaps = {"namespace: default": f"namespace: {team.namespace}", "[0]": f"[{item}]"}
        inputs.commit(team.repo, f"ignore-index-swaps-images/{side}", swaps)

    commit("before", before)
    team.configure()
    team.sync()
    path = "/spec/template/spec/containers/0/image"
    patch = [{"op": "replace", "path": path, "value": "app:2"}]
    team.kube.patch("Deployment", "model", patch, team.namespace, manager="kubectl-set")
    commit("after", after)

    refused = after == "0"
    assert codes(team.sync()) == ["sync/ignore-moved"] * refused
    containers = team.live("model", "Deployment")["spec"]["template"]["spec"]["containers"]
    assert [each["image"] for each in containers] == ["proxy:1"] * (not refused) + ["app:2"]
    assert team.drifts() == []


def test_a_dead_webhook_that_the_commit_deletes_goes_first(team):
    selector = (
        f"namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {team.namespace}}}}}"
    )
    swaps = {"namespace: default": f"namespace: {team.namespace}"}
    swaps["  sideEffects:"] = f"  {selector}\n  sideEffects:"
    inputs.commit(team.repo, "dead-webhook-deadlock/before", swaps)
    team.configure()
    team.sync()
    [wanted] = inputs.documents("dead-webhook-deadlock/after", swaps)
    team.commit(wanted)
    team.until(lambda _: any("of its own" in each.hint for each in team.plan().findings))
    push(team, "dead-webhook-deadlock/after")

    assert team.sync().outcome == "succeeded"
    assert team.data(wanted["metadata"]["name"]) == wanted["data"]


def test_a_renamed_service_is_told_what_holds_its_port(team):
    def service(name):
        spec = {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30917}]}
        return manifest("v1", "Service", name, team.namespace, spec=spec)

    team.start(service("old"))
    team.commit(service("new"), remove=["old"])
    try:
        [finding] = team.sync().findings
    finally:
        team.kube.delete("Service", "old", team.namespace)

    assert f"Service/{team.namespace}/old is in its way" in finding.hint


def test_an_object_moves_to_a_version_that_has_more_fields(team):
    team.kube.install_crds(inputs.documents("newer-api-version-blocks/crd.yaml"))
    start(team, "newer-api-version-blocks/before")
    push(team, "newer-api-version-blocks/after")
    assert team.sync().outcome == "succeeded"
    text = (team.repo.path / "door.yaml").read_text()

    team.push({"door.yaml": text.replace("port: http", "prot: https")})
    assert codes(team.sync()) == ["schema/unknown-field"]

    team.push({"door.yaml": text.replace("port: http", "port: https")})
    assert team.sync().outcome == "succeeded"
    assert team.live("front", "Door")["spec"] == {"port": "https", "access": "deny"}
    assert team.drifts() == []


def test_a_wait_for_a_version_names_the_one_that_is_served(team):
    start(team, "unserved-version-waits-for-ever/intent")

    assert "but of resource.k8s.io/v1:" in team.status.waits[0].reason


def test_what_etcd_would_not_store_is_refused_before_any_write(team):
    team.start(team.settings(mode="safe"))
    team.commit(team.settings(mode="fast"), deployment("web", team.namespace, args=["x" * 1700000]))

    assert codes(team.sync()) == ["cluster/too-large"]
    assert team.data() == {"mode": "safe"}
