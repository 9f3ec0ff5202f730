"""What a Sync owns, and the form in which it is stored."""

import base64
import gzip
import json
import zlib
from collections.abc import Mapping
from sys import intern
from typing import TYPE_CHECKING, Literal, NamedTuple

from gitopsd.model.findings import failure
from gitopsd.model.objects import ObjectId

if TYPE_CHECKING:
    from gitopsd.model.resources import InventorySpec

FORMAT = 1
EXPIRED = "expired"
"""In place of a live digest: the object has deleted itself, as it was told to."""
Role = Literal["owned", "watched", "leaving", "leaving-in-bulk"]
"""`watched`: another program writes it. `leaving`: Git has dropped it, and it is not deleted yet.
The bulk mark keeps a mass deletion held after the objects that replace it have grown the total."""


class Revision(NamedTuple):
    commit: str
    folder: str


class Entry(NamedTuple):
    api_version: str
    revision: Revision
    wanted: str = ""
    """The digest of what Git wanted. Empty from just before the first write until after it."""
    live: str = ""
    """The digest of the live object when it was last found clean."""
    role: Role = "owned"

    @property
    def leaving(self) -> bool:
        return self.role in ("leaving", "leaving-in-bulk")


Entries = Mapping[ObjectId, Entry]


def encode(entries: Entries, sync_uid: str) -> "InventorySpec":
    """Rows name their kind and their commit by an index into a table."""
    from gitopsd.model.resources import InventorySpec

    kinds: dict[tuple[str, str], int] = {}
    revisions: dict[Revision, int] = {}
    rows = [
        (
            kinds.setdefault((entry.api_version, id.kind), len(kinds)),
            id.namespace,
            id.name,
            revisions.setdefault(entry.revision, len(revisions)),
            entry.wanted,
            entry.live,
            entry.role,
        )
        for id, entry in entries.items()
    ]
    table = {"kinds": list(kinds), "commits": list(revisions), "rows": rows}
    packed = gzip.compress(json.dumps(table, separators=(",", ":")).encode(), 2, mtime=0)
    text = base64.b64encode(packed).decode()
    return InventorySpec(sync_uid=sync_uid, format=FORMAT, count=len(rows), entries=text)


def decode(spec: "InventorySpec") -> dict[ObjectId, Entry]:
    if spec.format > FORMAT:
        message = f"the Inventory has format {spec.format}, which a later gitopsd wrote"
        raise failure("sync/inventory-too-new", message, "Upgrade gitopsd.")
    try:
        table = json.loads(gzip.decompress(base64.b64decode(spec.entries)))
        kinds = [(version, version.rpartition("/")[0], kind) for version, kind in table["kinds"]]
        revisions = [Revision(*revision) for revision in table["commits"]]
        entries = {}
        for index, namespace, name, revision, wanted, live, role in table["rows"]:
            api_version, group, kind = kinds[index]
            id = ObjectId(group, kind, intern(namespace), name)
            entries[id] = Entry(api_version, revisions[revision], wanted, live, role)
    except (ValueError, LookupError, TypeError, OSError, EOFError, zlib.error):
        raise failure(
            "sync/inventory-damaged",
            "the Sync's Inventory cannot be read",
            "Delete it with `kubectl delete inventory`; the next sync finds what Git wants again.",
        ) from None
    return entries
