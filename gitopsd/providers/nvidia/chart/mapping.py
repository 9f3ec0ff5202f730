"""Where the chart's values land in the ClusterPolicy and the default NVIDIADriver."""

from collections.abc import Iterable
from typing import Any

from gitopsd.model.fields.paths import dig, merge_patch, with_value
from gitopsd.model.record import Json
from gitopsd.providers.charts.template import Field, fields, fill, renamed
from gitopsd.providers.nvidia.chart.defaults import default_values
from gitopsd.providers.nvidia.names import CHART_LABEL
from gitopsd.providers.nvidia.releases import NEWEST, find_release, spelled
from gitopsd.providers.versions import Numbers, numbers

NAME = "gpu-operator"
V24_9, V25_3, V25_10, V26_3, V26_7 = (24, 9), (25, 3), (25, 10), (26, 3), (26, 7)
_POOLED = "driver.nvidiaDriverCRD.enabled"
_WORKLOADS = """validator vgpuManager kataManager vfioManager vgpuDeviceManager ccManager toolkit
    devicePlugin dcgm gfd migManager nodeStatusExporter sandboxDevicePlugin"""
_SWITCHED = """psa cdi driver vgpuManager kataManager vfioManager vgpuDeviceManager ccManager
    toolkit devicePlugin dcgm dcgmExporter gfd migManager nodeStatusExporter sandboxWorkloads"""
_VALIDATIONS = "plugin cuda driver toolkit vfioPCI vgpuManager vgpuDevices"
_PROBES = "startupProbe livenessProbe readinessProbe"


def _image(sections: str, more: str, **options: Any) -> list[Field]:
    return [
        *fields(sections, f"repository image imagePullPolicy {more}", **options),
        *fields(sections, "version", quoted=True, **options),
    ]


def _when(needs: str, table: Iterable[Field], **options: Any) -> list[Field]:
    return [field._replace(needs=f"{field.needs} {needs}", **options) for field in table]


def _upgrade_policy(to: str) -> list[Field]:
    source = "driver.upgradePolicy"
    removal = f"{source}.gpuPodDeletion", "force deleteEmptyDir", f"{to}.podDeletion"
    switches = "autoUpgrade drain.enable drain.force drain.deleteEmptyDir"
    table = [
        *fields(source, switches, to, otherwise=False),
        *fields(source, "maxParallelUpgrades", to, otherwise=0),
        *fields(source, "maxUnavailable", to, otherwise="25%"),
        *fields(source, "waitForCompletion.timeoutSeconds drain.timeoutSeconds", to, always=True),
        *fields(source, "waitForCompletion.podSelector drain.podSelector", to),
        *fields(*removal, otherwise=False),
        *fields(removal[0], "timeoutSeconds", removal[2], always=True),
    ]
    return _when(source, table)


def _sidecar(section: str) -> list[Field]:
    return [
        *fields(section, "enabled", always=True, otherwise=False if section == "gdrcopy" else None),
        *fields(section, "repository image imagePullPolicy imagePullSecrets env args"),
        *fields(section, "version", always=True, quoted=True),
    ]


_INSTALL = [
    *fields("driver", "useOpenKernelModules", always=True, until=V25_3),
    *fields("driver", "kernelModuleType", always=True, since=V25_3),
    *fields("driver", "usePrecompiled rdma.enabled rdma.useHostMofed", always=True),
    *fields("driver", f"imagePullSecrets resources env args {_PROBES}"),
    *fields("driver", "secretEnv", since=V25_10),
]
_POLICY_DRIVER = [
    *_INSTALL,
    *_image("driver", "repoConfig certConfig licensingConfig virtualTopology kernelModuleConfig"),
    *_image("driver.manager", "env"),
]
_EXPORTER = "dcgmExporter"

