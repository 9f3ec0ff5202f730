"""The manual's pages, as their examples, links and headings."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
FOR_DEVELOPERS = [ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("tests/*/README.md"))]


class Block(NamedTuple):
    """A fenced example. `where` is its file and line."""

    language: str
    text: str
    heading: str
    where: str

    @property
    def commands(self):
        if self.language != "sh":
            return []
        lines = re.sub(r"\s*\\\n\s*", " ", self.text).splitlines()
        return [line.strip() for line in lines if line.strip() and not line.startswith("#")]

    @property
    def file(self):
        """A first line such as `# base/quota.yaml` names the file that the reader saves."""
        named = re.match(r"# ([\w./-]+\.\w+)\n", self.text)
        return Path(named[1]) if named else None


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page):
    heading, found = "", []
    tokens = _tokens(page)
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            heading = tokens[index + 1].content
        elif token.type in ("fence", "code_block"):
            where = f"{name_of(page)}:{token.map[0] + 1}"
            found.append(Block(token.info.strip(), token.content, heading, where))
    return found


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in _inline(page))
    return [target for target in targets if target]


def code_spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def anchors(page):
    """As GitHub makes them of the headings."""
    tokens = _tokens(page)
    titles = (tokens[at + 1].content for at, one in enumerate(tokens) if one.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
