"""A team that starts from a running cluster."""

import pytest

from gitopsd.model.fields.paths import merge_patch
from tests.gpus.cluster import errors
from tests.gpus.helm import SYSTEM, helm_upgrade
from tests.providers.amd.helpers import config
from tests.providers.cozystack.support import platform_package
from tests.support import config_map, inputs, reference

KINDS = ("ClusterPolicy", "DeviceConfig", "Package")
HELM = {"meta.helm.sh/release-name": "gpus", "meta.helm.sh/release-namespace": "gpus"}


def specs(kube):
    bodies = (body for kind in KINDS for body in kube.list(kind))
    return {body["metadata"]["uid"]: body["spec"] for body in bodies}


@pytest.mark.parametrize(
    ("manager", "marks"), [("kubectl-create", None), ("helm", HELM), ("argocd-controller", None)]
)
def test_what_import_prints_changes_no_spec(cluster, kube, manager, marks):
    policy = reference.load("nvidia/default-policy-v26.7.0.json")
    for body in (policy, config(namespace=cluster.namespace), platform_package(SYSTEM)):
        kube.create(merge_patch(body, {"metadata": {"annotations": marks}}), manager=manager)
    if marks:
        helm_upgrade(kube)
    before = specs(kube)

    cluster.commit(cluster.text("import").out)
    plan = cluster.plan(code=None)

    assert errors(plan) == plan["holds"] == []
    assert {change["action"] for change in plan["changes"]} <= {"update"}
    paths = [field["path"] for change in plan["changes"] for field in change["fields"]]
    assert [path for path in paths if not path.startswith("metadata")] == []
    cluster.init()
    cluster.sync()
    assert specs(kube) == before
    cluster.assert_settled()


def test_the_config_maps_that_helm_made_for_the_policy_are_imported_with_it(cluster, kube):
    marks = {"annotations": HELM | {"meta.helm.sh/release-namespace": cluster.namespace}}
    values = inputs.documents("import-leaves-configmaps/values.yaml")[0]["devicePlugin"]["config"]
    sharing = config_map("sharing", cluster.namespace, **values["data"])
    named = {"spec": {"devicePlugin": {"config": {"name": "sharing", "default": "any"}}}}
    policy = merge_patch(reference.load("nvidia/default-policy-v26.7.0.json"), named)
    for body in (policy, sharing):
        kube.create(merge_patch(body, {"metadata": marks}), manager="helm")

    printed = cluster.text("import").out
    cluster.start(printed)

    taken = kube.get("ConfigMap", "sharing", cluster.namespace)
    assert taken["data"] == values["data"]
    assert taken["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    for step in ("--reset-then-reuse-values", "devicePlugin.config.create=false", "cleanupCRD"):
        assert step in printed
