"""What holds for a definition of any kind."""

import json

import pytest

from gitopsd.model.objects import API_VERSION
from gitopsd.reconcile.offline import render, validate

PLATFORM = {"release": "next", "variant": "isp-full"}
POOLS = [{"name": "a"}, {"name": "b"}]
MARKS = {"gitopsd.io/adopt": "true", "gitopsd.io/prune": "false"}
each_definition = pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("AmdGPU", {"pools": POOLS}),
        ("CozystackPlatform", PLATFORM),
        ("GpuSharing", {}),
        ("NvidiaGPU", {"timeSlicing": {"replicas": 2}, "driverPools": POOLS[:1]}),
    ],
)


def written(folder, kind, spec, **metadata):
    metadata = {"name": "main", **metadata}
    body = {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
    (folder / "definition.json").write_text(json.dumps(body))
    return folder


@each_definition
def test_adopt_and_prune_reach_every_object_and_other_annotations_none(tmp_path, kind, spec):
    bodies = render(written(tmp_path, kind, spec, annotations=MARKS | {"team": "a"})).objects

    found = [body["metadata"]["annotations"] for body in bodies]
    assert found and all(MARKS.items() <= each.items() and "team" not in each for each in found)


def test_they_do_not_reach_what_another_program_writes(tmp_path):
    overrides = {"cozystack.metallb": {"ignoreDependencies": ["cozystack.networking"]}}
    spec = PLATFORM | {"delivery": "platform", "overrides": overrides}

    platform, child = render(
        written(tmp_path, "CozystackPlatform", spec, annotations=MARKS)
    ).objects

    assert platform["metadata"]["annotations"] == MARKS
    assert child["metadata"] == {"name": "cozystack.metallb"}


@each_definition
@pytest.mark.parametrize(
    "metadata",
    [
        {"name": "Main"},
        {"namespace": 7},
        {"annotations": 7},
        {"annotations": {"gitopsd.io/prune": False}},
        {"anotations": MARKS},
    ],
)
def test_metadata_that_the_cluster_would_refuse_is_an_error(tmp_path, kind, spec, metadata):
    found = validate(written(tmp_path, kind, spec, **metadata))

    assert any(f.severity == "error" and (f.path or "").startswith("metadata") for f in found)


@pytest.mark.parametrize(
    ("api_version", "kind", "codes"),
    [
        ("gitops.io/v1alpha1", "NvidiaGPU", ["intent/version"]),
        ("gitopsd.com/v1alpha1", "Cluster", ["intent/version"]),
        ("gitopsd/v1alpha1", "Sync", ["intent/version"]),
        ("v1", "GpuSharing", ["intent/version"]),
        ("amd.com/v1alpha1", "AmdGPU", ["intent/version"]),
        ("postgresql.cnpg.io/v1", "Cluster", []),
        ("example.org/v1", "GpuSharing", []),
    ],
)
def test_a_mistaken_group_is_told_from_another_projects_kind(tmp_path, api_version, kind, codes):
    body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "main"}}
    (tmp_path / "a.json").write_text(json.dumps(body))

    assert [finding.code for finding in validate(tmp_path)] == codes


def test_no_node_is_called_unselected_while_a_file_cannot_be_read(tmp_path):
    nodes = [{"name": pool, "labels": {"pool": pool}} for pool in "ab"]
    written(tmp_path, "Cluster", {"facts": {"nodes": nodes}})
    (tmp_path / "definition.json").rename(tmp_path / "cluster.json")
    written(tmp_path, "AmdGPU", {"config": {"selector": {"pool": "a"}}})
    assert "amd/unselected-node" in [finding.code for finding in validate(tmp_path)]

    (tmp_path / "b.yaml").write_text("a: [1\n")

    assert "amd/unselected-node" not in [finding.code for finding in validate(tmp_path)]
