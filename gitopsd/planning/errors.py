"""Why a write, or its dry run, failed: the kind is data, and the words come last."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from gitopsd.model.findings import Finding
from gitopsd.model.objects import ObjectId

WEBHOOK = "Webhook"
"""As the kind of a `Need`: one webhook, in whichever configuration has it."""


class ErrorKind(Enum):
    INVALID = auto()
    """The object is wrong in itself, or by its CRD's schema."""
    MISSING_PREREQUISITE = auto()
    FORBIDDEN = auto()
    ADMISSION = auto()
    """A webhook, a policy, a quota or Pod Security denies it."""
    TAKEN = auto()
    """Another object holds its address or port."""
    TRANSIENT = auto()
    """The server is in trouble, which says nothing about the object."""


class Need(NamedTuple):
    """An object that may mend an error by coming, changing or going. No name: any of the kind."""

    kind: str
    name: str = ""

    def is_met_by(self, other: ObjectId, namespace: str) -> bool:
        named = self.kind == other.kind and self.name in ("", other.name)
        return named and other.namespace in ("", namespace)


@dataclass(frozen=True)
class ObjectError:
    kind: ErrorKind
    findings: tuple[Finding, ...]
    needs: tuple[Need, ...] = ()

    @property
    def message(self) -> str:
        return self.findings[0].message

    @property
    def transient(self) -> bool:
        return self.kind is ErrorKind.TRANSIENT

    def as_warning(self) -> "ObjectError":
        return replace(self, findings=tuple(finding.as_warning() for finding in self.findings))

    def with_hint(self, hint: str) -> "ObjectError":
        """Advice on the object itself, which does not help with an outage."""
        advised = tuple(finding.model_copy(update={"hint": hint}) for finding in self.findings)
        return self if self.transient else replace(self, findings=advised)
