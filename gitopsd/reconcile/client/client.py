"""What the command line and the web page can ask of a cluster. It needs no running controller."""

from datetime import datetime
from pathlib import Path

from gitopsd.cluster.api import Api
from gitopsd.model import clock
from gitopsd.model.objects import DEFAULT_NAMESPACE, ObjectRef
from gitopsd.model.plan import Drift, Plan
from gitopsd.model.resources import Operation, Request, Sync
from gitopsd.model.views import DriftReport, DriftReview, Observer, Proposal, SyncView
from gitopsd.planning.controls import consent
from gitopsd.providers.context import Context
from gitopsd.reconcile.client.drift_review import drift_review
from gitopsd.reconcile.client.operations import Operations
from gitopsd.reconcile.client.plans import Plans
from gitopsd.reconcile.client.proposals import propose
from gitopsd.reconcile.client.read_only import ReadOnlySync
from gitopsd.reconcile.client.syncs import Syncs


class Client:
    """One user's access to the Syncs of a namespace: reads, plans and requests."""

    def __init__(
        self, api: Api, namespace: str = DEFAULT_NAMESPACE, observer: Observer | None = None
    ) -> None:
        self.api = api
        self.namespace = namespace
        self._syncs = Syncs(api, namespace, observer or Observer())
        self._plans = Plans(self._syncs)
        self._operations = Operations(self._syncs)

    def syncs(self) -> list[Sync]:
        return self._syncs.store.syncs()

    def sync(self, name: str | None) -> Sync:
        """The Sync of that name or, without one, the only one."""
        return self._syncs.sync(name)

    def views(self, name: str | None = None, *, live: bool = True) -> list[SyncView]:
        return self._syncs.views(name, live=live)

    def view(self, sync: Sync, *, live: bool = True) -> SyncView:
        return self._syncs.views_of([sync], live=live)[0]

    def wait_healthy(self, sync: Sync, timeout: float) -> SyncView:
        return self._syncs.wait_healthy(sync, timeout)

    def history(self, sync: Sync) -> list[Operation]:
        return self._syncs.history(sync)

    def drift_history(self, sync: Sync, since: datetime | None = None) -> list[Drift]:
        return self._syncs.drift_history(sync, since)

    def owned(self, sync: Sync) -> list[ObjectRef]:
        return self._syncs.owned(sync)

    def find_object(self, sync: Sync, text: str) -> ObjectRef:
        return self._syncs.find_object(sync, text)

    def fleet(self, sync: Sync | None = None) -> Context:
        return Context(live=self._syncs.listing(sync))

    def inquiry(self, sync: Sync | None, *, dry_runs: bool = True) -> ReadOnlySync:
        return self._syncs.read_only(sync, dry_runs=dry_runs)

    def drift(self, sync: Sync) -> DriftReport:
        return self._plans.drift(sync)

    def drift_review(
        self, since: datetime, name: str | None = None, *, live: bool = True
    ) -> list[DriftReview]:
        """Of every Sync, or one. With `live`, one that no controller serves is compared now."""
        return drift_review(self._syncs, self._plans if live else None, since, name)

    def plan(self, folder: Path, name: str | None, *, fetch: bool = True) -> Plan:
        """Without `fetch`, charts come from the cache or the cluster."""
        self._syncs.sources.fetches_charts = fetch
        return self._plans.plan(folder, name)

    def review(self, folder: Path, *, fetch: bool = True) -> list[Plan]:
        """What a folder that another tool applies would do, with no Sync and only reads."""
        from gitopsd.reconcile.charts import Charts
        from gitopsd.reconcile.client.review import review

        return review(self.api, folder, self.fleet(), Charts(fetch=fetch))

    def preview(self, sync: Sync) -> Plan:
        return self._plans.preview(sync)

    def rollback_plan(self, sync: Sync, to: str | None) -> Plan:
        return self._plans.rollback(sync, to)

    def propose(self, sync: Sync, request: Request) -> Proposal:
        """What a sync, rollback or resume would do, and the request that does just that."""
        return propose(self._syncs, self._plans, sync, request)

    def seen(self, sync: Sync, request: Request) -> str:
        """The digest for a suspension or an ack, whose author is shown the Sync and no plan."""
        return consent.seen(sync, request, clock.now())

    def submit(self, sync: Sync, request: Request) -> Operation:
        return self._operations.submit(sync, request)

    def complete(self, operation: Operation, timeout: float = 600) -> Operation:
        return self._operations.complete(operation, timeout)
