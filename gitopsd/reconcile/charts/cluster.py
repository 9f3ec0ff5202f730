"""What a chart takes from its cluster: the APIs, the live generated values, a namespace."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from gitopsd.cluster.api import Api
from gitopsd.cluster.errors import ApiError
from gitopsd.intent.helm.renderer import Capabilities
from gitopsd.model.charts import OneLine
from gitopsd.model.documents import Document, Intent
from gitopsd.model.helm import generated
from gitopsd.model.helm.rendered import ChartObject, RenderedChart
from gitopsd.model.objects import (
    CONFIG_MAP,
    NAMESPACE,
    PRUNE_ANNOTATION,
    SECRET,
    ObjectId,
    digest,
    labels_of,
)
from gitopsd.model.ownership import Owner
from gitopsd.model.record import Json

CREATED_FOR = "gitopsd.io/created-for-charts"


class ClusterSide:
    """Only reads. Asks nothing again about a chart that has not changed."""

    def __init__(self, api: Api, seal: Callable[[ObjectId, str], str], owner: Owner | None) -> None:
        self._api = api
        self._seal = seal
        self._owner = owner
        self._known: tuple[object, Capabilities] = None, Capabilities()
        self._settled: WeakKeyDictionary[RenderedChart, RenderedChart] = WeakKeyDictionary()
        self._needs_namespace: WeakKeyDictionary[RenderedChart, bool] = WeakKeyDictionary()

    def capabilities(self) -> Capabilities:
        served = self._api.discovery.served
        if served is not self._known[0]:
            names = frozenset(
                name
                for kind, versions in served.items()
                for resource in versions.values()
                for name in (resource.api_version, f"{resource.api_version}/{kind.kind}")
            )
            self._known = served, Capabilities(self._api.server_version(), names)
        return self._known[1]

    def settle(self, intent: Intent) -> Intent:
        charts = {document: self._settle(chart) for document, chart in intent.charts.items()}
        intent = replace(intent, charts=charts)
        return replace(intent, documents=[*intent.documents, *self._namespaces(intent)])

    def _settle(self, chart: RenderedChart) -> RenderedChart:
        parts = [*chart.objects, *(ChartObject(it.body, it.generated) for it in chart.hooks)]
        if not any(fields for _, fields in parts):
            return chart
        if chart not in self._settled:
            lives = [self._live(body, chart) if fields else None for body, fields in parts]
            bodies = generated.carried([(*p, live) for p, live in zip(parts, lives, strict=True)])
            stamp, count = self._stamp(chart.objects), len(chart.objects)
            objects = [
                ChartObject(generated.stamped(body, part.generated, stamp), part.generated)
                for part, body in zip(chart.objects, bodies, strict=False)
            ]
            hooks = [h._replace(body=b) for h, b in zip(chart.hooks, bodies[count:], strict=True)]
            self._settled[chart] = replace(chart, objects=objects, hooks=hooks)
        return self._settled[chart]

    def _live(self, body: Json, chart: RenderedChart) -> Json | None:
        """None also for what may not be read: comparing that object says so."""
        id = ObjectId.of(body)
        if self._api.discovery.find(id.type) is None:
            return None
        try:
            return self._api.get(id._replace(namespace=id.namespace or chart.id.namespace))
        except ApiError as error:
            if not error.forbidden:
                raise
            return None

    def _stamp(self, objects: Sequence[ChartObject]) -> str:
        """The digest of the settings whose checksum a chart cannot repeat."""
        settings = [part for part in objects if ObjectId.of(part.body).type in (SECRET, CONFIG_MAP)]
        unrepeatable = [part for part in settings if part.generated] or settings
        bodies = [generated.masked(*part) | {"metadata": None} for part in unrepeatable]
        return self._seal(ObjectId(*SECRET, "", ""), digest(bodies))

    def _namespaces(self, intent: Intent) -> Iterator[Document]:
        """As `helm install --create-namespace`: one that is missing is made, and never pruned."""
        bodies = (body for chart in intent.charts.values() for body, _ in chart.objects)
        declared = {
            body["metadata"]["name"]
            for body in (*bodies, *(document.body for document in intent.documents))
            if body["kind"] == NAMESPACE.kind
        }
        for definition, chart in intent.charts.items():
            name = chart.id.namespace
            if name not in declared and (chart.objects or chart.hooks) and self._is_ours(chart):
                declared.add(name)
                metadata = {
                    "name": name,
                    "labels": {CREATED_FOR: "true"},
                    "annotations": {PRUNE_ANNOTATION: "false"},
                }
                body = {"apiVersion": "v1", "kind": NAMESPACE.kind, "metadata": metadata}
                yield Document(body, OneLine(definition.origin.locate(("metadata", "namespace"))))

    def _is_ours(self, chart: RenderedChart) -> bool:
        """Whether the release's namespace is missing, or this Sync has made it for a chart."""
        if chart not in self._needs_namespace:
            try:
                live = self._api.get(ObjectId(*NAMESPACE, "", chart.id.namespace))
                ours = not live or (
                    Owner.of(live) == self._owner and CREATED_FOR in labels_of(live)
                )
            except ApiError as error:
                if not error.forbidden:
                    raise
                ours = False
            self._needs_namespace[chart] = ours
        return self._needs_namespace[chart]
