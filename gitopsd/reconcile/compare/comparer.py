"""The one path by which `plan`, `drift`, `sync` and the controller compare Git with a cluster."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain

from gitopsd.cluster.api import version_of
from gitopsd.cluster.errors import ApiError
from gitopsd.cluster.parallel import in_parallel
from gitopsd.cluster.table import OnChange
from gitopsd.model.findings import Finding, errors
from gitopsd.model.health import Health
from gitopsd.model.objects import CRD, NAMESPACE, ObjectId, ObjectRef
from gitopsd.model.record import Json
from gitopsd.model.rollout.settings import steering
from gitopsd.model.views import Observer
from gitopsd.planning.comparison import ComparisonResult, join
from gitopsd.planning.diff_cache import DiffCache, Event
from gitopsd.planning.fields.content import live_digest
from gitopsd.planning.holds import Scene
from gitopsd.planning.inventory import Entries, Entry
from gitopsd.planning.policy import SyncPolicy
from gitopsd.planning.situations import DiffKey, ObjectDiff, Situation, classify
from gitopsd.planning.wanted import DesiredState, Wanted, defined_kind
from gitopsd.providers import pipeline
from gitopsd.providers.base import State
from gitopsd.providers.context import Context
from gitopsd.providers.kubernetes.claims import VOLUME_CLAIM, awaiting_a_pod
from gitopsd.providers.registry import BY_KIND
from gitopsd.reconcile.compare.api_errors import classify_unplaced
from gitopsd.reconcile.compare.charts import add_runs
from gitopsd.reconcile.compare.context import CompareContext
from gitopsd.reconcile.compare.desired import diff_changed, diff_drift, diff_new
from gitopsd.reconcile.compare.external import diff_external
from gitopsd.reconcile.compare.health import object_health
from gitopsd.reconcile.compare.live import Seen, read_owned
from gitopsd.reconcile.compare.provider_cache import ProviderCache
from gitopsd.reconcile.compare.prune import diff_prune
from gitopsd.reconcile.compare.rollout_rights import RolloutRights
from gitopsd.reconcile.inputs.cluster import Target

DIFF: Mapping[Situation, Callable[[CompareContext, DiffKey], ObjectDiff]] = {
    Situation.NEW: diff_new,
    Situation.CHANGED: diff_changed,
    Situation.MAYBE_DRIFTED: diff_drift,
    Situation.REMOVED: diff_prune,
    Situation.EXTERNAL: diff_external,
}


@dataclass(frozen=True)
class _Listed:
    """A Sync's objects, as the inventory and the lists or watches have them."""

    entries: Entries
    seen: Mapping[tuple[ObjectId, str], Seen]
    operator_resources: State


