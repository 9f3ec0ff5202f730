"""The parsed files of one pass over a snapshot, taken from the cache where they are unchanged."""

from collections.abc import Callable
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from gitopsd.intent.files import ParsedFile, parse_file
from gitopsd.intent.tree import Found, Tree
from gitopsd.parsing import limits
from gitopsd.parsing.refusal import Refusal

if TYPE_CHECKING:
    from gitopsd.intent.helm.renderer import Renderer

Cache = WeakValueDictionary[tuple[str, str], ParsedFile]
"""By path and content."""
Helm = Callable[[], "Renderer"]
"""Without it, a kustomization with `helmCharts` is refused."""


class Store:
    """Raises Refusal once the files are too much together."""

    def __init__(self, tree: Tree, cache: Cache, helm: "Helm | None" = None) -> None:
        self.tree = tree
        self.helm = helm
        self.cache = cache
        self._used: dict[tuple[str, str], ParsedFile] = {}
        self._size = self._values = self._respelled = 0

    @property
    def used(self) -> list[ParsedFile]:
        return list(self._used.values())

    def parse(self, found: Found) -> ParsedFile:
        key = (found.path, found.entry.key)
        return self.use(key, self._used.get(key) or self.cache.get(key) or self._read(found))

    def use(self, key: tuple[str, str], file: ParsedFile) -> ParsedFile:
        if key not in self._used:
            self._used[key] = file
            self._size += file.size
            self._values += file.values
            self._respelled += file.respelled
            limits.check_totals(file.path, self._size, self._values)
            limits.check_respelled(file.path, self._respelled)
        return self._used[key]

    def reset_totals(self) -> None:
        """The limits are each cluster's own."""
        self._size = self._values = self._respelled = 0

    def _read(self, found: Found) -> ParsedFile:
        try:
            content = self.tree.read(found.path)
        except Refusal as refused:
            return ParsedFile(found.path, findings=list(refused.findings))
        return self.cache.setdefault((found.path, found.entry.key), parse_file(found.path, content))
