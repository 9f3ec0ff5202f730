"""From a root down through the apps that it declares, to the objects of each cluster."""

import posixpath
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gitopsd.deployers import READERS, argo, releases_of
from gitopsd.deployers.software import mentions
from gitopsd.intent.apps import bundles, charts, helmfiles, post_build
from gitopsd.intent.apps.declared import (
    CHART_FILE,
    FLEET_FILES,
    App,
    Find,
    apps_of,
    destination_of,
    generated,
    source_of,
)
from gitopsd.intent.apps.graph import Graph, ValueFiles
from gitopsd.intent.apps.kustomizations import build_app, is_kustomization
from gitopsd.intent.apps.output import Applier, Output, Skipped
from gitopsd.intent.tree import holds
from gitopsd.model.charts import ChartRelease, Unread
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig
from gitopsd.model.objects import Kind, canonical, digest
from gitopsd.parsing import limits

_BUILT_WHOLE = 30
"""An app of up to so many files is built whole, whatever is asked for."""
_REBUILDS = 3

Elsewhere = Callable[[Kind, str, str, str], Document | None]
"""Finds an object under another root, for the file that asks."""


@dataclass(frozen=True)
class Focus:
    """Which files are worth building."""

    leading: Collection[str] | None = None
    """Those that lead to something asked for. None for all."""
    changed: Collection[str] = ()

    def keeps(self, path: str) -> bool:
        return self.leading is None or path in self.leading


@dataclass
class _Around(ValueFiles):
    finds: Find = field(kw_only=True)

    def find(self, kind: Kind, namespace: str, name: str) -> Document | None:
        return self.finds(kind, namespace, name)


