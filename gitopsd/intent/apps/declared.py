"""The apps that Flux Kustomizations and Argo CD Applications declare."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from gitopsd.deployers import application_sets, argo, flux
from gitopsd.deployers.reading import text_at
from gitopsd.intent.apps.files import Files, glob_matches
from gitopsd.intent.apps.origins import OwnRepository, roots_above
from gitopsd.intent.apps.output import Applier
from gitopsd.intent.tree import KUSTOMIZATION_NAMES, MANIFEST_SUFFIXES
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.objects import Kind, digest
from gitopsd.model.record import Json

CHART_FILE, FLEET_FILES = "Chart.yaml", ("fleet.yaml", "fleet.yml")
GIT_REPOSITORY = Kind(flux.SOURCES, "GitRepository")
DECLARES = re.compile(r"kustomize\.toolkit\.fluxcd\.io/v|argoproj\.io/v1alpha1")
_EDITS = ("patches", "patchesStrategicMerge", "patchesJson6902", "components", "images")
_IN_CLUSTER = ("https://kubernetes.default.svc", "in-cluster")

Find = Callable[[Kind, str, str], Document | None]


@dataclass(frozen=True, eq=False)
class App:
    declaration: Document
    source: FieldPath
    """Where the declaration names the folder."""
    url: str
    folder: str | None
    """None where it is not in this repository."""
    recursive: bool = True
    edits: Json = field(default_factory=dict)
    """What the tool adds to the folder's kustomization."""
    namespace: str = ""
    """For objects that name none."""
    destination: str = ""
    """Empty for the cluster that the declaration is in."""

    @property
    def is_flux(self) -> bool:
        return self.declaration.id.type == flux.KUSTOMIZATION

    def as_applier(self, find: Find) -> Applier:
        declaration = self.declaration
        spec, where = dig(declaration.body, "spec"), declaration.origin.locate(self.source)
        if self.is_flux:
            source = source_of(declaration, find)
            taken = source and [dig(source.body, "spec", key) for key in ("url", "ref")]
            where = source.origin.locate(("spec", "ref")) if source else where
            prunes, paused = dig(spec, "prune") is True, dig(spec, "suspend") is True
        else:
            taken = [self.url, text_at(declaration, *self.source, "targetRevision") or "HEAD"]
            automated = dig(spec, "syncPolicy", "automated")
            cascades = bool(dig(declaration.body, "metadata", "finalizers"))
            prunes = cascades or dig(automated, "prune") is True
            paused = automated is None or dig(automated, "enabled") is False
        return Applier(declaration.id, where, prunes, paused, digest(taken) if taken else "")

    def entry_files(self, files: Files) -> list[str]:
        """What the build starts from: a kustomization, a Chart.yaml, or manifests."""
        if self.folder is None:
            return []
        found = list(entry_files(files, self.folder, self.recursive, charts=not self.is_flux))
        include, exclude = (
            _choices(text_at(self.declaration, *self.source, "directory", key))
            for key in ("include", "exclude")
        )
        return [
            path
            for path in found
            if (not include or _any_matches(path, self.folder, include))
            and not _any_matches(path, self.folder, exclude)
        ]


def entry_files(files: Files, folder: str, recursive: bool, charts: bool) -> Iterator[str]:
    names = files.tree.entries(folder)
    starts = (CHART_FILE, *KUSTOMIZATION_NAMES) if charts else KUSTOMIZATION_NAMES
    if start := next((name for name in starts if name in names), None):
        yield posixpath.join(folder, start)
        return
    for name, entry in sorted(names.items()):
        path = posixpath.join(folder, name)
        if name.startswith("."):
            continue
        if entry.type == "folder" and recursive:
            yield from entry_files(files, path, recursive, charts=False)
        elif name.lower().endswith(MANIFEST_SUFFIXES) and (found := files.resolve(folder, name)):
            yield from [found.path] if files.is_manifest(found.path) else []


