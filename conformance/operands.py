"""What NVIDIA's operands do on a node, modelled on their sources. None of them runs."""

from collections import Counter
from collections.abc import Mapping, Sequence

import yaml

from conformance.pods import (
    DRIVER,
    LAYOUT,
    SHARING,
    container,
    gpus,
    label,
    name_of,
    runs,
    variables,
)
from gitopsd.model.fields.paths import dig
from gitopsd.model.record import Json
from gitopsd.sandbox.kube import Kube
from gitopsd.sandbox.kubelet import Programs
from gitopsd.sandbox.pod_status import State, state_of
from gitopsd.sandbox.watcher import Watcher

GPUS_PER_NODE = 8
MIG_CONFIG = "nvidia.com/mig.config"
PLUGIN_CONFIG = "nvidia.com/device-plugin.config"
_PLUGIN = "nvidia-device-plugin"
_MPS = "mps-control-daemon-ctr"
_MPS_CAPABLE = "nvidia.com/mps.capable"
_VM_PLUGINS = ("nvidia-sandbox-device-plugin-ctr", "nvidia-kata-sandbox-device-plugin-ctr")
_WHOLE = "nvidia.com/gpu"
_FOR_VMS = "nvidia.com/GA100"

Layout = tuple[Mapping[str, int] | None, ...]
"""For each GPU its MIG devices by profile, or None while MIG is off."""
_NO_MIG: Layout = (None,) * GPUS_PER_NODE


class Operands(Programs):
    """A node with no driver pod is taken to have a driver of its own."""

    def __init__(self, kube: Kube, watcher: Watcher) -> None:
        self._kube, self._watcher = kube, watcher
        self._layouts: dict[str, Layout] = {}
        self._layout_asked: dict[str, tuple[str, str]] = {}
        self._cut_off: set[str] = set()
        self._configs: dict[str, Json | None] = {}
        self._mps: dict[str, tuple[Json | None, list[str]]] = {}
        self._plugins: dict[str, tuple[object, dict[str, int] | None]] = {}

    def state(self, pod: Json, node: Json, pods: Sequence[Json]) -> State | None:
        if pod["metadata"]["uid"] in self._cut_off:
            return "Error"
        if _waits_for_driver(pod, pods):
            return "PodInitializing"
        if container(pod, "nvidia-mig-manager"):
            self._partition(pod, node, pods)
        if container(pod, _PLUGIN) and self._advertised(pod, node) is None:
            return "CrashLoopBackOff"
        return None

    def devices(self, node: Json, pods: Sequence[Json]) -> Mapping[str, int]:
        if any(container(pod, name) and runs(pod) for pod in pods for name in _VM_PLUGINS):
            return {_FOR_VMS: GPUS_PER_NODE}
        plugins = [pod for pod in pods if container(pod, _PLUGIN) and runs(pod)]
        if plugins:
            self._share(plugins[0], node, pods)
        return (self._advertised(plugins[0], node) if plugins else None) or {}

    def _share(self, plugin: Json, node: Json, pods: Sequence[Json]) -> None:
        """The MPS daemon takes the GPUs for itself, and its clients end with it."""
        name, uid = name_of(node), plugin["metadata"]["uid"]
        if uid not in self._configs:
            return
        mps = dig(self._configs[uid], "sharing", "mps")
        if bool(mps) != (label(node, _MPS_CAPABLE) == "true"):
            labels = {_MPS_CAPABLE: str(bool(mps)).lower()}
            self._kube.patch("Node", name, {"metadata": {"labels": labels}})
        daemons = [pod["metadata"]["uid"] for pod in pods if container(pod, _MPS) and runs(pod)]
        was, daemon = self._mps.get(name, (None, []))
        if mps != was or (mps and daemon and daemons != daemon):
            self._cut_off |= {pod["metadata"]["uid"] for pod in pods if gpus(pod) and runs(pod)}
            self._kube.patch(
                "Node", name, {"metadata": {"annotations": {SHARING: f"{mps} {daemons}"}}}
            )
        self._mps[name] = mps, daemons

    def _partition(self, manager: Json, node: Json, pods: Sequence[Json]) -> None:
        """The MIG manager reads its file when it starts, and when the node's label changes."""
        name, wanted = name_of(node), label(node, MIG_CONFIG)
        asked = manager["metadata"]["uid"], wanted
        if not wanted or self._layout_asked.get(name) == asked:
            return
        self._layout_asked[name] = asked
        file = self._mounted(manager, "mig-parted-config").get("config.yaml", "")
        entries = dig(yaml.load(file, yaml.CSafeLoader), "mig-configs", wanted)
        current = self._layouts.get(name, _NO_MIG)
        if entries and (layout := _layout(entries, current)) != current:
            self._layouts[name] = layout
            self._cut_off |= {pod["metadata"]["uid"] for pod in pods if gpus(pod) and runs(pod)}
        labels = {f"{MIG_CONFIG}.state": "success" if entries else "failed"}
        annotations = {LAYOUT: str(self._layouts[name])} if name in self._layouts else {}
        self._kube.patch("Node", name, {"metadata": {"labels": labels, "annotations": annotations}})

    def _advertised(self, plugin: Json, node: Json) -> dict[str, int] | None:
        """The plugin reads its file when it starts, and when the label or the layout changes."""
        layout = self._layouts.get(name_of(node), _NO_MIG)
        uid, cause = plugin["metadata"]["uid"], (label(node, PLUGIN_CONFIG), layout)
        known = self._plugins.get(uid)
        if not known or known[0] != cause or known[1] is None:
            config = self._configs[uid] = self._plugin_config(plugin, node)
            own = variables(container(plugin, _PLUGIN) or {})
            self._plugins[uid] = cause, None if config is None else _devices(layout, config, own)
        return self._plugins[uid][1]

    def _plugin_config(self, plugin: Json, node: Json) -> Json | None:
        if not (manager := container(plugin, "config-manager")):
            return {}
        [mount] = (m for m in manager["volumeMounts"] if m["mountPath"] == "/available-configs")
        files = self._mounted(plugin, mount["name"])
        key = label(node, PLUGIN_CONFIG) or variables(manager).get("DEFAULT_CONFIG")
        if not files or (key and key not in files):
            return None
        return dict(yaml.safe_load(files[key])) if key else {}

    def _mounted(self, pod: Json, volume: str) -> dict[str, str]:
        [source] = (each["configMap"] for each in pod["spec"]["volumes"] if each["name"] == volume)
        name = f"{pod['metadata']['namespace']}/{source['name']}"
        found = (each for each in self._watcher.all("ConfigMap") if name_of(each) == name)
        return dict(next(found, {}).get("data", {}))