class Walk:
    """Builds all that some root files lead to, as far as it is in focus."""

    def __init__(self, graph: Graph, focus: Focus, elsewhere: Elsewhere) -> None:
        self._graph, self._files, self._focus = graph, graph.files, focus
        self._elsewhere = elsewhere
        self._built: dict[object, tuple[str, Output]] = {}
        self._specs: dict[object, str] = {}
        self._builds: Counter[object] = Counter()
        self._pending: deque[tuple[App, str]] = deque()

    def run(self, roots: Sequence[str]) -> Mapping[str, Output]:
        """By destination, where the empty one is the root's own cluster."""
        for path in roots:
            self._add(path, "", self._read_root(path))
        while self._pending:
            # An app's variables may come from a sibling, so those go first.
            ready = (it for it in self._pending if post_build.is_ready(it[0], self._local(it[1])))
            self._pending.remove(chosen := next(ready, self._pending[0]))
            self._follow(*chosen)
        clusters: dict[str, Output] = {}
        for destination, output in list(self._built.values()):
            self._add_releases(destination, output, clusters)
            clusters.setdefault(destination, Output()).add(replace(output, releases=[]))
        return clusters

    def find(self, kind: Kind, namespace: str, name: str) -> Document | None:
        return self._local("")(kind, namespace, name)

    def _local(self, destination: str, *more: Output) -> Find:
        def find(kind: Kind, namespace: str, name: str) -> Document | None:
            outputs = [it for at, it in reversed(self._built.values()) if at == destination]
            objects = (it for out in (*more, *outputs) for it in (*out.documents, *out.sealed))
            return pick(objects, kind, namespace, name)

        return find

    def _finder(self, destination: str, file: str, *more: Output) -> Find:
        local = self._local(destination, *more)
        return _first(local, lambda kind, space, name: self._elsewhere(kind, space, name, file))

    def _read_root(self, path: str) -> Output:
        files, name = self._files, posixpath.basename(path)
        if name == CHART_FILE or charts.is_variant(files, path):
            return charts.read_alone(files, path)
        if name in FLEET_FILES:
            return bundles.read_bundle(files, path)
        if helmfiles.is_helmfile(path):
            return helmfiles.read_helmfile(files, path)
        return self._build([path], posixpath.dirname(path), {})

    def _build(self, entries: Sequence[str], folder: str, edits: Mapping[str, object]) -> Output:
        # Counted alike on both sides, or what only one builds would seem to come or go.
        unchanged = self._graph.below(entries, across=False).difference(self._focus.changed)
        is_small = len(unchanged) <= _BUILT_WHOLE
        keeps = (lambda _: True) if is_small else self._focus.keeps
        kept = list(filter(keeps, entries))
        own = posixpath.join(folder, self._files.tree.kustomization(folder) or "kustomization.yaml")
        if edits:
            paths = (posixpath.dirname(it) if is_kustomization(it) else it for it in kept)
            listed = [posixpath.relpath(path, folder or ".") for path in paths]
            added = {} if own in entries else {"resources": listed}
            return build_app(self._files, own, {**added, **edits}, keeps)
        output = Output()
        for path in kept:
            if is_kustomization(path):
                output.add(build_app(self._files, path, {}, keeps))
            else:
                output.add_file(self._files, path)
        return output

    def _add(self, key: object, destination: str, output: Output) -> None:
        graph = self._graph
        for document in [it for it in output.documents if it.id.type == argo.APPLICATION_SET]:
            self._generate(document, output)
        self._built[key] = destination, output
        for document in output.documents:
            if document.id.group.endswith((".fluxcd.io", argo.APPLICATION.group)):
                file = _file_of(document)
                find = _first(self._local(destination), graph.find)
                apps = apps_of(document, file, graph.own, find)
                self._pending += [(app, destination) for app in apps]

    def _generate(self, generating: Document, output: Output) -> None:
        used: set[str] = set()
        made = generated(generating, self._files, self._graph.own, used)
        output.documents += made
        sources = {it: canonical([dig(it.body, *at) for at in argo.sources(it)]) for it in made}
        unfilled = [application for application, text in sources.items() if "{{" in text]
        patched = dig(generating.body, "spec", "templatePatch")
        if not unfilled and not (patched and "source" in str(patched)):
            output.files |= used
            return
        reason = f"{generating.id} fills in its Applications in a way that gitopsd does not follow"
        hint = "Use a list, Git or matrix generator, and placeholders with no function."
        spec = canonical(generating.body["spec"])
        what = Unread(reason, hint, generating.origin.locate(("spec", "generators")))
        output.doubts |= {application.id: [what] for application in unfilled or made}
        output.skipped.append(Skipped(what._replace(key=digest(spec)), mentions(spec)))

    def _follow(self, app: App, home: str) -> None:
        declaration, file = app.declaration, _file_of(app.declaration)
        key = (file, declaration.id.name, app.source, app.folder, home, app.destination)
        spec = canonical(dig(declaration.body, "spec"))
        if self._specs.get(key) == spec or self._builds[key] >= _REBUILDS:
            return
        if len(self._builds) > limits.APPS:
            message = f"there are more than the limit of {limits.APPS:,} apps under one root"
            raise limits.exceeded(message, "Give the folder of one cluster.", file)
        self._specs[key] = spec
        self._builds[key] += 1
        entries = app.entry_files(self._files)
        if app.folder is None:
            self._built[key] = home, self._skip_remote(app, home)
        elif self._is_in_focus(app, entries, file) and not _is_chart(app, entries):
            output = self._build(entries, app.folder, app.edits)
            post_build.finish(app, output, self._finder(home, file, output))
            self._add(key, app.destination or home, output)
            chain = self._chain(app, home)
            output.appliers = dict.fromkeys((it.id for it in output.documents), chain)

    def _chain(self, app: App, home: str) -> tuple[Applier, ...]:
        id, known = app.declaration.id, (it.appliers for _, it in self._built.values())
        above = next((each[id] for each in known if id in each), ())
        own = app.as_applier(_first(self._local(home), self._graph.find))
        return (*(applier for applier in above if applier.id != id), own)

    def _is_in_focus(self, app: App, entries: Iterable[str], file: str) -> bool:
        named = self._graph.across.get(file, ()) if app.edits.get("components") else ()
        # Also on the side that lacks the file, or its neighbours would seem to come or go.
        has_change = any(it == file or holds(app.folder or "", it) for it in self._focus.changed)
        return has_change or any(map(self._focus.keeps, (*entries, *named)))

    def _skip_remote(self, app: App, home: str) -> Output:
        declaration = app.declaration
        source = source_of(declaration, self._finder(home, "")) if app.is_flux else None
        spec = dig(declaration.body, *app.source)
        taken = [dig(spec, key) for key in ("path", "targetRevision", "postBuild", "helm")]
        about = canonical([app.url, app.edits, taken, source and dig(source.body, "spec", "ref")])
        reason = f"{declaration.id} applies a folder that is not in this repository"
        hint = "Review the change in the repository that has it, or correct the path."
        what = Unread(reason, hint, declaration.origin.locate((*app.source, "path")), digest(about))
        return Output(skipped=[Skipped(what, mentions(about) or mentions(declaration.id.name))])

    def _add_releases(self, home: str, output: Output, clusters: dict[str, Output]) -> None:
        found = [(home, release) for release in output.releases]
        for document in list(output.documents):
            if document.id.type in READERS:
                file = _file_of(document)
                around = _Around(self._files, self._graph.own, file, finds=self._finder(home, file))
                to = destination_of(document) or home
                read = releases_of(document, around)
                if around.used:
                    read = [output.with_stand_in(release) for release in read]
                found += [(to, release) for release in read]
                output.files |= around.used
        for destination, release in found:
            known = (it.doubts for at, it in self._built.values() if at == home and it.doubts)
            ids = (release.document.id, *release.inputs)
            doubts = [doubt for each in known for id in ids for doubt in each.get(id, ())]
            doubted = replace(release, unread=[*release.unread, *doubts])
            resolved = self._resolved(doubted)
            chain = output.appliers.get(release.document.id, ())
            if release.in_git and (app := self._app_of(release)):
                chain = self._chain(app, home)
            resolved.appliers = {it.document.id: chain for it in resolved.releases}
            clusters.setdefault(destination, Output()).add(resolved)

    def _app_of(self, release: ChartRelease) -> App | None:
        document = release.document
        return next(iter(apps_of(document, _file_of(document), self._graph.own, self.find)), None)

    def _resolved(self, release: ChartRelease) -> Output:
        """With the chart read from its folder, if this repository has that."""
        file = _file_of(release.document)
        own = self._graph.own
        folder = own.folder(release.repository, release.chart, file) if release.in_git else None
        if folder is None:
            is_skipped = release.in_git and release.document.id.type == argo.APPLICATION
            return Output(releases=[] if is_skipped else [release])
        path = posixpath.join(folder, CHART_FILE)
        is_wanted = self._focus.keeps(path) or self._focus.keeps(file)
        if path not in self._files.entries or not is_wanted:
            return Output()
        return charts.read_chart(self._files, folder, release)


def pick(objects: Iterable[Document], kind: Kind, namespace: str, name: str) -> Document | None:
    """In that namespace, else in whichever one is left to the tool."""
    alike = [it for it in objects if it.body["metadata"]["name"] == name and it.id.type == kind]
    loose = (it for it in alike if not (namespace and it.id.namespace))
    return next((it for it in alike if it.id.namespace == namespace), next(loose, None))


def _first(*finders: Find) -> Find:
    return lambda *wanted: next(filter(None, (find(*wanted) for find in finders)), None)


def _file_of(document: Document) -> str:
    return document.origin.locate(()).file


def _is_chart(app: App, entries: Sequence[str]) -> bool:
    """It is read with the Application's values, as a release."""
    return list(entries) == [posixpath.join(app.folder or "", CHART_FILE)]
