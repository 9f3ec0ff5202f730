"""A command doing the controller's work, while no controller holds the Sync's Lease."""

import threading
from functools import cache

from gitopsd.cluster.lease import RENEW_EVERY, Lease, new_identity
from gitopsd.cluster.listing import Listing
from gitopsd.model import clock
from gitopsd.model.live import Query
from gitopsd.model.resources import OPERATION
from gitopsd.model.views import Observer
from gitopsd.reconcile.compare.wiring import Inspector
from gitopsd.reconcile.inputs.cluster import Address, Target
from gitopsd.reconcile.inputs.git import GitSource, Sources
from gitopsd.reconcile.state.drifts import DriftRecorder
from gitopsd.reconcile.state.inventory import InventoryClient
from gitopsd.reconcile.state.leases import FETCHED_AT, OBSERVED_AT, lease_name
from gitopsd.reconcile.state.operations import OperationRecorder, unfinished
from gitopsd.reconcile.state.store import Store
from gitopsd.reconcile.sync.applier import Applier
from gitopsd.reconcile.sync.operations import OperationRunner
from gitopsd.reconcile.sync.reconciler import Reconciler


def serve_requests(store: Store, name: str, sources: Sources, observer: Observer) -> bool:
    """False where someone else has the Lease."""
    lease = Lease(store.api, store.namespace, lease_name(name), new_identity("command"))
    if not lease.acquire():
        return False
    done = threading.Event()

    def renew() -> None:
        while not done.wait(RENEW_EVERY):
            lease.renew()

    threading.Thread(target=renew, name="lease", daemon=True).start()
    notes: dict[str, str] = {}
    try:
        fenced = Store(store.api.fenced(lease.check), store.namespace)
        notes = _serve(fenced, name, sources, observer)
    finally:
        done.set()
        lease.release(notes)
    return True


def _serve(store: Store, name: str, sources: Sources, observer: Observer) -> dict[str, str]:
    """Returns how fresh the stored state is, for the Lease to carry."""
    sync = store.sync(name)
    if sync is None:
        return {}
    feed = GitSource(sync.spec.source, sources, cache(store.secret))
    ledger, book = InventoryClient(store, sync), DriftRecorder(store, sync)

    def runner() -> Reconciler:
        api = Address.of(sync, store.secret).open(store.api).fenced(store.api.fence)
        target = Target(api, Listing(api))
        inspector = Inspector(sync, target, store, feed, sources, store.digest_key, observer)
        writer = Applier(inspector.planner.comparison, target.reader, observer)
        return Reconciler(inspector, writer, ledger, book)

    session = OperationRunner(
        sync, store, feed, OperationRecorder(store, sync, store.api.whoami), runner, observer
    )
    requests = store.api.select(Query(OPERATION, unfinished, store.namespace))
    session.serve(request for request in requests if request.spec.sync == name)
    ledger.save(hints_too=True)
    notes = {FETCHED_AT: feed.answer.at.isoformat()} if feed.answer and feed.answer.at else {}
    return notes | ({OBSERVED_AT: clock.now().isoformat()} if session.has_compared else {})
