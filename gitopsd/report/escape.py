"""Users' text stays text: in a terminal, in Markdown and in a workflow command."""

import re

# Controls, line separators, marks that reorder or hide what follows them, and lone surrogates.
# The joiners that emoji and some scripts need (200C, 200D) are left alone.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff]"
)
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>&|~$!#]|^[-+=]|(?<=\d)[.)](?= |$)")
# GitHub and GitLab link or notify on these even after a backslash, but not inside code.
_ACTIVE_WORD = re.compile(r"((?<!\S)\S*?(?:@|://|www\.|[#!%&~$]\w)\S*)")


def line(text: str) -> str:
    """One line on which every character shows: an escape becomes the four letters `\\x1b`."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def lines(text: str) -> list[str]:
    return [line(part) for part in re.split(r"\r?\n", text)]


def in_quotes(text: str) -> str:
    """For serialised JSON, whose own line breaks stay. It parses to the same value."""
    return _UNSAFE.sub(lambda found: "\n" if found[0] == "\n" else f"\\u{ord(found[0]):04x}", text)


def markdown(text: str) -> str:
    """Prose for one line or table cell: no markup, HTML, link or mention comes of it."""
    parts = _ACTIVE_WORD.split(line(text).strip())
    return "".join(
        markdown_code(part) if index % 2 else _MARKDOWN_SYNTAX.sub(r"\\\g<0>", part)
        for index, part in enumerate(parts)
    )


def markdown_code(text: str) -> str:
    """A code span. In a table, pass the whole cell through `markdown_cell`."""
    text = line(text) or " "
    ticks = "`" * (_longest_ticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def markdown_cell(markup: str) -> str:
    """A table splits at every `|`, even in a code span, and takes one backslash off before it."""
    return markup.replace("|", "\\|")


def markdown_block(rows: list[str], language: str = "") -> str:
    body = "\n".join(map(line, rows))
    fence = "`" * max(3, _longest_ticks(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def spreadsheet_cell(text: str) -> str:
    """A spreadsheet runs a cell that starts with one of these as a formula."""
    shown = line(text)
    return f"'{shown}" if shown.lstrip().startswith(("=", "+", "-", "@")) else shown


def github_message(text: str) -> str:
    return "%0A".join(part.replace("%", "%25") for part in lines(text))


def github_property(text: str) -> str:
    return github_message(text).replace(":", "%3A").replace(",", "%2C")


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
