"""What a change to another tool's repository reads as."""

import pytest

from tests.cli.review import forms
from tests.cli.review.forms import FORMS, NAME, chart_spec, flux_app, helm_release, settings
from tests.support import config_map, inputs, manifest

OLD, NEW = "v26.3.3", "v26.7.0"
FLUX = {"clusters/prod/gpus.yaml": flux_app("./gpu"), **forms.flux_values(OLD, settings())}
BUMP = forms.flux_values(OLD, settings("595.91.07"))


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.__name__)
def test_each_form_tells_a_drain_from_a_harmless_change(review, form):
    before = form(OLD, settings())

    driver = review(before, form(OLD, settings(driver="595.91.07")))
    chart = review(before, form(NEW, settings()))
    harmless = review(before, form(OLD, settings(memory="1Gi")))

    assert [it["verdict"] for it in (driver, chart, harmless)] == [*["disruptive"] * 2, "safe"]
    assert "from 580.126.20 to 595.91.07" in driver["impact"]["reasons"][0]
    assert any("stays pinned" in note for note in chart["impact"]["notes"])


def release(**spec):
    return {"gpu/release.yaml": helm_release(**{"chart": chart_spec(OLD)} | spec)}


def secret(text):
    body = manifest("v1", "Secret", "values", NAME, stringData={"values.yaml": text})
    return {"gpu/secret.yaml": body}


def subscription(channel):
    spec = {"name": "gpu-operator-certified", "channel": channel}
    body = manifest("operators.coreos.com/v1alpha1", "Subscription", "gpu", NAME, spec=spec)
    return {"gpu/subscription.yaml": body}


def helmfile(version):
    entry = f"- name: gpus\n  chart: nvidia/gpu-operator\n  version: {version}\n"
    return {"helmfile.yaml": f"releases:\n{entry}"}


def beside(version):
    chart = chart_spec(version, "nvidia-device-plugin")
    return {"gpu/plugin.yaml": helm_release("plugin", chart=chart)}


def app(**spec):
    return {"clusters/prod/gpus.yaml": flux_app("./gpu", **spec)}


def under(name):
    parent = flux_app("./apps", name, prune=True)
    return {"clusters/prod/gpus.yaml": parent, "apps/gpus.yaml": flux_app("./gpu")}


def flux_source(kind, name, **spec):
    return manifest("source.toolkit.fluxcd.io/v1", kind, name, NAME, spec=spec)


def git_source(tag):
    source = flux_source("GitRepository", "flux-system", url=forms.OWN, ref={"tag": tag})
    return {"clusters/prod/source.yaml": source}


def charts_at(url):
    return {"gpu/source.yaml": flux_source("HelmRepository", "nvidia", url=url)}


def values_at(tag):
    files = forms.argo_value_files(OLD, settings())
    files["apps/gpu.yaml"]["spec"]["sources"][1]["targetRevision"] = tag
    return files


def namespace(level):
    body = manifest("v1", "Namespace", NAME)
    body["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": level}
    return {"gpu/namespace.yaml": body}


FROM_SECRET = release(valuesFrom=[{"kind": "Secret", "name": "values"}])
UNKNOWABLE = {
    "unknown-release": (release(), release(chart=chart_spec("v31.1.0"))),
    "range": (release(chart=chart_spec(">=25")), release(chart=chart_spec(">=26"))),
    "pin": (release(chart=chart_spec("")), release()),
    "channel": (subscription("v25.3"), subscription("stable")),
    "secret": (FROM_SECRET | secret("a: hunter2"), secret("a: hunter3")),
    "helmfile": (helmfile(OLD), helmfile(NEW)),
    "device-plugin": (beside("0.17.0"), beside("0.18.0")),
    "post-renderer": (release(), release(postRenderers=[{"kustomize": {"images": []}}])),
    "storage": (release(), release(storageNamespace="flux-system")),
    "resumed-release": (release(suspend=True), release()),
    "resumed-app": (release() | app(suspend=True), app()),
    "renamed-app": (release() | app(prune=True), app(name="other", prune=True)),
    "renamed-parent": (release() | under("all"), under("everything")),
    "git-tag": (release() | git_source("v1"), git_source("v2")),
    "values-tag": (values_at("v1"), values_at("v2")),
    "fork": (release() | charts_at(forms.CHARTS), charts_at("https://example.com/fork")),
    "values-now-unread": (release(values=settings("595.91.07")), FROM_SECRET | secret("a: b")),
    "pod-security": (release() | namespace("privileged"), namespace("restricted")),
    "hidden-override": (
        forms.wrapper_chart(OLD, settings()),
        {"charts/own/.argocd-source.yaml": "helm: {parameters: [{name: a, value: b}]}"},
    ),
    "script": ({}, {"install.sh": f"helm upgrade gpu nvidia/gpu-operator --version {NEW}\n"}),
    "remote-base": (
        {"gpu/kustomization.yaml": {"resources": ["https://example.com/gpu-operator?ref=1"]}},
        {"gpu/kustomization.yaml": {"resources": ["https://example.com/gpu-operator?ref=2"]}},
    ),
}


@pytest.mark.parametrize(("before", "changes"), UNKNOWABLE.values(), ids=UNKNOWABLE)
def test_what_cannot_be_worked_out_says_where_why_and_what_would_help(review, before, changes):
    plan = review({"clusters/prod/gpus.yaml": flux_app("./gpu")} | before, changes)

    assert plan["verdict"] == "not-assessed"
    for gap in plan["impact"]["notAssessed"]:
        assert gap["file"] in before | changes and gap["reason"] and gap["hint"]
    assert "hunter" not in str(plan)


