"""What a running controller takes to start, to wait, and to answer a change."""

import time
from contextlib import ExitStack
from statistics import median

from benchmarks import usage
from benchmarks.controller import Controller, beyond_renewals
from benchmarks.project import Project
from benchmarks.results import Figure, Line, Sample, costs, middle, percentile, tally, verify
from benchmarks.session import Session, watching
from benchmarks.workload import identity
from gitopsd.model.clock import parse_duration
from gitopsd.model.resources import SyncSpec

_BETWEEN_EDITS = 0.1


def idle(session: Session) -> list[Line]:
    """For one polling interval of a Sync with the default settings."""
    git = session.project.rig.git
    seconds = parse_duration(SyncSpec.model_fields["interval"].default).total_seconds() + 1
    before = git.served()
    with session.controller.metered() as cost:
        time.sleep(seconds)
    cost.seconds = seconds
    verify(git.served().since(before).connections, "the idle controller never polled Git")
    verify(any(r.resource == "leases" for r in cost.requests), "no Lease was renewed")
    others, percent = beyond_renewals(cost.requests), cost.cpu / seconds * 100
    line = Line(
        "idle",
        session.project.size,
        "only renewals; 1% of a core",
        f"{len(others)} other requests; {percent:.2f}%",
        not others and percent < 1,
        f"in {seconds:g} s: {_listed(tally(cost.requests))}",
        {"percent_of_a_core": percent, "gitopsd": [cost]},
        compared=[Figure("CPU", [cost.cpu], "s", resolution=usage.CPU_RESOLUTION)],
    )
    return [line]


def commit(session: Session) -> list[Line]:
    project, samples = session.project, []
    for _ in range(project.rig.settings.commits * project.repeats):
        with session.controller.metered() as cost:
            cost.seconds = session.commit()
            session.controller.await_quiet()
        cost.requests = beyond_renewals(cost.requests)
        samples.append(cost)
    seconds, slowest = middle(samples), max(cost.seconds for cost in samples)
    most = max(len(cost.requests) for cost in samples)
    line = Line(
        "one-line commit",
        project.size,
        "0.5 s; 15 requests",
        f"{seconds:.2f} s; at most {most} requests",
        seconds <= 0.5 and most <= 15,
        f"{costs(samples)}; the slowest of {len(samples)} took {slowest:.2f} s",
        {"gitopsd": samples},
    )
    return [line]


def hand_edit(session: Session) -> list[Line]:
    project, samples, recorded = session.project, [], []
    for _ in range(project.rig.settings.edits * project.repeats):
        with session.controller.metered() as cost:
            until_recorded, cost.seconds = session.edit()
            time.sleep(_BETWEEN_EDITS)
        cost.requests = beyond_renewals(cost.requests)
        samples.append(cost)
        recorded.append(until_recorded)
    record, heal = percentile(recorded, 95), percentile([cost.seconds for cost in samples], 95)
    medians = f"{median(recorded) * 1000:.0f} and {middle(samples) * 1000:.0f} ms"
    line = Line(
        "hand edit, 95th percentile",
        project.size,
        "recorded 250 ms; healed 500 ms",
        f"{record * 1000:.0f} ms; {heal * 1000:.0f} ms",
        record <= 0.25 and heal <= 0.5,
        f"{costs(samples)}; the medians of {len(samples)} are {medians}",
        {"recorded_seconds": recorded, "gitopsd": samples},
        compared=[
            Figure("median recorded", recorded, "s"),
            Figure("median healed", [cost.seconds for cost in samples], "s"),
        ],
    )
    return [line]


def restart(project: Project) -> list[Line]:
    project.ensure_synced()
    samples = [_restart(project) for _ in range(project.repeats)]
    names = {identity(body)[1:] for body in project.wanted}
    others = [beyond_renewals(cost.requests) for cost in samples]
    writes = max(sum(r.writes for r in requests) for requests in others)
    single = max(sum((r.namespace, r.name) in names for r in requests) for requests in others)
    line = Line(
        "restart, nothing changed",
        project.size,
        "no write but Leases; no request per object",
        f"{writes} writes; {single} per object; {middle(samples):.2f} s",
        not writes and not single,
        costs(samples),
        {"gitopsd": samples},
        growing=(middle(samples), "s"),
    )
    return [line]


def _restart(project: Project) -> Sample:
    rig = project.rig
    with ExitStack() as stack:
        with rig.metered() as cost:
            controller = Controller(rig)
            pid = stack.enter_context(controller.process).pid
            cost.seconds = controller.await_first_pass()
            controller.await_quiet()
            cost.cpu, cost.peak_mb = usage.cpu_seconds(pid), usage.peak_mb(pid)
        # Doing nothing counts only from a controller that is on guard.
        Session(project, controller, stack.enter_context(watching(rig))).edit()
    return cost


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())
