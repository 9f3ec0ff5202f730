"""How a request went, in its outcome and its message. Both derive from what the run did."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from gitopsd.model.findings import Finding
from gitopsd.model.plan import Hold
from gitopsd.model.resources import OperationStatus, Request, SyncStatus
from gitopsd.planning.outcomes import RunOutcome
from gitopsd.reconcile.sync.result import Result
from gitopsd.reconcile.sync.status import outcome_of


def answer(result: Result, request: Request, status: SyncStatus, done: str) -> OperationStatus:
    """`done` says which control the request has set or ended, and is empty where it has not."""
    outcome = outcome_of(_as_answer(result, request, status))
    if request.action == "rollback":
        message = _of_rollback(outcome, done)
    else:
        message = ", but then: ".join(filter(None, (done, outcome.message)))
    return outcome.model_copy(update={"message": message})


def _as_answer(result: Result, request: Request, status: SyncStatus) -> Result:
    """The result as it answers a request, which can fail where the Sync does not, and back."""
    missed = set(request.holds) - {hold.id for hold in result.released}
    missed -= result.deferred if result.released else set()
    result = replace(result, holds=result.holds and _own_holds(result.holds, request, status))
    if request.action == "sync" and result.source.error and not (status.pin or request.only):
        return replace(result, outcome=RunOutcome.SOURCE_FAILED)
    only_healed = request.only or (request.action == "approve" and request.holds and not missed)
    if only_healed and result.outcome is RunOutcome.COMMIT_REFUSED:
        # The healing was done, whatever is wrong with the latest commit.
        result = replace(result, outcome=RunOutcome.OUT_OF_SYNC)
    if result.failed:
        return result
    if request.action == "approve" and (missed or not request.holds):
        gone = Finding(
            code="sync/hold-changed",
            message=f"nothing is held as {', '.join(sorted(missed)) or 'asked'} any more",
            hint="Git or the cluster has moved on. Run `gitopsd approve` to see what is.",
        )
        return _failed(result, [gone])
    return _failed(result, unhealed) if (unhealed := _unhealed(result, request)) else result


def _own_holds(holds: Sequence[Hold], request: Request, status: SyncStatus) -> list[Hold]:
    """Without those that the request does not ask to have applied."""
    if request.only:
        named = {ref.id for ref in request.only}
        return [h for h in holds if h.changes[0].healing and h.changes[0].object.id in named]
    if request.action == "rollback" and status.pin:
        target = next(one for one in status.applied if one.id == status.pin.commit)
        return [hold for hold in holds if not target.left(hold)]
    return list(holds)


def _unhealed(result: Result, request: Request) -> list[Finding]:
    held = {hold.changes[0].object.id for hold in result.holds or ()}
    named = {ref.id for ref in request.only} - held
    return [
        Finding(
            code="sync/not-healed",
            message=f"{drift.object} is not healed: {drift.note or f'its drift is {drift.state}'}",
            hint="End its ack with `gitopsd ack --end`." if drift.state == "acknowledged" else "",
        )
        for drift in result.drifts
        if drift.object.id in named and not drift.restoring
    ]


def _failed(result: Result, findings: Collection[Finding]) -> Result:
    return replace(
        result, outcome=RunOutcome.COMMIT_REFUSED, findings=[*findings, *result.findings]
    )


def _of_rollback(outcome: OperationStatus, pinned: str) -> str:
    if not pinned:
        return f"Not rolled back, and no pin is set: {outcome.message}"
    if outcome.outcome == "failed":
        return f"{pinned}, but rolled back only in part: {outcome.message}"
    if outcome.holds or outcome.waits:
        extent = "part of the rollback" if outcome.changes else "the rollback"
        return f"{pinned}, but {extent} {'is held for approval' if outcome.holds else 'waits'}"
    if all(change.healing for change in outcome.changes):
        return f"{pinned}. Nothing was rolled back: the cluster was already as that commit wants"
    return f"{pinned}, and rolled back"
