"""One pass over a cluster's folder: find its layers, then lay each over the ones before."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from gitopsd.intent.clusters import includes, merge_settings, misplaced
from gitopsd.intent.files import ParsedFile
from gitopsd.intent.kustomize.build import Build, build
from gitopsd.intent.layers import patched
from gitopsd.intent.sops.formats import Encrypted
from gitopsd.intent.store import Store
from gitopsd.intent.tree import Found
from gitopsd.model.documents import Document, Intent
from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import Finding, errors
from gitopsd.model.objects import GROUP, HELM_CHART, ObjectId
from gitopsd.model.settings import ClusterSettings
from gitopsd.parsing import limits
from gitopsd.parsing.refusal import Refusal, refusal

if TYPE_CHECKING:
    from gitopsd.model.helm.rendered import RenderedChart

_CLUSTER_KIND = re.compile(rb"""kind["']?\s*:\s*["']?Cluster\b""")
_INSTALL = ("spec", "install")
_MANIFEST = re.compile(rb"""\bapiVersion["']?\s*:\s*["']?(?:[\w.-]+/v\d|v1\b)""")


class Reading:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._tree = store.tree
        self._layers: dict[str, Document | None] = {}
        self._builds: dict[str, Build] = {}
        self._findings: list[Finding] = []
        self._chart_folders: list[str] = []
        self._chart_definitions: list[Document] = []
        self._charts: dict[Document, RenderedChart] = {}
        self.encrypted: list[Encrypted] = []

    def intent(self, folder: str) -> Intent:
        documents: dict[ObjectId, Document] = {}
        try:
            folder = self._tree.resolve_folder("", folder.lstrip("/"))
            self._add_layer(folder, ())
            for layer in self._layers:
                self._apply_layer(layer, documents)
            if self._chart_folders or self._chart_definitions:
                self._sort_out_charts(documents)
        except Refusal as refused:
            findings = list(dict.fromkeys([*self._findings, *refused.findings]))
            return Intent(folder, (), ClusterSettings.model_construct(), findings, "", (folder,))
        settings, problems = merge_settings([own for own in self._layers.values() if own])
        own = self._layers[folder]
        return Intent(
            folder,
            list(documents.values()),
            settings,
            list(dict.fromkeys([*self._findings, *problems])),
            own.id.name if own else "",
            tuple(self._layers),
            self._charts,
        )

    def folders_used(self, folder: str) -> set[str]:
        with suppress(Refusal):
            self._add_layer(folder, ())
        bases = (base for built in self._builds.values() for base in built.folders)
        return {folder, *self._layers, *bases}

    def _add_layer(self, folder: str, chain: tuple[str, ...]) -> None:
        """After all that it includes. A folder that is included twice counts the first time."""
        if cluster := self._own_cluster(folder):
            chain = (*chain, folder)
            for included in self._included(cluster, chain):
                if included not in self._layers:
                    self._add_layer(included, chain)
        self._layers[folder] = cluster

    def _included(self, cluster: Document, chain: tuple[str, ...]) -> Iterator[str]:
        for path, relative in includes(cluster):
            try:
                folder = self._tree.resolve_folder(chain[-1], relative)
                self._check_include(folder, chain)
            except Refusal as refused:
                for found in refused.findings:
                    message = f"cannot include: {found.message}"
                    self._findings.append(cluster.finding(found.code, path, message, found.hint))
                self._check_findings(chain[-1])
            else:
                yield folder

    def _check_include(self, folder: str, chain: tuple[str, ...]) -> None:
        if folder in chain:
            cycle = " -> ".join(step or "." for step in (*chain[chain.index(folder) :], folder))
            message = f"the folders form a cycle: {cycle}"
            raise refusal("intent/include-cycle", message, "Remove one of these includes.")
        if len(chain) > limits.INCLUDE_DEPTH:
            message = f"includes are nested deeper than the limit of {limits.INCLUDE_DEPTH}"
            raise limits.exceeded(message, "List the layers side by side in one include.")
        if len(self._layers) >= limits.LAYERS:
            message = f"there are more than the limit of {limits.LAYERS} layers"
            raise limits.exceeded(message, "Include a folder that holds several of them.")

    def _own_cluster(self, folder: str) -> Document | None:
        children = (item for item in self._tree.children(folder) if isinstance(item, Found))
        files = [child for child in children if child.entry.type == "file"]
        if not self._tree.kustomization(folder):
            parsed = map(self._store.parse, files)
            return next((cluster for file in parsed for cluster in file.clusters), None)
        # Left out of the kustomization, a Cluster keeps the folder fit for `kubectl apply -k`.
        built = self._build(folder)
        unlisted = (file for file in files if file.path not in built.inputs)
        beside = [self._store.parse(file) for file in unlisted if _names_cluster(self._store, file)]
        self._findings += (finding for file in beside for finding in file.findings)
        return next(
            (cluster for file in (*beside, built.output) for cluster in file.clusters), None
        )

    def _apply_layer(self, folder: str, documents: dict[ObjectId, Document]) -> None:
        own, strays = self._layers[folder], []
        seen: dict[ObjectId, Document] = {}
        duplicates = []
        for file in self._files(folder):
            strays += [cluster for cluster in file.clusters if cluster is not own]
            for id, document in file.documents:
                if id[:2] == HELM_CHART or (id.group == GROUP and dig(document.body, *_INSTALL)):
                    self._chart_definitions.append(document)
                if seen.setdefault(id, document) is not document:
                    duplicates.append((seen[id], document))
                elif (base := documents.setdefault(id, document)) is not document:
                    documents[id] = _patched(file, id, base, document)
            if len(documents) + len(duplicates) > limits.OBJECTS and not strays:
                raise limits.too_many_objects(file.path)
        if strays:
            # Without the duplicates, which follow from reading several clusters as one.
            raise Refusal(misplaced(folder, own, strays))
        self._findings += (_duplicate(*pair) for pair in duplicates[: limits.FINDINGS])

    def _files(self, folder: str) -> Iterator[ParsedFile]:
        for item in self._tree.walk(folder, skip=self._layers):
            if isinstance(item, Finding):
                self._findings.append(item)
                continue
            is_file = item.entry.type == "file"
            if not (is_file or self._tree.kustomization(item.path)):
                self._chart_folders.append(item.path)
                continue
            file = self._store.parse(item) if is_file else self._build(item.path).output
            self._findings += file.findings
            self.encrypted += file.encrypted
            self._charts |= file.charts
            self._check_findings(file.path)
            yield file

    def _sort_out_charts(self, documents: dict[ObjectId, Document]) -> None:
        """A file of values is no manifest, and a chart that nothing names is installed as it is."""
        from gitopsd.intent.helm.references import referenced, unclaimed

        named = referenced(self._tree, self._chart_definitions)
        self._findings = [found for found in self._findings if found.file not in named]
        for document in unclaimed(self._store, self._chart_folders, named):
            if (first := documents.setdefault(document.id, document)) is not document:
                self._findings.append(_duplicate(first, document))

    def _build(self, folder: str) -> Build:
        if folder not in self._builds:
            self._builds[folder] = build(self._store, folder)
        return self._builds[folder]

    def _check_findings(self, file: str) -> None:
        if len(self._findings) > limits.FINDINGS and len(errors(self._findings)) > limits.FINDINGS:
            message = f"reading stopped at the limit of {limits.FINDINGS:,} errors"
            raise limits.exceeded(message, "Check that this is the right folder.", file)


def cluster_folders(store: Store, folder: str) -> list[str]:
    folder = store.tree.resolve_folder("", folder.lstrip("/"))
    if store.tree.kustomization(folder):
        return [folder]
    found = store.tree.walk(folder, into_kustomize=True)
    files = (item for item in found if isinstance(item, Found))
    used = {}
    for file in files:
        store.reset_totals()
        candidate = posixpath.dirname(file.path)
        if candidate not in used and _names_cluster(store, file):
            used[candidate] = Reading(store).folders_used(candidate)
    if folder in used:
        return [folder]
    # Those of a cycle stay, so that it is reported.
    return [
        candidate
        for candidate in sorted(used)
        if not any(candidate in used[other] and other not in used[candidate] for other in used)
    ]


def unreached(store: Store, folder: str, clusters: Sequence[str]) -> list[Found]:
    """The files under a folder that look like manifests, and that none of the clusters reads."""
    tree, used = store.tree, set()
    for cluster in clusters:
        store.reset_totals()
        used |= Reading(store).folders_used(cluster)

    def files(under: str) -> set[Found]:
        return {item for item in tree.walk(under, into_kustomize=True) if isinstance(item, Found)}

    left = files(tree.resolve_folder("", folder)).difference(*map(files, used))
    return sorted(file for file in left if _MANIFEST.search(_content(store, file)))


def _content(store: Store, file: Found) -> bytes:
    try:
        # Without the zero bytes, UTF-16 reads as ASCII does.
        return store.tree.read(file.path).replace(b"\0", b"")
    except Refusal:
        return b""


def _names_cluster(store: Store, file: Found) -> bool:
    """Also where the file is broken, or its cluster would drop out of a validation."""
    content = _content(store, file)
    if b"gitopsd.io/" not in content or not _CLUSTER_KIND.search(content):
        return False
    parsed = store.parse(file)
    return bool(parsed.clusters or errors(parsed.findings))


def _patched(file: ParsedFile, id: ObjectId, base: Document, patch: Document) -> Document:
    known = file.patched.get(id)
    if known is None or known[0] is not base:
        known = file.patched[id] = (base, patched(base, patch))
    return known[1]


def _duplicate(first: Document, second: Document) -> Finding:
    places = f"{first.origin.locate(())} and {second.origin.locate(())}"
    message = f"{second.id} is defined twice in one layer: {places}"
    hint = "Delete or rename one. To patch an object, keep it in a folder that a Cluster includes."
    if len({posixpath.dirname(each.origin.locate(()).file) for each in (first, second)}) > 1:
        hint += " If these folders are different clusters, put a Cluster document in each."
    return second.finding("intent/duplicate-object", (), message, hint)
