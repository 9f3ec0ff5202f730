"""Clusters, their includes, and documents that patch earlier layers."""

import pytest

from gitopsd.intent.loader import Loader
from gitopsd.source.folder import open_folder
from tests.support import config_map, manifest

POOLS = "apiVersion: gitopsd.io/v1alpha1\nkind: AmdGPU\nmetadata: {name: gpu}\nspec:\n"


def cluster(name, *include, **spec):
    return manifest("gitopsd.io/v1alpha1", "Cluster", name, spec={"include": [*include], **spec})


@pytest.fixture
def layered(load):
    def merge(base, patch):
        files = {"base/a.yaml": base, "prod/a.yaml": patch, "prod/c.yaml": cluster("p", "../base")}
        [document] = load(files, "prod").documents
        return document

    return merge


def test_a_later_layer_is_a_merge_patch(layered):
    merged = layered(config_map("a", x="1", w="1", z="1"), config_map("a", w="2", z=None, v=None))

    assert merged.body["data"] == {"x": "1", "w": "2"}


def test_pools_merge_by_name_and_each_value_points_at_the_layer_that_set_it(layered):
    merged = layered(
        POOLS + "  pools:\n  - {name: a, v: 1.10}\n  - name: b\n    v: 2.10\n    w: [3.10, 4]\n",
        POOLS + "  pools:\n  - {name: c, v: 5.10}\n  - name: b\n    w: [6]\n",
    )

    assert merged.body["spec"]["pools"] == [
        {"name": "a", "v": 1.1},
        {"name": "b", "v": 2.1, "w": [6]},
        {"name": "c", "v": 5.1},
    ]
    paths = [(0, "v"), (1, "v"), (1, "w", 0), (1, "w", 1), (2, "v")]
    places = [str(merged.origin.locate(("spec", "pools", *path))) for path in paths]
    assert places == ["base/a.yaml:6", "base/a.yaml:8", *["prod/a.yaml:8"] * 2, "prod/a.yaml:6"]
    typed = {path[2:]: text for path, text in merged.origin.respelled.items()}
    assert typed == {(0, "v"): "1.10", (1, "v"): "2.10", (2, "v"): "5.10"}


def test_the_pools_of_a_plain_manifest_are_a_list_like_any_other(layered):
    plain = POOLS.replace("gitopsd.io", "example.com")

    merged = layered(plain + "  pools: [{name: a}]\n", plain + "  pools: [{name: b}]\n")

    assert merged.body["spec"]["pools"] == [{"name": "b"}]


def test_a_null_in_a_definition_removes_the_bases_value_or_else_stays_for_the_default(layered):
    merged = layered(
        POOLS + "  config: {set: 1, nulled: null}\n",
        POOLS + "  config: {set: null, nulled: null, default: {part: null}}\n",
    )

    assert merged.body["spec"]["config"] == {"nulled": None, "default": {"part": None}}


def test_facts_are_patched_while_ignore_and_allow_add_up(load):
    rule = {"kind": "Deployment", "paths": ["spec.replicas"]}
    facts = {"runtime": "cri-o", "openshift": "4.18", "draFeatureGates": {"A": True}}
    own = {"openshift": None, "draFeatureGates": {"B": False}}
    files = {
        "base/c.yaml": cluster("base", facts=facts, ignore=[rule], allow=["a/b"]),
        "prod/c.yaml": cluster("prod", "../base", facts=own, ignore=[rule], allow=["c/d"]),
    }

    intent = load(files, "prod")

    settings = intent.settings
    assert (intent.name, intent.layers, intent.findings) == ("prod", ("base", "prod"), [])
    assert (settings.facts.runtime, settings.facts.openshift) == ("cri-o", None)
    assert settings.facts.dra_feature_gates == {"A": True, "B": False}
    assert (len(settings.ignore), settings.allow) == (2, ["a/b", "c/d"])


def test_a_base_that_two_layers_include_is_laid_once(load):
    files = {
        "base/a.yaml": config_map("a", mode="base"),
        "left/a.yaml": [cluster("left", "../base"), config_map("a", mode="left")],
        "right/c.yaml": cluster("right", "../base"),
        "prod/c.yaml": cluster("prod", "../left", "../right"),
    }

    intent = load(files, "prod")

    assert intent.layers == ("base", "left", "right", "prod")
    assert intent.documents[0].body["data"] == {"mode": "left"}


@pytest.mark.parametrize(("base", "include"), [("prod/base/", "base"), ("", "..")])
def test_a_layer_inside_another_is_not_read_as_part_of_it(load, base, include):
    files = {
        f"{base}a.yaml": [cluster("base"), config_map("a", x="1")],
        "prod/a.yaml": [cluster("prod", include), config_map("a", z="2")],
    }

    intent = load(files, "prod")

    assert (intent.findings, intent.documents[0].body["data"]) == ([], {"x": "1", "z": "2"})


@pytest.mark.parametrize(
    ("include", "code", "words"),
    [
        ("../bsae", "intent/missing-folder", '"base"'),
        ("../base/c.yaml", "intent/missing-folder", "is a file"),
        ("../..", "intent/outside-repository", "outside"),
        ("/base", "intent/outside-repository", "relative"),
        (".", "intent/include-cycle", "prod -> prod"),
        ("../base", "intent/include-cycle", "prod -> base -> prod"),
    ],
)
def test_a_bad_include_is_reported_at_its_line(load, include, code, words):
    files = {"base/c.yaml": cluster("base", "../prod"), "prod/c.yaml": cluster("prod", include)}

    [finding] = load(files, "prod").findings

    assert (finding.code, finding.line, finding.path) == (code, 7, "spec.include[0]")
    assert words in finding.message + finding.hint


def test_a_misspelt_field_of_a_cluster_is_an_error(load):
    document = {**cluster("prod", inclde=["../base"]), "allow": []}

    assert [f.path for f in load({"c.yaml": document}).findings] == ["spec.inclde", "allow"]


FLEET = {
    "base/a.yaml": [cluster("base"), config_map("a")],
    "clusters/prod/a.yaml": [cluster("prod", "../../base"), config_map("a")],
    "clusters/staging/a.yaml": [cluster("staging", "../../base"), config_map("a")],
}


def test_a_folder_of_several_clusters_lists_them(load):
    [finding] = load(FLEET, "clusters").findings

    assert finding.code == "intent/several-clusters"
    assert "prod (clusters/prod/a.yaml:1), staging (clusters/staging/a.yaml:1)" in finding.message


def test_clusters_are_found_without_their_bases_and_with_the_broken_ones(repo):
    repo.write(
        {
            **FLEET,
            "broken/c.yaml": "apiVersion: gitopsd.io/v1alpha1\nkind: Cluster\nspec: [",
            "loop/c.yaml": cluster("loop", "."),
            "plain/a.yaml": manifest("cluster.x-k8s.io/v1beta1", "Cluster", "other"),
        }
    )
    snapshot, _ = open_folder(repo.path)

    assert Loader().clusters(snapshot, "") == [
        "broken",
        "clusters/prod",
        "clusters/staging",
        "loop",
    ]
    for folder in ("base", "plain", "gone"):
        assert Loader().clusters(snapshot, folder) == [folder]


def test_only_the_documents_of_a_changed_file_are_new(load):
    before = load({**FLEET, "base/b.yaml": config_map("b", x="1")}, "clusters/prod").documents

    after = load({"base/b.yaml": config_map("b", x="2")}, "clusters/prod").documents

    assert after[0] is before[0]
    assert after[1].body["data"] == {"x": "2"}
