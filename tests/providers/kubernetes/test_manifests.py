import json
from textwrap import dedent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gitopsd.intent.loader import Loader
from gitopsd.model.documents import Document, Nowhere
from gitopsd.model.objects import SYNC_LABEL, Kind, labels_of
from gitopsd.providers.kubernetes.manifests import normalize
from gitopsd.providers.kubernetes.scope import is_built_in, is_cluster_scoped
from gitopsd.providers.kubernetes.shapes import SHAPES
from gitopsd.source.folder import open_folder
from tests.support import KubeError, config_map, deployment, manifest

RBAC = "rbac.authorization.k8s.io/v1"


def normalized(body):
    expansion = normalize(Document(body, Nowhere()))
    [desired] = expansion.objects
    return desired.body, expansion.findings


@pytest.fixture
def read(tmp_path):
    def run(text):
        (tmp_path / "a.yaml").write_text(dedent(text), encoding="utf-8")
        [document] = Loader().load(*open_folder(tmp_path)).documents
        expansion = normalize(document)
        return expansion.objects[0].body, expansion.findings

    return run


@pytest.mark.parametrize(
    "body", [deployment("web", "a"), manifest("example.com/v1", "Widget", "w", spec={"a": [{}]})]
)
def test_a_clean_manifest_is_not_copied(body):
    result, findings = normalized(body)

    assert result is body
    assert not findings


def test_what_kubectl_prints_gives_the_clean_manifest(kubectl, namespace, read):
    clean = config_map("settings", namespace, mode="safe")
    kubectl("apply", "-f", "-", input=clean)
    kubectl("label", "configmap/settings", f"{SYNC_LABEL}=prod")
    kubectl("annotate", "configmap/settings", "meta.helm.sh/release-name=old")

    printed = kubectl("get", "configmap/settings", "-o", "yaml", "--show-managed-fields").stdout

    assert read(printed) == (clean, [])


@pytest.mark.parametrize("kind", ["Service", "Job"])
def test_an_export_can_be_created_again_without_what_the_server_chose(kube, namespace, kind):
    pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}
    body = {
        "Service": manifest("v1", "Service", "a", namespace, spec={"ports": [{"port": 80}]}),
        "Job": manifest("batch/v1", "Job", "a", namespace, spec={"template": {"spec": pod}}),
    }[kind]
    exported, _ = normalized(kube.create(body))

    copy = kube.create({**exported, "metadata": {**exported["metadata"], "name": "b"}})

    assert "status" not in exported
    assert copy["metadata"]["name"] == "b"


def test_what_an_author_means_stays_in_a_manifest_that_is_no_export():
    body = manifest("v1", "Service", "dns", spec={"clusterIP": "10.0.0.10"})
    body["metadata"]["finalizers"] = ["example.com/keep"]

    assert normalized(body) == (body, [])


def test_empty_values_are_absent_from_a_custom_resource_but_stay_in_helm_values(read):
    body, findings = read("""\
        apiVersion: cozystack.io/v1alpha1
        kind: Package
        metadata: {name: p, namespace: , labels: {a: }, annotations: }
        spec:
          variant:
          list: [{kept: 1, gone: }]
          components:
            a: {values: }
            b: {enabled: , values: {resources: {limits: }}}
        """)

    assert not findings
    assert body["metadata"] == {"name": "p"}
    assert body["spec"] == {
        "list": [{"kept": 1}],
        "components": {"a": {}, "b": {"values": {"resources": {"limits": None}}}},
    }


def test_only_an_aggregated_cluster_role_loses_its_empty_rules():
    plain = manifest(RBAC, "ClusterRole", "system:view", rules=[])
    aggregated = {**plain, "aggregationRule": {"clusterRoleSelectors": []}}

    assert normalized(plain) == (plain, [])
    assert "rules" not in normalized(aggregated)[0]


def test_a_secret_is_applied_as_the_server_would_store_it(kube, namespace):
    data = {"a": "b2xk", "wrapped": "bG9u\nZw==\n", "empty": None}
    body = manifest("v1", "Secret", "s", namespace, data=data, stringData={"a": "né 🔑", "b": None})

    applied, findings = normalized(body)

    assert not findings
    assert "stringData" not in applied
    assert applied["data"] == kube.create(body)["data"]


@pytest.mark.parametrize(
    "section",
    [
        "stringData: {pin: 0731942}",
        "stringData: {pin: {x731942: a}}",
        "stringData: {pin: [x731942]}",
        "stringData: x731942",
        "stringdata: {pin: x731942}",
        "data: {pin: x731942!}",
        "data: {pin: 731942}",
        "immutable: x731942",
    ],
)
def test_a_bad_secret_is_refused_without_its_value(read, section):
    body, [finding] = read(f"apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\n{section}")

    assert (finding.severity, finding.line) == ("error", 4)
    assert "731942" not in finding.model_dump_json()
    assert "731942" not in json.dumps({**body, "data": None})


