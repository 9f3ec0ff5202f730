"""Results go to stdout and all else to stderr: styled on a terminal, plain and unwrapped if not."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TextIO

import typer
from rich.text import Text

from gitopsd.cli.exits import BROKEN_PIPE
from gitopsd.model.findings import Finding, failure
from gitopsd.model.record import Json
from gitopsd.report.text.findings import findings
from gitopsd.report.text.layout import BLANK, Line, text

if TYPE_CHECKING:
    import rich.console

_NARROWEST_COLUMN = 24
_KUBECTL = re.compile(r"(?:^|(?<=[&|;] )|(?<=\$\())kubectl(?= )")


@dataclass(frozen=True)
class Console:
    output: str
    cluster_flags: Sequence[str] = ()
    """Added to every suggested command, so that a pasted one reaches the same cluster."""

    @property
    def interactive(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()

    def print(self, result: str) -> None:
        write(sys.stdout, result.removesuffix("\n") + "\n" if result else "")

    def json(self, document: Json) -> None:
        from gitopsd.report import json

        self.print(json.dumps(document))

    def result(self, document: Json, lines: Iterable[Line]) -> None:
        if self.output == "json":
            self.json(document)
        else:
            self.show(lines)

    def show(self, lines: Iterable[Line]) -> None:
        write(sys.stdout, self.format(lines, sys.stdout))

    def say(self, lines: Iterable[Line]) -> None:
        write(sys.stderr, self.format(lines, sys.stderr))

    def complain(self, found: Sequence[Finding]) -> None:
        self.say(findings(found))

    def confirm(self, preview: Iterable[Line], question: str, yes: bool) -> None:
        """Shows what is about to be done, and raises Failure unless that is agreed to."""
        asking = self.interactive and not yes
        if self.output == "text" and (sys.stdout.isatty() or not asking):
            self.show([*preview, BLANK])
        else:
            self.say([*preview, BLANK])
        if yes:
            return
        if not asking:
            message = "this needs your confirmation, and there is no terminal to ask on"
            raise failure("cli/no-terminal", message, "Pass --yes to go ahead without asking.")
        prompt = Line(Text(), text((question, "bold"), " [y/N]"))
        write(sys.stderr, self.format([prompt], sys.stderr).rstrip("\n") + " ")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise failure("cli/declined", "not confirmed, so nothing was changed", "")

    def format(self, lines: Iterable[Line], stream: TextIO) -> str:
        targeted = map(self._targeted, lines)
        if not (stream.isatty() or os.environ.get("FORCE_COLOR")):
            return "".join(f"{line.plain}\n" for line in targeted)
        import rich.console

        terminal = rich.console.Console(file=stream, soft_wrap=True)
        with terminal.capture() as captured:
            for row in (row for line in targeted for row in _wrapped(line, terminal)):
                row.rstrip()
                terminal.print(row)
        return captured.get()

    def _targeted(self, line: Line) -> Line:
        if line.kind != "command" or not self.cluster_flags:
            return line
        flags, words = shlex.join(self.cluster_flags), line.body.plain
        if words.startswith("gitopsd "):
            words = f"{words} {flags}"
        else:
            words = _KUBECTL.sub(lambda _: f"kubectl {flags}", words)
        return replace(line, body=text((words, str(line.body.spans[0].style))))


def write(stream: TextIO, content: str) -> None:
    try:
        stream.write(content)
        stream.flush()
    except BrokenPipeError:
        # Or Python would complain as it flushes the stream once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise typer.Exit(BROKEN_PIPE) from None


def _wrapped(line: Line, terminal: "rich.console.Console") -> Iterator[Text]:
    room = terminal.width - line.lead.cell_len
    if line.kind != "prose" or line.body.cell_len <= room:
        yield line.lead + line.body
        return
    lead, indent = line.lead, line.lead.cell_len
    if room < _NARROWEST_COLUMN:
        yield lead.copy()
        lead, indent = Text("    "), 4
    for part in line.body.wrap(terminal, max(terminal.width - indent, 1), overflow="fold"):
        yield lead + part
        lead = Text(" " * indent)
