"""The provider against a real API server with the operator's real CRD."""

import shlex
from datetime import timedelta

import pytest

from gitopsd.cluster.connection import connect
from gitopsd.cluster.listing import Listing
from gitopsd.model.clock import now
from gitopsd.model.documents import Document, Nowhere
from gitopsd.providers.context import Context
from tests.providers.amd.helpers import AMD, check, config, effects, impacts, objects, verdicts
from tests.support import deployment, gpu_node, gpu_pod, manifest, secret
from tests.support.cluster import rule

ON = {"enable": True}


def node(name, pool="a", labels=(), **fields):
    return gpu_node(name, vendor="amd", labels={"pool": pool, **dict(labels)}, **fields)


def marked(body, part="labels", **marks):
    body["metadata"].setdefault(part, {}).update(marks)
    return body


def operator(namespace, image):
    body = deployment("manager", namespace, image=image)
    return marked(body, **{"control-plane": "controller-manager"})


def test_intent_without_a_device_config_asks_nothing_of_the_cluster(sandbox, live):
    context = live()
    with sandbox.requests() as seen:
        assert check(secret("login", "gpu"), context=context) == []
        assert AMD.waits(objects(), context) == AMD.impact({}, {}, context) == {}

    assert seen == []


def test_a_secret_that_the_operator_needs_must_exist_or_come_with_the_commit(kube, namespace, live):
    body = config(namespace=namespace, driver={"imageRegistrySecret": {"name": "login"}})
    sealed = manifest("bitnami.com/v1alpha1", "SealedSecret", "login", namespace)

    assert verdicts(body, context=live()) == [("error", "amd/missing-reference")]
    assert verdicts(body, secret("login", namespace), context=live()) == []
    assert verdicts(body, sealed, context=live()) == []
    kube.create(secret("login", namespace, password="x"))
    assert verdicts(body, context=live()) == []


def test_a_reference_that_the_operator_does_not_check_is_a_warning(namespace, live):
    body = config(namespace=namespace, configManager={**ON, "config": {"name": "profiles"}})

    assert verdicts(body, context=live()) == [("warning", "amd/missing-reference")]


def test_who_may_not_list_secrets_still_gets_the_other_checks(namespace, make_user, live):
    rules = [rule("", "nodes", "list"), rule("amd.com", "deviceconfigs", "list")]
    api = connect(str(make_user(cluster_rules=rules).kubeconfig))
    body = config(namespace=namespace, driver={"imageRegistrySecret": {"name": "x"}}, draDriver=ON)

    found = verdicts(body, context=Context(live=Listing(api)))

    api.close()
    assert found == [("error", "amd/dra-with-device-plugin")]


def test_a_service_monitor_needs_its_crd(live):
    body = config(metricsExporter={**ON, "prometheus": {"serviceMonitor": ON}})

    assert verdicts(body, context=live()) == [("error", "amd/no-service-monitor-crd")]


@pytest.mark.parametrize(
    ("labels", "annotations", "severity"),
    [
        ({}, {}, "error"),
        ({"gitopsd.io/sync": "prod"}, {}, "warning"),
        ({"gitopsd.io/sync": "prod"}, {"gitopsd.io/prune": "false"}, "error"),
    ],
    ids=["the chart's own", "being renamed", "kept"],
)
def test_a_live_device_config_that_stays_keeps_its_nodes(
    kube, namespace, live, labels, annotations, severity
):
    kube.apply(node("n1"))
    kube.create(
        marked(marked(config("default", namespace), **labels), "annotations", **annotations)
    )

    [found] = check(config(), context=live())

    assert (found.code, found.severity) == ("amd/selector-overlap", severity)
    assert f"{namespace}/default" in found.message


def test_an_overlap_that_already_stands_does_not_stop_a_commit(kube, namespace, live):
    kube.apply_all([config("default", namespace), config("a", namespace)])

    assert verdicts(config("a", namespace), context=live()) == [("warning", "amd/selector-overlap")]


def test_only_amd_gpu_nodes_count_as_unselected(kube, live):
    kube.apply_all([node("n1"), node("n2", "b"), node("cpu", "b", gpus=0), gpu_node("nvidia")])

    [found] = check(config(), context=live())

    assert "selects node n2," in found.message


def test_changes_wait_while_another_operator_version_runs(kube, namespace, live):
    wanted = objects(config("new"), config("old", operator="v1.3.0"), config("any", operator=None))
    kube.create(operator(namespace, "example.com/kmm-operator:v1.5.1"))
    assert AMD.waits(wanted, live()) == {}
    assert AMD.operator_version(config(operator=None), live()) is None

    kube.apply(operator(namespace, "example.com:5000/amd-gpu-operator:v1.3.0"))

    [(id, reason)] = AMD.waits(wanted, live()).items()
    assert id.name == "new"
    assert "v1.5.1, but v1.3.0 runs" in reason
    assert AMD.operator_version(config(operator=None), live()) == "v1.3.0"