POLICY = [
    *fields(_SWITCHED, "enabled", always=True),
    *_image(f"{_WORKLOADS} {_EXPORTER}", "imagePullSecrets resources env"),
    *fields(f"{_WORKLOADS.replace('toolkit', '')} {_EXPORTER}", "args"),
    *fields(f"{_WORKLOADS} driver kataSandboxDevicePlugin", "hostNetwork", since=(26, 3, 1)),
    *fields("hostPaths", "rootFS driverInstallDir", always=True),
    *fields("hostPaths", "kubeletRootDir", since=V26_7),
    *fields("operator", "runtimeClass defaultGPUMode use_ocp_driver_toolkit"),
    *fields("operator", "defaultRuntime", until=V25_3),
    *fields("operator", "metrics.serviceMonitor", since=V26_7),
    *_image("operator.initContainer", "imagePullSecrets", until=V26_7),
    *fields("daemonsets", "labels annotations tolerations priorityClassName updateStrategy"),
    *fields("daemonsets", "rollingUpdate.maxUnavailable", always=True, quoted=True),
    *(
        field
        for step in _VALIDATIONS.split()
        for field in (
            *fields("validator", f"{step}.env", until=V25_10),
            *fields(
                "validator", f"{step}.env", otherwise=[], needs=f"validator.{step}", since=V25_10
            ),
        )
    ),
    *fields("mig", "strategy"),
    *fields("cdi", "default", always=True, until=(25, 10, 1)),
    *fields("cdi", "default", since=(25, 10, 1), until=V26_7),
    # Without CDI the chart fails. The policy's own check says why.
    *fields("cdi", "nriPluginEnabled", since=V26_3),
    renamed(_POOLED, "driver.useNvidiaDriverCRD", always=True),
    *(field._replace(until=min(field.until, V26_7)) for field in _POLICY_DRIVER),
    *_when(f"!{_POOLED}", (f for f in _POLICY_DRIVER if f.is_in(V26_7)), since=V26_7),
    *_upgrade_policy("driver.upgradePolicy"),
    *_image("vgpuManager.driverManager vfioManager.driverManager", "env"),
    *fields("vgpuManager", "kernelModuleConfig", since=V26_3),
    *fields("kataManager vgpuDeviceManager", "config"),
    *fields("ccManager", "defaultMode", always=True, quoted=True),
    *fields("toolkit", "installDir"),
    *_when(
        "devicePlugin.config.name",
        [
            *fields("devicePlugin.config", "name default", until=V26_3),
            *fields("devicePlugin.config", "name default", always=True, quoted=True, since=V26_3),
        ],
    ),
    *fields(_EXPORTER, "serviceMonitor"),
    *fields(_EXPORTER, "config", until=V24_9),
    *fields(_EXPORTER, "config.name", since=V24_9),
    *fields(_EXPORTER, "service", since=(25, 3, 1)),
    *fields(_EXPORTER, "hostPID", since=V25_10),
    *fields(_EXPORTER, "hpcJobMapping", since=(25, 10, 1)),
    *fields(_EXPORTER, "hostNetwork", since=V26_3),
    *fields(
        _EXPORTER,
        "annotations enablePodLabels enablePodUID podLabelAllowlistRegex",
        since=(26, 3, 2),
    ),
    *fields("migManager", "config.name gpuClientsConfig"),
    *fields("migManager", "config.default", until=V25_10),
    *fields("migManager", "config.default", always=True, quoted=True, since=V25_10),
    *_when("gds.enabled", _sidecar("gds"), until=V25_10),
    *_when("gds", _sidecar("gds"), since=V25_10),
    *_when("gdrcopy", _sidecar("gdrcopy")),
    *fields("sandboxWorkloads", "defaultWorkload"),
    *fields("sandboxWorkloads", "mode", quoted=True, since=V26_3),
    *fields("sandboxDevicePlugin", "enabled"),
    *fields("kataSandboxDevicePlugin", "enabled", always=True, since=V26_3),
    *_image("kataSandboxDevicePlugin", "imagePullSecrets resources env args", since=V26_3),
]

