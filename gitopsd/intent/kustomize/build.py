"""Kustomize's output as documents that point back to the files they came from."""

import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

import yaml

from gitopsd.intent.files import ParsedFile, parse_file
from gitopsd.intent.foreign import FLUX_VARIABLE, unset_variables
from gitopsd.intent.kustomize.inputs import UNEDITED, Inputs
from gitopsd.intent.kustomize.program import ORIGINS, run_kustomize
from gitopsd.intent.sops.formats import (
    CIPHERTEXT,
    Encrypted,
    cut_off,
    encrypted,
    is_whole_file,
    misplaced,
)
from gitopsd.intent.store import Store
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Location
from gitopsd.model.helm.rendered import ChartUnavailable
from gitopsd.model.objects import ObjectRef, digest
from gitopsd.model.record import Json
from gitopsd.parsing.refusal import Refusal

_ORIGIN = "config.kubernetes.io/origin"


class Build(NamedTuple):
    output: ParsedFile
    inputs: Collection[str] = ()
    folders: Collection[str] = ()


@dataclass(frozen=True, slots=True)
class BuiltOrigin:
    """A value is traced to the last patch or resource that holds the same at that path."""

    body: Json
    sources: Sequence[Document]
    """The patches that may apply, the last first, and then the resource."""
    fallback: Location
    files: Mapping[str, str] = field(default_factory=dict)
    """For what a generator made: the file that each key holds."""

    def locate(self, path: FieldPath) -> Location:
        if len(path) == 2 and path[0] == "data" and path[1] in self.files:
            return Location(self.files[str(path[1])], 0)
        while path and dig(self.body, *path) is None:
            path = path[:-1]
        value = dig(self.body, *path)
        sources = reversed(self.sources) if isinstance(value, dict) else self.sources
        for source in sources:
            typed = dig(source.body, *path)
            if typed == value or (isinstance(typed, dict | list) and type(typed) is type(value)):
                return source.origin.locate(path)
        return self.fallback

    @property
    def respelled(self) -> Mapping[FieldPath, str]:
        return {
            path: text
            for source in reversed(self.sources)
            for path, text in source.origin.respelled.items()
            if self.locate(path) == source.origin.locate(path)
        }


def build(store: Store, folder: str, edited: Mapping[str, Json] = UNEDITED) -> Build:
    """Runs kustomize only when one of its inputs has changed."""
    name = store.tree.kustomization(folder) or ""
    file = posixpath.join(folder, name)
    try:
        file = store.tree.resolve(folder, name).path
        inputs = Inputs(store, folder, edited)
        output = ParsedFile(file, findings=inputs.findings)
        if not inputs.findings:
            contents = {path: found.entry.key for path, found in inputs.files.items()}
            contents |= {path: sha256(it.text).hexdigest() for path, it in inputs.charts.items()}
            key = (folder, digest([contents, inputs.links, dict(edited)]))
            output = store.cache.get(key) or _run(store, inputs, folder, file)
            store.use(key, store.cache.setdefault(key, output))
    except Refusal as refused:
        placed = [
            found.model_copy(update={"file": found.file or file}) for found in refused.findings
        ]
        return Build(ParsedFile(file, findings=placed))
    except ChartUnavailable as problem:
        output = ParsedFile(file, charts={problem.definition: problem.chart})
        output.add(problem.definition)
        return Build(output)
    return Build(output, inputs.files, {*map(posixpath.dirname, inputs.files)})


