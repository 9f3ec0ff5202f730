"""The spec of a ClusterPolicy."""

from typing import Annotated, Literal

from pydantic import Field

from gitopsd.model.record import Strict
from gitopsd.model.schema.openapi import Keywords, Since
from gitopsd.providers.kubernetes.models import (
    Flag,
    Int32,
    Int64,
    Named,
    Relabeling,
    Text,
    TextMap,
    Texts,
    Tolerations,
)
from gitopsd.providers.nvidia.models.common import (
    V25_10,
    V26_3,
    V26_7,
    DriverManager,
    Environment,
    Image,
    Operand,
    PodSecurityContext,
    Sidecar,
    Switch,
    Workload,
)
from gitopsd.providers.nvidia.models.driver import Driver

_UNITS = ("y", "w", "d", "h", "m", "s", "ms")
SCRAPE_DURATION = f"^(0|{''.join(f'(([0-9]+){unit})?' for unit in _UNITS)})$"
ScrapeDuration = Annotated[str, Field(pattern=SCRAPE_DURATION)]
_V26_3_2 = Since((26, 3, 2))
_OLD_RUNTIME = Keywords(
    {"default": "docker", "enum": ["docker", "crio", "containerd"]}, until=V26_3.release
)
_OLD_MIG_CONFIG = Keywords({"default": "default-mig-parted-config"}, until=V26_3.release)


class MonitorRelabeling(Relabeling):
    modulus: Annotated[Int64 | None, Keywords({"minimum": 0}, since=V26_7.release)] = None


class ServiceMonitor(Switch):
    interval: ScrapeDuration | None = None
    scrape_timeout: Annotated[ScrapeDuration | None, V26_7] = None
    honor_labels: Flag = None
    additional_labels: TextMap = None
    relabelings: list[MonitorRelabeling] | None = None


class OperatorMetrics(Strict):
    service_monitor: ServiceMonitor | None = None


class Operator(Strict):
    runtime_class: str = "nvidia"
    default_runtime: Annotated[Text, _OLD_RUNTIME] = None
    init_container: Image | None = None
    labels: TextMap = None
    annotations: TextMap = None
    metrics: Annotated[OperatorMetrics | None, V26_7] = None
    use_ocp_driver_toolkit: Flag = Field(None, alias="use_ocp_driver_toolkit")


class RollingUpdate(Strict):
    max_unavailable: Text = None


class DaemonSets(Strict):
    labels: TextMap = None
    annotations: TextMap = None
    tolerations: Tolerations = None
    priority_class_name: Text = None
    pod_security_context: Annotated[PodSecurityContext | None, V26_3] = None
    update_strategy: Literal["RollingUpdate", "OnDelete"] = "RollingUpdate"
    rolling_update: RollingUpdate | None = None


class HostPaths(Strict):
    root_fs: Text = Field(None, alias="rootFS")
    driver_install_dir: Text = None
    kubelet_root_dir: Annotated[str, V26_7] = "/var/lib/kubelet"


class Cdi(Strict):
    enabled: Annotated[bool, Keywords({"default": False}, until=V25_10.release)] = True
    default: bool = False
    nri_plugin_enabled: Annotated[bool, V26_3] = False


class Toolkit(Operand):
    install_dir: str = "/usr/local/nvidia"


class PluginConfig(Named):
    default: Text = None


class Mps(Strict):
    root: str = "/run/nvidia/mps"


class DevicePlugin(Operand):
    config: PluginConfig | None = None
    mps: Mps | None = None


class Dcgm(Operand):
    host_port: Int32 | None = None


class HpcJobMapping(Switch):
    directory: Text = None


class ExporterService(Strict):
    type: Text = None
    internal_traffic_policy: Text = None


class DcgmExporter(Operand):
    config: Named | None = None
    annotations: Annotated[TextMap, _V26_3_2] = None
    host_network: Annotated[Flag, V26_3] = None
    host_pid: Annotated[Flag, V25_10] = Field(None, alias="hostPID")
    enable_pod_labels: Annotated[Flag, _V26_3_2] = None
    enable_pod_uid: Annotated[Flag, _V26_3_2] = Field(None, alias="enablePodUID")
    pod_label_allowlist_regex: Annotated[Texts, _V26_3_2] = None
    hpc_job_mapping: Annotated[HpcJobMapping | None, Since((25, 10, 1))] = None
    service: Annotated[ExporterService | None, Since((25, 3, 1))] = None
    service_monitor: ServiceMonitor | None = None


class Mig(Strict):
    strategy: Literal["none", "single", "mixed"] | None = None


class MigConfig(Strict):
    name: Annotated[Text, _OLD_MIG_CONFIG] = None
    default: Literal["all-disabled", ""] = "all-disabled"


class MigManager(Operand):
    config: MigConfig | None = None
    gpu_clients_config: Named | None = None


class Validator(Workload):
    driver: Environment | None = None
    toolkit: Environment | None = None
    cuda: Environment | None = None
    plugin: Environment | None = None
    vfio_pci: Environment | None = Field(None, alias="vfioPCI")
    vgpu_manager: Environment | None = None
    vgpu_devices: Environment | None = None


class SandboxWorkloads(Switch):
    default_workload: Literal["container", "vm-passthrough", "vm-vgpu"] = "container"
    mode: Annotated[Literal["kubevirt", "kata"], V26_3] = "kubevirt"


class VfioManager(Operand):
    driver_manager: DriverManager | None = None


class VgpuManager(VfioManager):
    kernel_module_config: Annotated[Named | None, V26_3] = None


class VgpuDeviceConfig(Named):
    default: str = "default"


class VgpuDeviceManager(Operand):
    config: VgpuDeviceConfig | None = None


class KataArtifacts(Strict):
    url: str
    pull_secret: Text = None


class KataRuntimeClass(Strict):
    name: str
    artifacts: KataArtifacts
    node_selector: TextMap = None


class KataConfig(Strict):
    artifacts_dir: str = "/opt/nvidia-gpu-operator/artifacts/runtimeclasses"
    runtime_classes: list[KataRuntimeClass] | None = None


class KataManager(Operand):
    config: KataConfig | None = None


class CcManager(Operand):
    default_mode: Literal["on", "off", "devtools"] | None = None


class ClusterPolicySpec(Strict):
    operator: Operator
    daemonsets: DaemonSets
    driver: Driver
    toolkit: Toolkit
    device_plugin: DevicePlugin
    dcgm: Dcgm
    dcgm_exporter: DcgmExporter
    gfd: Operand
    node_status_exporter: Operand
    validator: Validator | None = None
    host_paths: HostPaths | None = None
    cdi: Cdi | None = None
    mig: Mig | None = None
    mig_manager: MigManager | None = None
    gds: Sidecar | None = None
    gdrcopy: Sidecar | None = None
    sandbox_workloads: SandboxWorkloads | None = None
    sandbox_device_plugin: Operand | None = None
    vfio_manager: VfioManager | None = None
    vgpu_manager: VgpuManager | None = None
    vgpu_device_manager: VgpuDeviceManager | None = None
    kata_manager: KataManager | None = None
    kata_sandbox_device_plugin: Annotated[Operand | None, V26_3] = None
    cc_manager: CcManager | None = None
    psa: Switch | None = None
    psp: Switch | None = None
