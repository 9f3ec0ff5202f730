"""A spinner, then a bar, on a terminal's stderr. Nothing is left of it afterwards."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gitopsd.model.views import Observer
from gitopsd.report import escape


class Progress(Observer):
    def __init__(self) -> None:
        self._advance: Callable[[str, int, int], None] | None = None

    def progress(self, task: str, done: int, total: int) -> None:
        if advance := self._advance:
            advance(task, done, total)

    @contextmanager
    def of(self, work: str) -> Iterator[None]:
        if not sys.stderr.isatty():
            yield
            return
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.SpinnerColumn(finished_text="…"),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=30),
            progress.TextColumn("{task.fields[count]}", style="dim"),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        id = bar.add_task(escape.line(work), total=None, count="")

        def advance(task: str, done: int, total: int) -> None:
            label, count = escape.line(task), f"{done:,}/{total:,}"
            # Short of its total, so that the spinner and the clock run on into the next task.
            bar.update(id, description=label, completed=done, total=total + 1e-6, count=count)

        self._advance = advance
        try:
            with bar:
                yield
        finally:
            self._advance = None
