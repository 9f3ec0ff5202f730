"""Every page, at the size of a real fleet, as an administrator and as on-call."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import urllib3
import yaml

from benchmarks import workload
from benchmarks.controller import Controller
from benchmarks.events import PATIENCE
from benchmarks.results import Line, verify
from benchmarks.rig import Rig, sync_manifest
from benchmarks.workload import manifest
from gitopsd.model.fields.paths import dig
from gitopsd.model.objects import DEFAULT_NAMESPACE
from gitopsd.sandbox.repository import ScratchRepository
from gitopsd.sandbox.waiting import wait_for

NODES, PODS, DRIFTS, SYNCS = 1000, 5000, 500, 20
_OWN_DRIFTS = 310
"""Of the Sync with the GPUs. The other Syncs share the rest."""
_ROLE = "gitopsd-on-call"


class Site(NamedTuple):
    url: str
    repository: ScratchRepository
    tokens: dict[str, str]
    paths: list[str]


def pages(rig: Rig) -> list[Line]:
    rig.program.require("--all-syncs", "drift")
    with large_site(rig) as site:
        _verify_counts(rig, site)
        return [_line(site, role, rig.settings.repeats) for role in site.tokens]


@contextmanager
def large_site(rig: Rig) -> Iterator[Site]:
    """The Sync `prod` holds a driver bump, and hand edits stand in all."""
    rig.clear()
    for path in (rig.kube.path("Pod", namespace="training"), rig.kube.path("Node")):
        rig.kube.request("DELETE", path, {"gracePeriodSeconds": 0})
    rig.kube.apply_all(workload.fleet(NODES, PODS))
    each = (DRIFTS - _OWN_DRIFTS) // (SYNCS - 1)
    counts = {"prod": _OWN_DRIFTS} | {f"edge-{n}": each for n in range(1, SYNCS)}
    maps = {
        name: [manifest("v1", "ConfigMap", f"{name}-{n}", workload.TEAMS[0]) for n in range(count)]
        for name, count in counts.items()
    }
    repository, gpus = rig.git.repository("pages"), workload.definitions()[1:]
    files = {f"{name}/maps.yaml": [it | {"data": {"a": "1"}} for it in maps[name]] for name in maps}
    repository.commit(files | {"prod/gpus.yaml": gpus}, "Start")
    rig.kube.apply_all(sync_manifest(name, repository.url, name, policy="apply") for name in maps)
    controller = Controller(rig)

    def total(field: str) -> int:
        syncs = rig.kube.list("Sync", DEFAULT_NAMESPACE)
        found = (dig(sync, "status", field, default=0) for sync in syncs)
        return sum(value if isinstance(value, int) else bool(value) for value in found)

    with controller.process:
        wait_for(lambda: total("revision") == SYNCS, "the first syncs", PATIENCE)
        edited = (it | {"data": {"a": "2"}} for own in maps.values() for it in own)
        rig.kube.apply_all(edited, manager="kubectl-edit")
        gpus[0]["spec"]["policy"] = {"driver": {"version": "595.58.03"}}
        repository.commit({"prod/gpus.yaml": gpus}, "Bump the driver")
        controller.announce_push(repository.url)
        wait_for(lambda: (total("drifted"), total("holds")) == (DRIFTS, 1), "drift", PATIENCE)
        controller.await_quiet()
        tokens = {"admin": rig.sandbox.tokens["admin"], "on-call": _on_call(rig)}
        yield Site(controller.url, repository, tokens, _paths(rig))


def _on_call(rig: Rig) -> str:
    roles = rig.program.examples.parent / "config" / "rbac" / "on-call.yaml"
    subject = {"kind": "ServiceAccount", "name": "on-call", "namespace": DEFAULT_NAMESPACE}
    bound = {"subjects": [subject], "roleRef": {"kind": "ClusterRole", "name": _ROLE}}
    rig.kube.apply(yaml.safe_load(roles.read_text()))
    rig.kube.apply(manifest("v1", "ServiceAccount", "on-call", DEFAULT_NAMESPACE))
    rig.kube.apply(manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", _ROLE, **bound))
    return rig.kubectl("create", "token", "on-call", "-n", DEFAULT_NAMESPACE).strip()


def _paths(rig: Rig) -> list[str]:
    status = rig.kube.get("Sync", "prod", DEFAULT_NAMESPACE)["status"]
    operations = rig.kube.list("Operation", DEFAULT_NAMESPACE)
    first = min(it["metadata"]["name"] for it in operations if it["spec"]["sync"] == "prod")
    own = ("", "/holds", "/drift", "/fleet", f"/fleet?hold={status['holds'][0]['id']}", "/objects")
    own += ("/history", f"/history/{first}", "/rollout", "/suspend", "/ack", "/sync", "/resume")
    own += (f"/rollback?to={status['applied'][-1]['id']}",)
    return ["/", "/drift", *(f"/syncs/prod{path}" for path in own)]


def _get(site: Site, role: str, path: str, accept: str) -> urllib3.BaseHTTPResponse:
    headers = {"Authorization": f"Bearer {site.tokens[role]}", "Accept": accept}
    answer = urllib3.request("GET", site.url + path, headers=headers, timeout=PATIENCE)
    verify(answer.status == 200, f"{path} answered {role} with {answer.status}")
    return answer


def _verify_counts(rig: Rig, site: Site) -> None:
    command = ("plan", site.repository.path / "prod", "--sync", "prod", "-o", "json")
    planned = json.loads(rig.gitopsd(*command, exits=1))["impact"]
    for role in site.tokens:
        html = _get(site, role, "/syncs/prod/holds", "text/html").data.decode()
        for label, key in (("Nodes affected", "nodes"), ("GPU pods to stop", "pods")):
            shown = html.partition(f"{label}</dt>")[2].partition("</dd>")[0].rpartition(">")[2]
            verify(shown == f"{len(planned[key]):,}", f"{role} is shown {shown} {key}")
        drifts = _get(site, role, "/drift", "application/json").json()["drifts"]
        verify(len(drifts) == DRIFTS, f"{role} is shown {len(drifts)} drifts")


def _line(site: Site, role: str, repeats: int) -> Line:
    def seconds(path: str) -> float:
        began = time.monotonic()
        _get(site, role, path, "text/html")
        return time.monotonic() - began

    times = {p: sorted(seconds(p) for _ in range(repeats))[repeats // 2] for p in site.paths}
    slowest = sorted(times, key=times.get, reverse=True)[:4]
    return Line(
        f"the slowest of {len(times)} pages, as {role}",
        None,
        "1 s",
        f"{times[slowest[0]]:.2f} s",
        times[slowest[0]] < 1,
        "; ".join(f"{path.partition('?')[0]} {times[path]:.2f} s" for path in slowest),
        {"seconds": times},
    )
