"""Renders the charts that an intent's definitions declare."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from gitopsd.cluster.parallel import in_parallel
from gitopsd.intent.helm import inputs
from gitopsd.intent.helm.assembly import assemble
from gitopsd.intent.helm.contents import Contents
from gitopsd.intent.helm.program import Arguments, NoHelm, find
from gitopsd.intent.helm.renderer import Capabilities, Renderer
from gitopsd.intent.tree import Tree
from gitopsd.model.charts import VALUES, ChartRelease, Values
from gitopsd.model.documents import Document, Intent, Nowhere
from gitopsd.model.fields.paths import dig, merge_patch
from gitopsd.model.findings import Failure, Finding
from gitopsd.model.helm.rendered import RenderedChart
from gitopsd.model.helm.spec import ChartRef, Declared, checked_repository
from gitopsd.model.objects import CRD, digest
from gitopsd.model.record import Json
from gitopsd.model.snapshot import Snapshot
from gitopsd.parsing.refusal import Refusal
from gitopsd.providers.definitions import declared_chart
from gitopsd.providers.kubernetes.spelling import keep_spelling, respelled_numbers
from gitopsd.reconcile.charts.archives import Access, Archives, NotFetched


@dataclass
class _Job:
    """One definition on its way through Helm."""

    definition: Document
    declared: Declared
    release: ChartRelease | None = None
    contents: Contents | None = None
    """Of a chart in the Git repository."""
    chart: RenderedChart = field(init=False)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Makes a problem the job's result."""
        try:
            with inputs.placed(self.definition.origin.locate((*self.declared.at, "chart"))):
                yield
        except (Refusal, Failure) as problem:
            chart = self.contents.digest if self.contents else self.declared.chart
            self.chart = RenderedChart(
                self.declared.release,
                change=digest([chart, self.release.values if self.release else None]),
                findings=problem.findings,
                unavailable=isinstance(problem, Failure),
                skipped=isinstance(problem, NotFetched | NoHelm),
                source=self.release,
            )


class Rendering:
    """For one cluster, or for none."""

    def __init__(self, access: Access | None, *, fetch: bool) -> None:
        self._cluster = None
        if access:
            from gitopsd.reconcile.charts.cluster import ClusterSide

            self._cluster = ClusterSide(access.api, access.seal, access.owner)
        capabilities = self._cluster.capabilities if self._cluster else Capabilities
        self.renderer = Renderer(Archives(access, fetch=fetch), capabilities)

    def complete(
        self, intent: Intent, definitions: Sequence[Document], snapshot: Snapshot
    ) -> Intent:
        """A chart sees the CRDs of the intent as served, so that one sync is enough."""
        tree, jobs = Tree(snapshot), []
        for definition in (each for each in definitions if each not in intent.charts):
            read = partial(declared_chart, definition)
            if declared := self.renderer.remember(("spec", definition.id), definition, read):
                jobs.append(_Job(definition, declared))
        ready = [job for job in jobs if self._read(tree, job)]
        known = self.renderer.capabilities()
        known = _with_crds(known, (document.body for document in intent.documents))
        in_parallel(partial(self._render, known), ready)
        charts = [*intent.charts.values(), *(job.chart for job in jobs)]
        served = _with_crds(known, (body for chart in charts for body, _ in chart.objects))
        if served != known:
            in_parallel(partial(self._render, served), ready)
        intent = replace(intent, charts={**intent.charts, **{j.definition: j.chart for j in jobs}})
        return self._cluster.settle(intent) if self._cluster else intent

    def objects(self, release: ChartRelease) -> list[Json]:
        name, repository = release.chart, release.repository
        if name.startswith("oci://"):
            repository, _, name = name.rpartition("/")
        arguments = Arguments(
            release.name or name, release.namespace or "default", release.values, crds=False
        )
        try:
            find()
            ref = ChartRef(checked_repository(repository), name, release.version.strip())
            output = self.renderer.render(self.renderer.fetched(ref), arguments, upgrades=False)
        except (Refusal, Failure, ValueError):
            return []
        return [body for body, _ in assemble(release.document.id, output).objects]

    def _read(self, tree: Tree, job: _Job) -> bool:
        """What comes from Git, which only one thread may read."""
        definition, declared = job.definition, job.declared
        with job.reporting():
            job.release = self._release(tree, definition, declared)
            if isinstance(declared.chart, str):
                path = (*declared.at, "chart", "path")
                found = inputs.named(tree, definition.origin, path, declared.chart)
                job.contents = self.renderer.committed(tree, found, declared.secret)
            return True
        return False

    def _release(self, tree: Tree, definition: Document, declared: Declared) -> ChartRelease:
        at, chart = declared.at, declared.chart
        listed = enumerate(dig(definition.body, *at, "valuesFiles", default=()))
        files = [
            inputs.named(tree, definition.origin, (*at, "valuesFiles", n), f) for n, f in listed
        ]

        def read() -> ChartRelease:
            sources = [values for file in files for values in inputs.values_in(tree, file)]
            sources += [
                Values.within(definition, *at, "values"),
                Values(declared.forced, Nowhere()),
            ]
            ref = chart if isinstance(chart, ChartRef) else ChartRef("", chart, "")
            return ChartRelease(
                definition,
                ref.name,
                ref.repository,
                ref.version,
                definition.origin.locate((*at, "chart", "version")),
                declared.release.name,
                declared.release.namespace,
                sources,
                always_installs=True,
            )

        return self.renderer.remember(("values", definition.id), (definition, files), read)

    def _render(self, known: Capabilities, job: _Job) -> None:
        declared, release = job.declared, job.release
        assert release is not None
        typed = keep_spelling(release.as_document)
        values = typed.body[VALUES]
        for api_version, patch in declared.unless_served.items():
            if known.kube_version and api_version not in known.api_versions:
                values = merge_patch(values, patch)
        arguments = Arguments(
            release.name, release.namespace, values, known.kube_version, tuple(known.api_versions)
        )
        with job.reporting():
            find()  # Without Helm there is nothing to fetch a chart for.
            if isinstance(declared.chart, ChartRef):
                job.contents = self.renderer.fetched(declared.chart)
            assert job.contents is not None
            output = self.renderer.render(job.contents, arguments)

            def assembled() -> RenderedChart:
                chart = assemble(declared.release, output, declared.skipped_hooks)
                findings = _of_files(typed, job.definition)
                return replace(
                    chart, findings=findings, source=release, delete_hooks=declared.delete_hooks
                )

            job.chart = self.renderer.remember(
                ("chart", job.definition.id), (output, release), assembled
            )


def _of_files(values: Document, definition: Document) -> list[Finding]:
    """Warnings about numbers in values files. A definition gets its own."""
    own = {(found.file, found.line) for found in respelled_numbers(keep_spelling(definition))}
    return [found for found in respelled_numbers(values) if (found.file, found.line) not in own]


def _with_crds(known: Capabilities, bodies: Iterable[Json]) -> Capabilities:
    names = set(known.api_versions)
    for crd in (body for body in bodies if body["kind"] == CRD.kind):
        versions = dig(crd, "spec", "versions")
        for version in versions if isinstance(versions, list) else ():
            if dig(version, "served"):
                api_version = f"{dig(crd, 'spec', 'group')}/{dig(version, 'name')}"
                names |= {api_version, f"{api_version}/{dig(crd, 'spec', 'names', 'kind')}"}
    return known._replace(api_versions=frozenset(names))
