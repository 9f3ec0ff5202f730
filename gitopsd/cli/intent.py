"""The commands that need only files: validate, render and schema."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from gitopsd.cli.exits import ERROR
from gitopsd.cli.options import OUTPUT, Crds, Folder, Offline

if TYPE_CHECKING:
    from gitopsd.model.findings import Finding


def validate(
    folder: Folder,
    crds: Crds = None,
    output: Annotated[Literal["text", "json", "github"], OUTPUT] = "text",
    offline: Offline = False,
) -> None:
    """Check a folder offline, and report all its errors at once.

    From a repository's root it checks every Cluster. `-o github` annotates a pull request.
    """
    from gitopsd.cli.terminal.console import Console
    from gitopsd.model.findings import errors
    from gitopsd.reconcile.offline import validate
    from gitopsd.report import github
    from gitopsd.report.text import findings

    console = Console(output)
    found = validate(folder, crds, fetch=not offline)
    if output == "github":
        console.print("\n".join(github.annotation(_from_root(one, folder)) for one in found))
        console.say([findings.verdict(found)])
    elif output == "json":
        from gitopsd.report import json

        console.json(json.findings(found))
    else:
        console.show(findings.validation(found))
    if errors(found):
        if output == "json":
            console.complain(errors(found))
        raise typer.Exit(ERROR)


def render(
    folder: Folder,
    operands: Annotated[
        bool, typer.Option("--operands", help="Print the DaemonSets that the operators will make.")
    ] = False,
    output: Annotated[Literal["yaml", "json"], OUTPUT] = "yaml",
    offline: Offline = False,
) -> None:
    """Print the objects that a folder expands to, with Secrets masked."""
    from gitopsd.cli.terminal.console import Console
    from gitopsd.reconcile.offline import render
    from gitopsd.report import json, manifests

    console = Console(output)
    rendering = render(folder, operands=operands, fetch=not offline)
    console.complain(rendering.findings)
    if output == "json":
        console.json(json.objects(rendering.objects))
    else:
        console.print(manifests.stream(rendering.objects))


def schema(output: Annotated[Literal["json"], OUTPUT] = "json") -> None:
    """Print the JSON Schema of the definitions, for an editor."""
    from gitopsd.cli.terminal.console import Console
    from gitopsd.providers.schema import editor_schema

    Console(output).json(editor_schema())


def _from_root(found: "Finding", folder: Path) -> "Finding":
    """A checkout without `.git` has no root to count from, but a workflow starts in it."""
    from gitopsd.source.folder import work_tree

    if not found.file or work_tree(folder.resolve()):
        return found
    return found.model_copy(update={"file": os.path.relpath(folder / found.file)})
