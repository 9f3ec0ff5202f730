"""Facts of each release of the operator. A new release is a new entry of RELEASES."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from gitopsd.model.fields.paths import FieldPath, parse_path
from gitopsd.model.objects import CONFIG_MAP, SECRET, Kind
from gitopsd.model.record import Json
from gitopsd.providers.versions import Releases, numbers

DEVICE_CONFIG = Kind("amd.com", "DeviceConfig")
RESOURCE_DOMAIN = "amd.com"
GPU_NODE_LABELS = ("feature.node.kubernetes.io/amd-gpu", "feature.node.kubernetes.io/amd-vgpu")
MODULE_VERSION_LABEL = "kmm.node.kubernetes.io/version-module.{namespace}.{name}"
MODULE_READY_LABEL = "kmm.node.kubernetes.io/{namespace}.{name}.ready"
RETRY_LABEL = "operator.amd.com/gpu-driver-upgrade-state=upgrade-required"
INIT_IMAGE = "busybox:1.36"
RBAC_PROXY_IMAGE = "quay.io/brancz/kube-rbac-proxy:v0.18.1"
PLUGIN_REPOSITORY = "rocm/k8s-device-plugin"
ROLLING = {"upgradeStrategy": "RollingUpdate", "maxUnavailable": 1}

NODE_DONE = ("", "Install-Complete", "Upgrade-Complete")
NODE_WAITING = "Upgrade-Not-Started"
NODE_FAILED = (
    "Upgrade-Failed",
    "Upgrade-Timed-Out",
    "Cordon-Failed",
    "Uncordon-Failed",
    "Drain-Failed",
    "Reboot-Failed",
)

PACED_DRIVER_FIELDS = ("enable", "version", "upgradePolicy", "blacklist")
"""The operator acts on these itself. Every other field of `driver` goes straight to KMM."""
RELOADING_DRIVER_FIELDS = ("image", "kernelModuleConfig", "imageRegistryTLS", "vfioConfig")
"""These decide what is loaded on a node, and how."""


def _paths(*texts: str) -> tuple[FieldPath, ...]:
    return tuple(parse_path(text) for text in texts)


@dataclass(frozen=True)
class Operand:
    """One DaemonSet, called `<DeviceConfig>-<suffix>`."""

    suffix: str
    section: str
    container: str
    image: str
    openshift_image: str = ""
    tag: str = ""
    """What stands for `{version}` in its image, where that is not the operator's version."""
    switch: str | None = "enable"
    """None: it always runs."""
    on_by_default: bool = False
    """Only where its section is present: a CRD fills in nothing under an absent parent."""
    needs: str = ""
    """Another section that must be on."""
    image_field: str = "image"
    tolerations_field: str = "tolerations"
    waits_for_driver: bool = True
    takes_init_image: bool = True
    unused: tuple[str, ...] = ()
    """Fields of its section that never reach its pods."""
    also_uses: tuple[FieldPath, ...] = ()
    """Fields of other sections that do."""


class Reference(NamedTuple):
    """A `{name}`, or a list of them, that names an object of the same namespace."""

    path: FieldPath
    kind: Kind
    checked: bool = True
    """Whether the operator stops where it is missing; otherwise only pods fail."""
    name_optional: bool = False


@dataclass(frozen=True, eq=False)
class Release:
    version: str
    operands: tuple[Operand, ...]
    references: tuple[Reference, ...]
    sections: tuple[str, ...]
    plugin_arguments: Mapping[str, tuple[str, ...]]
    systems: tuple[str, ...]
    """The os-release IDs for which it can build a driver."""
    values: tuple[Json, ...] = ()
    """Merge patches on the first default DeviceConfig of the chart, in order."""
    driver_defaults: str = ""
    """The release in which the driver of a DeviceConfig that names none last changed."""
    reboots_by_default: bool = False
    has_retry_label: bool = False
    evicts_dri_pods: bool = False
    """Whether an upgrade also removes the pods that mount /dev/dri."""

    def then(self, version: str, values: Json | None = None, **changes: Any) -> "Release":
        """The next release."""
        patches = (*self.values, values) if values else self.values
        return replace(self, version=version, values=patches, **changes)


