"""Commands from a cold process, beside kubectl."""

import json
from collections.abc import Sequence
from dataclasses import replace

from benchmarks import usage
from benchmarks.program import Program
from benchmarks.project import Project
from benchmarks.results import Line, Sample, beside_kubectl, middle, verify
from benchmarks.rows.memory import memory_line
from benchmarks.session import edit_by_hand, reports
from benchmarks.settings import REFERENCE_SIZE

_LOOKS = 2
"""For each repeat. They are short, and so the noisiest."""


def first_sync(project: Project) -> list[Line]:
    ours, theirs = [], []
    for _ in range(project.repeats):
        if project.rig.settings.kubectl:
            theirs.append(_kubectl_apply(project))
        ours.append(project.first_sync())
    for cost in (*ours, *theirs):
        _verify_dry_runs(project, cost)
    return [
        _beside_kubectl("first sync", project, 1.7, ours, theirs),
        memory_line("memory, first sync", project.size, middle(ours, "peak_mb")),
    ]


def unchanged(project: Project) -> list[Line]:
    project.ensure_synced()
    diffs, drifts, plans = [], [], []
    for _ in range(project.repeats):
        if project.rig.settings.kubectl:
            diffs.append(_kubectl_diff(project))
    for _ in range(project.repeats * _LOOKS):
        drifts.append(_look(project, "drift"))
        plans.append(_look(project, "plan", project.folder))
    _verify_changes_are_seen(project)
    return [
        _beside_kubectl("drift, nothing changed", project, 8, drifts, diffs),
        _beside_kubectl("plan, nothing changed", project, 8, plans, diffs),
    ]


def start_up(program: Program) -> list[Line]:
    """The example is the one that needs the models of every vendor."""
    return [
        _offline(program, "validate", 0.8, "Valid", "validate", program.examples / "tour"),
        _offline(program, "--help", 0.3, "Usage", "--help"),
    ]


def _kubectl_apply(project: Project) -> Sample:
    project.clear()
    with project.rig.metered() as cost:
        for mode in ("--dry-run=server", "--dry-run=none"):
            project.rig.kubectl("apply", "--server-side", mode, "-f", project.rendered, cost=cost)
    project.rig.verify_holds(project.wanted)
    return cost


def _kubectl_diff(project: Project) -> Sample:
    with project.rig.metered() as cost:
        project.rig.kubectl("diff", "--server-side", "-f", project.rendered, cost=cost)
    _verify_dry_runs(project, cost)
    return cost


def _verify_dry_runs(project: Project, cost: Sample) -> None:
    tried = {(r.resource, r.namespace, r.name) for r in cost.requests if r.dry_run}
    total = len(project.wanted)
    verify(len(tried) >= total, f"only {len(tried)} of {total} objects had a dry run")


def _look(project: Project, *arguments: object) -> Sample:
    with project.rig.metered() as cost:
        project.rig.gitopsd(*arguments, cost=cost)
    kinds = {body["kind"] for body in project.wanted}
    plurals = {project.rig.kube.path(kind).rpartition("/")[2] for kind in kinds}
    unread = plurals - {request.resource for request in cost.requests}
    verify(not unread, f"`{arguments[0]}` never read {sorted(unread)}")
    return cost


def _verify_changes_are_seen(project: Project) -> None:
    """Finding nothing counts only from commands that find what is there."""
    rig, edit = project.rig, edit_by_hand(project)
    found = json.loads(rig.gitopsd("drift", "-o", "json", exits=1))["drifts"]
    verify([reports(drift, edit) for drift in found] == [True], "`drift` missed a hand edit")
    _, body = project.commit_one_line()
    changes = json.loads(rig.gitopsd("plan", project.folder, "-o", "json", exits=1))["changes"]
    names = [change["object"]["name"] for change in changes]
    verify(body["metadata"]["name"] in names, "`plan` missed a change")
    rig.gitopsd("sync")


def _beside_kubectl(
    work: str, project: Project, target: float, ours: Sequence[Sample], theirs: Sequence[Sample]
) -> Line:
    line = beside_kubectl(work, project.size, ours, theirs)
    floor = middle(ours, "server_cpu") / usage.CORES
    judged = bool(theirs) and project.size == REFERENCE_SIZE
    return replace(
        line,
        target=f"{target:g}x kubectl" if judged else "",
        met=line.figures["ratio"] >= target if judged else None,
        limit=f"{line.limit}\nthe servers' floor is {floor:.2f} s",
        figures=line.figures | {"floor_seconds": floor},
        growing=(middle(ours), "s"),
    )


def _offline(program: Program, work: str, target: float, word: str, *arguments: object) -> Line:
    verify(word in program.run(*arguments), f'`{work}` did not print "{word}"')
    samples = [program.sample(*arguments) for _ in range(3 * program.settings.repeats)]
    seconds = middle(samples)
    limit = f"CPU: gitopsd {middle(samples, 'cpu'):.2f} s"
    figures = {"gitopsd": samples}
    return Line(work, None, f"{target} s", f"{seconds:.2f} s", seconds <= target, limit, figures)
