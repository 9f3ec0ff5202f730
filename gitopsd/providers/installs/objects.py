"""A rendered chart's objects, as those of the definition that installs it."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import replace

from gitopsd.model.charts import OneLine
from gitopsd.model.desired import Desired, Expansion
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig, with_value
from gitopsd.model.findings import Finding, Location, suggest
from gitopsd.model.helm.rendered import ChartObject, Hook, RenderedChart
from gitopsd.model.objects import CRD, PRUNE_ANNOTATION, Kind, ObjectId, annotations_of
from gitopsd.model.record import Json
from gitopsd.providers.base import Provider
from gitopsd.providers.kubernetes.manifests import normalize
from gitopsd.providers.kubernetes.scope import is_cluster_scoped


def with_chart(definition: Document, chart: RenderedChart, provider: Provider) -> Expansion:
    """The definition's own objects, and its chart's."""
    own, rendered = provider.expand_beside(definition, chart), _objects_of(definition, chart)
    kept = (desired for desired in rendered.objects if desired.id.type not in provider.kinds)
    return Expansion(
        [replace(desired, release=chart.id) for desired in (*own.objects, *kept)],
        [*own.findings, *chart.findings, *rendered.findings, *_unknown_hooks(definition, chart)],
    )


def _unknown_hooks(definition: Document, chart: RenderedChart) -> Iterator[Finding]:
    names = chart.names_of_delete_hooks()
    for index, name in enumerate(chart.delete_hooks):
        if name not in names:
            message = f'{chart.title} has no delete hook called "{name}"'
            hint = suggest(name, names) if names else "Remove deleteHooks."
            path = ("spec", "deleteHooks", index)
            yield definition.finding("helm/unknown-hook", path, message, hint, "warning")


def _objects_of(definition: Document, chart: RenderedChart) -> Expansion:
    """Checked as manifests are, and so are its hooks."""
    where, unscoped = definition.origin.locate(()), _cluster_kinds(chart.objects)
    objects: dict[ObjectId, Desired] = {}
    findings: list[Finding] = []
    for body, generated in chart.objects:
        made = _normalized(_in_namespace(body, chart.id.namespace, unscoped), chart, where)
        desired = Desired(
            _spared(made.objects[0].body), definition, (), rendered=True, generated=generated
        )
        findings += made.findings
        # As for Helm, the first of a CRD that two subcharts ship counts.
        if objects.setdefault(desired.id, desired) is not desired and desired.id.type != CRD:
            message = f"{chart.title} renders {desired.id} twice"
            findings.append(desired.finding("intent/duplicate", (), message, "Check the values."))
    for hook in chart.hooks:
        findings += _normalized(hook.body, chart, where).findings
    return Expansion(list(objects.values()), findings)


def hook_of(definition: Document, chart: RenderedChart, hook: Hook, namespaced: bool) -> Desired:
    """A hook as it is to be applied."""
    body = normalize(Document(hook.body, definition.origin)).objects[0].body
    namespace = (hook.id.namespace or chart.id.namespace) if namespaced else None
    body = with_value(body, ("metadata", "namespace"), namespace)
    return Desired(body, definition, (), generated=hook.generated)


def _normalized(body: Json, chart: RenderedChart, where: Location) -> Expansion:
    made = normalize(Document(body, OneLine(where)))
    prefix = f"in {ObjectId.of(body)} of the chart {chart.title}: "
    findings = [f.model_copy(update={"message": prefix + f.message}) for f in made.findings]
    return replace(made, findings=findings)


def _cluster_kinds(objects: Iterable[ChartObject]) -> set[Kind]:
    return {
        Kind(str(dig(body, "spec", "group")), str(dig(body, "spec", "names", "kind")))
        for body, _ in objects
        if body["kind"] == CRD.kind and dig(body, "spec", "scope") == "Cluster"
    }


def _in_namespace(body: Json, namespace: str, cluster_kinds: Set[Kind]) -> Json:
    """Helm fills in the release's namespace only as it applies."""
    id = ObjectId.of(body)
    is_unscoped = is_cluster_scoped(id.type) or id.type in cluster_kinds
    wanted = None if is_unscoped else id.namespace or namespace
    placed: Json = with_value(body, ("metadata", "namespace"), wanted)
    return placed


def _spared(body: Json) -> Json:
    """A CRD stays when it leaves a chart, since every object of its kind would go with it."""
    if body["kind"] != CRD.kind or PRUNE_ANNOTATION in annotations_of(body):
        return body
    kept: Json = with_value(body, ("metadata", "annotations", PRUNE_ANNOTATION), "false")
    return kept
