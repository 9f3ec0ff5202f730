"""A folder of a snapshot, with the layers that it includes, as one cluster's intent."""

import posixpath
import re
import threading
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from weakref import WeakValueDictionary

from gitopsd.intent import limits
from gitopsd.intent.clusters import includes, merge_settings, misplaced
from gitopsd.intent.files import ParsedFile, parse_file
from gitopsd.intent.layers import patched
from gitopsd.intent.tree import Found, Tree
from gitopsd.model.documents import Document, Intent
from gitopsd.model.findings import Failure, Finding
from gitopsd.model.objects import ObjectId
from gitopsd.model.settings import ClusterSettings
from gitopsd.model.snapshot import Snapshot

_FOLDERS_KEPT = 256
_LOADS_KEPT = 3
_CLUSTER_KIND = re.compile(r"""kind["']?\s*:\s*["']?Cluster\b""")

_Cache = WeakValueDictionary[tuple[str, str], ParsedFile]


class Loader:
    """Thread-safe. Keeps the files of the last few loads of each folder parsed."""

    def __init__(self) -> None:
        self._cache: _Cache = WeakValueDictionary()
        self._recent: OrderedDict[str, deque[list[ParsedFile]]] = OrderedDict()
        self._lock = threading.Lock()

    def load(self, snapshot: Snapshot, folder: str) -> Intent:
        """Bad input becomes findings. Only a snapshot that fails to be read raises Failure."""
        reading = _Reading(Tree(snapshot), self._cache)
        intent = reading.intent(folder)
        self._keep(folder, reading.files)
        return intent

    def clusters(self, snapshot: Snapshot, folder: str) -> list[str]:
        """The cluster folders at or under a folder, without the bases that others include."""
        reading = _Reading(Tree(snapshot), self._cache)
        try:
            found = reading.cluster_folders(folder)
        except Failure:
            found = []  # Loading the folder reports it.
        self._keep(f"{folder}/**", reading.files)
        return found or [folder]

    def _keep(self, folder: str, files: list[ParsedFile]) -> None:
        with self._lock:
            loads = self._recent.setdefault(folder, deque(maxlen=_LOADS_KEPT))
            if files in loads:
                loads.remove(files)
            loads.append(files)
            self._recent.move_to_end(folder)
            if len(self._recent) > _FOLDERS_KEPT:
                self._recent.popitem(last=False)


