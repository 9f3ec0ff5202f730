"""The spec of a DeviceConfig."""

from typing import Annotated, Literal

from pydantic import Field

from gitopsd.model.record import Strict
from gitopsd.model.schema.openapi import Keywords, Since
from gitopsd.providers.amd.models.common import (
    DRIVER_IMAGE,
    V1_2_2,
    V1_3,
    V1_3_1,
    V1_4,
    V1_4_1,
    V1_5,
    AbsolutePath,
    Component,
    Container,
    Image,
    PullPolicy,
    Reference,
    Rollout,
)
from gitopsd.providers.amd.models.exporter import MetricsExporter
from gitopsd.providers.kubernetes.models import (
    Count,
    Flag,
    Int32,
    Text,
    TextMap,
    Texts,
    Tolerations,
)

TIMEOUT = r"^([0-9]+(\.[0-9]+)?(s|m|h))+$"
LIFETIME = "^([0-9]+(\\.[0-9]+)?(ns|us|\N{MICRO SIGN}s|ms|s|m|h))+$"
_TEST_LOGS = "/var/log/amd-test-runner"


class PodDeletion(Strict):
    force: bool = False
    timeout_seconds: Count = 300
    grace_period_seconds: Annotated[int, V1_2_2] = -1


class NodeDrain(PodDeletion):
    ignore_daemon_sets: Annotated[bool, V1_5] = True
    ignore_namespaces: Annotated[Texts, V1_5] = None


class DriverUpgrade(Strict):
    enable: Flag = None
    max_parallel_upgrades: Count = 1
    max_unavailable_nodes: int | str = "25%"
    reboot_required: Annotated[Flag, Keywords({"default": True}, since=V1_3.release)] = None
    node_drain_policy: NodeDrain | None = None
    pod_deletion_policy: PodDeletion | None = None


class RegistryTls(Strict):
    insecure: Flag = None
    insecure_skip_tls_verify: Flag = Field(None, alias="insecureSkipTLSVerify")


class ImageBuild(Strict):
    base_image_registry: str = "docker.io"
    base_image_registry_tls: RegistryTls | None = Field(None, alias="baseImageRegistryTLS")
    source_image_repo: Annotated[Text, V1_4_1] = None
    package_repo_url: Annotated[Text, V1_5] = Field(None, alias="packageRepoURL")
    gpg_key_url: Annotated[Text, V1_5] = Field(None, alias="gpgKeyURL")


class ImageSign(Strict):
    key_secret: Reference | None = None
    cert_secret: Reference | None = None


class KernelModule(Strict):
    parameters: Texts = None
    load_args: Texts = None
    unload_args: Texts = None


class Vfio(Strict):
    device_ids: Texts = Field(None, alias="deviceIDs")


class Driver(Strict):
    enable: bool = True
    version: Text = None
    blacklist: Flag = None
    image: Annotated[str, Field(pattern=DRIVER_IMAGE)] | None = None
    image_registry_secret: Reference | None = None
    image_registry_tls: RegistryTls | None = Field(None, alias="imageRegistryTLS")
    image_sign: ImageSign | None = None
    amdgpu_installer_repo_url: Text = Field(None, alias="amdgpuInstallerRepoURL")
    upgrade_policy: DriverUpgrade | None = None
    driver_type: Annotated[Literal["container", "vf-passthrough", "pf-passthrough"], V1_4] = (
        "container"
    )
    image_build: Annotated[ImageBuild | None, V1_3_1] = None
    use_source_image: Annotated[Flag, V1_4_1] = None
    kernel_module_config: Annotated[KernelModule | None, V1_4] = None
    vfio_config: Annotated[Vfio | None, V1_4] = None
    tolerations: Annotated[Tolerations, V1_3_1] = None


class DevicePlugin(Strict):
    enable_device_plugin: Annotated[bool, V1_5] = True
    device_plugin_image: Image = None
    device_plugin_image_pull_policy: PullPolicy = None
    device_plugin_arguments: Annotated[TextMap, V1_3] = None
    device_plugin_tolerations: Tolerations = None
    enable_node_labeller: bool = True
    node_labeller_image: Image = None
    node_labeller_image_pull_policy: PullPolicy = None
    node_labeller_arguments: Annotated[Texts, V1_3] = None
    node_labeller_tolerations: Tolerations = None
    image_registry_secret: Reference | None = None
    upgrade_policy: Rollout | None = None
    host_network: Annotated[Flag, V1_5] = None
    kubelet_socket_path: Annotated[AbsolutePath, V1_5] = "/var/lib/kubelet/device-plugins"


class DraDriver(Component):
    enable: bool = False
    cmd_line_arguments: TextMap = None
    tolerations: Tolerations = None


class ConfigManager(Component):
    config: Reference | None = None
    config_manager_tolerations: Tolerations = None


class LogsLocation(Strict):
    host_path: str = _TEST_LOGS
    mount_path: str = _TEST_LOGS
    logs_export_secrets: Annotated[list[Reference] | None, Since((1, 2, 1))] = None


class TestRunner(Component):
    config: Reference | None = None
    logs_location: LogsLocation | None = None
    tolerations: Tolerations = None


class CommonConfig(Strict):
    init_container_image: Text = None
    utils_container: Container | None = None
    image_registry_secrets: Annotated[list[Reference] | None, V1_5] = None


class Taint(Strict):
    key: str
    effect: str
    value: Text = None
    time_added: Annotated[Text, Keywords({"format": "date-time"})] = None


class Remediation(Strict):
    enable: Flag = None
    auto_start_workflow: bool = True
    config: Reference | None = None
    config_map_image: Image = None
    tester_image: Image = None
    max_parallel_workflows: Annotated[Int32, Field(ge=0)] = 0
    node_drain_policy: NodeDrain | None = None
    node_remediation_labels: TextMap = None
    node_remediation_taints: list[Taint] | None = None
    reboot_timeout: Annotated[str, Field(pattern=TIMEOUT)] = "15m"
    ttl_for_failed_workflows: Annotated[str, Field(pattern=LIFETIME)] = "24h"


class DeviceConfigSpec(Strict):
    selector: TextMap = None
    driver: Driver | None = None
    device_plugin: DevicePlugin | None = None
    metrics_exporter: MetricsExporter | None = None
    config_manager: Annotated[ConfigManager | None, V1_3] = None
    test_runner: TestRunner | None = None
    common_config: CommonConfig | None = None
    dra_driver: Annotated[DraDriver | None, V1_5] = None
    remediation_workflow: Annotated[Remediation | None, V1_5] = None
