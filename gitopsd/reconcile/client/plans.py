"""Comparisons that a command makes for itself, and that write nothing."""

import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, cached_property

from gitopsd.cluster.errors import ApiError
from gitopsd.model import clock
from gitopsd.model.health import ObjectHealth
from gitopsd.model.objects import ObjectId
from gitopsd.model.plan import Plan
from gitopsd.model.resources import Sync
from gitopsd.model.snapshot import Snapshot
from gitopsd.model.views import Observer
from gitopsd.planning import controls
from gitopsd.planning.comparison import ComparisonResult
from gitopsd.planning.inventory import Entry
from gitopsd.planning.policy import Stance, SyncPolicy
from gitopsd.reconcile.compare.health import named
from gitopsd.reconcile.compare.wiring import NO_SOURCE, Inspector
from gitopsd.reconcile.inputs.cluster import Target
from gitopsd.reconcile.inputs.git import GitSource, Sources
from gitopsd.reconcile.state.store import DIGEST_KEY, Store


class Plans:
    def __init__(
        self,
        sync: Sync | None,
        target: Target,
        store: Store,
        sources: Sources,
        observer: Observer,
        *,
        dry_runs: bool = True,
    ) -> None:
        self._sync = sync
        self._store = store
        self._dry_runs = dry_runs
        self.feed = GitSource(sync.spec.source if sync else NO_SOURCE, sources, cache(store.secret))
        self.inspector = Inspector(
            sync, target, store, self.feed, sources, self._key, observer, dry_runs=dry_runs
        )

    @cached_property
    def entries(self) -> dict[ObjectId, Entry]:
        return self._store.inventory(self._sync)[0] if self._sync else {}

    def drift(self) -> ComparisonResult:
        return self.inspector.planner.survey(None, self.entries, self._stance())

    def plan(
        self,
        snapshot: Snapshot,
        folder: str,
        *,
        with_healing: bool,
        adjust: Callable[[SyncPolicy], SyncPolicy] = lambda mandate: mandate,
    ) -> Plan:
        sync, planner = self._sync, self.inspector.planner
        with ThreadPoolExecutor(1) as pool:  # The server lists while the files are parsed.
            listed = pool.submit(lambda: planner.prefetch(self.entries))
            goal = self.inspector.goals.of(snapshot, folder)
            listed.result()
        stance = self._stance()
        survey = planner.survey(goal, self.entries, stance)
        standing = controls.standing_policy(sync, clock.now()) if sync else SyncPolicy()
        plan = survey.plan(adjust(replace(standing, window_open=False)), with_healing=with_healing)
        drifts = [
            drift.model_copy(update={"state": "acknowledged"})
            if drift.object.id in stance.acknowledged
            else drift
            for drift in plan.drifts
        ]
        update = {
            "cluster": sync.name if sync else goal.expanded.intent.name,
            "commit": snapshot.commit,
            "validated": self._dry_runs,
            "drifts": tuple(drifts),
        }
        return plan.model_copy(update=update)

    def health(self) -> list[ObjectHealth]:
        healths = self.inspector.planner.health(self.entries)
        return [named(id, health, self.entries) for id, health in healths.items()]

    def _stance(self) -> Stance:
        return controls.stance(self._sync, clock.now()) if self._sync else Stance()

    def _key(self) -> bytes:
        """Without the Sync's own key no Secret's digest matches, and each gets a dry run."""
        try:
            stored = self._store.secret(DIGEST_KEY) if self._sync else None
        except ApiError as error:
            if not error.forbidden:
                raise
            stored = None
        return stored.get("key", b"")[:64] if stored else secrets.token_bytes(32)
