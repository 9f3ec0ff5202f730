"""Which Syncs a replica should hold: its even share, and whatever nobody else takes."""

import math
import random
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from gitopsd.cluster.lease import DURATION, LeaseState
from gitopsd.reconcile.state.leases import lease_name

REPLICA = "replica-"
_GRACE = timedelta(seconds=3)
"""How long a free Sync is left to a replica that is under its share."""
_PATIENCE = timedelta(seconds=2 * DURATION)
_FORGOTTEN = timedelta(minutes=5)


class Moves(NamedTuple):
    """What a replica does next, by the names of Syncs."""

    acquire: Sequence[str]
    release: Sequence[str]
    expired: Sequence[str]
    """Leases of replicas and Syncs that are long gone."""
    wait: float


class Sharder:
    """Decides which Leases one replica takes and gives up."""

    def __init__(self, identity: str) -> None:
        self._identity = identity
        self._free_since: dict[str, datetime] = {}
        self._keep_until: datetime | None = None

    def moves(
        self,
        syncs: Collection[str],
        serving: Sequence[str],
        busy: Collection[str],
        leases: Iterable[LeaseState],
        now: datetime,
    ) -> Moves:
        """`busy` adds to `serving` those that are still being handed over."""
        by_name = {lease.name: lease for lease in leases}
        others = {
            name: lease.expires
            for name, lease in by_name.items()
            if lease.expires and lease.holder_at(now) not in (None, self._identity)
        }
        share = math.ceil(len(syncs) / (1 + sum(name.startswith(REPLICA) for name in others)))
        free = [name for name in syncs if lease_name(name) not in others and name not in busy]
        random.shuffle(free)  # Replicas that start together then seldom want the same one.
        self._free_since = {name: self._free_since.get(name, now) for name in free}
        room = max(0, share - len(serving))
        orphans = [name for name in free[room:] if now - self._free_since[name] >= _GRACE]
        if orphans:  # Who left them would do so again at once.
            self._keep_until = now + _PATIENCE
        surplus = () if self._keep_until and now < self._keep_until else serving[share:]
        known = set(map(lease_name, syncs))
        expired = [
            name
            for name, lease in by_name.items()
            if name not in known and lease.expires and now - lease.expires > _FORGOTTEN
        ]
        waits = [(expires - now).total_seconds() + 0.05 for expires in others.values()]
        wait = 1.0 if free else min(waits, default=DURATION)
        return Moves(free[:room] + orphans, surplus, expired, wait)
