"""The facts of each operator release. A new release is a new entry in RELEASES."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from gitopsd.model.paths import merge_patch
from gitopsd.model.record import Json


@dataclass(frozen=True, eq=False)
class Release:
    version: str
    tags: Mapping[str, str]
    """The chart's version of each image, by the image's name."""
    defaults: Json
    """A merge patch on what the charts of all releases have in common."""
    major_tag_from: Mapping[str, int]
    """Distributions whose driver tag has no minor version, from which major version on."""
    chart_env: frozenset[str]
    """The fallback images that the chart puts in the operator's environment."""
    retired: frozenset[str]
    """DaemonSets of other releases that this one never makes."""
    refuses_partial_images: bool
    sizes_init_containers: bool
    """Whether a section's `resources` reach its init containers."""
    nri_needs_toolkit: bool
    nri_configures_runtime: bool
    """Whether the toolkit edits the container runtime's files even under NRI."""
    without_scheduling_defaults: frozenset[str]
    """DaemonSets that have no toleration or priority class of their own."""
    mounts_kubelet_root: bool
    restarts_in_place: bool
    """Whether GPU pods survive a driver restart that changes no install setting."""
    pools_upgrade_alone: bool
    """Whether an NVIDIADriver has its own upgrade policy, and can be the default one."""
    hands_over_drivers: bool
    """Whether driver pods outlive the switch to NVIDIADrivers, to be replaced node by node."""
    obeys_oldest_policy: bool
    chart_can_omit_policy: bool

    def os_tag(self, os: str, version: str) -> str:
        """What the operator appends to a driver image: `ubuntu22.04`, `rhel9`."""
        major = version.partition(".")[0]
        since = self.major_tag_from.get(os)
        shortened = since is not None and major.isdecimal() and int(major[:9]) >= since
        return f"{os}{major if shortened else version}"


RELEASES = (
    Release(
        version="v26.3.3",
        tags={
            "driver": "580.126.20",
            "k8s-driver-manager": "v0.11.0",
            "container-toolkit": "v1.19.1",
            "k8s-device-plugin": "v0.19.3",
            "dcgm": "4.5.2-1-ubuntu22.04",
            "dcgm-exporter": "4.5.3-4.8.2-distroless",
            "k8s-mig-manager": "v0.14.2",
            "nvidia-fs": "2.27.3",
            "gdrdrv": "v2.5.2",
            "vgpu-device-manager": "v0.4.2",
            "k8s-cc-manager": "v0.4.0",
            "kubevirt-gpu-device-plugin": "v1.5.0",
            "nvidia-sandbox-device-plugin": "v0.0.3",
        },
        defaults={"dcgmExporter": {"serviceMonitor": {"enabled": False}}},
        major_tag_from={"rocky": 0, "rhel": 10},
        chart_env=frozenset({"DRIVER_MANAGER_IMAGE"}),
        retired=frozenset(),
        refuses_partial_images=False,
        sizes_init_containers=False,
        nri_needs_toolkit=False,
        nri_configures_runtime=True,
        without_scheduling_defaults=frozenset({"nvidia-vgpu-device-manager"}),
        mounts_kubelet_root=False,
        restarts_in_place=False,
        pools_upgrade_alone=False,
        hands_over_drivers=False,
        obeys_oldest_policy=False,
        chart_can_omit_policy=False,
    ),
    Release(
        version="v26.7.0",
        tags={
            "driver": "595.91.07",
            "k8s-driver-manager": "v0.12.0",
            "container-toolkit": "v1.20.0",
            "k8s-device-plugin": "v0.20.0",
            "dcgm": "4.6.0-1-ubuntu24.04",
            "dcgm-exporter": "4.6.0-4.8.3-distroless",
            "k8s-mig-manager": "v0.15.0",
            "nvidia-fs": "2.29.4",
            "gdrdrv": "v2.6",
            "vgpu-device-manager": "v0.5.0",
            "k8s-cc-manager": "v0.4.3",
            "kubevirt-gpu-device-plugin": "v1.6.0",
            "nvidia-sandbox-device-plugin": "v0.0.5",
        },
        defaults={"dcgmExporter": {"serviceMonitor": {"enabled": True, "scrapeTimeout": "10s"}}},
        major_tag_from={"rocky": 0, "rhel": 0, "ol": 0},
        chart_env=frozenset({"DRIVER_MANAGER_IMAGE", "VALIDATOR_IMAGE"}),
        retired=frozenset({"nvidia-kata-manager"}),
        refuses_partial_images=True,
        sizes_init_containers=True,
        nri_needs_toolkit=True,
        nri_configures_runtime=False,
        without_scheduling_defaults=frozenset(),
        mounts_kubelet_root=True,
        restarts_in_place=True,
        pools_upgrade_alone=True,
        hands_over_drivers=True,
        obeys_oldest_policy=True,
        chart_can_omit_policy=True,
    ),
)
NEWEST = RELEASES[-1]

