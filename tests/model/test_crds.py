from datetime import UTC, datetime

import pytest

from gitopsd.model.findings import Finding
from gitopsd.model.impact import Impact
from gitopsd.model.objects import API_VERSION, ObjectRef
from gitopsd.model.plan import Change, DriftField, FieldChange, Hold
from gitopsd.model.resources import (
    Condition,
    Control,
    DriftRecord,
    DriftSpec,
    Operation,
    OperationSpec,
    OperationStatus,
    Sync,
    SyncStatus,
)
from gitopsd.model.schema.crds import LONGEST_SYNC_NAME, own_crds
from tests.support import KubeError, manifest

NOW = datetime(2026, 1, 2, 3, 4, 5, 678, UTC)
SOURCE = {"url": "https://git.example.com/config.git"}
POLICY = ObjectRef(api_version="nvidia.com/v1", kind="ClusterPolicy", name="cluster-policy")
VALUES = [None, "", 0, False, 0.5, [None, {}], {"removed": None, "deep": {"a": [1]}}]
CHANGE = Change(
    action="update",
    object=POLICY,
    fields=tuple(FieldChange(path="spec.a", before=value, after=1) for value in VALUES),
)


@pytest.fixture(scope="module", autouse=True)
def _installed(kube):
    kube.install_crds(own_crds())


@pytest.fixture
def create(kube, namespace):
    made = []

    def run(kind, name="prod", **fields):
        created = kube.create(manifest(API_VERSION, kind, name, namespace, **fields))
        made.append((kind, name))
        return created

    yield run
    for kind, name in made:
        kube.delete(kind, name, namespace)


def put_status(kube, body, status):
    """A merge patch would drop the nulls inside values."""
    url = kube.path(body["kind"], body["metadata"]["name"], body["metadata"]["namespace"])
    kube.request("PUT", f"{url}/status", {**body, "status": status.to_stored()})


def row(kubectl, kind):
    """What `kubectl get` shows of the only object, without its age."""
    return kubectl("get", kind, "--no-headers").stdout.split()[:-1]


def test_a_sync_gets_its_defaults_keeps_its_status_and_reads_as_a_report(
    create, kube, kubectl, namespace
):
    ready = Condition(
        type="Ready", status="True", reason="A", message="ok", last_transition_time=NOW
    )
    status = SyncStatus(
        conditions=(ready,),
        health="healthy",
        objects=12,
        holds=(Hold(id="1", reasons=("a",), changes=(CHANGE,), impact=Impact(at_once=1)),),
        findings=(Finding(code="a/b", message="c", object=POLICY),),
        suspension=Control(by="oncall", reason="incident", since=NOW),
    )
    created = create("Sync", spec={"source": SOURCE})

    put_status(kube, created, status)

    stored = Sync.model_validate(kube.get("Sync", "prod", namespace))
    assert (created["spec"]["policy"], created["spec"]["interval"]) == ("heal", "15s")
    assert stored.status.to_json() == status.to_json()
    assert stored.metadata.generation == 1
    assert row(kubectl, "syncs") == ["prod", "True", "healthy", "heal", "12", "0", "oncall", "ok"]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("a" * (LONGEST_SYNC_NAME + 1), {"spec": {"source": SOURCE}}),
        ("a", {}),
        ("a", {"spec": {"source": {"url": ""}}}),
        ("a", {"spec": {"source": SOURCE, "policy": "force"}}),
        ("a", {"spec": {"source": SOURCE, "interval": "soon"}}),
        ("a", {"spec": {"source": SOURCE, "retention": {"maxCount": 0}}}),
    ],
)
def test_the_server_refuses_a_bad_sync(create, name, fields):
    with pytest.raises(KubeError) as refusal:
        create("Sync", name, **fields)

    assert refusal.value.status == 422


def test_an_operation_takes_a_status_but_never_another_spec(create, kube, kubectl, namespace):
    spec = OperationSpec(action="approve", holds=("1",), sync="prod", sync_uid="u", by="admin")
    status = OperationStatus(outcome="succeeded", started=NOW, changes=(CHANGE,), change_count=1)
    created = create("Operation", "op", spec=spec.to_stored())
    assert row(kubectl, "operations") == ["op", "prod", "approve", "admin", "pending"]

    put_status(kube, created, status)

    stored = Operation.model_validate(kube.get("Operation", "op", namespace))
    assert (stored.spec, stored.status) == (spec, status)
    for edit in ({"by": "another"}, {"holds": ["1", "2"]}, {"commit": "abc"}, None):
        with pytest.raises(KubeError, match=r"immutable|Required"):
            kube.patch("Operation", "op", {"spec": edit}, namespace)


def test_a_drift_keeps_values_of_any_type(create, kubectl):
    fields = tuple(DriftField(path="spec.a", live=value, manager="k9s") for value in VALUES)
    spec = DriftSpec(object=POLICY, fields=fields, last_seen=NOW, sync="prod", sync_uid="u")

    stored = DriftRecord.model_validate(create("Drift", "d", spec=spec.to_stored()))

    assert stored.spec == spec
    shown = ["d", "prod", "ClusterPolicy", "cluster-policy", "open", "spec.a", "k9s", "1"]
    assert row(kubectl, "drifts")[:-1] == shown
