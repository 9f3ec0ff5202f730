from tests.providers.nvidia.support import DRIVER, GFD, env, pool

CONTAINER = "spec.template.spec.containers[0]"


def test_a_hand_edit_is_reported_until_the_operator_has_restored_it(installation, kubectl, kube):
    installation.want()
    installation.reconcile()
    assert installation.drift() == []

    kubectl("set", "image", f"daemonset/{GFD}", f"{GFD}=example.com/gfd:fix")
    kubectl("set", "env", f"daemonset/{GFD}", "-c", GFD, "DEBUG=1")
    [drift] = installation.drift()

    assert [(f.path, f.want, f.live, f.manager) for f in drift.fields] == [
        (
            f"{CONTAINER}.image",
            "nvcr.io/nvidia/k8s-device-plugin:v0.20.0",
            "example.com/gfd:fix",
            "kubectl-set",
        ),
        (f"{CONTAINER}.env[4]", None, {"name": "DEBUG", "value": "1"}, "kubectl-set"),
    ]
    assert (drift.operand["metadata"]["name"], drift.impact.disruptive) == (GFD, False)
    installation.pods(GFD)
    assert installation.health().state == "healthy"

    kube.patch("DaemonSet", GFD, drift.restore, installation.namespace, manager="gitopsd")
    assert [each.restore for each in installation.drift()] == [None]
    installation.reconcile()
    assert installation.drift() == []


def test_lag_controllers_restarts_and_undone_edits_are_not_drift(installation, kubectl, kube):
    installation.want({"gfd": {"resources": {"limits": {"cpu": "1000m"}}}})
    installation.reconcile()
    injected = {"spec": {"template": {"metadata": {"annotations": {"mesh": "on"}}}}}
    kube.patch("DaemonSet", GFD, injected, installation.namespace, manager="mesh-controller")
    kubectl("rollout", "restart", f"daemonset/{GFD}")
    for value in ("5s", "60s"):
        kubectl("set", "env", f"daemonset/{GFD}", "-c", GFD, f"GFD_SLEEP_INTERVAL={value}")
    assert installation.drift() == []

    installation.want({"gfd": {"version": "v1", **env(NEW="1")}, "mig": {"strategy": "none"}})
    assert installation.drift() == []


def test_a_removed_variable_is_drift_once_the_operator_has_seen_the_policy(
    installation, kubectl, kube
):
    installation.want({"gfd": env(KEEP="1")})
    installation.reconcile()
    kubectl("set", "env", f"daemonset/{GFD}", "-c", GFD, "KEEP-")
    writes = installation.get(installation.objects[0])["metadata"]["managedFields"]
    long_ago = [{**write, "manager": "earlier", "time": "2020-01-01T00:00:00Z"} for write in writes]
    kube.patch("ClusterPolicy", "cluster-policy", {"metadata": {"managedFields": long_ago}})

    [drift] = installation.drift()
    assert [(f.want, f.live) for f in drift.fields] == [({"name": "KEEP", "value": "1"}, None)]


def test_restoring_a_driver_is_disruptive_in_a_pool_too(installation, kubectl):
    for spec in ({}, {"driverPools": [pool("a")]}):
        installation.want(**spec)
        made = installation.reconcile()
        name = next(name for name in made if name == DRIVER or name.startswith("nvidia-gpu-"))
        kubectl("set", "image", f"daemonset/{name}", "nvidia-driver-ctr=example.com/driver:1")

        [drift] = installation.drift()
        assert (drift.operand["metadata"]["name"], drift.impact.disruptive) == (name, True)
        assert [node.name for node in drift.impact.nodes] == ["gpu-1", "gpu-2"]
