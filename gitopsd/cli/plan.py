"""The command `plan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gitopsd.cli.exits import DIFFERS, ERROR
from gitopsd.cli.options import (
    ClusterOptions,
    Crds,
    Everything,
    Folder,
    ReviewOutput,
    SyncOption,
    on_cluster,
)

if TYPE_CHECKING:
    from gitopsd.cli.console import Console
    from gitopsd.model.plan import Plan

Base = Annotated[
    str | None,
    typer.Option(
        "--base",
        metavar="DIR_OR_REF",
        help="Compare offline with this folder or Git ref, not with the cluster.",
    ),
]


@on_cluster
def plan(
    folder: Folder,
    sync: SyncOption = None,
    base: Base = None,
    crds: Crds = None,
    everything: Everything = False,
    *,
    cluster: ClusterOptions,
    output: ReviewOutput = "text",
) -> None:
    """Show what would change, and what that does to the GPUs.

    Writes nothing. Exits 1 where something would change. With --base, from a repository's root, it
    covers every Cluster that the change reaches. `-o markdown` is a pull-request comment.
    """
    from gitopsd.cli.console import Console

    _check_flags(sync, base, crds)
    if base is not None:
        from gitopsd.reconcile.offline import plan_against

        _report(Console(output), plan_against(folder, base, crds), everything, live=False)
        return
    from gitopsd.cli.session import open_session

    with open_session(output, *cluster) as session:
        with session.working("Planning"):
            planned = session.client.plan(folder, sync)
        _report(session.console, [planned], everything, live=True)


def _check_flags(sync: str | None, base: str | None, crds: Path | None) -> None:
    if base == "":
        raise typer.BadParameter("it is empty; give a folder or a Git ref", param_hint="--base")
    if base and sync:
        raise typer.BadParameter("--base compares offline, with no Sync", param_hint="--sync")
    if crds and not base:
        raise typer.BadParameter("it needs --base: a cluster has its own CRDs", param_hint="--crds")


def _report(console: "Console", plans: "list[Plan]", everything: bool, live: bool) -> None:
    from gitopsd.model.findings import errors
    from gitopsd.report import json, words
    from gitopsd.report.limits import limits
    from gitopsd.report.markdown import plan as markdown
    from gitopsd.report.text import plan as text

    failed = errors(words.all_findings(plans))
    if console.output == "markdown":
        console.print(markdown.comment(plans, everything, live))
    elif console.output == "json":
        console.json(json.plans(plans))
    else:
        console.show(text.plans(plans, limits(everything), live))
    if failed:
        console.complain(failed)
        raise typer.Exit(ERROR)
    if any(map(words.differs, plans)):
        raise typer.Exit(DIFFERS)