def test_a_driver_upgrade_names_the_pods_on_the_nodes_that_it_reaches(kube, namespace, live):
    upgraded = {f"kmm.node.kubernetes.io/version-module.{namespace}.a": "6.4.2"}
    nodes = [node("n1"), node("n2", cordoned=True), node("n3", labels=upgraded), node("n4", "b")]
    pods = [gpu_pod(f"job-{n}", namespace, f"n{n}", vendor="amd", gpus=2) for n in range(1, 5)]
    kube.apply_all([*nodes, *pods])
    before = kube.apply(config(namespace=namespace, driver={"upgradePolicy": {}}))
    after = kube.apply(
        config(namespace=namespace, driver={"upgradePolicy": {}, "version": "6.4.2"})
    )

    impact = impacts([before], [after], live())["a"]

    assert list(effects(impact)) == ["n1"]
    assert [(pod.name, pod.gpus) for pod in impact.pods] == [("job-1", 2)]
    assert impact.notes[0].endswith("n2")


def test_the_printed_commands_pause_retry_and_resume(kube, kubectl, namespace, live):
    kube.apply(node("n1"))
    kube.apply(config(namespace=namespace, driver={"upgradePolicy": {}}))
    status = {"nodeModuleStatus": {"n1": {"status": "Drain-Failed"}}}
    kube.set_status("DeviceConfig", "a", status, namespace)
    _ack, *commands, _end = AMD.health(kube.get("DeviceConfig", "a", namespace), live()).remedies

    limits = []
    for remedy in commands:
        kubectl(*shlex.split(remedy.command)[1:])
        driver = kube.get("DeviceConfig", "a", namespace)["spec"]["driver"]
        limits.append(driver["upgradePolicy"]["maxUnavailableNodes"])

    assert limits == [0, 0, "25%"]
    labels = kube.get("Node", "n1")["metadata"]["labels"]
    assert labels["operator.amd.com/gpu-driver-upgrade-state"] == "upgrade-required"


def test_an_error_from_before_a_fresh_edit_is_no_failure_yet(kube, namespace, live):
    kube.apply(config(namespace=namespace))
    error = {"type": "Error", "status": "True", "reason": "ValidationError", "message": "bad"}
    condition = {**error, "lastTransitionTime": "2020-01-01T00:00:00Z"}
    kube.set_status("DeviceConfig", "a", {"conditions": [condition]}, namespace)
    body = kube.get("DeviceConfig", "a", namespace)

    def state(edited, reported):
        for write in body["metadata"]["managedFields"]:
            age = timedelta(seconds=reported if write.get("subresource") else edited)
            write["time"] = f"{now() - age:%Y-%m-%dT%H:%M:%SZ}"
        return AMD.health(body, live()).state

    assert AMD.health(body, live()).message == "bad"
    assert state(edited=5, reported=600) == "progressing"
    assert state(edited=300, reported=600) == "failed"


def test_import_gives_the_shortest_definition_that_changes_no_spec(kube, namespace, live):
    shared = {"operator": None, "metricsExporter": ON}
    helm = config("default", namespace, driver={"upgradePolicy": {}}, **shared)
    canary = config("next", namespace, selector={"pool": "b"}, driver={"version": "7"}, **shared)
    marked(helm, "annotations", **{"meta.helm.sh/release-name": "amd"})
    stored = [kube.create(body)["spec"] for body in (helm, canary)]
    kube.create(operator(namespace, "rocm/amd-gpu-operator:v1.5.1"))

    imported = AMD.definitions_for(live())

    [definition] = imported.documents
    assert definition["metadata"]["annotations"] == {"gitopsd.io/adopt": "true"}
    assert definition["spec"] == {
        "operatorVersion": "v1.5.1",
        "config": {"driver": ON, "devicePlugin": {}, "metricsExporter": ON},
        "pools": [
            {
                "name": "default",
                "selector": {"pool": "a"},
                "config": {"driver": {"version": "6.4.1", "upgradePolicy": {}}},
            },
            {"name": "next", "selector": {"pool": "b"}, "config": {"driver": {"version": "7"}}},
        ],
    }
    assert "release amd" in imported.steps[0]
    for name in ("default", "next"):
        kube.delete("DeviceConfig", name, namespace)
    expanded = AMD.expand(Document(definition, Nowhere())).objects
    assert [kube.create(desired.body)["spec"] for desired in expanded] == stored


@pytest.mark.parametrize(
    ("other", "pinned", "step"),
    [("6.3.3", {"version": "6.3.3"}, "pinned here to 6.3.3"), ("6.1.3", {}, "have 6.1.3, 6.3.3")],
)
def test_import_pins_an_unset_driver_version_where_all_nodes_agree(
    kube, namespace, live, other, pinned, step
):
    label = f"kmm.node.kubernetes.io/version-module.{namespace}.a"
    kube.apply_all([node("n1", labels={label: "6.3.3"}), node("n2", labels={label: other})])
    kube.create(config(namespace=namespace, driver={"version": None}))

    imported = AMD.definitions_for(live())

    assert imported.documents[0]["spec"]["config"]["driver"] == ON | pinned
    assert step in imported.steps[0]
