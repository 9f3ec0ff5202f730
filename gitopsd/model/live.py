"""How pure code asks about the live cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from gitopsd.model.objects import Kind
from gitopsd.model.record import Json

T = TypeVar("T")


@dataclass(frozen=True)
class Query(Generic[T]):
    """One LIST in a command, one standing watch in the controller.

    Equal queries share an answer, so `keep` must be a module-level function. It reduces an
    object to what is used, or drops it with None. An event that leaves its result equal
    wakes nobody.
    """

    kind: Kind
    keep: Callable[[Json], T | None]
    namespace: str = ""
    labels: str = ""
    fields: str = ""
    metadata_only: bool = False
    version: str = ""
    """Empty: the one that the server prefers."""


def whole(body: Json) -> Json:
    return body


class Live(Protocol):
    def select(self, query: Query[T]) -> Sequence[T]:
        """Empty where the kind is not served. Raises `Unreadable` where RBAC forbids it."""

    def serves(self, kind: Kind) -> bool: ...


class Unreadable(Exception):
    """The answer is unknown, which is not the same as empty."""
