"""Carries out the steps that the gate has let through, in order."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import assert_never

from gitopsd.cluster.errors import ApiError
from gitopsd.cluster.parallel import in_parallel
from gitopsd.cluster.table import Reader
from gitopsd.model.fields.paths import dig, with_value
from gitopsd.model.objects import CRD, OVERLAY_MANAGER
from gitopsd.model.record import Json
from gitopsd.model.views import Observer
from gitopsd.planning.fields.content import live_digest
from gitopsd.planning.fields.rewrite import guarded
from gitopsd.planning.inventory import Entry
from gitopsd.planning.outcomes import ApplyResult, Pass
from gitopsd.planning.removals import added
from gitopsd.planning.steps import (
    Apply,
    Begin,
    Delete,
    Overlay,
    Read,
    RecordOnly,
    Replace,
    Restore,
    RunHook,
    Step,
    is_obstacle,
    tiers,
)
from gitopsd.planning.wanted import defined_kind
from gitopsd.reconcile.compare.api_errors import classify_error, classify_unplaced
from gitopsd.reconcile.compare.context import CompareContext
from gitopsd.reconcile.sync.releases import Releases

_STATUS_RACES = 6
_CRD_TIMEOUT = 20.0
_SCHEMA_LAG = 1.0


class _Stale(Exception):
    """The object has changed since the step was planned."""


@dataclass(frozen=True)
class Applier:
    """The only writer of a Sync's objects."""

    context: CompareContext
    reader: Reader
    observer: Observer

    def apply(self, this: Pass) -> None:
        """A change that fails stops the later changes and the pruning; healing stands alone.

        A hook stops only its own chart.
        """
        chosen, result, finished = this.chosen, this.applied, count(1)
        releases = Releases(self.context.api, self.context.runs, this)
        releases.begin()

        def attempt(step: Step) -> None:
            self._attempt(step, result, releases)
            self.observer.progress("Applying", next(finished), len(chosen.steps))

        for tier in tiers(chosen.steps):
            undone = (s for s in (*result.failed, *result.stale) if not isinstance(s, RunHook))
            stopped = any(not step.healing for step in undone)
            earlier = len(result.steps)
            in_parallel(
                attempt, [s for s in tier if s.healing or (not stopped and releases.admits(s))]
            )
            self._await_crds(result.steps[earlier:])
        releases.end()
        if chosen.staged and any(map(is_obstacle, result.steps)):
            time.sleep(_SCHEMA_LAG)  # Nothing tells when admission has heard of a change.

    def _attempt(self, step: Step, result: ApplyResult, releases: Releases) -> None:
        try:
            if isinstance(step, RunHook):
                releases.run(step)
            elif not isinstance(step, Begin):
                self._record(step, self._carry_out(step), result)
        except _Stale:
            result.stale.append(step)
        except ApiError as refusal:
            wanted = step.wanted if isinstance(step, Apply | Replace | Overlay | RunHook) else None
            if isinstance(step, RunHook):
                releases.stop(step)
            result.failed[step] = (
                classify_error(refusal, wanted) if wanted else classify_unplaced(refusal, step.ref)
            )

    def _record(self, step: Step, entry: Entry | None, result: ApplyResult) -> None:
        if not isinstance(step, Restore):  # An operand is in no inventory.
            result.entries[step.id] = entry
        if step.writes:
            result.steps.append(step)

    def _carry_out(
        self, step: Apply | Replace | Delete | Overlay | Restore | RecordOnly
    ) -> Entry | None:
        """Returns the object's new inventory entry, or None to forget it."""
        match step:
            case Apply() if step.read is None:
                return self._applied(step, self.context.api.apply(step.manifest).body)
            case Apply() | Replace() | Delete():
                return self._conditionally(step)
            case Overlay():
                return self._overlay(step)
            case Restore():
                self._restore(step)
                return None
            case RecordOnly():
                return step.entry
            case _:
                assert_never(step)

    def _overlay(self, step: Overlay) -> Entry | None:
        api = self.context.api
        if step.handover:
            api.patch(step.manifest, list(step.handover))
        self.reader.note(api.apply(step.manifest, manager=OVERLAY_MANAGER, force=False).body)
        return step.entry._replace(live="") if step.wanted else None

    def _restore(self, step: Restore) -> None:
        metadata = {"name": step.id.name, "namespace": step.id.namespace}
        target = {"apiVersion": step.api_version, "kind": step.id.kind, "metadata": metadata}
        patch = with_value(step.patch, ("metadata", "uid"), step.read and step.read.uid)
        self.reader.note(self.context.api.merge(target, patch))

    def _conditionally(self, step: Apply | Replace | Delete) -> Entry | None:
        """A status write also outdates the resourceVersion, but leaves the plan as it was."""
        read = step.read
        assert read is not None
        for _ in range(_STATUS_RACES):
            try:
                return self._change(step, read)
            except ApiError as refusal:
                if refusal.status != 409 and not refusal.absent:
                    raise
            live = self.context.get(step.id, step.api_version)
            if live:
                self.reader.note(live)
            if live is None or live_digest(live) != read.digest:
                break
            read = read._replace(resource_version=live["metadata"]["resourceVersion"])
        raise _Stale

    def _change(self, step: Apply | Replace | Delete, read: Read) -> Entry | None:
        api = self.context.api
        preconditions = {"uid": read.uid, "resourceVersion": read.resource_version}
        if isinstance(step, Delete):
            return None if api.delete(step.id, preconditions) else step.entry
        manifest = step.manifest
        if isinstance(step, Replace):
            if not api.delete(step.id, preconditions):
                raise _Stale
            return self._applied(step, api.apply(manifest).body)
        if step.rewrite:
            api.patch(manifest, guarded(step.rewrite, read.resource_version))
            del preconditions["resourceVersion"]  # The content is in place; this only owns it.
        conditional = manifest | {"metadata": manifest["metadata"] | preconditions}
        return self._applied(step, api.apply(conditional).body)

    def _applied(self, step: Apply | Replace, live: Json) -> Entry:
        self.reader.note(live)
        # The answer has whatever others added before, which must not pass for clean.
        unsure = added(live, step.manifest, step.wanted.ignored)
        return step.entry._replace(live="" if unsure else self.context.digest(live))

    def _await_crds(self, steps: Sequence[Step]) -> None:
        crds = [s for s in steps if isinstance(s, Apply | Replace) and s.id.type == CRD]
        served = [
            (defined_kind(crd.manifest), version["name"])
            for crd in crds
            for version in dig(crd.manifest, "spec", "versions", default=())
            if version.get("served")
        ]
        discovery, deadline = self.context.api.discovery, time.monotonic() + _CRD_TIMEOUT
        while any(discovery.find(*kind) is None for kind in served) and time.monotonic() < deadline:
            time.sleep(0.1)
            discovery.refresh()
        if any(crd.action == "update" for crd in crds):
            time.sleep(_SCHEMA_LAG)  # Nothing tells when a new schema is in force.