CLUTTER = {
    "renovate.json": '{"extends": ["config:recommended"]}',
    ".github/workflows/ci.yaml": "on: push\njobs: {}\n",
    "talos/node.yaml": "machine: {type: worker}\n",
    "charts/web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    "charts/web/templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\n{{- include 'a' . }}\n",
    "clusters/prod/web.yaml": flux_app("./web", "web", dependsOn=[{"name": NAME}]),
    "web/kustomization.yaml": {"resources": ["a.yaml", "https://example.com/base?ref=1"]},
    "web/a.yaml": config_map("a", "web", mode="safe"),
}


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({"web/a.yaml": config_map("a", "web", mode="fast")}, "safe"),
        ({"README.md": "We run the gpu-operator.\n", "renovate.json": "{}"}, "no-changes"),
        ({"web/a.yaml": "a: ["}, "blocked"),
        (BUMP, "disruptive"),
        ({"gpu/release.yaml": None}, "disruptive"),
        ({"clusters/prod/gpus.yaml": flux_app("./gpu", interval="5m")}, "safe"),
    ],
)
def test_what_is_skipped_counts_only_where_the_change_touches_it(review, changes, verdict):
    assert review(FLUX | CLUTTER, changes)["verdict"] == verdict


def test_clutter_is_no_error_and_one_warning(cli, repo, on_path):
    on_path("kustomize")
    repo.commit(FLUX | CLUTTER)

    assert cli("validate", repo.path, "-o", "json").codes == ["intent/skipped"]


def test_a_link_to_a_folder_is_no_change(cli, repo):
    (repo.path / NAME).symlink_to("gpu/")
    repo.commit(FLUX)

    assert cli("plan", repo.path, "--base", "main", "-o", "json").json["verdict"] == "no-changes"


def test_moving_a_release_to_another_folder_is_no_drain(review):
    moved = {"gpu/release.yaml": None, "infra/gpu/release.yaml": FLUX["gpu/release.yaml"]}

    plan = review(FLUX, moved | {"clusters/prod/gpus.yaml": flux_app("./infra/gpu")})

    assert plan["verdict"] == "safe"


def test_renaming_an_app_that_does_not_prune_is_safe(review):
    assert review(FLUX, app(name="other", prune=True))["verdict"] == "safe"


def test_deleting_the_operators_namespace_is_disruptive(review):
    plan = review(FLUX | namespace("privileged"), {"gpu/namespace.yaml": None})

    assert plan["verdict"] == "disruptive"


def test_deleting_one_application_deletes_none_of_its_neighbours(review):
    root = forms.application(source={"repoURL": forms.OWN, "path": "apps"})
    root["metadata"]["name"] = "root"
    others = {"bootstrap/root.yaml": root, "apps/a.yaml": config_map("a", "web")}

    plan = review(forms.argo_object(OLD, settings()) | others, {"apps/gpu.yaml": None})

    assert [change["object"]["kind"] for change in plan["changes"]] == ["Application"]
    assert plan["verdict"] == "disruptive"


def test_each_cluster_has_its_own_verdict(review):
    def cluster(name, driver):
        app = flux_app("./gpu", postBuild={"substitute": {"driver": driver}})
        return {f"clusters/{name}/gpus.yaml": app}

    shared = forms.flux_values(OLD, settings("${driver}"))
    before = shared | cluster("prod", "580.126.20") | cluster("staging", "580.126.20")
    lighter = forms.flux_values(OLD, settings("${driver}", "1Gi"))

    plan = review(before, lighter | cluster("staging", "595.91.07"))

    verdicts = {one["cluster"]: one["verdict"] for one in plan["clusters"]}
    assert verdicts == {"clusters/prod": "safe", "clusters/staging": "disruptive"}
    assert plan["verdict"] == "disruptive"


def test_a_finding_is_at_the_line_of_the_values_file(cli, repo):
    files = forms.argo_value_files(OLD, {})
    repo.commit(files | {"values/gpu.yaml": "mig: {strategy: single}\ndriver.enabled: false\n"})

    [found] = cli("validate", repo.path, "-o", "json").json["findings"]

    assert (found["code"], found["file"], found["line"]) == (
        "chart/ignored-value",
        "values/gpu.yaml",
        2,
    )


@pytest.mark.parametrize("name", ["helmrelease-false-green", "application-false-green"])
def test_a_release_that_drains_is_disruptive_and_never_said_to_be_held(cli, name):
    before, after = (inputs.path(f"{name}/{side}") for side in ("before", "after"))

    comment = cli("plan", after, "--base", before, "--review", "-o", "markdown", code=1).out

    assert comment.startswith("⚠️ **Disruptive:** when merged")
    assert "approv" not in comment and "held" not in comment


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("openshift-images", []),
        ("repo-root-duplicate", []),
        ("sops-blocks-plan", ["intent/no-key"]),
    ],
)
def test_what_other_tools_apply_is_valid(cli, repo, on_path, name, codes):
    on_path("kustomize")
    inputs.commit(repo, name)

    assert cli("validate", repo.path, "-o", "json").codes == codes


@pytest.mark.parametrize("example", ["flux", "argocd"])
def test_the_examples_are_valid_and_forecast(cli, repo, review, example):
    files = inputs.files(f"../../examples/{example}")
    bumped = inputs.files(f"../../examples/{example}", {"580.126.20": "595.91.07"})

    assert review(files, bumped)["verdict"] == "disruptive"
    assert cli("validate", repo.path, "-o", "json").codes == []
    assert "nvidia-driver-daemonset" in cli("render", repo.path, "--operands").out
