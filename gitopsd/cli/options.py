"""Options that commands share. Imports nothing heavy, since `--help` loads it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from gitopsd.model.views import Observer
    from gitopsd.reconcile.client import Client

# Not taken from the model, which would load pydantic for `--help`.
DEFAULT_NAMESPACE = "gitopsd"


def complete_sync(ctx: typer.Context) -> list[str]:
    """The Syncs of the cluster that the line so far names."""
    from gitopsd.model.findings import Failure

    given = ctx.params
    namespace = given.get("namespace") or DEFAULT_NAMESPACE
    try:
        with open_client(given.get("kubeconfig"), given.get("context"), namespace) as client:
            return [sync.name for sync in client.syncs()]
    except Failure:
        return []


def check_duration(text: str | None) -> str | None:
    if text is not None:
        from gitopsd.model.clock import parse_duration

        try:
            parse_duration(text)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None
    return text


def duration_option(flag: str, help: str) -> object:
    return typer.Option(flag, metavar="DURATION", callback=check_duration, help=help)


OUTPUT = typer.Option("--output", "-o", help="The format of the result.")
Output = Annotated[Literal["text", "json"], OUTPUT]
ReviewOutput = Annotated[Literal["text", "json", "markdown"], OUTPUT]
Kubeconfig = Annotated[
    str | None,
    typer.Option("--kubeconfig", metavar="FILE", help="Default: $KUBECONFIG or ~/.kube/config."),
]
KubeContext = Annotated[
    str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig's context to use.")
]
Namespace = Annotated[
    str, typer.Option("--namespace", "-n", metavar="NAME", help="The namespace of the Syncs.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Everything = Annotated[bool, typer.Option("--all", help="List everything and shorten nothing.")]
SyncName = Annotated[
    str | None,
    typer.Argument(
        metavar="[NAME]",
        help="The Sync. May be left out where there is only one.",
        autocompletion=complete_sync,
        show_default=False,
    ),
]


@contextmanager
def open_client(
    kubeconfig: str | None, context: str | None, namespace: str, observer: "Observer | None" = None
) -> Iterator["Client"]:
    from gitopsd.cluster.connection import connect
    from gitopsd.model.views import Observer
    from gitopsd.reconcile.client import Client

    with closing(connect(kubeconfig, context)) as api:
        yield Client(api, namespace, observer or Observer())
