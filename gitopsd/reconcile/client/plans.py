"""Plans and drift reports for commands, as exact as the caller's rights allow."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from gitopsd.model import clock
from gitopsd.model.findings import Failure, Finding, errors
from gitopsd.model.plan import ONGOING, Drift, Plan
from gitopsd.model.resources import Sync
from gitopsd.model.snapshot import Commit, Snapshot
from gitopsd.model.views import DriftReport
from gitopsd.planning import controls
from gitopsd.planning.policy import SyncPolicy
from gitopsd.reconcile.client.estimate import estimate
from gitopsd.reconcile.client.recorded import recorded_plan
from gitopsd.reconcile.client.syncs import Syncs
from gitopsd.reconcile.inputs.git import FetchResult, other_folder
from gitopsd.source.folder import FolderSnapshot, open_folder

T = TypeVar("T")


class Plans:
    """Each answer comes from the first way of getting it that is open to the caller."""

    def __init__(self, syncs: Syncs) -> None:
        self._syncs = syncs

    def plan(self, folder: Path, name: str | None) -> Plan:
        """What a sync of a local folder would do."""
        snapshot, path = open_folder(folder)
        sync = self._syncs.following(path, name)
        heals = sync is not None and sync.spec.policy != "apply"

        def live(*, dry_runs: bool) -> Plan:
            reading = self._syncs.read_only(sync, dry_runs=dry_runs)
            return reading.plan(snapshot, path, with_healing=heals)

        ways = [lambda: _allowed(live(dry_runs=True)), lambda: live(dry_runs=False)]
        if sync and sync.status.revision:
            ways.append(lambda: self._from_checkout(sync, snapshot, path))
        plan = self._first_allowed(None, *ways)
        if sync and (mix_up := other_folder(sync, snapshot.root, path)):
            return plan.model_copy(update={"findings": (mix_up.as_warning(), *plan.findings)})
        return plan

    def preview(self, sync: Sync) -> Plan:
        """What is left to apply now. Its holds are those that `approve` may release."""
        standing = controls.standing_policy(sync, clock.now())
        return self.following(sync, replace(standing, window_open=False))

    def following(self, sync: Sync, policy: SyncPolicy) -> Plan:
        """What a run under this policy would do."""
        plan = self._first_allowed(
            sync, lambda: self._following(sync, policy), lambda: self.recorded(sync, policy)
        )
        if not errors(plan.findings):
            return plan
        # Nothing of a refused commit can be approved.
        holds = tuple(hold for hold in plan.holds if hold.changes[0].healing)
        return plan.model_copy(update={"holds": holds})

    def recorded(self, sync: Sync, policy: SyncPolicy) -> Plan:
        return recorded_plan(sync, self.ongoing(sync), policy)

    def rollback(self, sync: Sync, to: str | None) -> Plan:
        target = controls.rollback_target(sync.status, to)

        def with_dry_runs() -> Plan:
            live = self._syncs.read_only(sync)
            plan = live.plan(
                live.source.commit(target.id),
                live.source.folder,
                with_healing=live.policy.heals,
                adjust=lambda policy: replace(policy, commits=True, shown=frozenset()),
            )
            return self._complete(sync, plan)

        def from_git() -> Plan:
            live = self._syncs.read_only(sync)
            at, folder, fleet = live.source.commit, live.source.folder, self._syncs.listing(sync)
            plan = estimate(sync, live.entries, at, at(target.id), folder, fleet)
            # Their ids would approve nothing.
            return plan.model_copy(update={"holds": (), "drifts": tuple(self.ongoing(sync))})

        def unknown() -> Plan:
            commit = Commit.model_validate(dict(target))
            return Plan(cluster=sync.name, commit=commit, drifts=tuple(self.ongoing(sync)))

        return self._first_allowed(sync, with_dry_runs, from_git, unknown)

    def drift(self, sync: Sync) -> DriftReport:
        recorded = self.ongoing(sync)
        stored = DriftReport(sync.name, recorded, recorded=True)
        return self._first_allowed(sync, lambda: self._drift(sync, recorded), lambda: stored)

    def _first_allowed(self, sync: Sync | None, *ways: Callable[[], T]) -> T:
        """Goes on where the caller lacks a right, or a way to Git that the controller has."""
        for way in ways[:-1]:
            try:
                return way()
            except Failure as problem:
                code = problem.findings[0].code
                no_git = code.startswith("source/") and code != "source/commit-gone"
                if not (
                    _forbidden(problem.findings) or (no_git and sync and self._syncs.holder(sync))
                ):
                    raise
        return ways[-1]()

    def _from_checkout(self, sync: Sync, snapshot: FolderSnapshot, path: str) -> Plan:
        """Earlier commits come from the checkout: the caller may not read the Sync's Secret."""
        from gitopsd.source.git import open_revision

        def at(commit: str) -> Snapshot:
            return open_revision(snapshot.root / path, commit)[0]

        entries = self._syncs.store.inventory(sync)[0]
        return estimate(sync, entries, at, snapshot, path, self._syncs.listing(sync))

    def _following(self, sync: Sync, policy: SyncPolicy) -> Plan:
        live = self._syncs.read_only(sync)
        live.source.poll()
        fetched = live.source.fetched or FetchResult()
        snapshot = live.source.followed(sync, fetched)
        if snapshot is None:
            raise Failure(*filter(None, [fetched.error]))
        plan = live.plan(snapshot, live.source.folder, with_healing=True, adjust=lambda _: policy)
        return self._complete(sync, plan)

    def _complete(self, sync: Sync, plan: Plan) -> Plan:
        """Raises for want of a right: to plan the commit, or to see what a controller sees."""
        forbidden = _forbidden(plan.findings)
        if errors(forbidden) or (forbidden and self._syncs.holder(sync)):
            raise Failure(*forbidden)
        return plan

    def _drift(self, sync: Sync, recorded: Iterable[Drift]) -> DriftReport:
        live = self._syncs.read_only(sync)
        compared = live.drift()
        if compared.findings:  # "No drift" must not stand for "could not look".
            raise Failure(*(f.model_copy(update={"severity": "error"}) for f in compared.findings))
        git_error = live.source.fetched and live.source.fetched.error
        if compared.no_baseline and git_error and self._syncs.holder(sync):
            raise Failure(git_error)
        history = {drift.object.id: drift for drift in recorded}
        drifts = []
        for id, drift in sorted(compared.drifts.items()):
            past = history.get(id)
            update = {"state": "acknowledged" if id in live.policy.acknowledged else "open"}
            times = {
                key: getattr(past, key) for key in ("first_seen", "last_seen", "count") if past
            }
            drifts.append(drift.model_copy(update=update | times))
        return DriftReport(sync.name, drifts)

    def ongoing(self, sync: Sync) -> list[Drift]:
        return [drift for drift in self._syncs.drift_history(sync) if drift.state in ONGOING]


def _forbidden(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.code == "cluster/forbidden"]


def _allowed(plan: Plan) -> Plan:
    """Raises where a right was missing for any part of the plan."""
    if forbidden := _forbidden(plan.findings):
        raise Failure(*forbidden)
    return plan
