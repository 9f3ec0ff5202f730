"""The one word that sums up a plan. Every output takes it from here."""

from collections.abc import Iterable
from typing import Literal, get_args

from gitopsd.model.findings import errors
from gitopsd.model.plan import UNREACHED, UNREAD_CHANGE, Hold, Plan

Verdict = Literal[
    "blocked", "disruptive", "needs-approval", "not-assessed", "incomplete", "safe", "no-changes"
]
WORST_FIRST: tuple[Verdict, ...] = get_args(Verdict)


def verdict_of(plan: Plan) -> Verdict:
    """The worst verdict that applies to one cluster's plan."""
    impacts = [plan.impact, *(hold.impact for hold in plan.holds)]
    applies: dict[Verdict, bool] = {
        "blocked": bool(errors(plan.findings)),
        "disruptive": any(impact.disrupts for impact in impacts),
        "needs-approval": any(known_reasons(hold) for hold in plan.holds),
        "not-assessed": any(impact.not_assessed for impact in impacts),
        "incomplete": any(found.code in (UNREACHED, UNREAD_CHANGE) for found in plan.findings),
        "safe": bool(plan.changes or plan.indirect or plan.holds or plan.waits),
    }
    return worst(verdict for verdict, holds in applies.items() if holds)


def overall(plans: Iterable[Plan]) -> Verdict:
    """The verdict on a change that reaches several clusters."""
    return worst(map(verdict_of, plans))


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=WORST_FIRST.index, default="no-changes")


def reaches(verdict: Verdict, threshold: Verdict) -> bool:
    """Whether `verdict` is `threshold` or a worse one."""
    return WORST_FIRST.index(verdict) <= WORST_FIRST.index(threshold)


def known_reasons(hold: Hold) -> list[str]:
    """Why a hold would wait even if all of it were assessed."""
    unknown = {gap.reason for gap in hold.impact.not_assessed}
    return [reason for reason in hold.reasons if reason not in unknown]
