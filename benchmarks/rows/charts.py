"""A controller whose Sync has many charts, and a commit that touches none of them, or one."""

import os
import time
from contextlib import closing
from pathlib import Path

from benchmarks.controller import Controller
from benchmarks.events import Events
from benchmarks.results import Line, Sample, middle
from benchmarks.rig import Rig, sync_manifest
from benchmarks.workload import TEAMS, manifest
from gitopsd import programs
from gitopsd.model.fields.paths import dig
from gitopsd.model.objects import API_VERSION
from gitopsd.model.record import Json

CHARTS, OBJECTS = 20, 10
_TEMPLATE = f"""{{{{ range until {OBJECTS} }}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {{name: "{{{{ $.Release.Name }}}}-{{{{ . }}}}"}}
data: {{revision: "{{{{ $.Values.revision }}}}"}}
{{{{ end }}}}
"""


def charts(rig: Rig) -> list[Line]:
    rig.program.require("--offline", "plan")
    rig.clear()
    repository, runs = rig.git.repository("charts"), rig.sandbox.folder / "helm-runs"
    about = {"apiVersion": "v2", "name": "app", "version": "1.0.0"}
    files = {f"cluster/app{n}.yaml": _release(n, "first") for n in range(CHARTS)}
    repository.commit({"app/Chart.yaml": about, "app/templates/a.yaml": _TEMPLATE, **files})
    rig.kube.create(sync_manifest("charts", repository.url, "cluster"))
    rig.env["PATH"] = f"{_counting_helm(runs)}{os.pathsep}{rig.env['PATH']}"
    rig.gitopsd("sync")
    controller = Controller(rig)

    def commit(file: str, body: Json, revision: str) -> tuple[Sample, int]:
        repository.commit({file: body})
        runs.write_text("")
        with controller.metered() as cost:
            began = time.monotonic()
            controller.announce_push(repository.url)
            arrived = events.until(lambda it: dig(it, "data", "revision") == revision, revision)
            cost.seconds = arrived - began
            controller.await_quiet()
        return cost, len(runs.read_text())

    with controller.process, closing(Events(rig.sandbox, "ConfigMap")) as events:
        controller.await_first_pass()
        controller.await_quiet()
        rounds = range(rig.settings.commits)
        plain = [commit("cluster/plain.yaml", _plain(f"p{n}"), f"p{n}") for n in rounds]
        one = [commit("cluster/app0.yaml", _release(0, f"c{n}"), f"c{n}") for n in rounds]
    return [_line("none", plain, 0, 0.5), _line("one", one, 1, None)]


def _line(touched: str, taken: list[tuple[Sample, int]], renders: int, most: float | None) -> Line:
    samples, counts = [cost for cost, _ in taken], {count for _, count in taken}
    return Line(
        f"a commit that touches {touched} of {CHARTS} charts",
        None,
        f"{renders} runs of Helm" + (f"; {most} s" if most else ""),
        f"{max(counts)} runs; {middle(samples):.2f} s",
        counts == {renders} and middle(samples) <= (most or float("inf")),
        f"the slowest of {len(samples)} took {max(cost.seconds for cost in samples):.2f} s",
        {"gitopsd": samples},
    )


def _release(number: int, revision: str) -> Json:
    spec = {"chart": {"path": "../app"}, "values": {"revision": revision}}
    return manifest(API_VERSION, "HelmChart", f"app{number}", TEAMS[0], spec=spec)


def _plain(revision: str) -> Json:
    return manifest("v1", "ConfigMap", "plain", TEAMS[0], data={"revision": revision})


def _counting_helm(runs: Path) -> Path:
    """The folder of a `helm` that adds a byte to `runs`, and then is the real one."""
    real, folder = programs.find("helm") or programs.installed("helm"), runs.with_name("counting")
    folder.mkdir(exist_ok=True)
    (folder / "helm").write_text(f'#!/bin/sh\nprintf . >> "{runs}"\nexec "{real}" "$@"\n')
    (folder / "helm").chmod(0o755)
    return folder
