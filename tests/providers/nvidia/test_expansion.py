import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gitopsd.intent.loader import Loader
from gitopsd.model.desired import DesiredSet
from gitopsd.model.fields.paths import leaves, with_value
from gitopsd.providers.nvidia.chart.mapping import default_spec
from gitopsd.source.folder import open_folder
from tests.providers.nvidia.support import (
    GFD,
    MPS,
    NEW,
    NVIDIA,
    OLD,
    PLUGIN,
    check,
    daemon_sets,
    definition,
    desired,
    expand,
    impact,
    offline,
    pool,
)
from tests.support import reference

FILE = """\
apiVersion: gitopsd.io/v1alpha1
kind: NvidiaGPU
metadata: {name: cluster-policy, namespace: gpu}
spec:
  operatorVersion: v26.7.0
  policy:
    driver:
      version: "580.82.07"
      repoConfig: {configMapName: repos}
  driverPools:
  - name: a
    nodeSelector: {pool: a}
  - name: b
    nodeSelector: {pool: b}
    driver:
      version: "570.1"
"""


def test_a_policy_is_merged_on_the_charts_defaults_and_null_removes_one():
    patch = {"gfd": {"version": None, "env": [{"name": "A", "value": None}]}}
    [policy] = desired({**patch, "devicePlugin": {"config": None}})

    assert policy.body["metadata"] == {
        "name": "cluster-policy",
        "labels": {"app.kubernetes.io/version": NEW},
    }
    assert "version" not in policy.body["spec"]["gfd"]
    assert policy.body["spec"]["gfd"]["env"] == [{"name": "A"}]
    assert policy.body["spec"]["devicePlugin"] == default_spec(NEW)["devicePlugin"]


def test_a_patch_release_uses_its_series_table_with_its_own_validator():
    spec = default_spec("v26.3.1")
    assert (spec["driver"]["version"], spec["validator"]["version"]) == ("580.126.20", "v26.3.1")


def test_new_replicas_get_a_new_configmap_and_restart_only_the_plugins():
    four, eight = (desired(timeSlicing={"replicas": n}) for n in (4, 8))
    policy, config = eight

    assert config.id.name != four[1].id.name
    assert yaml.safe_load(config.body["data"]["any"])["sharing"] == {
        "timeSlicing": {"resources": [{"name": "nvidia.com/gpu", "replicas": 8}]}
    }
    assert list(NVIDIA.references(policy.body)) == [config.id._replace(namespace="")]
    change = impact(four, eight)
    assert (set(change.daemon_sets.rolled), change.disruptive) == ({GFD, PLUGIN, MPS}, False)


def test_a_pool_inherits_the_policys_driver_and_may_override_it():
    driver = {"version": "580", "upgradePolicy": None, "virtualTopology": {"config": "topo"}}
    own = {"version": "570", "virtualTopology": {"config": None}, "rdma": {"enabled": True}}
    policy, a, b = desired({"driver": driver}, driverPools=[pool("a"), pool("b", own)])

    assert policy.body["spec"]["driver"]["useNvidiaDriverCRD"] is True
    a, b = a.body["spec"], b.body["spec"]
    assert (a["version"], a["virtualTopologyConfig"]) == ("580", {"name": "topo"})
    assert a["upgradePolicy"] == {"autoUpgrade": False}
    assert (b["version"], b["rdma"]["enabled"]) == ("570", True)
    assert not {"virtualTopology", "virtualTopologyConfig"} & b.keys()


def test_a_field_is_located_at_the_line_that_set_it(tmp_path):
    (tmp_path / "gpu.yaml").write_text(FILE)
    [document] = Loader().load(*open_folder(tmp_path)).documents
    policy, a, b = NVIDIA.expand(document).objects

    assert policy.locate(("spec", "driver", "version")).line == 8
    assert a.locate(("spec", "version")).line == 8
    assert a.locate(("spec", "repoConfig", "name")).line == 9
    assert b.locate(("spec", "nodeSelector")).line == 14
    assert b.locate(("spec", "version")).line == 16


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (definition(driverPools=[pool("a"), pool("a")]), "nvidia/duplicate-pool"),
        (
            definition({}, OLD, driverPools=[pool("a", {"upgradePolicy": {}})]),
            "nvidia/pool-upgrade-policy",
        ),
        (
            definition({"devicePlugin": {"config": {"name": "x"}}}, timeSlicing={"replicas": 2}),
            "nvidia/time-slicing-conflict",
        ),
        (definition(timeSlicing={"replicas": 1}), "schema/"),
    ],
)
def test_a_contradictory_definition_expands_to_nothing(body, code):
    expansion = expand(body)
    [finding] = expansion.findings
    assert finding.code.startswith(code)
    assert not expansion.objects


def test_without_an_operator_version_the_newest_is_used_with_a_warning():
    expansion = expand(definition(version=None))
    assert [(f.code, f.severity) for f in expansion.findings] == [
        ("nvidia/unpinned-operator", "warning")
    ]
    assert expansion.objects[0].body["spec"] == default_spec(NEW)


@pytest.mark.parametrize("version", [OLD, NEW])
def test_the_api_server_accepts_what_is_expanded_and_predicted(version, gpu_crds, kube, namespace):
    kube.install_crds(reference.crds(f"nvidia-{version}"))
    driver = {"repoConfig": {"configMapName": "r"}, "licensingConfig": {"configMapName": "l"}}
    driver["startupProbe"] = {"failureThreshold": 200}
    policy = {"driver": driver, "sandboxWorkloads": {"enabled": True}}
    spec = {"timeSlicing": {"replicas": 4}, "driverPools": [pool("a")]}
    objects = desired(policy, version, namespace=namespace, **spec)
    predicted = daemon_sets(objects, offline())
    assert len(predicted) == 12

    for body in (*(each.body for each in objects), *predicted.values()):
        stored = kube.create(body, dry_run=True)
        for path, value in leaves(body.get("spec", {}), ("spec",)):
            if not isinstance(value, list | dict):
                assert with_value(stored, path, value) == stored, path


_PATHS = [path[:n] for path, _ in leaves(default_spec(NEW)) for n in range(1, len(path) + 1)]
_PATHS += [(s, k) for s in ("gfd", "driver", "toolkit") for k in ("env", "args", "resources")]
_JUNK = st.sampled_from([None, True, 7, 1.5, "", "x", [], [1], [None], [{}], {}, {"a": [1]}])


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from(_PATHS), _JUNK), max_size=6), st.booleans())
def test_values_of_the_wrong_type_break_no_rule(edits, pooled):
    patch = {}
    for path, junk in edits:
        patch = with_value(patch, path, junk)
    objects = desired(patch, driverPools=[pool("a", {"rdma": patch.get("gds")})] * pooled)

    assert all(finding.message for finding in check(objects, offline()))
    assert all(each.id.name for each in NVIDIA.operands(DesiredSet(objects), offline()).objects)
    assert all(id.name for each in objects if each.id.group for id in NVIDIA.references(each.body))
    result = impact(desired(), objects, offline())
    assert result.disruptive == bool(result.reasons)