_PLUGIN_FIELDS = (
    "devicePluginArguments",
    "devicePluginImage",
    "devicePluginImagePullPolicy",
    "devicePluginTolerations",
    "enableDevicePlugin",
    "hostNetwork",
    "kubeletSocketPath",
)
_LABELLER_FIELDS = (
    "enableNodeLabeller",
    "nodeLabellerArguments",
    "nodeLabellerImage",
    "nodeLabellerImagePullPolicy",
    "nodeLabellerTolerations",
)
PLUGIN = Operand(
    "device-plugin",
    "devicePlugin",
    "device-plugin",
    f"{PLUGIN_REPOSITORY}:latest",
    f"{PLUGIN_REPOSITORY}:rhubi-latest",
    switch=None,
    image_field="devicePluginImage",
    tolerations_field="devicePluginTolerations",
    unused=_LABELLER_FIELDS,
)
LABELLER = Operand(
    "node-labeller",
    "devicePlugin",
    "node-labeller-container",
    f"{PLUGIN_REPOSITORY}:labeller-latest",
    "rocm/k8s-node-labeller:rhubi-latest",
    switch="enableNodeLabeller",
    on_by_default=True,
    image_field="nodeLabellerImage",
    tolerations_field="nodeLabellerTolerations",
    waits_for_driver=False,
    unused=_PLUGIN_FIELDS,
    also_uses=_paths("driver.blacklist"),
)
EXPORTER = Operand(
    "metrics-exporter",
    "metricsExporter",
    "metrics-exporter-container",
    "docker.io/rocm/device-metrics-exporter:{version}",
    unused=("serviceType", "nodePort", "serviceAnnotations", "prometheus"),
)
TEST_RUNNER = Operand(
    "test-runner",
    "testRunner",
    "test-runner-container",
    "docker.io/rocm/test-runner:{version}",
    needs="metricsExporter",
)
CONFIG_MANAGER = Operand(
    "device-config-manager",
    "configManager",
    "device-config-manager-container",
    "docker.io/rocm/device-config-manager:{version}",
    tolerations_field="configManagerTolerations",
)
DRA_DRIVER = Operand("dra-driver", "draDriver", "plugin", "rocm/k8s-gpu-dra-driver:latest")


def _secret(path: str, *, checked: bool = True) -> Reference:
    return Reference(parse_path(path), SECRET, checked, name_optional=not checked)


def _config_map(path: str, *, checked: bool = True) -> Reference:
    return Reference(parse_path(path), CONFIG_MAP, checked, name_optional=True)


_VALUES_OF_1_5: Json = {
    "driver": {
        "imageBuild": {"packageRepoURL": "", "gpgKeyURL": ""},
        "upgradePolicy": {"enable": False},
    },
    "commonConfig": {"utilsContainer": {"image": "docker.io/rocm/gpu-operator-utils:latest"}},
    "devicePlugin": {
        "enableDevicePlugin": True,
        "kubeletSocketPath": "/var/lib/kubelet/device-plugins",
        "hostNetwork": False,
    },
    "metricsExporter": {"hostNetwork": False},
    "draDriver": {
        "enable": False,
        "image": "docker.io/rocm/k8s-gpu-dra-driver:latest",
        "imagePullPolicy": "IfNotPresent",
        "upgradePolicy": ROLLING,
    },
    "remediationWorkflow": {
        "enable": False,
        "ttlForFailedWorkflows": "24h",
        "testerImage": "docker.io/rocm/test-runner:{version}",
        "autoStartWorkflow": True,
        "rebootTimeout": "15m",
    },
}

