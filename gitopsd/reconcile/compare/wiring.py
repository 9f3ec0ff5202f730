"""Puts together what it takes to compare one Sync with its cluster."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from gitopsd.model.objects import SECRET, ObjectId, digest
from gitopsd.model.ownership import Owner
from gitopsd.model.resources import Sync
from gitopsd.reconcile.charts import Charts
from gitopsd.reconcile.compare.context import CompareContext
from gitopsd.reconcile.compare.dry_run import DryRunner
from gitopsd.reconcile.compare.other_syncs import OtherSyncs
from gitopsd.reconcile.compare.pod_needs import PodNeeds
from gitopsd.reconcile.inputs.cluster import Target
from gitopsd.reconcile.inputs.desired import DesiredStates
from gitopsd.reconcile.inputs.git import GitSource
from gitopsd.reconcile.state.chart_runs import ChartRuns
from gitopsd.reconcile.state.charts import ChartCopies
from gitopsd.reconcile.state.store import Store

if TYPE_CHECKING:
    from gitopsd.reconcile.charts.archives import Access


def build_context(
    sync: Sync | None,
    target: Target,
    store: Store,
    source: GitSource,
    digest_key: Callable[[], bytes],
    *,
    dry_runs: bool = True,
    writes: bool = True,
) -> CompareContext:
    key = cache(digest_key)

    def seal(id: ObjectId, plain: str) -> str:
        return digest(plain, key()) if id[:2] == SECRET else plain

    owner = Owner(sync.metadata.namespace, sync.name) if sync else None
    copies = ChartCopies(store, sync) if sync else None

    def access() -> "Access":
        from gitopsd.reconcile.charts.archives import Access

        confined = bool(
            sync and (sync.spec.service_account_name or sync.spec.kubeconfig_secret_ref)
        )
        return Access(target.api, seal, owner, store.secret, copies, confined)

    keyring, charts = (
        source.keyring(sync, writes=writes),
        Charts(access, fetch=source.fetches_charts),
    )
    desired_states = DesiredStates(target.api, source, seal, keyring, charts)
    if sync:
        desired_states.follow(sync)
    dry_runner = DryRunner(target.api, dry_runs)
    others = OtherSyncs(sync, store, desired_states.at)
    pods = PodNeeds(target.api)
    runs = ChartRuns(store, sync, copies, required=writes)
    return CompareContext(target.api, dry_runner, desired_states, seal, owner, others, pods, runs)
