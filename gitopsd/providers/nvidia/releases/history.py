"""Each release, by what differs from the one before it.

`scripts/release_entry.py` makes an entry's tags and values from the chart.
"""

from gitopsd.providers.nvidia.releases.release import Release
from gitopsd.providers.versions import Releases

_V24_6_0 = Release(
    "v24.6.0",
    {
        "cuda": "12.5.1-base-ubi8",
        "driver": "550.90.07",
        "k8s-driver-manager": "v0.6.10",
        "container-toolkit": "v1.16.1-ubuntu20.04",
        "k8s-device-plugin": "v0.16.1-ubi8",
        "dcgm": "3.3.7-1-ubuntu22.04",
        "dcgm-exporter": "3.3.7-3.5.0-ubuntu22.04",
        "k8s-mig-manager": "v0.8.0-ubuntu20.04",
        "nvidia-fs": "2.17.5",
        "gdrdrv": "v2.4.1-1",
        "vgpu-device-manager": "v0.2.7",
        "k8s-kata-manager": "v0.2.1",
        "kubevirt-gpu-device-plugin": "v1.2.9",
        "k8s-cc-manager": "v0.1.1",
    },
)
_V24_6_1 = _V24_6_0.then("v24.6.1", {"k8s-device-plugin": "v0.16.2-ubi8"}, same_pools=True)
_V24_6_2 = _V24_6_1.then(
    "v24.6.2",
    {"cuda": "12.6.1-base-ubi8", "container-toolkit": "v1.16.2-ubuntu20.04"},
    same_pools=True,
)
_V24_9_0 = _V24_6_2.then(
    "v24.9.0",
    {
        "cuda": "12.6.2-base-ubi9",
        "driver": "550.127.05",
        "k8s-driver-manager": "v0.7.0",
        "container-toolkit": "v1.17.0-ubuntu20.04",
        "k8s-device-plugin": "v0.17.0-ubi9",
        "dcgm": "3.3.8-1-ubuntu22.04",
        "dcgm-exporter": "3.3.8-3.6.0-ubuntu22.04",
        "k8s-mig-manager": "v0.10.0-ubuntu20.04",
        "nvidia-fs": "2.20.5",
        "gdrdrv": "v2.4.1-2",
        "vgpu-device-manager": "v0.2.8",
        "k8s-kata-manager": "v0.2.2",
        "kubevirt-gpu-device-plugin": "v1.2.10",
    },
    {"operator": {"upgradeCRD": True}},
)
_V24_9_1 = _V24_9_0.then(
    "v24.9.1",
    {
        "cuda": "12.6.3-base-ubi9",
        "driver": "550.127.08",
        "container-toolkit": "v1.17.3-ubuntu20.04",
        "k8s-device-plugin": "v0.17.0",
        "dcgm": "3.3.9-1-ubuntu22.04",
        "dcgm-exporter": "3.3.9-3.6.1-ubuntu22.04",
    },
    same_pools=True,
)
_V24_9_2 = _V24_9_1.then(
    "v24.9.2", {"driver": "550.144.03", "container-toolkit": "v1.17.4-ubuntu20.04"}, same_pools=True
)
_V25_3_0 = _V24_9_2.then(
    "v25.3.0",
    {
        "cuda": "12.8.1-base-ubi9",
        "driver": "570.124.06",
        "k8s-driver-manager": "v0.8.0",
        "container-toolkit": "v1.17.5-ubuntu20.04",
        "k8s-device-plugin": "v0.17.1",
        "dcgm": "4.1.1-2-ubuntu22.04",
        "dcgm-exporter": "4.1.1-4.0.4-ubuntu22.04",
        "k8s-mig-manager": "v0.12.1-ubuntu20.04",
        "gdrdrv": "v2.4.4",
        "vgpu-device-manager": "v0.3.0",
        "k8s-kata-manager": "v0.2.3",
        "kubevirt-gpu-device-plugin": "v1.3.1",
    },
    {
        "operator": {"defaultRuntime": None},
        "driver": {"useOpenKernelModules": None, "kernelModuleType": "auto"},
    },
    has_module_type=True,
)
_V25_3_1 = _V25_3_0.then(
    "v25.3.1",
    {
        "driver": "570.148.08",
        "container-toolkit": "v1.17.8-ubuntu20.04",
        "k8s-device-plugin": "v0.17.2",
        "dcgm": "4.2.3-1-ubuntu22.04",
        "dcgm-exporter": "4.2.3-4.1.3-ubuntu22.04",
        "gdrdrv": "v2.5",
    },
    {"dcgmExporter": {"service": {"internalTrafficPolicy": "Cluster"}}},
)
_V25_3_2 = _V25_3_1.then(
    "v25.3.2",
    {"k8s-device-plugin": "v0.17.3", "k8s-mig-manager": "v0.12.2-ubuntu20.04"},
    same_pools=True,
)
_V25_3_3 = _V25_3_2.then(
    "v25.3.3",
    {
        "cuda": "13.0.0-base-ubi9",
        "driver": "580.82.07",
        "k8s-driver-manager": "v0.8.1",
        "k8s-device-plugin": "v0.17.4",
        "dcgm": "4.3.1-1-ubuntu22.04",
        "dcgm-exporter": "4.3.1-4.4.0-ubuntu22.04",
        "k8s-mig-manager": "v0.12.3-ubuntu20.04",
        "gdrdrv": "v2.5.1",
        "vgpu-device-manager": "v0.4.0",
        "kubevirt-gpu-device-plugin": "v1.4.0",
    },
    {
        "validator": {"plugin": {"env": []}},
        "driver": {"manager": {"env": []}},
        "devicePlugin": {"env": []},
        "dcgmExporter": {"env": []},
        "gfd": {"env": []},
        "migManager": {"env": []},
        "vgpuManager": {"driverManager": {"env": []}},
        "vfioManager": {"driverManager": {"env": []}},
    },
    env_comes_last=True,
)
_V25_3_4 = _V25_3_3.then("v25.3.4", {"cuda": "13.0.1-base-ubi9"}, same_pools=True)
_V25_10_0 = _V25_3_4.then(
    "v25.10.0",
    {
        "driver": "580.95.05",
        "k8s-driver-manager": "v0.9.0",
        "container-toolkit": "v1.18.0",
        "k8s-device-plugin": "v0.18.0",
        "dcgm": "4.4.1-2-ubuntu22.04",
        "dcgm-exporter": "4.4.1-4.6.0-distroless",
        "k8s-mig-manager": "v0.13.0",
        "nvidia-fs": "2.26.6",
        "vgpu-device-manager": "v0.4.1",
    },
    {
        "cdi": {"default": None, "enabled": True},
        "driver": {"licensingConfig": {"configMapName": None, "secretName": ""}},
        "validator": {"repository": "nvcr.io/nvidia", "image": "gpu-operator"},
        "nodeStatusExporter": {"repository": "nvcr.io/nvidia", "image": "gpu-operator"},
    },
    without_host_paths=frozenset(),
    validated_features=("gds", "gdrcopy"),
    prefers_cdi=True,
    writes_drop_ins=True,
    sizes_sidecars=True,
    plugin_knows_gdrcopy=True,
)
_V25_10_1 = _V25_10_0.then(
    "v25.10.1",
    {
        "driver": "580.105.08",
        "k8s-driver-manager": "v0.9.1",
        "container-toolkit": "v1.18.1",
        "k8s-device-plugin": "v0.18.1",
        "dcgm": "4.4.2-1-ubuntu22.04",
        "dcgm-exporter": "4.4.2-4.7.0-distroless",
        "k8s-mig-manager": "v0.13.1",
    },
)
_V26_3_0 = _V25_10_1.then(
    "v26.3.0",
    {
        "driver": "580.126.20",
        "k8s-driver-manager": "v0.10.0",
        "container-toolkit": "v1.19.0",
        "k8s-device-plugin": "v0.19.0",
        "dcgm": "4.5.2-1-ubuntu22.04",
        "dcgm-exporter": "4.5.1-4.8.0-distroless",
        "k8s-mig-manager": "v0.14.0",
        "nvidia-fs": "2.27.3",
        "vgpu-device-manager": "v0.4.2",
        "kubevirt-gpu-device-plugin": "v1.5.0",
        "nvidia-sandbox-device-plugin": "v0.0.2",
        "k8s-cc-manager": "v0.3.0",
    },
    {
        "operator": {"initContainer": None},
        "kataManager": {
            "repository": None,
            "image": None,
            "config": None,
        },
        "sandboxWorkloads": {"mode": "kubevirt"},
        "vgpuManager": {"kernelModuleConfig": {"name": ""}},
        "vfioManager": {"repository": "nvcr.io/nvidia/cloud-native", "image": "k8s-driver-manager"},
        "kataSandboxDevicePlugin": {
            "enabled": True,
            "repository": "nvcr.io/nvidia/cloud-native",
            "image": "nvidia-sandbox-device-plugin",
            "imagePullPolicy": "IfNotPresent",
        },
        "ccManager": {"enabled": True, "defaultMode": "on"},
    },
    major_tag_from={"rocky": 0, "rhel": 10},
    retired=frozenset(),
    validated_features=(),
    driver_knows_features=True,
    labels_without_api=True,
    uses_init_image=False,
    generates_mig_config=True,
    has_sandbox_modes=True,
    digests_pool_spec=True,
)
_V26_3_1 = _V26_3_0.then(
    "v26.3.1",
    {"gdrdrv": "v2.5.2", "nvidia-sandbox-device-plugin": "v0.0.3", "k8s-cc-manager": "v0.4.0"},
    {"ccManager": {"env": None}},
)
_V26_3_2 = _V26_3_1.then(
    "v26.3.2",
    {
        "k8s-driver-manager": "v0.11.0",
        "container-toolkit": "v1.19.1",
        "k8s-device-plugin": "v0.19.2",
        "dcgm-exporter": "4.5.3-4.8.2-distroless",
        "k8s-mig-manager": "v0.14.2",
    },
    same_pools=True,
)
_V26_3_3 = _V26_3_2.then("v26.3.3", {"k8s-device-plugin": "v0.19.3"}, same_pools=True)
_V26_7_0 = _V26_3_3.then(
    "v26.7.0",
    {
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
        "kubevirt-gpu-device-plugin": "v1.6.0",
        "nvidia-sandbox-device-plugin": "v0.0.5",
        "k8s-cc-manager": "v0.4.3",
    },
    {
        "dcgmExporter": {"serviceMonitor": {"enabled": True, "scrapeTimeout": "10s"}},
        "clusterPolicy": {"deployCR": True},
    },
    major_tag_from={"rocky": 0, "rhel": 0, "ol": 0},
    chart_env=frozenset({"DRIVER_MANAGER_IMAGE", "VALIDATOR_IMAGE"}),
    retired=frozenset({"nvidia-kata-manager"}),
    without_scheduling_defaults=frozenset(),
    refuses_partial_images=True,
    sizes_init_containers=True,
    nri_needs_toolkit=True,
    nri_configures_runtime=False,
    mounts_kubelet_root=True,
    restarts_in_place=True,
    pools_upgrade_alone=True,
    hands_over_drivers=True,
    obeys_oldest_policy=True,
    chart_can_omit_policy=True,
)

RELEASES = Releases(
    *(_V24_6_0, _V24_6_1, _V24_6_2),
    *(_V24_9_0, _V24_9_1, _V24_9_2),
    *(_V25_3_0, _V25_3_1, _V25_3_2, _V25_3_3, _V25_3_4),
    *(_V25_10_0, _V25_10_1),
    *(_V26_3_0, _V26_3_1, _V26_3_2, _V26_3_3),
    _V26_7_0,
)
