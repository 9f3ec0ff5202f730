"""The pages that ask before an action. Each form carries the digest of what its page shows."""

from itertools import takewhile

from gitopsd.model.findings import Failure
from gitopsd.model.resources import Request
from gitopsd.model.rollout.state import RolloutAction
from gitopsd.model.views import Proposal
from gitopsd.report import advice, json
from gitopsd.web.actions import RULES
from gitopsd.web.pages import nodes_hit
from gitopsd.web.responses import Page
from gitopsd.web.visits import Visit, not_found


def sync(visit: Visit) -> Page:
    only = visit.find_all(texts) if (texts := visit.parameters.get("only")) else ()
    proposal = visit.client.propose(visit.sync, Request(action="sync", only=only))
    return _plan_page("sync", visit, proposal)


def rollback(visit: Visit) -> Page:
    request = Request(action="rollback", commit=visit.parameters.get("to") or None)
    proposal = visit.client.propose(visit.sync, request)
    plan, target = proposal.plan, proposal.request.commit
    # Whoever may not read Git gets no plan, and is shown what was written since that commit.
    history = () if plan.validated or plan.changes else visit.client.history(visit.sync)
    newer = {one.id for one in takewhile(lambda one: one.id != target, visit.sync.status.applied)}
    since = [one for one in history if one.status.changes and one.status.revision in newer]
    return _plan_page("rollback", visit, proposal, since=since)


def resume(visit: Visit) -> Page:
    proposal = visit.client.propose(visit.sync, Request(action="resume"))
    page = _plan_page("resume", visit, proposal)
    return Page("resume", {**json.sync(visit.view()), "seen": proposal.request.seen}, page.values)


def suspend(visit: Visit) -> Page:
    standing = advice.in_force(visit.sync.status.suspension)
    return _control_page(visit, Request(action="suspend"), standing=standing)


def ack(visit: Visit) -> Page:
    """Without an object, the form stands for one that has no ack yet."""
    text = visit.parameters.get("object", "")
    try:
        target = visit.find(text) if text else None
    except Failure:  # The form comes back with a mistyped name, to be corrected.
        target = None
    standing = advice.ack_of(visit.sync, target) if target else None
    request = Request(action="ack", object=target)
    return _control_page(visit, request, object=text, standing=standing)


ORDERS: dict[RolloutAction, str] = {
    "rollout-pause": "Pause the rollout",
    "rollout-resume": "Go on with the rollout",
    "rollout-abort": "Abort the rollout",
    "rollout-skip": "Skip",
    "rollout-evict": "Evict the jobs of",
}


def order(action: RolloutAction, visit: Visit) -> Page:
    view, rollout, rule = visit.view(), visit.sync.status.rollout, RULES[action]
    name = visit.parameters.get("node", "") if "node" in rule.fields else ""
    named = [node for node in (rollout.nodes if rollout else ()) if node.name == name]
    if name and not named:
        raise not_found("The rollout has no such node")
    values = {
        "view": view,
        "action": action,
        "label": f"{ORDERS[action]} {name}".strip(),
        "rule": rule,
        "node": name,
        "pods": named[0].waiting_for if named and action == "rollout-evict" else (),
        "refusal": _refusal(visit),
    }
    return Page("order", json.sync(view), values)


def _control_page(visit: Visit, request: Request, **more: object) -> Page:
    view, seen = visit.view(), visit.client.seen(visit.sync, request)
    values = {"view": view, "seen": seen, "refusal": _refusal(visit)}
    return Page(request.action, {**json.sync(view), "seen": seen}, values | more)


def _plan_page(template: str, visit: Visit, proposal: Proposal, **more: object) -> Page:
    plan, seen = proposal.plan, proposal.request.seen
    values = {
        "view": visit.view(),
        "proposal": proposal,
        "plan": plan,
        "changes": proposal.changes,
        "seen": seen,
        "refusal": _refusal(visit),
        "nodes": nodes_hit(visit, [plan.impact]),
    }
    return Page(template, {**json.plan(plan), "seen": seen}, values | more)


def _refusal(visit: Visit) -> str:
    """Why the form has come back. The words are the record's, so no link can put others there."""
    name = visit.parameters.get("refused")
    operations = visit.client.history(visit.sync) if name else ()
    return next((o.status.message for o in operations if o.metadata.name == name and o.refused), "")
