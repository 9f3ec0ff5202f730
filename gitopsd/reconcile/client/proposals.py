"""What a person is shown before a sync, rollback or resume, and the digest of it."""

from dataclasses import replace

from gitopsd.model import clock
from gitopsd.model.findings import Failure, errors
from gitopsd.model.impact import combined
from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import Plan
from gitopsd.model.resources import Request, Sync
from gitopsd.model.views import Proposal
from gitopsd.planning import controls
from gitopsd.planning.controls import consent
from gitopsd.planning.policy import SyncPolicy, requested
from gitopsd.reconcile.client.plans import Plans
from gitopsd.reconcile.client.syncs import Syncs


def propose(syncs: Syncs, plans: Plans, sync: Sync, request: Request) -> Proposal:
    now, entries = clock.now(), None
    policy = requested(controls.standing_policy(sync, now), request)
    if request.action == "rollback":
        entries = syncs.store.inventory(sync)[0]  # First, so that it is no newer than the plan.
        target = controls.rollback_target(sync.status, request.commit)
        plan = plans.rollback(sync, target.id)
        holds = tuple(hold.id for hold in plan.holds if not target.left(hold))
        request = request.model_copy(update={"commit": target.id, "holds": holds})
    elif request.action == "resume":
        resumed = sync.model_copy(
            update={"status": sync.status.model_copy(update={"suspension": None, "pin": None})}
        )
        policy = controls.standing_policy(resumed, now)
        plan = _after_resuming(plans, resumed, policy)
    else:
        plan = plans.following(sync, policy)
    shown = Proposal(request, _within(plan, policy), ())
    written = {change.object.id for change in shown.changes}
    # Without the whole plan, any edit may be in the commit's way.
    unsure = policy.commits and not plan.validated and request.action != "sync"
    undone = [
        drift
        for drift in plan.drifts
        if drift.state == "open" and (drift.object.id in written or (unsure and policy.self_heal))
    ]
    seen = consent.seen(sync, request, now, plan.commit.id if plan.commit else "", undone, entries)
    return replace(shown, request=request.model_copy(update={"seen": seen}), undone=undone)


def _after_resuming(plans: Plans, resumed: Sync, policy: SyncPolicy) -> Plan:
    """A suspension can be ended while Git or the Sync's cluster is away."""
    try:
        return plans.following(resumed, policy)
    except Failure:
        return plans.recorded(resumed, policy)


def _within(plan: Plan, policy: SyncPolicy) -> Plan:
    """Without what this run neither writes nor holds."""

    def covered(id: ObjectId, healing: bool) -> bool:
        return policy.may_heal(id) if healing else policy.commits

    if policy.commits and policy.heals:
        return plan
    changes = tuple(one for one in plan.changes if covered(one.object.id, one.healing))
    holds = tuple(h for h in plan.holds if covered(h.changes[0].object.id, h.changes[0].healing))
    if policy.commits:
        return plan.model_copy(update={"changes": changes, "holds": holds})
    findings = tuple(found for found in plan.findings if found not in errors(plan.findings))
    impact = combined(hold.impact for hold in holds)
    left = {"changes": changes, "holds": holds, "impact": impact, "findings": findings}
    return plan.model_copy(update=left | {"indirect": (), "waits": ()})
