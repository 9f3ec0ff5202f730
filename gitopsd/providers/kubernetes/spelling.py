"""Numbers that YAML reads otherwise than they were typed: `570.10` is 570.1, `0362525` is octal."""

import re

from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig, with_value
from gitopsd.model.findings import Finding
from gitopsd.model.schema.mismatches import clipped, named, shown
from gitopsd.model.secrets import is_secret

HELM_VALUES = frozenset({"values", "valuesObject", "valuesInline", "helmValues"})
"""The keys under which custom resources hold a chart's values."""

_OCTAL_MODE = re.compile(r"0o?[0-7]{3,4}")
_MODE_KEY = re.compile(r"(mode|permissions?|umask)\Z", re.IGNORECASE)
_VERSION_KEY = re.compile(r"(version|tag|revision|commit)\Z", re.IGNORECASE)


def keep_spelling(document: Document) -> Document:
    """With the versions and tags in Helm values as text, just as they were typed.

    No schema guards those values, and 570.10 must never be deployed as 570.1.
    """
    body = document.body
    for path, typed in document.origin.respelled.items():
        is_version = not HELM_VALUES.isdisjoint(path) and _VERSION_KEY.search(str(path[-1]))
        if is_version and type(dig(body, *path)) in (int, float):
            body = with_value(body, path, typed)
    return document if body is document.body else Document(body, document.origin)


def respelled_numbers(document: Document) -> list[Finding]:
    """A warning for each, but for file modes, which are meant as octal."""
    respelled = document.origin.respelled
    if not respelled or is_secret(document.body):
        return []
    findings = []
    for path, typed in respelled.items():
        value = dig(document.body, *path)
        if value == typed:
            fate = f"is kept as the text {shown(typed)}, but other tools would read another number"
        elif type(value) in (int, float) and not _is_file_mode(path, typed):
            fate = f"is read as the number {shown(value)}, not as the text {shown(typed)}"
        else:
            continue
        hint = "Put it in quotes if it is text, else write the number as it is meant."
        message = f"{named(path)}: {clipped(typed)} {fate}"
        findings.append(document.finding("manifest/respelled", path, message, hint, "warning"))
    return findings


def _is_file_mode(path: FieldPath, typed: str) -> bool:
    return bool(_OCTAL_MODE.fullmatch(typed) and _MODE_KEY.search(str(path[-1])))
