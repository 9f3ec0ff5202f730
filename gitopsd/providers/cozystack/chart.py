"""Facts of Cozystack's gpu-operator chart, which both releases share."""

from gitopsd.model.record import Json

OPERATOR_VERSION = "v26.3.1"
NAMESPACE = "cozy-gpu-operator"
POLICY_NAME = "cluster-policy"
CHART_LABEL = {"helm.sh/chart": f"gpu-operator-{OPERATOR_VERSION}"}
RELEASE_NAME = "gpu-operator"

_OFF, _ON = {"enabled": False}, {"enabled": True}

COMMON: Json = dict.fromkeys(("ccManager", "devicePlugin", "driver", "vgpuDeviceManager"), _OFF)
"""What Cozystack's wrapper sets in NVIDIA's chart for every variant."""

VARIANTS: dict[str, Json] = {
    "default": {"sandboxWorkloads": {**_ON, "defaultWorkload": "vm-passthrough"}},
    "vgpu": {"sandboxWorkloads": {**_ON, "defaultWorkload": "vm-vgpu"}, "vgpuManager": _ON},
    "container": {"cdi": _OFF, "devicePlugin": _ON, "toolkit": _OFF, "vfioManager": _OFF},
}

PURPOSES = {"default": "VM passthrough", "vgpu": "vGPUs for VMs", "container": "containers"}

WRAPPER_VALUES = ("gpu-operator", "global", "kernelModuleConfig")
"""The keys at the top of the component's values."""
