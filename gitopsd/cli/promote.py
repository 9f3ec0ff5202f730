"""The command `promote`."""

from typing import Annotated

import typer

from gitopsd.cli.exits import DIFFERS
from gitopsd.cli.options import (
    DEFAULT_TIMEOUT,
    ClusterOptions,
    Output,
    Reason,
    SyncName,
    Timeout,
    Yes,
    on_cluster,
    seconds,
)

To = Annotated[
    str | None,
    typer.Option("--to", metavar="COMMIT", help="A commit of the ref. Default: the tip."),
]


@on_cluster
def promote(
    reason: Reason,
    name: SyncName = None,
    to: To = None,
    yes: Yes = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Apply a commit now, without waiting for the Syncs in `after`.

    Later commits wait again. What is disruptive is still held, and then it exits 1.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.model.resources import Request
    from gitopsd.report import words
    from gitopsd.report.text.layout import marked

    with open_session(output, *cluster) as session:
        [view] = session.client.views(session.client.sync(name).name)
        sync, tip = view.sync, None if to else view.tip
        # By its id, so that a push after the question does not ride on the answer.
        commit = tip.id if tip else to
        if upstreams := ", ".join(upstream.sync for upstream in sync.spec.after or ()):
            what = f"{words.short(tip.id)} ({tip.subject})" if tip else to or "The tip"
            warning = marked("warn", "", f"{what} and all before it skip the wait for {upstreams}.")
            session.console.confirm([warning], f"Apply it to {sync.name} now?", yes)
        request = Request(action="promote", reason=reason, commit=commit)
        operation = session.request(sync, request, seconds(timeout))
        session.report(sync, operation)
    if operation.status.holds:
        raise typer.Exit(DIFFERS)
