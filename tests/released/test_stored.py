"""What the release stored opens whole, and gets the answers that the release gave."""

import base64
import json
import socket
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from gitopsd.model.resources import DriftRecord, Inventory, Operation, Sync
from gitopsd.planning.inventory import decode
from tests.released import questions
from tests.released.questions import NAMESPACE, gitopsd
from tests.support import eventually

STORED = json.loads(Path(__file__).with_name("stored.json").read_bytes())
ANSWERS = json.loads(Path(__file__).with_name("answers.json").read_bytes())
MODELS = {"Sync": Sync, "Inventory": Inventory, "Operation": Operation, "Drift": DriftRecord}
OWN = [body for body in STORED["objects"] if body["kind"] in MODELS]


def lost(old, new, path=""):
    """The paths of what `new` lacks or has otherwise. It may have more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [at for key in old for at in lost(old[key], new.get(key), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [at for n, item in enumerate(old) for at in lost(item, new[n], f"{path}[{n}]")]
    return [] if old == new else [path]


def name_of(body):
    return f"{body['kind']}/{body['metadata']['name']}"


def hold_ids(sync):
    return sorted(hold["id"] for hold in sync["status"]["holds"])


def put_into_etcd(sandbox, body):
    metadata, group = body["metadata"], body["apiVersion"].rpartition("/")[0]
    plural = "minions" if body["kind"] == "Node" else sandbox.kube.path(body["kind"]).split("/")[-1]
    steps = (group if "." in group else "", plural, metadata.get("namespace"), metadata["name"])
    entry = {"key": "/".join(filter(None, ("/registry", *steps))), "value": json.dumps(body)}
    encoded = {key: base64.b64encode(text.encode()).decode() for key, text in entry.items()}
    with closing(HTTPConnection("localhost")) as etcd:
        etcd.sock = socket.socket(socket.AF_UNIX)
        etcd.sock.connect(str(sandbox.folder / "clients:0"))
        etcd.request("POST", "/v3/kv/put", json.dumps(encoded))
        response = etcd.getresponse()
        assert response.status == 200, response.read()


@pytest.fixture
def restored(sandbox, gpu_crds, repo, tmp_path, monkeypatch):
    """The cluster and the repository as the release left them, under today's CRDs."""
    monkeypatch.setenv("KUBECONFIG", str(sandbox.kubeconfig))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(repo.path)
    subprocess.run(
        ["git", "fast-import", "--quiet"], input=STORED["repository"].encode(), check=True
    )
    repo.git("reset", "--hard")
    assert gitopsd(f"init crds --repo {repo.url}")[0] == 0
    sandbox.kube.delete("Sync", "crds", NAMESPACE)
    objects = json.loads(json.dumps(STORED["objects"]).replace("REPOSITORY", repo.url))
    for body in objects:
        put_into_etcd(sandbox, body)
    yield objects
    for kind in ("Sync", "Inventory", "Operation", "Drift", "ConfigMap", "Secret"):
        sandbox.kube.request("DELETE", sandbox.kube.path(kind, namespace=NAMESPACE))


@pytest.mark.parametrize("body", OWN, ids=name_of)
def test_each_record_reads_back_whole(body):
    record = MODELS[body["kind"]].model_validate(body)
    content = {key: body[key] for key in ("spec", "status") if key in body}

    assert lost(content, record.to_stored()) == []
    if body["kind"] == "Inventory":
        assert len(decode(record.spec)) == body["spec"]["count"] > 0


def test_an_upgrade_writes_nothing_keeps_each_hold_and_answers_as_before(restored, sandbox, kube):
    def live(body):
        return kube.get(body["kind"], body["metadata"]["name"], NAMESPACE)

    syncs = {body["metadata"]["name"]: body for body in restored if body["kind"] == "Sync"}
    assert len(hold_ids(syncs["prod"])) == 4
    assert [at for body in restored for at in lost(body, live(body), name_of(body))] == []

    with sandbox.requests() as reading:
        answers = questions.answers([*questions.OFFLINE, *questions.READING])
    with sandbox.requests() as running, questions.serving(sandbox) as ask:
        eventually(lambda: questions.has_passed_over_both(ask), "the first passes")
        answers |= questions.web_answers(ask)

    assert [request for request in reading if request.writes] == []
    # A status may gain what the release did not know.
    assert {request.resource for request in running if request.writes} <= {"leases", "syncs/status"}
    for body in syncs.values():
        kept = ("revision", "applied", "suspension", "pin", "acks")
        status = {key: value for key, value in body["status"].items() if key in kept}
        assert lost(status, live(body)["status"]) == []
        assert hold_ids(live(body)) == hold_ids(body)

    answers |= questions.answers(questions.ACTING)
    for question, released in ANSWERS.items():
        assert answers[question].get("code") == released.get("code"), question
        assert set(released["keys"]) - set(answers[question]["keys"]) == set(), question
    assert kube.get("ClusterPolicy", "policy")["spec"]["driver"]["version"] == "580.95.05"
