"""The `demo` command."""

import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from gitopsd.cli.options import Output

Keep = Annotated[
    bool, typer.Option("--keep", help="After the tour, leave it all running until Ctrl-C.")
]


def demo(keep: Keep = False, output: Output = "text") -> None:
    """Play a short tour on a local control plane. Needs no cluster and no Docker."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))

    from gitopsd.cli.demo import tour
    from gitopsd.cli.demo.narrator import Narrator
    from gitopsd.cli.demo.stage import open_stage
    from gitopsd.report.json import dumps

    narrator = Narrator(stderr=output == "json")
    narrator.welcome()
    with open_stage(narrator) as stage:
        tour.play(stage)
        kept = tour.hand_over(stage) if keep else {}
        if output == "json":
            typer.echo(dumps({"steps": narrator.steps, **kept}))
        with suppress(KeyboardInterrupt):
            while keep:
                signal.pause()
    narrator.farewell(kept=keep)
