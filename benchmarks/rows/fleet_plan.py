"""An offline plan for a large fleet."""

import json
import tempfile
from pathlib import Path

import yaml

from benchmarks.program import Program
from benchmarks.results import Line, middle, verify

NODES, POOLS = 5000, 50


def fleet_plan(program: Program) -> list[Line]:
    """A new driver for every pool and more replicas, so both the upgrades and the offers count."""
    with tempfile.TemporaryDirectory(prefix="gitopsd-") as name:
        before, after = Path(name, "before"), Path(name, "after")
        _write(before, "580.82.07", 2)
        _write(after, "595.91.07", 4)
        command = ("plan", after, "--base", before, "-o", "json")
        hit = json.loads(program.run(*command, exits=1))["impact"]["nodes"]
        verify(len(hit) == NODES, f"the plan names {len(hit)} of {NODES} nodes")
        samples = [program.sample(*command, exits=1) for _ in range(3 * program.settings.repeats)]
    return [
        Line(
            f"offline plan, {NODES:,} nodes in {POOLS} pools",
            None,
            "1.25x the release's time (--against)",
            f"{middle(samples):.2f} s",
            None,
            f"CPU: gitopsd {middle(samples, 'cpu'):.2f} s",
            {"gitopsd": samples},
        )
    ]


def _write(folder: Path, driver: str, replicas: int) -> None:
    nodes = [
        {
            "name": f"gpu-{n}",
            "os": "ubuntu",
            "osVersion": "22.04",
            "labels": {"pool": f"p{n % POOLS}"},
        }
        for n in range(NODES)
    ]
    gpus = {
        "operatorVersion": "v26.7.0",
        "policy": {"driver": {"version": driver}},
        "timeSlicing": {"replicas": replicas},
        "driverPools": [{"name": f"p{n}", "nodeSelector": {"pool": f"p{n}"}} for n in range(POOLS)],
    }
    specs = {
        ("Cluster", "fleet"): {"facts": {"nodes": nodes}},
        ("NvidiaGPU", "cluster-policy"): gpus,
    }
    documents = (
        {
            "apiVersion": "gitopsd.io/v1alpha1",
            "kind": kind,
            "metadata": {"name": name},
            "spec": spec,
        }
        for (kind, name), spec in specs.items()
    )
    folder.mkdir()
    (folder / "fleet.yaml").write_text(yaml.dump_all(documents, Dumper=yaml.CSafeDumper))
