"""What AMD nodes offer before and after a commit, with no cluster."""

import json

import pytest

from tests.providers.amd.helpers import config
from tests.providers.forecast.support import findings, held, hit, node, said, trainer
from tests.support import config_map, deployment

PROFILE = "dcm.amd.com/gpu-config-profile"
IN_POOL = {"pool": "a", "feature.node.kubernetes.io/amd-gpu": "true"}
MIXED = {"devicePlugin": {"devicePluginArguments": {"resource_naming_strategy": "mixed"}}}
MANAGED = config(configManager={"enable": True, "config": {"name": "profiles"}}, **MIXED)
BY_DEFAULT = config(configManager={"enable": True})
OTHER = config("b", selector={"pool": "b"})


def profiles(name="profiles", **kinds):
    def profile(kind):
        compute, memory = kind.split("_")
        return {"profiles": [{"computePartition": compute, "memoryPartition": memory}]}

    file = {"gpu-config-profiles": {key: profile(kind) for key, kind in kinds.items()}}
    return config_map(name, "gpu", **{"config.json": json.dumps(file)})


def operator(tag="v1.5.1"):
    name = "amd-gpu-operator-gpu-operator-charts-controller-manager"
    return deployment(name, "gpu", image=f"docker.io/rocm/amd-gpu-operator:{tag}")


BOTH = profiles(fine="CPX_NPS4", whole="SPX_NPS1")
FINE = {PROFILE: "fine"}
VERSION = "kmm.node.kubernetes.io/version-module.gpu.a"
INBOX = {"driver": {"enable": False}}


@pytest.mark.parametrize(
    ("before", "after", "labels", "culprit", "words"),
    [
        ([config()], [config(**MIXED)], {}, "a", "stop offering amd.com/gpu,"),
        (
            [config(**MIXED)],
            [config()],
            {"amd.com/compute-memory-partition": "cpx_nps4"},
            "a",
            "stop offering amd.com/cpx_nps4",
        ),
        (
            [MANAGED, BOTH],
            [MANAGED, profiles(fine="DPX_NPS1")],
            FINE,
            "profiles",
            "amd.com/cpx_nps4 is no longer offered on n1",
        ),
        (
            [BY_DEFAULT, profiles("default-dcm-config", fine="CPX_NPS4")],
            [BY_DEFAULT, profiles("default-dcm-config", fine="SPX_NPS1")],
            FINE,
            "default-dcm-config",
            "repartitioned",
        ),
        ([config(**MIXED), BOTH], [MANAGED, BOTH], FINE, "a", "repartitioned"),
        (
            [MANAGED, BOTH, node("n1", FINE)],
            [MANAGED, BOTH, node("n1", {PROFILE: "whole"})],
            {},
            "n1",
            "from fine to whole",
        ),
        (
            [config(), OTHER, node("n1", {"pool": "a"})],
            [config(), OTHER, node("n1", {"pool": "b"})],
            {},
            "n1",
            "from DeviceConfig gpu/a to gpu/b",
        ),
        (
            [config(), node("n1", {VERSION: "6.4.1"})],
            [config(), node("n1", {VERSION: "6.4.2"})],
            {},
            "n1",
            "swap a node's driver",
        ),
        (
            [config(**INBOX)],
            [config(**INBOX, selector={"pool": "b"})],
            {},
            "a",
            "amd.com/gpu is no longer offered on n1",
        ),
    ],
)
def test_the_write_that_takes_gpus_away_is_held(plan, before, after, labels, culprit, words):
    result = plan(before, after, n1=IN_POOL | labels)

    assert (result["verdict"], hit(result), held(result)) == ("disruptive", ["n1"], {culprit})
    assert words in said(result)


@pytest.mark.parametrize(
    ("before", "after", "labels"),
    [
        ([config()], [config(**MIXED)], {"amd.com/compute-partitioning-supported": "false"}),
        ([MANAGED, BOTH], [MANAGED, profiles(fine="CPX_NPS4")], FINE),
        ([config(), node("n1")], [config(), node("n1", {"team": "ml"})], {}),
    ],
)
def test_a_change_that_keeps_every_name_is_not_held(plan, before, after, labels):
    assert plan(before, after, n1=IN_POOL | labels)["verdict"] == "safe"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([config()], [config(**MIXED)]),
        ([MANAGED, BOTH], [MANAGED, profiles(fine="DPX_NPS1")]),
        ([config(), operator()], [config(), operator("v1.6.0")]),
        ([config(), operator()], [config()]),
        ([node("n1")], [node("n1", FINE)]),
    ],
)
def test_what_is_out_of_sight_is_never_safe(plan, before, after):
    result = plan(before, after)

    assert result["verdict"] in ("not-assessed", "disruptive") and result["holds"]


def test_the_workloads_that_ask_for_a_withdrawn_name_are_named(plan):
    asker = trainer("amd.com/gpu")

    assert "Deployment/ml/trainer" in said(
        plan([config(), asker], [config(**MIXED), asker], n1=IN_POOL)
    )


@pytest.mark.parametrize(
    "file",
    [
        profiles(whole="SPX_NPS1"),
        profiles(fine="XPX_NPS1"),
        config_map("profiles", "gpu", **{"config.json": "{"}),
    ],
)
def test_the_profile_that_a_node_selects_must_exist_and_parse(plan, file):
    result = plan([MANAGED, file], [MANAGED, file], n1=IN_POOL | FINE)

    assert findings(result) == [("error", "amd/partition-profile")]
