"""The commands that apply: sync and approve."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from gitopsd.cli.exits import DIFFERS, ERROR
from gitopsd.cli.options import (
    DEFAULT_TIMEOUT,
    ClusterOptions,
    Everything,
    OptionalReason,
    Output,
    SyncName,
    Timeout,
    Yes,
    on_cluster,
    seconds,
)

if TYPE_CHECKING:
    from gitopsd.cli.session import Ask, Session
    from gitopsd.model.findings import Finding
    from gitopsd.model.plan import Hold
    from gitopsd.model.resources import Sync
    from gitopsd.model.views import Proposal, SyncView
    from gitopsd.report.limits import Limits

Wait = Annotated[
    bool, typer.Option("--wait", help="Then wait until all is healthy, a driver rollout included.")
]
HoldIds = Annotated[
    list[str] | None,
    typer.Option("--id", metavar="ID", help="Approve only this hold. May be repeated."),
]

Only = Annotated[
    list[str] | None,
    typer.Option(
        "--only", metavar="KIND/NAME", help="Heal this object, and do no more. May be repeated."
    ),
]

_REPORT_EVERY = 5.0


@on_cluster
def sync(
    name: SyncName = None,
    wait: Wait = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    reason: OptionalReason = None,
    yes: Yes = False,
    everything: Everything = False,
    only: Only = None,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Fetch and apply now, under any policy and also while suspended.

    On a terminal it first lists the hand edits that it would undo, and asks. It needs no running
    controller. Exits 1 where changes are left held for approval.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.model.clock import now
    from gitopsd.model.resources import Request
    from gitopsd.report import json
    from gitopsd.report.limits import limits
    from gitopsd.report.text import health, layout

    shown = limits(everything)
    with open_session(output, *cluster) as session:
        target, console = session.client.sync(name), session.console
        objects = tuple(session.client.find_object(target, text) for text in only or ())
        request = Request(action="sync", reason=reason or "", only=objects)
        if console.interactive and not yes:
            ask = _asker(session, shown)
            operation = session.agreed(target, request, seconds(timeout), ask)
        else:
            operation = session.request(target, request, seconds(timeout))
        spent = (operation.status.finished or now()) - (operation.status.started or now())
        deadline = time.monotonic() + seconds(timeout) - spent.total_seconds()
        if output == "text" or not wait:
            session.report(target, operation, shown)
        if wait:
            view = _await_health(session, target, deadline)
            problems = [] if view.health == "healthy" else [_unhealthy(view, timeout)]
            found = json.findings([*problems, *operation.status.findings])
            document = {**json.operation(operation), **found, "health": view.health}
            console.result(document, [layout.BLANK, *health.health(view, shown.rows)])
            if problems:
                console.complain(problems)
                raise typer.Exit(ERROR)
    if operation.status.outcome == "held" or operation.status.holds:
        raise typer.Exit(DIFFERS)


@on_cluster
def approve(
    name: SyncName = None,
    ids: HoldIds = None,
    reason: OptionalReason = None,
    yes: Yes = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    everything: Everything = False,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Show what is held and what it would hit now, ask, and apply it.

    An approval is for exactly what was shown: a later commit never rides on it.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.model.findings import Failure, errors
    from gitopsd.model.resources import Request
    from gitopsd.report import words
    from gitopsd.report.limits import limits
    from gitopsd.report.text import layout, plan

    with open_session(output, *cluster) as session:
        target = session.client.sync(name)
        with session.working("Planning"):
            preview = session.client.preview(target)
        if errors(preview.findings) and not preview.holds:
            raise Failure(*errors(preview.findings))
        holds = _chosen(preview.holds, ids)
        if not holds:
            nothing = layout.marked("good", f"Nothing is held in {target.name}.")
            session.console.result({"changes": [], "holds": [], "findings": []}, [nothing])
            return
        damage = words.damage([hold.impact for hold in holds])
        question = f"Approve {words.count(len(holds), 'hold')} in {target.name}?"
        question = f"This {damage}. {question}" if damage else question
        session.console.confirm(plan.holds(holds, limits(everything)), question, yes)
        approved = tuple(hold.id for hold in holds)
        request = Request(action="approve", holds=approved, reason=reason or "")
        operation = session.request(target, request, seconds(timeout))
        session.report(target, operation, limits(everything))


def _chosen(holds: "Sequence[Hold]", ids: list[str] | None) -> "Sequence[Hold]":
    from gitopsd.model.findings import failure

    current = [hold.id for hold in holds]
    if unknown := [id for id in ids or () if id not in current]:
        now = f"Held now: {', '.join(current)}." if current else "Nothing is held now."
        hint = f"An id stands for exactly one held change, and ends with it. {now}"
        raise failure("cli/unknown-hold", f'no hold has the id "{unknown[0]}"', hint)
    return [hold for hold in holds if not ids or hold.id in ids]


def _asker(session: "Session", limits: "Limits") -> "Ask":
    """It asks where hand edits would be undone, and always once it has asked."""
    from gitopsd.report import words
    from gitopsd.report.text import proposals

    asked = False

    def ask(target: "Sync", proposal: "Proposal") -> bool:
        nonlocal asked
        if asked := asked or bool(proposal.undone):
            edits = f"Undo the edits of {words.count(len(proposal.undone), 'object')}"
            question = f"{edits} and sync" if proposal.undone else "Sync"
            question = f"{edits} in" if proposal.request.only else question
            shown = proposals.proposal(target, proposal, limits)
            session.console.confirm(shown, f"{question} {target.name}?", yes=False)
        return asked

    return ask


def _await_health(session: "Session", target: "Sync", deadline: float) -> "SyncView":
    from gitopsd.report.text import health, layout

    told = ""
    with session.working("Waiting until healthy"):
        while True:
            left = max(0.0, deadline - time.monotonic())
            view = session.client.wait_healthy(target, min(left, _REPORT_EVERY))
            if view.health in ("healthy", "failed") or left <= _REPORT_EVERY:
                return view
            for worst in health.unhealthy(view)[:1]:
                if done := sum(node.state == "done" for node in worst.nodes):
                    session.progress.progress("Nodes upgraded", done, len(worst.nodes))
                news = f"Waiting for {worst.object}: {worst.message or worst.state}"
                if news != told:
                    session.console.say([layout.line((news, "dim"))])
                told = news


def _unhealthy(view: "SyncView", timeout: str) -> "Finding":
    from gitopsd.model.findings import Finding
    from gitopsd.report import advice

    name, watch = view.sync.name, advice.command(view.sync, "status", "--watch")
    if view.health == "failed":
        hint = f"Push a fix, or run `{advice.next_command(view) or watch}`."
        return Finding(code="cli/unhealthy", message=f"{name} was applied, but failed", hint=hint)
    message = f"{name} was applied, but is not healthy after {timeout}"
    return Finding(code="cli/timeout", message=message, hint=f"Follow it with `{watch}`.")
