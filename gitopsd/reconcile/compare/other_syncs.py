"""What the other Syncs of a cluster want, so that none takes or deletes another's object."""

import threading
from collections.abc import Callable, Collection
from typing import NamedTuple

from gitopsd.cluster.errors import ApiError
from gitopsd.model.findings import errors
from gitopsd.model.objects import ObjectId
from gitopsd.model.ownership import Owner
from gitopsd.model.resources import Sync
from gitopsd.planning.inventory import Entry, Revision
from gitopsd.planning.wanted import DesiredState
from gitopsd.reconcile.inputs.git import folder_of
from gitopsd.reconcile.state.store import Store

OWNED_ELSEWHERE = "sync/owned-elsewhere"
NOT_ADOPTED = "sync/not-adopted"


class Claim(NamedTuple):
    """What another Sync wants, and may not have taken yet."""

    sync: str
    ids: Collection[ObjectId]
    broken: bool = False
    """Its folder has errors, or cannot be read, so it may want more than that."""


class OtherSyncs:
    """Asks nothing until an object is contested, about to be deleted, or new to the GPUs."""

    def __init__(
        self, sync: Sync | None, store: Store, desired_at: Callable[[Revision], DesiredState | None]
    ) -> None:
        self._sync = sync
        self._store = store
        self._desired_at = desired_at
        self._lock = threading.Lock()
        self._claims: list[Claim] | None = None
        self._entries: dict[ObjectId, Entry] | None = None

    def still_wants(self, owner: Owner, id: ObjectId) -> bool:
        return self._store.still_wants(owner, id)

    def claims(self, commit: str) -> list[Claim]:
        """Where objects may move with this commit, whichever of two Syncs runs first."""
        with self._lock:
            if self._claims is None:
                self._claims = [self._claim_of(other, commit) for other in self._others()]
            return self._claims

    def entry(self, id: ObjectId) -> Entry | None:
        """How another Sync has last applied the object."""
        with self._lock:
            if self._entries is None:
                inventories = (self._store.inventory(other)[0] for other in self._others())
                self._entries = {id: it for one in inventories for id, it in one.items()}
            return self._entries.get(id)

    def forget(self) -> None:
        self._claims = self._entries = None

    def _others(self) -> list[Sync]:
        own = self._sync
        try:
            syncs = self._store.syncs() if own else []
        except ApiError as refusal:
            if not refusal.forbidden:  # Only a plan runs without this right.
                raise
            syncs = []
        return [one for one in syncs if own and one.name != own.name and _same_cluster(own, one)]

    def _claim_of(self, other: Sync, commit: str) -> Claim:
        assert self._sync is not None
        status, theirs, ours = other.status, other.spec.source, self._sync.spec.source
        refusals = (f for f in status.findings if f.code in (OWNED_ELSEWHERE, NOT_ADOPTED))
        ids = {finding.object.id for finding in refusals if finding.object}
        if (theirs.url, theirs.ref) != (ours.url, ours.ref):
            return Claim(other.name, ids)
        if (desired := self._desired_at(Revision(commit, folder_of(theirs)))) is None:
            return Claim(other.name, ids, broken=bool(commit))
        broken = errors([*desired.expanded.findings, *desired.findings])
        return Claim(other.name, ids | desired.wanted.keys(), bool(broken))


def _same_cluster(one: Sync, other: Sync) -> bool:
    return one.spec.kubeconfig_secret_ref == other.spec.kubeconfig_secret_ref
