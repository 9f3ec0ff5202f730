"""Shows the tour as it is played, and keeps its transcript."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

from rich.console import Console
from rich.rule import Rule
from rich.text import Text

from gitopsd.model.record import Json

_INDENT = 2
_WIDEST = 110


class Narrator:
    def __init__(self, *, stderr: bool) -> None:
        self._console = Console(stderr=stderr, highlight=False, markup=False)
        self._console.soft_wrap = not self._console.is_terminal
        self._console.width = min(self._console.width, _WIDEST)
        self.steps: list[Json] = []

    def terminal_settings(self) -> dict[str, str]:
        """The environment in which a command draws its output to fit under the prompt."""
        if not self._console.is_terminal:
            return {}
        return {"COLUMNS": str(self._console.width - _INDENT), "FORCE_COLOR": "1"}

    def welcome(self) -> None:
        self._console.print("gitopsd demo", style="bold")
        self.say(
            "A real etcd and kube-apiserver, a real Git repository and the real commands. "
            "No real operator or kubelet runs here: the GPU nodes and their jobs are a simulated "
            "fleet of Node and Pod objects, so nothing is installed."
        )

    def busy(self, text: str) -> AbstractContextManager[object]:
        return self._console.status(Text(text, style="dim"))

    def heading(self, title: str) -> None:
        self._console.print()
        self._console.print(Rule(Text(title, style="bold cyan"), align="left", style="dim"))

    def step(self, title: str) -> None:
        self.steps.append({"title": title, "commands": [], "verified": []})
        self.heading(f"{len(self.steps)}. {title}")

    def say(self, text: str) -> None:
        self._console.print(text)

    def command(self, line: str) -> None:
        self.steps[-1]["commands"].append({"command": line, "output": ""})
        self._console.print()
        self._console.print(Text.assemble(("$ ", "dim"), (line, "bold")), soft_wrap=True)

    def output(self, printed: str) -> None:
        text = Text.from_ansi(printed.rstrip())
        self.steps[-1]["commands"][-1]["output"] = text.plain
        self._indented(text.split("\n"))

    def verified(self, fact: str) -> None:
        self.steps[-1]["verified"].append(fact)
        self._console.print()
        self._console.print(Text.assemble(("✓ ", "bold green"), (fact, "green")))

    def suggest(self, lines: Iterable[str]) -> None:
        """For pasting, so never wrapped."""
        self._console.print()
        self._indented(Text(line, style="bold") for line in lines)
        self._console.print()

    def farewell(self, *, kept: bool) -> None:
        self._console.print()
        again = "" if kept else " To look around, with the web page: gitopsd demo --keep"
        self.say(f"Everything is stopped and removed.{again}")

    def _indented(self, lines: Iterable[Text]) -> None:
        for line in lines:
            self._console.print(Text(" " * _INDENT if line else "") + line, soft_wrap=True)
