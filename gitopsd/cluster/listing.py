"""Reading for a command: each Query is listed once."""

from collections.abc import Sequence
from typing import Any, TypeVar

from gitopsd.cluster.api import Api
from gitopsd.cluster.table import OnChange, Table
from gitopsd.model.live import Query
from gitopsd.model.objects import Kind
from gitopsd.model.record import Json

T = TypeVar("T")


class Listing:
    changed = True

    def __init__(self, api: Api) -> None:
        self._api = api
        self._tables: dict[Query[Any], Table[Any]] = {}

    def select(self, query: Query[T]) -> Sequence[T]:
        if self._api.discovery.find(query.kind, query.version) is None:
            return ()
        if query not in self._tables:
            table = Table(query)
            table.load(self._api)
            self._tables[query] = table
        return self._tables[query].values()

    def serves(self, kind: Kind) -> bool:
        return self._api.discovery.find(kind) is not None

    def note(self, body: Json) -> None:
        for table in list(self._tables.values()):
            table.note(body)

    def view(self, on_change: OnChange) -> "Listing":
        return self

    def close(self) -> None:
        """It holds no connection."""
