"""What the engine asks of a provider. Each overrides what it has something to say on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from pydantic import BaseModel

from gitopsd.model.desired import Desired, DesiredSet, Expansion
from gitopsd.model.documents import Document
from gitopsd.model.findings import Finding
from gitopsd.model.fleet import Pool
from gitopsd.model.health import HEALTHY, Health
from gitopsd.model.impact import Impact
from gitopsd.model.objects import Kind, ObjectId
from gitopsd.model.plan import DriftField
from gitopsd.model.record import Json
from gitopsd.model.rollout.drivers import Driver
from gitopsd.providers.charts import Chart
from gitopsd.providers.context import Context

if TYPE_CHECKING:
    from gitopsd.model.helm.rendered import RenderedChart
    from gitopsd.model.helm.spec import Declared
    from gitopsd.providers.kubernetes.custom import Schemas

State = Mapping[ObjectId, Json]
"""A Sync's objects that set up the GPUs, changed or not: `pipeline.setup_ids` says which.

A Node has at least what Git sets, and is laid over the live or declared one.
"""


@dataclass(frozen=True)
class OperandDrift:
    """A hand edit of something that an operator made and will not repair by itself."""

    operand: Json
    """Needs only `apiVersion`, `kind` and `metadata` with name, namespace and uid."""
    fields: Sequence[DriftField]
    restore: Json | None
    """The merge patch that has the operator restore it; None once that is done."""
    impact: Impact


class Provider:
    """Pure, and safe on any input: objects reach every method before a schema has judged them."""

    definitions: ClassVar[frozenset[str]] = frozenset()
    """The kinds of definition that it expands."""
    kinds: ClassVar[frozenset[Kind]] = frozenset()
    """Resources that steer an operator. They are applied last, their deletion is held, and
    whatever is added to their spec is drift."""
    guard_labels: ClassVar[frozenset[str]] = frozenset()
    """Labels that protect an object of any kind from deletion. Healing never removes them."""

    def definition_model(self, kind: str) -> type[BaseModel]:
        """The model of a definition's spec."""
        raise NotImplementedError

    def expand(self, definition: Document) -> Expansion:
        """Depends on the document alone, so that a commit always expands the same."""
        raise NotImplementedError

    def declared_chart(self, definition: Document) -> "Declared | None":
        """The chart that a definition installs. None also where `expand` finds errors in that."""
        return None

    def expand_beside(self, definition: Document, chart: "RenderedChart") -> Expansion:
        """As `expand`, once that chart is rendered. These objects replace its own of `kinds`."""
        return self.expand(definition)

    def schemas(self) -> "Schemas | None":
        """Of its `kinds`. Import them here: defining models takes longer than all the checks."""
        return None

    def chart(self) -> Chart | None:
        """The mapping of its operator's Helm chart."""
        return None

    def check(self, objects: DesiredSet, context: Context) -> Iterable[Finding]:
        """What a schema would accept but the operator would not. Asks nothing of the cluster
        when `objects` holds nothing of its own."""
        return ()

    def operator_version(self, body: Json, context: Context) -> str | None:
        """For one of `kinds`: the version in its label, else the one that runs, else None."""
        return None

    def waits(self, objects: DesiredSet, context: Context) -> Mapping[ObjectId, str]:
        """Objects that must not change yet, with the reason: another operator version runs."""
        return {}

    def impact(self, before: State, after: State, context: Context) -> Mapping[ObjectId, Impact]:
        """By the object that causes it. Live, both sides have the CRD's defaults."""
        return {}

    def is_operator(self, id: ObjectId) -> bool:
        """Whether a Deployment of this name may be the vendor's operator."""
        return False

    def references(self, body: Json) -> Iterable[ObjectId]:
        """The ConfigMaps and Secrets that one of `kinds` names. An empty namespace means any."""
        return ()

    def health(self, live: Json, context: Context) -> Health:
        """For one of `kinds`."""
        return HEALTHY

    def pools(self, context: Context) -> Iterable[Pool]:
        """All the vendor's nodes, by the live resource that gives them their driver."""
        return ()

    def drivers(self, context: Context) -> Iterable[Driver]:
        """All the vendor's nodes, each with its driver and the edits that steer its upgrade."""
        return ()

    def operands(self, objects: DesiredSet, context: Context) -> Expansion:
        """The DaemonSets that the operator will make, with the fields that the intent controls."""
        return Expansion()

    def operand_drift(self, live: State, context: Context) -> Iterable[OperandDrift]:
        return ()

    def definitions_for(self, context: Context) -> "Imported":
        """The shortest definitions that want what the cluster runs."""
        return Imported()

    def installs_for(self, context: Context) -> "Imported":
        """The same, with the operator under `install` where the definition has that field."""
        return self.definitions_for(context)

    def replaces_freely(self, desired: Desired) -> bool:
        """Whether deleting and creating it, for an immutable field, harms nothing."""
        return False


@dataclass(frozen=True)
class Imported:
    documents: Sequence[Json] = ()
    steps: Sequence[str] = ()
    """What is left for a person to do, such as the handover from Helm."""
