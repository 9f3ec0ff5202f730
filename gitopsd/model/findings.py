"""What is wrong, where, and how to fix it."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from gitopsd.model.objects import ObjectRef
from gitopsd.model.record import Record

Severity = Literal["error", "warning"]


class Location(NamedTuple):
    """`file` is relative to the root of the repository."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Finding(Record):
    severity: Severity = "error"
    code: str
    message: str
    hint: str = ""
    file: str | None = None
    line: int | None = None
    path: str | None = None
    object: ObjectRef | None = None

    def as_warning(self) -> "Finding":
        return self.model_copy(update={"severity": "warning"})

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.message}" if place else self.message


class Failure(Exception):
    """An expected failure. Front ends print its findings and exit 2."""

    def __init__(self, *findings: Finding, transient: bool = False) -> None:
        super().__init__("; ".join(map(str, findings)))
        self.findings = findings
        self.transient = transient


def failure(code: str, message: str, hint: str, *, transient: bool = False) -> Failure:
    """A failure that has no place in a file. A transient one may pass by itself."""
    return Failure(Finding(code=code, message=message, hint=hint), transient=transient)


def errors(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_lowercase = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:100].lower(), by_lowercase, n=1, cutoff=0.7)
    return by_lowercase[matches[0]] if matches else None


def suggest(word: str, choices: Sequence[str]) -> str:
    """A hint: the nearest spelling, else what is allowed."""
    match = nearest(word, choices)
    return f'Did you mean "{match}"?' if match else f"Use one of: {', '.join(choices)}."
