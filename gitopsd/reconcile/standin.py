"""A command doing the controller's work, while no controller holds the Sync's Lease."""

import threading
from functools import cache

from gitopsd.cluster.lease import RENEW_EVERY, Lease, new_identity
from gitopsd.cluster.listing import Listing
from gitopsd.model import clock
from gitopsd.model.live import Query
from gitopsd.model.resources import OPERATION
from gitopsd.model.views import Observer
from gitopsd.reconcile.drift_book import DriftBook
from gitopsd.reconcile.feed import Feed, Sources
from gitopsd.reconcile.inspector import Inspector
from gitopsd.reconcile.journal import Journal, unfinished
from gitopsd.reconcile.ledger import Ledger
from gitopsd.reconcile.run import Runner
from gitopsd.reconcile.session import Session
from gitopsd.reconcile.sharing import FETCHED_AT, OBSERVED_AT, lease_name
from gitopsd.reconcile.store import Store
from gitopsd.reconcile.targets import Address, Target
from gitopsd.reconcile.writer import Writer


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
    feed = Feed(sync.spec.source, sources, cache(store.secret))
    ledger, book = Ledger(store, sync), DriftBook(store, sync)

    def runner() -> Runner:
        api = Address.of(sync, store.secret).open(store.api).fenced(store.api.fence)
        target = Target(api, Listing(api))
        inspector = Inspector(sync, target, store, feed, sources, store.digest_key, observer)
        writer = Writer(inspector.planner.comparison, target.reader, observer)
        return Runner(inspector, writer, ledger, book)

    session = Session(sync, store, feed, Journal(store, sync, store.api.whoami), runner, observer)
    requests = store.api.select(Query(OPERATION, unfinished, store.namespace))
    session.serve(request for request in requests if request.spec.sync == name)
    ledger.save(hints_too=True)
    notes = {FETCHED_AT: feed.answer.at.isoformat()} if feed.answer and feed.answer.at else {}
    return notes | ({OBSERVED_AT: clock.now().isoformat()} if session.has_compared else {})
