"""A write that a plan holds, and the order in which writes go."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from gitopsd.model.findings import Finding
from gitopsd.model.impact import Impact
from gitopsd.model.objects import ObjectId, ObjectRef
from gitopsd.model.plan import Action, Change, Drift, FieldChange
from gitopsd.model.record import Json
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
FOUNDATIONS = frozenset(_FIRST + _ROLES + _CLASSES + _LIMITS)
"""Kinds whose absence can fail the dry run of something else."""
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


@dataclass(frozen=True, eq=False, slots=True)
class Step:
    action: Action
    id: ObjectId
    entry: Entry
    """The inventory's entry once it is done, less the live digest."""
    via: Literal["apply", "overlay", "restore", "delete", "none"] = "apply"
    """`none`: another program will write it, and only the inventory changes."""
    wanted: Wanted | None = None
    read: Read | None = None
    manifest: Json | None = None
    rewrite: tuple[Json, ...] = ()
    """A JSON patch to the new content, where an apply alone cannot get there."""
    before: Json | None = None
    after: Json | None = None
    """Both are kept only for the providers' kinds."""
    fields: tuple[FieldChange, ...] = ()
    healing: bool = False
    overwrites_drift: bool = False
    unproven: tuple[Finding, ...] = ()
    """How its dry run failed, which may be for want of something that the plan creates."""
    notes: tuple[str, ...] = ()
    impact: Impact | None = None
    """Where the step comes with one, instead of having it worked out from `after`."""

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef.to(self.id, self.entry.api_version)

    @property
    def writes(self) -> bool:
        return self.via != "none"

    def change(self) -> Change:
        return Change(
            action=self.action,
            object=self.ref,
            fields=self.fields,
            healing=self.healing,
            notes=self.notes,
        )


@dataclass(frozen=True, slots=True)
class ObjectDiff:
    """What comparing one object found."""

    change: Step | None = None
    healing: Step | None = None
    drift: Drift | None = None
    entry: Entry | None = None
    """To record as it is, with no write."""
    forget: bool = False
    wait: str = ""
    findings: tuple[Finding, ...] = ()
    passing: bool = False
    """It rests on something that may change with no event, so it is not remembered."""
    judged: bool = True
    """False where nothing could be learnt about drift."""


def tiers(steps: Iterable[Step]) -> list[list[Step]]:
    """Each may be written in parallel. Deletions come last, in the reverse order."""

    def tier(step: Step) -> int:
        rank = 4 if step.id.type in BY_KIND else _TIERS.get(step.id.kind, 3)
        return 20 - rank if step.via == "delete" else rank

    return [list(group) for _, group in groupby(sorted(steps, key=tier), key=tier)]
