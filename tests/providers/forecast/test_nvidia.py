"""What NVIDIA nodes offer before and after a commit, with no cluster."""

import pytest

from tests.providers.forecast.conftest import only_plan
from tests.providers.forecast.support import (
    NAMESPACE,
    findings,
    gpus,
    held,
    hit,
    layouts,
    node,
    said,
    sharing,
    trainer,
)
from tests.providers.nvidia.support import DRIVER, desired, pool
from tests.support import config_map, deployment, inputs

MIG, PLUGIN, WORKLOAD = (
    f"nvidia.com/{key}" for key in ("mig.config", "device-plugin.config", "gpu.workload.config")
)
MIXED = {"mig": {"strategy": "mixed"}, "migManager": {"config": {"name": "layouts"}}}
OWN = {"devicePlugin": {"config": {"name": "plugin", "default": "a"}}}
LAYOUTS = layouts(small={"1g.10gb": 7}, large={"3g.40gb": 2})
POOLS = [pool("a"), pool("b")]


def plugin(a, b=None):
    return config_map("plugin", NAMESPACE, a=a, b=b or a)


def operator(tag="v26.7.0", **options):
    return deployment(
        "gpu-operator", NAMESPACE, image=f"nvcr.io/nvidia/gpu-operator:{tag}", **options
    )


@pytest.mark.parametrize(
    ("name", "after", "verdict", "words"),
    [
        ("mig-unassessed", "strategy-off", "disruptive", "mig-1g.10gb is no longer offered on n1"),
        ("gpu-resource-renamed-unsaid", "after", "disruptive", "stop offering nvidia.com/gpu,"),
        ("mounted-config-false-green", "after", "disruptive", "the keys of ConfigMap kmod"),
        ("own-plugin-config-not-reloaded", "after", "safe", "waits for a restart"),
    ],
)
def test_an_input_is_forecast(cli, name, after, verdict, words):
    result = only_plan(cli, inputs.path(f"{name}/before"), inputs.path(f"{name}/{after}"))

    assert (result["verdict"], bool(result["holds"])) == (verdict, verdict == "disruptive")
    assert words in said(result)


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("mig-unassessed/broken-layout", "nvidia/mig-layout", 'n1 needs its layout "small"'),
        ("own-plugin-config-unchecked/no-such-default", "nvidia/plugin-config", "no key"),
        ("own-plugin-config-unchecked/one-replica", "nvidia/plugin-config", "replicas"),
    ],
)
def test_an_input_is_refused(cli, name, code, words):
    [finding] = cli("validate", inputs.path(name), "-o", "json", code=None).json["findings"]

    assert (finding["severity"], finding["code"]) == ("error", code)
    assert words in finding["message"] and finding["line"]