def _waits_for_driver(pod: Json, pods: Sequence[Json]) -> bool:
    """Running operands sit out a sound driver's restart, which spares the machine their own."""
    if not any("validation" in each["name"] for each in pod["spec"].get("initContainers", ())):
        return False
    patient = ("Running", None) if state_of(pod) == "Running" else ("Running",)
    return any(container(each, DRIVER) and state_of(each) not in patient for each in pods)


def _layout(entries: list[Json], current: Layout) -> Layout:
    layout = list(current)
    for entry in entries:
        for index in range(GPUS_PER_NODE) if entry["devices"] == "all" else entry["devices"]:
            layout[index] = entry.get("mig-devices", {}) if entry["mig-enabled"] else None
    return tuple(layout)


def _devices(layout: Layout, config: Json, env: Mapping[str, str]) -> dict[str, int] | None:
    """None where the plugin refuses to start."""
    strategy = env.get("MIG_STRATEGY") or dig(config, "flags", "migStrategy", default="none")
    split = [] if strategy == "none" else [gpu for gpu in layout if gpu is not None]
    uniform = len(split) == len(layout) and all(split) and len(set().union(*split)) == 1
    mps = dig(config, "sharing", "mps")
    if (strategy == "single" and split and not uniform) or (strategy == "mixed" and mps):
        return None
    devices = Counter({_WHOLE: len(layout) - len(split)})
    for gpu in split:
        for profile, count in gpu.items():
            own_name = f"nvidia.com/mig-{profile.replace('+', '.')}"
            devices[_WHOLE if strategy == "single" else own_name] += count
    sharing = mps or dig(config, "sharing", "timeSlicing", default={})
    suffix = ".shared" if sharing.get("renameByDefault") else ""
    for shared in sharing.get("resources", ()):
        devices[shared["name"] + suffix] = devices.pop(shared["name"], 0) * shared["replicas"]
    return dict(+devices)
