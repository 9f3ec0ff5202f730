"""The `gitopsd` command. Its modules import the rest lazily, so that `--help` is quick."""

import gc
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from gitopsd import __version__
from gitopsd.cli import (
    authoring,
    controls,
    demo,
    drift,
    install,
    intent,
    plan,
    promote,
    rollout,
    serve,
    status,
    sync,
)
from gitopsd.cli.exits import ERROR, INTERRUPTED
from gitopsd.cli.process import prepare

_CLUSTER_OPTIONS = ("--kubeconfig", "--context", "--namespace", "-n")
_GROUPS: dict[str, dict[str, Callable[..., None]]] = {
    "Write and review": {
        "validate": intent.validate,
        "render": intent.render,
        "plan": plan.plan,
        "import": authoring.import_,
        "adopt": authoring.adopt,
        "schema": intent.schema,
    },
    "Set up": {"init": install.init, "run": serve.run, "demo": demo.demo},
    "Look": {
        "status": status.status,
        "drift": drift.drift,
        "history": status.history,
        "ui": serve.ui,
    },
    "Act": {
        "sync": sync.sync,
        "approve": sync.approve,
        "suspend": controls.suspend,
        "resume": controls.resume,
        "rollback": controls.rollback,
        "ack": controls.ack,
        "promote": promote.promote,
    },
}


class _GroupedHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in {**_GROUPS, "Steer": ["rollout"]}.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(8), self.commands[name].get_short_help_str(80)) for name in names]
                )


class _PlainUsage(TyperCommand):
    """Names arguments as the manual does, where Typer would add braces and Python's types."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(name for name, _ in self._arguments()), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        options = (one for one in self.get_params(ctx) if not isinstance(one, TyperArgument))
        records = [record for one in options if (record := one.get_help_record(ctx))]
        for title, rows in (("Arguments", self._arguments()), ("Options", records)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def _arguments(self) -> list[tuple[str, str]]:
        arguments = (one for one in self.params if isinstance(one, TyperArgument))
        return [(one.metavar or "", one.help or "") for one in arguments]


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gitopsd {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", is_eager=True, callback=_print_version, help="Print the version."
        ),
    ] = False,
) -> None:
    """Keep a GPU cluster as Git wants it, and know what a change will do to the GPUs first."""


def _app(commands: Mapping[str, Callable[..., None]]) -> typer.Typer:
    made = typer.Typer(
        cls=_GroupedHelp,
        callback=_root,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        epilog="Exit 0: done, or nothing differs. 1: changes, drift or holds. 2: error.",
    )
    for name, function in commands.items():
        made.command(name, cls=_PlainUsage)(function)
    return made


_COMMANDS = {name: function for group in _GROUPS.values() for name, function in group.items()}
app = _app(_COMMANDS)
_rollout = typer.Typer(help=rollout.HELP, rich_markup_mode=None)
for _function in rollout.COMMANDS:
    _rollout.command(cls=_PlainUsage)(_function)
app.add_typer(_rollout, name="rollout")


def _command_first(arguments: Sequence[str]) -> list[str]:
    """As with kubectl, an alias may put the cluster's options before the command."""
    at = 0
    while at < len(arguments) and arguments[at].partition("=")[0] in _CLUSTER_OPTIONS:
        at += 1 if "=" in arguments[at] else 2
    end = at + (2 if list(arguments[at : at + 1]) == ["rollout"] else 1)
    return [*arguments[at:end], *arguments[:at], *arguments[end:]]


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and gives its exit code."""
    words = _command_first(arguments) or ["--help"]
    # Typer inspects every command that it is given, which takes as long as a small plan.
    named = {words[0]: _COMMANDS[words[0]]} if words[0] in _COMMANDS else None
    command = typer.main.get_command(_app(named) if named else app)
    try:
        return command.main(words, "gitopsd", standalone_mode=False) or 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        from gitopsd.cli.terminal.failures import report

        report(error, arguments)
        return ERROR


def main() -> None:
    prepare()
    code = run(sys.argv[1:])
    gc.freeze()  # Or the interpreter would search everything for cycles on its way out.
    sys.exit(code)
