"""One release of a Helm chart, whichever tool declares it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

from gitopsd.model.documents import Document, Origin
from gitopsd.model.fields.paths import FieldPath, dig, starts_with
from gitopsd.model.findings import Location
from gitopsd.model.objects import Kind, ObjectId
from gitopsd.model.record import Json

CHART = Kind("helm.sh", "Chart")
"""Stands in a plan for a release that files declare, and no object."""
VALUES = "values"
"""The key under which `ChartRelease.as_document` holds the merged values."""


@dataclass(frozen=True)
class Values:
    """One source of values: a file, a block of a manifest, a single parameter."""

    body: Json
    origin: Origin
    prefix: FieldPath = ()
    """Where `body` lies in what `origin` describes."""

    @classmethod
    def within(cls, document: Document, *path: str | int) -> "Values":
        """The map at a path of a document; empty where there is none."""
        body = dig(document.body, *path)
        return cls(body if isinstance(body, dict) else {}, document.origin, path)


@dataclass(frozen=True)
class OneLine:
    """The origin of values that one line sets, such as a `--set` parameter."""

    location: Location

    @property
    def respelled(self) -> Mapping[FieldPath, str]:
        return {}

    def locate(self, path: FieldPath) -> Location:
        return self.location


class Unread(NamedTuple):
    """Something that a tool will use and gitopsd cannot read, such as a Secret or a remote base."""

    reason: str
    """Why not, as a clause that quotes no value."""
    hint: str
    where: Location
    key: str = ""
    """Equal keys mean that it has not changed."""
    blinds: bool = True
    """Of a release: it can alter what any other change does, so none is assessed in full."""


@dataclass(frozen=True, eq=False)
class ChartRelease:
    document: Document
    """What declares it. Findings about its values name this object."""
    chart: str
    """Its name, or a path or OCI reference that ends in its name."""
    repository: str = ""
    """A URL; empty where it is not known."""
    version: str = ""
    """As typed: exact, a range, or empty."""
    version_at: Location | None = None
    """None: at the document."""
    name: str = ""
    namespace: str = ""
    sources: Sequence[Values] = ()
    """Weakest first."""
    always_installs: bool = False
    """The tool runs `helm template`, as Argo CD and kustomize do: nothing is ever an upgrade."""
    in_git: bool = False
    """`chart` is a folder of the Git repository, and so has no version but what lies there."""
    unread: Sequence[Unread] = ()
    inputs: Sequence[ObjectId] = ()
    """The other objects that it was read from."""
    suspended: bool = False

    @cached_property
    def values(self) -> Json:
        return merged(self.sources)

    @cached_property
    def as_document(self) -> Document:
        """The merged values under `VALUES`, each located in the source that sets it."""
        head = {key: self.document.body[key] for key in ("apiVersion", "kind", "metadata")}
        return Document({**head, VALUES: self.values}, _MergedOrigin(self))

    def locate(self, path: FieldPath = ()) -> Location:
        """Where a value is set, else its nearest parent; else the version, whose default it is."""
        depths = [(_depth(source.body, path), rank) for rank, source in enumerate(self.sources)]
        depth, rank = max(depths, default=(0, 0))
        if not depth:
            return self.version_at or self.document.origin.locate(())
        source = self.sources[rank]
        return source.origin.locate((*source.prefix, *path[:depth]))


@dataclass(frozen=True)
class _MergedOrigin:
    release: ChartRelease

    @cached_property
    def respelled(self) -> Mapping[FieldPath, str]:
        found: dict[FieldPath, str] = {}
        for source in self.release.sources:
            found = {p: text for p, text in found.items() if dig(source.body, *p[1:]) is None}
            for path, text in source.origin.respelled.items():
                if starts_with(path, source.prefix):
                    found[(VALUES, *path[len(source.prefix) :])] = text
        return found

    def locate(self, path: FieldPath) -> Location:
        return self.release.locate(path[1:])


def merged(sources: Sequence[Values]) -> Json:
    """Maps are merged and lists replaced. A null stays, as it removes the chart's default."""
    values: Json = reduce(_merge, (source.body for source in sources), {})
    return values


def _merge(weaker: Any, stronger: Any) -> Any:
    if not (isinstance(weaker, dict) and isinstance(stronger, dict)):
        return stronger
    return weaker | {key: _merge(weaker.get(key), value) for key, value in stronger.items()}


def _depth(value: Any, path: FieldPath) -> int:
    """How many steps of the path exist."""
    for depth, step in enumerate(path):
        if not (step in value if isinstance(value, dict) else dig(value, step) is not None):
            return depth
        value = value[step]
    return len(path)
