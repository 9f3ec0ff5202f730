"""Adds to a comparison what its charts need beside the writes of their objects."""

from gitopsd.model import clock
from gitopsd.model.objects import Kind
from gitopsd.planning.comparison import ComparisonResult
from gitopsd.planning.wanted import DesiredState
from gitopsd.providers.kubernetes.scope import is_cluster_scoped
from gitopsd.reconcile.compare.context import CompareContext


def add_runs(context: CompareContext, desired: DesiredState, result: ComparisonResult) -> None:
    """A Sync that has no chart reads no run."""
    has_steps = any(step.release for step in result.changes)
    if not (desired.expanded.intent.charts or has_steps or context.runs.are_known):
        return
    from gitopsd.planning.charts.runs import Runs

    def is_namespaced(kind: Kind) -> bool:
        resource = context.api.discovery.find(kind)
        return resource.namespaced if resource else not is_cluster_scoped(kind)

    runs = Runs(desired, context.runs.all, context.desired_states.at, is_namespaced, clock.now())
    result.changes, result.waiting, waits = runs.plan(result.changes, result.waiting)
    result.waits += waits
