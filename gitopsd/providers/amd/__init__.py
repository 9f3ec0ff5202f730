"""The AMD GPU operator and its DeviceConfig."""

from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from gitopsd.model.desired import Desired, DesiredSet, Expansion, Mount
from gitopsd.model.documents import Document
from gitopsd.model.findings import Finding
from gitopsd.model.fleet import Pool
from gitopsd.model.health import Health
from gitopsd.model.helm.spec import Declared
from gitopsd.model.impact import Impact
from gitopsd.model.objects import ObjectId
from gitopsd.model.record import Json
from gitopsd.model.rollout.drivers import Driver
from gitopsd.providers.amd import running
from gitopsd.providers.amd.checks import check_config
from gitopsd.providers.amd.checks.coverage import check_coverage
from gitopsd.providers.amd.checks.profiles import check_profiles
from gitopsd.providers.amd.checks.references import check_references, named
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.definition import AmdGPUSpec, declared, expand
from gitopsd.providers.amd.operands import daemon_set
from gitopsd.providers.amd.partitions import profiles_id
from gitopsd.providers.amd.releases import DEVICE_CONFIG
from gitopsd.providers.base import Imported, Provider, State
from gitopsd.providers.charts import Chart
from gitopsd.providers.context import Context
from gitopsd.providers.kubernetes.custom import Schemas


class AmdProvider(Provider):
    definitions = frozenset({"AmdGPU"})
    kinds = frozenset({DEVICE_CONFIG})

    def definition_model(self, kind: str) -> type[BaseModel]:
        return AmdGPUSpec

    def expand(self, definition: Document) -> Expansion:
        return expand(definition)

    def declared_chart(self, definition: Document) -> Declared | None:
        return declared(definition)[0]

    def chart(self) -> Chart:
        from gitopsd.providers.amd.chart.rendering import AmdChart

        return AmdChart()

    def schemas(self) -> Schemas:
        from gitopsd.providers.amd.models import SCHEMAS

        return SCHEMAS

    def check(self, objects: DesiredSet, context: Context) -> Iterable[Finding]:
        configs = _configs(objects, context)
        for desired, config in configs.items():
            yield from check_config(desired, config)
            yield from check_references(desired, config, objects, context)
            yield from check_profiles(desired, config, objects, context)
        if configs:
            yield from check_coverage(configs, objects, context)
            yield from running.check_operator(objects, context)

    def operator_version(self, body: Json, context: Context) -> str | None:
        return running.operator_version(body, context)

    def waits(self, objects: DesiredSet, context: Context) -> Mapping[ObjectId, str]:
        return running.waits(objects, context) | running.upgrade_waits(objects, context)

    def impact(self, before: State, after: State, context: Context) -> Mapping[ObjectId, Impact]:
        from gitopsd.providers.amd.changes.impact import impacts_of

        return impacts_of(before, after, context)

    def is_operator(self, id: ObjectId) -> bool:
        return running.is_operator(id)

    def references(self, body: Json) -> Iterable[ObjectId]:
        config = DeviceConfig(body, None)
        ids = {profiles_id(config), *(one.id for one in named(config))}
        return sorted(id for id in ids if id and id.name)

    def health(self, live: Json, context: Context) -> Health:
        from gitopsd.providers.amd.changes.health import health_of

        version = running.running_version(context) or running.labelled_version(live)
        return health_of(DeviceConfig(live, version)).remarking(running.mismatch(live, context))

    def pools(self, context: Context) -> Iterable[Pool]:
        from gitopsd.providers.amd.pools import pools

        return pools(context)

    def drivers(self, context: Context) -> Iterable[Driver]:
        from gitopsd.providers.rollout.amd import drivers

        return drivers(context)

    def operands(self, objects: DesiredSet, context: Context) -> Expansion:
        openshift = bool(context.facts.openshift)
        return Expansion(
            [
                Desired(
                    daemon_set(config, operand, openshift),
                    desired.document,
                    [Mount((), desired.source_path(("spec", operand.section)))],
                )
                for desired, config in _configs(objects, context).items()
                for operand in config.operands
            ]
        )

    def definitions_for(self, context: Context) -> Imported:
        from gitopsd.providers.amd.importing import import_definitions

        return import_definitions(context)

    def installs_for(self, context: Context) -> Imported:
        from gitopsd.providers.amd.importing import import_definitions

        return import_definitions(context, install=True)


def _configs(objects: DesiredSet, context: Context) -> dict[Desired, DeviceConfig]:
    return {one: running.read(one.body, context) for one in objects.of_kind(DEVICE_CONFIG)}
