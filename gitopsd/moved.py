"""Keeps the import paths of earlier releases working, with a warning that names the new one."""

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

MOVED = {
    "cli.console": "cli.terminal.console",
    "cli.demo_narrator": "cli.demo.narrator",
    "cli.demo_stage": "cli.demo.stage",
    "cli.demo_tour": "cli.demo.tour",
    "cli.failures": "cli.terminal.failures",
    "cli.progress": "cli.terminal.progress",
    "intent.limits": "parsing.limits",
    "intent.origins": "parsing.origins",
    "intent.passages": "parsing.passages",
    "intent.refusal": "parsing.refusal",
    "intent.scalars": "parsing.scalars",
    "intent.syntax": "parsing.syntax",
    "intent.values": "parsing.values",
    "model.crds": "model.schema.crds",
    "model.managed": "model.fields.managed",
    "model.mismatches": "model.schema.mismatches",
    "model.openapi": "model.schema.openapi",
    "model.paths": "model.fields.paths",
    "model.quantities": "model.fields.quantities",
    "model.validation": "model.schema.validation",
    "planning.content": "planning.fields.content",
    "planning.diff": "planning.fields.diff",
    "planning.holds:Assessor": "planning.holds:Scene",
    "planning.mandate": "planning.policy",
    "planning.mandate:Choice": "planning.gate:ChangeSet",
    "planning.mandate:Mandate": "planning.policy:SyncPolicy",
    "planning.mandate:choose": "planning.gate:select",
    "planning.rewrite": "planning.fields.rewrite",
    "planning.steps:FOUNDATIONS": "planning.steps:PREREQUISITES",
    "planning.steps:Verdict": "planning.situations:ObjectDiff",
    "planning.wanted:Goal": "planning.wanted:DesiredState",
    "providers.amd.coverage": "providers.amd.checks.coverage",
    "providers.amd.driver": "providers.amd.changes.driver",
    "providers.amd.effects": "providers.amd.changes.effects",
    "providers.amd.health": "providers.amd.changes.health",
    "providers.amd.impact": "providers.amd.changes.impact",
    "providers.amd.membership": "providers.amd.changes.membership",
    "providers.amd.references": "providers.amd.checks.references",
    "providers.amd.remedies": "providers.amd.changes.remedies",
    "providers.cozystack.gpu_impact": "providers.cozystack.changes.gpu_impact",
    "providers.cozystack.health": "providers.cozystack.changes.health",
    "providers.cozystack.impact": "providers.cozystack.changes.impact",
    "providers.kubernetes.custom:series": "providers.versions:series",
    "providers.nvidia.components": "providers.nvidia.daemonsets.components",
    "providers.nvidia.daemonset": "providers.nvidia.daemonsets.daemonset",
    "providers.nvidia.drift": "providers.nvidia.changes.drift",
    "providers.nvidia.drivers": "providers.nvidia.daemonsets.drivers",
    "providers.nvidia.health": "providers.nvidia.changes.health",
    "providers.nvidia.images": "providers.nvidia.daemonsets.images",
    "providers.nvidia.impact": "providers.nvidia.changes.impact",
    "providers.nvidia.ineffective": "providers.nvidia.checks.ineffective",
    "providers.nvidia.observation": "providers.nvidia.changes.observation",
    "providers.nvidia.pool_checks": "providers.nvidia.checks.pool_checks",
    "providers.nvidia.prediction": "providers.nvidia.daemonsets.prediction",
    "providers.nvidia.references": "providers.nvidia.checks.references",
    "providers.nvidia.releases:default_spec": "providers.nvidia.chart.mapping:default_spec",
    "providers.nvidia.remedies": "providers.nvidia.changes.remedies",
    "providers.nvidia.rollout": "providers.nvidia.changes.rollout",
    "providers.nvidia.services": "providers.nvidia.daemonsets.services",
    "providers.nvidia.shaping": "providers.nvidia.daemonsets.shaping",
    "providers.nvidia.survey": "providers.nvidia.checks.survey",
    "providers.nvidia.toolkit": "providers.nvidia.daemonsets.toolkit",
    "providers.nvidia.upgrades": "providers.nvidia.changes.upgrades",
    "reconcile.admission": "model.schema.admission",
    "reconcile.alarm": "reconcile.controller.requeue",
    "reconcile.alarm:Alarm": "reconcile.controller.requeue:RequeueTimer",
    "reconcile.compare_drift": "reconcile.compare.drift",
    "reconcile.compare_drift:judge_applied": "reconcile.compare.drift:diff_applied",
    "reconcile.compare_leaving": "reconcile.compare.prune",
    "reconcile.compare_leaving:judge_leaving": "reconcile.compare.prune:diff_prune",
    "reconcile.compare_wanted": "reconcile.compare.desired",
    "reconcile.compare_wanted:judge_wanted": "reconcile.compare.desired:diff_changed",
    "reconcile.compare_watched": "reconcile.compare.external",
    "reconcile.compare_watched:judge_watched": "reconcile.compare.external:diff_external",
    "reconcile.comparison": "reconcile.compare.context",
    "reconcile.comparison:Case": "planning.situations:DiffKey",
    "reconcile.comparison:Comparison": "reconcile.compare.context:CompareContext",
    "reconcile.controls": "planning.controls",
    "reconcile.controls:stance": "planning.controls:standing_policy",
    "reconcile.controls:standing_mandate": "planning.controls:standing_policy",
    "reconcile.drift_book": "reconcile.state.drifts",
    "reconcile.drift_book:DriftBook": "reconcile.state.drifts:DriftRecorder",
    "reconcile.estimate": "reconcile.client.estimate",
    "reconcile.feed": "reconcile.inputs.git",
    "reconcile.feed:Answer": "reconcile.inputs.git:FetchResult",
    "reconcile.feed:Feed": "reconcile.inputs.git:GitSource",
    "reconcile.goals": "reconcile.inputs.desired",
    "reconcile.goals:Goals": "reconcile.inputs.desired:DesiredStates",
    "reconcile.health": "reconcile.compare.health",
    "reconcile.inquiry": "reconcile.client.read_only",
    "reconcile.inquiry:Inquiry": "reconcile.client.read_only:ReadOnlySync",
    "reconcile.inspector": "reconcile.compare.wiring",
    "reconcile.inspector:Inspector": "reconcile.client.read_only:ReadOnlySync",
    "reconcile.inspector:NO_SOURCE": "reconcile.inputs.git:NO_SOURCE",
    "reconcile.journal": "reconcile.state.operations",
    "reconcile.journal:Journal": "reconcile.state.operations:OperationRecorder",
    "reconcile.ledger": "reconcile.state.inventory",
    "reconcile.ledger:Ledger": "reconcile.state.inventory:InventoryClient",
    "reconcile.naming": "reconcile.client.object_names",
    "reconcile.notices": "reconcile.sync.events",
    "reconcile.observed": "reconcile.compare.live",
    "reconcile.observers": "reconcile.controller.observers",
    "reconcile.planner": "reconcile.compare.comparer",
    "reconcile.planner:Planner": "reconcile.compare.comparer:Comparer",
    "reconcile.planner:Stance": "planning.policy:SyncPolicy",
    "reconcile.preview": "reconcile.compare.dry_run",
    "reconcile.preview:Preview": "reconcile.compare.dry_run:DryRun",
    "reconcile.preview:Previewer": "reconcile.compare.dry_run:DryRunner",
    "reconcile.refusals": "reconcile.compare.api_errors",
    "reconcile.run": "reconcile.sync.reconciler",
    "reconcile.run:Runner": "reconcile.sync.reconciler:Reconciler",
    "reconcile.session": "reconcile.sync.operations",
    "reconcile.session:Session": "reconcile.sync.operations:OperationRunner",
    "reconcile.sharing": "reconcile.controller.sharding",
    "reconcile.sharing:FETCHED_AT": "reconcile.state.leases:FETCHED_AT",
    "reconcile.sharing:OBSERVED_AT": "reconcile.state.leases:OBSERVED_AT",
    "reconcile.sharing:Share": "reconcile.controller.sharding:Sharder",
    "reconcile.sharing:lease_name": "reconcile.state.leases:lease_name",
    "reconcile.standin": "reconcile.client.local_sync",
    "reconcile.status": "reconcile.sync.status",
    "reconcile.status:FAILURES": "planning.outcomes:FAILURES",
    "reconcile.status:Result": "reconcile.sync.result:Result",
    "reconcile.store": "reconcile.state.store",
    "reconcile.surroundings": "reconcile.compare.provider_cache",
    "reconcile.surroundings:Surroundings": "reconcile.compare.provider_cache:ProviderCache",
    "reconcile.survey": "planning.comparison",
    "reconcile.survey:Survey": "planning.comparison:ComparisonResult",
    "reconcile.targets": "reconcile.inputs.cluster",
    "reconcile.worker": "reconcile.controller.worker",
    "reconcile.worker:Commons": "reconcile.controller.worker:WorkerDeps",
    "reconcile.writer": "reconcile.sync.applier",
    "reconcile.writer:Writer": "reconcile.sync.applier:Applier",
    "reconcile.writer:Written": "planning.outcomes:ApplyResult",
    "web.limits": "web.guards.limits",
    "web.origins": "web.guards.origins",
    "web.pages:rollback_plan": "web.questions:rollback",
    "web.pages:sync_plan": "web.questions:sync",
    "web.refusals": "web.guards.refusals",
    "web.sessions": "web.guards.sessions",
}
"""Under `gitopsd.`, from the released path to today's: a whole `module`, or one `module:name`."""

