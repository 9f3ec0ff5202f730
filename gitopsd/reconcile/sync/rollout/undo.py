"""The automatic rollback: the rollout's objects go back, and the rest of the commit stays."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from gitopsd.model import clock
from gitopsd.model.findings import Failure, errors, failure
from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import Hold
from gitopsd.model.resources import Sync
from gitopsd.model.rollout.settings import Steering
from gitopsd.model.rollout.state import Rollout
from gitopsd.planning import controls
from gitopsd.planning.inventory import Revision
from gitopsd.planning.outcomes import Pass, RunOutcome
from gitopsd.planning.policy import SyncPolicy
from gitopsd.providers.rollout import reason_for
from gitopsd.reconcile.inputs.git import FetchResult
from gitopsd.reconcile.sync.reconciler import Reconciler
from gitopsd.reconcile.sync.result import Result


def undo(
    reconciler: Reconciler, sync: Sync, rollout: Rollout, admit: Callable[[Pass], None]
) -> Result:
    """Raises a Failure only where another try may succeed."""
    result = Result(clock.now(), reconciler.source.fetched or FetchResult())
    standing = controls.standing_policy(sync, result.started)
    policy = replace(standing, commits=True, heals=False, window_open=False, approved=frozenset())
    groups: dict[Revision, set[ObjectId]] = {}
    for each in rollout.objects:
        groups.setdefault(Revision(each.commit, each.folder), set()).add(each.object.id)
    try:
        for revision, ids in groups.items():
            _restore(reconciler, revision, ids, policy, result, admit)
    except Failure as problem:
        if problem.transient:
            raise
        result.fail(RunOutcome.WRITE_FAILED, problem)
    return result


def _restore(
    reconciler: Reconciler,
    revision: Revision,
    ids: set[ObjectId],
    policy: SyncPolicy,
    result: Result,
    admit: Callable[[Pass], None],
) -> None:
    comparer, snapshot = reconciler.comparer, reconciler.source.commit(revision.commit)
    result.commit = snapshot.commit
    desired = comparer.context.desired_states.of(snapshot, revision.folder)
    whole = comparer.compare(desired, reconciler.inventory.entries, policy)
    if problems := errors(whole.findings):
        raise Failure(*problems, transient=whole.only_outages)
    changes = [step for step in whole.changes if step.id in ids]
    learnt = {id: entry for id, entry in whole.entries.items() if id in ids}
    compared = replace(whole, changes=changes, healing=[], entries=learnt)
    held = (batch.hold for batch in compared.select(policy).held if batch.hold)
    approved = _merely_upgrades(held, compared.scene.context.rollout)
    policy = replace(policy, approved=approved)
    this = Pass(policy, compared, compared.select(policy))
    stopped = [reason for b in this.chosen.held if b.hold for reason in b.hold.reasons]
    stopped += [wait.reason for wait in (*this.chosen.waits, *whole.waits) if wait.object.id in ids]
    if stopped:
        raise failure("rollout/refused", f"that takes a person: {'; '.join(stopped)}", "")
    admit(this)
    reconciler.write(this, result)
    if this.applied.broke or this.applied.stale:
        raise Failure(*this.findings, transient=not this.applied.broke)


def _merely_upgrades(holds: Iterable[Hold], steering: Steering | None) -> frozenset[str]:
    """Going back is approved with the rollout; whatever else it would do is not."""
    return frozenset(
        hold.id
        for hold in holds
        if steering and (plan := hold.impact.rollout)
        if {*hold.reasons} <= {reason_for(each, steering.settings) for each in plan.upgrades}
    )
