"""A review of one HelmRelease in a large Flux repository."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.program import Program
from benchmarks.results import Line, middle, verify
from gitopsd.model.record import Json
from gitopsd.sandbox.repository import ScratchRepository

NAMESPACES, APPS = 20, 20
_TARGET = 3
_OPERATOR = "apps/team-0/gpu-operator/app/release.yaml"


def flux_plan(program: Program) -> list[Line]:
    """Laid out as most are: a Flux Kustomization for each app, gathered by namespace."""
    program.require("--review", "plan")
    with tempfile.TemporaryDirectory(prefix="gitopsd-") as name:
        repository, files = ScratchRepository(Path(name)), dict(_files())
        repository.commit(files)
        repository.write({_OPERATOR: _release("gpu-operator", "595.91.07")})
        command = ("plan", name, "--base", "main", "-o", "json")
        verdict = json.loads(program.run(*command, exits=1))["verdict"]
        verify(verdict == "disruptive", f"the driver bump reads {verdict}")
        plans, tours = [], []
        for _ in range(3 * program.settings.repeats):
            plans.append(program.sample(*command, exits=1))
            tours.append(program.sample("validate", program.examples / "tour"))
    ratio = middle(plans) / middle(tours)
    return [
        Line(
            f"review of one HelmRelease among {len(files):,} files",
            None,
            f"{_TARGET}x the time of validate",
            f"{middle(plans):.2f} s, {ratio:.2f}x",
            ratio <= _TARGET,
            f"CPU: gitopsd {middle(plans, 'cpu'):.2f} s",
            {"gitopsd": plans},
        )
    ]


def _files() -> Iterator[tuple[str, Json]]:
    teams = [f"team-{n}" for n in range(NAMESPACES)]
    yield "clusters/prod/apps.yaml", _flux("apps", "apps")
    yield "apps/kustomization.yaml", {"resources": teams}
    for team in teams:
        apps = [f"{team}-app-{n}" for n in range(APPS)] + ["gpu-operator"] * (team == teams[0])
        listed = [f"{app}/ks.yaml" for app in apps]
        yield f"apps/{team}/kustomization.yaml", {"namespace": team, "resources": listed}
        for app in apps:
            folder = f"apps/{team}/{app}/app"
            own = {
                "release.yaml": _release(app, "580.126.20"),
                "source.yaml": _source(app),
                "settings.yaml": _object("v1", "ConfigMap", app) | {"data": {"mode": "safe"}},
            }
            yield f"apps/{team}/{app}/ks.yaml", _flux(app, folder)
            yield f"{folder}/kustomization.yaml", {"namespace": team, "resources": list(own)}
            yield from ((f"{folder}/{file}", body) for file, body in own.items())


def _object(api_version: str, kind: str, name: str) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}


def _flux(name: str, path: str) -> Json:
    spec = {"path": f"./{path}", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
    return _object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name) | {"spec": spec}


def _source(app: str) -> Json:
    spec = {"url": f"oci://charts.example.com/{app}", "ref": {"tag": "v26.3.3"}}
    return _object("source.toolkit.fluxcd.io/v1", "OCIRepository", app) | {"spec": spec}


def _release(app: str, driver: str) -> Json:
    values = {"driver": {"version": driver}} if app == "gpu-operator" else {"replicas": 2}
    spec = {"chartRef": {"kind": "OCIRepository", "name": app}, "values": values}
    return _object("helm.toolkit.fluxcd.io/v2", "HelmRelease", app) | {"spec": spec}
