"""Commits, expanded for one cluster: the one to apply, and those that drift is judged against."""

import threading
from typing import NamedTuple

from gitopsd.cluster.api import Api
from gitopsd.intent.sops.keyring import Keyring
from gitopsd.model.objects import Kind, ObjectId
from gitopsd.model.resources import Sync
from gitopsd.model.snapshot import Snapshot
from gitopsd.planning.inventory import Entry, Revision
from gitopsd.planning.wanted import DesiredState, Seal, Wanted, resolve
from gitopsd.providers import pipeline
from gitopsd.reconcile.charts import Charts
from gitopsd.reconcile.inputs.git import GitSource

_OLD_STATES_KEPT = 2


class Baseline(NamedTuple):
    """An object as it was last applied, which drift is judged against."""

    wanted: Wanted
    commit: str


class DesiredStates:
    """Renders commits for one Sync, and keeps the current one and a few older ones."""

    def __init__(
        self, api: Api, source: GitSource, seal: Seal, keyring: Keyring, charts: Charts
    ) -> None:
        self._charts = charts
        self._keyring = keyring
        self._applied: Revision | None = None
        self._api = api
        self._source = source
        self._seal = seal
        self._lock = threading.Lock()
        self._current: DesiredState | None = None
        self._served: object = None
        self._old: dict[Revision, DesiredState] = {}

    def follow(self, sync: Sync) -> None:
        """Notes the commit last applied, which usually wants all that the inventory holds."""
        revision = sync.status.revision
        self._applied = Revision(revision, self._source.folder) if revision else None

    def of(self, snapshot: Snapshot, folder: str) -> DesiredState:
        revision = Revision(snapshot.commit.id if snapshot.commit else "", folder)
        served, current = self._api.discovery.served, self._current
        if not (current and revision.commit and current.revision == revision) or (
            served is not self._served or self._keyring.is_outdated() or current.lacks_charts
        ):
            current = self._current = self._build(snapshot, revision)
            self._served, self._old = served, {}
        return current

    def baseline(self, id: ObjectId, entry: Entry) -> Baseline | None:
        """None where the entry's commit is gone, or now expands differently."""
        with self._lock:
            current = self._current.revision if self._current else None
            for revision in filter(None, (current, self._applied, entry.revision)):
                desired = self._current if revision == current else self._load(revision)
                wanted = desired.wanted.get(id) if desired else None
                if wanted and wanted.digest == entry.wanted:
                    return Baseline(wanted, revision.commit)
        return None

    def at(self, revision: Revision) -> DesiredState | None:
        """What another folder or commit wants. Nothing of it is kept."""
        snapshot = self._source.at(revision.commit) if revision.commit else None
        return self._build(snapshot, revision) if snapshot else None

    def _load(self, revision: Revision) -> DesiredState | None:
        desired = self._old.pop(revision, None)
        if desired is None:
            snapshot = self._source.at(revision.commit)
            if snapshot is None:
                return None
            desired = self._build(snapshot, revision)
        self._old = dict([*self._old.items(), (revision, desired)][-_OLD_STATES_KEPT:])
        return desired

    def _build(self, snapshot: Snapshot, revision: Revision) -> DesiredState:
        earlier = self._current
        intent = self._charts.load(self._source.loader, snapshot, revision.folder, self._keyring)
        expanded = pipeline.expand(intent, earlier.expanded if earlier else None)
        return resolve(expanded, revision, self._is_namespaced, self._seal, earlier)

    def _is_namespaced(self, kind: Kind) -> bool | None:
        resource = self._api.discovery.find(kind)
        return resource.namespaced if resource else None
