"""Commits, expanded for one cluster: the one to apply, and those that drift is judged against."""

import threading
from collections.abc import Callable
from typing import NamedTuple

from gitopsd.cluster.api import Api
from gitopsd.intent.loader import Loader
from gitopsd.model.objects import Kind, ObjectId
from gitopsd.model.snapshot import Snapshot
from gitopsd.planning.inventory import Entry, Revision
from gitopsd.planning.wanted import DesiredState, Seal, Wanted, resolve
from gitopsd.providers import pipeline

_OLD_GOALS_KEPT = 2


class Baseline(NamedTuple):
    wanted: Wanted
    commit: str


class DesiredStates:
    def __init__(
        self, api: Api, loader: Loader, seal: Seal, snapshot_at: Callable[[str], Snapshot | None]
    ) -> None:
        self.applied: Revision | None = None
        """The commit last applied, which usually wants all that the inventory holds."""
        self._api = api
        self._loader = loader
        self._seal = seal
        self._snapshot_at = snapshot_at
        self._lock = threading.Lock()
        self._current: DesiredState | None = None
        self._served: object = None
        self._old: dict[Revision, DesiredState] = {}

    def of(self, snapshot: Snapshot, folder: str) -> DesiredState:
        revision = Revision(snapshot.commit.id if snapshot.commit else "", folder)
        served, current = self._api.discovery.served, self._current
        if not (current and revision.commit and current.revision == revision) or (
            served is not self._served
        ):
            current = self._current = self._build(snapshot, revision)
            self._served, self._old = served, {}
        return current

    def baseline(self, id: ObjectId, entry: Entry) -> Baseline | None:
        """None where the entry's commit is gone, or now expands differently."""
        with self._lock:
            current = self._current.revision if self._current else None
            for revision in filter(None, (current, self.applied, entry.revision)):
                goal = self._current if revision == current else self._load(revision)
                wanted = goal.wanted.get(id) if goal else None
                if wanted and wanted.digest == entry.wanted:
                    return Baseline(wanted, revision.commit)
        return None

    def _load(self, revision: Revision) -> DesiredState | None:
        goal = self._old.pop(revision, None)
        if goal is None:
            snapshot = self._snapshot_at(revision.commit)
            if snapshot is None:
                return None
            goal = self._build(snapshot, revision)
        self._old = dict([*self._old.items(), (revision, goal)][-_OLD_GOALS_KEPT:])
        return goal

    def _build(self, snapshot: Snapshot, revision: Revision) -> DesiredState:
        earlier = self._current
        intent = self._loader.load(snapshot, revision.folder)
        expanded = pipeline.expand(intent, earlier.expanded if earlier else None)
        return resolve(expanded, revision, self._is_namespaced, self._seal, earlier)

    def _is_namespaced(self, kind: Kind) -> bool | None:
        resource = self._api.discovery.find(kind)
        return resource.namespaced if resource else None
