"""Intent with its charts rendered. Helm's modules load only once a chart is met."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from gitopsd.intent.loader import Loader
from gitopsd.intent.sops.keyring import Keyring
from gitopsd.model.charts import ChartRelease
from gitopsd.model.documents import Intent
from gitopsd.model.record import Json
from gitopsd.model.snapshot import Snapshot
from gitopsd.providers.definitions import installs_chart

if TYPE_CHECKING:
    from gitopsd.reconcile.charts.archives import Access
    from gitopsd.reconcile.charts.rendering import Rendering


class Charts:
    """Loads the intent of one cluster, and remembers what its charts rendered."""

    def __init__(self, access: "Callable[[], Access] | None" = None, *, fetch: bool = True) -> None:
        """Without `access` there is no cluster. Without `fetch`, only the cache has charts."""
        self._access = access
        self._fetch = fetch

    def load(
        self, loader: Loader, snapshot: Snapshot, folder: str, keyring: Keyring | None = None
    ) -> Intent:
        intent = loader.load(snapshot, folder, keyring, lambda: self.rendering.renderer)
        definitions = [doc for doc in intent.documents if installs_chart(doc)]
        return self.rendering.complete(intent, definitions, snapshot) if definitions else intent

    def objects(self, release: ChartRelease) -> list[Json]:
        """What another tool's release renders. Empty where its chart cannot be had."""
        return self.rendering.objects(release)

    @cached_property
    def rendering(self) -> "Rendering":
        from gitopsd.reconcile.charts.rendering import Rendering

        return Rendering(self._access() if self._access else None, fetch=self._fetch)
