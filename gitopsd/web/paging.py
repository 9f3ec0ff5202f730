"""Long lists: one part at a time, with links that reach the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import urlencode

from gitopsd.report import words

T = TypeVar("T")


@dataclass(frozen=True)
class Part(Generic[T]):
    items: Sequence[T]
    start: int
    total: int
    previous: str
    """A link, or empty; as is `next`."""
    next: str


@dataclass(frozen=True)
class Pager:
    query: Mapping[str, str]

    def link(self, **changes: object) -> str:
        """To this page, with another query."""
        return "?" + urlencode({k: v for k, v in {**self.query, **changes}.items() if v})

    def first(self, items: Sequence[T], limit: int) -> tuple[Sequence[T], int]:
        """For a list within the page, which `?all=1` shows whole."""
        return words.first(items, None if self.query.get("all") else limit)

    def part(self, items: Sequence[T], size: int, key: str = "page") -> Part[T]:
        """A list that has shrunk since the link was made gives its last part."""
        asked, last = self.query.get(key, ""), max(1, -(-len(items) // size))
        number = min(max(int(asked[:9]), 1), last) if asked.isdecimal() else 1
        start = (number - 1) * size
        return Part(
            items[start : start + size],
            start,
            len(items),
            self.link(**{key: number - 1}) if number > 1 else "",
            self.link(**{key: number + 1}) if number < last else "",
        )


def matches(search: str, text: str) -> bool:
    """Every word must occur, so `ConfigMap team/cfg` finds `ConfigMap/team/cfg`."""
    lowercase = text.lower()
    return all(word in lowercase for word in search.lower().split())
