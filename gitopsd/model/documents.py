"""Documents of intent, which know where each of their values was typed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from gitopsd.model.fields.paths import FieldPath, format_path
from gitopsd.model.findings import Finding, Location, Severity
from gitopsd.model.objects import API_VERSION, ObjectId, ObjectRef
from gitopsd.model.record import Json
from gitopsd.model.settings import ClusterSettings

if TYPE_CHECKING:
    from gitopsd.model.helm.rendered import RenderedChart


class Origin(Protocol):
    def locate(self, path: FieldPath) -> Location:
        """Where the value at the path was set, else its nearest parent. May parse again."""

    @property
    def respelled(self) -> Mapping[FieldPath, str]:
        """As typed, the unquoted numbers and booleans that JSON spells otherwise (`570.10`)."""


@dataclass(frozen=True, eq=False, slots=True)
class Document:
    """Has `apiVersion`, `kind` and `metadata.name` as strings. Nobody changes `body`.

    The loader returns the same instance while its files are unchanged, so it is a cache key.
    """

    body: Json
    origin: Origin

    @property
    def id(self) -> ObjectId:
        return ObjectId.of(self.body)

    @property
    def is_ours(self) -> bool:
        return bool(self.body["apiVersion"] == API_VERSION)

    def typed(self, path: FieldPath) -> str | None:
        return self.origin.respelled.get(path)

    def finding(
        self, code: str, path: FieldPath, message: str, hint: str, severity: Severity = "error"
    ) -> Finding:
        file, line = self.origin.locate(path)
        return Finding(
            severity=severity,
            code=code,
            message=message,
            hint=hint,
            file=file or None,
            line=line or None,
            path=format_path(path) or None,
            object=ObjectRef.of(self.body),
        )


class Nowhere:
    """The origin of what no file holds, such as a live object."""

    @property
    def respelled(self) -> Mapping[FieldPath, str]:
        return {}

    def locate(self, path: FieldPath) -> Location:
        return Location("", 0)


@dataclass(frozen=True)
class Intent:
    """One cluster's folder, its layers merged. Holds what could be read, despite errors."""

    folder: str
    documents: Sequence[Document]
    """Without the Cluster documents, which are merged into `settings`."""
    settings: ClusterSettings
    findings: Sequence[Finding] = ()
    name: str = ""
    """The name of the folder's own Cluster document."""
    layers: Sequence[str] = ()
    """The folders that were read, earliest first; the last is `folder`."""
    charts: "Mapping[Document, RenderedChart]" = field(default_factory=dict)
    """By the definition that installs each."""
