"""The chart's default values, as far as they reach the GPUs."""

from functools import cache, reduce

from gitopsd.model.fields.paths import merge_patch
from gitopsd.model.record import Json
from gitopsd.providers.nvidia.releases import (
    DRIVER_INSTALL_DIR,
    PRIORITY_CLASS,
    STARTUP_PROBE,
    TOLERATIONS,
    TOOLKIT_INSTALL_DIR,
    Release,
)


def _env(pairs: str) -> list[Json]:
    entries = (pair.partition("=") for pair in pairs.split())
    return [{"name": name, "value": value} for name, _, value in entries]


def _image(name: str, folder: str = "/cloud-native", **more: object) -> Json:
    reference = {"repository": f"nvcr.io/nvidia{folder}", "image": name}
    return {**reference, "imagePullPolicy": "IfNotPresent", **more}


def _on(name: str, folder: str = "/cloud-native", **more: object) -> Json:
    return {"enabled": True, **_image(name, folder, **more)}


def _kata_class(name: str, tag: str, selector: Json) -> Json:
    url = f"nvcr.io/nvidia/cloud-native/kata-gpu-artifacts:ubuntu22.04-{tag}"
    return {"name": name, "nodeSelector": selector, "artifacts": {"url": url, "pullSecret": ""}}


_REMOVAL = {"force": False, "timeoutSeconds": 300, "deleteEmptyDir": False}
_SANDBOX_MANAGER = _image(
    "k8s-driver-manager", env=_env("ENABLE_GPU_POD_EVICTION=false ENABLE_AUTO_DRAIN=false")
)
_DRIVER = _on(
    "driver",
    "",
    nvidiaDriverCRD={"enabled": False, "deployDefaultCR": True, "driverType": "gpu"},
    useOpenKernelModules=False,
    usePrecompiled=False,
    startupProbe=STARTUP_PROBE,
    rdma={"enabled": False, "useHostMofed": False},
    manager=_image(
        "k8s-driver-manager",
        env=_env(
            "ENABLE_GPU_POD_EVICTION=true ENABLE_AUTO_DRAIN=false DRAIN_USE_FORCE=false "
            "DRAIN_POD_SELECTOR_LABEL= DRAIN_TIMEOUT_SECONDS=0s DRAIN_DELETE_EMPTYDIR_DATA=false"
        ),
    ),
    repoConfig={"configMapName": ""},
    certConfig={"name": ""},
    licensingConfig={"nlsEnabled": True, "configMapName": ""},
    virtualTopology={"config": ""},
    kernelModuleConfig={"name": ""},
    upgradePolicy={
        "autoUpgrade": True,
        "maxParallelUpgrades": 1,
        "maxUnavailable": "25%",
        "waitForCompletion": {"timeoutSeconds": 0},
        "gpuPodDeletion": _REMOVAL,
        "drain": {"enable": False, **_REMOVAL},
    },
)
_OLDEST: Json = {
    "nfd": {"enabled": True},
    "hostPaths": {"rootFS": "/", "driverInstallDir": DRIVER_INSTALL_DIR},
    "operator": _image(
        "gpu-operator",
        "",
        defaultRuntime="docker",
        runtimeClass="nvidia",
        upgradeCRD=False,
        initContainer=_image("cuda", ""),
    ),
    "daemonsets": {
        "tolerations": TOLERATIONS,
        "priorityClassName": PRIORITY_CLASS,
        "updateStrategy": "RollingUpdate",
        "rollingUpdate": {"maxUnavailable": "1"},
    },
    "validator": _image("gpu-operator-validator", plugin={"env": _env("WITH_WORKLOAD=false")}),
    "mig": {"strategy": "single"},
    "psa": {"enabled": False},
    "cdi": {"enabled": False, "default": False},
    "driver": _DRIVER,
    "gds": _image("nvidia-fs", enabled=False),
    "gdrcopy": _image("gdrdrv", enabled=False),
    "toolkit": _on("container-toolkit", "/k8s", installDir=TOOLKIT_INSTALL_DIR),
    "devicePlugin": _on(
        "k8s-device-plugin",
        "",
        env=_env(
            "PASS_DEVICE_SPECS=true FAIL_ON_INIT_ERROR=true DEVICE_LIST_STRATEGY=envvar "
            "DEVICE_ID_STRATEGY=uuid NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=all"
        ),
        config={"name": "", "default": ""},
        mps={"root": "/run/nvidia/mps"},
    ),
    "dcgm": _image("dcgm", enabled=False),
    "dcgmExporter": _on(
        "dcgm-exporter",
        "/k8s",
        env=_env(
            "DCGM_EXPORTER_LISTEN=:9400 DCGM_EXPORTER_KUBERNETES=true "
            "DCGM_EXPORTER_COLLECTORS=/etc/dcgm-exporter/dcp-metrics-included.csv"
        ),
        serviceMonitor={
            "enabled": False,
            "additionalLabels": {},
            "honorLabels": False,
            "interval": "15s",
            "relabelings": [],
        },
    ),
    "gfd": _on(
        "k8s-device-plugin", "", env=_env("GFD_SLEEP_INTERVAL=60s GFD_FAIL_ON_INIT_ERROR=true")
    ),
    "migManager": _on(
        "k8s-mig-manager",
        env=_env("WITH_REBOOT=false"),
        config={"default": "all-disabled"},
        gpuClientsConfig={"name": ""},
    ),
    "nodeStatusExporter": _image("gpu-operator-validator", enabled=False),
    "sandboxWorkloads": {"enabled": False, "defaultWorkload": "container"},
    "vgpuManager": _image(
        "vgpu-manager", repository="", enabled=False, driverManager=_SANDBOX_MANAGER
    ),
    "vgpuDeviceManager": _on("vgpu-device-manager", config={"default": "default", "name": ""}),
    "vfioManager": _on("cuda", "", driverManager=_SANDBOX_MANAGER),
    "sandboxDevicePlugin": _on("kubevirt-gpu-device-plugin", ""),
    "kataManager": _image(
        "k8s-kata-manager",
        enabled=False,
        config={
            "artifactsDir": "/opt/nvidia-gpu-operator/artifacts/runtimeclasses",
            "runtimeClasses": [
                _kata_class("kata-nvidia-gpu", "535.54.03", {}),
                _kata_class(
                    "kata-nvidia-gpu-snp", "535.86.10-snp", {"nvidia.com/cc.capable": "true"}
                ),
            ],
        },
    ),
    "ccManager": _image(
        "k8s-cc-manager",
        enabled=False,
        defaultMode="off",
        env=_env("CC_CAPABLE_DEVICE_IDS=0x2339,0x2331,0x2330,0x2324,0x2322,0x233d"),
    ),
}


@cache
def default_values(release: Release) -> Json:
    """Shared between callers: nobody changes it."""

    def tagged(section: Json) -> Json:
        tag = release.tags.get(section.get("image", ""))
        inner = {key: tagged(value) for key, value in section.items() if isinstance(value, dict)}
        return section | inner | ({"version": tag} if tag else {})

    return tagged(reduce(merge_patch, release.values, _OLDEST))