_LICENCE = "driver.licensingConfig"
POOL = [
    *(field._replace(target=field.target[1:]) for field in _INSTALL),
    *fields("driver", "repository image", "", always=True),
    *fields("driver", "version", "", always=True, until=V26_7),
    *fields("driver", "version", "", always=True, quoted=True, since=V26_7),
    *fields("driver", "manager certConfig.name kernelModuleConfig.name", ""),
    *fields("driver", "hostNetwork", "", since=(26, 3, 1)),
    *fields("driver.nvidiaDriverCRD", "driverType", "", otherwise="gpu"),
    *fields("driver.nvidiaDriverCRD", "nodeSelector", "", until=V26_7),
    *fields("daemonsets", "annotations labels tolerations", ""),
    *_when("", _upgrade_policy("upgradePolicy"), since=V26_7),
    renamed("driver.repoConfig.configMapName", "repoConfig.name"),
    renamed("driver.virtualTopology.config", "virtualTopologyConfig.name"),
    *(
        field
        for name, key, options in (
            ("configMapName", "name", {"until": V25_10}),
            ("configMapName", "name", {"since": V25_10, "needs": f"!{_LICENCE}.secretName"}),
            ("secretName", "secretName", {"since": V25_10}),
        )
        for field in _when(
            f"{_LICENCE}.{name}",
            [
                renamed(f"{_LICENCE}.{name}", f"licensingConfig.{key}", **options),
                *fields(_LICENCE, "nlsEnabled", "licensingConfig", otherwise=True, **options),
            ],
        )
    ),
    *_when("gds.enabled", _sidecar("gds")),
    *_when("gdrcopy", _sidecar("gdrcopy")),
]

OTHER_VALUES = [
    *fields("", "nfd node-feature-discovery platform"),
    *fields("", "extraObjects", since=V26_3),
    *fields("", "clusterPolicy.deployCR gpuCluster draDriver", since=V26_7),
    *fields("devicePlugin migManager", "config.create config.data"),
    *fields(_EXPORTER, "config.create config.data", since=V24_9),
    *fields("driver.nvidiaDriverCRD", "deployDefaultCR"),
    *fields("operator", "env", since=V26_7),
    *_image(
        "operator",
        "affinity annotations cleanupCRD imagePullSecrets labels logging nodeSelector "
        "priorityClassName resources tolerations upgradeCRD",
    ),
]
"""Those that make or change the release's other objects."""

_REQUIRED = "operator daemonsets driver toolkit devicePlugin dcgm dcgmExporter gfd"
_OWN_IMAGE = ("validator", "nodeStatusExporter")


def table_of(version: str) -> Numbers:
    """The release whose templates stand for that version's."""
    return numbers((find_release(version) or NEWEST).version)


def chart_labels(values: Json, version: str) -> dict[str, str]:
    return {
        CHART_LABEL: f"{NAME}-{version}",
        "app.kubernetes.io/managed-by": str(values.get("nameOverride") or NAME),
    }


def policy_spec(values: Json, version: str) -> Json:
    """`values` include the chart's defaults."""
    release = table_of(version)
    spec: Json = {section: {} for section in _REQUIRED.split()} | fill(POLICY, values, release)
    if release < (25, 10, 1) and dig(values, "ccManager", "env"):
        # The template takes the wrong section's.
        spec = with_value(spec, ("ccManager", "env"), dig(values, "vfioManager", "env", default=[]))
    stamped: Json = {section: {"version": version} for section in _OWN_IMAGE}
    stamped["daemonsets"] = {"labels": chart_labels(values, version)}
    # Copies every map, so that none is shared and YAML output needs no anchors.
    merged: Json = merge_patch(stamped, spec)
    return merged


def pool_spec(values: Json, version: str) -> Json:
    release = table_of(version)
    return ({"default": True} if release >= V26_7 else {}) | fill(POOL, values, release)


def default_spec(version: str) -> Json:
    """The spec of the ClusterPolicy that the chart makes with no values."""
    return policy_spec(default_values(find_release(version) or NEWEST), spelled(version))
