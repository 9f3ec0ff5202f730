"""A Sync's status and an Operation's outcome, each derived once from the result of a run."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from gitopsd.model.findings import Finding, errors
from gitopsd.model.record import Json
from gitopsd.model.resources import (
    Condition,
    OperationStatus,
    Outcome,
    Sync,
    SyncStatus,
)
from gitopsd.model.snapshot import Commit
from gitopsd.planning.outcomes import COMMIT_FAILURES, RunOutcome
from gitopsd.planning.promotion import gates
from gitopsd.planning.promotion.soaks import next_soaks
from gitopsd.planning.records import (
    MOST_ITEMS,
    listed_holds,
    operation_changes,
    packed_changes,
    stored_holds,
    whole_hold,
)
from gitopsd.reconcile.sync import commits
from gitopsd.reconcile.sync.result import Result

_NOT_PLANNED = (RunOutcome.COMMIT_REFUSED, RunOutcome.CLUSTER_FAILED)
"""What the commit before left held is still not applied, though this run cannot see it."""


def next_status(sync: Sync, result: Result, now: datetime) -> SyncStatus:
    old, source = sync.status, result.source
    update: Json = {
        "observed_generation": sync.metadata.generation,
        "fetched": source.tip.commit if source.tip else old.fetched,
        "source_error": source.error,
        "promotion": result.promotion,
        "findings": _first(result.findings),
        "health": result.health.state,
        "unhealthy": result.health.unhealthy,
        "unhealthy_count": result.health.unhealthy_count,
    }
    if result.holds is not None:
        update |= {
            **_holds(old, result, now),
            "waits": tuple(result.waits[:MOST_ITEMS]),
            "pending": result.pending,
            "packed_pending": packed_changes(result.unwritten),
            "objects": result.health.objects,
            "drifted": result.drifted,
        }
    status = old.model_copy(update=update | commits.progress(old, result, now))
    conditions = (
        _condition(sync, "Ready", *_ready(status, result), now),
        _condition(sync, "Healthy", *_healthy(old, status), now),
    )
    status = status.model_copy(update={"conditions": conditions})
    wrote = result.commit if any(not change.healing for change in result.changes) else None
    return status.model_copy(update={"soaks": next_soaks(status, wrote.id if wrote else "", now)})


def outcome_of(result: Result) -> OperationStatus:
    problems = errors(result.findings) or list(filter(None, [result.source.error]))
    failed = bool(result.failed or (problems and not result.commit))
    outcome: Outcome = "failed" if failed else "held" if result.holds else "succeeded"
    findings = list(dict.fromkeys([*problems, *result.findings]))
    if result.promotion:
        findings.append(gates.explained(result.promotion).as_warning())
    return OperationStatus(
        outcome=outcome,
        message=str(problems[0]) if failed and problems else "",
        revision=result.commit.id if result.commit else "",
        started=result.started,
        commit=result.commit,
        **operation_changes(result.changes),
        holds=listed_holds(result.holds or ()),
        waits=tuple(result.waits[:MOST_ITEMS]),
        findings=_first(findings if failed else [f.as_warning() for f in findings]),
    )


def is_newly_refused(before: SyncStatus, after: SyncStatus) -> bool:
    """True once for a commit, however often it is tried again."""

    def refused(status: SyncStatus) -> Commit | None:
        ready = status.condition("Ready")
        failed = ready is not None and ready.reason in COMMIT_FAILURES
        return status.fetched if failed and not status.pin else None

    return refused(after) not in (None, refused(before))


def _first(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: finding.severity != "error")[:MOST_ITEMS])


def _holds(old: SyncStatus, result: Result, now: datetime) -> Json:
    """Each keeps the time at which it first came."""
    since = {hold.id: hold.since for hold in old.holds}
    holds = [h.model_copy(update={"since": since.get(h.id, now)}) for h in result.holds or ()]
    if result.commit is None or result.outcome in _NOT_PLANNED:
        holds[:0] = (whole_hold(hold) for hold in old.holds if not hold.changes[0].healing)
    stored = stored_holds(holds)
    return {"holds": stored, "more_holds": len(holds) - len(stored)}


Truth = Literal["True", "False", "Unknown"]


def _ready(status: SyncStatus, result: Result) -> tuple[Truth, str, str]:
    if result.failed and (problems := errors(result.findings)):
        return "False", result.outcome.value, str(problems[0])
    if status.source_error:
        return "False", RunOutcome.SOURCE_FAILED.value, str(status.source_error)
    if status.holds:
        return "False", "Held", "; ".join(status.holds[0].reasons)
    if status.waits:
        return "False", "Waiting", f"{status.waits[0].object}: {status.waits[0].reason}"
    if status.pending:
        return "False", "OutOfSync", f"{status.pending} changes wait for `gitopsd sync`"
    if status.promotion and not status.revision:
        return "False", "AwaitsPromotion", status.promotion.reason
    reason = "Pinned" if status.pin else "Synced"
    return "True", reason, f"{status.objects} objects at {status.revision[:8]}"


def _healthy(old: SyncStatus, status: SyncStatus) -> tuple[Truth, str, str]:
    if status.health == "healthy":
        return "True", "Healthy", ""
    message = "".join(f"{worst.object}: {worst.message}" for worst in status.unhealthy[:1])
    before = old.condition("Healthy")
    if status.health == "failed":
        return "False", "Failed", message
    # What has failed counts as recovered only when it is healthy.
    recovering = before is not None and before.reason in ("Failed", "Recovering")
    truth: Truth = "Unknown" if status.health == "unknown" else "False"
    return truth, "Recovering" if recovering else status.health.capitalize(), message


def _condition(
    sync: Sync, type: str, truth: Truth, reason: str, message: str, now: datetime
) -> Condition:
    old = sync.status.condition(type)
    unchanged = old is not None and old.status == truth
    return Condition(
        type=type,
        status=truth,
        reason=reason,
        message=message[:1000],
        last_transition_time=old.last_transition_time
        if old and unchanged
        else now.replace(microsecond=0),
        observed_generation=sync.metadata.generation,
    )
