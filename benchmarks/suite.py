"""The order of the experiments, so that each leaves the cluster as the next one needs it."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from benchmarks import usage
from benchmarks.program import Program
from benchmarks.project import Project
from benchmarks.results import Line, Unverified
from benchmarks.rig import Rig, open_rig
from benchmarks.rows import cold, memory, running
from benchmarks.rows.charts import charts
from benchmarks.rows.fleet_plan import fleet_plan
from benchmarks.rows.flux_plan import flux_plan
from benchmarks.rows.growth import growth
from benchmarks.rows.many_syncs import many_syncs
from benchmarks.rows.pages import pages
from benchmarks.rows.rollout import rollout
from benchmarks.session import Session, open_session

T = TypeVar("T")
Rows = Mapping[str, Callable[[T], list[Line]]]

# A row goes into the table of what it takes. Those of a Project or Session run at each size.
_WITHOUT_CONTROLLER: Rows[Project] = {
    "first-sync": cold.first_sync,
    "unchanged": cold.unchanged,
}
_WITH_CONTROLLER: Rows[Session] = {
    "idle": running.idle,
    "commit": running.commit,
    "hand-edit": running.hand_edit,
    "memory": memory.memory,
    "soak": memory.soak,
}
_AFTER_CONTROLLER: Rows[Project] = {
    "restart": running.restart,
}
_ON_THE_FLEET: Rows[Rig] = {
    "many-syncs": many_syncs,
    "charts": charts,
    "pages": pages,  # Last, since it enlarges the fleet.
}
_OFFLINE: Rows[Program] = {
    "start-up": cold.start_up,
    "fleet-plan": fleet_plan,
    "flux-plan": flux_plan,
    "rollout": rollout,
}
_SIZED = (*_WITHOUT_CONTROLLER, *_WITH_CONTROLLER, *_AFTER_CONTROLLER)
ROWS = (*_SIZED, *_ON_THE_FLEET, *_OFFLINE)

log = logging.getLogger("benchmarks")


@dataclass
class Suite:
    program: Program
    rows: Collection[str] = ROWS
    name: str = ""
    """The commit, where it is not this checkout."""
    lines: list[Line] = field(default_factory=list)
    setting: dict[str, str] = field(default_factory=dict)
    """What it ran on."""

    def run(self) -> None:
        self.program.await_turn()
        self.program.compile()
        self.setting["Hardware"] = usage.hardware()
        if set(self.rows) - set(_OFFLINE):
            self._say("starting the control plane and the fleet")
            with open_rig(self.program) as rig:
                self._on_cluster(rig)
        self._attempt(_OFFLINE, None, self.program)

    def _on_cluster(self, rig: Rig) -> None:
        settings, version = rig.settings, rig.kube.request("GET", "/version")["gitVersion"]
        self.setting["Cluster"] = (
            f"kube-apiserver {version} and etcd (without fsync) on the same cores, "
            f"with {settings.nodes:,} Nodes and {settings.pods:,} GPU Pods"
        )
        totals = {}
        for size in settings.sizes if set(self.rows) & set(_SIZED) else ():
            project = Project(rig, size)
            totals[size] = len(project.wanted)
            self.setting["Workload"] = (
                f"each size, plus {totals[size] - size} Packages and GPU resources, "
                "fetched from a git daemon on loopback"
            )
            self._at_size(project)
        self._attempt(_ON_THE_FLEET, None, rig)
        self.lines += growth(self.lines, totals)

    def _at_size(self, project: Project) -> None:
        size = project.size
        self._attempt(_WITHOUT_CONTROLLER, size, project)
        rows = dict(_WITH_CONTROLLER)
        if size != min(project.rig.settings.sizes):
            del rows["soak"]
        if set(self.rows) & set(rows):
            with open_session(project) as session:
                self._attempt(rows, size, session)
        self._attempt(_AFTER_CONTROLLER, size, project)

    def _attempt(self, rows: Rows[T], size: int | None, subject: T) -> None:
        """One row that fails does not cost the figures of the others."""
        for row in (row for row in rows if row in self.rows):
            self.program.turns.next_row(self.program.side)
            self._say(f"{row}, {size:,} objects" if size else row)
            try:
                lines = rows[row](subject)
            except Unverified as problem:
                lines = [Line(row, size, "", "", None, str(problem), verified=False)]
            for line in lines:
                self._say(f"  {line.work}: {line.measured or line.limit}")
            self.lines += lines

    def _say(self, text: str) -> None:
        log.info("%s%s", f"[{self.name}] " if self.name else "", text)
