"""Asks for an Operation, and waits for it."""

import logging
import time

from gitopsd.cluster.errors import ApiError
from gitopsd.model.findings import failure
from gitopsd.model.resources import OPERATION, Operation, OperationSpec, Request, Sync
from gitopsd.planning.records import whole_operation
from gitopsd.reconcile.client.syncs import Syncs
from gitopsd.reconcile.state.store import as_operation

_UNSERVED = "No controller serves %s, and you may not do its work. The request waits for one."

log = logging.getLogger("gitopsd")


class Operations:
    """Requests of one user. They are carried out by a controller or, with none, by this process."""

    def __init__(self, syncs: Syncs) -> None:
        self._api = syncs.api
        self._store = syncs.store
        self._sources = syncs.sources
        self._observer = syncs.observer

    def submit(self, sync: Sync, request: Request) -> Operation:
        who = {"sync": sync.name, "sync_uid": sync.metadata.uid, "by": self._api.whoami()}
        spec = OperationSpec.model_validate(dict(request) | who)
        return as_operation(self._store.create(self._store.record(OPERATION, sync, spec)))

    def complete(self, operation: Operation, timeout: float = 600) -> Operation:
        """Does the work itself when nobody holds the Lease, and RBAC lets it.

        After the timeout, the Operation is returned unfinished.
        """
        from gitopsd.reconcile.client.local_sync import serve_requests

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
            body = self._api.get(id)
            if body is None or (served and not as_operation(body).finished):
                raise failure("sync/not-found", "the Sync or the request was deleted", "")
            operation = as_operation(body)
        return whole_operation(operation)
