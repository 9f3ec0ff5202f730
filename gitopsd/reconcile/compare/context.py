"""What the comparison of each object has at hand."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from gitopsd.cluster.api import Api, version_of
from gitopsd.model.findings import Finding
from gitopsd.model.objects import ObjectId
from gitopsd.model.ownership import Owner
from gitopsd.model.record import Json
from gitopsd.planning.fields.content import live_digest
from gitopsd.planning.fields.diff import differences, field_changes
from gitopsd.planning.inventory import Entry, Revision, Role
from gitopsd.planning.steps import Apply, Read, Replace
from gitopsd.planning.wanted import Seal, Wanted
from gitopsd.providers.base import State
from gitopsd.providers.kubernetes.workloads import deletes_claims
from gitopsd.reconcile.compare.api_errors import classify_error
from gitopsd.reconcile.compare.dry_run import DryRun, DryRunner
from gitopsd.reconcile.compare.other_syncs import OtherSyncs
from gitopsd.reconcile.compare.pod_needs import PodNeeds
from gitopsd.reconcile.inputs.desired import DesiredStates
from gitopsd.reconcile.state.chart_runs import ChartRuns

_UNVALIDATED = "Not validated: its API is not known to honour a dry run, so none was sent."


@dataclass(frozen=True)
class CompareContext:
    """The cluster, the Sync, and the commit that is being compared."""

    api: Api
    dry_runner: DryRunner
    desired_states: DesiredStates
    seal: Seal
    owner: Owner | None
    other_syncs: OtherSyncs
    pods: PodNeeds
    runs: ChartRuns
    revision: Revision = field(default=Revision("", ""))
    wanted: Mapping[ObjectId, Wanted] = field(default_factory=dict)
    operator_resources: State = field(default_factory=dict)
    setup: Collection[ObjectId] = ()
    """The objects that the GPU forecast reads."""
    unserved: Collection[ObjectId] = ()
    """What the commit wants, of kinds that neither the cluster nor the commit defines."""
    allowed: Collection[str] = ()
    """The codes of the findings that the Cluster allows."""

    def forget(self) -> None:
        """Drops what was looked up for the comparison before."""
        self.dry_runner.forget()
        self.other_syncs.forget()
        self.pods.forget()

    def serves(self, id: ObjectId, api_version: str) -> bool:
        return self.api.discovery.find(id.type, version_of(api_version)) is not None

    def get(self, id: ObjectId, api_version: str) -> Json | None:
        return self.api.get(id, version_of(api_version))

    def digest(self, live: Json) -> str:
        return self.seal(ObjectId.of(live), live_digest(live))

    def next_entry(self, wanted: Wanted) -> Entry:
        """The inventory's entry once the commit's version of an object is applied."""
        role: Role = "watched" if wanted.desired.writer else "owned"
        return Entry(wanted.api_version, self.revision, wanted.digest, role=role)

    def step(
        self, wanted: Wanted, live: Json | None, dry_run: DryRun, heals: Entry | None = None
    ) -> Apply | Replace:
        """The write that a dry run has tried: the commit's, or one that `heals` to an entry."""
        found = differences(live, dry_run.after, wanted.ignored) if live else ()
        assessed = wanted.id in self.setup
        manifest = wanted.manifest(self.owner, live)
        kept = None if dry_run.replaces else dry_run.after
        common: dict[str, Any] = {
            "id": wanted.id,
            "api_version": wanted.api_version,
            "release": None if heals else wanted.desired.release,
            "entry": heals or self.next_entry(wanted),
            "wanted": wanted,
            "manifest": manifest,
            "read": read_of(live) if live else None,
            "before": live if assessed else None,
            "after": dry_run.after if assessed else None,
            "deletes_claims": bool(live and deletes_claims(live, kept)),
            "webhooks": webhooks_of(live) if live else (),
            "notes": self.caveats(manifest),
            "warnings": tuple(_warning(wanted, text) for text in dry_run.warnings),
            "fields": field_changes(wanted.id, found),
            "healing": heals is not None,
            "error": classify_error(dry_run.error, wanted) if dry_run.error else None,
        }
        if dry_run.replaces:
            return Replace(**common)
        return Apply(action="update" if live else "create", rewrite=dry_run.rewrite, **common)

    def caveats(self, body: Json) -> tuple[str, ...]:
        untried = self.dry_runner.dry_runs and not self.dry_runner.tries(body)
        return (_UNVALIDATED,) if untried else ()


def _warning(wanted: Wanted, text: str) -> Finding:
    message = f"the API server warns of {wanted.id}: {text}"
    hint = "It is applied all the same, but its pods, or a later version, may be refused."
    return wanted.desired.finding("cluster/warning", (), message, hint, "warning")


def webhooks_of(live: Json) -> tuple[str, ...]:
    registers = live["apiVersion"].startswith("admissionregistration.k8s.io/")
    return tuple(hook["name"] for hook in live.get("webhooks") or ()) if registers else ()


def read_of(live: Json) -> Read:
    metadata = live["metadata"]
    return Read(metadata["uid"], metadata["resourceVersion"], live_digest(live))


def being_deleted(live: Json) -> str:
    """Why a write must wait, if it is: applying to such an object succeeds, and does nothing."""
    metadata = live["metadata"]
    if not metadata.get("deletionTimestamp"):
        return ""
    finalizers = ", ".join(metadata.get("finalizers", ()))
    return "it is being deleted" + (f", and waits for finalizer {finalizers}" if finalizers else "")