class Comparer:
    """Compares one Sync's desired state with its cluster, by reads and dry runs alone."""

    def __init__(
        self,
        target: Target,
        context: CompareContext,
        observer: Observer,
        on_object: OnChange = lambda old, new: None,
        on_surroundings: OnChange = lambda old, new: None,
    ) -> None:
        self.context = context
        self.cache = DiffCache()
        self.owned = target.reader.view(on_object)
        self.providers = ProviderCache(target.reader, on_surroundings)
        self.rollout_rights: Callable[[Context, bool], list[Finding]] = RolloutRights(target.api)
        self._shared = target.shared
        self._observer = observer
        self._desired: DesiredState | None = None

    def compare(
        self, desired: DesiredState | None, entries: Entries, policy: SyncPolicy
    ) -> ComparisonResult:
        """Without a desired state, or with one that has errors, only drift is left to act on."""
        if desired is not self._desired:
            self.cache.invalidate(Event.NEW_COMMIT)
        self._desired = desired
        self.providers.renew(desired.expanded.intent.settings.facts if desired else None)
        findings = [*desired.expanded.findings, *desired.findings] if desired else []
        lacks_charts = desired is not None and desired.lacks_charts
        desired = None if errors(findings) else desired
        listed = self._list(desired, entries)
        self.context.forget()
        diffs: dict[DiffKey, ObjectDiff] = {}
        result = join(self._diff_all(desired, listed, policy, diffs), entries)
        result.recheck |= lacks_charts
        if desired:
            findings = self._check(desired)
            add_runs(self.context, desired, result)
        result.findings = pipeline.without_echoes([*findings, *result.findings])
        result.scene = self._scene(desired, listed, result)
        self._steer(result, desired, policy)
        if desired and errors(result.findings):
            result = _refused(result, join(self._diff_all(None, listed, policy, diffs), entries))
        self.cache.diffs = diffs
        self._add_operands(result, listed)
        return result

    def health(self, entries: Entries) -> dict[ObjectId, Health]:
        self.providers.renew()
        listed = self._list(None, entries)
        resources = listed.operator_resources
        of_operators = self.providers.ask(
            "health",
            frozenset(resources),
            lambda context: {id: pipeline.health(body, context) for id, body in resources.items()},
        )
        claims = frozenset(id for id in entries if id.type == VOLUME_CLAIM)
        unused = self.providers.ask("claims", claims, lambda at: awaiting_a_pod(claims, at))
        return object_health(entries, listed.seen, of_operators | unused)

    def prefetch(self, entries: Entries) -> None:
        self._list(None, entries)

    def close(self) -> None:
        self.owned.close()
        self.providers.close()

    def _list(self, desired: DesiredState | None, entries: Entries) -> _Listed:
        api, owner = self.context.api, self.context.owner
        new = [w for id, w in desired.wanted.items() if id not in entries] if desired else []
        if any(api.discovery.find(w.id.type, version_of(w.api_version)) is None for w in new):
            api.discovery.refresh()
        objects = chain(
            ((id, entry.api_version) for id, entry in entries.items() if entry.role != "watched"),
            ((w.id, w.api_version) for w in new if not w.desired.writer),
        )
        seen = read_owned(api, self.owned, objects, owner, shared=self._shared) if owner else {}
        ids = chain(entries, (w.id for w in new))
        return _Listed(entries, seen, self.providers.operator_resources(ids))

    def _check(self, desired: DesiredState) -> list[Finding]:
        expanded = desired.expanded
        return self.providers.ask("findings", desired, lambda at: pipeline.check(expanded, at))

    def _waits(self, desired: DesiredState) -> Mapping[ObjectId, str]:
        objects = desired.expanded.objects
        return self.providers.ask("waits", desired, lambda at: pipeline.waits(objects, at))

    def _scene(
        self, desired: DesiredState | None, listed: _Listed, result: ComparisonResult
    ) -> Scene:
        # The watch may lag behind the object that a step was planned on, and hide its impact.
        steps = [*result.changes, *result.waiting, *result.healing]
        before = {**listed.operator_resources, **{s.id: s.before for s in steps if s.before}}
        if any(step.sets_up_gpus for step in steps):
            before = self._as_applied(desired, listed, result, before) | before
        return Scene(desired.wanted if desired else {}, before, self.providers.context)

    def _steer(
        self, result: ComparisonResult, desired: DesiredState | None, policy: SyncPolicy
    ) -> None:
        """Has driver changes judged as rollouts, where Git asks for those or one is under way."""
        steps, context = (*result.changes, *result.waiting, *result.healing), result.scene.context
        found = steering(
            desired.expanded.intent.settings.rollout if desired else None, policy.rollout
        )
        if found and any(step.sets_up_gpus for step in steps):
            lacking = self.rollout_rights(context, policy.requested)
            result.findings += lacking
            context = replace(context, rollout=found._replace(forbidden=tuple(lacking)))
            result.scene = replace(result.scene, context=context)

    def _as_applied(
        self, desired: DesiredState | None, listed: _Listed, result: ComparisonResult, known: State
    ) -> dict[ObjectId, Json]:
        """The rest of the set-up. The nodes may still run what a deleted resource asked for."""
        coming_back = {step.id: step.after for step in result.healing if step.after}
        created = {s.id for s in (*result.changes, *result.waiting) if s.action == "create"}
        found: dict[ObjectId, Json] = {}
        for id in self._setup(desired, listed) - known.keys() - created:
            entry = listed.entries.get(id)
            if id in coming_back:
                found |= {id: coming_back[id]} if id.type in BY_KIND else {}
            elif entry and (applied := self.context.desired_states.baseline(id, entry)):
                found[id] = applied.wanted.manifest(None, None)
        return found

    def _setup(self, desired: DesiredState | None, listed: _Listed) -> set[ObjectId]:
        """Which objects of the Sync the GPU forecast reads."""
        wanted = desired.wanted if desired else {}
        steering = pipeline.STEERING
        resources = (want.desired.body for id, want in wanted.items() if id[:2] in steering)
        leaving = frozenset(listed.entries.keys() - wanted.keys())

        def find(context: Context) -> set[ObjectId]:
            bodies = [*resources, *listed.operator_resources.values()]
            return pipeline.setup_ids(chain(wanted, leaving), bodies, context)

        return self.providers.ask("setup", (desired, leaving), find)

    def _keys(
        self, desired: DesiredState | None, listed: _Listed, policy: SyncPolicy
    ) -> Iterator[DiffKey]:
        """Yields the objects that need a closer look: all but those that are in sync."""
        entries, seal, has_commit = listed.entries, self.context.seal, desired is not None
        wanted, waits = (desired.wanted, self._waits(desired)) if desired else ({}, {})
        for id in chain(entries, (id for id in wanted if id not in entries)):
            entry, want = entries.get(id), wanted.get(id)
            seen = _live_digest(id, want, entry, listed)
            situation = classify(want, entry, seen and seal(id, seen), has_commit=has_commit)
            if situation is not Situation.IN_SYNC:
                undo = (policy.self_heal or not entry) and id not in policy.acknowledged
                wait = waits.get(want.desired.id, "") if want else ""
                yield DiffKey(id, situation, want, entry, seen, has_commit and not want, undo, wait)

    def _diff_all(
        self,
        desired: DesiredState | None,
        listed: _Listed,
        policy: SyncPolicy,
        diffs: dict[DiffKey, ObjectDiff],
    ) -> dict[ObjectId, ObjectDiff]:
        """Namespaces go first, as nothing can be tried in one that is yet to be created."""
        keys = list(self._keys(desired, listed, policy))
        if not keys:
            return {}
        context = self._context_for(keys, desired, listed)
        keys = [key._replace(sets_up_gpus=True) if key.id in context.setup else key for key in keys]
        spaces = self._diff_each(context, [key for key in keys if key.id.type == NAMESPACE])
        new = {key.id.name for key, diff in spaces.items() if _creates(diff)}
        rest = [
            key._replace(namespace_is_new=True) if key.id.namespace in new else key
            for key in keys
            if key.id.type != NAMESPACE
        ]
        found = spaces | self._diff_each(context, rest)
        diffs |= found
        return {key.id: diff for key, diff in found.items()}

    def _context_for(
        self, keys: list[DiffKey], desired: DesiredState | None, listed: _Listed
    ) -> CompareContext:
        setup = self._setup(desired, listed)
        context = replace(self.context, operator_resources=listed.operator_resources, setup=setup)
        if desired is None:
            return context
        crds = desired.expanded.objects.of_kind(CRD)
        served = {*context.api.discovery.served, *(defined_kind(crd.body) for crd in crds)}
        return replace(
            context,
            revision=desired.revision,
            wanted=desired.wanted,
            unserved=[key.id for key in keys if key.wanted and key.id[:2] not in served],
            allowed=desired.expanded.intent.settings.allow,
        )

    def _diff_each(self, context: CompareContext, keys: list[DiffKey]) -> dict[DiffKey, ObjectDiff]:
        cached = self.cache.diffs
        fresh = [key for key in keys if key not in cached]
        found = in_parallel(
            lambda key: _diff(context, key),
            fresh,
            lambda done: self._observer.progress("Comparing", done, len(fresh)),
        )
        made = dict(zip(fresh, found, strict=True))
        return {key: made.get(key) or cached[key] for key in keys}

    def _add_operands(self, result: ComparisonResult, listed: _Listed) -> None:
        applied = {
            id: body
            for id, body in result.scene.before.items()
            if id in listed.entries and id in listed.operator_resources
        }
        for drift in self.providers.ask(
            "operands", frozenset(applied), lambda context: pipeline.operand_drift(applied, context)
        ):
            result.add_operand(drift)


