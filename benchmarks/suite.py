"""The order of the experiments, so that each leaves the cluster as the next one needs it."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import TypeVar

from benchmarks import usage
from benchmarks.project import Project
from benchmarks.results import Line, Unverified
from benchmarks.rig import Rig, open_rig
from benchmarks.rows import cold, memory, running
from benchmarks.rows.growth import growth
from benchmarks.rows.many_syncs import many_syncs
from benchmarks.session import open_session
from benchmarks.settings import Settings

T = TypeVar("T")

_WITHOUT_CONTROLLER = {"first-sync": cold.first_sync, "unchanged": cold.unchanged}
_WITH_CONTROLLER = {
    "idle": running.idle,
    "commit": running.commit,
    "hand-edit": running.hand_edit,
    "memory": memory.memory,
    "soak": memory.soak,
}
ROWS = (*_WITHOUT_CONTROLLER, *_WITH_CONTROLLER, "restart", "many-syncs", "start-up")

log = logging.getLogger("benchmarks")


@dataclass
class Suite:
    settings: Settings
    rows: Collection[str] = ROWS
    lines: list[Line] = field(default_factory=list)
    setting: dict[str, str] = field(default_factory=dict)
    """What it ran on."""

    def run(self) -> None:
        self.setting["Hardware"] = usage.hardware()
        if set(self.rows) - {"start-up"}:
            log.info("starting the control plane and the fleet")
            with open_rig(self.settings) as rig:
                self._on_cluster(rig)
        self._attempt("start-up", None, cold.start_up, self.settings)

    def _on_cluster(self, rig: Rig) -> None:
        settings, version = self.settings, rig.kube.request("GET", "/version")["gitVersion"]
        self.setting["Cluster"] = (
            f"kube-apiserver {version} and etcd (without fsync) on the same cores, "
            f"with {settings.nodes:,} Nodes and {settings.pods:,} GPU Pods"
        )
        totals = {}
        for size in settings.sizes if set(self.rows) - {"many-syncs", "start-up"} else ():
            project = Project(rig, size)
            totals[size] = len(project.wanted)
            self.setting["Workload"] = (
                f"each size, plus {totals[size] - size} Packages and GPU resources, "
                "fetched from a git daemon on loopback"
            )
            self._at_size(project)
        self._attempt("many-syncs", None, many_syncs, rig)
        self.lines += growth(self.lines, totals)

    def _at_size(self, project: Project) -> None:
        size = project.size
        for row, experiment in _WITHOUT_CONTROLLER.items():
            self._attempt(row, size, experiment, project)
        rows = [row for row in _WITH_CONTROLLER if row in self.rows]
        if "soak" in rows and size != min(self.settings.sizes):
            rows.remove("soak")
        if rows:
            with open_session(project) as session:
                for row in rows:
                    self._attempt(row, size, _WITH_CONTROLLER[row], session)
        self._attempt("restart", size, running.restart, project)

    def _attempt(
        self, row: str, size: int | None, experiment: Callable[[T], list[Line]], subject: T
    ) -> None:
        """One row that fails does not cost the figures of the others."""
        if row not in self.rows:
            return
        log.info("%s%s", row, f", {size:,} objects" if size else "")
        try:
            lines = experiment(subject)
        except Unverified as problem:
            lines = [Line(row, size, "", "", None, str(problem), verified=False)]
        for line in lines:
            log.info("  %s: %s", line.work, line.measured or line.limit)
        self.lines += lines
