"""What building an app gives: objects, chart releases, and what had to be left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import yaml

from gitopsd.deployers.software import mentions
from gitopsd.intent.apps.files import Files, documents_of
from gitopsd.model.charts import CHART, ChartRelease, OneLine, Unread
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Finding, Location, errors
from gitopsd.model.objects import SECRET, ObjectId
from gitopsd.model.record import Json

_THE_TOOLS_OWN = ("intent/helm-hook", "intent/flux-variable", "intent/not-an-object")


class Skipped(NamedTuple):
    what: Unread
    is_gpu: bool


class Applier(NamedTuple):
    """A Flux Kustomization or an Application."""

    id: ObjectId
    where: Location
    prunes: bool
    paused: bool
    revision: str
    """Equal for one ref of one repository. Empty where that is not known."""


@dataclass
class Output:
    documents: list[Document] = field(default_factory=list)
    releases: list[ChartRelease] = field(default_factory=list)
    sealed: list[Document] = field(default_factory=list)
    """Encrypted Secrets: their names and keys can be read, and their values compared."""
    skipped: list[Skipped] = field(default_factory=list)
    doubts: dict[ObjectId, list[Unread]] = field(default_factory=dict)
    """Why a document may not be what the tool makes of it."""
    findings: list[Finding] = field(default_factory=list)
    files: set[str] = field(default_factory=set)
    """Those of which any change shows in the rest."""
    appliers: dict[ObjectId, tuple[Applier, ...]] = field(default_factory=dict)
    """The apps through which each document is applied, the outermost first."""

    def add(self, other: "Output") -> None:
        self.documents += other.documents
        self.releases += other.releases
        self.sealed += other.sealed
        self.skipped += other.skipped
        self.doubts |= other.doubts
        self.findings += other.findings
        self.files |= other.files
        self.appliers |= other.appliers

    def add_file(self, files: Files, path: str) -> None:
        """A file of manifests, as it is."""
        if files.is_encrypted(path):
            self.add_encrypted(files, path)
            return
        parsed = files.parse(path)
        problems = [found for found in parsed.findings if found.code not in _THE_TOOLS_OWN]
        documents = documents_of(parsed)
        is_named = all("{{" not in str(document.id) for document in documents)
        if "{{" in files.text(path) and (errors(problems) or not is_named):
            self.skip_template(files, path)
        else:
            self.documents += documents
            self.findings += problems
            self.files.add(path)

    def add_encrypted(self, files: Files, path: str) -> None:
        reason, hint = "it is encrypted", "Keep the GPU settings out of encrypted files."
        secrets = _sealed(path, files.text(path))
        self.sealed += secrets
        # What depends on a Secret says so itself.
        self.skip_file(files, path, reason, hint, is_gpu=False if secrets else None)

    def skip_template(self, files: Files, path: str, is_gpu: bool | None = None) -> None:
        reason = "it is a template, which gitopsd does not evaluate"
        hint = "Commit what it renders, or compare that before and after the change."
        self.skip_file(files, path, reason, hint, is_gpu)

    def skip_file(
        self, files: Files, path: str, reason: str, hint: str, is_gpu: bool | None = None
    ) -> None:
        if is_gpu is None:
            is_gpu = mentions(path) or mentions(files.text(path))
        what = Unread(reason, hint, Location(path, 1), files.fingerprint(path))
        self.skipped.append(Skipped(what, is_gpu))
        self.files.add(path)

    def doubt_all(self, doubts: Sequence[Unread]) -> None:
        for id in (document.id for document in self.documents if doubts):
            self.doubts[id] = [*self.doubts.get(id, ()), *doubts]

    def add_release(self, release: ChartRelease, declared_at: Location) -> None:
        """With a document of its own, so that a plan lists what changes in it."""
        document = _release_stand_in(release, declared_at)
        self.documents.append(document)
        self.releases.append(replace(release, document=document, in_git=False))

    def with_stand_in(self, release: ChartRelease) -> ChartRelease:
        """For an object's release whose values lie in files. A local chart gets its own."""
        if release.in_git:
            return release
        document = _release_stand_in(release, release.document.origin.locate(()))
        self.documents.append(document)
        return replace(release, inputs=[*release.inputs, document.id])


def _release_stand_in(release: ChartRelease, at: Location) -> Document:
    metadata = {"name": release.name, "namespace": release.namespace or "default"}
    spec = {"chart": release.chart, "version": release.version, "values": release.values}
    return stand_in(CHART.kind, metadata, spec, at)


def stand_in(kind: str, metadata: Mapping[str, str], spec: Json, at: Location) -> Document:
    head = {"apiVersion": f"{CHART.group}/v2", "kind": kind, "metadata": dict(metadata)}
    return Document({**head, "spec": spec}, OneLine(at))


def _sealed(path: str, text: str) -> list[Document]:
    """Empty unless all of the file's documents are Secrets."""
    try:
        events = yaml.parse(text, yaml.CBaseLoader)
        if any(isinstance(event, yaml.AliasEvent) for event in events):
            return []
        bodies = [body for body in yaml.load_all(text, yaml.BaseLoader) if body]
    except (yaml.YAMLError, RecursionError):
        return []
    name: FieldPath = ("metadata", "name")
    if not all(dig(it, "kind") == SECRET.kind and isinstance(dig(it, *name), str) for it in bodies):
        return []
    heads = ({"apiVersion": "v1", "metadata": {"name": dig(it, *name)}} for it in bodies)
    origin = OneLine(Location(path, 1))
    return [Document(body | head, origin) for body, head in zip(bodies, heads, strict=True)]
