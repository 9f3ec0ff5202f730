"""gitopsd's own resources in one namespace."""

import base64
import logging
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from pydantic import ValidationError

from gitopsd.cluster.api import Api
from gitopsd.cluster.errors import ApiError
from gitopsd.model.findings import Failure, failure
from gitopsd.model.live import Query
from gitopsd.model.objects import API_VERSION, SECRET, Kind, ObjectId
from gitopsd.model.ownership import Owner
from gitopsd.model.record import Json, Record
from gitopsd.model.resources import (
    DRIFT,
    INVENTORY,
    OPERATION,
    SYNC,
    DriftRecord,
    Inventory,
    Metadata,
    Operation,
    Sync,
)
from gitopsd.planning import inventory
from gitopsd.planning.inventory import Entry

R = TypeVar("R", bound=Record)

RECORD_LABEL = "gitopsd.io/of-sync"
"""On a Sync's records. Not the label of its objects, which would mark them for pruning."""
DIGEST_KEY = "gitopsd-digest-key"

log = logging.getLogger("gitopsd")


def parse(model: type[R], body: Json) -> R:
    try:
        return model.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        message = f"cannot read {ObjectId.of(body)}: {where}: {first['msg']}"
        hint = "Correct it with kubectl, or upgrade gitopsd if a later one wrote it."
        raise failure("sync/unreadable", message, hint) from None


def readable(read: Callable[[Json], R], body: Json) -> R | None:
    """For a watch that serves every Sync, which one bad resource must not stop."""
    try:
        return read(body)
    except Failure as problem:
        log.error("%s", problem)
        return None


def as_sync(body: Json) -> Sync:
    return parse(Sync, body)


def as_operation(body: Json) -> Operation:
    return parse(Operation, body)


def as_drift(body: Json) -> DriftRecord:
    return parse(DriftRecord, body)


def secret_data(body: Json) -> Mapping[str, bytes]:
    return {key: base64.b64decode(value) for key, value in (body.get("data") or {}).items()}


@dataclass(frozen=True)
class Store:
    api: Api
    namespace: str

    def id(self, kind: Kind, name: str) -> ObjectId:
        return ObjectId(*kind, self.namespace, name)

    def syncs(self) -> list[Sync]:
        if self.api.discovery.find(SYNC) is None:
            return []
        return self.api.select(Query(SYNC, as_sync, self.namespace))

    def sync(self, name: str) -> Sync | None:
        body = self.api.get(self.id(SYNC, name)) if self.api.discovery.find(SYNC) else None
        return as_sync(body) if body else None

    def inventory(self, sync: Sync) -> tuple[dict[ObjectId, Entry], str]:
        """With its resourceVersion. What a deleted Sync of that name owned is not inherited."""
        body = self.api.get(self.id(INVENTORY, sync.name))
        if body is None:
            return {}, ""
        stored = parse(Inventory, body)
        ours = stored.spec.sync_uid == sync.metadata.uid
        return inventory.decode(stored.spec) if ours else {}, stored.metadata.resource_version

    def operations(self, sync: Sync) -> list[Operation]:
        query = Query(OPERATION, as_operation, self.namespace, f"{RECORD_LABEL}={sync.name}")
        return [op for op in self.api.select(query) if op.spec.sync_uid == sync.metadata.uid]

    def drifts(self, sync: Sync | None = None) -> list[DriftRecord]:
        labels = f"{RECORD_LABEL}={sync.name}" if sync else ""
        records = self.api.select(Query(DRIFT, as_drift, self.namespace, labels))
        return [r for r in records if sync is None or r.spec.sync_uid == sync.metadata.uid]

    def secret(self, name: str) -> Mapping[str, bytes] | None:
        body = self.api.get(self.id(SECRET, name))
        return secret_data(body) if body else None

    def digest_key(self) -> bytes:
        """Made on first use."""
        body = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": DIGEST_KEY, "namespace": self.namespace},
            "immutable": True,
            "data": {"key": base64.b64encode(secrets.token_bytes(32)).decode()},
        }
        data = self.secret(DIGEST_KEY) or secret_data(self.create(body))
        return data.get("key", b"")[:64]

    def still_wants(self, owner: Owner, id: ObjectId) -> bool:
        store = Store(self.api, owner.namespace)
        sync = store.sync(owner.name)
        entry = store.inventory(sync)[0].get(id) if sync else None
        return entry is not None and not entry.leaving

    def record(
        self, kind: Kind, sync: Sync, spec: Record, name: str = "", version: str = ""
    ) -> Json:
        metadata = self.metadata_for(sync, name, version)
        body = {"apiVersion": API_VERSION, "kind": kind.kind, "metadata": metadata}
        return body | {"spec": spec.to_stored()}

    def metadata_for(self, sync: Sync, name: str = "", version: str = "") -> Json:
        """Of something that belongs to a Sync, and goes when the Sync does."""
        owner = {"apiVersion": API_VERSION, "kind": "Sync", "name": sync.name}
        metadata = {
            "name": name or f"{sync.name}-{secrets.token_hex(5)}",
            "namespace": self.namespace,
            "labels": {RECORD_LABEL: sync.name},
            "ownerReferences": [owner | {"uid": sync.metadata.uid}],
        }
        return metadata | ({"resourceVersion": version} if version else {})

    def create(self, body: Json) -> Json:
        """The first attempt may have gone through, with only its answer lost."""
        try:
            return self.api.create(body)
        except ApiError as error:
            existing = self.api.get(ObjectId.of(body)) if error.reason == "AlreadyExists" else None
            if existing is None:
                raise
            return existing

    def put(self, body: Json) -> Json:
        """Creates, or updates the version that `body` names. Likewise safe to repeat."""
        write = self.api.update if "resourceVersion" in body["metadata"] else self.api.create
        try:
            return write(body)
        except ApiError as error:
            existing = self.api.get(ObjectId.of(body)) if error.status == 409 else None
            if existing is None or existing["spec"] != body["spec"]:
                raise
            return existing

    def set_status(self, kind: Kind, of: Metadata, status: Record, *, guard: bool = False) -> Json:
        """With `guard`, only if nobody has written since `of` was read."""
        patch: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": of.uid},
            {"op": "add", "path": "/status", "value": status.to_stored()},
        ]
        if guard:
            version = of.resource_version
            patch.append({"op": "replace", "path": "/metadata/resourceVersion", "value": version})
        return self.api.patch(self.stub(kind, of.name), patch, status=True)

    def stub(self, kind: Kind, name: str) -> Json:
        metadata = {"name": name, "namespace": self.namespace}
        return {"apiVersion": API_VERSION, "kind": kind.kind, "metadata": metadata}

    def discard(self, kind: Kind, name: str) -> None:
        """An old record that stays does no harm."""
        with suppress(ApiError):
            self.api.delete(self.id(kind, name))
