"""Carries out steps, in order."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from gitopsd.cluster.errors import ApiError
from gitopsd.cluster.parallel import in_parallel
from gitopsd.cluster.table import Reader
from gitopsd.model.findings import Finding
from gitopsd.model.objects import CRD, OVERLAY_MANAGER, ObjectId
from gitopsd.model.paths import dig, with_value
from gitopsd.model.record import Json
from gitopsd.model.views import Observer
from gitopsd.planning.content import live_digest
from gitopsd.planning.inventory import Entry
from gitopsd.planning.removals import added
from gitopsd.planning.rewrite import guarded
from gitopsd.planning.steps import Read, Step, tiers
from gitopsd.planning.wanted import defined_kind
from gitopsd.reconcile.compare.api_errors import explain, explain_unplaced
from gitopsd.reconcile.compare.context import CompareContext

_STATUS_RACES = 6
_CRD_TIMEOUT = 20.0
_SCHEMA_LAG = 1.0


@dataclass
class ApplyResult:
    """Filled as the writes go, so that it is true also after an exception."""

    steps: list[Step] = field(default_factory=list)
    entries: dict[ObjectId, Entry | None] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    stale: list[Step] = field(default_factory=list)
    """Their objects changed after they were planned."""
    failed: list[Step] = field(default_factory=list)


class _Stale(Exception):
    pass


@dataclass(frozen=True)
class Applier:
    comparison: CompareContext
    reader: Reader
    observer: Observer

    def write(self, steps: Sequence[Step], written: ApplyResult) -> None:
        """A change that fails stops the later changes and the pruning; healing stands alone."""
        finished = count(1)

        def attempt(step: Step) -> None:
            self._attempt(step, written)
            self.observer.progress("Applying", next(finished), len(steps))

        for tier in tiers(steps):
            stopped = any(not step.healing for step in written.failed + written.stale)
            earlier = len(written.steps)
            in_parallel(attempt, [step for step in tier if step.healing or not stopped])
            self._await_crds(written.steps[earlier:])

    def _attempt(self, step: Step, written: ApplyResult) -> None:
        try:
            entry = self._carry_out(step)
        except _Stale:
            written.stale.append(step)
        except ApiError as refusal:
            written.failed.append(step)
            written.findings += (
                explain(refusal, step.wanted)
                if step.wanted
                else [explain_unplaced(refusal, step.ref)]
            )
        else:
            if step.via != "restore":
                written.entries[step.id] = entry
            if step.writes:
                written.steps.append(step)

    def _carry_out(self, step: Step) -> Entry | None:
        api, manifest = self.comparison.api, step.manifest or {}
        if step.via == "none":
            return step.entry
        if step.via == "restore":
            target = {"apiVersion": step.entry.api_version, "kind": step.id.kind}
            metadata = {"name": step.id.name, "namespace": step.id.namespace}
            patch = with_value(manifest, ("metadata", "uid"), step.read and step.read.uid)
            self.reader.note(api.merge(target | {"metadata": metadata}, patch))
            return None
        if step.via == "overlay":
            if step.rewrite:
                api.patch(manifest, list(step.rewrite))
            self.reader.note(api.apply(manifest, manager=OVERLAY_MANAGER, force=False).body)
            return step.entry._replace(live="") if step.wanted else None
        if step.read is None:
            return self._applied(step, api.apply(manifest).body)
        return self._conditionally(step, step.read)

    def _conditionally(self, step: Step, read: Read) -> Entry | None:
        """A status write also outdates the resourceVersion, but leaves the plan as it was."""
        for _ in range(_STATUS_RACES):
            try:
                return self._change(step, read)
            except ApiError as refusal:
                if refusal.status != 409 and not refusal.absent:
                    raise
            live = self.comparison.get(step.id, step.entry.api_version)
            if live:
                self.reader.note(live)
            if live is None or live_digest(live) != read.digest:
                break
            read = read._replace(resource_version=live["metadata"]["resourceVersion"])
        raise _Stale

    def _change(self, step: Step, read: Read) -> Entry | None:
        api, manifest = self.comparison.api, step.manifest or {}
        preconditions = {"uid": read.uid, "resourceVersion": read.resource_version}
        if step.via == "delete":
            return None if api.delete(step.id, preconditions) else step.entry
        if step.action == "replace":
            if not api.delete(step.id, preconditions):
                raise _Stale
            return self._applied(step, api.apply(manifest).body)
        if step.rewrite:
            api.patch(manifest, guarded(step.rewrite, read.resource_version))
            del preconditions["resourceVersion"]  # The content is in place; this only owns it.
        conditional = manifest | {"metadata": manifest["metadata"] | preconditions}
        return self._applied(step, api.apply(conditional).body)

    def _applied(self, step: Step, live: Json) -> Entry:
        self.reader.note(live)
        # The answer has whatever others added before, which must not pass for clean.
        unsure = added(live, step.manifest or {}, step.wanted.ignored if step.wanted else ())
        return step.entry._replace(live="" if unsure else self.comparison.digest(live))

    def _await_crds(self, steps: Sequence[Step]) -> None:
        crds = [step for step in steps if step.id.type == CRD and step.via == "apply"]
        served = [
            (defined_kind(crd.manifest or {}), version["name"])
            for crd in crds
            for version in dig(crd.manifest, "spec", "versions", default=())
            if version.get("served")
        ]
        discovery, deadline = self.comparison.api.discovery, time.monotonic() + _CRD_TIMEOUT
        while any(discovery.find(*kind) is None for kind in served) and time.monotonic() < deadline:
            time.sleep(0.1)
            discovery.refresh()
        if any(crd.action == "update" for crd in crds):
            time.sleep(_SCHEMA_LAG)  # Nothing tells when a new schema is in force.
