"""Our models say what the operators' own CRDs say."""

import json

import pytest

from gitopsd.model.objects import VERSION_LABEL, Kind
from gitopsd.model.schema.openapi import RULES, schema_of
from gitopsd.providers.nvidia.models.policy import ClusterPolicySpec
from gitopsd.providers.schema import editor_schema, gpu_crds, known, with_defaults
from gitopsd.providers.versions import numbers
from tests.support import KubeError, eventually, manifest, reference

REQUIRED_SECTIONS = {name: {} for name in schema_of(ClusterPolicySpec)["required"]}


def policy(**sections):
    return manifest("nvidia.com/v1", "ClusterPolicy", "p", spec={**REQUIRED_SECTIONS, **sections})


def driver(**spec):
    return manifest("nvidia.com/v1alpha1", "NVIDIADriver", "d", spec=spec)


def rules_by_path(schema, path="spec"):
    """Every keyword of every property, but for prose."""
    own = dict(schema)
    own.pop("description", None)
    children = {f"{path}.{name}": field for name, field in own.pop("properties", {}).items()}
    children |= {f"{path}[]": own.pop(k) for k in ("items", "additionalProperties") if k in own}
    if RULES in own:
        own[RULES] = [rule["rule"] for rule in own[RULES]]
    found = {path: own}
    for place, child in children.items():
        found |= rules_by_path(child, place)
    return found


