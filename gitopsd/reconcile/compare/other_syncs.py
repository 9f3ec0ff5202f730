"""What the other Syncs of a cluster want, so that none takes or deletes another's object."""

import threading
from collections.abc import Callable, Collection, Iterator

from gitopsd.cluster.errors import ApiError
from gitopsd.model.objects import ObjectId
from gitopsd.model.ownership import Owner
from gitopsd.model.resources import Sync
from gitopsd.planning.inventory import Revision
from gitopsd.reconcile.inputs.git import folder_of
from gitopsd.reconcile.state.store import Store

OWNED_ELSEWHERE = "sync/owned-elsewhere"
NOT_ADOPTED = "sync/not-adopted"


class OtherSyncs:
    """Asks nothing until an object is contested, or about to be deleted."""

    def __init__(
        self, sync: Sync | None, store: Store, wanted_at: Callable[[Revision], Collection[ObjectId]]
    ) -> None:
        self._sync = sync
        self._store = store
        self._wanted_at = wanted_at
        self._lock = threading.Lock()
        self._claims: dict[ObjectId, str] | None = None

    def still_wants(self, owner: Owner, id: ObjectId) -> bool:
        return self._store.still_wants(owner, id)

    def claimant(self, id: ObjectId, commit: str) -> str | None:
        """The Sync to which an object moves with this commit, whichever of the two runs first."""
        with self._lock:
            if self._claims is None:
                self._claims = dict(self._all_claims(commit))
            return self._claims.get(id)

    def forget(self) -> None:
        self._claims = None

    def _all_claims(self, commit: str) -> Iterator[tuple[ObjectId, str]]:
        own = self._sync
        try:
            syncs = self._store.syncs() if own else []
        except ApiError as refusal:
            if not refusal.forbidden:  # Only a plan runs without this right.
                raise
            syncs = []
        for other in syncs:
            if own and other.name != own.name and _same_cluster(own, other):
                yield from ((id, other.name) for id in self._claims_of(other, own, commit))

    def _claims_of(self, other: Sync, own: Sync, commit: str) -> Iterator[ObjectId]:
        for finding in other.status.findings:
            if finding.object and finding.code in (OWNED_ELSEWHERE, NOT_ADOPTED):
                yield finding.object.id
        theirs, ours = other.spec.source, own.spec.source
        if (theirs.url, theirs.ref) == (ours.url, ours.ref) and other.status.revision != commit:
            yield from self._wanted_at(Revision(commit, folder_of(theirs)))


def _same_cluster(one: Sync, other: Sync) -> bool:
    return one.spec.kubeconfig_secret_ref == other.spec.kubeconfig_secret_ref
