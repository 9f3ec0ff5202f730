"""The commands that keep running: the controller, and the page on loopback."""

import json
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gitopsd.cli.options import (
    ClusterOptions,
    Output,
    on_cluster,
)

if TYPE_CHECKING:
    from gitopsd.cluster.api import Api

Listen = Annotated[
    str | None,
    typer.Option(
        "--listen",
        metavar="HOST:PORT",
        help="Serve the page, metrics, probes and webhooks. :8080 means every address.",
    ),
]
AllowedHosts = Annotated[
    list[str] | None,
    typer.Option(
        "--allowed-host",
        metavar="NAME",
        help="A name that the page is reached by, such as an ingress's. May be repeated.",
    ),
]
LogFormat = Annotated[
    Literal["text", "json"] | None,
    typer.Option("--log-format", help="The format of the log. Default: that of --output."),
]
LogLevel = Annotated[
    Literal["debug", "info", "warning", "error"],
    typer.Option("--log-level", help="The least that is logged."),
]
Port = Annotated[int, typer.Option("--port", min=0, max=65535, help="0 takes any free port.")]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Only print the link.")]


@on_cluster
def run(
    listen: Listen = None,
    allowed_hosts: AllowedHosts = None,
    log_format: LogFormat = None,
    log_level: LogLevel = "info",
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Run the controller, for all Syncs of the namespace."""
    with _stop_signal() as stop:
        from gitopsd.cluster.connection import connect
        from gitopsd.report import logs

        logs.configure(log_format or output, log_level)
        with (
            closing(connect(cluster.kubeconfig, cluster.context)) as api,
            running_controller(api, cluster.namespace, listen, allowed_hosts or ()),
        ):
            stop.wait()


@on_cluster
def ui(
    port: Port = 0,
    no_browser: NoBrowser = False,
    *,
    cluster: ClusterOptions,
    output: Output = "text",
) -> None:
    """Open the web page on this machine, with your kubeconfig's rights."""
    with _stop_signal() as stop:
        import webbrowser

        from gitopsd.cluster.connection import connect

        with (
            closing(connect(cluster.kubeconfig, cluster.context)) as api,
            local_page(api, cluster.namespace, port) as url,
        ):
            typer.echo(json.dumps({"url": url}) if output == "json" else url)
            if output == "text":
                typer.echo("The link works once, in one browser. Ctrl-C stops the page.", err=True)
            if not no_browser:
                # A browser that is not yet running may not return until it is closed.
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            stop.wait()


@contextmanager
def running_controller(
    api: "Api", namespace: str, listen: str | None = None, allowed_hosts: Sequence[str] = ()
) -> Iterator[str | None]:
    """The controller and its signals. Gives the URL that it serves, if it listens."""
    from gitopsd.cli.process import share_one_heap
    from gitopsd.model.views import Observer
    from gitopsd.reconcile.controller import Controller
    from gitopsd.report.commit_statuses import CommitStatuses
    from gitopsd.report.logs import RunLog
    from gitopsd.report.notifications import Notifier
    from gitopsd.source.statuses import post

    share_one_heap()
    with ExitStack() as stack:
        notifier = Notifier(lambda name: controller.secret(name))
        stack.callback(notifier.close)
        statuses = CommitStatuses(lambda sync, state: post(sync, controller.secret, state))
        observers: list[Observer] = [RunLog(), notifier, statuses]
        if listen is not None:
            from gitopsd.report.metrics import Metrics
            from gitopsd.web.app import controller_app
            from gitopsd.web.server import Server

            server = stack.enter_context(closing(Server(listen)))
            metrics = Metrics(lambda: len(controller.syncs()))
            notifier.count = statuses.count = metrics.notified
            observers.append(metrics)
        controller: Controller = Controller(api, namespace, observers)
        if listen is not None:
            app = controller_app(api, namespace, controller, metrics, [server.host, *allowed_hosts])
        stack.callback(controller.stop)
        controller.start()
        if listen is not None:
            server.start(app)
        yield server.url if listen is not None else None


@contextmanager
def local_page(api: "Api", namespace: str, port: int = 0) -> Iterator[str]:
    """The page on loopback. Gives its one-time link."""
    from gitopsd.web.app import local_app
    from gitopsd.web.guards.sessions import LinkSession
    from gitopsd.web.server import Server

    session = LinkSession(api, namespace)
    with closing(Server(f"127.0.0.1:{port}")) as server:
        server.start(local_app(session))
        yield server.url + session.link


@contextmanager
def _stop_signal() -> Iterator[threading.Event]:
    stop = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM)
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
