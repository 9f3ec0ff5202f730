"""What a sync, rollback or resume would do, ahead of the question whether to go on."""

from collections.abc import Iterator

from gitopsd.model.resources import Sync
from gitopsd.model.views import Proposal
from gitopsd.report.limits import Limits
from gitopsd.report.text import drift, plan
from gitopsd.report.text.layout import Line, sections


def proposal(sync: Sync, shown: Proposal, limits: Limits) -> Iterator[Line]:
    action = shown.request.action
    edits = drift.drifts(sync, shown.undone, limits)
    undone = plan.titled(f"Hand edits that a {action} undoes", edits)
    if action != "rollback":
        return sections(undone, plan.plans([shown.plan], limits, live=True))
    staying = plan.hold_summaries(shown.staying, limits.rows)
    return sections(
        undone,
        plan.rollback(sync, shown.plan, limits),
        plan.titled("Stays held, as it was under that commit", staying),
    )
