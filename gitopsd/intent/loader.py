"""A folder of a snapshot, with the layers that it includes, as one cluster's intent."""

import threading
from collections import OrderedDict, deque
from weakref import WeakValueDictionary

from gitopsd.intent.files import ParsedFile
from gitopsd.intent.reading import Reading, cluster_folders, unreached
from gitopsd.intent.sops.keyring import Keyring
from gitopsd.intent.store import Cache, Helm, Store
from gitopsd.intent.tree import Tree
from gitopsd.model.documents import Intent
from gitopsd.model.snapshot import Snapshot
from gitopsd.parsing.refusal import Refusal

_FOLDERS_KEPT = 256
_LOADS_KEPT = 3


class Loader:
    """Thread-safe. Keeps the files of the last few loads of each folder parsed."""

    def __init__(self) -> None:
        self._cache: Cache = WeakValueDictionary()
        self._recent: OrderedDict[str, deque[list[ParsedFile]]] = OrderedDict()
        self._keyring = Keyring()
        self._lock = threading.Lock()

    def load(
        self,
        snapshot: Snapshot,
        folder: str,
        keyring: Keyring | None = None,
        helm: Helm | None = None,
    ) -> Intent:
        """Bad input becomes findings. Raises Failure for a damaged repository, cache or key.

        Without a `keyring`, SOPS's own variables give the keys.
        """
        store = Store(Tree(snapshot), self._cache, helm)
        reading = Reading(store)
        intent = reading.intent(folder)
        self._keep(folder, store.used)
        return (keyring or self._keyring).open(intent, reading.encrypted)

    def clusters(self, snapshot: Snapshot, folder: str) -> list[str]:
        """The cluster folders at or under a folder, without the bases that others include."""
        store = Store(Tree(snapshot), self._cache)
        try:
            found = cluster_folders(store, folder)
        except Refusal:
            found = []  # Loading the folder reports it.
        self._keep(f"{folder}/**", store.used)
        return found or [folder]

    def unreached(self, snapshot: Snapshot, folder: str) -> dict[str, str]:
        """The manifests under a folder that belong to none of its clusters, with content keys."""
        clusters = self.clusters(snapshot, folder)
        if clusters == [folder]:
            return {}
        try:
            files = unreached(Store(Tree(snapshot), self._cache), folder, clusters)
        except Refusal:
            return {}
        return {file.path: file.entry.key for file in files}

    def _keep(self, folder: str, files: list[ParsedFile]) -> None:
        with self._lock:
            loads = self._recent.setdefault(folder, deque(maxlen=_LOADS_KEPT))
            if files in loads:
                loads.remove(files)
            loads.append(files)
            self._recent.move_to_end(folder)
            if len(self._recent) > _FOLDERS_KEPT:
                self._recent.popitem(last=False)
