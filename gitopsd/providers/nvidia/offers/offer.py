"""What one node offers, under one policy and its ConfigMaps."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from gitopsd.model.fleet import Node
from gitopsd.providers.forecast.configs import Absent, Configs
from gitopsd.providers.forecast.nodes import tolerates
from gitopsd.providers.forecast.offers import Resources
from gitopsd.providers.nvidia.daemonsets.components import MIG, PLUGIN, TOOLKIT, Component
from gitopsd.providers.nvidia.daemonsets.daemonset import Operand
from gitopsd.providers.nvidia.names import (
    DEPLOY,
    MIG_CONFIG,
    PLUGIN_CONFIG,
    WORKLOAD_LABEL,
    is_container_gpu,
)
from gitopsd.providers.nvidia.offers import layouts
from gitopsd.providers.nvidia.offers.layouts import Layout
from gitopsd.providers.nvidia.offers.sharing import PluginConfig, plugin_config
from gitopsd.providers.nvidia.site import has_operands

MIG_CAPABLE = "nvidia.com/mig.capable"
MIG_STATE = "nvidia.com/mig.config.state"
_SWITCHES = {
    PLUGIN.name: f"{DEPLOY}device-plugin",
    TOOLKIT.name: f"{DEPLOY}container-toolkit",
    MIG.name: f"{DEPLOY}mig-manager",
}
_LABELS = (
    *(MIG_CONFIG, MIG_CAPABLE, MIG_STATE, PLUGIN_CONFIG, WORKLOAD_LABEL),
    *(f"{DEPLOY}operands", "nvidia.com/gpu.product", *_SWITCHES.values()),
)


class Unseen(NamedTuple):
    """An entry of a ConfigMap that is out of sight."""

    config_map: str
    entry: str


class Broken(NamedTuple):
    problem: str


class Offer(NamedTuple):
    resources: Resources
    config: PluginConfig = PluginConfig()
    strategy: str = ""
    obstacle: str = ""
    """Why the plugin offers nothing."""
    unseen: Unseen | None = None
    """`resources` leaves out whatever sharing this sets."""


def traits(node: Node) -> Hashable:
    """Equal for nodes that offer the same under any policy."""
    return tuple(map(node.labels.get, _LABELS)), node.taints, tuple(offered_now(node))


def offered_now(node: Node) -> list[str]:
    return [name for name, count in node.devices.items() if count and is_container_gpu(name)]


@dataclass(frozen=True)
class Stack:
    """The DaemonSets of a policy, by name, with the ConfigMaps that they read."""

    operands: Mapping[str, Operand]
    configs: Configs
    namespace: str
    rolled: frozenset[str] = frozenset()

    def runs(self, component: Component, node: Node) -> bool:
        operand = self.operands.get(component.name)
        switch = node.labels.get(_SWITCHES[component.name]) or "true"
        return (
            operand is not None
            # The driver and MIG managers pause an operand through its label, for a moment.
            and (switch == "true" or switch.startswith("paused-"))
            and has_operands(node)
            and (tolerates(operand.pod.get("tolerations", ()), node) or self._stays(operand, node))
        )

    def _stays(self, operand: Operand, node: Node) -> bool:
        """A taint that came after a pod leaves it there, until its DaemonSet replaces it."""
        evicting = replace(node, taints=tuple(t for t in node.taints if t.effect == "NoExecute"))
        undisturbed = operand.name not in self.rolled and bool(offered_now(node))
        return undisturbed and tolerates(operand.pod.get("tolerations", ()), evicting)

    def config_name(self, component: Component) -> str:
        operand = self.operands.get(component.name)
        return operand.section["config"]["name"].text() if operand else ""

    def layouts(self) -> Mapping[str, Layout] | Absent | Broken | None:
        """None for the built-in ones."""
        name = self.config_name(MIG)
        if not name or (name == layouts.BUILT_IN and not self.configs.id_of(name, self.namespace)):
            return None
        data = self.configs.data(name, self.namespace)
        if isinstance(data, Absent):
            return data
        found = layouts.layouts_in(data[layouts.FILE]) if layouts.FILE in data else "it is missing"
        if isinstance(found, str):
            return Broken(f"the MIG manager refuses {layouts.FILE} of ConfigMap {name}: {found}")
        return found

    def layout_name(self, node: Node) -> str:
        """Empty where the MIG manager leaves the node as it is."""
        if not self.runs(MIG, node) or node.labels.get(MIG_CAPABLE) == "false":
            return ""
        default = self.operands[MIG.name].section["config"]["default"].text()
        return node.labels.get(MIG_CONFIG) or (default if default == layouts.DISABLED else "")

    def layout(self, node: Node) -> Layout | Unseen | Broken | None:
        """What the MIG manager applies; None where it applies nothing."""
        name, config = self.layout_name(node), self.config_name(MIG)
        known = self.layouts() if name else None
        if not name or isinstance(known, Broken):
            return known if isinstance(known, Broken) else None
        if known is Absent.UNSEEN:
            return layouts.WHOLE if name == layouts.DISABLED else Unseen(config, name)
        if isinstance(known, Absent):
            return Broken(f"ConfigMap {config} does not exist")
        found = layouts.built_in(name) if known is None else known.get(name)
        source = "the built-in layouts" if known is None else f"ConfigMap {config}"
        return found or Broken(f'there is no MIG layout "{name}" in {source}')

    def plugin_key(self, node: Node) -> str:
        if not self.config_name(PLUGIN):
            return ""
        default = self.operands[PLUGIN.name].section["config"]["default"].text()
        return node.labels.get(PLUGIN_CONFIG) or default

    def plugin_config(self, node: Node) -> PluginConfig | Unseen | Broken:
        name, key = self.config_name(PLUGIN), self.plugin_key(node)
        data = self.configs.data(name, self.namespace) if name else None
        if data is Absent.UNSEEN and key:
            return Unseen(name, key)
        if data is Absent.MISSING or data == {}:
            return Broken(f"ConfigMap {name} {'is empty' if data == {} else 'does not exist'}")
        if not key or data is None or isinstance(data, Absent):
            return PluginConfig()
        if key not in data:
            return Broken(f'ConfigMap {name} has no key "{key}"')
        found = plugin_config(data[key])
        return (
            Broken(f'it refuses "{key}" of ConfigMap {name}') if isinstance(found, str) else found
        )

    def offer(self, node: Node, layout: Layout) -> Offer:
        if not self.runs(PLUGIN, node):
            return Offer({}, obstacle="the device plugin does not run")
        config = self.plugin_config(node)
        unseen = config if isinstance(config, Unseen) else None
        if isinstance(config, Broken):
            return Offer({}, obstacle=f"the device plugin cannot start, as {config.problem}")
        if isinstance(config, Unseen):
            config = PluginConfig()
        env = self.operands[PLUGIN.name].main.env
        strategy = env.get("MIG_STRATEGY") or config.mig_strategy or "none"
        if config.mps and strategy == "mixed":
            obstacle = "the device plugin refuses MPS under the MIG strategy mixed"
            return Offer({}, config, strategy, obstacle)
        resources = config.shared(layouts.resources(layout, strategy))
        misfit = f"the MIG strategy {strategy} makes no usable device of their layout"
        return Offer(resources, config, strategy, "" if resources else misfit, unseen)
