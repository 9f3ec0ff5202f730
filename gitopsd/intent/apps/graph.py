"""Which file leads to which, found without building anything."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from gitopsd.deployers import argo, flux
from gitopsd.deployers.reading import text_at
from gitopsd.intent.apps import bundles, charts, helmfiles
from gitopsd.intent.apps.declared import (
    CHART_FILE,
    DECLARES,
    FLEET_FILES,
    App,
    apps_of,
    generated,
    source_of,
)
from gitopsd.intent.apps.files import Files
from gitopsd.intent.apps.kustomizations import chart_files, is_kustomization, targets
from gitopsd.intent.apps.origins import OwnRepository, roots_above
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig
from gitopsd.model.objects import Kind
from gitopsd.parsing.texts import Text

_SUPPLIES = re.compile(
    r"""kind["']?\s*:\s*["']?(?:ConfigMap|Secret|(?:OCI|Helm|Git)Repository|HelmChart(?:Config)?)\b"""
    r"|(?:configMap|secret)Generator"
)
_DEPENDS_ON = re.compile(r"^( +)dependsOn:.*(?:\n\1[ -].*)*", re.MULTILINE)
_NAME = re.compile(r"""ame["']?[ \t]*:[ \t]*(?:&\w+[ \t]+)?["']?([a-z0-9][\w.-]*)""")
_WIDELY_SHARED = 8


@dataclass
class ValueFiles:
    """The files that a release at `file` may name. It notes which ones it was asked for."""

    files: Files
    own: OwnRepository
    file: str
    used: set[str] = field(default_factory=set)

    def find(self, kind: Kind, namespace: str, name: str) -> Document | None:
        return None

    def texts(self, repository: str, pattern: str) -> list[Text] | None:
        if not self.own.is_at(repository):
            return None
        choices = (self.files.matching(posixpath.join(r, pattern)) for r in roots_above(self.file))
        paths = next(filter(None, choices), [])
        self.used.update(paths)
        return [self.files.whole(path) for path in paths]


