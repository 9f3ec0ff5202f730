"""A plan for one who may read the fleet but not all of a Sync's objects, as on-call may."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from gitopsd.intent.loader import Loader
from gitopsd.model.findings import Finding, errors
from gitopsd.model.live import Live
from gitopsd.model.objects import SECRET, ObjectId
from gitopsd.model.plan import Plan
from gitopsd.model.resources import Sync
from gitopsd.model.snapshot import Snapshot
from gitopsd.planning.inventory import Entries, Revision
from gitopsd.planning.offline import compare
from gitopsd.planning.records import whole_hold
from gitopsd.planning.wanted import DesiredState
from gitopsd.providers import pipeline
from gitopsd.providers.context import Context
from gitopsd.reconcile.charts import Charts
from gitopsd.reconcile.inputs.git import folder_of
from gitopsd.reconcile.offline import goal_of

Commits = Callable[[str], Snapshot]


def estimate(
    sync: Sync, entries: Entries, at: Commits, snapshot: Snapshot, folder: str, live: Live
) -> Plan:
    """What was applied stands in for the objects. The nodes and pods are the cluster's."""
    goal = partial(goal_of, Loader(), charts=Charts())
    base = _applied(sync, entries, lambda revision: goal(at(revision.commit), revision.folder))
    head = goal(snapshot, folder)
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
    findings += plan.findings
    update = {"cluster": sync.name, "commit": snapshot.commit, "findings": findings}
    return plan.model_copy(update=update)


def _applied(
    sync: Sync, entries: Entries, goal_at: Callable[[Revision], DesiredState]
) -> DesiredState:
    """An object that is held or waiting is still as an earlier commit wanted it, or absent."""
    goal = cache(goal_at)
    status = sync.status
    latest: DesiredState = goal(Revision(status.revision, folder_of(sync.spec.source)))
    held = (
        change for hold in status.holds for change in whole_hold(hold).changes if not change.healing
    )
    wanted = dict(latest.wanted)
    others = {*(change.object.id for change in held), *(wait.object.id for wait in status.waits)}
    if status.partial:
        others |= _written_since(entries, latest, status.partial)
    for id in others:
        wanted.pop(id, None)
        if id in entries and (earlier := goal(entries[id].revision).wanted.get(id)):
            wanted[id] = earlier
    return replace(latest, wanted=wanted)


def _written_since(entries: Entries, applied: DesiredState, partial: str) -> set[ObjectId]:
    """What approvals, or a sync that failed midway, have taken from later commits."""
    differing = {
        id
        for id, entry in entries.items()
        if id not in applied.wanted
        or entry.revision.commit == partial
        or (id.type != SECRET and entry.wanted != applied.wanted[id].digest)  # Its digest is keyed.
    }
    return differing | (applied.wanted.keys() - entries.keys())
