"""The gitopsd that is measured: that of this checkout, or of another commit."""

import compileall
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import commands
from benchmarks.results import Sample, verify
from benchmarks.settings import Settings
from benchmarks.turns import Turns

CHECKOUT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Program:
    settings: Settings
    root: Path = CHECKOUT
    examples: Path = CHECKOUT / "examples"
    turns: Turns = field(default_factory=Turns)
    side: int = 0

    command = (sys.executable, "-P", "-m", "gitopsd")

    @property
    def env(self) -> dict[str, str]:
        """An installed program has its bytecode, and kubectl its usual diff."""
        unwanted = ("PYTHONDONTWRITEBYTECODE", "KUBECTL_EXTERNAL_DIFF")
        kept = {name: value for name, value in os.environ.items() if name not in unwanted}
        return kept | {"PYTHONPATH": str(self.root)}

    def compile(self) -> None:
        """Or the first sample to import a module would pay for it."""
        compileall.compile_dir(self.root / "gitopsd", quiet=1)

    def run(self, *arguments: object, exits: int = 0) -> str:
        """A command that needs no cluster. Returns its standard output."""
        return commands.run([*self.command, *arguments], self.env, exits=exits)

    def sample(self, *arguments: object, exits: int = 0) -> Sample:
        """What such a command costs."""
        self.await_turn()
        cost = Sample()
        commands.run([*self.command, *arguments], self.env, cost, exits)
        return cost

    def await_turn(self) -> None:
        """Comes before each sample, so that another commit can take the same one."""
        self.turns.next_sample(self.side)

    def require(self, word: str, *command: str) -> None:
        """Ends a row that needs a command, or an option of `command`, which this commit lacks."""
        has = word in self.run(*command, "--help").split()
        verify(has, f"there is no `gitopsd {' '.join([*command, word])}`")


def commit_id(revision: str) -> str | None:
    """None if this clone does not have it."""
    ask = ["git", "rev-parse", "--quiet", "--verify", "--short", "--end-of-options"]
    done = subprocess.run([*ask, f"{revision}^{{commit}}"], cwd=CHECKOUT, capture_output=True)
    return done.stdout.decode().strip() or None


def export(commit: str, folder: Path) -> None:
    archive = subprocess.check_output(["git", "archive", commit], cwd=CHECKOUT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
