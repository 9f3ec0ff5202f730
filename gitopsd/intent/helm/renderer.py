"""Renders each chart once for the same values and APIs."""

import json
import threading
import zlib
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from gitopsd import __version__
from gitopsd.intent.helm import contents, folders, program
from gitopsd.intent.helm.contents import Contents, Traits
from gitopsd.intent.helm.program import Arguments
from gitopsd.intent.helm.repeating import rendered
from gitopsd.intent.tree import Found, Tree
from gitopsd.model.helm.generated import Twins
from gitopsd.model.helm.rendered import HOOK_ANNOTATION, listed
from gitopsd.model.helm.spec import ChartRef, same_version
from gitopsd.model.objects import canonical, digest
from gitopsd.model.record import Json
from gitopsd.parsing.refusal import Refusal, refusal

T = TypeVar("T")

_VERSIONS_KEPT = 2
_SUBJECTS_KEPT = 1024


class Shelf(Protocol):
    """Where archives come from, and where renders last beyond this process."""

    def archive(self, ref: ChartRef) -> bytes:
        """Raises Failure."""

    def render(self, key: str) -> bytes | None: ...

    def keep_render(self, key: str, content: bytes) -> None: ...


class Capabilities(NamedTuple):
    """What a chart may ask about the cluster. Empty: Helm's own assumptions."""

    kube_version: str = ""
    api_versions: frozenset[str] = frozenset()
    """As `group/version` and `group/version/Kind`."""


@dataclass(frozen=True, eq=False)
class Output:
    """What Helm printed."""

    title: str
    change: str
    """The digest of the chart and the values."""
    bodies: Sequence[Json]
    upgrade_hooks: Sequence[Json] | None = None
    """Where the chart may render other hooks for an upgrade than for an install."""
    twins: Twins = field(default_factory=dict)


class Renderer:
    """For one cluster, since no two may share a random password. Thread-safe.

    Its methods raise Refusal for a chart or values that are at fault, and else Failure.
    """

    def __init__(self, shelf: Shelf, capabilities: Callable[[], Capabilities]) -> None:
        self.capabilities = capabilities
        self._shelf = shelf
        self._lock = threading.Lock()
        self._memory: OrderedDict[Hashable, deque[tuple[Any, Any]]] = OrderedDict()

    def fetched(self, ref: ChartRef) -> Contents:
        def read() -> Contents:
            chart = contents.of_archive(self._shelf.archive(ref))
            if not same_version(chart.version, ref.version):
                message = f"the archive of {ref} holds version {chart.version}"
                raise refusal("helm/bad-chart", message, "Make the version and the digest agree.")
            return chart

        return self.remember(ref._replace(version="", digest=""), ref, read)

    def committed(self, tree: Tree, found: Found, secret: str = "") -> Contents:
        """A chart's folder or archive in the Git repository."""
        if found.entry.type == "file":
            return self.remember(
                found.path, found, lambda: contents.of_archive(tree.read(found.path))
            )

        def fetch(ref: ChartRef) -> bytes:
            return self._shelf.archive(ref._replace(secret=secret))

        files = folders.listing(tree, found.path)
        return self.remember(
            found.path, files, lambda: contents.of_folder(folders.read(tree, files, fetch))
        )

    def render(self, chart: Contents, arguments: Arguments, *, upgrades: bool = True) -> Output:
        """Of `arguments.api_versions`, only those that the chart may ask for reach Helm.

        So a new CRD in the cluster renders no chart again that does not name its group.
        """
        typed = canonical(arguments.values)
        traits = chart.traits | Traits.of(typed.encode()) if "{{" in typed else chart.traits
        asked = _asked_for(traits, arguments.api_versions)
        arguments = arguments._replace(api_versions=asked)
        upgrades = upgrades and traits.hooks and traits.asks_if_upgrade
        key = canonical([chart.digest, arguments, upgrades])
        subject = (arguments.name, arguments.namespace, chart.name, asked)
        return self.remember(
            subject, key, lambda: self._run(chart, arguments, traits, upgrades, key)
        )

    def remember(self, subject: Hashable, key: Any, make: Callable[[], T]) -> T:
        """Keeps a subject's latest values, by their keys."""
        with self._lock:
            recent = self._memory.setdefault(subject, deque(maxlen=_VERSIONS_KEPT))
            self._memory.move_to_end(subject)
            if len(self._memory) > _SUBJECTS_KEPT:
                self._memory.popitem(last=False)
            known = next((pair for pair in recent if pair[0] == key), None)
        pair = known or (key, make())
        with self._lock:
            others = [other for other in recent if other is not pair]
            recent.clear()
            recent.extend([*others, pair])
        value: T = pair[1]
        return value

    def _run(
        self, chart: Contents, arguments: Arguments, traits: Traits, upgrades: bool, key: str
    ) -> Output:
        helm = Path(program.find()).stat()
        name = sha256(f"{__version__} {helm.st_size} {helm.st_mtime} {key}".encode()).hexdigest()
        change = digest([chart.digest, arguments.values])
        with suppress(zlib.error):  # One that is missing or damaged is rendered again.
            stored = zlib.decompress(self._shelf.render(name) or b"")
            return Output(chart.title, change, *json.loads(stored))
        bodies, twins = rendered(chart, arguments, traits)
        hooks, more = _upgrade_hooks(chart, arguments, traits) if upgrades else (None, {})
        twins = {**twins, **more}
        if not twins:  # A random password is no business of the disk's, or of another cluster's.
            self._shelf.keep_render(name, zlib.compress(json.dumps([bodies, hooks]).encode(), 1))
        return Output(chart.title, change, bodies, hooks, twins)


def _asked_for(traits: Traits, api_versions: Sequence[str]) -> tuple[str, ...]:
    if not traits.asks_for_apis:
        return ()
    return tuple(sorted(name for name in api_versions if name.partition("/")[0] in traits.words))


def _upgrade_hooks(
    chart: Contents, arguments: Arguments, traits: Traits
) -> tuple[list[Json] | None, Twins]:
    """None for a chart that refuses an upgrade in which it cannot look up its passwords."""
    try:
        bodies, twins = rendered(chart, arguments._replace(upgrade=True, crds=False), traits)
    except Refusal:
        return None, {}
    return [body for body in bodies if listed(body, HOOK_ANNOTATION)], twins
