"""NVIDIA's GPU operator: ClusterPolicy and NVIDIADriver."""

from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from gitopsd.model.desired import DesiredSet, Expansion
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import Finding
from gitopsd.model.fleet import Pool
from gitopsd.model.health import Health
from gitopsd.model.helm.rendered import RenderedChart
from gitopsd.model.helm.spec import Declared
from gitopsd.model.impact import Impact
from gitopsd.model.objects import ObjectId
from gitopsd.model.record import Json
from gitopsd.model.rollout.drivers import Driver
from gitopsd.providers.base import Imported, OperandDrift, Provider, State
from gitopsd.providers.charts import Chart
from gitopsd.providers.context import Context
from gitopsd.providers.kubernetes.custom import Schemas
from gitopsd.providers.nvidia import checks, expansion, operands, site
from gitopsd.providers.nvidia.checks import references
from gitopsd.providers.nvidia.definition import NvidiaGPUSpec
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, DEFINITION, NVIDIA_DRIVER, OPERATOR


class NvidiaProvider(Provider):
    """What needs a live cluster is imported on use, so that offline commands start fast."""

    definitions = frozenset({DEFINITION})
    kinds = frozenset({CLUSTER_POLICY, NVIDIA_DRIVER})

    def definition_model(self, kind: str) -> type[BaseModel]:
        return NvidiaGPUSpec

    def expand(self, definition: Document) -> Expansion:
        return self.expand_beside(definition, None)

    def expand_beside(self, definition: Document, chart: RenderedChart | None) -> Expansion:
        if dig(definition.body, "spec", "install") is None:
            return expansion.expand(definition)
        from gitopsd.providers.nvidia.chart import install

        return install.expand(definition, chart)

    def declared_chart(self, definition: Document) -> Declared | None:
        from gitopsd.providers.nvidia.chart import install

        return install.declared(definition)[0]

    def chart(self) -> Chart:
        from gitopsd.providers.nvidia.chart.rendering import NvidiaChart

        return NvidiaChart()

    def schemas(self) -> Schemas:
        from gitopsd.providers.nvidia.models import SCHEMAS

        return SCHEMAS

    def check(self, objects: DesiredSet, context: Context) -> Iterable[Finding]:
        return list(dict.fromkeys(checks.check(objects, context)))

    def operator_version(self, body: Json, context: Context) -> str | None:
        return site.operator_version(body, context)

    def waits(self, objects: DesiredSet, context: Context) -> Mapping[ObjectId, str]:
        ours = [desired for kind in sorted(self.kinds) for desired in objects.of_kind(kind)]
        running = site.running_version(context) if ours else None
        return {
            desired.id: f"waiting for NVIDIA GPU operator {wanted}; {running} is running"
            for desired in ours
            if running and not (desired.writer or desired.release)
            if (wanted := site.labelled_version(desired.body)) not in (None, running)
        }

    def impact(self, before: State, after: State, context: Context) -> Mapping[ObjectId, Impact]:
        from gitopsd.providers.nvidia.changes.impact import impacts

        return impacts(before, after, context)

    def is_operator(self, id: ObjectId) -> bool:
        return id.name == OPERATOR

    def references(self, body: Json) -> Iterable[ObjectId]:
        return references.references(body)

    def pools(self, context: Context) -> Iterable[Pool]:
        from gitopsd.providers.nvidia.pools import pools

        return pools(context)

    def drivers(self, context: Context) -> Iterable[Driver]:
        from gitopsd.providers.rollout.nvidia import drivers

        return drivers(context)

    def operands(self, objects: DesiredSet, context: Context) -> Expansion:
        return operands.operands(objects, context)

    def health(self, live: Json, context: Context) -> Health:
        from gitopsd.providers.nvidia.changes.health import health

        return health(live, context).remarking(site.mismatch(live, context))

    def operand_drift(self, live: State, context: Context) -> Iterable[OperandDrift]:
        from gitopsd.providers.nvidia.changes.drift import operand_drift

        return list(operand_drift(live, context))

    def definitions_for(self, context: Context) -> Imported:
        from gitopsd.providers.nvidia.importing import definitions_for

        return definitions_for(context)

    def installs_for(self, context: Context) -> Imported:
        from gitopsd.providers.nvidia.importing import definitions_for

        return definitions_for(context, install=True)