@pytest.mark.parametrize(
    ("before", "after", "labels", "culprit", "words"),
    [
        (
            [gpus()],
            [gpus({"devicePlugin": {"enabled": False}})],
            {},
            "cluster-policy",
            "does not run",
        ),
        (
            [gpus()],
            [gpus({"toolkit": {"enabled": False}})],
            {},
            "cluster-policy",
            "toolkit is removed",
        ),
        (
            [gpus(MIXED), LAYOUTS],
            [gpus({**MIXED, "mig": {"strategy": "single"}}), LAYOUTS],
            {MIG: "small"},
            "cluster-policy",
            "they offer nvidia.com/gpu instead",
        ),
        (
            [gpus(MIXED), LAYOUTS],
            [gpus(MIXED), layouts(small={"2g.20gb": 3})],
            {MIG: "small"},
            "layouts",
            "repartitioned",
        ),
        (
            [gpus(OWN), plugin(sharing())],
            [gpus(OWN), plugin(sharing(renameByDefault=True))],
            {},
            "plugin",
            "nvidia.com/gpu.shared instead",
        ),
        (
            [gpus(OWN), plugin(sharing())],
            [gpus(OWN), plugin(sharing("mps"))],
            {},
            "plugin",
            "MPS takes the GPUs",
        ),
        ([gpus(OWN), plugin(sharing())], [gpus(OWN)], {}, "plugin", "does not exist"),
        (
            [gpus(), node("n1")],
            [gpus(), node("n1", {MIG: "all-1g.10gb"})],
            {},
            "n1",
            "repartitioned",
        ),
        (
            [gpus(), node("n1")],
            [gpus(), node("n1", {"nvidia.com/gpu.deploy.operands": "false"})],
            {},
            "n1",
            "is removed from its nodes",
        ),
        (
            [gpus(), node("n1")],
            [gpus(), node("n1", taints=[{"key": "x", "effect": "NoExecute"}])],
            {},
            "n1",
            "evicts the pods",
        ),
        (
            [gpus(driverPools=POOLS), node("n1", {"pool": "a"})],
            [gpus(driverPools=POOLS), node("n1", {"pool": "b"})],
            {},
            "n1",
            "nodes move from the driver of pool a",
        ),
        (
            [gpus({"sandboxWorkloads": {"enabled": True}}), node("n1")],
            [
                gpus({"sandboxWorkloads": {"enabled": True}}),
                node("n1", {WORKLOAD: "vm-passthrough"}),
            ],
            {},
            "n1",
            "from container to vm-passthrough",
        ),
        (
            [gpus(OWN), plugin(sharing(), sharing(renameByDefault=True)), node("n1")],
            [
                gpus(OWN),
                plugin(sharing(), sharing(renameByDefault=True)),
                node("n1", {PLUGIN: "b"}),
            ],
            {},
            "n1",
            "stop offering nvidia.com/gpu,",
        ),
        (
            [gpus(), operator("v26.3.3")],
            [gpus(), operator()],
            {},
            "gpu-operator",
            "takes over from v26.3.3",
        ),
    ],
)
def test_the_write_that_takes_gpus_away_is_held(plan, before, after, labels, culprit, words):
    result = plan(before, after, n1=labels)

    assert (result["verdict"], hit(result), held(result)) == ("disruptive", ["n1"], {culprit})
    assert words in said(result)


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ([gpus(timeSlicing={"replicas": 2})], [gpus(timeSlicing={"replicas": 4})], "from 2 to 4"),
        (
            [gpus(MIXED), LAYOUTS],
            [gpus(MIXED), layouts(small={"1g.10gb": 7})],
            "waits for a restart",
        ),
        ([gpus(), node("n1")], [gpus(), node("n1", {"team": "ml"})], ""),
        ([gpus(), operator()], [gpus(), operator(replicas=2)], ""),
        (
            [gpus(), config_map("other", NAMESPACE, a="1")],
            [gpus(), config_map("other", NAMESPACE)],
            "",
        ),
    ],
)
def test_a_change_that_keeps_every_name_is_not_held(plan, before, after, words):
    result = plan(before, after, n1={MIG: "small"} if LAYOUTS in before else {})

    assert result["verdict"] == "safe" and words in said(result)


def test_only_nodes_that_use_a_layout_are_hit_and_the_workloads_are_named(plan):
    asker = trainer("nvidia.com/mig-1g.10gb")
    edited = layouts(small={"2g.20gb": 3}, large={"3g.40gb": 2})
    labelled = node("n3", {MIG: "small"})

    result = plan(
        [gpus(MIXED), LAYOUTS, labelled, asker],
        [gpus(MIXED), edited, labelled, asker],
        n1={MIG: "small"},
        n2={MIG: "large"},
        n3={},
    )

    assert hit(result) == ["n1", "n3"]
    assert "Deployment/ml/trainer" in said(result)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([gpus(MIXED), LAYOUTS], [gpus(MIXED), layouts(small={"2g.20gb": 3})]),
        ([gpus({"mig": {"strategy": "mixed"}})], [gpus({"mig": {"strategy": "none"}})]),
        ([gpus()], [gpus(OWN)]),
        ([gpus(), operator()], [gpus(), operator("v27.1.0")]),
        (
            [gpus(driverPools=POOLS), node("n1", {"pool": "a"})],
            [gpus(driverPools=POOLS), node("n1")],
        ),
        ([gpus(), operator()], [gpus()]),
    ],
)
def test_what_is_out_of_sight_is_never_safe(plan, before, after):
    result = plan(before, after)

    assert result["verdict"] in ("not-assessed", "disruptive") and result["holds"]


