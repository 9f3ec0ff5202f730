"""Facts of Cozystack's gpu-operator chart, which both releases share."""

from gitopsd.model.paths import FieldPath
from gitopsd.model.record import Json

OPERATOR_VERSION = "v26.3.1"
NAMESPACE = "cozy-gpu-operator"
POLICY_NAME = "cluster-policy"
CHART_LABEL = {"helm.sh/chart": f"gpu-operator-{OPERATOR_VERSION}"}
POLICY_LABELS = {
    **CHART_LABEL,
    **{f"app.kubernetes.io/{key}": "gpu-operator" for key in ("component", "instance", "name")},
    "app.kubernetes.io/managed-by": "Helm",
    "app.kubernetes.io/version": OPERATOR_VERSION,
}

_OFF, _ON, _MANAGER = {"enabled": False}, {"enabled": True}, {"version": "v0.10.0"}

COMMON: Json = {
    "ccManager": _OFF,
    "dcgmExporter": {"version": "4.5.1-4.8.0-distroless"},
    "devicePlugin": {**_OFF, "version": "v0.19.0"},
    "driver": {**_OFF, "manager": _MANAGER},
    "gfd": {"version": "v0.19.0"},
    "migManager": {"version": "v0.14.0"},
    "toolkit": {"version": "v1.19.0"},
    "vfioManager": {**_MANAGER, "driverManager": _MANAGER},
    "vgpuDeviceManager": _OFF,
    "vgpuManager": {"driverManager": _MANAGER},
}
"""A merge patch on NVIDIA's default spec for the same minor version."""

VARIANTS: dict[str, Json] = {
    "default": {"sandboxWorkloads": {**_ON, "defaultWorkload": "vm-passthrough"}},
    "vgpu": {"sandboxWorkloads": {**_ON, "defaultWorkload": "vm-vgpu"}, "vgpuManager": _ON},
    "container": {"cdi": _OFF, "devicePlugin": _ON, "toolkit": _OFF, "vfioManager": _OFF},
}

PURPOSES = {"default": "VM passthrough", "vgpu": "vGPUs for VMs", "container": "containers"}


def _under(parent: str, keys: str) -> str:
    return " ".join(f"{parent}.{key}" for key in keys.split())


def _paths(table: dict[str, str]) -> list[FieldPath]:
    dotted = (path for section, keys in table.items() for path in _under(section, keys).split())
    return [tuple(path.split(".")) for path in dotted]


_IMAGE = "repository image version imagePullPolicy"
_SIDECAR = f"enabled {_IMAGE} imagePullSecrets env args"
_OPERAND = f"{_SIDECAR} resources hostNetwork"
_DRIVER_MANAGER = _under("driverManager", f"{_IMAGE} env")
_REMOVAL = "force timeoutSeconds deleteEmptyDir"
_UPGRADE = f"""autoUpgrade maxParallelUpgrades maxUnavailable waitForCompletion.timeoutSeconds
    drain.enable {_under("drain", _REMOVAL)}"""

_SAME_PATH = {
    "ccManager": f"{_OPERAND} defaultMode",
    "cdi": "enabled default nriPluginEnabled",
    "daemonsets": """annotations labels priorityClassName rollingUpdate.maxUnavailable tolerations
        updateStrategy""",
    "dcgm": _OPERAND,
    "dcgmExporter": f"{_OPERAND} config.name hostPID hpcJobMapping service serviceMonitor",
    "devicePlugin": f"{_OPERAND} config.name config.default",
    "driver": f"""{_OPERAND} kernelModuleType usePrecompiled secretEnv
        startupProbe livenessProbe readinessProbe rdma.enabled rdma.useHostMofed
        certConfig kernelModuleConfig licensingConfig repoConfig virtualTopology""",
    "driver.manager": f"{_IMAGE} env",
    "driver.upgradePolicy": f"{_UPGRADE} drain.podSelector waitForCompletion.podSelector",
    "gdrcopy": _SIDECAR,
    "gds": _SIDECAR,
    "gfd": _OPERAND,
    "hostPaths": "driverInstallDir rootFS",
    "kataManager": f"{_OPERAND} config",
    "kataSandboxDevicePlugin": _OPERAND,
    "mig": "strategy",
    "migManager": f"{_OPERAND} config.name config.default gpuClientsConfig",
    "nodeStatusExporter": _OPERAND,
    "operator": "defaultGPUMode runtimeClass use_ocp_driver_toolkit",
    "operator.initContainer": f"{_IMAGE} imagePullSecrets",
    "psa": "enabled",
    "sandboxDevicePlugin": _OPERAND,
    "sandboxWorkloads": "enabled defaultWorkload mode",
    "toolkit": f"enabled {_IMAGE} imagePullSecrets env resources hostNetwork installDir",
    "validator": f"""{_IMAGE} imagePullSecrets env args resources hostNetwork cuda.env driver.env
        plugin.env toolkit.env vfioPCI.env vgpuDevices.env vgpuManager.env""",
    "vfioManager": f"{_OPERAND} {_DRIVER_MANAGER}",
    "vgpuDeviceManager": f"{_OPERAND} config",
    "vgpuManager": f"{_OPERAND} {_DRIVER_MANAGER} kernelModuleConfig",
}

_POLICY = ("driver", "upgradePolicy")
RENAMED: dict[FieldPath, FieldPath] = {
    ("driver", "nvidiaDriverCRD", "enabled"): ("driver", "useNvidiaDriverCRD"),
    **{(*_POLICY, "gpuPodDeletion", k): (*_POLICY, "podDeletion", k) for k in _REMOVAL.split()},
}

LANDS_AT = {path: path for path in _paths(_SAME_PATH)} | RENAMED
"""From the path of a chart value to its path in the ClusterPolicy's spec."""

# The chart leaves every other field out when it is empty or false.
WRITTEN_WHEN_EMPTY = frozenset(
    (
        *(
            path
            for path in LANDS_AT
            if path[1:] == ("enabled",) and path[0] != "sandboxDevicePlugin"
        ),
        *RENAMED.values(),
        *_paths(
            {
                "ccManager": "defaultMode",
                "cdi": "nriPluginEnabled",
                "daemonsets": "rollingUpdate.maxUnavailable",
                "dcgmExporter": "config.name",
                "devicePlugin": "config.name config.default",
                "driver": "kernelModuleType usePrecompiled rdma.enabled rdma.useHostMofed",
                "driver.upgradePolicy": _UPGRADE,
                "gdrcopy": "version",
                "gds": "version",
                "hostPaths": "driverInstallDir rootFS",
                "migManager": "config.default",
                "nodeStatusExporter": "version",
                "validator": "version",
            }
        ),
    )
)

ONLY_WITH_A_NAME = ("devicePlugin", "dcgmExporter")
"""Sections whose `config` is written only where it names a ConfigMap."""

OTHER_VALUES: frozenset[FieldPath] = frozenset(
    (
        *((key,) for key in ("extraObjects", "nfd", "node-feature-discovery", "platform")),
        *_paths(
            {
                "dcgmExporter": "config.create config.data",
                "devicePlugin": "config.create config.data",
                "driver.nvidiaDriverCRD": "deployDefaultCR driverType nodeSelector",
                "migManager": "config.create config.data",
                "operator": f"""{_IMAGE} affinity annotations cleanupCRD env imagePullSecrets
                    labels logging nodeSelector priorityClassName resources tolerations
                    upgradeCRD""",
            }
        ),
    )
)
"""Values that make or change the release's other objects."""

WRAPPER_VALUES = ("gpu-operator", "global", "kernelModuleConfig")
"""The keys at the top of the component's values."""
