"""The operator's DaemonSets before a policy shapes them, in the order that it handles them.

Shell scripts, commands and fixed volumes are left out: no policy changes them.
"""

from collections.abc import Mapping
from typing import NamedTuple


class Template(NamedTuple):
    name: str
    env: str = ""
    """`NAME=value` pairs. A bare `NAME` is filled by `valueFrom`."""
    args: tuple[str, ...] = ()
    pull_policy: str = ""
    resources: Mapping[str, Mapping[str, str]] = {}


class Component(NamedTuple):
    name: str
    section: str
    image_variable: str
    """The operator's environment variable that stands in for an empty image."""
    main: Template
    waits_for: tuple[Template, ...] = ()
    """Init containers that run the validator's image."""
    enabled: bool | None = True
    """When the section does not say. None: there is no switch."""
    sandbox: bool = False
    mode: str = ""
    uses_runtime: bool = False
    """It reaches the GPUs through the container toolkit."""
    mounts_root: bool = False
    mounts_driver: bool = False
    selector_key: str = "app"


_VOID = "NVIDIA_VISIBLE_DEVICES=void"
_ENTRYPOINT = ("/bin/entrypoint.sh",)
_SMALL = {"limits": {"memory": "200Mi"}, "requests": {"cpu": "100m", "memory": "200Mi"}}
_TOOLKIT_READY = (Template("toolkit-validation"),)
_PRESENT = "IfNotPresent"


def _validation(subject: str, env: str, pull_policy: str = "") -> Template:
    return Template(f"{subject}-validation", env, ("nvidia-validator",), pull_policy)


def _waiting_validation(subject: str) -> Template:
    return _validation(subject, f"WITH_WAIT=true COMPONENT={subject} NODE_NAME")


FEATURE_VALIDATIONS = {
    "gds": _waiting_validation("nvidia-fs"),
    "gdrcopy": _waiting_validation("gdrcopy"),
}


def config_manager(process: str) -> Template:
    """The sidecar that signals `process`; with none, the init container."""
    once = not process
    return Template(
        "config-manager-init" if once else "config-manager",
        f"ONESHOT={str(once).lower()} KUBECONFIG= NODE_NAME "
        "NODE_LABEL=nvidia.com/device-plugin.config CONFIG_FILE_SRCDIR=/available-configs "
        "CONFIG_FILE_DST=/config/config.yaml DEFAULT_CONFIG= "
        f"SEND_SIGNAL={str(not once).lower()} SIGNAL={'' if once else 1} "
        f"PROCESS_TO_SIGNAL={process}",
    )


_DRIVER_READY = "WITH_WAIT=true COMPONENT=driver OPERATOR_NAMESPACE"
_MANAGER = f"NODE_NAME OPERATOR_NAMESPACE {_VOID} "
DRIVER_MANAGER = Template(
    "k8s-driver-manager",
    _MANAGER + "ENABLE_GPU_POD_EVICTION=true ENABLE_AUTO_DRAIN=false DRAIN_USE_FORCE=false "
    "DRAIN_POD_SELECTOR_LABEL= DRAIN_TIMEOUT_SECONDS=0s DRAIN_DELETE_EMPTYDIR_DATA=false",
    ("uninstall_driver",),
    _PRESENT,
)
SANDBOX_DRIVER_MANAGER = DRIVER_MANAGER._replace(
    env=_MANAGER + "ENABLE_GPU_POD_EVICTION=false ENABLE_AUTO_DRAIN=false"
)
PEERMEM = Template("nvidia-peermem-ctr", "", ("reload_nvidia_peermem",), _PRESENT)
GDS = Template("nvidia-fs-ctr", pull_policy=_PRESENT)
GDRCOPY = Template("nvidia-gdrcopy-ctr", pull_policy=_PRESENT)
DRIVER_BUILDER = Template("openshift-driver-toolkit-ctr", f"RHCOS_VERSION= {_VOID}", (), _PRESENT)
MPS_MOUNTS = Template("mps-control-daemon-mounts")

