"""Predictions against what the real operator did."""

import pytest

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.findings import errors
from gitopsd.providers.nvidia.chart.mapping import default_spec
from gitopsd.providers.nvidia.daemonsets.prediction import predict
from gitopsd.providers.nvidia.site import site_of
from gitopsd.providers.schema import check_schemas
from tests.providers.nvidia.support import (
    DRIVER,
    NEW,
    NVIDIA,
    OLD,
    PLUGIN,
    TOOLKIT,
    check,
    context_of,
    desired,
    impact,
    pod_spec,
)
from tests.support import config_map, reference


def projection(daemon_set):
    spec = pod_spec(daemon_set)

    def containers(key):
        return [
            {"args": [], "resources": {}, **container}
            | {"env": [(entry["name"], entry["value"]) for entry in container.get("env", ())]}
            for container in spec.get(key, ())
        ]

    return {
        "runtimeClassName": spec.get("runtimeClassName"),
        "imagePullSecrets": [secret["name"] for secret in spec.get("imagePullSecrets", ())],
        "hostNetwork": spec.get("hostNetwork", False),
        "annotations": daemon_set["spec"]["template"]["metadata"].get("annotations", {}),
        "initContainers": containers("initContainers"),
        "containers": [
            {k: v for k, v in c.items() if k != "startupProbe"} for c in containers("containers")
        ],
    }


def recorded(case, name):
    """Without the operator's built-in shell scripts, which no policy controls."""
    found = case["daemonsets"][name]
    if found == "default":
        wanted = "default" if case["operator"] == NEW else f"default-{case['operator']}"
        base = next(c for c in reference.cases("nvidia/operands.jsonl") if c["id"] == wanted)
        found = base["daemonsets"][name]

    def comparable(container):
        args = [arg for arg in container["args"] if "; do " not in arg]
        return {**container, "args": args, "env": list(container["env"].items())}

    return found | {
        key: list(map(comparable, found[key])) for key in ("initContainers", "containers")
    }


@pytest.mark.parametrize("version", [OLD, NEW])
def test_the_default_spec_is_the_charts(version):
    assert default_spec(version) == reference.load(f"nvidia/default-policy-{version}.json")["spec"]


def misses_an_object(case):
    return "not found" in (case["error"] or "")


@pytest.mark.parametrize("case", reference.params("nvidia/operands.jsonl", misses_an_object))
def test_a_fresh_install_makes_the_recorded_daemonsets(case, request):
    maps = [config_map(name, "gpu", **data) for name, data in case["cluster"]["configmaps"].items()]
    objects = DesiredSet([*desired(case["patch"], case["operator"]), *map(Desired.unplaced, maps)])
    context, error = context_of(case), case["error"] or ""
    if error.startswith("API server"):
        assert errors(check_schemas(objects, context))
        return
    if misses_an_object(case):
        # Only a cluster can tell that a ConfigMap does not exist.
        context = request.getfixturevalue("live")(**context.facts.model_dump(by_alias=True))

    made = NVIDIA.operands(objects, context)

    assert bool(errors(made.findings)) == bool(error)
    assert not error or errors(check(objects, context))
    predicted = {each.id.name: projection(each.body) for each in made.objects}
    assert predicted.keys() == case["daemonsets"].keys()
    for name in predicted:
        expected = recorded(case, name)
        if name == DRIVER and "driver_images_seen" in case:
            assert predicted[name]["containers"][0]["image"] in case["driver_images_seen"]
            assert [f.code for f in errors(check(objects, context))] == ["nvidia/mixed-os"]
            expected["containers"][0]["image"] = predicted[name]["containers"][0]["image"]
        assert predicted[name] == expected, name


@pytest.mark.parametrize("case", reference.params("nvidia/impact.jsonl"))
def test_an_edit_does_what_was_recorded(case):
    before, after = (desired(case[side], case["operator"]) for side in ("before", "after"))
    context = context_of(case)

    result = impact(before, after, context)

    assert result.daemon_sets.to_json() == {k: case[k] for k in ("created", "deleted", "rolled")}
    assert not case["error"] or errors(check(after, context))
    withdraws = {PLUGIN, TOOLKIT} & set(case["deleted"])
    assert result.disrupts == bool(withdraws or DRIVER in (*case["rolled"], *case["deleted"]))
    if DRIVER in case["rolled"]:
        site = site_of(case["operator"], context)
        digests = {predict(s[0].body, (), site).own[0].install_digest() for s in (before, after)}
        assert (len(digests) == 2) == case["driver_digest_changed"]
        evicts = case["driver_digest_changed"] or case["operator"] == OLD
        assert ("evict-gpu-pods" in result.nodes[0].effects) == evicts
