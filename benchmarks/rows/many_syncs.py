"""Many small Syncs of one repository, in one process."""

from contextlib import ExitStack, closing
from dataclasses import replace

from benchmarks import usage, workload
from benchmarks.controller import Controller
from benchmarks.events import Events
from benchmarks.git_host import Served
from benchmarks.results import Figure, Line, Sample, beside_kubectl, middle
from benchmarks.rig import Rig, sync_manifest
from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json

_EACH = 20
_TARGET_MB = 300


class _Repository:
    def __init__(self, rig: Rig) -> None:
        self.git = rig.git.repository("many")
        self.names = [f"sync-{n:03}" for n in range(rig.settings.syncs)]
        self.objects = workload.objects(len(self.names) * _EACH)
        for n, name in enumerate(self.names):
            self.git.write(workload.in_files(self.objects[n * _EACH :][:_EACH], name))
        self.tip = self.git.commit()
        self.git.git("gc")


def many_syncs(rig: Rig) -> list[Line]:
    repository = _Repository(rig)
    ours, theirs, fetches = [], [], []
    for _ in range(rig.settings.long_repeats):
        if rig.settings.kubectl:
            theirs.append(_kubectl(rig, repository))
        cost, at_start, after_push = _controller(rig, repository)
        ours.append(cost)
        fetches.append((at_start, after_push))
    work, size = f"{len(repository.names)} Syncs", len(repository.objects)
    synced, peak = (
        beside_kubectl(f"{work}: all synced", size, ours, theirs),
        middle(ours, "peak_mb"),
    )
    if theirs:
        synced = replace(synced, target="sooner than kubectl", met=synced.figures["ratio"] > 1)
    start, push = (max(column) for column in zip(*fetches, strict=True))
    return [
        synced,
        Line(
            f"{work}: fetches",
            size,
            "one serves all",
            f"{start.packs} at the start; {push.packs} for a push",
            start.packs == push.packs == 1,
            f"connections to Git, looks at the tip included: {start.connections}; "
            f"{push.connections}",
            {"at_start": start._asdict(), "for_a_push": push._asdict()},
            compared=[Figure("", [start.packs + push.packs], "fetches")],
        ),
        Line(
            f"{work}: memory",
            size,
            f"{_TARGET_MB} MB",
            f"{peak:.0f} MB at the peak",
            peak <= _TARGET_MB,
            figures={"peak_mb": peak},
            compared=[Figure("", [peak], "MB")],
        ),
    ]


def _kubectl(rig: Rig, repository: _Repository) -> Sample:
    """With no dry run, which gitopsd does make."""
    rig.clear()
    with rig.metered() as cost:
        for name in repository.names:
            rig.kubectl("apply", "--server-side", "-f", repository.git.path / name, cost=cost)
    rig.verify_holds(repository.objects)
    return cost


def _controller(rig: Rig, repository: _Repository) -> tuple[Sample, Served, Served]:
    rig.clear()
    url = repository.git.url
    # No poll falls into the run, so each fetch that is counted has a cause.
    rig.kube.apply_all(sync_manifest(name, url, name, interval="24h") for name in repository.names)
    before = rig.git.served()
    with ExitStack() as stack:
        events = stack.enter_context(closing(Events(rig.sandbox, "Sync")))
        with rig.metered() as cost:
            controller = Controller(rig)
            pid = stack.enter_context(controller.process).pid
            cost.seconds = _await_all(events, repository) - controller.started
            cost.cpu = usage.cpu_seconds(pid)
        rig.verify_holds(repository.objects)
        synced = rig.git.served()
        repository.tip = repository.git.commit({"README.md": f"After {repository.tip}\n"})
        controller.announce_push(url)
        _await_all(events, repository)
        cost.peak_mb = usage.peak_mb(pid)
    return cost, synced.since(before), rig.git.served().since(synced)


def _await_all(events: Events, repository: _Repository) -> float:
    behind = set(repository.names)

    def is_last(sync: Json) -> bool:
        if dig(sync, "status", "revision") == repository.tip:
            behind.discard(sync["metadata"]["name"])
        return not behind

    return events.until(is_last, "every Sync to reach the tip")
