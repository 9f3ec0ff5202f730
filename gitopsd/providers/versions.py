"""Operators' versions, the ranges that Helm's tools accept, and a vendor's table of releases."""

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

_VERSION = re.compile(r"v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?(?:[-+_][\w.+-]*)?", re.ASCII)
_PART = r"(\d{1,9}|[xX*])"
_TERM = re.compile(
    rf"[\s,]*(>=|=>|<=|=<|!=|~>|[<>=~^]?)\s*v?{_PART}(?:\.{_PART})?(?:\.{_PART})?(?:[-+][\w.+-]+)?",
    re.ASCII,
)
_COMPARE: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys(("", "="), operator.eq),
    **dict.fromkeys((">=", "=>"), operator.ge),
    **dict.fromkeys(("<=", "=<"), operator.le),
    ">": operator.gt,
    "<": operator.lt,
    "!=": operator.ne,
}
_LONGEST_RANGE = 200

Numbers = tuple[int, ...]


def numbers(version: str) -> Numbers:
    """`v1.5.1-rhel` is (1, 5, 1), and `1.5` is (1, 5). Empty for what is no version."""
    match = _VERSION.fullmatch(version)
    return tuple(int(part) for part in match.groups() if part) if match else ()


def series(version: str) -> Numbers:
    return numbers(version)[:2]


def is_exact(version: str) -> bool:
    return len(numbers(version)) == 3


class _Term(NamedTuple):
    sign: str
    parts: Numbers
    """Up to the first wildcard."""

    def admits(self, version: Numbers) -> bool:
        if self.sign in _COMPARE:
            return _COMPARE[self.sign](version[: len(self.parts)], self.parts)
        # A tilde fixes the minor version, and a caret the first part that is not zero.
        fixed = next((n for n, part in enumerate(self.parts, 1) if part), 3)
        head = self.parts[: fixed if self.sign == "^" else 2]
        return version >= self.parts and version[: len(head)] == head


def in_range(version: str, wanted: str) -> bool:
    """By the rules of Masterminds/semver, which Helm, Flux and Argo CD use. Empty admits all."""
    found = numbers(version)
    if len(found) < 3 or len(wanted) > _LONGEST_RANGE:
        return False
    choices = (_terms(text) for text in (wanted.strip() or "*").split("||"))
    return any(terms and all(term.admits(found) for term in terms) for terms in choices)


def _terms(text: str) -> list[_Term]:
    """Empty where the text is no range."""
    text = re.sub(r"(\S+)\s+-\s+(\S+)", r">=\1 <=\2", text).strip()
    if _TERM.sub("", text):
        return []
    terms = []
    for sign, *parts in _TERM.findall(text):
        known = next((n for n, part in enumerate(parts) if not part.isdecimal()), 3)
        terms.append(_Term(sign, tuple(map(int, parts[:known]))))
    return terms


class Versioned(Protocol):
    @property
    def version(self) -> str: ...


T = TypeVar("T", bound=Versioned, covariant=True)


class Releases(Generic[T]):
    """A vendor's releases, oldest first."""

    def __init__(self, *releases: T) -> None:
        self._all = releases
        self._by_key = {_key(release.version): release for release in releases}
        self._by_series = {series(each.version): each for each in releases if series(each.version)}
        self.oldest, self.newest = releases[0], releases[-1]
        self.versions = [release.version for release in releases]

    def __iter__(self) -> Iterator[T]:
        return iter(self._all)

    def __reversed__(self) -> Iterator[T]:
        return reversed(self._all)

    def exact(self, version: str) -> T | None:
        return self._by_key.get(_key(version))

    def find(self, version: str) -> T | None:
        """Its own entry, else the latest of its minor series."""
        return self.exact(version) or self._by_series.get(series(version))

    def closest(self, version: str) -> T:
        """As `find`, else the oldest for what is older still, else the newest."""
        older = () < numbers(version) < numbers(self.oldest.version)
        return self.find(version) or (self.oldest if older else self.newest)

    def newest_in(self, wanted: str) -> T | None:
        return next((each for each in reversed(self._all) if in_range(each.version, wanted)), None)


def _key(version: str) -> tuple[object, ...]:
    """A release may have a name in place of numbers."""
    return numbers(version) or (version,)
