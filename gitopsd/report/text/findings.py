"""Findings, as a compiler prints them: editors and terminals link `file:line:`."""

from collections.abc import Iterator, Sequence

from gitopsd.model.findings import Finding, errors
from gitopsd.report import escape, words
from gitopsd.report.text.layout import Line, indented, line, marked, more, paragraph, sections

_STYLES = {"error": "bold red", "warning": "bold yellow"}


def finding(found: Finding) -> Iterator[Line]:
    place = words.place(found)
    message, *rest = escape.lines(found.message.rstrip())
    yield line(
        (f"{place}: " if place else "", "bold"),
        (f"{found.severity}: ", _STYLES[found.severity]),
        message,
        (f" [{found.code}]", "dim"),
    )
    yield from indented(map(line, rest))
    about = " ".join(str(part) for part in (found.object, found.path) if part)
    if found.object and str(found.object) not in found.message:
        yield line((about, "dim"), lead=("  in:  ", "dim"))
    if found.hint:
        yield from paragraph(found.hint, lead=("  fix: ", "cyan"))


def findings(found: Sequence[Finding], limit: int | None = None) -> Iterator[Line]:
    """Errors come first, so a shortened list keeps them."""
    shown, rest = words.first(sorted(found, key=lambda one: one.severity), limit)
    for one in shown:
        yield from finding(one)
    yield from more(rest)


def validation(found: Sequence[Finding]) -> Iterator[Line]:
    ordered = sorted(found, key=lambda one: (one.severity, one.file or "", one.line or 0))
    return sections(*map(finding, ordered), [verdict(found)])


def verdict(found: Sequence[Finding]) -> Line:
    if errors(found):
        return marked("bad", f"Not valid: {words.finding_tally(found)}.")
    return marked("good", f"Valid, with {words.finding_tally(found)}." if found else "Valid.")
