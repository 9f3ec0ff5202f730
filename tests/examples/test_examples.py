"""Every example is fit to copy."""

import shutil
from pathlib import Path

import pytest

from gitopsd.reconcile.offline import plan_against, render, validate

EXAMPLES = Path(__file__).parents[2] / "examples"
CLUSTERS = sorted(file.parent for file in EXAMPLES.rglob("cluster.yaml"))
each_cluster = pytest.mark.parametrize("folder", CLUSTERS, ids=lambda folder: folder.name)


@each_cluster
def test_an_example_has_no_error_and_no_warning(folder):
    assert validate(folder) == []


@each_cluster
def test_an_example_brings_its_namespaces(folder):
    bodies = render(folder).objects

    used = {body["metadata"].get("namespace") for body in bodies} - {None}
    assert used <= {body["metadata"]["name"] for body in bodies if body["kind"] == "Namespace"}


@pytest.mark.parametrize(
    ("file", "version", "nodes"),
    [
        ("amd-canary/amd.yaml", "6.4.2", ["mi300-1"]),
        ("nvidia-mixed-rhel/nvidia.yaml", "570.172.08", ["a100-1", "a100-2"]),
        ("tour/amd.yaml", "6.4.1", ["mi300-1", "mi300-2"]),
        ("tour/nvidia.yaml", "580.82.07", ["h100-1", "h100-2", "h100-3", "h100-4"]),
    ],
)
def test_a_driver_bump_shows_its_nodes_without_a_cluster(tmp_path, file, version, nodes):
    original = EXAMPLES / file
    edited = shutil.copytree(original.parent, tmp_path / "edited")
    (edited / original.name).write_text(original.read_text().replace(version, f"{version}1"))

    [plan] = plan_against(edited, str(original.parent))

    assert plan.impact.disruptive
    assert [node.name for node in plan.impact.nodes] == nodes
