"""A plan is data: printing it and applying it are separate steps."""

from datetime import datetime
from typing import Any, Literal

from gitopsd.model.findings import Finding
from gitopsd.model.impact import Impact
from gitopsd.model.objects import ObjectRef
from gitopsd.model.record import Record
from gitopsd.model.snapshot import Commit

Action = Literal["create", "update", "replace", "delete"]
DriftState = Literal["open", "acknowledged", "healed", "resolved"]
ONGOING: tuple[DriftState, ...] = ("open", "acknowledged")


class FieldChange(Record):
    """Null stands for absent. A Secret's values are masked before they get here."""

    path: str
    before: Any = None
    after: Any = None


class Change(Record):
    action: Action
    object: ObjectRef
    fields: tuple[FieldChange, ...] = ()
    healing: bool = False
    """It undoes drift; no commit asked for it."""
    notes: tuple[str, ...] = ()
    """Such as what it waits for, or the rest of a handover from Helm."""
    more_fields: int = 0
    """How many a stored change leaves out of `fields`."""


class Hold(Record):
    """Changes that wait for a person, and are released together."""

    id: str
    reasons: tuple[str, ...]
    changes: tuple[Change, ...]
    """The first is the one that causes the hold."""
    impact: Impact
    window: bool = False
    """An open window releases it too."""
    since: datetime | None = None
    pod_count: int = 0
    """A stored hold lists only the first of `impact.pods`, `impact.nodes` and `changes`."""
    node_count: int = 0
    change_count: int = 0
    packed: str = ""
    """Those three lists in full, as gzipped JSON in base64."""
    manual_sync: bool = False
    """A person's sync releases it too: all that it does is overwrite hand edits."""
    commit: Commit | None = None
    """The one that brought the change. None for healing, and where it is not known."""


class Wait(Record):
    """A write that cannot be made yet, and needs nobody: a missing CRD, an operator upgrade."""

    object: ObjectRef
    reason: str


class DriftField(Record):
    path: str
    want: Any = None
    live: Any = None
    manager: str = "unknown"
    time: datetime | None = None
    file: str | None = None
    line: int | None = None
    commit: str | None = None


class DriftRound(Record):
    """An earlier edit within an episode, which a later one has replaced."""

    deleted: bool = False
    fields: tuple[DriftField, ...] = ()
    seen: datetime | None = None
    healed: datetime | None = None


class Drift(Record):
    """One episode on one object."""

    object: ObjectRef
    state: DriftState = "open"
    deleted: bool = False
    fields: tuple[DriftField, ...] = ()
    note: str = ""
    """Why it is not healed, where the policy would heal it."""
    restoring: bool | None = None
    """It is an operand, and its operator has been asked to restore it."""
    first_seen: datetime | None = None
    last_seen: datetime | None = None
    ended: datetime | None = None
    count: int = 1
    rounds: tuple[DriftRound, ...] = ()
    """Oldest first. A long fight keeps its first and its latest."""
    more_fields: int = 0
    """How many a record leaves out of `fields`."""
    digest: str = ""
    """In a record: of the live values, before they were shortened."""


UNREACHED = "intent/unreached"
"""The code of a warning that a plan leaves files out."""
UNREAD_CHANGE = "intent/unread-change"
"""Of one that a change touches what cannot be read offline."""
SKIPPED = "intent/skipped"
"""Of one that lists what cannot be read offline. It counts against no verdict."""


class Plan(Record):
    cluster: str = ""
    """The Sync's name, or offline the cluster's folder."""
    commit: Commit | None = None
    findings: tuple[Finding, ...] = ()
    changes: tuple[Change, ...] = ()
    """Every write, held or not."""
    indirect: tuple[Change, ...] = ()
    """What another program will write as a result, such as Cozystack's child Packages."""
    impact: Impact = Impact.model_construct()
    holds: tuple[Hold, ...] = ()
    waits: tuple[Wait, ...] = ()
    drifts: tuple[Drift, ...] = ()
    validated: bool = False
    """The API server's dry run has judged it."""
    review: bool = False
    """Another tool applies it, so `holds` only tells what a Sync would hold."""
