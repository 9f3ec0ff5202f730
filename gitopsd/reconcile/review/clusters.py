"""Two versions of a repository, sorted into clusters that can each be compared."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gitopsd.intent.apps.output import Output
from gitopsd.intent.apps.repository import Repository, Root
from gitopsd.model.documents import Document
from gitopsd.model.objects import CONFIG_MAP, ObjectId, canonical
from gitopsd.providers import installed, pipeline
from gitopsd.providers.context import Context
from gitopsd.providers.installed import Pair
from gitopsd.providers.kubernetes.scope import is_cluster_scoped
from gitopsd.providers.registry import BY_KIND

_Owner = tuple[str, ObjectId]
"""A document's file and identity."""


@dataclass
class Cluster:
    name: str
    before: Output = field(default_factory=Output)
    after: Output = field(default_factory=Output)
    pairs: list[Pair] = field(default_factory=list)


def clusters_of(
    old: Repository | None, new: Repository, paths: Iterable[str], context: Context
) -> list[Cluster]:
    """Those under the roots that lead to these files."""
    sides, wanted = (old, new), list(paths)
    roots = {root for side in sides if side for root in side.roots_over(wanted)}
    found: dict[tuple[Root, str], Cluster] = {}
    moving, orphaned = Output(), Output()
    for root in sorted(roots):
        for index, side in enumerate(sides):
            if side is None:
                continue
            kept, turned = _split(side, sides[1 - index], side.roots.get(root, ()))
            for destination, output in side.clusters(kept).items():
                name = " on ".join(filter(None, (root.name or ".", destination)))
                cluster = found.setdefault((root, destination), Cluster(name))
                (cluster.after if index else cluster.before).add(output)
            for output in side.clusters(turned).values():
                (orphaned if index else moving).add(output)
    clusters = list(found.values())
    gone = [it.before for (root, _), it in found.items() if root not in new.roots]
    for cluster in clusters:
        cluster.after.files |= orphaned.files
        for source in (moving, *gone):
            _take_over(cluster, source)
    parts = [part for cluster in clusters for part in _apart(cluster, context)]
    for part in parts:
        _add_config_maps(part, old, new)
    return parts


def file_of(document: Document) -> str:
    return document.origin.locate(()).file


def identity(document: Document) -> ObjectId:
    id = document.id
    return id._replace(namespace="") if is_cluster_scoped(id.type) else id


def _split(
    side: Repository, other: Repository | None, files: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Root files, and those that something leads to on the other side: they are no cluster."""
    turned = [
        path
        for path in files
        if other and path in other.files.entries and other.graph.is_led_to(path)
    ]
    return [path for path in files if path not in turned], turned


def _take_over(cluster: Cluster, source: Output) -> None:
    """What the cluster gains and `source` had was moved, and is neither created nor deleted."""
    if source is cluster.before:
        return
    gained = {*map(identity, cluster.after.documents)} - {*map(identity, cluster.before.documents)}
    moved = {it for it in source.documents if identity(it) in gained}
    if moved:
        releases = [it for it in source.releases if it.document in moved]
        cluster.before.documents += [it for it in source.documents if it in moved]
        cluster.before.releases += releases
        cluster.before.files |= source.files
        source.documents = [it for it in source.documents if it not in moved]
        source.releases = [it for it in source.releases if it not in releases]


def _apart(cluster: Cluster, context: Context) -> Iterator[Cluster]:
    """Objects that no one cluster can hold together, such as two policies, are told apart."""
    pairs = installed.paired(cluster.before.releases, cluster.after.releases, context)
    owners = {it: _owner(pair.releases[-1].document) for pair in pairs for it in pair.releases}
    by_document = {release.document: owner for release, owner in owners.items()}
    contested: set[_Owner] = set()
    for index, side in enumerate((cluster.before, cluster.after)):
        claims: dict[ObjectId, dict[_Owner, str]] = defaultdict(dict)
        for document in _repeated(side.documents):
            owner = by_document.get(document) or _owner(document)
            claims[identity(document)][owner] = canonical(document.body)
        for rendered in filter(None, (pair[index] for pair in pairs)):
            for desired in rendered.objects:
                claims[desired.id][owners[rendered.release]] = str(owners[rendered.release])
        contested.update(it for by in claims.values() if len({*by.values()}) > 1 for it in by)
    parts = {owner: Cluster(f"{owner[0]}: {owner[1]}") for owner in sorted(contested)}
    for pair in pairs:
        parts.get(owners[pair.releases[-1]], cluster).pairs.append(pair)
    if parts:
        _move_documents(cluster, parts, by_document)
    yield cluster
    yield from parts.values()


def _repeated(documents: Sequence[Document]) -> Iterator[Document]:
    """Those whose identity may be another's too."""
    counts: dict[ObjectId, int] = defaultdict(int)
    for document in documents:
        counts[identity(document)] += 1
    return (it for it in documents if counts[identity(it)] > 1 or it.id.type in BY_KIND)


def _move_documents(
    cluster: Cluster, parts: Mapping[_Owner, Cluster], owners: Mapping[Document, _Owner]
) -> None:
    for side in ("before", "after"):
        whole: Output = getattr(cluster, side)
        documents, whole.documents = whole.documents, []
        for document in documents:
            part = getattr(parts.get(owners.get(document) or _owner(document), cluster), side)
            part.documents.append(document)
            part.doubts, part.appliers = whole.doubts, whole.appliers


def _owner(document: Document) -> _Owner:
    return file_of(document), identity(document)


def _add_config_maps(cluster: Cluster, old: Repository | None, new: Repository) -> None:
    """Those that its GPU resources name, where another root applies them."""
    made = (it for pair in cluster.pairs for side in pair if side for it in side.objects)
    resources = [(desired.body, desired.document) for desired in made]
    typed = (*cluster.before.documents, *cluster.after.documents)
    resources += [(it.body, it) for it in typed if it.id.type in BY_KIND]
    own = {it.id.name for it in typed if it.id.type == CONFIG_MAP}
    for body, document in resources:
        for id in pipeline.references(body):
            if id.type != CONFIG_MAP or id.name in own:
                continue
            own.add(id.name)
            for repository, output in ((old, cluster.before), (new, cluster.after)):
                asked = (CONFIG_MAP, id.namespace, id.name, file_of(document))
                if repository and (found := repository.elsewhere(*asked)):
                    output.documents.append(found)
