"""Copies of a Sync's charts in the cluster, which outlive the controller's cache."""

import base64
import logging

from gitopsd.cluster.errors import ApiError
from gitopsd.model.live import Query
from gitopsd.model.objects import SECRET, digest
from gitopsd.model.record import Json
from gitopsd.model.resources import Sync
from gitopsd.reconcile.state.store import RECORD_LABEL, Store

_LARGEST = 1_000_000
"""A Secret holds 1 MiB. Helm has the same limit, as it stores the chart with each release."""
_SPARE = 20
_TYPE = "gitopsd.io/chart"

log = logging.getLogger("gitopsd")


class ChartCopies:
    """Secrets, since a chart may be private, and since the controller may write those."""

    def __init__(self, store: Store, sync: Sync) -> None:
        self._store = store
        self._sync = sync
        self._stored: set[str] = set()
        self._unsaved: dict[str, bytes] = {}

    def read(self, name: str) -> bytes | None:
        try:
            data = self._store.secret(self._name(name))
        except ApiError as error:
            if not error.forbidden:
                raise
            return None
        self._stored |= {name} if data else set()
        return data.get("chart.tgz") if data else None

    def note(self, name: str, archive: bytes) -> None:
        if name not in self._stored and len(archive) <= _LARGEST:
            self._unsaved[name] = archive

    def save(self) -> None:
        """Only a sync calls it. Without a copy a chart still works, for as long as a cache does."""
        unsaved, self._unsaved = self._unsaved, {}
        try:
            for name, archive in unsaved.items():
                self._store.create(self._body(name, archive))
                self._stored.add(name)
            if unsaved:
                self._trim()
        except ApiError as error:
            self._unsaved = {} if error.forbidden else unsaved
            log.warning("cannot keep a copy of a chart: %s", error, extra={"sync": self._sync.name})

    def _trim(self) -> None:
        """Keeps those that this process has used, and the latest of the others for rollbacks."""
        labels = f"{RECORD_LABEL}={self._sync.name}"
        query = Query(
            SECRET, _age, self._store.namespace, labels, fields=f"type={_TYPE}", metadata_only=True
        )
        used = set(map(self._name, self._stored))
        others = [name for _, name in sorted(self._store.api.select(query)) if name not in used]
        for name in others[:-_SPARE]:
            self._store.discard(SECRET, name)

    def _name(self, name: str) -> str:
        return f"gitopsd-chart-{digest([self._sync.metadata.uid, name])}"

    def _body(self, name: str, archive: bytes) -> Json:
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": self._store.metadata_for(self._sync, self._name(name)),
            "type": _TYPE,
            "immutable": True,
            "data": {"chart.tgz": base64.b64encode(archive).decode()},
        }


def _age(body: Json) -> tuple[str, str]:
    return body["metadata"]["creationTimestamp"], body["metadata"]["name"]