DRIVER = Component(
    "nvidia-driver-daemonset",
    "driver",
    "DRIVER_IMAGE",
    Template("nvidia-driver-ctr", "NODE_NAME NODE_IP", ("init",)),
    mounts_root=True,
)
TOOLKIT = Component(
    "nvidia-container-toolkit-daemonset",
    "toolkit",
    "CONTAINER_TOOLKIT_IMAGE",
    Template(
        "nvidia-container-toolkit-ctr",
        "ROOT=/usr/local/nvidia NRI_NAMESPACE "
        f"NVIDIA_CONTAINER_RUNTIME_MODES_CDI_DEFAULT_KIND=management.nvidia.com/gpu {_VOID} "
        "TOOLKIT_PID_FILE=/run/nvidia/toolkit/toolkit.pid",
        _ENTRYPOINT,
    ),
    (_validation("driver", _DRIVER_READY, _PRESENT),),
    mounts_root=True,
    mounts_driver=True,
)
VALIDATOR = Component(
    "nvidia-operator-validator",
    "validator",
    "VALIDATOR_IMAGE",
    Template("nvidia-operator-validator"),
    (
        _validation("driver", _DRIVER_READY),
        _validation("toolkit", "NVIDIA_VISIBLE_DEVICES=all WITH_WAIT=false COMPONENT=toolkit"),
        _validation("cuda", "WITH_WAIT=false COMPONENT=cuda NODE_NAME OPERATOR_NAMESPACE"),
        _validation(
            "plugin",
            "COMPONENT=plugin WITH_WAIT=false WITH_WORKLOAD=false MIG_STRATEGY= "
            "NODE_NAME OPERATOR_NAMESPACE",
        ),
    ),
    enabled=None,
    uses_runtime=True,
    mounts_root=True,
    mounts_driver=True,
)
PLUGIN = Component(
    "nvidia-device-plugin-daemonset",
    "devicePlugin",
    "DEVICE_PLUGIN_IMAGE",
    Template(
        "nvidia-device-plugin",
        "PASS_DEVICE_SPECS=true FAIL_ON_INIT_ERROR=true DEVICE_LIST_STRATEGY=envvar "
        "DEVICE_ID_STRATEGY=uuid NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=all "
        "MPS_ROOT=/run/nvidia/mps",
        _ENTRYPOINT,
    ),
    _TOOLKIT_READY,
    uses_runtime=True,
    mounts_root=True,
    mounts_driver=True,
)
MPS = Component(
    "nvidia-device-plugin-mps-control-daemon",
    "devicePlugin",
    "DEVICE_PLUGIN_IMAGE",
    Template(
        "mps-control-daemon-ctr",
        "NODE_NAME NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility",
    ),
    _TOOLKIT_READY,
    uses_runtime=True,
)
DCGM = Component(
    "nvidia-dcgm",
    "dcgm",
    "DCGM_IMAGE",
    Template("nvidia-dcgm-ctr"),
    _TOOLKIT_READY,
    uses_runtime=True,
)
EXPORTER = Component(
    "nvidia-dcgm-exporter",
    "dcgmExporter",
    "DCGM_EXPORTER_IMAGE",
    Template(
        "nvidia-dcgm-exporter",
        "DCGM_EXPORTER_LISTEN=:9400 DCGM_EXPORTER_KUBERNETES=true NODE_NAME "
        "DCGM_EXPORTER_COLLECTORS=/etc/dcgm-exporter/dcp-metrics-included.csv",
    ),
    _TOOLKIT_READY,
    uses_runtime=True,
)
GFD = Component(
    "gpu-feature-discovery",
    "gfd",
    "GFD_IMAGE",
    Template(
        "gpu-feature-discovery",
        "GFD_SLEEP_INTERVAL=60s GFD_FAIL_ON_INIT_ERROR=true NAMESPACE NODE_NAME POD_NAME",
    ),
    _TOOLKIT_READY,
    uses_runtime=True,
)
MIG = Component(
    "nvidia-mig-manager",
    "migManager",
    "MIG_MANAGER_IMAGE",
    Template(
        "nvidia-mig-manager",
        "NODE_NAME POD_NAME POD_NAMESPACE DEFAULT_GPU_CLIENTS_NAMESPACE "
        "GPU_CLIENTS_FILE=/gpu-clients/clients.yaml",
        _ENTRYPOINT,
    ),
    _TOOLKIT_READY,
    uses_runtime=True,
    mounts_root=True,
    mounts_driver=True,
)
NODE_STATUS = Component(
    "nvidia-node-status-exporter",
    "nodeStatusExporter",
    "VALIDATOR_IMAGE",
    Template(
        "nvidia-node-status-exporter",
        f"{_VOID} COMPONENT=metrics METRICS_PORT=8000 NODE_NAME OPERATOR_NAMESPACE",
    ),
    enabled=False,
    mounts_root=True,
)
VGPU_MANAGER = Component(
    "nvidia-vgpu-manager-daemonset",
    "vgpuManager",
    "VGPU_MANAGER_IMAGE",
    Template("nvidia-vgpu-manager-ctr", "", ("init",)),
    enabled=False,
    sandbox=True,
    mounts_root=True,
)
VGPU_DEVICES = Component(
    "nvidia-vgpu-device-manager",
    "vgpuDeviceManager",
    "VGPU_DEVICE_MANAGER_IMAGE",
    Template(
        "nvidia-vgpu-device-manager", "NAMESPACE NODE_NAME CONFIG_FILE=/vgpu-config/config.yaml"
    ),
    (Template("vgpu-manager-validation"),),
    enabled=False,
    sandbox=True,
    mounts_root=True,
    mounts_driver=True,
)
SANDBOX_VALIDATOR = Component(
    "nvidia-sandbox-validator",
    "validator",
    "VALIDATOR_IMAGE",
    Template("nvidia-sandbox-validator"),
    tuple(map(_waiting_validation, ("cc-manager", "vfio-pci", "vgpu-manager", "vgpu-devices"))),
    enabled=None,
    sandbox=True,
    mounts_root=True,
)
VFIO = Component(
    "nvidia-vfio-manager",
    "vfioManager",
    "VFIO_MANAGER_IMAGE",
    Template("nvidia-vfio-manager", "HOST_ROOT=/host", resources=_SMALL),
    enabled=False,
    sandbox=True,
    mounts_root=True,
    selector_key="name",
)
KUBEVIRT_PLUGIN = Component(
    "nvidia-sandbox-device-plugin-daemonset",
    "sandboxDevicePlugin",
    "SANDBOX_DEVICE_PLUGIN_IMAGE",
    Template("nvidia-sandbox-device-plugin-ctr", "NODE_NAME POD_NAMESPACE"),
    (Template("vfio-pci-validation", _VOID), Template("vgpu-devices-validation", _VOID)),
    enabled=False,
    sandbox=True,
    mode="kubevirt",
)
KATA_PLUGIN = Component(
    "nvidia-kata-sandbox-device-plugin-daemonset",
    "kataSandboxDevicePlugin",
    "KATA_SANDBOX_DEVICE_PLUGIN_IMAGE",
    Template(
        "nvidia-kata-sandbox-device-plugin-ctr", "NODE_NAME POD_NAMESPACE POD_SERVICE_ACCOUNT"
    ),
    (Template("vfio-pci-validation", _VOID),),
    enabled=False,
    sandbox=True,
    mode="kata",
)
KATA_MANAGER = Component(
    "nvidia-kata-manager",
    "kataManager",
    "KATA_MANAGER_IMAGE",
    Template("nvidia-kata-manager", "NODE_NAME"),
    enabled=False,
    sandbox=True,
    mounts_root=True,
    selector_key="name",
)
CC_MANAGER = Component(
    "nvidia-cc-manager",
    "ccManager",
    "CC_MANAGER_IMAGE",
    Template("nvidia-cc-manager", f"NODE_NAME {_VOID}", resources=_SMALL),
    enabled=False,
    sandbox=True,
    mode="kata",
    selector_key="name",
)

COMPONENTS = (
    *(DRIVER, TOOLKIT, VALIDATOR, PLUGIN, MPS, DCGM, EXPORTER, GFD, MIG, NODE_STATUS),
    *(VGPU_MANAGER, VGPU_DEVICES, SANDBOX_VALIDATOR, VFIO, KUBEVIRT_PLUGIN, KATA_PLUGIN),
    *(KATA_MANAGER, CC_MANAGER),
)
