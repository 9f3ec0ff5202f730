"""Charts in `render`, `validate` and `plan --base`, with the real Helm."""

import hashlib

import pytest

from gitopsd import programs
from gitopsd.model.objects import API_VERSION
from tests.support import config_map, manifest
from tests.support.charts import SETTINGS, archive, chart, hook, release, under

CLUSTER = manifest(API_VERSION, "Cluster", "prod", spec={})
RANDOM = """
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {password: "{{ randAlphaNum 20 }}", user: "{{ .Values.mode }}"}
"""


@pytest.fixture
def render(cli, repo):
    def run(files, *options):
        repo.write(files)
        return cli("render", repo.path, "-o", "json", *options).json["items"]

    return run


@pytest.fixture
def refusal(cli, repo):
    def run(files):
        repo.write(files)
        [found] = cli("validate", repo.path, "-o", "json", code=2).json["findings"]
        return found

    return run


@pytest.fixture
def plan(cli, repo):
    def run(files, *options):
        repo.write(files)
        return cli("plan", repo.path, "--base", "main", "-o", "json", *options, code=None).json

    return run


@pytest.mark.parametrize("oci", [False, True])
def test_a_chart_is_fetched_once_and_keeps_its_first_content(render, server, oci):
    source = server.publish(chart(), oci=oci)
    files = {"app.yaml": release("web", "apps", source, values={"mode": "fast"})}
    expected = [config_map("web", "apps", mode="fast", chart="1.0.0")]
    assert render(files) == expected

    server.publish(chart(settings=SETTINGS + "immutable: true"), oci=oci)
    server.asked.clear()

    assert (render(files), render(files, "--offline"), server.asked) == (expected, expected, [])


def test_values_come_from_files_then_the_definition_then_later_layers(render, server):
    text = "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.d }}"
    source = server.publish(
        chart(values=dict.fromkeys("abcd", "chart"), all=config_map("all", v=text))
    )
    base = release("web", "apps", source, valuesFiles=["v.yaml"], values=dict.fromkeys("cd", "own"))
    patch = manifest(API_VERSION, "HelmChart", "web", "apps", spec={"values": {"d": "layer"}})
    cluster = manifest(API_VERSION, "Cluster", "prod", spec={"include": ["base"]})
    values = "\ufeffb: file\r\nc: file\r\n"

    [made] = render({"base/app.yaml": base, "base/v.yaml": values, "prod.yaml": [cluster, patch]})

    assert made["data"] == {"v": "chart file own layer"}


def test_a_folder_with_a_chart_is_installed_once_with_its_dependencies(render, server):
    server.publish(chart("part", part=config_map("part")))
    needs = [{"name": "part", "version": "1.0.0", "repository": server.url}]
    about = {"apiVersion": "v2", "name": "app", "version": "2.0.0", "dependencies": needs}
    files = under("app", chart(files={"Chart.yaml": about}))

    def names(objects):
        return {(it["metadata"]["namespace"], it["metadata"]["name"]) for it in objects}

    assert names(render(files)) == {("default", "app"), ("default", "part")}
    named = {"web.yaml": release("web", "apps", {"path": "app"})}
    assert names(render(named)) == {("apps", "web"), ("apps", "part")}


def test_kustomize_transforms_its_charts_and_their_hooks_stay_hooks(
    render, plan, repo, server, on_path
):
    on_path("kustomize")
    server.publish(chart(settings=SETTINGS, job=hook("migrate", "pre-upgrade"), db=RANDOM))
    entry = {"name": "app", "repo": server.url, "version": "1.0.0", "releaseName": "web"}

    def files(mode):
        charts = [entry | {"valuesInline": {"mode": mode}}]
        built = {"namespace": "apps", "namePrefix": "a-", "helmCharts": charts}
        return {"cluster.yaml": CLUSTER, "web/kustomization.yaml": built}

    assert config_map("a-web", "apps", mode="one", chart="1.0.0") in render(files("one"))
    repo.commit()
    changes = {it["object"]["name"]: it["fields"] for it in plan(files("two"))["changes"]}
    assert {name: [field["path"] for field in fields] for name, fields in changes.items()} == {
        "a-web": ["data.mode"],
        "a-db": ["data.user"],
        "a-migrate": [],
    }


