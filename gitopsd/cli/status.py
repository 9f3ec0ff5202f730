"""The commands that read a Sync's records: status and history."""

from typing import Annotated

import typer

from gitopsd.cli.options import (
    ClusterOptions,
    Everything,
    Output,
    SyncName,
    on_cluster,
)

Watch = Annotated[bool, typer.Option("--watch", "-w", help="Follow it until Ctrl-C.")]
Limit = Annotated[
    int | None,
    typer.Option("--limit", min=1, metavar="N", help="Only the newest N. Default as text: 20."),
]
WithChanges = Annotated[bool, typer.Option("--changes", help="Show what each one changed.")]

_SCREENFUL = 20


@on_cluster
def status(
    name: SyncName = None,
    watch: Watch = False,
    everything: Everything = False,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Show where a Sync stands, and which command comes next.

    Is it at Git's tip, is it healthy, what is held, drifted or paused, and how fresh is all that?
    Without NAME, several Syncs are shown as a table.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.cli.watch import follow
    from gitopsd.report import json
    from gitopsd.report.limits import limits
    from gitopsd.report.text.status import status as text

    with open_session(output, *cluster) as session:
        with session.working("Reading"):
            views = session.client.views(name)
        if watch:
            follow(
                session, name, views, lambda now: text(now, cluster.namespace, limits(everything))
            )
        else:
            session.console.result(
                json.status(views), text(views, cluster.namespace, limits(everything))
            )


@on_cluster
def history(
    name: SyncName = None,
    limit: Limit = None,
    with_changes: WithChanges = False,
    everything: Everything = False,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """List what was done, by whom and why, newest first."""
    from gitopsd.cli.session import open_session
    from gitopsd.planning.records import whole_operation
    from gitopsd.report import json
    from gitopsd.report.limits import limits
    from gitopsd.report.text import operations

    with open_session(output, *cluster) as session:
        recorded = session.client.history(session.client.sync(name))
    unlimited = everything or output == "json"
    shown = recorded[: limit or (None if unlimited else _SCREENFUL)]
    shown = list(map(whole_operation, shown))
    left_out = 0 if limit else len(recorded) - len(shown)
    lines = operations.history(shown, limits(everything), left_out, with_changes)
    session.console.result(json.history(shown), lines)
