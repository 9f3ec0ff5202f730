"""Whoever holds a Sync's Lease is its only writer."""

import secrets
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from gitopsd.cluster.api import Api
from gitopsd.cluster.errors import ApiError
from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import Failure, Finding
from gitopsd.model.live import Query
from gitopsd.model.objects import ObjectId, annotations_of
from gitopsd.model.record import Json
from gitopsd.model.resources import LEASE

DURATION = 15
WRITE_LIMIT = 10
"""A Lease fences nothing by itself, so its holder stops this long after the last renewal."""
RENEW_EVERY = 3
_LABEL = "gitopsd.io/lease"


class LeaseLost(Failure):
    def __init__(self) -> None:
        message = "stopped in the middle, since the Sync's Lease is lost or is being handed over"
        hint = "Whoever holds it next carries on; see `gitopsd status`."
        super().__init__(Finding(code="sync/lease-lost", message=message, hint=hint))


class LeaseState(NamedTuple):
    name: str
    holder: str
    expires: datetime | None
    notes: Mapping[str, str]

    def holder_at(self, now: datetime) -> str | None:
        return self.holder if self.holder and self.expires and now < self.expires else None


def lease_state(body: Json) -> LeaseState:
    renewed = dig(body, "spec", "renewTime")
    lasts = timedelta(seconds=dig(body, "spec", "leaseDurationSeconds", default=DURATION))
    return LeaseState(
        body["metadata"]["name"],
        dig(body, "spec", "holderIdentity", default=""),
        datetime.fromisoformat(renewed) + lasts if renewed else None,
        annotations_of(body),
    )


def leases_in(namespace: str) -> Query[LeaseState]:
    return Query(LEASE, lease_state, namespace, _LABEL)


def new_identity(role: str) -> str:
    return f"{role}/{socket.gethostname()}-{secrets.token_hex(3)}"


class Lease:
    def __init__(self, api: Api, namespace: str, name: str, identity: str) -> None:
        self.id = ObjectId(*LEASE, namespace, name)
        self._api = replace(api, deadline=RENEW_EVERY)
        self._identity = identity
        self._lock = threading.Lock()
        self._body: Json | None = None
        self._renewed = -float("inf")

    @property
    def held(self) -> bool:
        return self._body is not None

    def check(self) -> None:
        if not self.held or time.monotonic() - self._renewed > WRITE_LIMIT:
            raise LeaseLost

    def acquire(self) -> bool:
        with self._lock:
            current = self._api.get(self.id)
            holder = lease_state(current).holder_at(self._api.now()) if current else None
            if holder not in (None, self._identity):
                return False
            try:
                self._store(current, self._identity, {})
            except ApiError as error:
                if error.status != 409:
                    raise
            return self.held

    def renew(self, notes: Mapping[str, str] | None = None) -> None:
        """After a failure it is still held, until the server names another holder."""
        with self._lock, suppress(Failure):
            self._rewrite(self._identity, notes or {})

    def release(self, notes: Mapping[str, str] | None = None) -> None:
        self._renewed = -float("inf")
        with self._lock:
            with suppress(Failure):
                self._rewrite("", notes or {})
            self._body = None

    def delete(self) -> None:
        with self._lock, suppress(Failure):
            self._body = None
            self._api.delete(self.id)

    def _rewrite(self, holder: str, notes: Mapping[str, str]) -> None:
        if self._body is None:
            return
        try:
            self._store(self._body, holder, notes)
        except ApiError as error:
            if error.status != 409 and not error.absent:
                raise
            # The answer to our last renewal may have been lost on the way.
            current = self._api.get(self.id)
            if current and lease_state(current).holder == self._identity:
                self._store(current, holder, notes)
            else:
                self._body = None

    def _store(self, current: Json | None, holder: str, notes: Mapping[str, str]) -> None:
        began = time.monotonic()
        metadata = current["metadata"] if current else {}
        body = {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": LEASE.kind,
            "metadata": {
                "name": self.id.name,
                "namespace": self.id.namespace,
                # With the UID, an update cannot bring back a Lease that was deleted.
                **{key: metadata[key] for key in ("resourceVersion", "uid") if key in metadata},
                "labels": {_LABEL: "true"},
                "annotations": {**metadata.get("annotations", {}), **notes},
            },
            "spec": {
                "holderIdentity": holder,
                "leaseDurationSeconds": DURATION,
                "renewTime": self._api.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            },
        }
        self._body = self._api.update(body) if current else self._api.create(body)
        if holder:
            self._renewed = began
