"""The files that a definition names: its values, and a chart in the Git repository."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager

from gitopsd.intent.sops.formats import encrypted
from gitopsd.intent.tree import Found, Tree
from gitopsd.model.charts import Values
from gitopsd.model.documents import Origin
from gitopsd.model.fields.paths import FieldPath
from gitopsd.model.findings import Failure, Finding, Location, errors
from gitopsd.parsing.origins import FileOrigin
from gitopsd.parsing.passages import passages
from gitopsd.parsing.refusal import Refusal, refusal
from gitopsd.parsing.texts import SOPS_MARK
from gitopsd.parsing.values import ValueReader


def named(tree: Tree, origin: Origin, path: FieldPath, relative: str) -> Found:
    """A path counts from the file in which it is typed, whichever layer that is in."""
    where = origin.locate(path)
    with placed(where):
        return tree.resolve(posixpath.dirname(where.file), relative)


def values_in(tree: Tree, file: Found) -> list[Values]:
    """One for each document, as Helm reads a file. Raises Refusal."""
    if file.entry.type != "file":
        raise refusal("helm/values", f'"{file.path}" is a folder', "Name each file of values.")
    reader, found = ValueReader(), []
    for passage in passages(file.path, tree.read(file.path)):
        if SOPS_MARK in passage.text:
            raise Refusal(encrypted(Location(file.path, passage.line)))
        body, typed = reader.read(passage)
        if isinstance(body, dict):
            found.append(Values(body, FileOrigin(passage, (), typed)))
        elif body is not None:
            hint = "Write `key: value` on each line."
            raise refusal("helm/values", "values must be a map", hint, file.path, passage.line)
    if problems := [f for f in errors(reader.findings) if f.code != "intent/duplicate-key"]:
        raise Refusal(*problems)
    return found


@contextmanager
def placed(where: Location) -> Iterator[None]:
    """Gives a place to each finding of a Refusal or a Failure that has none."""
    try:
        yield
    except (Refusal, Failure) as problem:
        problem.findings = tuple(_at(finding, where) for finding in problem.findings)
        raise


def _at(finding: Finding, where: Location) -> Finding:
    return finding if finding.file else finding.model_copy(update=where._asdict())
