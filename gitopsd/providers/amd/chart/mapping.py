"""Where the chart's values land in the default DeviceConfig."""

from gitopsd.model.fields.paths import dig, with_value
from gitopsd.model.record import Json
from gitopsd.providers.amd.releases import RELEASES
from gitopsd.providers.charts.template import fields, fill
from gitopsd.providers.versions import Numbers, numbers

ROOT = ("deviceConfig", "spec")
V1_3, V1_4, V1_4_1, V1_5 = (1, 3), (1, 4), (1, 4, 1), (1, 5)
_POD = "image imagePullPolicy imageRegistrySecret selector upgradePolicy"
_MONITOR = "metricsExporter.prometheus.serviceMonitor"

_UNDER_ROOT = [
    *fields("", "selector"),
    *fields("driver", "enable blacklist", always=True),
    *fields("driver", "image imageRegistrySecret imageRegistryTLS imageSign upgradePolicy"),
    *fields("driver", "version", quoted=True),
    *fields("driver", "imageBuild tolerations", since=(1, 3, 1)),
    *fields("driver", "driverType vfioConfig.deviceIDs", since=V1_4),
    *fields("driver.kernelModuleConfig", "loadArgs unloadArgs parameters", since=V1_4),
    *fields("driver", "useSourceImage", always=True, since=V1_4_1),
    *fields("driver", "amdgpuInstallerRepoURL", since=V1_4_1),
    *fields("commonConfig", "initContainerImage"),
    *fields("commonConfig", "imageRegistrySecrets", since=V1_5),
    *fields("commonConfig.utilsContainer", "image imagePullPolicy imageRegistrySecret"),
    *fields("devicePlugin", "enableNodeLabeller", always=True),
    *fields(
        "devicePlugin",
        """devicePluginImage devicePluginImagePullPolicy devicePluginTolerations
        devicePluginArguments nodeLabellerImage nodeLabellerImagePullPolicy
        nodeLabellerTolerations nodeLabellerArguments imageRegistrySecret upgradePolicy""",
    ),
    *fields("devicePlugin", "enableDevicePlugin hostNetwork", always=True, since=V1_5),
    *fields("devicePlugin", "kubeletSocketPath", since=V1_5),
    *fields("metricsExporter testRunner configManager", "enable", always=True),
    *fields("metricsExporter testRunner configManager", f"{_POD} config"),
    *fields("metricsExporter", "port nodePort", always=True),
    *fields("metricsExporter", "serviceType tolerations"),
    *fields(
        "metricsExporter",
        "podResourceAPISocketPath resource podAnnotations serviceAnnotations",
        since=V1_4_1,
    ),
    *fields("metricsExporter", "hostNetwork", always=True, since=V1_5),
    *fields("metricsExporter.rbacConfig", "enable disableHttps", always=True),
    *fields("metricsExporter.rbacConfig", "image secret clientCAConfigMap staticAuthorization"),
    *fields(_MONITOR, "enable interval honorLabels honorTimestamps", always=True),
    *fields(_MONITOR, "attachMetadata labels relabelings metricRelabelings"),
    *fields(_MONITOR, "authorization tlsConfig"),
    *fields(_MONITOR, "bearerTokenFile", since=V1_4_1),
    *fields("testRunner", "logsLocation tolerations"),
    *fields("configManager", "configManagerTolerations"),
    *fields("draDriver remediationWorkflow", "enable", always=True, since=V1_5),
    *fields("draDriver", f"{_POD} tolerations cmdLineArguments", since=V1_5),
    *fields("remediationWorkflow", "autoStartWorkflow", always=True, since=V1_5),
    *fields(
        "remediationWorkflow",
        """config ttlForFailedWorkflows testerImage maxParallelWorkflows nodeRemediationLabels
        nodeRemediationTaints nodeDrainPolicy configMapImage rebootTimeout""",
        since=V1_5,
    ),
]
DEVICE_CONFIG = [
    field._replace(source=(*ROOT, *field.source), since=max(field.since, V1_3))
    for field in _UNDER_ROOT
]

OTHER_VALUES = [
    *fields(
        "",
        """node-feature-discovery kmm installdefaultNFDRule upgradeCRD controllerManager
        kubernetesClusterDomain managerConfig metricsService""",
    ),
    *fields(
        """kmmDevicePlugin kmmModuleLoader nodeLabeller metricsExporter testRunner configManager
        utilsContainer""",
        "serviceAccount",
    ),
    *fields("crds.defaultCR", "install upgrade", since=V1_3),
    *fields("", "remediation defaultDCMConfigMap", since=V1_5),
    *fields("draDriver", "serviceAccount deviceClass", since=V1_5),
]
"""Those that make or change the release's other objects."""


def table_of(version: str) -> Numbers:
    """The release whose templates stand for that version's."""
    return numbers(RELEASES.closest(version).version)


def config_spec(values: Json, version: str) -> Json:
    """`values` include the chart's defaults."""
    path = (*ROOT, "commonConfig", "imageRegistrySecrets")
    lists = (dig(values, "global", "imagePullSecrets"), dig(values, *path))
    if secrets := [item for each in lists if isinstance(each, list) for item in each]:
        values = with_value(values, path, secrets)
    return fill(DEVICE_CONFIG, values, table_of(version))
