from gitopsd.sandbox.fleet import gpu_node, gpu_pod
from gitopsd.sandbox.kubelet import KINDS, Kubelet, Programs
from gitopsd.sandbox.pod_status import state_of
from gitopsd.sandbox.watcher import Watcher
from tests.support import config_map, eventually


def test_pods_start_fail_end_and_leave_as_under_a_real_kubelet(kube, namespace):
    node = namespace

    class Plugin(Programs):
        def devices(self, host, pods):
            if host["metadata"]["name"] != node:
                return None
            runs = {pod["metadata"]["name"] for pod in pods if state_of(pod) == "Running"}
            return {"nvidia.com/gpu.shared": 16} if "mounts" in runs else {}

    def create(name, volumes=(), **container):
        pod = gpu_pod(name, namespace, node, gpus=0, owner="")
        pod["spec"]["containers"][0] |= container
        pod["spec"] |= {"volumes": list(volumes), "restartPolicy": "Never"}
        kube.create(pod)

    def states():
        return {pod["metadata"]["name"]: state_of(pod) for pod in kube.list("Pod", namespace)}

    def offered():
        listed = kube.get("Node", node)["status"]["allocatable"]
        return {name: count for name, count in listed.items() if "/" in name and count != "0"}

    kube.apply(gpu_node(node))
    create("crashes", image="driver:580-crashing")
    create("typo", image="driver:580-unpullable")
    create("malformed", image="nvcr.io/:580")
    create("job", command=["sleep", "0.2"])
    create("check", command=["false"])
    create("mounts", [{"name": "settings", "configMap": {"name": "settings"}}])
    expected = {
        "crashes": "CrashLoopBackOff",
        "typo": "ImagePullBackOff",
        "malformed": "InvalidImageName",
        "job": "Completed",
        "check": "Error",
        "mounts": "ContainerCreating",
    }

    with Watcher(kube, *KINDS) as watcher, Kubelet(kube, watcher, Plugin()):
        eventually(lambda: states() == expected and not offered(), "each pod to get its state")

        kube.apply(config_map("settings", namespace))
        eventually(lambda: offered() == {"nvidia.com/gpu.shared": "16"}, "the plugin's devices")

        for name in expected:
            kube.request("DELETE", kube.path("Pod", name, namespace))
        eventually(lambda: not states() and not offered(), "the pods and their devices to go")
    kube.delete("Node", node)
