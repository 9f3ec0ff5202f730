"""The kinds of write that a sync makes, and the order in which they go."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from gitopsd.model.findings import Finding
from gitopsd.model.helm.runs import ChartRun
from gitopsd.model.impact import Impact
from gitopsd.model.objects import ObjectId, ObjectRef
from gitopsd.model.plan import Action, Change, FieldChange
from gitopsd.model.record import Json
from gitopsd.planning.errors import ObjectError
from gitopsd.planning.inventory import Entry
from gitopsd.planning.wanted import Wanted
from gitopsd.providers.registry import BY_KIND

_FIRST = ("CustomResourceDefinition", "Namespace")
_ROLES = ("ClusterRole", "Role", "ServiceAccount")
_CLASSES = ("PriorityClass", "RuntimeClass", "StorageClass", "IngressClass", "DeviceClass")
_LIMITS = ("ResourceQuota", "LimitRange")
_SUPPLIES = ("ClusterRoleBinding", "RoleBinding", "ConfigMap", "Secret", "ResourceClaimTemplate")
_LAST = (
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "ValidatingAdmissionPolicyBinding",
    "APIService",
)
PREREQUISITES = frozenset(_FIRST + _ROLES + _CLASSES + _LIMITS)
"""Kinds whose absence can fail the dry run of something else."""
OBSTACLES = frozenset((*_LIMITS, *_LAST, "ValidatingAdmissionPolicy")) - {"APIService"}
"""Kinds whose presence can."""
_TIERS = {
    **dict.fromkeys(_FIRST, 0),
    **dict.fromkeys(_ROLES + _CLASSES + _LIMITS, 1),
    **dict.fromkeys(_SUPPLIES, 2),
    **dict.fromkeys(_LAST, 5),
}


class Read(NamedTuple):
    """The live object that a step was planned on."""

    uid: str
    resource_version: str
    digest: str


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class _Step:
    action: Action = "update"
    id: ObjectId
    api_version: str
    read: Read | None = None
    """None for a new object, and in a plan that has no cluster."""
    before: Json | None = None
    after: Json | None = None
    """Both are kept only for objects that the GPU forecast reads."""
    impact: Impact | None = None
    """What no provider can work out from those two."""
    deletes_claims: bool = False
    """Kubernetes then deletes volume claims of the object's pods."""
    webhooks: tuple[str, ...] = ()
    """The names of those that the live object registers."""
    fields: tuple[FieldChange, ...] = ()
    release: ObjectId | None = None
    """The chart's release whose change it is part of. None for healing."""
    healing: bool = False
    overwrites_drift: bool = False
    error: ObjectError | None = None
    """How its dry run failed. Another step of the plan may mend that."""
    notes: tuple[str, ...] = ()
    warnings: tuple[Finding, ...] = ()
    """What the server said of a dry run that it passed."""

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef.to(self.id, self.api_version)

    @property
    def writes(self) -> bool:
        return not isinstance(self, RecordOnly | Begin)

    @property
    def sets_up_gpus(self) -> bool:
        return bool(self.before or self.after or self.impact)

    def change(self) -> Change:
        return Change(
            action=self.action,
            object=self.ref,
            fields=self.fields,
            healing=self.healing,
            notes=self.notes,
        )


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Apply(_Step):
    """Creates or updates an object by server-side apply."""

    entry: Entry
    """The inventory's entry once it is done, less the live digest."""
    wanted: Wanted
    manifest: Json
    rewrite: tuple[Json, ...] = ()
    """A JSON patch to the new content, where an apply alone cannot get there."""


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Replace(_Step):
    """Deletes an object and creates it anew, since an immutable field changes."""

    action: Action = "replace"
    entry: Entry
    wanted: Wanted
    manifest: Json


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Delete(_Step):
    """Prunes an object that has left Git."""

    action: Action = "delete"
    entry: Entry


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Overlay(_Step):
    """Applies some fields, unforced, to an object that another program writes."""

    entry: Entry
    wanted: Wanted | None
    """None where the overlay is taken off, and the object forgotten."""
    manifest: Json
    handover: tuple[Json, ...] = ()
    """A JSON patch that gives the fields of an object of ours to that program."""


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Restore(_Step):
    """Has an operator restore an operand that was edited by hand."""

    healing: bool = True
    patch: Json


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class RecordOnly(_Step):
    """Notes in the inventory what another program will write."""

    entry: Entry


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Begin(_Step):
    """Stores a release's run, before any of its other steps."""

    run: ChartRun


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class RunHook(_Step):
    """Makes one of a chart's hooks, and waits for it. A hook is in no inventory."""

    action: Action = "create"
    entry: Entry
    wanted: Wanted
    phase: str
    position: int
    mark: str
    """What the run notes once it is done."""
    tidies: tuple[ObjectId, ...] = ()
    """The hooks that are deleted then."""

    @property
    def is_early(self) -> bool:
        return self.phase.startswith("pre-")


Step = Apply | Replace | Delete | Overlay | Restore | RecordOnly | Begin | RunHook


def goes_first(id: ObjectId) -> bool:
    """Even before a chart's hooks."""
    return id.kind in _FIRST


def behind_hooks(steps: Collection[Step]) -> set[Step]:
    """Those that must not be written until a hook among these has run."""
    early = {step.release for step in steps if isinstance(step, RunHook) and step.is_early}
    objects = (step for step in steps if not isinstance(step, RunHook | Begin))
    return {step for step in objects if step.release in early and not goes_first(step.id)}


def is_prerequisite(step: Step) -> bool:
    return isinstance(step, Apply | Replace) and step.id.kind in PREREQUISITES


def is_obstacle(step: Step) -> bool:
    """Whether it changes or deletes something that can refuse other writes."""
    return step.read is not None and step.id.kind in OBSTACLES


def tiers(steps: Collection[Step]) -> list[list[Step]]:
    """Groups steps that may be written in parallel. Deletions come last, in the reverse order.

    A chart's first hooks follow the Secrets and roles that are not the chart's own.
    """
    later = behind_hooks(steps)

    def tier(step: Step) -> tuple[float, int]:
        if isinstance(step, RunHook):
            return 2.1 if step.is_early else 21, step.position
        rank = 4 if step.id.type in BY_KIND else _TIERS.get(step.id.kind, 3)
        if isinstance(step, Delete):
            return 20 - rank, 0
        return (2.2, rank) if step in later and rank < 3 else (rank, 0)

    return [list(group) for _, group in groupby(sorted(steps, key=tier), key=tier)]
