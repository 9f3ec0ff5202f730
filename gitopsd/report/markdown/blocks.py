"""Pieces of Markdown. Arguments named `markup` are escaped already; all else is escaped here."""

from collections.abc import Iterable, Sequence

from gitopsd.report import escape, values, words

# GitHub refuses a comment of more than 65,536 characters. The rest is room for a caller's footer.
MAX_SIZE = 60_000
_MAX_PROSE = 1000


def prose(text: str) -> str:
    return escape.markdown(values.cut(" ".join(text.splitlines()), _MAX_PROSE))


def code(text: object) -> str:
    return escape.markdown_code(values.cut(str(text), _MAX_PROSE))


def codes(names: Sequence[str], limit: int | None) -> str:
    shown, rest = words.first(names, limit)
    return ", ".join(map(code, shown)) + (f" and {rest:,} more" if rest else "")


def bullets(markup: Sequence[str], limit: int | None = None) -> str:
    shown, rest = words.first(markup, limit)
    return "\n".join(f"- {item}" for item in [*shown, *([f"and {rest:,} more"] if rest else [])])


def table(header: Sequence[str], markup: Iterable[Sequence[str]]) -> str:
    rows = [header, ["---"] * len(header), *markup]
    return "\n".join(f"| {' | '.join(map(escape.markdown_cell, row))} |" for row in rows)


def folded(summary: str, markup: str, unfold: bool) -> str:
    """The summary is HTML, where Markdown's escapes do not work: it takes no users' text."""
    opening = "<details open>" if unfold else "<details>"
    return f"{opening}<summary>{summary}</summary>\n\n{markup}\n\n</details>"


def document(*markup: str) -> str:
    return "\n\n".join(filter(None, markup))


def diff_rows(rows: Sequence[str], limit: int | None, indent: str = "") -> list[str]:
    shown, rest = words.first(rows, limit)
    listed = [f"  {indent}…" if row == "@" else f"{row[0]} {indent}{row[1:]}" for row in shown]
    return listed + ([f"  {indent}… {rest:,} more lines"] if rest else [])
