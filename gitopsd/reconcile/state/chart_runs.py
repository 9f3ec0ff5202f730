"""The runs of a Sync's releases, in one Secret beside the Sync."""

import base64
import gzip
import json
import threading
import zlib

from gitopsd.cluster.errors import ApiError
from gitopsd.model.findings import failure
from gitopsd.model.helm.runs import ChartRun
from gitopsd.model.objects import HELM_CHART, SECRET, ObjectId, digest
from gitopsd.model.resources import Sync
from gitopsd.reconcile.state.charts import ChartCopies
from gitopsd.reconcile.state.store import Store

_TYPE = "gitopsd.io/chart-runs"
_KEY = "runs.json.gz"


class ChartRuns:
    """Read once, since only the holder of the Lease writes. Thread-safe."""

    def __init__(
        self, store: Store, sync: Sync | None, copies: ChartCopies | None, *, required: bool
    ) -> None:
        """Unless they are `required`, runs that may not be read count as none."""
        self.copies = copies
        self._store = store
        self._sync = sync
        self._required = required
        self._name = f"gitopsd-chart-runs-{digest(sync and sync.metadata.uid)}"
        self._runs: dict[ObjectId, ChartRun] | None = None
        self._lock = threading.RLock()

    @property
    def are_known(self) -> bool:
        return bool(self._runs)

    @property
    def all(self) -> dict[ObjectId, ChartRun]:
        with self._lock:
            if self._runs is None:
                self._runs = self._read() if self._sync else {}
            return self._runs

    def save(self, changed: dict[ObjectId, ChartRun | None]) -> None:
        """None forgets a release."""
        with self._lock:
            runs = {id: run for id, run in {**self.all, **changed}.items() if run}
            if runs == self._runs:
                return
            assert self._sync is not None
            rows = [[id.namespace, id.name, run.to_stored()] for id, run in runs.items()]
            packed = base64.b64encode(gzip.compress(json.dumps(rows).encode(), mtime=0)).decode()
            metadata = self._store.metadata_for(self._sync, self._name)
            body = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": _TYPE}
            self._runs = None  # If this fails, the cluster's copy is the truth.
            self._store.api.apply(body | {"data": {_KEY: packed}})
            self._runs = runs

    def _read(self) -> dict[ObjectId, ChartRun]:
        try:
            data = self._store.secret(self._name)
            rows = json.loads(gzip.decompress(data[_KEY])) if data else ()
            return {ObjectId(*HELM_CHART, *id): ChartRun.model_validate(run) for *id, run in rows}
        except ApiError as error:
            if self._required or not error.forbidden:
                raise
            return {}
        except (ValueError, LookupError, TypeError, OSError, EOFError, zlib.error):
            message = f"{self._store.id(SECRET, self._name)} cannot be read"
            hint = "Delete it. A chart's hooks then run with its next change."
            raise failure("helm/runs-damaged", message, hint) from None
