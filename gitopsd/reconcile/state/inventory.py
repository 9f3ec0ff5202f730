"""A Sync's inventory in memory, and when it is written."""

import time
from collections.abc import Iterable, Mapping

from gitopsd.model.objects import ObjectId
from gitopsd.model.resources import INVENTORY, Sync
from gitopsd.planning import inventory
from gitopsd.planning.inventory import Entry
from gitopsd.planning.steps import Apply, Replace, Step
from gitopsd.reconcile.state.store import Store

_HINT_DELAY = 60.0
"""Seconds to delay saving when only live digests changed. Losing one costs a dry run; saving
each would cost a write for every update by an autoscaler."""


class InventoryClient:
    """Reads, updates and saves the list of what one Sync owns."""

    def __init__(self, store: Store, sync: Sync) -> None:
        self._store = store
        self._sync = sync
        self._entries: dict[ObjectId, Entry] | None = None
        self._version = ""
        self.due: float | None = None
        """When what has been learnt must be written, by the monotonic clock."""

    @property
    def entries(self) -> dict[ObjectId, Entry]:
        if self._entries is None:
            self._entries, self._version = self._store.inventory(self._sync)
        return self._entries

    def update(self, updates: Mapping[ObjectId, Entry | None]) -> None:
        entries, now = self.entries, time.monotonic()
        for id, entry in updates.items():
            old = entries.get(id)
            if entry == old:
                continue
            if entry is None:
                del entries[id]
            else:
                entries[id] = entry
            is_hint = (
                entry and old and old.live and entry.live and old._replace(live=entry.live) == entry
            )
            due = now + _HINT_DELAY if is_hint else now
            self.due = due if self.due is None else min(self.due, due)

    def reserve(self, steps: Iterable[Step]) -> None:
        """Records objects before they are created, so that a crash orphans nothing."""
        self.update(
            {
                step.id: step.entry._replace(wanted="", live="")
                for step in steps
                if isinstance(step, Replace)
                or (isinstance(step, Apply) and step.id not in self.entries)
            }
        )
        self.save()

    def save(self, *, hints_too: bool = False) -> None:
        if self.due is None or not (hints_too or self.due <= time.monotonic()):
            return
        spec = inventory.encode(self.entries, self._sync.metadata.uid)
        body = self._store.record(INVENTORY, self._sync, spec, self._sync.name, self._version)
        # If this fails, the cluster's copy is the truth: digests recover whatever it lacks.
        entries, self._entries, self.due = self._entries, None, None
        stored = self._store.put(body)
        self._entries, self._version = entries, stored["metadata"]["resourceVersion"]
