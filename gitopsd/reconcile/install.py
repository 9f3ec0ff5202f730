"""`gitopsd init`: what a cluster needs to hold Syncs, and one Sync."""

import base64
import time
from collections.abc import Mapping
from types import MappingProxyType

from gitopsd.cluster.api import Api
from gitopsd.model.fields.paths import dig, merge_patch
from gitopsd.model.findings import failure
from gitopsd.model.objects import API_VERSION, NAMESPACE, SECRET, ObjectId, ObjectRef
from gitopsd.model.record import Json
from gitopsd.model.resources import DRIFT, INVENTORY, OPERATION, SYNC
from gitopsd.model.schema.admission import requester_policy
from gitopsd.model.schema.crds import own_crds
from gitopsd.reconcile.state.store import as_sync

_MANAGER = "gitopsd-init"
_CRD_TIMEOUT = 30.0
_KEY_FIELDS = {"signers": ("source", "verify"), "sops": ("decryption",)}
"""By the end of a Secret's name: the field that names it."""


def init(
    api: Api,
    namespace: str,
    name: str,
    change: Json,
    secret: Mapping[str, bytes],
    keys: Mapping[str, Mapping[str, bytes]] = MappingProxyType({}),
) -> list[tuple[ObjectRef, str]]:
    """Returns each object with what became of it.

    `change` is a merge patch on the spec. `keys` holds the Secrets NAME-signers and NAME-sops.
    """
    where = {"name": name, "namespace": namespace}
    existing = api.get(ObjectId(*SYNC, namespace, name)) if api.discovery.find(SYNC) else None
    if secret:
        change = merge_patch(change, {"source": {"secretRef": {"name": f"{name}-git"}}})
    for suffix in keys:
        naming: Json = {"secretRef": {"name": f"{name}-{suffix}"}}
        for field in reversed(_KEY_FIELDS[suffix]):
            naming = {field: naming}
        change = merge_patch(change, naming)
    spec = merge_patch(existing["spec"] if existing else {}, change)
    if not dig(spec, "source", "url"):
        raise failure("sync/no-source", f"Sync {name} needs a repository", "Pass --repo URL.")
    sync = {"apiVersion": API_VERSION, "kind": "Sync", "metadata": where, "spec": spec}
    as_sync(sync)
    space = {"apiVersion": "v1", "kind": NAMESPACE.kind, "metadata": {"name": namespace}}
    done = [_create_missing(api, body) for body in (space, *own_crds(), *requester_policy())]
    _await_kinds(api)
    if secret:
        moved = dig(existing, "spec", "source", "url") != spec["source"]["url"]
        done.append(_apply_secret(api, ObjectId(*SECRET, namespace, f"{name}-git"), secret, moved))
    for suffix, data in keys.items():
        id = ObjectId(*SECRET, namespace, f"{name}-{suffix}")
        done.append(_apply_secret(api, id, data, afresh=True))
    if existing is None:
        return [*done, (ObjectRef.of(api.create(sync)), "created")]
    # A patch, since the controller may have written the status meanwhile.
    stored = api.merge(sync, {"spec": change})["spec"]
    for path in (_KEY_FIELDS[suffix] for suffix in keys):
        if not dig(stored, *path):
            message = f"the cluster's CRD is older than spec.{'.'.join(path)}, and dropped it"
            hint = "Upgrade the CRDs and the controller with `kubectl apply -k`, and run it again."
            raise failure("cluster/not-served", message, hint)
    return [
        *done,
        (ObjectRef.of(sync), "unchanged" if stored == existing["spec"] else "configured"),
    ]


def _create_missing(api: Api, body: Json) -> tuple[ObjectRef, str]:
    """What is there stays as it is: an older command must not downgrade a cluster's CRDs."""
    if api.get(ObjectId.of(body)):
        return ObjectRef.of(body), "unchanged"
    api.apply(body, manager=_MANAGER)
    return ObjectRef.of(body), "created"


def _apply_secret(
    api: Api, id: ObjectId, given: Mapping[str, bytes], afresh: bool
) -> tuple[ObjectRef, str]:
    """A new token keeps the CA, and new host keys the identity, unless the URL is new too."""
    before = api.get(id)
    data = {} if afresh else dict(dig(before, "data", default={}))
    data |= {key: base64.b64encode(value).decode() for key, value in given.items()}
    if "password" in data and "identity" not in data:
        data.setdefault("username", base64.b64encode(b"git").decode())
    metadata = {"name": id.name, "namespace": id.namespace}
    body = {"apiVersion": "v1", "kind": SECRET.kind, "metadata": metadata, "data": data}
    return ObjectRef.of(body), _outcome(before, api.apply(body, manager=_MANAGER).body)


def _outcome(before: Json | None, after: Json) -> str:
    if before is None:
        return "created"
    same = before["metadata"]["resourceVersion"] == after["metadata"]["resourceVersion"]
    return "unchanged" if same else "configured"


def _await_kinds(api: Api) -> None:
    deadline = time.monotonic() + _CRD_TIMEOUT
    while not all(map(api.discovery.find, (SYNC, INVENTORY, OPERATION, DRIFT))):
        if time.monotonic() > deadline:
            hint = "See `kubectl describe crd syncs.gitopsd.io`."
            raise failure("cluster/not-served", "the cluster does not serve our CRDs", hint)
        time.sleep(0.05)
        api.discovery.refresh()
