"""What manifests ask of Flux, Argo CD and Helm, in a folder that gitopsd syncs."""

import pytest

from gitopsd.model.ownership import is_kept, shielded_from_helm
from tests.support import config_map, inputs


def annotated(annotations, labels=None):
    body = config_map("a", "web")
    return body | {"metadata": body["metadata"] | {"annotations": annotations, "labels": labels}}


def test_a_kustomization_may_name_any_file_of_the_repository(load):
    intent = load(inputs.files("flux-load-restrictor"), "clusters/a")

    assert not intent.findings
    assert [document.id.kind for document in intent.documents] == ["Namespace"]


def test_a_path_that_poses_as_a_patch_stays_in_the_repository(repo, load):
    repo.write({"../outside.yaml": config_map("outside")})
    intent = load({"kustomization.yaml": 'patchesStrategicMerge: ["{/../../outside.yaml"]'})

    assert [finding.code for finding in intent.findings] == ["intent/outside-repository"]


@pytest.mark.parametrize("extra", [{}, {"kustomization.yaml": "resources: [cm.yaml]"}])
def test_a_flux_variable_is_a_warning_at_its_line(load, extra):
    [warning] = load(inputs.files("flux-variables") | extra).findings

    assert (warning.severity, warning.code) == ("warning", "intent/flux-variable")
    assert (warning.file, warning.line) == ("cm.yaml", 4)
    assert "${slices:=4}" in warning.message


def test_scripts_and_escapes_are_no_flux_variables(load):
    script = config_map("a", "web", run="#!/bin/sh\necho ${HOME}\n", escaped="$${HOME}")

    assert not load({"a.yaml": script}).findings


def test_an_argo_cd_hook_is_refused_as_a_helm_hook_is(load):
    intent = load(inputs.files("foreign-prune-and-hooks/after"))

    [error] = intent.findings
    assert (error.severity, error.code, error.line) == ("error", "intent/helm-hook", 6)
    assert "Argo CD" in error.message
    assert not intent.documents


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        (annotated({"kustomize.toolkit.fluxcd.io/prune": "disabled"}), True),
        (annotated({}, {"kustomize.toolkit.fluxcd.io/prune": "disabled"}), True),
        (annotated({"argocd.argoproj.io/sync-options": "Replace=true, Prune=false"}), True),
        (annotated({"argocd.argoproj.io/sync-options": "Delete=false"}), False),
        (annotated({"helm.sh/resource-policy": "keep"}), True),
        (annotated({"helm.sh/resource-policy": "keep", "gitopsd.io/prune": "true"}), False),
    ],
)
def test_the_marks_of_other_tools_keep_an_object(body, kept):
    assert is_kept(body) == kept


@pytest.mark.parametrize("in_git", [{}, {"helm.sh/resource-policy": "keep"}])
def test_the_mark_that_a_takeover_from_helm_adds_keeps_nothing(in_git):
    live = annotated(shielded_from_helm(annotated(in_git)) | {"meta.helm.sh/release-name": "a"})

    assert is_kept(live) == bool(in_git)
