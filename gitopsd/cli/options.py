"""Options that commands share. Imports nothing heavy, since `--help` loads it."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer

if TYPE_CHECKING:
    from gitopsd.model.views import Observer
    from gitopsd.reconcile.client import Client

# Not taken from the model, which would load pydantic for `--help`.
DEFAULT_NAMESPACE = "gitopsd"
LONGEST_REASON = 1000
DEFAULT_TIMEOUT = "10m"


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


def seconds(duration: str) -> float:
    from gitopsd.model.clock import parse_duration

    return parse_duration(duration).total_seconds()


def check_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?", text):
        raise typer.BadParameter(f'{text!r} is not a name of lower-case letters, digits and "-"')
    return text


def check_reason(text: str | None) -> str | None:
    if text is not None and not 0 < len(text.strip()) <= LONGEST_REASON:
        raise typer.BadParameter(f"say why, in 1 to {LONGEST_REASON:,} characters")
    return text and text.strip()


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
    str,
    typer.Option(
        "--namespace", "-n", metavar="NAME", callback=check_name, help="The namespace of the Syncs."
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Everything = Annotated[bool, typer.Option("--all", help="List everything and shorten nothing.")]
REASON = typer.Option(
    "--reason", metavar="TEXT", callback=check_reason, help="Why. Status and history show it."
)
Reason = Annotated[str, REASON]
OptionalReason = Annotated[str | None, REASON]
Timeout = Annotated[str, duration_option("--timeout", "How long to wait for the outcome.")]
Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="A cluster's folder.", show_default=False)
]
Offline = Annotated[
    bool,
    typer.Option(
        "--offline", envvar="GITOPSD_OFFLINE", help="Fetch no chart. Cached ones are still used."
    ),
]
Crds = Annotated[
    Path | None,
    typer.Option("--crds", metavar="DIR", help="Check against the CRDs in this folder, offline."),
]
SyncOption = Annotated[
    str | None,
    typer.Option(
        "--sync",
        metavar="NAME",
        help="The Sync, where there are several.",
        autocompletion=complete_sync,
    ),
]
SyncName = Annotated[
    str | None,
    typer.Argument(
        metavar="[NAME]",
        help="The Sync. May be left out where there is only one.",
        autocompletion=complete_sync,
        show_default=False,
    ),
]


class ClusterOptions(NamedTuple):
    """The options that say which cluster a command uses, and where its Syncs are."""

    kubeconfig: Kubeconfig = None
    context: KubeContext = None
    namespace: Namespace = DEFAULT_NAMESPACE


def on_cluster(command: Callable[..., None]) -> Any:
    """Declares the fields of ClusterOptions as options, in place of the parameter `cluster`."""
    declared = inspect.signature(command)
    options = inspect.signature(ClusterOptions).parameters.values()
    signature = declared.replace(
        parameters=[
            parameter.replace(kind=parameter.POSITIONAL_OR_KEYWORD)
            for own in declared.parameters.values()
            for parameter in (options if own.name == "cluster" else [own])
        ]
    )

    @functools.wraps(command)
    def gathered(*arguments: Any, **named: Any) -> None:
        given = signature.bind(*arguments, **named).arguments
        cluster = {name: given.pop(name) for name in ClusterOptions._fields if name in given}
        command(**given, cluster=ClusterOptions(**cluster))

    gathered.__signature__ = signature  # type: ignore[attr-defined]
    gathered.__annotations__ = {name: one.annotation for name, one in signature.parameters.items()}
    return gathered


def split_name(arguments: list[str], last: str) -> tuple[str | None, str]:
    """For `[NAME] LAST`, which Typer cannot declare: the optional argument comes first."""
    if len(arguments) > 2:
        raise typer.BadParameter(f"give {last}, after the Sync's name or alone")
    return (arguments[0] if len(arguments) == 2 else None), arguments[-1]


@contextmanager
def open_client(
    kubeconfig: str | None, context: str | None, namespace: str, observer: "Observer | None" = None
) -> Iterator["Client"]:
    from gitopsd.cluster.connection import connect
    from gitopsd.model.views import Observer
    from gitopsd.reconcile.client import Client

    with closing(connect(kubeconfig, context)) as api:
        yield Client(api, namespace, observer or Observer())
