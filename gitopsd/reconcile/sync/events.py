"""What changed between two statuses that someone should hear of.

Both are stored, so a restart or another replica repeats nothing.
"""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from gitopsd.cluster.api import Api
from gitopsd.model import clock
from gitopsd.model.findings import Failure, errors
from gitopsd.model.objects import API_VERSION
from gitopsd.model.resources import Sync, SyncStatus
from gitopsd.model.views import Notice
from gitopsd.planning.outcomes import COMMIT_FAILURES, FAILURES, RunOutcome
from gitopsd.reconcile.sync.result import Result

_SUMMARIES: dict[str, str] = {
    RunOutcome.SOURCE_FAILED: "Git cannot be read",
    RunOutcome.COMMIT_REFUSED: "Commit {commit} is refused",
    RunOutcome.WRITE_FAILED: "Commit {commit} could not be applied in full",
    RunOutcome.CLUSTER_FAILED: "The cluster cannot be synced",
}
_WARNINGS = ("failure", "hold", "drift", "expiry")


def between(name: str, old: SyncStatus, new: SyncStatus, result: Result) -> Iterator[Notice]:
    commit = result.commit.id[:8] if result.commit else new.revision[:8]
    if applied := sum(not change.healing for change in result.changes):
        subject = result.commit.subject if result.commit else ""
        yield Notice("applied", f"Applied {applied} of the changes in {commit}", subject)
    was, now = _troubles(old), _troubles(new)
    for trouble in now.keys() - was.keys():
        if trouble[0] in _SUMMARIES:
            summary = _SUMMARIES[trouble[0]].format(commit=commit)
            yield Notice("failure", summary, now[trouble], f"gitopsd status {name}")
        else:
            command = f"rollback {name} --reason R" if new.last_healthy else f"status {name}"
            yield Notice("failure", f"Unhealthy at {commit}", now[trouble], f"gitopsd {command}")
    if was and not now:
        yield Notice("recovery", f"Recovered at {commit}", "", f"gitopsd status {name}")
    known = {hold.id for hold in old.holds}
    if holds := [hold for hold in new.holds if hold.id not in known]:
        nodes = sum(hold.node_count for hold in holds)
        pods = sum(hold.pod_count for hold in holds)
        hits = f" (nodes hit: {nodes}, GPU pods lost: {pods})" if nodes else ""
        summary = f"A change to {holds[0].changes[0].object} is held{hits}"
        cause = "; ".join(dict.fromkeys(reason for hold in holds for reason in hold.reasons))
        yield Notice("hold", summary, cause, f"gitopsd approve {name}")


def record_event(api: Api, sync: Sync, notice: Notice) -> None:
    """Best effort: an Event is not worth failing or delaying a sync for."""
    metadata, time = sync.metadata, clock.now().strftime("%Y-%m-%dT%H:%M:%SZ")
    where = {"namespace": metadata.namespace}
    involved = {"apiVersion": API_VERSION, "kind": "Sync", "name": sync.name, "uid": metadata.uid}
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": where | {"name": f"{sync.name}.{secrets.token_hex(8)}"},
        "involvedObject": where | involved,
        "type": "Warning" if notice.kind in _WARNINGS else "Normal",
        "reason": notice.kind.capitalize(),
        "message": ": ".join(filter(None, (notice.summary, notice.cause)))[:1000],
        "source": {"component": "gitopsd"},
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    }
    with suppress(Failure):
        replace(api, deadline=2).create(event)


def _troubles(status: SyncStatus) -> dict[tuple[str, ...], str]:
    """Each with its cause. The key leaves out wording that varies while the trouble is the same."""
    troubles: dict[tuple[str, ...], str] = {}
    ready, healthy = status.condition("Ready"), status.condition("Healthy")
    if ready and ready.reason in FAILURES:
        of_commit = ready.reason in COMMIT_FAILURES
        places = {f"{f.code} {f.object}" for f in errors(status.findings)} if of_commit else ()
        troubles[ready.reason, *sorted(places)] = ready.message
    if healthy and healthy.reason in ("Failed", "Recovering"):
        troubles["Unhealthy",] = healthy.message
    return troubles