def test_a_number_or_boolean_where_a_string_belongs_is_shown_as_typed(read):
    _, findings = read("""\
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
          labels: {version: 1.10}
          annotations: {scrape: yes}
        spec:
          template:
            spec:
              nodeSelector: {gpu: true}
              containers:
              - args: [--port, 8080]
                env: [{name: BUILD, value: 0362525}]
        """)

    typed = {5: '"1.10"', 6: '"yes"', 10: '"true"', 12: '"8080"', 13: '"0362525"'}
    assert sorted(finding.line for finding in findings) == list(typed)
    assert all(f.code == "schema/unquoted" and typed[f.line] in f.message for f in findings)


def test_a_respelled_number_is_a_warning_and_a_version_is_never_deployed_respelled(read):
    body, findings = read("""\
        apiVersion: cozystack.io/v1alpha1
        kind: Package
        metadata: {name: p}
        spec:
          components:
            gpu:
              values:
                driver: {version: 570.10}
                ratio: 0.50
                volume: {defaultMode: 0644}
                enabled: yes
                replicas: 3
        """)

    values = body["spec"]["components"]["gpu"]["values"]
    assert (values["driver"]["version"], values["ratio"]) == ("570.10", 0.5)
    assert [(f.severity, f.line) for f in findings] == [("warning", 8), ("warning", 9)]
    assert '"570.10"' in findings[0].message
    assert '"0.50"' in findings[1].message


def test_names_are_judged_as_the_server_judges_them(kube, namespace):
    def labelled(**marks):
        return manifest("v1", "ConfigMap", "a", namespace, **marks)

    texts = ["a.b-c", "A", "a_b", "a:b", "-a", "a..b", "..", "a\n", "a" * 63, "a" * 64, "a" * 254]
    keys = [*texts, "example.com/a", "Example.com/a", "a/b/c", "/a"]
    bodies = [
        *(config_map(text, namespace) for text in texts),
        *(manifest("v1", "Namespace", text) for text in texts),
        *(manifest(RBAC, "ClusterRole", text) for text in texts),
        *(labelled(labels={"a": text}) for text in [*texts, ""]),
        *(labelled(**{m: {key: ""}}) for key in keys for m in ("labels", "annotations", "data")),
    ]
    for body in bodies:
        url = kube.path(body["kind"], "", body["metadata"].get("namespace", ""))
        try:
            accepted = bool(kube.request("POST", f"{url}?dryRun=All", body))
        except KubeError:
            accepted = False
        assert (not normalized(body)[1]) == accepted, body


def test_the_scope_of_every_built_in_kind_is_the_servers(kube):
    groups = kube.request("GET", "/apis")["groups"]
    versions = {g["name"]: f"/apis/{g['preferredVersion']['groupVersion']}" for g in groups}
    scopes = {
        Kind(group, resource["kind"]): not resource["namespaced"]
        for group, url in {"": "/api/v1", **versions}.items()
        if is_built_in(Kind(group, ""))
        for resource in kube.request("GET", url)["resources"]
        if "/" not in resource["name"]
    }

    assert len(scopes) > 50
    assert {kind: is_cluster_scoped(kind) for kind in scopes} == scopes


KEYS = st.sampled_from(
    [
        "spec",
        "template",
        "metadata",
        "labels",
        "annotations",
        "namespace",
        "uid",
        "data",
        "stringData",
        "containers",
        "env",
        "value",
        "selector",
        "rules",
        "aggregationRule",
        "values",
        "creationTimestamp",
    ]
)
JUNK = st.recursive(
    st.sampled_from([None, True, 1, 0.5, "", "a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
FIELDS = st.dictionaries(KEYS, JUNK, max_size=3)


@given(st.sampled_from([*SHAPES, Kind("example.com", "Widget")]), FIELDS, FIELDS)
def test_any_document_gives_an_object_with_usable_metadata_and_is_left_alone(kind, top, metadata):
    body = {**top, "apiVersion": f"{kind.group}/v1".lstrip("/"), "kind": kind.kind}
    body["metadata"] = {**metadata, "name": "a"}
    if not isinstance(metadata.get("namespace"), str | None):
        del body["metadata"]["namespace"]
    before = json.dumps(body)

    result, _ = normalized(body)

    assert all(isinstance(value, str) for value in labels_of(result).values())
    assert json.dumps(body) == before