_V1_2_0 = Release(
    "v1.2.0",
    operands=(
        PLUGIN,
        LABELLER,
        replace(EXPORTER, tag="v1.2.0"),
        replace(TEST_RUNNER, tag="v1.2.0-beta.0"),
    ),
    references=(
        _secret("devicePlugin.imageRegistrySecret"),
        _secret("driver.imageRegistrySecret"),
        _secret("driver.imageSign.keySecret"),
        _secret("driver.imageSign.certSecret"),
        _secret("metricsExporter.imageRegistrySecret"),
        _config_map("metricsExporter.config"),
        _secret("metricsExporter.rbacConfig.secret", checked=False),
        _config_map("metricsExporter.rbacConfig.clientCAConfigMap", checked=False),
        _secret("testRunner.imageRegistrySecret", checked=False),
        _secret("testRunner.logsLocation.logsExportSecrets", checked=False),
        _config_map("testRunner.config", checked=False),
        _secret("configManager.imageRegistrySecret", checked=False),
        _config_map("configManager.config", checked=False),
        _secret("commonConfig.utilsContainer.imageRegistrySecret", checked=False),
    ),
    sections=(
        *("selector", "driver", "devicePlugin", "metricsExporter", "testRunner"),
        "commonConfig",
    ),
    plugin_arguments={"resource_naming_strategy": ("single", "mixed")},
    systems=("ubuntu", "rhcos"),
)
_V1_2_1 = _V1_2_0.then("v1.2.1")
_V1_2_2 = _V1_2_1.then(
    "v1.2.2",
    operands=(
        PLUGIN,
        LABELLER,
        replace(EXPORTER, tag="v1.2.1"),
        replace(TEST_RUNNER, tag="v1.2.1-beta.0"),
    ),
)
_SERVICES = (PLUGIN, LABELLER, EXPORTER, TEST_RUNNER)
_V1_3_0 = _V1_2_2.then(
    "v1.3.0",
    operands=(*_SERVICES, replace(CONFIG_MANAGER, takes_init_image=False)),
    sections=(*_V1_2_2.sections, "configManager"),
    driver_defaults="v1.3.0",
    reboots_by_default=True,
    has_retry_label=True,
    evicts_dri_pods=True,
)
_V1_3_1 = _V1_3_0.then("v1.3.1", operands=(*_SERVICES, CONFIG_MANAGER))
_V1_4_0 = _V1_3_1.then(
    "v1.4.0",
    {
        "metricsExporter": {"image": "docker.io/rocm/device-metrics-exporter:{version}"},
        "configManager": {"image": "docker.io/rocm/device-config-manager:{version}"},
    },
    plugin_arguments={
        **_V1_3_1.plugin_arguments,
        "driver_type": ("container", "vf-passthrough", "pf-passthrough"),
    },
)
_V1_4_1 = _V1_4_0.then(
    "v1.4.1",
    {
        "driver": {"version": "30.20.1"},
        "commonConfig": {"utilsContainer": {"image": "docker.io/rocm/gpu-operator-utils:v1.4.0"}},
    },
)
_V1_5_0 = _V1_4_1.then(
    "v1.5.0",
    _VALUES_OF_1_5,
    operands=(
        replace(PLUGIN, switch="enableDevicePlugin", on_by_default=True),
        LABELLER,
        replace(EXPORTER, also_uses=_paths("remediationWorkflow.nodeRemediationTaints")),
        TEST_RUNNER,
        CONFIG_MANAGER,
        DRA_DRIVER,
    ),
    references=(
        *_V1_4_1.references,
        _secret("commonConfig.imageRegistrySecrets"),
        _secret("draDriver.imageRegistrySecret"),
        _config_map("remediationWorkflow.config"),
    ),
    sections=(*_V1_4_1.sections, "draDriver", "remediationWorkflow"),
)
_V1_5_1 = _V1_5_0.then("v1.5.1", systems=(*_V1_5_0.systems, "sles"))


RELEASES = Releases(
    *(_V1_2_0, _V1_2_1, _V1_2_2, _V1_3_0, _V1_3_1),
    *(_V1_4_0, _V1_4_1, _V1_5_0, _V1_5_1),
)
NEWEST = RELEASES.newest


def spelled(version: str) -> str | None:
    """`1.5.1` and `v1.5.1-rhel` as `v1.5.1`; None for what is no version, such as `latest`."""
    return "v" + ".".join(map(str, parts)) if (parts := numbers(version)) else None


def release_of(version: str | None) -> Release | None:
    """Its own table or that of its minor series; the newest where nobody says which runs."""
    return NEWEST if version is None else RELEASES.find(version)
