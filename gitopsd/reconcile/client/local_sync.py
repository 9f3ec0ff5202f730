"""A command doing the controller's work, while no controller holds the Sync's Lease."""

import threading
from functools import cache

from gitopsd.cluster.lease import RENEW_EVERY, Lease, new_identity
from gitopsd.cluster.listing import Listing
from gitopsd.model import clock
from gitopsd.model.live import Query
from gitopsd.model.resources import OPERATION
from gitopsd.model.views import Observer
from gitopsd.reconcile.inputs.cluster import Address, Target
from gitopsd.reconcile.inputs.git import GitSource, Sources
from gitopsd.reconcile.state.leases import freshness, lease_name
from gitopsd.reconcile.state.operations import OperationRecorder, unfinished
from gitopsd.reconcile.state.store import Store
from gitopsd.reconcile.sync.operations import OperationRunner
from gitopsd.reconcile.sync.reconciler import Reconciler, build_reconciler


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
    source = GitSource(sync.spec.source, sources, cache(store.secret))
    built: list[Reconciler] = []

    def reconciler() -> Reconciler:
        """A new one for each request, since it lists the cluster only once."""
        _save(built)
        api = Address.of(sync, store.secret).open(store.api).fenced(store.api.fence)
        built[:] = [build_reconciler(sync, Target(api, Listing(api)), store, source, observer)]
        return built[0]

    operations = OperationRecorder(store, sync, store.api.whoami)
    runner = OperationRunner(sync, store, source, operations, reconciler, observer)
    requests = store.api.select(Query(OPERATION, unfinished, store.namespace))
    runner.serve(request for request in requests if request.spec.sync == name)
    runner.rollout.advance()
    _save(built)
    fetched = source.fetched.at if source.fetched else None
    return freshness(fetched, clock.now() if runner.has_compared else None)


def _save(reconcilers: list[Reconciler]) -> None:
    for reconciler in reconcilers:
        reconciler.inventory.save(hints_too=True)
