"""One verdict for a plan, which every output gives alike."""

import re

import pytest

from gitopsd.model.findings import Finding, Location
from gitopsd.model.impact import Impact, NodeImpact, combined, not_assessed
from gitopsd.model.objects import ObjectRef
from gitopsd.model.plan import UNREACHED, Change, Hold, Plan
from gitopsd.model.resources import Request
from gitopsd.model.verdict import WORST_FIRST
from gitopsd.model.views import Proposal
from gitopsd.report import json
from gitopsd.report.limits import Limits
from gitopsd.report.markdown.plan import comment
from gitopsd.report.text import plan as text
from gitopsd.web.paging import Pager
from gitopsd.web.rendering import render

CHANGE = Change(action="update", object=ObjectRef(api_version="v1", kind="ConfigMap", name="a"))
GAP = not_assessed("the range moves", "Pin a version.", Location("gpu/release.yaml", 12))
DRAIN = Impact(
    disruptive=True,
    reasons=("the driver changes",),
    nodes=(NodeImpact(name="gpu-1", effects=("restart-driver",)),),
)
ERROR = Finding(code="a/b", message="wrong")
UNREAD = Finding(severity="warning", code=UNREACHED, message="unread", file="x.yaml")


def planned(*impacts, guards=(), findings=(), changes=(CHANGE,)):
    impact = combined(impacts)
    reasons = (*impact.reasons, *guards)
    hold = Hold(id="h", reasons=reasons, changes=changes, impact=impact)
    holds = (hold,) if reasons and changes else ()
    return Plan(changes=changes, impact=impact, holds=holds, findings=findings, validated=True)


def as_text(plans):
    return "\n".join(line.plain for line in text.plans(plans, Limits(), live=True))


CASES = [
    (planned(DRAIN, findings=(ERROR,)), "blocked", "Blocked"),
    (planned(DRAIN), "disruptive", "Disruptive"),
    (planned(Impact(disruptive=True, reasons=("no node is known",))), "disruptive", "Disruptive"),
    (planned(DRAIN, GAP), "disruptive", "Disruptive"),
    (planned(guards=["it deletes data"]), "needs-approval", "Needs approval"),
    (planned(GAP, guards=["it deletes data"]), "needs-approval", "Needs approval"),
    (planned(GAP), "not-assessed", "Not assessed"),
    (planned(GAP, changes=()), "not-assessed", "Not assessed"),
    (planned(GAP, findings=(UNREAD,)), "not-assessed", "Not assessed"),
    (planned(findings=(UNREAD,)), "incomplete", "Incomplete"),
    (planned(findings=(UNREAD,), changes=()), "incomplete", "Incomplete"),
    (planned(findings=(ERROR.as_warning(),)), "safe", "No GPU disruption"),
    (planned(changes=()), "no-changes", "No changes"),
]


def as_page(plan):
    approved = Request(action="rollback", holds=tuple(hold.id for hold in plan.holds))
    proposal = Proposal(approved, plan, ())
    return render("parts/plan", plan=plan, changes=[], proposal=proposal, pager=Pager({}))


@pytest.mark.parametrize(("plan", "verdict", "label"), CASES)
def test_json_text_markdown_and_the_page_give_one_verdict(plan, verdict, label):
    assert json.plans([plan])["verdict"] == verdict
    assert as_text([plan]).splitlines()[-1][2:].startswith(f"{label}: ")
    assert re.match(rf"\S+ \*\*{label}:?\*\*", comment([plan]))
    assert comment([plan]).startswith("✅") == (verdict in ("safe", "no-changes"))
    assert f"<b>{label}:</b>" in as_page(plan)


def test_the_whole_has_the_worst_verdict_of_its_clusters():
    by_verdict = {verdict: plan for plan, verdict, _ in CASES}
    for start, worst in enumerate(WORST_FIRST):
        verdicts = list(reversed(WORST_FIRST[start:]))
        whole = json.plans([by_verdict[verdict] for verdict in verdicts])
        assert whole["verdict"] == worst
        assert [cluster["verdict"] for cluster in whole["clusters"]] == verdicts


@pytest.mark.parametrize("plan", [planned(GAP), planned(DRAIN, GAP), planned(GAP, changes=())])
def test_what_is_not_assessed_shows_its_place_its_reason_and_the_way_out(plan):
    for shown in (as_text([plan]), comment([plan]).replace("\\", "")):
        assert "gpu/release.yaml:12" in shown
        assert "the range moves" in shown
        assert "Pin a version." in shown
    assert json.plans([plan])["impact"]["notAssessed"] == [
        {
            "reason": "the range moves",
            "hint": "Pin a version.",
            "file": "gpu/release.yaml",
            "line": 12,
        }
    ]


def test_a_known_disruption_does_not_hide_what_is_not_assessed():
    assert "1 effect not assessed" in comment([planned(DRAIN, GAP)]).splitlines()[0]


@pytest.mark.parametrize(("plan", "verdict", "_"), CASES)
def test_a_review_never_speaks_of_holds(plan, verdict, _):
    plans = [plan.model_copy(update={"review": True, "validated": False})]
    for shown in (as_text(plans), comment(plans, live=True)):
        assert not re.search("held|approve|dry run", shown, re.IGNORECASE)
        assert all(reason in shown for hold in plan.holds for reason in hold.reasons)
        if verdict in ("disruptive", "needs-approval", "safe"):
            assert "when merged" in shown


def test_the_page_calls_no_partial_plan_safe():
    partial = planned().model_copy(update={"validated": False})
    assert "No GPU disruption" not in as_page(partial)
