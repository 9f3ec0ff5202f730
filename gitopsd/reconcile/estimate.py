"""A plan for one who may read the fleet but not all of a Sync's objects, as on-call may."""

from gitopsd.intent.loader import Loader
from gitopsd.model.findings import Finding, errors
from gitopsd.model.live import Live
from gitopsd.model.plan import Plan
from gitopsd.model.resources import Sync
from gitopsd.model.snapshot import Snapshot
from gitopsd.planning.offline import compare
from gitopsd.providers import pipeline
from gitopsd.providers.context import Context
from gitopsd.reconcile.feed import folder_of
from gitopsd.reconcile.offline import goal_of


def estimate(sync: Sync, applied: Snapshot, snapshot: Snapshot, folder: str, live: Live) -> Plan:
    """The applied commit stands in for the objects. The nodes and pods are the cluster's."""
    loader = Loader()
    base = goal_of(loader, applied, folder_of(sync.spec.source))
    head = goal_of(loader, snapshot, folder)
    context = Context(head.expanded.intent.settings.facts, live)
    caveat = Finding(
        severity="warning",
        code="plan/estimated",
        message=f"this compares with the applied commit {sync.status.revision[:7]}, "
        "since you may not read all of the Sync's objects",
        hint="Hand edits are left out; `gitopsd drift` shows the recorded ones.",
    )
    findings = (*pipeline.check(head.expanded, context), *head.findings, caveat)
    plan = Plan() if errors(head.expanded.findings) else compare(base, head, context)
    update = {"cluster": sync.name, "commit": snapshot.commit, "findings": findings}
    return plan.model_copy(update=update)
