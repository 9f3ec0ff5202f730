"""The values that the bundles give to the components of their Packages."""

import re
from collections.abc import Callable
from typing import Any

from gitopsd.model.desired import Mount
from gitopsd.model.fields.paths import FieldPath, with_value
from gitopsd.model.record import Json
from gitopsd.providers.cozystack.catalog import GENERIC, OWN_DATA_PLANE
from gitopsd.providers.cozystack.packages import (
    GPU_OPERATOR,
    KUBEVIRT,
    VARIANT,
    list_at,
    map_at,
    package_spec,
    values_path,
)
from gitopsd.providers.cozystack.releases import MEDIATED_DEVICES, PCI_DEVICES
from gitopsd.providers.cozystack.values import GPU_VARIANT, OIDC, Values, text

STAGE_CNI_PLUGINS: FieldPath = ("networking", "stageCniPlugins")
ENDPOINT: FieldPath = ("publishing", "apiServerEndpoint")
URL = re.compile(r"[A-Za-z][\w+.-]*://(?:[^/@]*@)?(\[[^\]/]*\]|[^:/?#]*)(?::([0-9]+))?")

_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
_SPELLINGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
_RANGES = {
    "POD_CIDR": "podCIDR",
    "POD_GATEWAY": "podGateway",
    "SVC_CIDR": "serviceCIDR",
    "JOIN_CIDR": "joinCIDR",
}


