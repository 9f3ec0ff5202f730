"""The chart's default values, as far as they reach the GPUs."""

from functools import cache, reduce
from typing import Any

from gitopsd.model.fields.paths import merge_patch
from gitopsd.model.record import Json
from gitopsd.providers.amd.releases import (
    GPU_NODE_LABELS,
    INIT_IMAGE,
    LABELLER,
    PLUGIN,
    RBAC_PROXY_IMAGE,
    RELEASES,
    ROLLING,
)

_REMOVAL = {"force": True, "timeoutSeconds": 300, "gracePeriodSeconds": -1}
_TEST_LOGS = "/var/log/amd-test-runner"


def _component(image: str, *, enable: bool = False, **more: object) -> Json:
    reference = {"image": image + ":{version}", "imagePullPolicy": "IfNotPresent"}
    return {"enable": enable, **reference, "upgradePolicy": ROLLING, **more}


_SPEC: Json = {
    "selector": {GPU_NODE_LABELS[0]: "true"},
    "driver": {
        "enable": False,
        "blacklist": False,
        "image": "docker.io/myUserName/driverImage",
        "imageRegistryTLS": {"insecure": False, "insecureSkipTLSVerify": False},
        "version": "6.4",
        "upgradePolicy": {
            "enable": True,
            "maxParallelUpgrades": 3,
            "maxUnavailableNodes": "25%",
            "rebootRequired": True,
            "nodeDrainPolicy": _REMOVAL,
            "podDeletionPolicy": _REMOVAL,
        },
    },
    "commonConfig": {
        "initContainerImage": INIT_IMAGE,
        "utilsContainer": {
            "image": "docker.io/rocm/gpu-operator-utils:{version}",
            "imagePullPolicy": "IfNotPresent",
        },
    },
    "devicePlugin": {
        "devicePluginImage": PLUGIN.image,
        "devicePluginImagePullPolicy": "IfNotPresent",
        "enableNodeLabeller": True,
        "nodeLabellerImage": LABELLER.image,
        "nodeLabellerImagePullPolicy": "IfNotPresent",
        "upgradePolicy": ROLLING,
    },
    "metricsExporter": _component(
        "rocm/device-metrics-exporter",
        enable=True,
        serviceType="ClusterIP",
        port=5000,
        nodePort=32500,
        rbacConfig={
            "enable": False,
            "image": RBAC_PROXY_IMAGE,
            "disableHttps": False,
            "staticAuthorization": {"enable": False, "clientName": ""},
        },
        prometheus={
            "serviceMonitor": {
                "enable": False,
                "interval": "30s",
                "honorLabels": True,
                "honorTimestamps": False,
            }
        },
    ),
    "testRunner": _component(
        "docker.io/rocm/test-runner",
        logsLocation={"mountPath": _TEST_LOGS, "hostPath": _TEST_LOGS, "logsExportSecrets": []},
    ),
    "configManager": _component("rocm/device-config-manager"),
}


@cache
def default_values(version: str) -> Json:
    """Shared between callers: nobody changes it."""

    def tagged(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: tagged(child) for key, child in value.items()}
        return value.format(version=version) if isinstance(value, str) else value

    spec = tagged(reduce(merge_patch, RELEASES.closest(version).values, _SPEC))
    return {
        "node-feature-discovery": {"enabled": True},
        "kmm": {"enabled": True},
        "installdefaultNFDRule": True,
        "crds": {"defaultCR": {"install": True, "upgrade": False}},
        "deviceConfig": {"spec": spec},
    }
