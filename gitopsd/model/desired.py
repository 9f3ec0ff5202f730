"""The objects that intent expands to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from gitopsd.model.documents import Document, Nowhere
from gitopsd.model.fields.paths import FieldPath, dig, format_path, starts_with
from gitopsd.model.findings import Finding, Location, Severity
from gitopsd.model.objects import Kind, ObjectId, ObjectRef
from gitopsd.model.record import Json

if TYPE_CHECKING:
    from gitopsd.model.helm.generated import Generated


class Mount(NamedTuple):
    """What lies under `target` in an object is set under `source` in its document."""

    target: FieldPath
    source: FieldPath


VERBATIM = (Mount((), ()),)


@dataclass(frozen=True, eq=False, slots=True)
class Desired:
    """Nobody changes `body`: it shares structure with its document and with tables."""

    body: Json
    document: Document
    mounts: Sequence[Mount] = VERBATIM
    """The one that wins a merge comes first."""
    writer: str | None = None
    """The field manager of another program that makes this object. gitopsd only watches it."""
    overlay: Json | None = None
    """With a `writer`: a partial object to apply, unforced. `body` includes it."""
    release: ObjectId | None = None
    """The chart's release that it belongs to, whose objects change together."""
    rendered: bool = False
    """The chart makes it, and not the definition that installs the chart."""
    generated: "tuple[Generated, ...]" = ()
    """Where its chart makes values at random. The live ones are kept."""
    id: ObjectId = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", ObjectId.of(self.body))

    @classmethod
    def unplaced(cls, body: Json) -> "Desired":
        return cls(body, Document(body, Nowhere()))

    def source_paths(self, path: FieldPath) -> list[FieldPath]:
        """The places in the document that can set this field, the winning one first."""
        mounts = (mount for mount in self.mounts if starts_with(path, mount.target))
        return [(*mount.source, *path[len(mount.target) :]) for mount in mounts]

    def source_path(self, path: FieldPath) -> FieldPath:
        """The place that sets this field, else the one that comes closest."""

        def steps_missing(candidate: FieldPath) -> int:
            present = len(candidate)
            while present and dig(self.document.body, *candidate[:present]) is None:
                present -= 1
            return len(candidate) - present

        return min(self.source_paths(path), key=steps_missing, default=())

    def is_default(self, path: FieldPath) -> bool:
        """Whether the document leaves this field to a chart or a definition's defaults."""
        return all(dig(self.document.body, *source) is None for source in self.source_paths(path))

    def locate(self, path: FieldPath = ()) -> Location:
        return self.document.origin.locate(self.source_path(path))

    def typed(self, path: FieldPath) -> str | None:
        return self.document.typed(self.source_path(path))

    def finding(
        self, code: str, path: FieldPath, message: str, hint: str, severity: Severity = "error"
    ) -> Finding:
        """Names this object and its field, at the line of the document that set it."""
        found = self.document.finding(code, self.source_path(path), message, hint, severity)
        names = {"object": ObjectRef.of(self.body), "path": format_path(path) or None}
        return found.model_copy(update=names)


@dataclass(frozen=True)
class Expansion:
    objects: Sequence[Desired] = ()
    findings: Sequence[Finding] = ()


class DesiredSet:
    """All of a cluster's objects, indexed so that a check need not walk ten thousand."""

    def __init__(self, objects: Iterable[Desired]) -> None:
        self._by_id = {desired.id: desired for desired in objects}
        self._by_kind: dict[tuple[str, str], list[Desired]] = defaultdict(list)
        for id, desired in self._by_id.items():
            self._by_kind[id[:2]].append(desired)

    def of_kind(self, kind: Kind) -> Sequence[Desired]:
        return self._by_kind.get(kind, ())

    def get(self, id: ObjectId) -> Desired | None:
        return self._by_id.get(id)

    def kinds(self) -> list[Kind]:
        return [Kind(*kind) for kind in self._by_kind]

    def __iter__(self) -> Iterator[Desired]:
        return iter(self._by_id.values())

    def __len__(self) -> int:
        return len(self._by_id)