def test_new_keys_of_a_mounted_config_roll_the_driver_and_new_content_waits(plan):
    policy = gpus({"driver": {"kernelModuleConfig": {"name": "kmod"}}})

    def edited(**data):
        return plan(
            [policy, config_map("kmod", NAMESPACE, a="1")],
            [policy, config_map("kmod", NAMESPACE, **data)],
            n1={},
        )

    assert edited(a="1", b="1")["impact"]["daemonSets"]["rolled"] == [DRIVER]
    assert "until their driver pod restarts" in said(edited(a="2"))


@pytest.mark.parametrize(
    ("documents", "labels", "finding"),
    [
        ([gpus(MIXED), LAYOUTS], {MIG: "medium"}, ("error", "nvidia/mig-layout")),
        ([gpus(MIXED), LAYOUTS, node("n1", {MIG: "medium"})], {}, ("error", "nvidia/mig-layout")),
        ([gpus(MIXED), layouts(small={"tiny": 7})], {}, ("error", "nvidia/mig-layout")),
        ([gpus()], {MIG: "mine"}, ("warning", "nvidia/mig-layout")),
        ([gpus(OWN), plugin(sharing())], {PLUGIN: "c"}, ("error", "nvidia/plugin-config")),
        ([gpus(OWN), plugin("version: v1\nsharing: [")], {}, ("error", "nvidia/plugin-config")),
        (
            [gpus(OWN), plugin(sharing(), sharing(replicas=1))],
            {},
            ("warning", "nvidia/plugin-config"),
        ),
        ([gpus(OWN), plugin("[" * 5000 + "]" * 5000)], {}, ("error", "nvidia/plugin-config")),
    ],
)
def test_what_a_node_selects_must_exist_and_parse(plan, documents, labels, finding):
    assert findings(plan(documents, documents, n1=labels))[0] == finding


def test_a_pool_has_time_slicing_of_its_own(plan):
    pools = [pool("a"), {**pool("b"), "timeSlicing": {"replicas": 8}}]
    before, after = [gpus(driverPools=POOLS)], [gpus(driverPools=pools)]

    labelled = plan(before, after, n1={"pool": "a"}, n2={"pool": "b", PLUGIN: "b"})
    unlabelled = plan(before, after, n1={"pool": "a"}, n2={"pool": "b"})

    assert list(desired(driverPools=pools)[1].body["data"]) == ["any", "b"]
    assert said(labelled) == "nvidia.com/gpu goes from 1 to 8 for each GPU on n2"
    assert findings(labelled) == []
    assert findings(unlabelled) == [("warning", "nvidia/pool-time-slicing")]


@pytest.mark.parametrize(
    ("before", "after", "id"),
    [
        ([gpus()], [gpus({"devicePlugin": {"enabled": False}}, "595.91.07")], "a78ba24ab3396927"),
        (
            [gpus(OWN), plugin(sharing())],
            [gpus(OWN, "595.91.07"), plugin(sharing(renameByDefault=True))],
            "67dffb11a056c5de",
        ),
    ],
)
def test_a_further_reason_keeps_the_id_that_the_first_release_gave_a_hold(plan, before, after, id):
    holds = plan(before, after, n1={})["holds"]

    assert {(hold["id"], len(hold["reasons"])) for hold in holds} == {(id, 2)}
