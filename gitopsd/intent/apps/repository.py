"""One version of a repository: its roots, and each cluster's objects under them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from gitopsd.deployers.software import mentions
from gitopsd.intent.apps.files import Files
from gitopsd.intent.apps.graph import Graph
from gitopsd.intent.apps.kustomizations import is_kustomization
from gitopsd.intent.apps.output import Output
from gitopsd.intent.apps.walk import Focus, Walk
from gitopsd.intent.tree import holds
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import common_start
from gitopsd.model.objects import Kind

_NODE = re.compile(r"""kind["']?\s*:\s*["']?Node\b""")


class Root(NamedTuple):
    """What is applied as one: a kustomization, a chart, or the loose manifests of a folder."""

    name: str
    file: str
    """Empty for loose manifests."""


class Repository:
    """Its methods raise Refusal past a limit."""

    def __init__(self, files: Files, folder: str, remotes: Callable[[], list[str]]) -> None:
        self.files, self.folder = files, folder
        self._remotes = remotes
        self.focus = Focus()
        self._walks: dict[tuple[str, ...], tuple[Walk, Mapping[str, Output]]] = {}

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.files, self._remotes())

    @property
    def leads_elsewhere(self) -> bool:
        """Whether an object in the folder has another tool apply a folder, or read a file."""
        graph = self.graph
        own = (path for path in graph.across if holds(self.folder, path))
        return any(graph.across[path] or graph.declares_apps(path) for path in own)

    @property
    def has_overlays(self) -> bool:
        """Whether a kustomization in the folder builds on another."""
        own = (path for path in self.files.under(self.folder) if is_kustomization(path))
        return any(is_kustomization(child) for path in own for child in self.graph.within[path])

    def is_no_manifest(self, path: str) -> bool:
        return path in self.files.entries and "apiVersion" not in self.files.text(path)

    def may_supply(self, path: str) -> bool:
        """Whether something under another root may read what the file holds or shapes."""
        is_plain = self.files.is_manifest(path) and not is_kustomization(path)
        return self.graph.is_supplier(path) or not is_plain

    def stands_alone(self, path: str) -> bool:
        """Whether the file can be judged without building the GPU software."""
        if path not in self.files.entries:
            return True
        reaches = self.may_supply(path) or path in self.graph.across or path in self.gpu_files
        return not (reaches or _NODE.search(self.files.text(path)))

    @cached_property
    def scope(self) -> set[str]:
        """The files under the folder, and all that they lead to."""
        return self.graph.below(self.files.under(self.folder))

    @cached_property
    def gpu_files(self) -> set[str]:
        texts = ((it, self.files.text(it)) for it in self.scope.intersection(self.files.yaml))
        return {
            path
            for path, text in texts
            if mentions(path) or (mentions(text) and mentions(self.graph.naming_text(path)))
        }

    def leading_to(self, wanted: Iterable[str], changed: Collection[str] = ()) -> set[str]:
        """What must be built for these files, and for the objects that they name."""
        graph = self.graph
        touched = [
            path
            for path, shaping in graph.shaping.items()
            if path in changed or not graph.below(shaping, across=False).isdisjoint(changed)
        ]
        leading = graph.above([*wanted, *graph.below(touched, across=False)])
        naming = (path for path in leading if path in graph.across or path in self.gpu_files)
        return graph.joining(graph.supplies(naming), leading)

    def roots_over(self, paths: Iterable[str]) -> dict[Root, list[str]]:
        """The roots that lead to one of these files and through the folder, with their files."""
        graph = self.graph
        through = graph.above(self.files.under(self.folder))
        chosen = {self._root_of(it) for it in graph.above(paths) & through & graph.roots.keys()}
        return {root: files for root, files in self.roots.items() if root in chosen}

    @cached_property
    def roots(self) -> Mapping[Root, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.graph.roots):
            found[self._root_of(path)].append(path)
        return found

    def clusters(self, roots: Sequence[str]) -> Mapping[str, Output]:
        """What these root files lead to, by destination."""
        key = tuple(roots)
        if key not in self._walks:
            walk = Walk(self.graph, self.focus, self.elsewhere)
            self._walks[key] = walk, {}  # Two roots may each look for something in the other.
            self._walks[key] = walk, walk.run(roots)
        return self._walks[key][1]

    def elsewhere(self, kind: Kind, namespace: str, name: str, asker: str) -> Document | None:
        """From the nearest root that is not another cluster with the same asker."""
        graph = self.graph
        files = graph.suppliers.get(name, ())
        starts = (graph.above(files) - graph.above([asker])) & graph.roots.keys()
        steps = asker.split("/")
        for path in sorted(starts, key=lambda it: (-common_start(it.split("/"), steps), it)):
            if any(map(graph.across.get, graph.below([path]) & graph.above(self.gpu_files))):
                continue  # It deploys GPU software itself, so it is a cluster of its own.
            roots = self.roots[self._root_of(path)]
            self.clusters(roots)
            if found := self._walks[tuple(roots)][0].find(kind, namespace, name):
                return found
        return None

    def _root_of(self, path: str) -> Root:
        folder = self.graph.roots[path]
        is_loose = path not in self.graph.within and self.files.is_manifest(path)
        if is_loose and folder == posixpath.dirname(path):
            return Root(folder, "")
        is_main = is_loose or path in self.graph.within
        return Root(folder if is_main else path, path)


def changed_files(old: Repository, new: Repository) -> set[str]:
    """Within the folder's scope, on either side."""
    return {path for path in old.scope | new.scope if new.files.differs(path, old.files)}