TOLERATIONS = [{"effect": "NoSchedule", "key": "nvidia.com/gpu", "operator": "Exists"}]
PRIORITY_CLASS = "system-node-critical"
STARTUP_PROBE = {
    "failureThreshold": 120,
    "initialDelaySeconds": 60,
    "periodSeconds": 10,
    "timeoutSeconds": 60,
}
DRIVER_INSTALL_DIR = "/run/nvidia/driver"
TOOLKIT_INSTALL_DIR = "/usr/local/nvidia"
KUBELET_ROOT = "/var/lib/kubelet"

_VERSION = re.compile(r"v?(\d{1,4}\.\d{1,4})\.\d{1,4}(?:[-+][\w.-]*)?", re.ASCII)


def spelled(version: str) -> str:
    """With the `v` that the chart writes and OLM leaves out."""
    return f"v{version.removeprefix('v')}" if _VERSION.fullmatch(version) else version


def find_release(version: str) -> Release | None:
    """Its own table, else that of its minor series."""
    match = _VERSION.fullmatch(version)
    series = [each for each in RELEASES if match and each.version.startswith(f"v{match[1]}.")]
    exact = [each for each in series if each.version == spelled(version)]
    return (exact or series)[-1] if series else None


def default_spec(version: str) -> Json:
    """The spec of the ClusterPolicy that the Helm chart makes with no values."""
    release = find_release(version) or NEWEST
    tags = {**release.tags, "gpu-operator": spelled(version)}

    def image(name: str, folder: str = "/cloud-native", **more: object) -> Json:
        reference = {"repository": f"nvcr.io/nvidia{folder}", "image": name, "version": tags[name]}
        return {**reference, "imagePullPolicy": "IfNotPresent", **more}

    def on(name: str, folder: str = "/cloud-native", **more: object) -> Json:
        return {"enabled": True, **image(name, folder, **more)}

    manager = image("k8s-driver-manager")
    removal = {"force": False, "timeoutSeconds": 300, "deleteEmptyDir": False}
    monitor = {"additionalLabels": {}, "honorLabels": False, "interval": "15s", "relabelings": []}
    common = {
        "hostPaths": {"rootFS": "/", "driverInstallDir": DRIVER_INSTALL_DIR},
        "operator": {"runtimeClass": "nvidia"},
        "daemonsets": {
            "labels": {
                "helm.sh/chart": f"gpu-operator-{spelled(version)}",
                "app.kubernetes.io/managed-by": "gpu-operator",
            },
            "tolerations": TOLERATIONS,
            "priorityClassName": PRIORITY_CLASS,
            "updateStrategy": "RollingUpdate",
            "rollingUpdate": {"maxUnavailable": "1"},
        },
        "validator": image("gpu-operator", "", plugin={"env": []}),
        "mig": {"strategy": "single"},
        "psa": {"enabled": False},
        "cdi": {"enabled": True},
        "driver": on(
            "driver",
            "",
            useNvidiaDriverCRD=False,
            kernelModuleType="auto",
            usePrecompiled=False,
            startupProbe=STARTUP_PROBE,
            rdma={"enabled": False, "useHostMofed": False},
            manager=manager,
            repoConfig={"configMapName": ""},
            certConfig={"name": ""},
            licensingConfig={"nlsEnabled": True, "secretName": ""},
            virtualTopology={"config": ""},
            kernelModuleConfig={"name": ""},
            upgradePolicy={
                "autoUpgrade": True,
                "maxParallelUpgrades": 1,
                "maxUnavailable": "25%",
                "waitForCompletion": {"timeoutSeconds": 0},
                "podDeletion": removal,
                "drain": {"enable": False, **removal},
            },
        ),
        "gds": image("nvidia-fs", enabled=False),
        "gdrcopy": image("gdrdrv", enabled=False),
        "toolkit": on("container-toolkit", "/k8s", installDir=TOOLKIT_INSTALL_DIR),
        "devicePlugin": on("k8s-device-plugin", ""),
        "dcgm": image("dcgm", enabled=False),
        "dcgmExporter": on(
            "dcgm-exporter",
            "/k8s",
            serviceMonitor=monitor,
            service={"internalTrafficPolicy": "Cluster"},
        ),
        "gfd": on("k8s-device-plugin", ""),
        "migManager": on(
            "k8s-mig-manager", config={"default": "all-disabled"}, gpuClientsConfig={"name": ""}
        ),
        "nodeStatusExporter": image("gpu-operator", "", enabled=False),
        "sandboxWorkloads": {"enabled": False, "defaultWorkload": "container", "mode": "kubevirt"},
        "vgpuManager": {
            "enabled": False,
            "image": "vgpu-manager",
            "imagePullPolicy": "IfNotPresent",
            "kernelModuleConfig": {"name": ""},
            "driverManager": manager,
        },
        "vgpuDeviceManager": on("vgpu-device-manager", config={"default": "default", "name": ""}),
        "vfioManager": on("k8s-driver-manager", driverManager=manager),
        "sandboxDevicePlugin": on("kubevirt-gpu-device-plugin", ""),
        "kataSandboxDevicePlugin": on("nvidia-sandbox-device-plugin"),
        "kataManager": {"enabled": False, "imagePullPolicy": "IfNotPresent"},
        "ccManager": on("k8s-cc-manager", defaultMode="on"),
    }
    # Copies every map, so that none is shared and YAML output needs no anchors.
    spec: Json = merge_patch(merge_patch({}, common), release.defaults)
    return spec
