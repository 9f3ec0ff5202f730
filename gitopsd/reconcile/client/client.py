"""What the command line and the web page can ask of a cluster. It needs no running controller."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from gitopsd.cluster.api import Api
from gitopsd.cluster.errors import ApiError
from gitopsd.cluster.lease import LeaseState, lease_state, leases_in
from gitopsd.cluster.listing import Listing
from gitopsd.model import clock
from gitopsd.model.findings import Failure, Finding, errors, failure, suggest
from gitopsd.model.health import worst
from gitopsd.model.impact import combined
from gitopsd.model.objects import DEFAULT_NAMESPACE, ObjectRef
from gitopsd.model.plan import Drift, Plan
from gitopsd.model.resources import LEASE, OPERATION, Operation, OperationSpec, Request, Sync
from gitopsd.model.snapshot import Commit, Snapshot
from gitopsd.model.views import DriftReport, Observer, SyncView
from gitopsd.planning import controls, windows
from gitopsd.providers.context import Context
from gitopsd.reconcile.client.estimate import estimate
from gitopsd.reconcile.client.local_sync import serve_requests
from gitopsd.reconcile.client.object_names import find_object
from gitopsd.reconcile.client.plans import Plans
from gitopsd.reconcile.compare.drift import NO_BASELINE
from gitopsd.reconcile.inputs.cluster import Address, Target
from gitopsd.reconcile.inputs.git import Sources, folder_of, other_folder
from gitopsd.reconcile.state.leases import FETCHED_AT, OBSERVED_AT, lease_name
from gitopsd.reconcile.state.store import Store, as_operation
from gitopsd.source.folder import FolderSnapshot, open_folder

_ONGOING = ("open", "acknowledged")
_UNSERVED = "No controller serves %s, and you may not do its work. The request waits for one."

log = logging.getLogger("gitopsd")


class Client:
    def __init__(
        self, api: Api, namespace: str = DEFAULT_NAMESPACE, observer: Observer | None = None
    ) -> None:
        self.api = api
        self.namespace = namespace
        self._store = Store(api, namespace)
        self._observer = observer or Observer()
        self._sources = Sources()

    def syncs(self) -> list[Sync]:
        return self._store.syncs()

    def sync(self, name: str | None) -> Sync:
        """Without a name, the only one."""
        if name and (sync := self._store.sync(name)):
            return sync
        syncs = self.syncs()
        names = [sync.name for sync in syncs]
        if not syncs:
            message = f"there is no Sync in namespace {self.namespace}"
            hint = "Run `gitopsd init NAME --repo URL`."
            if self.namespace != DEFAULT_NAMESPACE:
                hint = f"-n is the namespace of the Sync, not of its objects. {hint}"
            raise failure("sync/not-found", message, hint)
        if name:
            raise failure("sync/not-found", f"there is no Sync named {name}", suggest(name, names))
        if len(syncs) > 1:
            hint = f"Name one of: {', '.join(names[:20])}."
            raise failure("sync/ambiguous", f"there are {len(syncs)} Syncs", hint)
        return syncs[0]

    def views(self, name: str | None = None, *, live: bool = True) -> list[SyncView]:
        """With `live`, health is read now, and Git too where no controller keeps it current."""
        syncs = [self.sync(name)] if name else self.syncs()
        if not syncs:
            return []
        leases = {lease.name: lease for lease in self.api.select(leases_in(self.namespace))}
        records = self._store.drifts(syncs[0] if len(syncs) == 1 else None)
        drifts = [record.spec for record in records if record.spec.state in _ONGOING]
        views = [self._recorded(sync, leases.get(lease_name(sync.name)), drifts) for sync in syncs]
        if not live:
            return views
        targets: dict[Address, Target] = {}
        began = time.monotonic()
        # A served Sync's record is current, and a table of many shows no more than that.
        return [
            view if view.holder and len(views) > 1 else self._refreshed(view, targets, began)
            for view in views
        ]

    def history(self, sync: Sync) -> list[Operation]:
        operations = self._store.operations(sync)
        # A record whose status never came was cut short by a crash, and says nothing.
        told = [op for op in operations if op.finished or not op.spec.automatic]
        return sorted(told, key=_time_of, reverse=True)

    def drift(self, sync: Sync) -> DriftReport:
        recorded = {d.object.id: d for d in self.drift_history(sync) if d.state in _ONGOING}
        fallback = DriftReport(sync.name, list(recorded.values()), recorded=True)
        try:
            inquiry = self.inquiry(sync)
            survey = inquiry.drift()
        except Failure as problem:
            if _is_forbidden(problem.findings):
                return fallback
            raise
        unfounded = any(drift.note == NO_BASELINE for drift in survey.drifts.values())
        source_failed = inquiry.feed.answer and inquiry.feed.answer.error
        if _is_forbidden(survey.findings) or (unfounded and source_failed and self._holder(sync)):
            return fallback
        if survey.findings:  # "No drift" must not stand for "could not look".
            raise Failure(*(f.model_copy(update={"severity": "error"}) for f in survey.findings))
        acknowledged = controls.stance(sync, clock.now()).acknowledged
        drifts = []
        for id, drift in sorted(survey.drifts.items()):
            past = recorded.get(id)
            update = {"state": "acknowledged" if id in acknowledged else "open"}
            times = {
                key: getattr(past, key) for key in ("first_seen", "last_seen", "count") if past
            }
            drifts.append(drift.model_copy(update=update | times))
        return DriftReport(sync.name, drifts)

    def drift_history(self, sync: Sync, since: datetime | None = None) -> list[Drift]:
        episodes = (record.spec for record in self._store.drifts(sync))
        recent = [d for d in episodes if not (since and d.ended and d.ended < since)]
        return sorted(recent, key=lambda drift: str(drift.last_seen), reverse=True)

    def plan(self, folder: Path, name: str | None) -> Plan:
        snapshot, path = open_folder(folder)
        sync = self._sync_of(path, name)
        plan = self._plan(sync, snapshot, path)
        if sync and (mix_up := other_folder(sync, snapshot.root, path)):
            return plan.model_copy(update={"findings": (mix_up.as_warning(), *plan.findings)})
        return plan

    def _plan(self, sync: Sync | None, snapshot: FolderSnapshot, path: str) -> Plan:
        heals = sync is not None and sync.spec.policy != "apply"

        def attempt(dry_runs: bool) -> Plan:
            inquiry = self.inquiry(sync, dry_runs=dry_runs)
            return inquiry.plan(snapshot, path, with_healing=heals)

        try:
            plan = attempt(dry_runs=True)
            return attempt(dry_runs=False) if _is_forbidden(plan.findings) else plan
        except Failure as problem:
            if not (sync and sync.status.revision and _is_forbidden(problem.findings)):
                raise
        from gitopsd.source.git import open_revision

        def at(commit: str) -> Snapshot:
            """From the checkout, since such a caller may not read the Sync's credentials."""
            return open_revision(snapshot.root / path, commit)[0]

        entries = self._store.inventory(sync)[0]
        return estimate(sync, entries, at, snapshot, path, self._listing(sync))

    def preview(self, sync: Sync) -> Plan:
        """What `sync` would do now. Its holds are those that `approve` may release."""

        def attempt(inquiry: Plans) -> Plan | None:
            inquiry.feed.poll()
            answer = inquiry.feed.answer
            snapshot = inquiry.inspector.snapshot(sync, answer) if answer else None
            if snapshot is None and answer and answer.error:
                raise Failure(answer.error)
            if snapshot is None:
                return None
            plan = inquiry.plan(snapshot, inquiry.feed.folder, with_healing=True)
            if not errors(plan.findings):
                return plan
            # Nothing of a refused commit can be approved.
            holds = tuple(hold for hold in plan.holds if hold.changes[0].healing)
            return plan.model_copy(update={"holds": holds})

        status = sync.status
        return self._attempt(sync, attempt) or Plan(
            cluster=sync.name,
            commit=status.fetched,
            findings=status.findings,
            changes=tuple(change for hold in status.holds for change in hold.changes),
            impact=combined(hold.impact for hold in status.holds),
            holds=status.holds,
            waits=status.waits,
            drifts=tuple(d for d in self.drift_history(sync) if d.state in _ONGOING),
        )

    def rollback_plan(self, sync: Sync, to: str | None) -> Plan:
        target = controls.rollback_target(sync.status, to)
        heals = controls.standing_policy(sync, clock.now()).heals

        def attempt(inquiry: Plans) -> Plan:
            snapshot = inquiry.inspector.commit(target.id)
            return inquiry.plan(
                snapshot,
                inquiry.feed.folder,
                with_healing=heals,
                adjust=lambda mandate: replace(mandate, commits=True, shown=frozenset()),
            )

        def from_git(inquiry: Plans) -> Plan:
            at, folder = inquiry.inspector.commit, inquiry.feed.folder
            plan = estimate(sync, inquiry.entries, at, at(target.id), folder, self._listing(sync))
            return plan.model_copy(update={"holds": ()})  # Their ids would approve nothing.

        unknown = Plan(cluster=sync.name, commit=Commit.model_validate(dict(target)))
        return self._attempt(sync, attempt) or self._attempt(sync, from_git) or unknown

    def owned(self, sync: Sync) -> list[ObjectRef]:
        entries = self._store.inventory(sync)[0]
        return [ObjectRef.to(id, entry.api_version) for id, entry in entries.items()]

    def find_object(self, sync: Sync, text: str) -> ObjectRef:
        entries = self._store.inventory(sync)[0]
        known = {id: entry.api_version for id, entry in entries.items()}
        known |= {d.object.id: d.object.api_version for d in self.drift_history(sync)}
        return find_object(text, known, self.api.discovery.served)

    def submit(self, sync: Sync, request: Request) -> Operation:
        who = {"sync": sync.name, "sync_uid": sync.metadata.uid, "by": self.api.whoami()}
        spec = OperationSpec.model_validate(dict(request) | who)
        return as_operation(self._store.create(self._store.record(OPERATION, sync, spec)))

    def complete(self, operation: Operation, timeout: float = 600) -> Operation:
        """Does the work itself when nobody holds the Lease, and RBAC lets it.

        After the timeout, the Operation is returned unfinished.
        """
        name, id = operation.spec.sync, self._store.id(OPERATION, operation.metadata.name)
        deadline, pause, may_serve = time.monotonic() + timeout, 0.02, True
        while not operation.finished:
            if time.monotonic() > deadline:
                break
            try:
                served = may_serve and serve_requests(
                    self._store, name, self._sources, self._observer
                )
            except ApiError as error:
                if not error.forbidden:
                    raise
                served = may_serve = False
                log.warning(_UNSERVED, name)
            if not served:
                self._observer.progress("Waiting for the controller", 0, 0)
                time.sleep(pause)
                pause = min(pause * 1.5, 0.5)
            body = self.api.get(id)
            if body is None or (served and not as_operation(body).finished):
                raise failure("sync/not-found", "the Sync or the request was deleted", "")
            operation = as_operation(body)
        return operation

    def wait_healthy(self, sync: Sync, timeout: float) -> SyncView:
        """Until it is healthy or has failed, or the time is up."""
        deadline = time.monotonic() + timeout
        while True:
            began = time.monotonic()
            [view] = self.views(sync.name)
            if view.health in ("healthy", "failed") or time.monotonic() >= deadline:
                return view
            done = sum(found.state == "healthy" for found in view.objects)
            self._observer.progress("Waiting for health", done, len(view.objects))
            pause = max(0.5, 2 * (time.monotonic() - began))
            time.sleep(max(0, min(pause, deadline - time.monotonic())))

    def fleet(self, sync: Sync | None = None) -> Context:
        return Context(live=self._listing(sync))

    def inquiry(self, sync: Sync | None, *, dry_runs: bool = True) -> Plans:
        target = self._target(self._address(sync), {})
        return Plans(sync, target, self._store, self._sources, self._observer, dry_runs=dry_runs)

    def _listing(self, sync: Sync | None) -> Listing:
        return Listing(self._address(sync).open(self.api))

    def _address(self, sync: Sync | None) -> Address:
        return Address.of(sync, self._store.secret) if sync else Address()

    def _target(self, address: Address, known: dict[Address, Target]) -> Target:
        if address not in known:
            api = address.open(self.api)
            known[address] = Target(api, Listing(api))
        return known[address]

    def _attempt(self, sync: Sync, attempt: Callable[[Plans], Plan | None]) -> Plan | None:
        """None where the caller lacks the rights, or a way to Git that the controller has."""
        try:
            plan = attempt(self.inquiry(sync))
        except Failure as problem:
            [first, *_] = problem.findings
            no_git = first.code.startswith("source/") and first.code != "source/commit-gone"
            if _is_forbidden(problem.findings) or (no_git and self._holder(sync)):
                return None
            raise
        return None if plan is None or _is_forbidden(errors(plan.findings)) else plan

    def _holder(self, sync: Sync) -> str | None:
        body = self.api.get(self._store.id(LEASE, lease_name(sync.name)))
        return lease_state(body).holder_at(self.api.now()) if body else None

    def _sync_of(self, folder: str, name: str | None) -> Sync | None:
        syncs = [] if name else self.syncs()
        matching = [sync for sync in syncs if folder_of(sync.spec.source) == folder]
        if len(matching) == 1:
            return matching[0]
        return self.sync(name) if name or syncs else None

    def _recorded(self, sync: Sync, lease: LeaseState | None, drifts: Iterable[Drift]) -> SyncView:
        notes, status = lease.notes if lease else {}, sync.status
        fetched, observed = (
            datetime.fromisoformat(notes[key]) if key in notes else None
            for key in (FETCHED_AT, OBSERVED_AT)
        )
        return SyncView(
            sync,
            status.fetched,
            status.health,
            status.unhealthy,
            [drift for drift in drifts if getattr(drift, "sync_uid", "") == sync.metadata.uid],
            lease.holder_at(self.api.now()) if lease else None,
            fetched,
            observed,
            windows.next_opening(sync.spec.windows, clock.now()),
        )

    def _refreshed(self, view: SyncView, targets: dict[Address, Target], began: float) -> SyncView:
        """Falls back on the record: `status` must answer also when the target cluster does not."""
        sync = view.sync
        try:
            target = self._target(self._address(sync), targets)
            inquiry = Plans(sync, target, self._store, self._sources, self._observer)
            if view.holder is None:
                inquiry.feed.poll(began)
                tip, error, at = inquiry.feed.answer or (None, None, None)
                status = sync.status.model_copy(update={"source_error": error})
                sync = sync.model_copy(update={"status": status})
                tip_commit = tip.commit if tip else view.tip
                view = replace(view, sync=sync, tip=tip_commit, fetched_at=at or view.fetched_at)
            if not inquiry.entries:
                return view
            objects = inquiry.health()
        except Failure:
            return view
        return replace(view, health=worst(found.state for found in objects), objects=objects)


def _is_forbidden(findings: Iterable[Finding]) -> bool:
    return any(finding.code == "cluster/forbidden" for finding in findings)


def _time_of(operation: Operation) -> datetime:
    return operation.status.started or operation.metadata.creation_timestamp or clock.now()
