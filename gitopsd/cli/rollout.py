"""`gitopsd rollout`: seeing and steering a driver rollout."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from gitopsd.cli.options import (
    DEFAULT_TIMEOUT,
    ClusterOptions,
    Everything,
    OptionalReason,
    Output,
    Reason,
    SyncName,
    Timeout,
    Yes,
    complete_sync,
    on_cluster,
    seconds,
    split_name,
)

if TYPE_CHECKING:
    from gitopsd.model.rollout.state import RolloutAction

HELP = "See and steer a driver rollout: status, pause, resume, abort, skip, evict."
_LONGEST_NODE_NAME = 253
NameAndNode = Annotated[
    list[str],
    typer.Argument(
        metavar="[NAME] NODE",
        help="The Sync, if there are several, and the node.",
        autocompletion=complete_sync,
        show_default=False,
    ),
]


@on_cluster
def status(
    name: SyncName = None,
    everything: Everything = False,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Show each node's state, and the jobs that it waits for."""
    from gitopsd.cli.session import open_session
    from gitopsd.report import json
    from gitopsd.report.limits import limits
    from gitopsd.report.text import rollout

    with open_session(output, *cluster) as session:
        views = session.client.views(session.client.sync(name).name, live=False)
    session.console.result(json.status(views), rollout.screen(views[0], limits(everything)))


@on_cluster
def pause(
    reason: Reason,
    name: SyncName = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Start no further node. Waiting nodes take work again; those under way finish."""
    _order("rollout-pause", name, reason, timeout, cluster, output)


@on_cluster
def resume(
    name: SyncName = None,
    reason: OptionalReason = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Go on after a pause, a failure or an abort, or outside the window."""
    _order("rollout-resume", name, reason or "", timeout, cluster, output)


@on_cluster
def abort(
    reason: Reason,
    name: SyncName = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """End the rollout. Each node keeps the driver that it has, and takes work again."""
    _order("rollout-abort", name, reason, timeout, cluster, output)


@on_cluster
def skip(
    arguments: NameAndNode,
    reason: Reason,
    timeout: Timeout = DEFAULT_TIMEOUT,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Leave a node out of the rollout."""
    name, node = _name_and_node(arguments)
    _order("rollout-skip", name, reason, timeout, cluster, output, node)


@on_cluster
def evict(
    arguments: NameAndNode,
    reason: Reason,
    yes: Yes = False,
    timeout: Timeout = DEFAULT_TIMEOUT,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Evict the GPU pods that a node waits for, within their disruption budgets.

    On a terminal it names them and asks first.
    """
    name, node = _name_and_node(arguments)
    _order("rollout-evict", name, reason, timeout, cluster, output, node, asks=not yes)


def _name_and_node(arguments: list[str]) -> tuple[str | None, str]:
    name, node = split_name(arguments, "NODE")
    if len(node) > _LONGEST_NODE_NAME:
        raise typer.BadParameter(f"a node's name has at most {_LONGEST_NODE_NAME} characters")
    return name, node.removeprefix("node/")


def _order(
    action: "RolloutAction",
    name: str | None,
    reason: str,
    timeout: str,
    cluster: ClusterOptions,
    output: Output,
    node: str | None = None,
    *,
    asks: bool = False,
) -> None:
    from gitopsd.cli.session import open_session
    from gitopsd.model.resources import Request
    from gitopsd.report import json
    from gitopsd.report.text import rollout

    with open_session(output, *cluster) as session:
        sync, console = session.client.sync(name), session.console
        if asks and console.interactive and (pods := list(rollout.awaited(sync, node or ""))):
            console.confirm(pods, f"Evict these from {node}? Their work is lost.", False)
        request = Request(action=action, reason=reason, node=node)
        operation = session.request(sync, request, seconds(timeout))
        console.result(
            json.operation(operation), rollout.answer(session.client.sync(sync.name), operation)
        )


COMMANDS: tuple[Callable[..., None], ...] = (status, pause, resume, abort, skip, evict)