class _Reading:
    """One pass over a snapshot."""

    def __init__(self, tree: Tree, cache: _Cache) -> None:
        self._tree = tree
        self._cache = cache
        self._parsed: dict[str, ParsedFile] = {}
        self._size = self._values = 0
        self._layers: dict[str, Document | None] = {}
        self._findings: list[Finding] = []

    @property
    def files(self) -> list[ParsedFile]:
        return list(self._parsed.values())

    def intent(self, folder: str) -> Intent:
        try:
            folder = self._tree.resolve_folder("", folder.lstrip("/"))
            self._add_layer(folder, ())
            documents: dict[ObjectId, Document] = {}
            for layer in self._layers:
                self._apply_layer(layer, documents)
        except Failure as refusal:
            if not all(finding.code.startswith("intent/") for finding in refusal.findings):
                raise
            findings = [*self._findings, *refusal.findings]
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
        )

    def cluster_folders(self, folder: str) -> list[str]:
        folder = self._tree.resolve_folder("", folder.lstrip("/"))
        found = self._tree.walk(folder, into_kustomize=True)
        files = (item for item in found if isinstance(item, Found))
        folders = {posixpath.dirname(file.path) for file in files if self._names_cluster(file)}
        if folder in folders:
            return [folder]
        reached = {candidate: self._layers_of(candidate) for candidate in sorted(folders)}
        # Those of a cycle stay, so that it is reported.
        return [
            candidate
            for candidate, layers in reached.items()
            if not any(candidate in reached[other] and other not in layers for other in reached)
        ]

    def _names_cluster(self, file: Found) -> bool:
        """Also where the file is broken, or its cluster would drop out of a validation."""
        try:
            # Without the zero bytes, UTF-16 reads as ASCII does.
            text = self._tree.read(file.path).replace(b"\0", b"").decode("ascii", "ignore")
        except Failure:
            return False
        if "gitopsd.io/" not in text or not _CLUSTER_KIND.search(text):
            return False
        parsed = self._parse(file)
        return bool(parsed.clusters or parsed.findings)

    def _layers_of(self, folder: str) -> set[str]:
        self._layers = {}
        with suppress(Failure):
            self._add_layer(folder, ())
        return {folder, *self._layers}

    def _add_layer(self, folder: str, chain: tuple[str, ...]) -> None:
        """After all that it includes. A folder that is included twice counts the first time."""
        cluster = self._own_cluster(folder)
        chain = (*chain, folder)
        for path, relative in includes(cluster) if cluster else ():
            try:
                included = self._tree.resolve_folder(folder, relative)
                self._check_include(included, chain)
            except Failure as refusal:
                assert cluster
                self._findings += (
                    cluster.finding(
                        found.code, path, f"cannot include: {found.message}", found.hint
                    )
                    for found in refusal.findings
                )
                continue
            if included not in self._layers:
                self._add_layer(included, chain)
        self._layers[folder] = cluster

    def _check_include(self, folder: str, chain: tuple[str, ...]) -> None:
        if folder in chain:
            cycle = " -> ".join(step or "." for step in (*chain[chain.index(folder) :], folder))
            message, hint = f"the folders form a cycle: {cycle}", "Remove one of these includes."
            raise Failure(Finding(code="intent/include-cycle", message=message, hint=hint))
        if len(chain) > limits.INCLUDE_DEPTH:
            message = f"includes are nested deeper than the limit of {limits.INCLUDE_DEPTH}"
            raise limits.exceeded(message, "List the layers side by side in one include.")
        if len(self._layers) >= limits.LAYERS:
            message = f"there are more than the limit of {limits.LAYERS} layers"
            raise limits.exceeded(message, "Include a folder that holds several of them.")

    def _own_cluster(self, folder: str) -> Document | None:
        children = (item for item in self._tree.children(folder) if isinstance(item, Found))
        files = (self._parse(child) for child in children if child.entry.type == "file")
        return next((cluster for file in files for cluster in file.clusters), None)

    def _apply_layer(self, folder: str, documents: dict[ObjectId, Document]) -> None:
        own, strays = self._layers[folder], []
        seen: dict[ObjectId, Document] = {}
        for file in self._files(self._tree.walk(folder, skip=self._layers)):
            strays += [cluster for cluster in file.clusters if cluster is not own]
            for id, document in file.documents:
                if seen.setdefault(id, document) is not document:
                    self._findings.append(_duplicate(seen[id], document))
                elif (base := documents.setdefault(id, document)) is not document:
                    documents[id] = _patched(file, id, base, document)
            if len(documents) > limits.OBJECTS or len(self._findings) > limits.OBJECTS:
                raise limits.too_many_objects(file.path)
        if strays:
            # What else is wrong follows from reading several clusters as one.
            self._findings = [f for f in self._findings if f.code != "intent/duplicate-object"]
            raise Failure(misplaced(folder, own, strays))

    def _files(self, found: Iterable[Found | Finding]) -> Iterator[ParsedFile]:
        for item in found:
            if isinstance(item, Finding):
                self._findings.append(item)
            else:
                file = self._parse(item)
                self._findings += file.findings
                yield file

    def _parse(self, found: Found) -> ParsedFile:
        if found.path not in self._parsed:
            file = self._parsed[found.path] = self._cached(found)
            self._size += file.size
            self._values += file.values
            limits.check_totals(found.path, self._size, self._values)
        return self._parsed[found.path]

    def _cached(self, found: Found) -> ParsedFile:
        key = (found.path, found.entry.key)
        if cached := self._cache.get(key):
            return cached
        try:
            content = self._tree.read(found.path)
        except Failure as refusal:
            if not all(finding.code.startswith("intent/") for finding in refusal.findings):
                raise
            return ParsedFile(found.path, findings=list(refusal.findings))
        return self._cache.setdefault(key, parse_file(found.path, content))


def _patched(file: ParsedFile, id: ObjectId, base: Document, patch: Document) -> Document:
    known = file.patched.get(id)
    if known is None or known[0] is not base:
        known = file.patched[id] = (base, patched(base, patch))
    return known[1]


def _duplicate(first: Document, second: Document) -> Finding:
    places = f"{first.origin.locate(())} and {second.origin.locate(())}"
    message = f"{second.id} is defined twice in one layer: {places}"
    hint = "Delete or rename one. To patch an object, keep it in a folder that a Cluster includes."
    return second.finding("intent/duplicate-object", (), message, hint)
