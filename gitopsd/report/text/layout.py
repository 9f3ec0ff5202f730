"""Lines of styled text. All text is escaped on its way into one, and none is read as markup."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rich.text import Text

from gitopsd.report import escape

Span = str | tuple[str, str] | Text
"""Plain text, or text and its style."""
Tone = Literal["good", "bad", "warn", "busy", "quiet"]

STYLES: dict[Tone, str] = {
    "good": "green",
    "bad": "red",
    "warn": "yellow",
    "busy": "cyan",
    "quiet": "dim",
}
_MARKS: dict[Tone, str] = {"good": "✓", "bad": "✗", "warn": "!", "busy": "…", "quiet": "?"}


@dataclass(frozen=True)
class Line:
    """On a terminal, `body` wraps to the right of `lead`."""

    lead: Text
    body: Text
    kind: Literal["prose", "verbatim", "command"] = "prose"
    """Only prose is wrapped; the rest must survive being copied."""

    @property
    def plain(self) -> str:
        return (self.lead.plain + self.body.plain).rstrip()


def text(*spans: Span) -> Text:
    joined = Text()
    for span in spans:
        if isinstance(span, Text):
            joined.append_text(span)
        else:
            words, style = (span, "") if isinstance(span, str) else span
            joined.append(escape.line(words), style)
    return joined


def line(*spans: Span, lead: Span = "") -> Line:
    return Line(text(lead), text(*spans))


def verbatim(*spans: Span, lead: Span = "") -> Line:
    return Line(text(lead), text(*spans), "verbatim")


BLANK = line()


def paragraph(words: str, style: str = "", lead: Span = "") -> Iterator[Line]:
    """A message that may have several lines, which all stay to the right of `lead`."""
    return labelled(lead, (line((part, style)) for part in escape.lines(words.rstrip())))


def command(words: str, purpose: str) -> Iterator[Line]:
    yield line((f"# {purpose}", "dim"))
    yield Line(Text(), text((words, "bold cyan")), "command")


def heading(words: str) -> Line:
    return line((words, "bold"))


def mark(tone: Tone) -> Span:
    return f"{_MARKS[tone]} ", f"bold {STYLES[tone]}"


def marked(tone: Tone, words: str, *rest: Span) -> Line:
    return line((words, STYLES[tone]), *rest, lead=mark(tone))


def more(number: int, what: str = "more") -> Iterator[Line]:
    if number:
        yield line((f"… {number:,} {what} (--all lists them)", "dim"))


def indented(lines: Iterable[Line], by: int = 2) -> Iterator[Line]:
    return labelled(" " * by, lines)


def labelled(label: Span, lines: Iterable[Line]) -> Iterator[Line]:
    """The label leads the first line, and the others align with that line."""
    lead = text(label)
    padding = Text(" " * lead.cell_len)
    for one in lines:
        yield replace(one, lead=text(lead, one.lead))
        lead = padding


def fields(rows: Iterable[tuple[str, Iterable[Line]]], width: int) -> Iterator[Line]:
    """A row with no lines is left out."""
    for label, lines in rows:
        yield from labelled((label.ljust(width), "bold"), lines)


def sections(*parts: Iterable[Line]) -> Iterator[Line]:
    """With a blank line between those that have any lines."""
    for index, part in enumerate(filter(None, map(list, parts))):
        yield from [BLANK, *part] if index else part


def table(rows: Iterable[Sequence[Span]], header: Sequence[str] = ()) -> Iterator[Line]:
    """Aligned columns, of which the last may wrap."""
    titles = [[text((title, "bold")) for title in header]] if header else []
    cells = titles + [[text(cell) for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    for *leading, last in cells:
        padded = (
            text(cell, " " * (width - cell.cell_len + 2))
            for cell, width in zip(leading, widths, strict=False)
        )
        yield Line(text(*padded), last)