@pytest.mark.parametrize(
    ("group", "kind", "vendor", "release"),
    [
        ("nvidia.com", "ClusterPolicy", "nvidia", "v26.3.3"),
        ("nvidia.com", "ClusterPolicy", "nvidia", "v26.7.0"),
        ("nvidia.com", "NVIDIADriver", "nvidia", "v26.3.3"),
        ("nvidia.com", "NVIDIADriver", "nvidia", "v26.7.0"),
        ("amd.com", "DeviceConfig", "amd", "v1.3.0"),
        ("amd.com", "DeviceConfig", "amd", "v1.5.1"),
        ("cozystack.io", "Package", "cozystack", "v1.6"),
    ],
)
def test_every_property_of_the_real_crd_is_modelled_with_its_rules(group, kind, vendor, release):
    crds = (crd["spec"] for crd in reference.upstream_crds(f"{vendor}-{release}"))
    [real] = [crd for crd in crds if crd["names"]["kind"] == kind]
    [version] = real["versions"]
    resource = known.schemas_of(Kind(group, kind)).resource(Kind(group, kind))

    ours = rules_by_path(schema_of(resource.spec, numbers(release)))

    assert ours == rules_by_path(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
    generated = resource.crd()["spec"]
    assert (generated["names"], generated["scope"]) == (real["names"], real["scope"])
    assert resource.version == version["name"]


@pytest.mark.parametrize("release", ["v26.3.3", "v26.7.0"])
def test_the_charts_default_policy_passes(judge, release):
    recorded = reference.load(f"nvidia/default-policy-{release}.json")
    body = policy(**recorded.get("spec", recorded))
    body["metadata"]["labels"] = {VERSION_LABEL: release}

    assert judge(body) == []


def test_a_server_with_the_generated_crds_agrees_with_us(gpu_crds_generated, kube, judge):
    bodies = [
        policy(cdi={}, driver={"upgradePolicy": {"drain": {}}}),
        policy(mig={"strategy": "both"}),
        policy(driver={"startupProbe": {"periodSeconds": 0}}),
        policy(gfd={"env": [{"value": "nameless"}]}),
        policy(gfd={"image": "with spaces, unanchored"}),
        policy(gfd={"image": ""}),
        policy(dcgm={"resources": {"limits": {"cpu": 2, "memory": "1Gi"}}}),
        policy(dcgm={"resources": {"limits": {"memory": "1GB"}}}),
        manifest("nvidia.com/v1", "ClusterPolicy", "p", spec={"driver": {}}),
        driver(),
        driver(default=True, nodeSelector={}),
        driver(default=True, nodeSelector={"pool": "a"}),
        manifest("cozystack.io/v1alpha1", "Package", "p", spec={"variant": 1}),
        manifest("amd.com/v1alpha1", "DeviceConfig", "d", "default", spec={"metricsExporter": {}}),
    ]
    verdicts = []
    for body in bodies:
        path = kube.path(body["kind"], "", body["metadata"].get("namespace", ""))
        try:
            stored = kube.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", body)
            assert with_defaults(body, None)["spec"] == stored["spec"]
        except KubeError:
            stored = None
        verdicts.append(stored is not None)
        assert (judge(body) == []) == verdicts[-1], body
    assert verdicts.count(True) == 6


@pytest.fixture
def gpu_crds_generated(kube):
    kube.install_crds(gpu_crds())
    yield
    for crd in gpu_crds():
        kube.delete("CustomResourceDefinition", crd["metadata"]["name"])
        eventually(lambda crd=crd: not kube.get(crd["kind"], crd["metadata"]["name"]), "deletion")


def test_other_kinds_get_no_defaults():
    body = manifest("nvidia.com/v1", "Other", "x", spec={"cdi": {}})

    assert with_defaults(body, "v26.7.0") is body


def test_every_mistake_in_a_policy_is_reported_at_once_with_its_fix(judge):
    findings = judge("""\
        apiVersion: gitopsd.io/v1alpha1
        kind: NvidiaGPU
        metadata: {name: cluster-policy}
        spec:
          operatorVersion: v26.7.0
          policy:
            driver:
              version: 570.10
              enabeld:
              usePrecompiled: "true"
            ccManager: {defaultMode: off}
            mig: {strategy: Mixed}
            toolkit:
        """)

    assert sorted((f.line, f.code, f.hint) for f in findings) == [
        (8, "schema/unquoted", "Put the value in quotes."),
        (9, "schema/unknown-field", 'Did you mean "enabled"?'),
        (10, "schema/type", "Remove the quotes."),
        (11, "schema/unquoted", "Put the value in quotes."),
        (12, "schema/enum", 'Did you mean "mixed"?'),
        (13, "schema/required", 'Add it; "toolkit: {}" is the least.'),
    ]
    assert all(text in str(findings) for text in ('"570.10"', '"off"', "none, single, mixed"))


def test_a_pool_may_remove_a_setting_under_the_name_that_the_policy_gives_it(judge):
    pool = {"name": "a", "driver": {"virtualTopology": None, "repoConfig": {"configMapName": None}}}
    spec = {"operatorVersion": "v26.7.0", "driverPools": [pool]}

    assert judge(manifest("gitopsd.io/v1alpha1", "NvidiaGPU", "p", spec=spec)) == []


def test_a_version_that_is_not_served_is_named(judge):
    [finding] = judge({**policy(), "apiVersion": "nvidia.com/v1alpha1"})

    assert (finding.path, finding.hint) == ("apiVersion", 'Did you mean "nvidia.com/v1"?')


def test_editors_complete_inside_the_patches_and_require_nothing_there():
    schema = json.loads(json.dumps(editor_schema()))
    specs = {
        branch["if"]["properties"]["kind"]["const"]: branch["then"]["properties"]["spec"]
        for branch in schema["allOf"]
    }

    def field(kind, *path):
        place = specs[kind]
        for step in path:
            place = place["items"] if step == 0 else place["properties"][step]
        return place

    assert {"Cluster", "CozystackPlatform", "ClusterPolicy", "Package"} <= specs.keys()
    assert "mixed" in field("NvidiaGPU", "policy", "mig", "strategy")["enum"]
    assert "null" in field("NvidiaGPU", "driverPools", 0, "driver", "version")["type"]
    assert field("AmdGPU", "pools", 0, "config", "driver")["additionalProperties"] is False
    assert "cri-o" in field("Cluster", "facts", "runtime")["enum"]
    assert "MPS" in field("GpuSharing", "sharing", "strategy")["enum"]
    assert '"required": [' not in json.dumps(specs)
