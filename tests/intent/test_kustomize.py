"""Folders with a kustomization.yaml, built by the kustomize in the real kubectl."""

import os
from pathlib import Path

import pytest

from gitopsd.intent.loader import Loader
from gitopsd.providers import pipeline
from gitopsd.sandbox.binaries import find_binaries
from gitopsd.source.folder import open_folder
from tests.support import config_map, manifest
from tests.support.git_servers import GitHttpServer

WIDGET = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n"
OVERLAY = {
    "base/kustomization.yaml": "resources: [widget.yaml]\n",
    "base/widget.yaml": WIDGET + "  size: 1\n  version: 570.10\n",
    "prod/kustomization.yaml": "namePrefix: prod-\nresources: [../base]\n"
    "patches: [{path: p.yaml}]\n"
    "configMapGenerator: [{name: env, envs: [app.env], files: [key=notes.txt]}]\n",
    "prod/p.yaml": WIDGET + "  size: 2\n",
    "prod/app.env": "MODE=fast\n",
    "prod/notes.txt": "text",
    "prod/unlisted.yaml": "not: [read",
}


@pytest.fixture(autouse=True)
def _kubectl_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(find_binaries().kubectl).parent), prepend=os.pathsep)


def test_an_overlay_is_built_and_its_values_point_at_real_files(repo, load_either):
    repo.write(OVERLAY)

    intent = load_either("prod")

    generated, widget = intent.documents
    assert intent.findings == []
    assert generated.body["data"] == {"MODE": "fast", "key": "text"}
    assert widget.body["metadata"] == {"name": "prod-a"}
    assert widget.body["spec"] == {"size": 2, "version": 570.1}
    assert str(widget.origin.locate(("spec", "size"))) == "prod/p.yaml:5"
    assert str(widget.origin.locate(("spec", "version"))) == "base/widget.yaml:6"
    assert widget.typed(("spec", "version")) == "570.10"
    assert generated.origin.locate(("data",)).file == "prod/kustomization.yaml"


def test_kustomize_runs_again_only_when_an_input_changes(load):
    first = load(OVERLAY, "prod").documents

    assert load({"prod/unlisted.yaml": "other"}, "prod").documents[0] is first[0]
    assert load({"prod/notes.txt": "new"}, "prod").documents[0].body["data"]["key"] == "new"


def test_it_works_outside_git_and_through_a_symlink(repo, tmp_path):
    repo.write({f"../plain/{name}": content for name, content in OVERLAY.items()})
    (tmp_path / "plain/prod/notes.txt").unlink()
    (tmp_path / "plain/prod/notes.txt").symlink_to("app.env")

    intent = Loader().load(*open_folder(tmp_path / "plain/prod"))

    assert intent.documents[0].body["data"]["key"] == "MODE=fast\n"
    assert intent.documents[1].origin.locate(()).file == "../base/widget.yaml"


@pytest.mark.parametrize("resources", ["gpu.yaml", "gpu.yaml, cluster.yaml"])
def test_definitions_expand_and_a_cluster_counts_whether_listed_or_not(load, resources):
    ours = "gitopsd.io/v1alpha1"
    files = {
        "base/a.yaml": config_map("a"),
        "prod/kustomization.yaml": f"namespace: team-a\nresources: [{resources}]\n",
        "prod/gpu.yaml": manifest(
            ours, "GpuSharing", "gpu", spec={"sharing": {"strategy": "TimeSlicing"}}
        ),
        "prod/cluster.yaml": manifest(ours, "Cluster", "prod", spec={"include": ["../base"]}),
    }

    expanded = pipeline.expand(load(files, "prod"))

    assert (expanded.intent.name, expanded.findings) == ("prod", [])
    assert [str(d.id) for d in expanded.objects][1:] == ["ResourceClaimTemplate/team-a/gpu"]


def test_kustomizes_own_transformers_work(load):
    transformer = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, path: p.yaml}"
    files = {
        **OVERLAY,
        "prod/kustomization.yaml": "resources: [../base]\ntransformers: [t.yaml]\n",
        "prod/t.yaml": transformer,
    }

    assert load(files, "prod").documents[0].body["spec"]["size"] == 2


@pytest.mark.parametrize(
    "setting",
    [
        "resources: ['URL']",
        "Resources: ['URL']",
        "bases: ['git::URL']",
        "components: ['URL']",
        "crds: ['URL']",
        "openapi: {path: 'URL'}",
        "patches: [{path: 'URL'}]",
        "patchesStrategicMerge: ['URL']",
        "replacements: [{path: 'URL'}]",
        "configMapGenerator: [{name: a, files: ['key=URL']}]",
        "secretGenerator: [{name: a, envs: ['URL']}]",
        "transformers: ['URL']",
        "transformers: ['{apiVersion: builtin, kind: PatchTransformer, path: \"URL\"}']",
    ],
)
def test_nothing_remote_or_outside_the_repository_is_read(repo, load, tmp_path, setting):
    repo.write({"../outside.yaml": config_map("outside")})
    (repo.path / "link.yaml").symlink_to("../outside.yaml")
    with GitHttpServer(tmp_path) as server:
        targets = {server.url(repo): "intent/kustomize-remote"}
        if "git::" not in setting:
            outside = ("../outside.yaml", "link.yaml", str(tmp_path / "outside.yaml"))
            targets |= dict.fromkeys(outside, "intent/outside-repository")
        for target, code in targets.items():
            [finding] = load({"kustomization.yaml": "\n" + setting.replace("URL", target)}).findings

            assert (finding.code, finding.file) == (code, "kustomization.yaml")
        assert server.requests == []


@pytest.mark.parametrize(
    ("setting", "other", "code", "place"),
    [
        ("helmCharts: [{name: a}]", "", "intent/kustomize-plugin", "kustomization.yaml:1"),
        ("generators: [a.yaml]", WIDGET, "intent/kustomize-plugin", "a.yaml:2"),
        ("resources:\n- b.yaml", "", "intent/missing-folder", "kustomization.yaml:2"),
        ("resources: [.]", "", "intent/include-cycle", "kustomization.yaml:1"),
        ("resources: [a.yaml]", WIDGET + "  a: b: c", "intent/syntax", "a.yaml:5"),
        ("resources: [", "", "intent/syntax", "kustomization.yaml:1"),
        ("resorces: [a.yaml]", WIDGET, "intent/kustomize", "kustomization.yaml:1"),
        (
            "secretGenerator: [{name: a, envs: [a.yaml]}]",
            "A=ENC[AES256_GCM,data:x,iv:y]",
            "intent/encrypted",
            "a.yaml:1",
        ),
    ],
)
def test_what_cannot_be_built_says_where(load, setting, other, code, place):
    intent = load({"kustomization.yaml": setting, "a.yaml": other})

    assert [(f.code, f"{f.file}:{f.line}") for f in intent.findings] == [(code, place)]


def test_kustomizes_error_never_quotes_a_secret(load):
    setting = "secretGenerator: [{name: a, literals: [hunter2]}]"

    [finding] = load({"kustomization.yaml": setting}).findings

    assert "withheld" in finding.message
    assert "hunter2" not in finding.model_dump_json()


def test_without_kustomize_the_error_says_what_to_install(load, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "kubectl is on PATH" in load(OVERLAY, "prod").findings[0].message