def generated(
    document: Document, files: Files, own: OwnRepository, used: set[str]
) -> list[Document]:
    """The Applications of an ApplicationSet. `used` gains the files that its generators read."""

    def matches(url: str, pattern: str, of_files: bool) -> list[tuple[str, Any]]:
        for root in roots_above(document.origin.locate(()).file) if own.is_at(url) else ():
            if found := _matches(files, root, pattern, of_files):
                used.update(posixpath.join(root, path) for path, _ in found if of_files)
                return found
        return []

    is_set = document.id.type == argo.APPLICATION_SET
    return application_sets.applications(document, matches) if is_set else []


def _matches(files: Files, root: str, pattern: str, of_files: bool) -> list[tuple[str, Any]]:
    whole, cut = posixpath.normpath(posixpath.join(root, pattern)), len(root) + bool(root)
    if of_files:
        configs = ((path, files.config(path)) for path in files.matching(whole))
        return [(path[cut:], config and config.body) for path, config in configs]
    depth = whole.count("/") + 1
    below = (path.split("/")[:-1] for path in files.under(root))
    folders = dict.fromkeys("/".join(parts[:depth]) for parts in below if len(parts) >= depth)
    return [(folder[cut:], None) for folder in folders if glob_matches(folder, whole)]


def apps_of(document: Document, file: str, own: OwnRepository, find: Find) -> list[App]:
    kind = document.id.type
    if kind == flux.KUSTOMIZATION:
        return [_flux(document, file, own, find)]
    sources = argo.sources(document) if kind == argo.APPLICATION else ()
    return [_argo(document, at, file, own) for at in sources if text_at(document, *at, "path")]


def source_of(kustomization: Document, find: Find) -> Document | None:
    kind, name, namespace = (
        text_at(kustomization, "spec", "sourceRef", key) for key in ("kind", "name", "namespace")
    )
    return find(Kind(flux.SOURCES, kind), namespace or kustomization.id.namespace, name)


def destination_of(document: Document) -> str:
    """The cluster that a Flux or Argo CD object deploys to. Empty for the one that it is in."""
    ways = (("destination", "name"), ("destination", "server"), ("kubeConfig", "secretRef", "name"))
    named = next(filter(None, (text_at(document, "spec", *way) for way in ways)), "").rstrip("/")
    return "" if named.startswith(_IN_CLUSTER) or "{{" in named else named


def _flux(document: Document, file: str, own: OwnRepository, find: Find) -> App:
    spec = dig(document.body, "spec")
    url = ""
    # `flux bootstrap` gives that name to the source of the repository itself.
    if text_at(document, "spec", "sourceRef", "name") != "flux-system":
        source = source_of(document, find)
        url = text_at(source, "spec", "url") if source else ""
    edits = _picked(spec, (*_EDITS, "namePrefix", "nameSuffix"))
    if namespace := text_at(document, "spec", "targetNamespace"):
        edits["namespace"] = namespace
    folder = own.folder(url, text_at(document, "spec", "path"), file)
    return App(document, ("spec",), url, folder, edits=edits, destination=destination_of(document))


def _argo(document: Document, source: FieldPath, file: str, own: OwnRepository) -> App:
    url, path = (text_at(document, *source, key) for key in ("repoURL", "path"))
    options = ("patches", "components", "namespace", "namePrefix", "nameSuffix")
    return App(
        document,
        source,
        url,
        own.folder(url, path, file),
        recursive=dig(document.body, *source, "directory", "recurse") is True,
        edits=_picked(dig(document.body, *source, "kustomize"), options),
        namespace=text_at(document, "spec", "destination", "namespace"),
        destination=destination_of(document),
    )


def _picked(settings: Any, keys: Sequence[str]) -> Json:
    return {key: value for key in keys if (value := dig(settings, key))}


def _choices(pattern: str) -> list[str]:
    """Argo CD takes one glob, or several as `{a,b}`."""
    return [choice.strip() for choice in pattern.strip("{}").split(",") if choice.strip()]


def _any_matches(path: str, folder: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(posixpath.relpath(path, folder or "."), it) for it in patterns)
