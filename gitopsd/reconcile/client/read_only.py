"""The comparisons that a command makes of one Sync. They write nothing."""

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
from gitopsd.planning.policy import SyncPolicy
from gitopsd.reconcile.compare.comparer import Comparer
from gitopsd.reconcile.compare.health import named
from gitopsd.reconcile.compare.wiring import build_context
from gitopsd.reconcile.inputs.cluster import Target
from gitopsd.reconcile.inputs.git import NO_SOURCE, GitSource, Sources
from gitopsd.reconcile.state.store import DIGEST_KEY, Store


class ReadOnlySync:
    """One Sync, or a folder that has none yet, with its Git source and its cluster."""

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
        self.source = GitSource(
            sync.spec.source if sync else NO_SOURCE, sources, cache(store.secret)
        )
        context = build_context(
            sync, target, store, self.source, self._key, dry_runs=dry_runs, writes=False
        )
        self.comparer = Comparer(target, context, observer)
        self.policy = controls.standing_policy(sync, clock.now()) if sync else SyncPolicy()

    @property
    def feed(self) -> GitSource:
        """`source`, under its released name."""
        return self.source

    @cached_property
    def entries(self) -> dict[ObjectId, Entry]:
        return self._store.inventory(self._sync)[0] if self._sync else {}

    def drift(self) -> ComparisonResult:
        return self.comparer.compare(None, self.entries, self.policy)

    def plan(
        self,
        snapshot: Snapshot,
        folder: str,
        *,
        with_healing: bool,
        adjust: Callable[[SyncPolicy], SyncPolicy] = lambda policy: policy,
    ) -> Plan:
        comparer, policy = self.comparer, adjust(replace(self.policy, window_open=False))
        with ThreadPoolExecutor(1) as pool:  # The server lists while the files are parsed.
            listed = pool.submit(lambda: comparer.prefetch(self.entries))
            desired = comparer.context.desired_states.of(snapshot, folder)
            listed.result()
        plan = comparer.compare(desired, self.entries, policy).plan(
            policy, with_healing=with_healing
        )
        drifts = [
            drift.model_copy(update={"state": "acknowledged"})
            if drift.object.id in policy.acknowledged
            else drift
            for drift in plan.drifts
        ]
        update = {
            "cluster": self._sync.name if self._sync else desired.expanded.intent.name,
            "commit": snapshot.commit,
            "validated": self._dry_runs,
            "drifts": tuple(drifts),
        }
        return plan.model_copy(update=update)

    def health(self) -> list[ObjectHealth]:
        healths = self.comparer.health(self.entries)
        return [named(id, health, self.entries) for id, health in healths.items()]

    def _key(self) -> bytes:
        """Without the Sync's own key no Secret's digest matches, and each gets a dry run."""
        try:
            stored = self._store.secret(DIGEST_KEY) if self._sync else None
        except ApiError as error:
            if not error.forbidden:
                raise
            stored = None
        return stored.get("key", b"")[:64] if stored else secrets.token_bytes(32)
