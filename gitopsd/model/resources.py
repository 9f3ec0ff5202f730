"""The four custom resources that hold all of gitopsd's state. Their CRDs derive from these."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from gitopsd.model.clock import DURATION_PATTERN
from gitopsd.model.findings import Finding
from gitopsd.model.health import HealthState, ObjectHealth
from gitopsd.model.objects import GROUP, Kind, ObjectRef
from gitopsd.model.objects import SYNC as SYNC
from gitopsd.model.plan import Change, Drift, Hold, Wait
from gitopsd.model.record import Record
from gitopsd.model.rollout.state import Rollout, RolloutAction
from gitopsd.model.snapshot import Commit

INVENTORY = Kind(GROUP, "Inventory")
OPERATION = Kind(GROUP, "Operation")
DRIFT = Kind(GROUP, "Drift")
LEASE = Kind("coordination.k8s.io", "Lease")

CHANGED = "sync/changed-since-shown"

Duration = Annotated[str, Field(pattern=DURATION_PATTERN)]
WebAddress = Annotated[str, Field(pattern=r"^https?://[^/@?# ]+(/[^?# ]*)?$", max_length=2048)]
Policy = Literal["heal", "apply", "manual"]
OperationAction = Literal[
    "sync", "approve", "suspend", "resume", "rollback", "ack", "promote", RolloutAction
]
Outcome = Literal["pending", "running", "succeeded", "held", "failed", "expired"]
NoticeKind = Literal["failure", "recovery", "hold", "drift", "expiry", "applied", "control"]


class Metadata(Record):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = Field(None, exclude=True)


class SecretRef(Record):
    name: str


class Verification(Record):
    secret_ref: SecretRef = Field(
        description="Who may sign: SSH keys under `allowed_signers` or `*.sshpub`, and OpenPGP "
        "keys under `*.asc`."
    )


class Decryption(Record):
    secret_ref: SecretRef = Field(
        description="SOPS's keys: age identities under `*.agekey`, OpenPGP keys under `*.asc`."
    )


class CommitStatus(Record):
    secret_ref: SecretRef = Field(description="Its key `token` may write commit statuses.")
    provider: Literal["github", "gitlab", "gitea"] | None = Field(
        None, description="Needed unless the host is github.com, gitlab.com or codeberg.org."
    )
    address: WebAddress | None = Field(
        None, description="The repository's web address, where source.url does not tell it."
    )
    page_url: WebAddress | None = Field(None, description="Where people reach gitopsd's page.")


class Upstream(Record):
    """A Sync of the same namespace that must have run a commit first."""

    sync: Annotated[str, Field(min_length=1, max_length=253)]
    healthy_for: Duration | None = None


class Source(Record):
    url: Annotated[str, Field(min_length=1, max_length=2048)]
    ref: str = Field("", description="A branch, tag or commit. Empty: the default branch.")
    path: str = Field("", description="The cluster's folder. Empty: the repository's root.")
    secret_ref: SecretRef | None = None
    webhook_secret_ref: SecretRef | None = Field(
        None, description="Its key `token` signs push webhooks."
    )
    verify: Verification | None = None


class Window(Record):
    cron: str
    duration: Duration
    time_zone: str = "UTC"


class Receiver(Record):
    secret_ref: SecretRef = Field(description="Its key `address` holds Apprise URLs, one a line.")
    events: tuple[NoticeKind, ...] = ("failure", "recovery", "hold", "drift", "expiry")


class Retention(Record):
    """Bounds finished Drifts, and likewise finished Operations."""

    max_age: Duration = "30d"
    max_count: Annotated[int, Field(ge=1, le=10_000)] = 200


class SyncSpec(Record):
    source: Source
    interval: Duration = "15s"
    policy: Policy = "heal"
    windows: tuple[Window, ...] = ()
    kubeconfig_secret_ref: SecretRef | None = None
    service_account_name: str | None = None
    notify: tuple[Receiver, ...] = ()
    retention: Retention = Field(default_factory=Retention)
    decryption: Decryption | None = None
    commit_status: CommitStatus | None = None
    after: tuple[Upstream, ...] | None = None


class Condition(Record):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str = ""
    last_transition_time: datetime
    observed_generation: int = 0


class Control(Record):
    """Who paused what, why and until when."""

    by: str
    reason: str
    since: datetime
    until: datetime | None = None
    announced: bool = False
    """Its coming expiry has been notified."""

    def in_force(self, now: datetime) -> bool:
        """An expired one stays in the status until something next writes it."""
        return self.until is None or now < self.until


class Pin(Control):
    commit: str


class Ack(Control):
    object: ObjectRef


class AppliedCommit(Commit):
    applied_at: datetime
    healthy: bool = False
    """It was seen healthy, and nothing that it had left unapplied has been written since."""
    writes: int | None = None
    """How many changes were made for it. None where that was not counted."""
    unapplied: tuple[ObjectRef, ...] = ()
    """What was held or waiting when it was last the current commit, and is not written yet."""

    def left(self, hold: Hold) -> bool:
        """Whether this commit ran without the held change, so going back to it needs none."""
        return not hold.changes[0].healing and any(
            change.object.id == ref.id for ref in self.unapplied for change in hold.changes
        )


class Soak(Record):
    """How long a Sync has run a commit, whole and healthy, without a break."""

    commit: str
    since: datetime
    until: datetime | None = None
    """When a later commit changed the cluster. None while none has."""


class Promotion(Record):
    """The next commit that a Sync with `after` waits for."""

    commit: str
    sync: str
    reason: str
    until: datetime | None = None
    """When it qualifies, if that Sync stays healthy. None where its clock has not started."""


class SyncStatus(Record):
    observed_generation: int = 0
    fetched: Commit | None = None
    """The tip of the tracked ref."""
    revision: str = ""
    """The commit last applied; holds and waits may be left of it."""
    partial: str | None = None
    """Another commit, of which only something was written since: an approved hold, say."""
    applied: tuple[AppliedCommit, ...] = ()
    """Newest first."""
    conditions: tuple[Condition, ...] = ()
    health: HealthState = "unknown"
    unhealthy: tuple[ObjectHealth, ...] = ()
    unhealthy_count: int = 0
    """`unhealthy` holds only the worst of a long list."""
    findings: tuple[Finding, ...] = ()
    source_error: Finding | None = None
    holds: tuple[Hold, ...] = ()
    more_holds: int = 0
    """How many `holds` leaves out."""
    waits: tuple[Wait, ...] = ()
    pending: int = 0
    """Changes of the commit that the policy or a suspension leaves unapplied."""
    packed_pending: str = ""
    """Those changes, as gzipped JSON in base64."""
    objects: int = 0
    drifted: int = 0
    suspension: Control | None = None
    pin: Pin | None = None
    acks: tuple[Ack, ...] = ()
    soaks: tuple[Soak, ...] | None = None
    """Newest first. Syncs that come after this one read them."""
    promotion: Promotion | None = None
    promoted: Pin | None = None
    """The commit that a person last let skip the wait."""
    rollout: Rollout | None = None
    """The driver rollout under way, or else the last one."""

    def condition(self, type: str) -> Condition | None:
        return next((found for found in self.conditions if found.type == type), None)

    @property
    def earlier(self) -> tuple[AppliedCommit, ...]:
        """Where a rollback could lead, newest first. Going to a later one would change nothing."""
        ids = [commit.id for commit in self.applied]
        past = self.applied[ids.index(self.revision) :] if self.revision in ids else ()
        if self.partial:
            return past
        changed = (index for index, commit in enumerate(past) if commit.writes != 0)
        return past[next(changed, len(past)) + 1 :]

    @property
    def last_healthy(self) -> AppliedCommit | None:
        return next((commit for commit in self.earlier if commit.healthy), None)

    @property
    def hold_count(self) -> int:
        return len(self.holds) + self.more_holds

    @property
    def ready(self) -> bool:
        ready = self.condition("Ready")
        return ready is not None and ready.status == "True"


class Sync(Record):
    metadata: Metadata
    spec: SyncSpec
    status: SyncStatus = Field(default_factory=SyncStatus)

    @property
    def name(self) -> str:
        return self.metadata.name


class InventorySpec(Record):
    sync_uid: str
    format: int = 1
    count: int = 0
    entries: str = Field("", description="Gzipped JSON, in base64.")


class Inventory(Record):
    metadata: Metadata
    spec: InventorySpec


class Request(Record):
    """What a person asks for."""

    action: OperationAction
    reason: Annotated[str, Field(max_length=1000)] = ""
    holds: tuple[str, ...] = Field((), description="Ids of the holds that this approves.")
    commit: str | None = Field(None, description="Where a rollback or a promotion goes.")
    duration: Duration | None = Field(None, description="How long a suspension or ack lasts.")
    object: ObjectRef | None = Field(None, description="What an ack protects.")
    end: bool = Field(False, description="End the object's ack now.")
    extend: bool = Field(False, description="Add the duration to the suspension that stands.")
    only: tuple[ObjectRef, ...] = Field((), description="A sync heals these, and does no more.")
    node: Annotated[str, Field(max_length=253)] | None = Field(
        None, description="The one that a rollout skips, or evicts the jobs of."
    )
    seen: str | None = Field(
        None, description="The digest of what its author was shown. If that changed, it is refused."
    )


class OperationSpec(Request):
    sync: str
    sync_uid: str
    by: str
    automatic: bool = Field(False, description="A record of the controller's work; never run.")


class OperationStatus(Record):
    outcome: Outcome = "pending"
    message: str = ""
    revision: str = ""
    commit: Commit | None = None
    """That revision, with its subject and author."""
    started: datetime | None = None
    finished: datetime | None = None
    changes: tuple[Change, ...] = ()
    change_count: int = 0
    """`changes` holds only the first of a long list."""
    packed_changes: str = ""
    """The whole of such a list, as gzipped JSON in base64."""
    holds: tuple[Hold, ...] = ()
    waits: tuple[Wait, ...] = ()
    findings: tuple[Finding, ...] = ()


class Operation(Record):
    metadata: Metadata
    spec: OperationSpec
    status: OperationStatus = Field(default_factory=OperationStatus)

    @property
    def finished(self) -> bool:
        return self.status.outcome not in ("pending", "running")

    @property
    def refused(self) -> bool:
        """What its author was shown had changed."""
        return any(finding.code == CHANGED for finding in self.status.findings)


class DriftSpec(Drift):
    sync: str
    sync_uid: str


class DriftRecord(Record):
    """The resource of kind Drift."""

    metadata: Metadata
    spec: DriftSpec