_PREFIX = "gitopsd."
_OLD_MODULES = frozenset(_PREFIX + old.partition(":")[0] for old in MOVED)


class Forwarder:
    """An import finder for the modules that `MOVED` names."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in _OLD_MODULES:
            return None
        spec = PathFinder.find_spec(fullname, path)
        if spec and spec.origin:  # The module is still there, and only some names have left it.
            spec.loader = _Loader(fullname, spec.origin)
            return spec
        in_parts = any(old.startswith(f"{fullname.removeprefix(_PREFIX)}:") for old in MOVED)
        return ModuleSpec(fullname, (_Loader if in_parts else _Alias)(fullname, ""))


class _Alias(SourceFileLoader):
    """Gives the moved module itself, since the import may rebind a name that its package uses."""

    def exec_module(self, module: ModuleType) -> None:
        new = _PREFIX + MOVED[self.name.removeprefix(_PREFIX)]
        warnings.warn(f"{self.name} is now {new}", DeprecationWarning, stacklevel=2)
        sys.modules[self.name] = import_module(new)


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)
        vars(module)["__getattr__"] = self._forward

    def _forward(self, name: str) -> object:
        old = self.name.removeprefix(_PREFIX)
        new = MOVED.get(f"{old}:{name}") or MOVED.get(old)
        if new is None or name.startswith("__"):
            raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
        module, _, renamed = new.partition(":")
        value = getattr(import_module(_PREFIX + module), renamed or name)
        message = f"{self.name}.{name} is now {_PREFIX}{module}.{renamed or name}"
        warnings.warn(message, DeprecationWarning, stacklevel=2)
        return value


def install() -> None:
    sys.meta_path.insert(0, Forwarder())
