"""What a plan promises of a rollout, and what it does not."""

import pytest

from tests.cli.conftest import cli
from tests.gpus.cluster import definition

__all__ = ["cli"]

AMD = {"feature.node.kubernetes.io/amd-gpu": "true"}
NODES = [
    {"name": name, "os": "ubuntu", "osVersion": "22.04", "labels": labels}
    for name, labels in {
        "a1": {"pool": "a"},
        "a2": {"pool": "a"},
        "b1": {"pool": "b"},
        "m1": AMD,
    }.items()
]
POOLS = [{"name": name, "nodeSelector": {"pool": name}} for name in "ab"]


def nvidia(version, pools=(), **driver):
    policy = {"driver": {"version": version, **driver}}
    spec = {"operatorVersion": "v26.7.0", "policy": policy, "driverPools": list(pools)}
    return definition("NvidiaGPU", "gpus", **spec)


def amd(version, *, policy):
    driver = {"enable": True, "version": version, "image": "registry.example.com/amdgpu"}
    spec = {"driver": driver | {"upgradePolicy": {"enable": policy}}, "selector": AMD}
    metadata = {"name": "mi", "namespace": "kube-amd-gpu"}
    return {
        "apiVersion": "amd.com/v1alpha1",
        "kind": "DeviceConfig",
        "metadata": metadata,
        "spec": spec,
    }


@pytest.fixture
def plan(cli, repo):
    def run(before, after, *options, rollout=None, code=1):
        cluster = definition("Cluster", "prod", facts={"nodes": NODES}, rollout=rollout or {})
        repo.commit({"cluster.yaml": cluster, "gpus.yaml": before})
        repo.write({"gpus.yaml": after})
        return cli("plan", repo.path, "--base", "HEAD", *options, code=code)

    return run


@pytest.mark.parametrize(
    ("before", "after", "order"),
    [
        (nvidia("580.82.07"), nvidia("580.95.05"), ["a1", "a2", "b1"]),
        (nvidia("580.82.07", POOLS), nvidia("580.95.05", POOLS), ["a1", "a2", "b1"]),
        (amd("6.4", policy=False), amd("7.0", policy=False), ["m1"]),
    ],
)
def test_a_steered_change_is_held_and_shows_its_order(plan, before, after, order):
    answer = plan(before, after, "-o", "json", rollout={"batch": 1}).json
    impact = answer["impact"]
    assert (impact["rollout"]["order"], impact["rollout"]["canaries"]) == (order, order[:1])
    assert (impact["atOnce"], {hold["window"] for hold in answer["holds"]}) == (1, {True})
    assert not any("evict-gpu-pods" in node["effects"] for node in impact["nodes"])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (nvidia("580.82.07"), nvidia("580.95.05", upgradePolicy={"autoUpgrade": False})),
        (nvidia("580.82.07"), nvidia("580.82.07", enabled=False)),
        (nvidia("580.82.07"), nvidia("580.95.05", POOLS)),
        (amd("6.4", policy=True), amd("7.0", policy=True)),
    ],
)
def test_what_cannot_be_steered_is_said_and_no_window_releases_it(plan, before, after):
    answer = plan(before, after, "-o", "json").json
    assert answer["impact"]["rollout"] is None
    assert "spec.rollout cannot steer" in " ".join(answer["impact"]["notes"])
    assert not any(hold["window"] for hold in answer["holds"])


def test_another_tool_is_promised_no_rollout(plan):
    impact = plan(nvidia("580.82.07"), nvidia("580.95.05"), "--review", "-o", "json").json["impact"]
    assert (impact["rollout"], "evict-gpu-pods" in impact["nodes"][0]["effects"]) == (None, True)


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_the_text_names_the_canary_and_the_fate_of_jobs(plan, output):
    rollout = {"jobs": {"wait": "2h", "then": "evict"}}
    said = plan(nvidia("580.82.07"), nvidia("580.95.05"), "-o", output, rollout=rollout).out
    assert "first, as canary: a1" in said.replace("`", "")
    assert "or are evicted after 2h" in said


@pytest.mark.parametrize(
    ("rollout", "said"),
    [
        ({"batch": 0}, "neither a count"),
        ({"batch": "150%"}, "neither a count"),
        ({"soak": "soon"}, "soon"),
        ({"deadline": "0s"}, "0s"),
        ({"canary": {"count": 2, "nodeSelector": {"a": "b"}}}, "not both"),
        ({"check": {"spec": {}}}, "a check is a pod's spec"),
        ({"onFailure": "revert"}, "rollback"),
    ],
)
def test_a_wrong_setting_is_refused_at_its_line(cli, repo, rollout, said):
    repo.write(
        {"cluster.yaml": [definition("Cluster", "prod", rollout=rollout), nvidia("580.82.07")]}
    )
    [finding] = cli("validate", repo.path, "-o", "json", code=2).json["findings"]
    assert said in f"{finding['message']} {finding['hint']}"
    assert (finding["file"], finding["line"] > 6) == ("cluster.yaml", True)


@pytest.mark.parametrize(
    ("own", "pace"), [({}, 2), ({"rollout": {"soak": "1h"}}, 2), ({"rollout": {"batch": 3}}, 3)]
)
def test_a_layer_inherits_the_settings_that_it_does_not_give(cli, repo, own, pace):
    repo.commit(
        {
            "base/cluster.yaml": definition("Cluster", "base", rollout={"batch": 2}),
            "prod/cluster.yaml": definition(
                "Cluster", "prod", include=["../base"], facts={"nodes": NODES}, **own
            ),
            "prod/gpus.yaml": nvidia("580.82.07"),
        }
    )
    repo.write({"prod/gpus.yaml": nvidia("580.95.05")})
    impact = cli("plan", repo.path / "prod", "--base", "HEAD", "-o", "json", code=1).json["impact"]
    assert impact["rollout"]["batch"] == pace
