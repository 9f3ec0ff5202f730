"""`status --watch`: redrawn in place on a terminal, else printed again at each change."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from rich.console import Console
from rich.live import Live
from rich.text import Text

from gitopsd.cli.session import Session
from gitopsd.model.clock import now
from gitopsd.model.findings import Failure, Finding
from gitopsd.model.views import SyncView
from gitopsd.report import json, words
from gitopsd.report.text.findings import findings
from gitopsd.report.text.layout import BLANK, Line, line, sections

Views = Sequence[SyncView]
Draw = Callable[[Views], Iterable[Line]]
Reading = tuple[Views, Sequence[Finding]]
"""The last views that could be read, and why there are no newer ones."""

_PAUSE = 2.0
_MOVES_BY_ITSELF = ("fetchedAt", "observedAt")


def follow(session: Session, name: str | None, views: Views, draw: Draw) -> None:
    readings = _readings(session, name, views)
    if session.console.output == "text" and sys.stdout.isatty():
        _redraw(session, readings, draw)
    else:
        _append(session, readings, draw)


def _readings(session: Session, name: str | None, views: Views) -> Iterator[Reading]:
    """Outlasts an API server that is away, which is when people watch."""
    problems: Sequence[Finding] = ()
    took = 0.0
    while True:
        yield views, problems
        # A large cluster is slow to read, and should not be read without a break.
        time.sleep(max(_PAUSE, 2 * took))
        started = time.monotonic()
        try:
            views, problems = session.client.views(name), ()
            took = time.monotonic() - started
        except Failure as failure:
            if not failure.transient:
                raise
            problems = failure.findings


def _redraw(session: Session, readings: Iterator[Reading], draw: Draw) -> None:
    read_at = now()
    with Live(console=Console(), auto_refresh=False, redirect_stdout=False) as live:
        for views, problems in readings:
            read_at = read_at if problems else now()
            footer = line((f"Read at {words.stamp(read_at)}. Ctrl-C ends this.", "dim"))
            lines = sections(findings(problems), draw(views), [footer])
            shown = session.console.format(lines, sys.stdout)
            live.update(Text.from_ansi(shown.rstrip("\n")), refresh=True)


def _append(session: Session, readings: Iterator[Reading], draw: Draw) -> None:
    console = session.console
    printed, told = None, None
    for views, problems in readings:
        if problems != told:
            console.complain(told := problems)
        state = [{**json.sync(view), **dict.fromkeys(_MOVES_BY_ITSELF)} for view in views]
        if state == printed:
            continue
        printed = state
        if console.output == "json":
            console.print(json.dumps(json.status(views), indent=None))
        else:
            console.show([line(words.stamp(now())), *draw(views), BLANK])