def _run(store: Store, inputs: Inputs, folder: str, file: str) -> ParsedFile:
    text = run_kustomize(store.tree, inputs, folder, file)
    printed, has_ciphertext = parse_file(file, text), CIPHERTEXT.search(text)
    output = ParsedFile(file, printed.size, printed.values, encrypted=_encrypted(store, inputs))
    of_charts = _add_charts(output, printed, inputs, folder) if inputs.charts else set()
    findings = (found for found in printed.findings if found.object not in of_charts)
    unplaced = (found for found in findings if found.code != FLUX_VARIABLE)
    output.findings = [found.model_copy(update={"line": 1}) for found in unplaced]
    variables = {found.object for found in printed.findings if found.code == FLUX_VARIABLE}
    keeps_origins = ORIGINS in str(inputs.kustomizations[file].get("buildMetadata"))
    patches = [patch for parsed in reversed(inputs.patches) for patch in _documents(parsed)]
    for document in (*_documents(printed), *printed.hooks):
        body = document.body
        if of_charts and ObjectRef.of(body) in of_charts:
            continue
        origin = _origin(body, keep=keeps_origins)
        resource = inputs.resources.get(_joined(folder, dig(origin, "path")))
        source = _source(body, list(_documents(resource)) if resource else [])
        names = {source.id.name if source else "", document.id.name}
        sources = [patch for patch in patches if _is_for(patch, body, names)]
        generator = _joined(folder, dig(origin, "configuredIn"))
        fallback = Location(generator if generator in inputs.files else file, 1)
        sources += [source] if source else []
        files = inputs.generated_from(document.id.name) if generator in inputs.files else {}
        built = Document(body, BuiltOrigin(body, sources, fallback, files))
        (output.hooks.append if document in printed.hooks else output.add)(built)
        if has_ciphertext and (path := misplaced(body)):
            output.findings.append(encrypted(built.origin.locate(path)))
        if variables and ObjectRef.of(body) in variables:
            output.findings += unset_variables(built)
    return output


def _add_charts(
    output: ParsedFile, printed: ParsedFile, inputs: Inputs, folder: str
) -> set[ObjectRef]:
    """Gives each chart the objects and hooks that came from it, and returns them all."""
    made: dict[str, list[Json]] = {path: [] for path in inputs.charts}
    for document in (*_documents(printed), *printed.hooks):
        if (path := _joined(folder, dig(_origin(document.body, keep=True), "path"))) in made:
            _origin(document.body, keep=False)
            made[path].append(document.body)
    for path, bodies in made.items():
        definition, chart = inputs.charts[path].built(bodies)
        output.charts[definition] = chart
        output.add(definition)
    return {ObjectRef.of(body) for bodies in made.values() for body in bodies}


def _encrypted(store: Store, inputs: Inputs) -> list[Encrypted]:
    """A file that a generator takes whole is found later, as the value that it becomes."""
    parsed = (*inputs.resources.values(), *inputs.patches)
    found = [one for file in parsed for one in file.encrypted]
    for path in sorted(inputs.env_files):
        if is_whole_file(content := store.tree.read(path)):
            found.append(Encrypted(path, content))
        elif CIPHERTEXT.search(content):
            raise Refusal(cut_off(Location(path, 1)))
    return found


def _documents(file: ParsedFile) -> Iterator[Document]:
    yield from file.clusters
    yield from (document for _, document in file.documents)


def _origin(body: Json, *, keep: bool) -> Any:
    annotations = dig(body, "metadata", "annotations", default={})
    text = annotations.get(_ORIGIN, "") if keep else annotations.pop(_ORIGIN, "")
    if not annotations:
        body["metadata"].pop("annotations", None)
    try:
        return yaml.load(str(text)[:2000], yaml.CBaseLoader)
    except yaml.YAMLError:
        return None


def _joined(folder: str, relative: Any) -> str:
    return posixpath.normpath(posixpath.join(folder, str(relative)))


def _source(body: Json, candidates: Sequence[Document]) -> Document | None:
    """Kustomize may have added to its name, and changed its namespace."""
    metadata = body["metadata"]

    def likeness(candidate: Document) -> tuple[int, bool]:
        own = candidate.body["metadata"]
        return len(own["name"]), own.get("namespace") == metadata.get("namespace")

    alike = (
        candidate
        for candidate in candidates
        if candidate.body["metadata"]["name"] in metadata["name"]
        and candidate.body["kind"] == body["kind"]
    )
    return max(alike, key=likeness, default=None)


def _is_for(patch: Document, body: Json, names: Collection[str]) -> bool:
    return patch.body["kind"] == body["kind"] and patch.body["metadata"]["name"] in names
