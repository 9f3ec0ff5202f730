"""Which files and folders of a layer are a chart's own, and so no manifests."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from gitopsd.intent.files import ParsedFile
from gitopsd.intent.helm.contents import metadata
from gitopsd.intent.helm.folders import dependencies
from gitopsd.intent.helm.inputs import named
from gitopsd.intent.store import Store
from gitopsd.intent.tree import CHART_FILE, Tree
from gitopsd.model.charts import OneLine
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Location
from gitopsd.model.objects import API_VERSION, HELM_CHART
from gitopsd.parsing.refusal import Refusal


def referenced(tree: Tree, definitions: Iterable[Document]) -> set[str]:
    """The values files and chart folders that definitions name."""
    found = set()
    for definition in definitions:
        for path in _references(definition):
            with suppress(Refusal):  # Rendering reports it.
                found.add(named(tree, definition.origin, path, dig(definition.body, *path)).path)
    return found


def unclaimed(store: Store, folders: Sequence[str], taken: set[str]) -> Iterator[Document]:
    """A HelmChart for each chart's folder that no definition and no other chart uses."""
    tree = store.tree
    used = taken | {inner for folder in folders for inner in _local_dependencies(tree, folder)}
    for folder in (folder for folder in folders if folder not in used):
        found = tree.resolve(folder, CHART_FILE)
        key = (f"{folder}/", found.entry.key)
        if (file := store.cache.get(key)) is None:
            file = store.cache[key] = ParsedFile(posixpath.join(folder, CHART_FILE))
            chart = metadata(tree.read(found.path))
            if dig(chart, "type") != "library":
                name = str(dig(chart, "name") or "chart")
                file.add(implied(name, "default", Location(file.path, 1)))
        yield from (document for _, document in store.use(key, file).documents)


def implied(name: str, namespace: str, where: Location) -> Document:
    """The HelmChart that stands for a chart which no definition declares."""
    body = {
        "apiVersion": API_VERSION,
        "kind": HELM_CHART.kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"chart": {"path": "."}},
    }
    return Document(body, OneLine(where))


def _references(definition: Document) -> Iterator[FieldPath]:
    at: FieldPath = ("spec",) if definition.id.type == HELM_CHART else ("spec", "install")
    files = dig(definition.body, *at, "valuesFiles")
    indexes = range(len(files)) if isinstance(files, list) else ()
    for path in ((*at, "chart", "path"), *((*at, "valuesFiles", index) for index in indexes)):
        if isinstance(dig(definition.body, *path), str):
            yield path


def _local_dependencies(tree: Tree, folder: str) -> Iterator[str]:
    for dependency in dependencies(tree, folder):
        scheme, _, relative = str(dependency.get("repository")).partition("://")
        if scheme == "file":
            with suppress(Refusal):
                yield tree.resolve_folder(folder, relative)