@pytest.mark.parametrize(
    ("change", "code", "says"),
    [
        ({"version": "1.x"}, "helm/version", "not an exact version"),
        ({"version": "1.0.1"}, "source/chart-missing", "does not have app 1.0.1"),
        ({"name": "ap"}, "source/chart-missing", 'Did you mean "app"'),
        ({"digest": "0" * 64}, "source/chart-digest", "not with the digest that is pinned"),
        ({"path": "app", "name": None, "version": None}, "helm/source", "has no repository"),
    ],
)
def test_a_wrong_source_is_refused_at_its_line(refusal, server, change, code, says):
    source = {key: value for key, value in (server.publish(chart()) | change).items() if value}

    found = refusal({"app.yaml": release("web", "apps", source)})

    assert (found["code"], found["file"], bool(found["line"])) == (code, "app.yaml", True)
    assert says in found["message"] + found["hint"]


def test_a_pinned_digest_is_accepted_and_a_swapped_archive_is_not(render, refusal, server):
    source = server.publish(chart())
    good = server.pages["/app-1.0.0.tgz"]
    server.pages["/app-1.0.0.tgz"] = archive(chart(values={"mode": "swapped"}))
    assert refusal({"app.yaml": release("web", "apps", source)})["code"] == "source/chart-digest"

    server.pages["/app-1.0.0.tgz"] = good
    pinned = source | {"digest": f"sha256:{hashlib.sha256(good).hexdigest()}"}
    assert len(render({"app.yaml": release("web", "apps", pinned)})) == 1


@pytest.mark.parametrize(
    ("template", "limit", "says"),
    [
        ('{{ fail "set a mode" }}', {}, "set a mode"),
        ('{{ env "HOME" }}', {}, "env"),
        (
            "{{ range until 9999 }}{{ range until 999999 }}{{ end }}{{ end }}",
            {"HELM_SECONDS": 1},
            "1 s",
        ),
        ("{{ len (until 2000000000) }}", {}, "768 MiB"),
        (config_map("a-{{ randNumeric 9 }}"), {}, "another name or fields each time"),
        (config_map("a", text="x" * 3000), {"CHART_BYTES": 2000}, "larger than the limit"),
    ],
)
def test_a_chart_that_fails_or_asks_too_much_is_refused(
    refusal, monkeypatch, template, limit, says
):
    for name, value in limit.items():
        monkeypatch.setattr(f"gitopsd.parsing.limits.{name}", value)

    assert says in refusal({"cluster.yaml": CLUSTER, **under("app", chart(a=template))})["message"]


def test_a_chart_reads_no_file_of_the_machine(render, tmp_path):
    (tmp_path / "token").write_text("secret")
    reads = config_map("a", text=f'{{{{ .Files.Get "../../../../../..{tmp_path}/token" }}}}')
    schema = {"values.schema.json": f'{{"$ref": "file://{tmp_path}/token"}}'}

    [made] = render(under("app", chart(files=schema, a=reads)))

    assert made["data"] == {"text": ""}


def test_a_change_that_cannot_be_rendered_is_never_safe(cli, plan, repo, server, monkeypatch):
    old, new = (server.publish(chart(version=version)) for version in ("1.0.0", "2.0.0"))
    plugin = server.publish(chart("nvidia-device-plugin"))
    repo.commit({"app.yaml": release("web", "apps", old)})
    cli("validate", repo.path)
    server.asked.clear()

    bumped = plan({"app.yaml": release("web", "apps", new)}, "--offline")
    assert (bumped["verdict"], bumped["changes"], server.asked) == ("incomplete", [], [])
    assert cli("render", repo.path, "--offline", "-o", "json", code=2).codes == ["helm/not-fetched"]

    monkeypatch.setattr(programs, "find", lambda name: None)
    same = {"app.yaml": release("web", "apps", old)}
    assert plan(same | {"other.yaml": config_map("other", "apps")})["verdict"] == "safe"
    assert plan({"other.yaml": release("plugin", "apps", plugin)})["verdict"] == "not-assessed"
