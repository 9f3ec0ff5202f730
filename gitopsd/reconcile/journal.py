"""A Sync's Operations: claiming what was asked for, and recording what was done."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from gitopsd.cluster.errors import ApiError
from gitopsd.model import clock
from gitopsd.model.live import Query
from gitopsd.model.record import Json
from gitopsd.model.resources import (
    OPERATION,
    Operation,
    OperationAction,
    OperationSpec,
    OperationStatus,
    Sync,
)
from gitopsd.reconcile.store import RECORD_LABEL, Store, as_operation

EXPIRY = timedelta(minutes=10)


def unfinished(body: Json) -> Operation | None:
    """For a Query. A record of an automatic run is never a request, whatever its status."""
    outcome = (body.get("status") or {}).get("outcome", "pending")
    open_request = outcome in ("pending", "running") and not body["spec"].get("automatic")
    return as_operation(body) if open_request else None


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


class Journal:
    def __init__(self, store: Store, sync: Sync, whoami: Callable[[], str]) -> None:
        self._store = store
        self._sync = sync
        self._whoami = whoami
        self._kept: dict[str, datetime] | None = None
        self._unsaved: list[tuple[Operation, OperationStatus]] = []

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
        self._unsaved.append((operation, status.model_copy(update={"finished": clock.now()})))
        self.flush()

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
        created = self._store.create(self._store.record(OPERATION, sync, spec))
        self.finish(as_operation(created), status)

    def flush(self) -> None:
        """An outcome that could not be written is kept, so that it is not taken for a crash."""
        while self._unsaved:
            operation, status = self._unsaved[0]
            try:
                self._store.set_status(OPERATION, operation.metadata, status)
            except ApiError as error:
                if error.transient:
                    raise
            del self._unsaved[0]
            self._records[operation.metadata.name] = status.finished or clock.now()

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
