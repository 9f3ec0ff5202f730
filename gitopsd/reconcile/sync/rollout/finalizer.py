"""Keeps a deleted Sync until its rollout has given the nodes back."""

from gitopsd.model.record import Json
from gitopsd.model.resources import SYNC, Metadata
from gitopsd.model.rollout.state import FINALIZER
from gitopsd.reconcile.state.store import Store


class Finalizer:
    """Asks the API server only when the wish changes."""

    def __init__(self, store: Store, sync: Metadata) -> None:
        self._store, self._sync = store, sync
        self._is_set: bool | None = None

    def add(self) -> None:
        self._set(True)

    def remove(self) -> None:
        self._set(False)

    def _set(self, wanted: bool) -> None:
        if wanted == self._is_set:
            return
        body = self._store.api.get(self._store.id(SYNC, self._sync.name))
        if body is None or body["metadata"]["uid"] != self._sync.uid:
            return
        metadata = body["metadata"]
        present = metadata.get("finalizers", ())
        if wanted != (FINALIZER in present) and not (wanted and "deletionTimestamp" in metadata):
            others = [name for name in present if name != FINALIZER]
            patch: Json = {"resourceVersion": metadata["resourceVersion"]}
            patch["finalizers"] = [*others, FINALIZER] if wanted else others
            self._store.api.merge(body, {"metadata": patch})
        self._is_set = wanted
