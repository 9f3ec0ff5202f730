"""The on-call controls: suspend, resume, rollback and ack."""

from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from gitopsd.model.resources import Sync
    from gitopsd.model.views import Proposal

SuspendFor = Annotated[
    str | None, duration_option("--for", "Resume by itself after this long, such as 2h.")
]
Extend = Annotated[
    bool, typer.Option("--extend", help="Add --for to the suspension that stands, or lift its end.")
]
AckFor = Annotated[str | None, duration_option("--for", "How long, such as 7d.")]
End = Annotated[bool, typer.Option("--end", help="End the object's ack now.")]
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
    reason: OptionalReason = None,
    name: SyncName = None,
    duration: SuspendFor = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    extend: Extend = False,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Stop applying commits and healing. Drift is still reported.

    It needs --reason, or --extend.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.model.resources import Request

    if not extend:
        _require({"--reason": reason})
    with open_session(output, *cluster) as session:
        sync = session.client.sync(name)
        request = Request(action="suspend", reason=reason or "", duration=duration, extend=extend)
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

    On a terminal it asks first if that undoes hand edits, or applies what was rolled back.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.model.resources import Request
    from gitopsd.report import advice, words
    from gitopsd.report.limits import Limits
    from gitopsd.report.text import proposals
    from gitopsd.report.text.layout import Line, line, marked, sections

    asked = False

    def warnings(sync: "Sync") -> list[Line]:
        undone = sync.status.pin and advice.undone_tip(*session.client.views(sync.name))
        tip = "The tip, as last fetched, is still the undone"
        return [marked("warn", f"{tip} {words.short(undone.id)}.")] if undone else []

    def ask(sync: "Sync", proposal: "Proposal") -> bool:
        nonlocal asked
        warned = warnings(sync)
        if asked := asked or bool(warned or proposal.undone):
            paused = [line(f"It is {state}") for state in advice.pauses(sync)]
            shown = sections(paused, proposals.proposal(sync, proposal, Limits()), warned)
            again = ", and apply it again" if warned else ""
            console.confirm(shown, f"Resume {sync.name}{again}?", yes=False)
        return asked

    with open_session(output, *cluster) as session:
        sync, console = session.client.sync(name), session.console
        request = Request(action="resume", reason=reason or "")
        if console.interactive and not yes:
            operation = session.agreed(sync, request, seconds(timeout), ask)
        else:
            console.say(warnings(sync))
            operation = session.request(sync, request, seconds(timeout))
        session.report(sync, operation)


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
    from gitopsd.report.text import proposals

    def ask(sync: "Sync", proposal: "Proposal") -> bool:
        plan = proposal.plan
        if errors(plan.findings) or plan.commit is None:
            raise Failure(*errors(plan.findings))
        approval = ", approving what is held," if proposal.request.holds else ""
        question = f"Roll {sync.name} back to {words.short(plan.commit.id)}{approval} and pin it?"
        shown = proposals.proposal(sync, proposal, limits(everything))
        session.console.confirm(shown, question, yes)
        return not yes

    with open_session(output, *cluster) as session:
        sync = session.client.sync(name)
        request = Request(action="rollback", reason=reason, commit=to)
        operation = session.agreed(sync, request, seconds(timeout), ask)
        session.report(sync, operation, limits(everything))
    if operation.status.holds:
        raise typer.Exit(DIFFERS)


@on_cluster
def ack(
    arguments: NameAndObject,
    reason: OptionalReason = None,
    duration: AckFor = None,
    sync_name: SyncOption = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    end: End = False,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Accept one object's drift for a while: no healing and no alerts.

    Run it before a hand edit, and the edit is not undone. It needs --reason and --for, or --end.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.model.resources import Request

    name, wanted = split_name(arguments, "KIND/NAME")
    if name and sync_name and name != sync_name:
        raise typer.BadParameter(f"the Sync is already given as {name}", param_hint="--sync")
    if end and duration:
        raise typer.BadParameter("an ack that ends now lasts no longer", param_hint="--for")
    if not end:
        _require({"--reason": reason, "--for": duration})
    with open_session(output, *cluster) as session:
        sync = session.client.sync(name or sync_name)
        found = session.client.find_object(sync, wanted)
        request = Request(
            action="ack", reason=reason or "", duration=duration, object=found, end=end
        )
        session.report(sync, session.request(sync, request, seconds(timeout)))


def _require(options: dict[str, str | None]) -> None:
    """For options that another flag can make needless, which Typer cannot declare."""
    if missing := [flag for flag, value in options.items() if value is None]:
        raise typer.BadParameter("this option is missing", param_hint=missing[0])
