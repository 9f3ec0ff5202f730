"""What `kubectl apply -k config/` installs, on a control plane that has nothing else."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import urllib3

import gitopsd
from gitopsd.sandbox.control_plane import Sandbox
from gitopsd.sandbox.process import Process, free_port
from gitopsd.sandbox.repository import ScratchRepository
from tests.support import KubeError, config_map, eventually, manifest
from tests.support.cluster import Kubectl, allowed, bind, service_account_user, unique

CONFIG = Path(__file__).parents[2] / "config"
NAMESPACE = "gitopsd"

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def installed():
    with Sandbox(users=["on-call", "viewer"]) as sandbox:
        kubectl = Kubectl(sandbox, namespace="")
        sandbox.warnings = kubectl("apply", "-k", CONFIG).stderr
        kubectl("wait", "--for=condition=Established", "crd", "--all", "--timeout=120s")
        for role in ("on-call", "viewer"):
            bind(sandbox.kube, role, "ClusterRole", f"gitopsd-{role}")
        yield sandbox


@pytest.fixture(scope="module")
def pod_spec(installed):
    return installed.kube.get("Deployment", "gitopsd", NAMESPACE)["spec"]["template"]["spec"]


@pytest.fixture(scope="module")
def controller(installed, pod_spec):
    """The Deployment's own command line, with its ServiceAccount's token. Gives its address."""
    account = service_account_user(installed, pod_spec["serviceAccountName"], NAMESPACE)
    address = f"127.0.0.1:{free_port()}"
    arguments = [
        argument.replace(":8080", address).replace("$(POD_NAMESPACE)", NAMESPACE)
        for argument in pod_spec["containers"][0]["args"]
    ]
    env = {"KUBECONFIG": str(account.kubeconfig), "XDG_CACHE_HOME": str(installed.folder)}
    command = [sys.executable, "-m", "gitopsd", *arguments]
    with Process(command, installed.folder / "controller.log", os.environ | env) as process:
        eventually(lambda: probe(address, "/readyz") or not process.running, "the controller")
        assert process.running, process.output()
        yield address


def probe(address, path):
    """As a kubelet does, which calls the pod by its IP address."""
    try:
        answer = urllib3.request(
            "GET", f"http://{address}{path}", headers={"Host": "10.0.0.7:8080"}
        )
    except urllib3.exceptions.HTTPError:
        return False
    return answer.status == 200


class Synced:
    """A Sync of one ConfigMap, which the controller follows and on-call acts on."""

    def __init__(self, sandbox, folder):
        self.sandbox, self.name = sandbox, unique("app")
        self.on_call = sandbox.client(sandbox.tokens["on-call"])
        self.repo = ScratchRepository(folder)
        self.first = self.commit("first")
        spec = {"source": {"url": self.repo.url, "ref": "main"}, "interval": "1s"}
        body = manifest("gitopsd.io/v1alpha1", "Sync", self.name, NAMESPACE, spec=spec)
        self.uid = sandbox.kube.create(body)["metadata"]["uid"]
        self.wait_for(self.first)

    def commit(self, mode):
        return self.repo.commit({"app.yaml": config_map(self.name, "default", mode=mode)})

    def status(self):
        return self.sandbox.kube.get("Sync", self.name, NAMESPACE).get("status", {})

    def wait_for(self, commit):
        eventually(lambda: self.status().get("revision") == commit, "the commit to be applied")

    def mode(self):
        return self.sandbox.kube.get("ConfigMap", self.name, "default")["data"]["mode"]

    def operation(self, action, by="on-call", **spec):
        spec |= {"sync": self.name, "syncUid": self.uid, "action": action, "by": by}
        spec["reason"] = "paged"
        return manifest("gitopsd.io/v1alpha1", "Operation", unique("op"), NAMESPACE, spec=spec)

    def outcome(self, body):
        """Creates the Operation as on-call, and waits for its end."""
        name = self.on_call.create(body)["metadata"]["name"]

        def finished():
            status = self.on_call.get("Operation", name, NAMESPACE).get("status", {})
            return status.get("outcome", "pending") not in ("pending", "running") and status

        return eventually(finished, "the Operation to end")["outcome"]

    def cli(self, user, *arguments):
        kubeconfig = self.sandbox.write_kubeconfig(self.sandbox.tokens[user])
        command = [sys.executable, "-m", "gitopsd", *arguments, f"--kubeconfig={kubeconfig}"]
        env = os.environ | {"XDG_CACHE_HOME": str(self.sandbox.folder / user)}
        return subprocess.run([*command, "-o", "json"], env=env, capture_output=True, text=True)


@pytest.fixture
def synced(installed, controller, tmp_path):
    return Synced(installed, tmp_path)


def test_the_generated_manifests_are_current():
    for name, text in runpy.run_path(CONFIG / "generate.py")["generated"]().items():
        assert (CONFIG / name).read_text(encoding="utf-8") == text, "run `make config`"


def test_two_replicas_of_this_version_stand_behind_a_service_and_a_budget(installed, pod_spec):
    deployment, service, budget = (
        installed.kube.get(kind, "gitopsd", NAMESPACE)["spec"]
        for kind in ("Deployment", "Service", "PodDisruptionBudget")
    )
    labels = deployment["template"]["metadata"]["labels"]

    assert deployment["replicas"] == 2
    assert service["selector"] == budget["selector"]["matchLabels"] == labels
    assert pod_spec["containers"][0]["image"] == f"gitopsd:{gitopsd.__version__}"


def test_the_pods_pass_the_restricted_level_that_their_namespace_enforces(installed, pod_spec):
    pod = manifest("v1", "Pod", "replica", NAMESPACE, spec=pod_spec)
    assert installed.kube.create(pod, dry_run=True)["metadata"]["name"] == "replica"
    assert installed.warnings == ""

    with pytest.raises(KubeError, match=r"violates PodSecurity.*restricted"):
        installed.kube.create(pod | {"spec": pod_spec | {"securityContext": {}}}, dry_run=True)


def test_the_controller_answers_each_probe_of_its_pod(controller, pod_spec):
    [container] = pod_spec["containers"]
    for name in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert probe(controller, container[name]["httpGet"]["path"]), name


def test_on_call_rolls_back_and_resumes_through_the_controller(synced):
    second = synced.commit("second")
    synced.wait_for(second)

    arguments = "--to", synced.first, "--reason", "paged", "--yes"
    done = synced.cli("on-call", "rollback", synced.name, *arguments)

    assert done.returncode == 0, done.stdout + done.stderr
    assert synced.mode() == "first"
    assert synced.status()["pin"]["by"] == "on-call"
    assert synced.outcome(synced.operation("resume")) == "succeeded"
    eventually(lambda: synced.mode() == "second")


def test_on_call_cannot_have_a_commit_applied_that_the_tracked_ref_never_held(synced):
    synced.repo.git("switch", "--create", "unreviewed")
    synced.repo.write({"other/app.yaml": config_map(unique("other"), "default")})
    foreign = synced.commit("unreviewed")
    # Another Sync of the same repository applies the commit.
    source = {"url": synced.repo.url, "ref": "unreviewed", "path": "other"}
    other = manifest("gitopsd.io/v1alpha1", "Sync", unique("other"), NAMESPACE)
    kube = synced.sandbox.kube
    kube.create(other | {"spec": {"source": source}})

    def other_sync():
        return kube.get("Sync", other["metadata"]["name"], NAMESPACE)

    eventually(lambda: other_sync().get("status", {}).get("revision") == foreign)

    # These refs pass for the tracked one, and for a commit that was applied.
    synced.repo.git("tag", "main")
    synced.repo.git("branch", synced.first)

    # Neither a record that claims an earlier sync, nor a status sent along, vouches for it.
    record = synced.operation("sync", commit=foreign, automatic=True)
    synced.on_call.create(record | {"status": {"outcome": "succeeded", "revision": foreign}})
    refs = ("unreviewed", "refs/heads/unreviewed", "HEAD", f"{synced.first}..unreviewed", "")
    for target in (foreign, foreign[:10], foreign.upper(), *refs):
        assert synced.outcome(synced.operation("rollback", commit=target)) == "failed"
    claimed = {"status": {"outcome": "running", "revision": foreign}}
    assert synced.outcome(synced.operation("rollback", commit=foreign) | claimed) == "failed"
    borrowed = synced.operation("rollback", commit=foreign)
    borrowed["spec"]["syncUid"] = other_sync()["metadata"]["uid"]
    assert synced.outcome(borrowed) == "failed"
    assert synced.outcome(synced.operation("rollback", commit=synced.first)) == "succeeded"
    assert synced.mode() == "first"
    for action in ("sync", "approve", "suspend", "resume"):
        synced.outcome(synced.operation(action, commit=foreign, holds=[foreign]))

    assert synced.mode() == "first"
    assert [commit["id"] for commit in synced.status()["applied"]] == [synced.first]


def test_on_call_cannot_act_under_another_name_or_rewrite_a_request(synced):
    for name in ("admin", "system:serviceaccount:gitopsd:gitopsd", ""):
        with pytest.raises(KubeError, match=r"spec\.by must be your user name, on-call"):
            synced.on_call.create(synced.operation("suspend", by=name))

    name = synced.on_call.create(synced.operation("sync"))["metadata"]["name"]
    with pytest.raises(KubeError, match="403"):
        synced.on_call.patch("Operation", name, {"spec": {"by": "admin"}}, NAMESPACE)


def test_on_call_can_write_none_of_the_records_that_decide_what_is_applied(synced):
    on_call, commit = synced.on_call, "0" * 40
    request = on_call.create(synced.operation("sync"))["metadata"]["name"]
    records = {
        "Sync": synced.name,
        "Inventory": synced.name,
        "Lease": f"sync-{synced.name}",
        "Operation": request,
    }

    def refused(write, *arguments):
        with pytest.raises(KubeError, match=r"403.*on-call.* cannot"):
            write(*arguments)

    for kind, name in records.items():
        refused(on_call.patch, kind, name, {"metadata": {"labels": {"a": "b"}}}, NAMESPACE)
        refused(on_call.delete, kind, name, NAMESPACE)
        if kind != "Operation":
            metadata = {"name": unique("copy"), "namespace": NAMESPACE}
            refused(on_call.create, on_call.get(kind, name, NAMESPACE) | {"metadata": metadata})
    refused(on_call.set_status, "Sync", synced.name, {"pin": {"commit": commit}}, NAMESPACE)
    refused(on_call.set_status, "Operation", request, {"revision": commit}, NAMESPACE)


def test_a_request_that_makes_no_sense_fails_and_blocks_no_other(synced):
    nothing = {"apiVersion": "a/b/c", "kind": "", "name": ""}
    for request in (
        synced.operation("suspend", duration="0s"),
        synced.operation("ack", duration="1h"),
        synced.operation("ack", object=nothing),
        synced.operation("approve", holds=["", "x" * 10_000]),
    ):
        assert synced.outcome(request) == "failed"

    assert synced.outcome(synced.operation("suspend", duration="99999d" * 4)) == "succeeded"
    assert synced.outcome(synced.operation("resume")) == "succeeded"


def test_a_viewer_sees_the_state_and_cannot_act(synced):
    status = synced.cli("viewer", "status", synced.name)
    refused = synced.cli("viewer", "suspend", synced.name, "--reason", "curious")

    assert json.loads(status.stdout)["syncs"][0]["revision"] == synced.first
    assert refused.returncode == 2
    assert not synced.status().get("suspension")


@pytest.mark.parametrize(
    ("user", "writes"), [("viewer", set()), ("on-call", {("create", "operations")})]
)
def test_a_role_writes_nothing_else_and_reads_no_secret(installed, user, writes):
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectRulesReview",
        "spec": {"namespace": NAMESPACE},
    }
    rules = installed.client(installed.tokens[user]).create(review)["status"]["resourceRules"]

    assert writes == {
        (verb, resource)
        for rule in rules
        for verb in set(rule["verbs"]) - {"get", "list", "watch"}
        for resource in rule["resources"]
        if not resource.startswith("selfsubject")
    }
    for verb in ("get", "list", "watch"):
        assert not allowed(installed.kube, user, verb, "", "secrets", NAMESPACE)
    assert allowed(installed.kube, user, "list", "", "nodes")
    assert allowed(installed.kube, user, "list", "nvidia.com", "clusterpolicies")
