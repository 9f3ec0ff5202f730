"""All that is needed to compare one Sync with its cluster, and nothing that writes."""

from collections.abc import Callable
from functools import cache

from gitopsd.cluster.table import OnChange
from gitopsd.model.findings import failure
from gitopsd.model.objects import ObjectId, digest
from gitopsd.model.ownership import Owner
from gitopsd.model.resources import Source, Sync
from gitopsd.model.snapshot import Snapshot
from gitopsd.model.views import Observer
from gitopsd.planning.inventory import Revision
from gitopsd.reconcile.compare.comparer import Comparer
from gitopsd.reconcile.compare.context import CompareContext
from gitopsd.reconcile.compare.dry_run import DryRunner
from gitopsd.reconcile.inputs.cluster import Target
from gitopsd.reconcile.inputs.desired import DesiredStates
from gitopsd.reconcile.inputs.git import FetchResult, GitSource, Sources
from gitopsd.reconcile.state.store import Store

NO_SOURCE = Source.model_construct(url="", ref="", path="", secret_ref=None)


def _ignore(old: object, new: object) -> None:
    """A command has no watches."""


class Inspector:
    def __init__(
        self,
        sync: Sync | None,
        target: Target,
        store: Store,
        feed: GitSource,
        sources: Sources,
        digest_key: Callable[[], bytes],
        observer: Observer,
        *,
        dry_runs: bool = True,
        on_object: OnChange = _ignore,
        on_surroundings: OnChange = _ignore,
    ) -> None:
        key = cache(digest_key)

        def seal(id: ObjectId, plain: str) -> str:
            return digest(plain, key()) if id.kind == "Secret" and not id.group else plain

        self.feed = feed
        self.goals = DesiredStates(target.api, sources.loader(feed.source), seal, feed.at)
        owner = Owner(sync.metadata.namespace, sync.name) if sync else None
        previewer = DryRunner(target.api, dry_runs)
        comparison = CompareContext(
            target.api, previewer, self.goals, seal, owner, store.still_wants
        )
        self.planner = Comparer(target, comparison, observer, on_object, on_surroundings)
        if sync:
            self.follow(sync)

    def follow(self, sync: Sync) -> None:
        revision = sync.status.revision
        self.goals.applied = Revision(revision, self.feed.folder) if revision else None

    def snapshot(self, sync: Sync, answer: FetchResult) -> Snapshot | None:
        """What the cluster should follow. None where Git has never answered."""
        pin = sync.status.pin
        return self.commit(pin.commit) if pin else answer.tip

    def commit(self, id: str) -> Snapshot:
        snapshot = self.feed.at(id)
        if snapshot is None:
            error = self.feed.answer and self.feed.answer.error
            if error:
                raise failure(error.code, error.message, error.hint)
            raise failure(
                "source/commit-gone",
                f"commit {id[:8]} is no longer in the repository",
                "A force-push may have removed it. Roll back to another commit, or resume.",
            )
        return snapshot
