"""Which ConfigMaps, Secrets and ServiceAccounts the pods of a namespace still need."""

import threading

from gitopsd.cluster.api import Api
from gitopsd.model.fields.paths import dig
from gitopsd.model.live import Query
from gitopsd.model.objects import POD, Kind, ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.kubernetes.workloads import needed_by

_REPLICA_SET = Kind("apps", "ReplicaSet")

Needs = dict[tuple[Kind, str], ObjectId]


class PodNeeds:
    """Lists a namespace once in a comparison, and only when something is to be deleted there."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._lock = threading.Lock()
        self._known: dict[str, Needs] = {}

    def user(self, id: ObjectId) -> ObjectId | None:
        """A pod that names the object, or a ReplicaSet that may yet start one."""
        with self._lock:
            if id.namespace not in self._known:
                queries = (Query(kind, _needs, id.namespace) for kind in (POD, _REPLICA_SET))
                found = (needs for query in queries for needs in self._api.select(query))
                self._known[id.namespace] = {k: v for needs in found for k, v in needs.items()}
            return self._known[id.namespace].get((id.type, id.name))

    def forget(self) -> None:
        self._known = {}


def _needs(body: Json) -> Needs | None:
    id, spec = ObjectId.of(body), body["spec"]
    ended = dig(body, "status", "phase") in ("Succeeded", "Failed") or spec.get("replicas") == 0
    if ended or "deletionTimestamp" in body["metadata"]:
        return None
    return dict.fromkeys(needed_by(dig(spec, "template", "spec", default=spec)), id)