class Draft:
    """One Package's component values, and which platform value each came from."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self.components: dict[str, Json] = {}
        self.mounts: list[Mount] = []

    def set(self, target: str, value: Any, source: FieldPath = ()) -> None:
        """`target` is a component followed by a dotted path into its values."""
        path = tuple(target.split("."))
        self.components = with_value(self.components, path, value)
        if source:
            self.link(path, source)

    def copy(self, target: str, *source: str) -> None:
        """Leaves out a value that is not set."""
        self.set(target, self.values.get(*source) or None, source)

    def link(self, path: FieldPath, source: FieldPath) -> None:
        self.mounts.append(Mount((*values_path(str(path[0])), *path[1:]), source))


def emitted_spec(values: Values, name: str) -> tuple[Json, list[Mount]]:
    """With mounts whose sources are paths into the platform values."""
    draft = Draft(values)
    if name in _RULES:
        _RULES[name](draft, values)
    return package_spec(values.emitted[name], draft.components), draft.mounts


def stages_cni_plugins(values: Values) -> bool | None:
    """None for what spells no boolean."""
    value = values.get(*STAGE_CNI_PLUGINS)
    return True if value is None else _SPELLINGS.get(text(value).lower())


def whole_number(value: Any) -> int | None:
    try:
        return int(float(value))
    except (TypeError, ValueError, OverflowError):
        return None


def _networking(draft: Draft, values: Values) -> None:
    if values.system not in OWN_DATA_PLANE:
        return
    generic = values.system == GENERIC
    for key, name in _RANGES.items():
        source = ("networking", name)
        draft.set(f"kubeovn.kube-ovn.ipv4.{key}", values.get(*source), source)
    draft.copy("kubeovn.kube-ovn.MASTER_NODES", "networking", "kubeovn", "MASTER_NODES")
    if generic:
        draft.set("kubeovn.kube-ovn.MASTER_NODES_LABEL", f"{_CONTROL_PLANE}=true")
    if _switched_on(values, "networking", "encryption", "enabled"):
        draft.set("kubeovn.kube-ovn.func.ENABLE_OVN_IPSEC", True)
    host, port = _api_server(values) if generic else ("localhost", "7445")
    draft.set("cilium.cilium.k8sServiceHost", host)
    draft.set("cilium.cilium.k8sServicePort", port)
    draft.set("cilium.cilium.cgroup.autoMount.enabled", generic)
    if values.has(*(http2 := ("gateway", "http2"))):
        draft.set("cilium.cilium.gatewayAPI.enableAlpn", values.get(*http2), http2)


def _switched_on(values: Values, *path: str) -> bool:
    return values.has(*path) and bool(values.get(*path))


def _api_server(values: Values) -> tuple[str, str]:
    url = URL.match(text(values.get(*ENDPOINT)))
    return (url[1].strip("[]"), url[2] or "6443") if url else ("", "6443")


def _multus(draft: Draft, values: Values) -> None:
    if values.release.stages_cni_plugins:
        draft.set("multus.stageCniPlugins", stages_cni_plugins(values), STAGE_CNI_PLUGINS)


def _linstor(draft: Draft, values: Values) -> None:
    if values.system == GENERIC:
        draft.set("linstor.talos.enabled", False)


def _engine(draft: Draft, values: Values) -> None:
    if values.system == GENERIC:
        draft.set("cozystack-api.cozystackAPI.nodeSelector", {_CONTROL_PLANE: "true"})
    if _switched_on(values, "telemetry", "disabled"):
        draft.set("cozystack-controller.cozystackController.disableTelemetry", True)


def _tenant(draft: Draft, values: Values) -> None:
    draft.set("tenant._cluster.oidc-enabled", text(bool(values.get(*OIDC))))


def _monitoring_agents(draft: Draft, values: Values) -> None:
    draft.set("monitoring-agents.global.target", "tenant-root")


def _backup_strategy(draft: Draft, values: Values) -> None:
    draft.copy("backupstrategy-controller.backupStorage", "backupStorage")


def _ouroboros(draft: Draft, values: Values) -> None:
    namespace = text(values.get("publishing", "ingressName") or "tenant-root")
    service = f"{namespace.removeprefix('tenant-')}-ingress-controller"
    draft.set("ouroboros.ouroboros.proxy.target", {"namespace": namespace, "serviceName": service})


def _gpu_operator(draft: Draft, values: Values) -> None:
    draft.mounts.append(Mount(VARIANT, GPU_VARIANT))
    if values.gpu_variant != "vgpu":
        return
    manager = map_at(values.merged, "gpu", "vgpuManager")
    customized = manager.get("image", "vgpu-manager") != "vgpu-manager" or any(
        manager.get(key) for key in ("repository", "version", "imagePullSecrets")
    )
    target = "gpu-operator.gpu-operator"
    draft.set(f"{target}.vgpuManager", manager if customized else None, ("gpu", "vgpuManager"))
    switch = ("gpu", "vgpuDeviceManager", "enabled")
    draft.set(f"{target}.vgpuDeviceManager.enabled", bool(values.get(*switch)) or None, switch)


def _kubevirt(draft: Draft, values: Values) -> None:
    source = ("resources", "cpuAllocationRatio")
    ratio = values.get(*source)
    draft.set("kubevirt.cpuAllocationRatio", (whole_number(ratio) or 0) if ratio else None, source)
    variant = values.emitted.get(GPU_OPERATOR)
    if variant not in ("default", "vgpu"):
        return
    draft.set("kubevirt.extraFeatureGates", ["HostDevices"])
    stock = not values.get("gpu", "replaceDefaults")
    _host_devices(draft, "pciHostDevices", PCI_DEVICES if stock and variant == "default" else [])
    if variant == "vgpu":
        managed = values.get("gpu", "vgpuDeviceManager", "enabled")
        _host_devices(draft, "mediatedDevices", MEDIATED_DEVICES if stock and managed else [])
        draft.copy("kubevirt.mediatedDevicesConfiguration", "gpu", "mediatedDevicesConfiguration")


def _host_devices(draft: Draft, key: str, stock: list[Json]) -> None:
    source = ("gpu", "permittedHostDevices", key)
    own = list_at(draft.values.merged, *source)
    # The user's entries follow the stock ones, so with those the two lists are not the same.
    draft.set(f"kubevirt.permittedHostDevices.{key}", stock + own or None, () if stock else source)
    for index in range(len(own) if stock else 0):
        draft.link(("kubevirt", "permittedHostDevices", key, len(stock) + index), (*source, index))


_RULES: dict[str, Callable[[Draft, Values], None]] = {
    "cozystack.backupstrategy-controller": _backup_strategy,
    "cozystack.cozystack-engine": _engine,
    "cozystack.linstor": _linstor,
    "cozystack.monitoring-agents": _monitoring_agents,
    "cozystack.multus": _multus,
    "cozystack.networking": _networking,
    "cozystack.ouroboros": _ouroboros,
    "cozystack.tenant-application": _tenant,
    GPU_OPERATOR: _gpu_operator,
    KUBEVIRT: _kubevirt,
}
