"""What every comparison of an object with Git has at hand."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from gitopsd.cluster.api import Api, version_of
from gitopsd.model.findings import Finding
from gitopsd.model.objects import ObjectId
from gitopsd.model.ownership import Owner
from gitopsd.model.record import Json
from gitopsd.planning.content import live_digest
from gitopsd.planning.diff import differences, field_changes
from gitopsd.planning.inventory import Entry
from gitopsd.planning.steps import Read, Step
from gitopsd.planning.wanted import Seal, Wanted
from gitopsd.providers.registry import BY_KIND
from gitopsd.reconcile.compare.api_errors import explain
from gitopsd.reconcile.compare.dry_run import DryRun, DryRunner
from gitopsd.reconcile.inputs.desired import DesiredStates


class DiffKey(NamedTuple):
    """All that a verdict depends on: the same case needs no second look."""

    id: ObjectId
    wanted: Wanted | None
    entry: Entry | None
    seen: str | None
    """The live digest, where the object was listed."""
    leaves: bool = False
    """There is a commit to apply, and it does not want the object."""
    undo_additions: bool = False
    wait: str = ""
    """Why the change cannot be made yet, where that is known beforehand."""
    namespace_is_new: bool = False


@dataclass(frozen=True)
class CompareContext:
    api: Api
    previewer: DryRunner
    goals: DesiredStates
    seal: Seal
    owner: Owner | None
    still_wanted_by: Callable[[Owner, ObjectId], bool]

    def serves(self, id: ObjectId, api_version: str) -> bool:
        return self.api.discovery.find(id.type, version_of(api_version)) is not None

    def get(self, id: ObjectId, api_version: str) -> Json | None:
        return self.api.get(id, version_of(api_version))

    def digest(self, live: Json) -> str:
        return self.seal(ObjectId.of(live), live_digest(live))

    def step(
        self, wanted: Wanted, entry: Entry, live: Json | None, preview: DryRun, *, healing: bool
    ) -> Step:
        found = differences(live, preview.after, wanted.ignored) if live else ()
        return Step(
            "replace" if preview.replaces else "update" if live else "create",
            wanted.id,
            entry,
            wanted=wanted,
            read=read_of(live) if live else None,
            manifest=wanted.manifest(self.owner, live),
            rewrite=preview.rewrite,
            before=live if wanted.id.type in BY_KIND else None,
            after=preview.after if wanted.id.type in BY_KIND else None,
            fields=field_changes(wanted.id, found),
            healing=healing,
            unproven=refusals(preview, wanted),
        )


def refusals(preview: DryRun, wanted: Wanted) -> tuple[Finding, ...]:
    return tuple(explain(preview.refusal, wanted)) if preview.refusal else ()


def read_of(live: Json) -> Read:
    metadata = live["metadata"]
    return Read(metadata["uid"], metadata["resourceVersion"], live_digest(live))


def being_deleted(live: Json) -> str:
    """Applying to such an object succeeds, and achieves nothing."""
    metadata = live["metadata"]
    if not metadata.get("deletionTimestamp"):
        return ""
    finalizers = ", ".join(metadata.get("finalizers", ()))
    return "it is being deleted" + (f", and waits for finalizer {finalizers}" if finalizers else "")
