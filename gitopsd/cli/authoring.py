"""From the cluster back to intent: adopt and import."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from gitopsd.cli.options import (
    OUTPUT,
    ClusterOptions,
    Output,
    on_cluster,
    split_name,
)

NameAndFolder = Annotated[
    list[str],
    typer.Argument(
        metavar="[NAME] DIR",
        help="The Sync, if there are several, and its folder in your checkout.",
        show_default=False,
    ),
]


@on_cluster
def adopt(
    arguments: NameAndFolder,
    only: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="KIND/NAME", help="Only this object. May be repeated."),
    ] = None,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Edit your checkout so that Git wants what was changed by hand.

    It edits only the cluster's own layer, keeps comments and order, and commits nothing.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.reconcile import authoring
    from gitopsd.report import json
    from gitopsd.report.text import adoption

    name, folder = split_name(arguments, "DIR")
    with open_session(output, *cluster) as session:
        sync = session.client.sync(name)
        with session.working("Comparing"):
            named = [session.client.find_object(sync, text) for text in only or ()]
            adopted = authoring.adopt(session.client, sync, Path(folder), named)
    files = [edit.file for edit in adopted.edits]
    new = {edit.file for edit in adopted.edits if not edit.before}
    session.console.result(
        json.adopted(files, [*adopted.skipped, *adopted.cautions]),
        adoption.adopted(files, new, adopted.skipped, adopted.cautions),
    )


@on_cluster
def import_(
    *,
    cluster: ClusterOptions,
    output: Annotated[Literal["yaml", "json"], OUTPUT] = "yaml",
    install: Annotated[
        bool, typer.Option("--install", help="Take over the operators too, with their charts.")
    ] = False,
) -> None:
    """Print a running cluster's Cozystack and GPU set-up as intent.

    It is the shortest intent whose plan changes no spec. What is left to do, such as taking it over
    from Helm, comes first as comments.
    """
    from gitopsd.cli.session import open_session
    from gitopsd.reconcile.authoring import import_cluster
    from gitopsd.report import json, manifests
    from gitopsd.report.text.layout import line

    with (
        open_session(output, *cluster) as session,
        session.working("Reading the cluster"),
    ):
        imported = import_cluster(session.client.api, install=install)
    if not imported.documents:
        session.console.say([line("This cluster has no Cozystack or GPU set-up to import.")])
    if output == "json":
        session.console.json({**json.objects(imported.documents), "steps": list(imported.steps)})
    else:
        steps = manifests.steps(imported.steps)
        session.console.print(steps + manifests.stream(imported.documents))
