"""Commands from a cold process, beside kubectl."""

import json
from collections.abc import Sequence

from benchmarks import commands, usage
from benchmarks.project import Project
from benchmarks.results import Line, Sample, costs, middle, verify
from benchmarks.rig import plain_environment
from benchmarks.rows.memory import memory_line
from benchmarks.session import edit_by_hand, reports
from benchmarks.settings import REFERENCE_SIZE, Settings
from gitopsd.cli.demo.stage import examples


def first_sync(project: Project) -> list[Line]:
    ours, theirs = [], []
    for _ in range(project.repeats):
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
    rig = project.rig
    diffs, drifts, plans = [], [], []
    for _ in range(project.repeats):
        with rig.metered() as cost:
            rig.kubectl("diff", "--server-side", "-f", project.rendered, cost=cost)
        _verify_dry_runs(project, cost)
        diffs.append(cost)
        drifts.append(_look(project, "drift"))
        plans.append(_look(project, "plan", project.folder))
    _verify_changes_are_seen(project)
    return [
        _beside_kubectl("drift, nothing changed", project, 8, drifts, diffs),
        _beside_kubectl("plan, nothing changed", project, 8, plans, diffs),
    ]


def start_up(settings: Settings) -> list[Line]:
    """The example is the one that needs the models of every vendor."""
    return [
        _offline(settings, "validate", 0.8, "Valid", "validate", examples() / "tour"),
        _offline(settings, "--help", 0.3, "Usage", "--help"),
    ]


def _kubectl_apply(project: Project) -> Sample:
    project.clear()
    with project.rig.metered() as cost:
        for mode in ("--dry-run=server", "--dry-run=none"):
            project.rig.kubectl("apply", "--server-side", mode, "-f", project.rendered, cost=cost)
    project.rig.verify_holds(project.wanted)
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
    seconds, kubectl = middle(ours), middle(theirs)
    ratio, judged = kubectl / seconds, project.size == REFERENCE_SIZE
    floor = middle(ours, "server_cpu") / usage.CORES
    return Line(
        work,
        project.size,
        f"{target:g}x kubectl" if judged else "",
        f"{ratio:.2f}x: {seconds:.2f} s, kubectl {kubectl:.2f} s",
        ratio >= target if judged else None,
        f"{costs(ours)}; the servers' floor is {floor:.2f} s\n{costs(theirs, 'kubectl')}",
        {"ratio": ratio, "floor_seconds": floor, "gitopsd": ours, "kubectl": theirs},
        growing=(seconds, "s"),
    )


def _offline(settings: Settings, work: str, target: float, word: str, *arguments: object) -> Line:
    command, env = [*commands.GITOPSD, *arguments], plain_environment()
    verify(word in commands.run(command, env), f'`{work}` did not print "{word}"')
    samples = [Sample() for _ in range(3 * settings.repeats)]
    for cost in samples:
        commands.run(command, env, cost)
    seconds = middle(samples)
    limit = f"CPU: gitopsd {middle(samples, 'cpu'):.2f} s"
    figures = {"gitopsd": samples}
    return Line(work, None, f"{target} s", f"{seconds:.2f} s", seconds <= target, limit, figures)
