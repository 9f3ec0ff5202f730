"""A Sync's Operations: claiming what was asked for, and recording what was done."""

import logging
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from gitopsd.cluster.errors import ApiError
from gitopsd.model import clock
from gitopsd.model.live import Query
from gitopsd.model.record import Json
from gitopsd.model.resources import (
    OPERATION,
    Metadata,
    Operation,
    OperationAction,
    OperationSpec,
    OperationStatus,
    Sync,
)
from gitopsd.reconcile.state.store import RECORD_LABEL, Store, as_operation, readable

EXPIRY = timedelta(minutes=10)

log = logging.getLogger("gitopsd")


def unfinished(body: Json) -> Operation | None:
    """For a Query. A record of an automatic run is never a request, whatever its status."""
    outcome = (body.get("status") or {}).get("outcome", "pending")
    if outcome not in ("pending", "running") or body["spec"].get("automatic"):
        return None
    return readable(as_operation, body)


def in_order(operations: Iterable[Operation]) -> list[Operation]:
    """Timestamps count in seconds; an unclaimed request still has its first resourceVersion."""
    return sorted(
        operations,
        key=lambda op: (str(op.metadata.creation_timestamp), int(op.metadata.resource_version)),
    )


def _created(body: Json) -> tuple[datetime, int, str]:
    metadata = body["metadata"]
    created = datetime.fromisoformat(metadata["creationTimestamp"])
    return created, int(metadata["resourceVersion"]), metadata["name"]


class OperationRecorder:
    """Writes one Sync's Operations, and removes the old ones."""

    def __init__(self, store: Store, sync: Sync, whoami: Callable[[], str]) -> None:
        self._store = store
        self._sync = sync
        self._whoami = whoami
        self._kept: dict[str, datetime] | None = None
        self._unsaved: list[tuple[Metadata | Json, OperationStatus]] = []
        """Each outcome with its Operation, or with the body of one that is yet to be created."""

    def claim(self, operation: Operation) -> bool:
        """False where it must not run. A request runs once: one that was begun is only closed."""
        now, metadata = self._store.api.now(), operation.metadata
        status = OperationStatus(outcome="running", started=clock.now())
        if operation.status.outcome == "running":
            message = "It was interrupted, and may have been done in part. Ask again."
            status = _closed(operation.status, "failed", message)
        elif operation.spec.sync_uid != self._sync.metadata.uid:
            status = _closed(status, "failed", "It was meant for an earlier Sync of this name.")
        elif now - (metadata.creation_timestamp or now) > EXPIRY:
            status = _closed(status, "expired", "Nobody took it up within 10 minutes.")
        try:
            stored = self._store.set_status(OPERATION, metadata, status, guard=True)
        except ApiError as error:
            current = self._store.api.get(self._store.id(OPERATION, metadata.name))
            if error.status != 409 and current:
                raise
            # Our own first attempt may have gone through, with its answer lost.
            if current is None or as_operation(current).status != status:
                return False
            stored = current
        if RECORD_LABEL not in stored["metadata"].get("labels", {}):  # kubectl made it
            self._store.api.merge(stored, {"metadata": {"labels": {RECORD_LABEL: self._sync.name}}})
        return status.outcome == "running"

    def finish(self, operation: Operation, status: OperationStatus) -> None:
        self._save(operation.metadata, status)

    def record(self, action: OperationAction, reason: str, status: OperationStatus) -> None:
        sync = self._sync
        spec = OperationSpec(
            action=action,
            reason=reason[:1000],
            sync=sync.name,
            sync_uid=sync.metadata.uid,
            by=self._whoami(),
            automatic=True,
        )
        self._save(self._store.record(OPERATION, sync, spec), status)

    def _save(self, operation: Metadata | Json, status: OperationStatus) -> None:
        self._unsaved.append((operation, status.model_copy(update={"finished": clock.now()})))
        self.flush()

    def flush(self) -> None:
        """An outcome that could not be written is kept, so that it is not taken for a crash."""
        while self._unsaved:
            operation, status = self._unsaved[0]
            try:
                if not isinstance(operation, Metadata):
                    operation = as_operation(self._store.create(operation)).metadata
                self._store.set_status(OPERATION, operation, status)
                self._records[operation.name] = status.finished or clock.now()
            except ApiError as error:
                if error.transient or error.status == 401:
                    raise
                log.warning("cannot record an outcome: %s", error, extra={"sync": self._sync.name})
            del self._unsaved[0]

    def trim(self, now: datetime) -> None:
        retention, records = self._sync.spec.retention, self._records
        oldest = now - clock.parse_duration(retention.max_age)
        for name, time in list(records.items()):
            if time >= oldest and len(records) <= retention.max_count:
                break
            self._store.discard(OPERATION, name)
            del records[name]

    @property
    def _records(self) -> dict[str, datetime]:
        """Oldest first."""
        if self._kept is None:
            labels = f"{RECORD_LABEL}={self._sync.name}"
            query = Query(OPERATION, _created, self._store.namespace, labels, metadata_only=True)
            self._kept = {name: time for time, _, name in sorted(self._store.api.select(query))}
        return self._kept


def _closed(status: OperationStatus, outcome: str, message: str) -> OperationStatus:
    return status.model_copy(
        update={"outcome": outcome, "message": message, "finished": clock.now()}
    )