class Graph:
    def __init__(self, files: Files, remotes: Sequence[str]) -> None:
        self.files = files
        self._declarations = {
            path: files.documents(path) for path in files.yaml if DECLARES.search(files.text(path))
        }
        self.own = OwnRepository(files, remotes, self._git_sources())
        self.within: dict[str, list[str]] = {}
        """From a file to those that are read in the same build."""
        self.shaping: dict[str, list[str]] = {}
        """Of those, the ones that can change all that a kustomization builds, such as a patch."""
        self.across: dict[str, list[str]] = {}
        """From a file to those of the apps and releases that it declares."""
        for path, entry in files.entries.items():
            if entry.type == "file":
                self._add(path)

    def below(self, paths: Iterable[str], *, across: bool = True) -> set[str]:
        """These files, and all that they lead to."""
        return _closure(paths, [self.within, self.across] if across else [self.within])

    def above(self, paths: Iterable[str]) -> set[str]:
        """These files, and all that lead to them."""
        return _closure(paths, [self._parents])

    def joining(self, paths: Iterable[str], leading: set[str]) -> set[str]:
        """`leading`, with the ways to these files. Of a widely shared file, the ways it has."""
        found, pending = set(leading), list(paths)
        while pending:
            if (path := pending.pop()) not in found:
                found.add(path)
                parents = self._parents.get(path, ())
                if len(parents) < _WIDELY_SHARED or leading.isdisjoint(parents):
                    pending += parents
        return found

    @cached_property
    def roots(self) -> dict[str, str]:
        """The files that nothing leads to, each with the folder that it stands for."""
        found = {
            path: posixpath.dirname(path)
            for path in self.files.entries
            if path not in self._parents and self._starts(path)
        }
        reached = self.below(found)
        # Flux and Argo CD are often set to apply their own declaration.
        for path in self.across:
            if path not in reached and self.above([path]) <= (below := self.below([path])):
                apps = (app for it in self.files.documents(path) for app in self._apps(it, path))
                folders = (app.folder for app in apps if app.folder is not None)
                found[path] = min(folders, key=len, default=posixpath.dirname(path))
                reached |= below
        return found

    def declares_apps(self, path: str) -> bool:
        documents = self._declarations.get(path, ())
        return any(self._apps(it, path) or it.id.type == argo.APPLICATION_SET for it in documents)

    def is_led_to(self, path: str) -> bool:
        return path in self._parents and path not in self.roots

    def is_supplier(self, path: str) -> bool:
        text = self.files.text(path)
        return any(not _is_reference(text, at.start()) for at in _SUPPLIES.finditer(text))

    def naming_text(self, path: str) -> str:
        """Without what an app only waits for."""
        return _DEPENDS_ON.sub("", self.files.text(path))

    def supplies(self, paths: Iterable[str]) -> set[str]:
        """The files that may hold a ConfigMap, Secret or Flux source that these files name."""
        names = {name for path in paths for name in _NAME.findall(self.naming_text(path))}
        return {path for name in names for path in self.suppliers.get(name, ())}

    @cached_property
    def suppliers(self) -> Mapping[str, Sequence[str]]:
        """By any name in them."""
        found = defaultdict(list)
        for path in filter(self.is_supplier, self.files.yaml):
            for name in set(_NAME.findall(self.files.text(path))):
                found[name].append(path)
        return found

    def find(self, kind: Kind, namespace: str, name: str) -> Document | None:
        """As it is typed, in whatever namespace."""
        typed = (it for path in self.suppliers.get(name, ()) for it in self.files.documents(path))
        return next((it for it in typed if it.id.type == kind and it.id.name == name), None)

    @cached_property
    def _parents(self) -> Mapping[str, list[str]]:
        parents = defaultdict(list)
        for edges in (self.within, self.across):
            for path, children in edges.items():
                for child in children:
                    parents[child].append(path)
        return parents

    def _starts(self, path: str) -> bool:
        name = posixpath.basename(path)
        if is_kustomization(path):
            config = self.files.config(path)
            return not config or config.body.get("kind") != "Component"
        if name == CHART_FILE or name in FLEET_FILES or helmfiles.is_helmfile(path):
            return True
        if charts.is_variant(self.files, path):
            return True
        return path.endswith((".yaml", ".yml", ".json")) and self.files.is_manifest(path)

    def _add(self, path: str) -> None:
        files, name = self.files, posixpath.basename(path)
        if is_kustomization(path):
            found = [(ref.role, target) for ref, target in targets(files, path) if target]
            self.within[path] = [target for _, target in found] + chart_files(files, path)
            self.shaping[path] = [target for role, target in found if role != "resource"]
        elif name == CHART_FILE:
            self.within[path] = charts.files_of(files, posixpath.dirname(path))
        elif name in FLEET_FILES:
            self.within[path] = bundles.files_of(files, path)
        elif helmfiles.is_helmfile(path):
            self.within[path] = helmfiles.files_of(files, path)
        elif path in self._declarations:
            self.across[path] = list(dict.fromkeys(self._declared_files(path)))
        elif name.endswith((".yaml", ".yml")) and "GitRepository" in files.text(path):
            self.across[path] = list(self._local_charts(path))

    def _declared_files(self, path: str) -> Iterator[str]:
        values = ValueFiles(self.files, self.own, path)
        for typed in self._declarations[path]:
            for document in (typed, *generated(typed, self.files, self.own, values.used)):
                for app in self._apps(document, path):
                    yield from app.entry_files(self.files)
                    start = posixpath.join(app.folder or "", "kustomization.yaml")
                    added = targets(self.files, start, app.edits) if app.edits else ()
                    yield from (target for _, target in added if target)
                if document.id.type == argo.APPLICATION:
                    argo.releases(document, values)
        yield from values.used
        yield from self._local_charts(path)

    def _local_charts(self, path: str) -> Iterator[str]:
        if flux.HELM_RELEASE.group not in self.files.text(path):
            return
        for document in self.files.documents(path):
            chart = text_at(document, "spec", "chart", "spec", "chart")
            folder = self.own.folder("", chart, path) if "/" in chart else None
            if folder and CHART_FILE in self.files.tree.entries(folder):
                yield posixpath.join(folder, CHART_FILE)

    def _apps(self, document: Document, path: str) -> list[App]:
        return apps_of(document, path, self.own, self.find)

    def _git_sources(self) -> Iterator[tuple[str, str]]:
        for document in (it for documents in self._declarations.values() for it in documents):
            if document.id.type == flux.KUSTOMIZATION:
                source = source_of(document, self.find)
                if source and dig(source.body, "spec", "url"):
                    yield text_at(source, "spec", "url"), text_at(document, "spec", "path")
            for at in argo.sources(document):
                yield text_at(document, *at, "repoURL"), text_at(document, *at, "path")


def _is_reference(text: str, position: int) -> bool:
    """A `kind` under `sourceRef` or `valuesFrom` is indented further than an object's own."""
    indent = position - text.rfind("\n", 0, position) - 1
    return 3 < indent < 12 and text[position] == "k" and "kind: List" not in text


def _closure(start: Iterable[str], edges: Sequence[Mapping[str, Sequence[str]]]) -> set[str]:
    found = set(start)
    pending = list(found)
    while pending:
        path = pending.pop()
        for other in (other for each in edges for other in each.get(path, ())):
            if other not in found:
                found.add(other)
                pending.append(other)
    return found
