"""Reads Syncs and their records, and opens their clusters."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from gitopsd.cluster.api import Api
from gitopsd.cluster.lease import LeaseState, lease_state, leases_in
from gitopsd.cluster.listing import Listing
from gitopsd.model import clock
from gitopsd.model.findings import Failure, failure, suggest
from gitopsd.model.health import worst
from gitopsd.model.objects import DEFAULT_NAMESPACE, ObjectRef
from gitopsd.model.plan import ONGOING, Drift
from gitopsd.model.resources import LEASE, DriftRecord, Operation, Sync
from gitopsd.model.views import Observer, SyncView
from gitopsd.planning import windows
from gitopsd.reconcile.client.object_names import find_object
from gitopsd.reconcile.client.read_only import ReadOnlySync
from gitopsd.reconcile.compare.rollout_rights import FORBIDDEN
from gitopsd.reconcile.inputs.cluster import Address, Target
from gitopsd.reconcile.inputs.git import Sources, folder_of
from gitopsd.reconcile.state.leases import FETCHED_AT, OBSERVED_AT, lease_name
from gitopsd.reconcile.state.store import Store


class Syncs:
    """The Syncs of one namespace, as a command or a page reads them."""

    def __init__(self, api: Api, namespace: str, observer: Observer) -> None:
        self.api = api
        self.namespace = namespace
        self.store = Store(api, namespace)
        self.observer = observer
        self.sources = Sources(self.store.syncs, local=True)

    def sync(self, name: str | None) -> Sync:
        """Without a name, the only one."""
        if name and (sync := self.store.sync(name)):
            return sync
        syncs = self.store.syncs()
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

    def following(self, folder: str, name: str | None) -> Sync | None:
        """The Sync of that name, else the one that follows the folder, else the only one."""
        syncs = [] if name else self.store.syncs()
        matching = [sync for sync in syncs if folder_of(sync.spec.source) == folder]
        if len(matching) == 1:
            return matching[0]
        return self.sync(name) if name or syncs else None

    def views(self, name: str | None = None, *, live: bool = True) -> list[SyncView]:
        return self.views_of([self.sync(name)] if name else self.store.syncs(), live=live)

    def views_of(
        self, syncs: Sequence[Sync], *, live: bool, records: Sequence[DriftRecord] | None = None
    ) -> list[SyncView]:
        """With `live`, health is read now, and Git too where no controller keeps it current."""
        if not syncs:
            return []
        leases = {lease.name: lease for lease in self.api.select(leases_in(self.namespace))}
        if records is None:
            records = self.store.drifts(syncs[0] if len(syncs) == 1 else None)
        drifts = [record.spec for record in records if record.spec.state in ONGOING]
        views = [self._recorded(sync, leases.get(lease_name(sync.name)), drifts) for sync in syncs]
        if not live:
            return views
        targets: dict[Address, Target] = {}
        began = time.monotonic()
        # Of several Syncs, use the stored status of those that a controller serves.
        return [
            view if view.holder and len(views) > 1 else self._refreshed(view, targets, began)
            for view in views
        ]

    def wait_healthy(self, sync: Sync, timeout: float) -> SyncView:
        """Until it is healthy or has failed, or the time is up."""
        deadline = time.monotonic() + timeout
        while True:
            began = time.monotonic()
            [view] = self.views(sync.name)
            if view.health in ("healthy", "failed") or time.monotonic() >= deadline:
                return view
            done = sum(found.state == "healthy" for found in view.objects)
            self.observer.progress("Waiting for health", done, len(view.objects))
            pause = max(0.5, 2 * (time.monotonic() - began))
            time.sleep(max(0, min(pause, deadline - time.monotonic())))

    def history(self, sync: Sync) -> list[Operation]:
        operations = self.store.operations(sync)
        # A record whose status never came was cut short by a crash, and says nothing.
        told = [op for op in operations if op.finished or not op.spec.automatic]
        return sorted(told, key=_time_of, reverse=True)

    def drift_history(self, sync: Sync, since: datetime | None = None) -> list[Drift]:
        episodes = (record.spec for record in self.store.drifts(sync))
        recent = [d for d in episodes if not (since and d.ended and d.ended < since)]
        return sorted(recent, key=lambda drift: str(drift.last_seen), reverse=True)

    def owned(self, sync: Sync) -> list[ObjectRef]:
        entries = self.store.inventory(sync)[0]
        return [ObjectRef.to(id, entry.api_version) for id, entry in entries.items()]

    def find_object(self, sync: Sync, text: str) -> ObjectRef:
        entries = self.store.inventory(sync)[0]
        known = {id: entry.api_version for id, entry in entries.items()}
        known |= {d.object.id: d.object.api_version for d in self.drift_history(sync)}
        return find_object(text, known, self.api.discovery.served)

    def holder(self, sync: Sync) -> str | None:
        body = self.api.get(self.store.id(LEASE, lease_name(sync.name)))
        return lease_state(body).holder_at(self.api.now()) if body else None

    def read_only(self, sync: Sync | None, *, dry_runs: bool = True) -> ReadOnlySync:
        target = self._target(self._address(sync), {})
        reading = ReadOnlySync(
            sync, target, self.store, self.sources, self.observer, dry_runs=dry_runs
        )
        if sync and not (sync.spec.service_account_name or sync.spec.kubeconfig_secret_ref):
            # A controller acts with rights of its own, and has recorded which it lacks.
            own = reading.comparer.rollout_rights
            recorded = [finding for finding in sync.status.findings if finding.code == FORBIDDEN]
            reading.comparer.rollout_rights = lambda context, afresh: (
                recorded if self.holder(sync) else own(context, afresh)
            )
        return reading

    def listing(self, sync: Sync | None) -> Listing:
        return Listing(self._address(sync).open(self.api))

    def _address(self, sync: Sync | None) -> Address:
        return Address.of(sync, self.store.secret) if sync else Address()

    def _target(self, address: Address, known: dict[Address, Target]) -> Target:
        if address not in known:
            api = address.open(self.api)
            known[address] = Target(api, Listing(api))
        return known[address]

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
            live = ReadOnlySync(sync, target, self.store, self.sources, self.observer)
            if view.holder is None:
                live.source.poll(began)
                tip, error, at = live.source.fetched or (None, None, None)
                status = sync.status.model_copy(update={"source_error": error})
                sync = sync.model_copy(update={"status": status})
                tip_commit = tip.commit if tip else view.tip
                view = replace(view, sync=sync, tip=tip_commit, fetched_at=at or view.fetched_at)
            if not live.entries:
                return view
            objects = live.health()
        except Failure:
            return view
        return replace(view, health=worst(found.state for found in objects), objects=objects)


def _time_of(operation: Operation) -> datetime:
    return operation.status.started or operation.metadata.creation_timestamp or clock.now()
