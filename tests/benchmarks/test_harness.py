"""The harness works. Nothing here depends on how fast anything is."""

import json
import subprocess
import sys

import pytest

from benchmarks import commands, report, usage, workload
from benchmarks.__main__ import main
from benchmarks.controller import beyond_renewals
from benchmarks.program import Program
from benchmarks.project import Project
from benchmarks.results import Line, Sample, Unverified, percentile
from benchmarks.rig import open_rig
from benchmarks.rows import cold, running
from benchmarks.rows.growth import growth
from benchmarks.session import open_session
from benchmarks.settings import Settings
from benchmarks.suite import Suite
from gitopsd.sandbox.audit import Request

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the harness reads /proc")

TINY = Program(
    Settings(sizes=(8,), repeats=1, nodes=5, pods=5, commits=1, edits=2, quiet_seconds=0.05)
)


@pytest.mark.cluster
def test_work_is_measured_and_verified_on_a_real_api_server():
    with open_rig(TINY) as rig:
        project = Project(rig, 8)
        lines = cold.first_sync(project)
        with open_session(project) as session:
            lines += running.commit(session) + running.hand_edit(session)

        rig.kube.patch("ConfigMap", "app-00000", {"data": {"mode": "other"}}, "team-0")
        rig.kube.delete("Service", "app-00002", "team-0")
        with pytest.raises(Unverified, match="2 objects are missing or differ"):
            rig.verify_holds(project.wanted)

    document = json.loads(report.as_json(Suite(TINY, lines=lines)))
    first, _, commit, edit = (line["figures"] for line in document["lines"])
    for client in ("gitopsd", "kubectl"):
        [cost] = first[client]
        assert cost["requests"]["dry-run services"] >= 2
        assert cost["requests"]["patch services"] == 2
        assert min(cost["cpu"], cost["apiserver_cpu"], cost["etcd_cpu"]) > 0
    assert commit["gitopsd"][0]["requests"]["patch jobqueues"] == 1
    assert len(edit["recorded_seconds"]) == 2


def test_the_workload_has_four_kinds_in_equal_parts_ten_to_a_file():
    objects = workload.objects(2_000)

    assert len(workload.in_files(objects, "cluster")) == 200
    assert len(set(map(workload.identity, objects))) == 2_000
    assert [sum(o["kind"] == kind for o in objects) for kind in workload.SETTINGS_AT] == [500] * 4
    kinds = [body["kind"] for body in workload.fleet(500, 2_000)]
    assert (kinds.count("Node"), kinds.count("Pod")) == (500, 2_000)


def test_a_command_that_fails_yields_no_figure():
    with pytest.raises(Unverified, match="exited with 1, not 0: broken"):
        commands.run([sys.executable, "-c", "raise SystemExit('broken')"], {}, Sample())


def test_memory_includes_child_processes():
    child = "import sys; held = b'x' * 60_000_000; print(flush=True); sys.stdin.read()"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", parent], **pipes) as process:
        process.stdout.readline()
        own, helper = usage.resident_mb(process.pid)

        assert own < 60 < helper < usage.peak_mb(process.pid)


def test_only_lease_writes_and_watches_are_renewals():
    asked = [("update", "leases"), ("watch", "nodes"), ("get", "leases"), ("list", "nodes")]
    requests = [Request(verb, resource, "", "", "admin", "/") for verb, resource in asked]

    assert beyond_renewals(requests) == requests[2:]


def test_the_95th_percentile_forgives_one_in_twenty():
    assert percentile([1] * 19 + [9], 95) == 1
    assert percentile([1] * 18 + [9, 9], 95) == 9


@pytest.mark.parametrize(("largest", "met"), [(10, True), (11, False)])
def test_growth_is_judged_against_the_number_of_objects(largest, met):
    lines = [
        Line("sync", size, "", "", None, growing=(seconds, "s"))
        for size, seconds in ((90, 1), (990, largest))
    ]

    [line] = growth(lines, {90: 100, 990: 1_000})

    assert (line.measured, line.met) == (f"{largest}.0x", met)


def test_the_table_tells_met_from_not_met_from_unverified(capsys):
    lines = [
        Line("quick", 200, "1 s", "0.5 s", True),
        Line("slow", 2_000, "1 s", "2 s", False, "the floor is 1.5 s"),
        Line("broken", 200, "", "", None, "[no] Drift came", verified=False),
    ]

    report.print_table(Suite(TINY, lines=lines, setting={"Hardware": usage.hardware()}))

    rows = [" ".join(row.split()) for row in capsys.readouterr().out.splitlines()]
    assert "quick 200 1 s 0.5 s met" in rows
    assert "slow 2,000 1 s 2 s not met the floor is 1.5 s" in rows
    assert "broken 200 FAILED [no] Drift came" in rows
    assert any(row.startswith(f"Hardware: {usage.CORES} cores") for row in rows)


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--sizes", "200,many"),
        ("--repeats", "0"),
        ("--only", "all"),
        ("--against", "no-such-commit"),
        ("--json", "no/such/a.json"),
    ],
)
def test_a_bad_option_is_refused_before_anything_starts(flag, value, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([flag, value])

    assert f"argument {flag}" in capsys.readouterr().err
