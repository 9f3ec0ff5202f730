"""Cozystack: its bundles expanded without Helm, and its Packages followed to the GPUs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from pydantic import BaseModel

from gitopsd.model.desired import DesiredSet, Expansion
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig, with_value
from gitopsd.model.findings import Finding
from gitopsd.model.health import Health
from gitopsd.model.impact import Impact
from gitopsd.model.objects import ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.base import Imported, OperandDrift, Provider, State
from gitopsd.providers.context import Context
from gitopsd.providers.cozystack import chart, checks, expansion, live
from gitopsd.providers.cozystack.definition import CozystackPlatformSpec
from gitopsd.providers.cozystack.live import OWN_POLICIES
from gitopsd.providers.cozystack.packages import GPU_OPERATOR, PACKAGE, PLATFORM, package_id
from gitopsd.providers.cozystack.policy import cluster_policy, desired_policy
from gitopsd.providers.cozystack.scene import Scene
from gitopsd.providers.kubernetes.custom import Schemas
from gitopsd.providers.nvidia import NvidiaProvider


class CozystackProvider(Provider):
    """Health and import need a cluster, and are loaded on use so that the rest starts fast."""

    definitions = frozenset({"CozystackPlatform"})
    kinds = frozenset({PACKAGE})
    guard_labels = frozenset({"platform.cozystack.io/no-delete"})

    def definition_model(self, kind: str) -> type[BaseModel]:
        return CozystackPlatformSpec

    def expand(self, definition: Document) -> Expansion:
        return expansion.expand(definition)

    def schemas(self) -> Schemas:
        from gitopsd.providers.cozystack.models import SCHEMAS

        return SCHEMAS

    def check(self, objects: DesiredSet, context: Context) -> Iterable[Finding]:
        return checks.check(Scene(objects, context)) if objects.of_kind(PACKAGE) else ()

    def operator_version(self, body: Json, context: Context) -> str | None:
        return live.version_of(body, context)

    def waits(self, objects: DesiredSet, context: Context) -> Mapping[ObjectId, str]:
        platform = objects.get(package_id(PLATFORM))
        if platform is None:
            return {}
        running, wanted = live.running_release(context), live.release_of(platform.body, context)
        if running is None or running is wanted:
            return {}
        reason = (
            f"the intent is for Cozystack {live.version_of(platform.body, context)}, but the "
            f"cluster has the PackageSources of {running.name}"
        )
        ours = (each for each in objects.of_kind(PACKAGE) if each.document is platform.document)
        return {each.id: reason for each in ours}

    def impact(self, before: State, after: State, context: Context) -> Mapping[ObjectId, Impact]:
        from gitopsd.providers.cozystack.changes.impact import impact

        return impact(before, after, context)

    def references(self, body: Json) -> Iterable[ObjectId]:
        policy = cluster_policy(body) if dig(body, "metadata", "name") == GPU_OPERATOR else None
        named = NvidiaProvider().references(policy) if policy else ()
        return [id._replace(namespace=chart.NAMESPACE) for id in named]

    def health(self, live: Json, context: Context) -> Health:
        from gitopsd.providers.cozystack.changes.health import health

        return health(live, context)

    def operands(self, objects: DesiredSet, context: Context) -> Expansion:
        package = Scene(objects, context).packages.get(GPU_OPERATOR)
        policy = desired_policy(package) if package else None
        if policy is None:
            return Expansion()
        made = NvidiaProvider().operands(DesiredSet([policy]), context)
        path = ("metadata", "namespace")
        moved = [replace(o, body=with_value(o.body, path, chart.NAMESPACE)) for o in made.objects]
        return Expansion(moved, made.findings)

    def operand_drift(self, live: State, context: Context) -> Iterable[OperandDrift]:
        if package_id(GPU_OPERATOR) not in live:
            return ()
        policies = {ObjectId.of(body): body for body in context.select(OWN_POLICIES)}
        unseen = {id: body for id, body in policies.items() if id not in live}
        return NvidiaProvider().operand_drift(unseen, context)

    def definitions_for(self, context: Context) -> Imported:
        from gitopsd.providers.cozystack.importing import definitions_for

        return definitions_for(context)
