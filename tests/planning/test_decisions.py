"""The tables that a sync decides by."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from gitopsd.model.desired import Desired
from gitopsd.model.documents import Document, Nowhere
from gitopsd.model.findings import Finding
from gitopsd.model.impact import Impact, not_assessed
from gitopsd.model.objects import ObjectId
from gitopsd.model.resources import Request, Sync
from gitopsd.model.snapshot import Commit
from gitopsd.planning.comparison import ComparisonResult
from gitopsd.planning.diff_cache import Event, Wrote, ends
from gitopsd.planning.errors import WEBHOOK, ErrorKind, Need, ObjectError
from gitopsd.planning.gate import ChangeSet, goes, select
from gitopsd.planning.holds import Scene, batch_of
from gitopsd.planning.inventory import EXPIRED, Entry, Revision
from gitopsd.planning.outcomes import ApplyResult, Pass, Requeue, RunOutcome, outcome, requeue
from gitopsd.planning.policy import SyncPolicy, requested
from gitopsd.planning.prerequisites import mends
from gitopsd.planning.situations import DiffKey, ObjectDiff, Situation, classify
from gitopsd.planning.steps import Apply, Delete, Read, Replace
from gitopsd.planning.wanted import Wanted
from gitopsd.providers.context import Context
from gitopsd.reconcile.inputs.git import FetchResult
from gitopsd.reconcile.sync.result import Result
from gitopsd.reconcile.sync.status import next_status
from tests.support import manifest

ENTRY = Entry("v1", Revision("c1", ""), wanted="git", live="live")
READ = Read("uid", "1", "live")
ERROR = Finding(code="cluster/invalid", message="no", hint="")
AUTOMATIC = SyncPolicy(commits=True, heals=True)
DRAINS = Impact(disruptive=True, reasons=("it drains",))


def wanted(kind="ConfigMap", name="a", namespace="web", digest="git", writer=None):
    body = manifest("v1", kind, name, namespace)
    desired = Desired(body, Document(body, Nowhere()), writer=writer)
    return Wanted(ObjectId("", kind, namespace, name), desired, digest, ())


def write(kind="ConfigMap", name="a", namespace="web", how=Apply, **more):
    one = wanted(kind, name, namespace)
    return how(id=one.id, api_version="v1", entry=ENTRY, wanted=one, manifest={}, **more)


def deletion(kind="ConfigMap", role="leaving", **more):
    entry = ENTRY._replace(role=role)
    return Delete(id=wanted(kind).id, api_version="v1", entry=entry, read=READ, **more)


def failed(kind, *needs):
    return ObjectError(kind, (ERROR,), needs)


@pytest.mark.parametrize(
    ("git", "entry", "live", "has_commit", "situation"),
    [
        (wanted(), ENTRY, "live", True, Situation.IN_SYNC),
        (wanted(), None, None, True, Situation.NEW),
        (wanted(), ENTRY._replace(wanted="", live=""), "live", True, Situation.NEW),
        (wanted(), ENTRY._replace(role="watched"), "edited", True, Situation.NEW),
        (wanted(digest="new"), ENTRY, "live", True, Situation.CHANGED),
        (wanted(digest="new"), ENTRY, "edited", True, Situation.CHANGED),
        (wanted(), ENTRY, "edited", True, Situation.MAYBE_DRIFTED),
        (wanted(), ENTRY, None, True, Situation.MAYBE_DRIFTED),
        (wanted(), ENTRY._replace(role="leaving"), "live", True, Situation.MAYBE_DRIFTED),
        (wanted(), ENTRY._replace(live=EXPIRED), None, True, Situation.IN_SYNC),
        (None, ENTRY, "live", True, Situation.REMOVED),
        (None, ENTRY, "live", False, Situation.IN_SYNC),
        (None, ENTRY, "edited", False, Situation.MAYBE_DRIFTED),
        (wanted(writer="Helm"), None, "live", True, Situation.EXTERNAL),
        (None, ENTRY._replace(role="watched"), "live", True, Situation.EXTERNAL),
    ],
)
def test_an_objects_situation(git, entry, live, has_commit, situation):
    assert classify(git, entry, live, has_commit=has_commit) is situation


ACKED = replace(AUTOMATIC, acknowledged=frozenset({wanted().id}))
NO_HEALING = replace(AUTOMATIC, self_heal=False)
UNPACED = DRAINS.model_copy(update={"needs_approval": True})


@pytest.mark.parametrize(
    ("step", "impact", "policy", "releases"),
    [
        (write(), None, AUTOMATIC, "nothing needed"),
        (deletion(), None, AUTOMATIC, "nothing needed"),
        (write(overwrites_drift=True), None, AUTOMATIC, "nothing needed"),
        (write(), DRAINS, AUTOMATIC, "approval window"),
        (write(), not_assessed("unknown", ""), AUTOMATIC, "approval window"),
        (write(), UNPACED, AUTOMATIC, "approval"),
        (write(healing=True), DRAINS, AUTOMATIC, "approval"),
        (write(overwrites_drift=True), DRAINS, AUTOMATIC, "approval"),
        (deletion("Namespace"), None, AUTOMATIC, "approval"),
        (deletion("PersistentVolumeClaim"), None, AUTOMATIC, "approval"),
        (deletion(role="leaving-in-bulk"), None, AUTOMATIC, "approval"),
        (deletion(), None, ACKED, "approval"),
        (write(deletes_claims=True), None, AUTOMATIC, "approval"),
        (write(how=Replace), None, AUTOMATIC, "approval"),
        (write(overwrites_drift=True), None, ACKED, "approval"),
        (write(overwrites_drift=True), None, NO_HEALING, "approval sync"),
        (write(overwrites_drift=True), DRAINS, NO_HEALING, "approval"),
    ],
)
def test_what_releases_a_hold(step, impact, policy, releases):
    batch = batch_of([step], {step.id: impact} if impact else {}, policy)

    ways = {
        "approval": replace(policy, approved=frozenset({batch.hold and batch.hold.id})),
        "window": replace(policy, window_open=True),
        "sync": replace(policy, by_person=True),
        "another approval": replace(policy, approved=frozenset({"other"})),
    }
    found = " ".join(name for name, given in ways.items() if goes(batch, given))
    assert ("nothing needed" if goes(batch, policy) else found) == releases


@pytest.mark.parametrize(
    ("policy", "written", "pending"),
    [
        (AUTOMATIC, "change drift", ""),
        (SyncPolicy(commits=True), "change", ""),
        (SyncPolicy(), "", "change"),
        (replace(AUTOMATIC, backing_off=frozenset({wanted(name="drift").id})), "change", ""),
        (replace(AUTOMATIC, acknowledged=frozenset({wanted(name="drift").id})), "change", ""),
        (requested(SyncPolicy(), Request(action="sync")), "change drift", ""),
        (requested(SyncPolicy(), Request(action="rollback")), "change", ""),
        (requested(SyncPolicy(), Request(action="approve")), "", "change"),
        (
            requested(AUTOMATIC, Request(action="sync", only=(write(name="drift").ref,))),
            "drift",
            "change",
        ),
    ],
)
def test_what_a_policy_lets_through(policy, written, pending):
    changes, healing = [write(name="change")], [write(name="drift", healing=True)]

    chosen = select(changes, healing, Scene({}, {}, Context()), policy)

    assert [step.id.name for step in chosen.steps] == written.split()
    assert [step.id.name for step in chosen.pending] == pending.split()


def compared(kind):
    result = ComparisonResult(recheck=kind is not ErrorKind.INVALID)
    result.add_error(failed(kind))
    return {"compared": result}


def applied(kind, **step):
    return {"applied": ApplyResult(failed={write(**step): failed(kind)})}


@pytest.mark.parametrize(
    ("differences", "result", "retry"),
    [
        ({}, RunOutcome.APPLIED, Requeue.NEVER),
        ({"has_commit": False}, RunOutcome.OUT_OF_SYNC, Requeue.NEVER),
        ({"chosen": ChangeSet(pending=[write()])}, RunOutcome.OUT_OF_SYNC, Requeue.NEVER),
        ({"applied": ApplyResult(stale=[write()])}, RunOutcome.OUT_OF_SYNC, Requeue.FAST),
        (compared(ErrorKind.INVALID), RunOutcome.COMMIT_REFUSED, Requeue.NEVER),
        (compared(ErrorKind.FORBIDDEN), RunOutcome.COMMIT_REFUSED, Requeue.SLOW),
        (compared(ErrorKind.TRANSIENT), RunOutcome.CLUSTER_FAILED, Requeue.FAST),
        (applied(ErrorKind.ADMISSION), RunOutcome.WRITE_FAILED, Requeue.SLOW),
        (applied(ErrorKind.TRANSIENT), RunOutcome.WRITE_FAILED, Requeue.FAST),
        (applied(ErrorKind.ADMISSION, healing=True), RunOutcome.APPLIED, Requeue.FAST),
    ],
)
def test_a_runs_outcome_and_its_retry(differences, result, retry):
    last = replace(Pass(AUTOMATIC, ComparisonResult(), ChangeSet()), **differences)

    assert (outcome(last), requeue(last)) == (result, retry)


@pytest.mark.parametrize(
    ("event", "ended"),
    [
        (Event.NEW_COMMIT, "leaving unsure"),
        (Event.RETRY_DUE, "unsure"),
        (Event.POLICY_CHANGED, "plain leaving unsure"),
        (Event.SCHEMA_CHANGED, "plain leaving unsure"),
        (Wrote({wanted(name="plain").id}), "plain"),
        (Wrote((), prerequisites=True), "unsure"),
    ],
)
def test_when_a_cached_diff_ends(event, ended):
    def is_ended(name):
        key = DiffKey(wanted(name=name).id, Situation.CHANGED, None, None, None, name == "leaving")
        return ends(event, key, ObjectDiff(recheck=name == "unsure"))

    assert list(filter(is_ended, ("plain", "leaving", "unsure"))) == ended.split()


NO_ACCOUNT = failed(ErrorKind.MISSING_PREREQUISITE, Need("ServiceAccount", "a"))
DEAD_HOOK = failed(ErrorKind.ADMISSION, Need(WEBHOOK, "guard"))


@pytest.mark.parametrize(
    ("other", "error", "helps"),
    [
        (write("ServiceAccount"), NO_ACCOUNT, True),
        (write("ServiceAccount", "b"), NO_ACCOUNT, False),
        (write("ServiceAccount", namespace="other"), NO_ACCOUNT, False),
        (write("ServiceAccount"), failed(ErrorKind.INVALID), False),
        (deletion("ValidatingWebhookConfiguration", webhooks=("guard",)), DEAD_HOOK, True),
        (deletion("ValidatingWebhookConfiguration", webhooks=("other",)), DEAD_HOOK, False),
    ],
)
def test_which_step_can_mend_a_failed_dry_run(other, error, helps):
    assert mends(other, write("Pod", error=error)) is helps


HOLD = batch_of([write()], {write().id: DRAINS}, AUTOMATIC).hold


@pytest.mark.parametrize(
    ("run", "reason", "revision"),
    [
        ({"outcome": RunOutcome.APPLIED, "holds": []}, "Synced", "c2"),
        ({"outcome": RunOutcome.APPLIED, "holds": [HOLD]}, "Held", "c2"),
        ({"holds": [], "pending": 1}, "OutOfSync", "c1"),
        ({"outcome": RunOutcome.COMMIT_REFUSED, "findings": [ERROR]}, "CommitRefused", "c1"),
        ({"outcome": RunOutcome.CLUSTER_FAILED, "findings": [ERROR]}, "ClusterFailed", "c1"),
    ],
)
def test_the_status_after_a_run(run, reason, revision):
    now = datetime(2026, 1, 1, tzinfo=UTC)
    body = manifest("gitopsd.io/v1alpha1", "Sync", "prod", "web", spec={"source": {"url": "/r"}})
    sync = Sync.model_validate(body | {"status": {"revision": "c1"}})
    commit = Commit(id="c2", author="A", subject="Update", time=now)

    status = next_status(sync, Result(now, FetchResult(), commit, **run), now)

    assert (status.conditions[0].reason, status.revision) == (reason, revision)
