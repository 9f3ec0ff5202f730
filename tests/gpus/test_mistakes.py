"""Mistakes that the API server would accept, or refuse without a place."""

import pytest

from gitopsd.model.fields.paths import dig
from tests.gpus.cluster import changed, definition, errors
from tests.providers.dra.helpers import driver, entry, holder, parameters
from tests.support import config_map

HEAD = "apiVersion: gitopsd.io/v1alpha1\nkind: {}\nmetadata: {{name: gpus, namespace: {}}}\nspec:\n"
PACKAGE = """\
apiVersion: cozystack.io/v1alpha1
kind: Package
metadata: {name: cozystack.gpu-operator}
spec:
  variant: container
  components:
    gpu-operator:
      values:
        gpu-operator:
          gfd: {version: %s}
"""
TEMPLATE = ("ResourceClaimTemplate", "shared")


@pytest.mark.parametrize(
    ("kind", "field", "typed"),
    [
        ("NvidiaGPU", "policy", "570.10"),
        ("NvidiaGPU", "policy", "0362525"),
        ("AmdGPU", "config", "31.30"),
    ],
)
def test_an_unquoted_version_is_refused_and_shown_quoted(cluster, kind, field, typed):
    text = HEAD.format(kind, cluster.namespace) + f"  {field}:\n    driver: {{version: {typed}}}\n"

    findings = cluster.start(text, code=2)["findings"]

    [error] = [finding for finding in findings if finding["line"] == 6]
    assert f'"{typed}"' in error["message"] + error["hint"]
    assert (error["severity"], error["file"]) == ("error", "intent.yaml")
    assert cluster.kube.list("ClusterPolicy") == cluster.kube.list("DeviceConfig") == []


@pytest.mark.parametrize("typed", ["570.10", "0362525"])
def test_an_unquoted_version_in_package_values_is_deployed_as_typed(cluster, typed):
    [warning] = cluster.start(PACKAGE % typed)["findings"]

    values = cluster.spec("Package", "cozystack.gpu-operator")["components"]["gpu-operator"]
    assert dig(values, "values", "gpu-operator", "gfd", "version") == typed
    assert f'"{typed}"' in warning["message"]


@pytest.mark.parametrize(
    ("kind", "pools", "selector"),
    [("AmdGPU", "pools", "selector"), ("NvidiaGPU", "driverPools", "nodeSelector")],
)
def test_selectors_that_overlap_are_both_named(cli, repo, kind, pools, selector):
    wide = {"name": "wide", selector: {"gpu": "amd"}}
    narrow = {"name": "narrow", selector: {"gpu": "amd", "pool": "a"}}
    repo.write({"gpus.yaml": definition(kind, "gpus", **{pools: [wide, narrow]})})

    [error] = errors(cli("validate", repo.path, "-o", "json", code=2).json)

    assert all(word in error["message"] for word in ("wide", "narrow", "pool", "amd"))


def test_a_changed_claim_template_is_checked_before_the_old_one_goes(cluster, kube, namespace):
    def sharing(interval):
        settings = {"strategy": "TimeSlicing", "timeSlicingConfig": {"interval": interval}}
        return definition("GpuSharing", "shared", namespace, sharing=settings)

    def interval():
        [config] = cluster.spec(*TEMPLATE)["spec"]["devices"]["config"]
        return config["opaque"]["parameters"]["sharing"]["timeSlicingConfig"]["interval"]

    kube.create(driver(namespace, FEATURE_GATES="TimeSlicingSettings=true,"))
    cluster.start(sharing("Long"))
    claim = holder(kind="ResourceClaim")
    claim = kube.create(claim | {"metadata": {"name": "in-use", "namespace": namespace}})

    [error] = errors(cluster.push(sharing("Endless"), code=2))
    assert error["message"].startswith("unknown time-slice interval: Endless")
    # Only the API server knows this one to be wrong.
    twice = [{"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}] * 2
    refused = holder(entry(parameters(strategy="TimeSlicing")), requests=twice)
    cluster.push(refused | {"metadata": {"name": "shared", "namespace": namespace}}, code=2)
    assert interval() == "Long"

    cluster.commit(sharing("Short"), config_map("other", namespace))
    expected = {("replace", "shared"), ("create", "other")}
    assert changed(cluster.plan()) == changed(cluster.sync()) == expected
    assert interval() == "Short"
    assert kube.get("ResourceClaim", "in-use", namespace) == claim
    cluster.assert_settled()
