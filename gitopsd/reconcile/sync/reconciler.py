"""One sync: render, compare, select, apply, and see how it went."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from gitopsd.cluster.table import OnChange
from gitopsd.model import clock
from gitopsd.model.findings import Failure
from gitopsd.model.resources import Sync
from gitopsd.model.views import Observer
from gitopsd.planning.diff_cache import Event, Wrote
from gitopsd.planning.outcomes import Pass, RunOutcome, needs_replan
from gitopsd.planning.policy import SyncPolicy
from gitopsd.planning.steps import Restore
from gitopsd.planning.wanted import DesiredState
from gitopsd.planning.windows import is_fresh, window_findings
from gitopsd.reconcile.compare.comparer import Comparer
from gitopsd.reconcile.compare.health import summarize
from gitopsd.reconcile.compare.wiring import build_context
from gitopsd.reconcile.inputs.cluster import Target
from gitopsd.reconcile.inputs.git import FetchResult, GitSource, Refused
from gitopsd.reconcile.state.drifts import DriftRecorder
from gitopsd.reconcile.state.inventory import InventoryClient
from gitopsd.reconcile.state.store import Store
from gitopsd.reconcile.sync.applier import Applier
from gitopsd.reconcile.sync.origins import credited
from gitopsd.reconcile.sync.result import Result

_MOST_PASSES = 6
"""CRDs and Namespaces, then what needs them, each with room for a write that lost a race."""

Admit = Callable[[Pass, Result], None]
"""Sees each pass before it writes, and raises Failure to stop the run."""


@dataclass
class Reconciler:
    """Brings one Sync's cluster to what Git wants, as far as a policy allows."""

    source: GitSource
    comparer: Comparer
    applier: Applier
    inventory: InventoryClient
    drifts: DriftRecorder
    before_rollout: Callable[[Pass], None] | None = None
    """Is called before a change that a rollout carries is written. A Failure stops the pass."""
    _policy: SyncPolicy | None = None

    def run(self, sync: Sync, policy: SyncPolicy, admit: Admit | None = None) -> Result:
        result = Result(clock.now(), self.source.fetched or FetchResult())
        self._expire_diffs(policy)
        policy = _trusting(policy, sync, result)
        try:
            desired = self._render(sync, result)
            result.findings += window_findings(sync.spec.windows, result.started)
            for _ in range(_MOST_PASSES):
                last = self._reconcile_once(desired, policy, result, admit)
                if not needs_replan(last):
                    break
                policy = policy.without_approvals(last.released)
            result.conclude(last, self.drifts.ongoing)
            states = self.comparer.context.desired_states
            result.holds = credited(result.holds or (), desired, sync.status, self.source, states)
            entries = self.inventory.entries
            result.health = summarize(self.comparer.health(entries), entries)
        except Failure as failure:
            result.abort(failure)
        return result

    def _render(self, sync: Sync, result: Result) -> DesiredState | None:
        desired_states = self.comparer.context.desired_states
        desired_states.follow(sync)
        try:
            snapshot, result.promotion = self.source.follow(sync, result.source)
        except Refused as refused:
            result.commit = refused.commit
            result.fail(RunOutcome.COMMIT_REFUSED, refused)
            return None
        except Failure as failure:
            result.fail(RunOutcome.SOURCE_FAILED, failure)
            return None
        if snapshot is None:
            return None
        result.commit = snapshot.commit
        return desired_states.of(snapshot, self.source.folder)

    def _reconcile_once(
        self, desired: DesiredState | None, policy: SyncPolicy, result: Result, admit: Admit | None
    ) -> Pass:
        now = clock.now()
        compared = self.comparer.compare(desired, self.inventory.entries, policy)
        result.notices += self.drifts.observe(
            compared.drifts, compared.unjudged, policy.acknowledged, now
        )
        chosen = compared.select(
            replace(policy, backing_off=frozenset(self.drifts.backing_off(now)))
        )
        this = Pass(policy, compared, chosen, has_commit=desired is not None)
        if admit:
            admit(this, result)
        if any(batch.hold and batch.hold.impact.rollout for batch in chosen.released):
            assert self.before_rollout is not None
            self.before_rollout(this)
        self.write(this, result)
        return this

    def write(self, this: Pass, result: Result) -> None:
        """Applies what the gate has chosen, and records it."""
        compared, chosen = this.compared, this.chosen
        self.inventory.update(compared.entries)
        self.inventory.reserve(chosen.steps)
        try:
            self.applier.apply(this)
        finally:  # What was written counts, whatever came after it.
            result.add(this)
            self.inventory.update(this.applied.entries)
            self.comparer.cache.invalidate(Wrote({s.id for s in chosen.steps}, chosen.staged))
        self.inventory.save()
        self._record_healing(this)

    def _record_healing(self, done: Pass) -> None:
        steps = done.applied.steps
        restoring = {step.id for step in steps if isinstance(step, Restore)}
        undone = {step.id for step in steps if step.healing or step.overwrites_drift}
        self.drifts.restoring(restoring)
        self.drifts.healed(undone - restoring, clock.now())

    def _expire_diffs(self, policy: SyncPolicy) -> None:
        """A person's request always gets fresh diffs."""
        rights = replace(policy, shown=frozenset())
        if policy.requested or rights != self._policy:
            self.comparer.cache.invalidate(Event.POLICY_CHANGED)
        self._policy = rights


def _trusting(policy: SyncPolicy, sync: Sync, result: Result) -> SyncPolicy:
    """A window releases only what is known to be the tip."""
    fetched = None if result.source.error else result.source.at
    if not policy.window_open or is_fresh(sync.spec.windows, fetched, result.started):
        return policy
    result.awaits_fetch = result.source.error is None
    return replace(policy, window_open=False)


def build_reconciler(
    sync: Sync,
    target: Target,
    store: Store,
    source: GitSource,
    observer: Observer,
    on_object: OnChange = lambda old, new: None,
    on_surroundings: OnChange = lambda old, new: None,
) -> Reconciler:
    """The callbacks hear from the controller's watches; a command has none."""
    context = build_context(sync, target, store, source, store.digest_key)
    return Reconciler(
        source,
        Comparer(target, context, observer, on_object, on_surroundings),
        Applier(context, target.reader, observer),
        InventoryClient(store, sync),
        DriftRecorder(store, sync),
    )
