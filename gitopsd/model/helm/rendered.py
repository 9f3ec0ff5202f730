"""A chart's objects and hooks, as Helm rendered them for one release."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig
from gitopsd.model.findings import Failure, Finding
from gitopsd.model.objects import HELM_CHART, POD, Kind, ObjectId, annotations_of
from gitopsd.model.record import Json

if TYPE_CHECKING:
    from gitopsd.model.charts import ChartRelease
    from gitopsd.model.helm.generated import Generated

HOOK_ANNOTATION = "helm.sh/hook"
RELEASE_ANNOTATION = "gitopsd.io/release"
"""As `namespace/name`. It tells whose an object was once it has left its chart."""
WORKLOADS = (Kind("batch", "Job"), POD)
"""The hooks that take time. Any other is done once it exists."""

Event = Literal["install", "upgrade", "delete"]


class ChartObject(NamedTuple):
    body: Json
    generated: "tuple[Generated, ...]" = ()


class Hook(NamedTuple):
    """An object that a chart makes at certain steps of a release."""

    body: Json
    generated: "tuple[Generated, ...]"
    phases: frozenset[str]
    """Such as `pre-install`."""

    @property
    def id(self) -> ObjectId:
        return ObjectId.of(self.body)

    @property
    def rank(self) -> tuple[int, bool, str]:
        """Hooks run by weight. Within one, Jobs come after what they may need."""
        weight = str(dig(self.body, "metadata", "annotations", f"{HOOK_ANNOTATION}-weight")).strip()
        is_number = re.fullmatch(r"[+-]?[0-9]{1,18}", weight)
        return int(weight) if is_number else 0, self.id.type in WORKLOADS, self.id.name


@dataclass(frozen=True, eq=False)
class RenderedChart:
    """The same instance for as long as the chart, its values and the cluster's APIs are."""

    id: ObjectId
    """A HelmChart with the release's name and namespace."""
    title: str = ""
    """The chart's name and version."""
    change: str = ""
    """The digest of the chart and the values. Hooks run once for each."""
    objects: Sequence[ChartObject] = ()
    hooks: Sequence[Hook] = ()
    """In the order in which they run."""
    findings: Sequence[Finding] = ()
    unavailable: bool = False
    """It has no objects for a reason outside the commit, so another try may succeed."""
    skipped: bool = False
    """That reason is `--offline`, or a lack of Helm."""
    source: "ChartRelease | None" = None
    delete_hooks: tuple[str, ...] = ()
    """The names of those that may run."""

    def hooks_at(self, phase: str) -> list[Hook]:
        return [hook for hook in self.hooks if phase in hook.phases]

    def names_of_delete_hooks(self) -> list[str]:
        hooks = (*self.hooks_at("pre-delete"), *self.hooks_at("post-delete"))
        return sorted({hook.id.name for hook in hooks})


class ChartUnavailable(Failure):
    """A chart that cannot be rendered now, for a reason outside the commit."""

    def __init__(self, problem: Failure, definition: Document) -> None:
        super().__init__(*problem.findings)
        self.definition = definition
        self.chart = RenderedChart(definition.id, findings=self.findings, unavailable=True)


def release_of(live: Json) -> ObjectId | None:
    namespace, _, name = annotations_of(live).get(RELEASE_ANNOTATION, "").partition("/")
    return ObjectId(*HELM_CHART, namespace, name) if name else None


def listed(body: Json, annotation: str) -> frozenset[str]:
    """The words of an annotation that is a list with commas."""
    text = str(dig(body, "metadata", "annotations", annotation, default=""))
    return frozenset(filter(None, (word.strip().lower() for word in text.split(","))))
