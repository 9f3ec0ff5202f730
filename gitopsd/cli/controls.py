"""The on-call controls: suspend, resume, rollback and ack."""

from typing import Annotated

import typer

from gitopsd.cli.exits import DIFFERS
from gitopsd.cli.options import (
    DEFAULT_TIMEOUT,
    ClusterOptions,
    Everything,
    OptionalReason,
    Output,
    Reason,
    SyncName,
    SyncOption,
    Timeout,
    Yes,
    complete_sync,
    duration_option,
    on_cluster,
    seconds,
    split_name,
)

SuspendFor = Annotated[
    str | None, duration_option("--for", "Resume by itself after this long, such as 2h.")
]
AckFor = Annotated[str, duration_option("--for", "How long, such as 7d.")]
To = Annotated[
    str | None,
    typer.Option(
        "--to",
        metavar="COMMIT",
        help="A commit that was applied before. Default: the last healthy.",
    ),
]
NameAndObject = Annotated[
    list[str],
    typer.Argument(
        metavar="[NAME] KIND/NAME",
        help="The Sync, if there are several, and the object: KIND/NAME or KIND/NAMESPACE/NAME.",
        autocompletion=complete_sync,
        show_default=False,
    ),
]


@on_cluster
def suspend(
    reason: Reason,
    name: SyncName = None,
    duration: SuspendFor = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Stop applying commits and healing. Drift is still reported."""
    from gitopsd.cli.session import open_session
    from gitopsd.model.resources import Request

    with open_session(output, *cluster) as session:
        sync = session.client.sync(name)
        request = Request(action="suspend", reason=reason, duration=duration)
        session.report(sync, session.request(sync, request, seconds(timeout)))


@on_cluster
def resume(
    name: SyncName = None,
    reason: OptionalReason = None,
    yes: Yes = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """End a suspension or a rollback's pin, and follow Git again.

    On a terminal it asks first if the tip is still a commit that was rolled back.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.model.resources import Request
    from gitopsd.report import advice, words
    from gitopsd.report.text.layout import marked

    with open_session(output, *cluster) as session:
        sync, console = session.client.sync(name), session.console
        if sync.status.pin and (undone := advice.undone_tip(*session.client.views(sync.name))):
            commit = words.short(undone.id)
            warning = marked("warn", f"The tip, as last fetched, is still the undone {commit}.")
            if console.interactive:
                console.confirm([warning], f"Resume {sync.name}, and apply it again?", yes)
            else:
                console.say([warning])
        request = Request(action="resume", reason=reason or "")
        session.report(sync, session.request(sync, request, seconds(timeout)))


@on_cluster
def rollback(
    reason: Reason,
    name: SyncName = None,
    to: To = None,
    yes: Yes = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    everything: Everything = False,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Go back to an earlier commit, and stay there until `resume`.

    It shows the plan and asks. Agreeing approves the holds that the plan shows.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.model.findings import Failure, errors
    from gitopsd.model.resources import Request
    from gitopsd.report import words
    from gitopsd.report.limits import limits
    from gitopsd.report.text.plan import rollback as preview

    with open_session(output, *cluster) as session:
        sync = session.client.sync(name)
        with session.working("Planning"):
            plan = session.client.rollback_plan(sync, to)
        if errors(plan.findings) or plan.commit is None:
            raise Failure(*errors(plan.findings))
        approval = ", approving what is held," if plan.holds else ""
        question = f"Roll {sync.name} back to {words.short(plan.commit.id)}{approval} and pin it?"
        session.console.confirm(preview(sync, plan, limits(everything)), question, yes)
        holds = tuple(hold.id for hold in plan.holds)
        request = Request(action="rollback", reason=reason, commit=plan.commit.id, holds=holds)
        operation = session.request(sync, request, seconds(timeout))
        session.report(sync, operation, limits(everything))
    if operation.status.holds:
        raise typer.Exit(DIFFERS)


@on_cluster
def ack(
    arguments: NameAndObject,
    reason: Reason,
    duration: AckFor,
    sync_name: SyncOption = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Accept one object's drift for a while: no healing and no alerts.

    Run it before a hand edit, and the edit is not undone.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.model.resources import Request

    name, wanted = split_name(arguments, "KIND/NAME")
    if name and sync_name and name != sync_name:
        raise typer.BadParameter(f"the Sync is already given as {name}", param_hint="--sync")
    with open_session(output, *cluster) as session:
        sync = session.client.sync(name or sync_name)
        found = session.client.find_object(sync, wanted)
        request = Request(action="ack", reason=reason, duration=duration, object=found)
        session.report(sync, session.request(sync, request, seconds(timeout)))
