"""Whatever ends a command becomes findings: on stderr, and on stdout in the format asked for."""

import argparse
import os
import traceback
from collections.abc import Sequence
from contextlib import suppress

import typer

from gitopsd.cli.terminal.console import Console
from gitopsd.model.findings import Failure, Finding
from gitopsd.report import github, json
from gitopsd.report.markdown import plan as markdown


def report(error: Exception, arguments: Sequence[str]) -> None:
    found = _findings(error)
    console = Console(_output(arguments))
    if os.environ.get("GITOPSD_DEBUG") == "1":
        traceback.print_exception(error)
    # Either stream may be what failed.
    with suppress(typer.Exit, OSError):
        console.complain(found)
    with suppress(typer.Exit, OSError):
        if console.output == "json":
            console.json(json.findings(found))
        elif console.output == "markdown":
            console.print(markdown.failure(found))
        elif console.output == "github":
            console.print("\n".join(map(github.annotation, found)))


def _findings(error: Exception) -> Sequence[Finding]:
    if isinstance(error, Failure):
        return error.findings
    if isinstance(error, typer.TyperException):
        command = getattr(getattr(error, "ctx", None), "command_path", "gitopsd")
        hint = f"See `{command} --help`."
        message = error.format_message().replace("Value error, ", "")
        return [Finding(code="cli/usage", message=message, hint=hint)]
    if isinstance(error, OSError) and error.strerror:
        message = ": ".join(str(part) for part in (error.filename, error.strerror) if part)
        hint = "Check the path, its permissions and the free space."
        return [Finding(code="cli/system", message=message, hint=hint)]
    # The exception's own text may quote a Secret.
    *_, origin = traceback.extract_tb(error.__traceback__)
    message = f"unexpected {type(error).__name__} in {origin.name}; GITOPSD_DEBUG=1 shows where"
    return [Finding(code="cli/unexpected", message=message)]


def _output(arguments: Sequence[str]) -> str:
    """Read apart from the rest of the line, which may be what failed to parse."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-o", "--output", nargs="?")
    return parser.parse_known_args(arguments)[0].output or "text"
