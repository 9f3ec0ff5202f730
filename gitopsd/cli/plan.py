"""The command `plan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gitopsd.cli.exits import DIFFERS, ERROR
from gitopsd.cli.options import (
    ClusterOptions,
    Crds,
    Everything,
    Folder,
    Offline,
    ReviewOutput,
    SyncOption,
    on_cluster,
)

if TYPE_CHECKING:
    from gitopsd.cli.terminal.console import Console
    from gitopsd.model.plan import Plan

Base = Annotated[
    str | None,
    typer.Option(
        "--base",
        metavar="DIR_OR_REF",
        help="Compare offline with this folder or Git ref, not with the cluster.",
    ),
]
Review = Annotated[
    bool,
    typer.Option("--review", help="For a repository that another tool applies. Only reads."),
]
# The model's Verdict is not imported, as that would load pydantic for `--help`.
FailOn = Annotated[
    Literal[
        "blocked",
        "disruptive",
        "needs-approval",
        "not-assessed",
        "incomplete",
        "safe",
        "no-changes",
    ]
    | None,
    typer.Option(
        "--fail-on",
        metavar="VERDICT",
        help="Exit 1 only at this verdict or a worse one. From the worst: blocked, disruptive, "
        "needs-approval, not-assessed, incomplete, safe, no-changes.",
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
    review: Review = False,
    fail_on: FailOn = None,
    offline: Offline = False,
) -> None:
    """Show what would change, and what that does to the GPUs.

    Writes nothing. Exits 1 where something would change. With --base, from a repository's root, it
    covers every Cluster that the change reaches. `-o markdown` is a pull-request comment.
    """
    from gitopsd.cli.terminal.console import Console

    _check_flags(sync, base, crds, review)
    if base is not None:
        from gitopsd.reconcile.offline import plan_against

        console = Console(output)
        plans = plan_against(folder, base, crds, review=review, fetch=not offline)
    else:
        from gitopsd.cli.session import open_session

        with open_session(output, *cluster) as session, session.working("Planning"):
            console, client = session.console, session.client
            if review:
                plans = client.review(folder, fetch=not offline)
            else:
                plans = [client.plan(folder, sync, fetch=not offline)]
    plans = [one.model_copy(update={"review": review or one.review}) for one in plans]
    _report(console, plans, everything, live=base is None)
    raise typer.Exit(_exit_code(plans, fail_on))


def _check_flags(sync: str | None, base: str | None, crds: Path | None, review: bool) -> None:
    if base == "":
        raise typer.BadParameter("it is empty; give a folder or a Git ref", param_hint="--base")
    if base and sync:
        raise typer.BadParameter("--base compares offline, with no Sync", param_hint="--sync")
    if review and sync:
        raise typer.BadParameter("--review needs no Sync", param_hint="--sync")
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


def _exit_code(plans: "list[Plan]", fail_on: FailOn) -> int:
    from gitopsd.model.verdict import overall, reaches
    from gitopsd.report.words import differs

    if fail_on:
        return DIFFERS if reaches(overall(plans), fail_on) else 0
    if overall(plans) == "blocked":
        return ERROR
    return DIFFERS if any(map(differs, plans)) else 0