def _live_digest(
    id: ObjectId, wanted: Wanted | None, entry: Entry | None, listed: _Listed
) -> str | None:
    if (wanted and wanted.desired.writer) or (entry and entry.role == "watched"):
        body = listed.operator_resources.get(id)
        return live_digest(body) if body else None
    known = entry or wanted
    seen = listed.seen.get((id, known.api_version)) if known else None
    return seen.digest if seen else None


def _diff(context: CompareContext, key: DiffKey) -> ObjectDiff:
    try:
        return DIFF[key.situation](context, key)
    except ApiError as refusal:
        if refusal.status == 401:
            raise
        wanted, entry = key.wanted, key.entry
        known = wanted or entry
        error = classify_unplaced(refusal, ObjectRef.to(key.id, known.api_version if known else ""))
        if not (key.leaves or (wanted and (not entry or entry.wanted != wanted.digest))):
            error = error.as_warning()  # The commit asks nothing of this object.
        return ObjectDiff(error=error, recheck=True, judged=False)


def _refused(commit: ComparisonResult, applied: ComparisonResult) -> ComparisonResult:
    """The errors of a commit, with the drift against what was applied before it."""
    return replace(
        applied,
        findings=commit.findings,
        outages=commit.outages,
        recheck=commit.recheck,
        refused=commit.waiting + commit.changes,
        scene=commit.scene,
    )


def _creates(diff: ObjectDiff) -> bool:
    return any(step and step.action == "create" for step in (diff.change, diff.healing))
