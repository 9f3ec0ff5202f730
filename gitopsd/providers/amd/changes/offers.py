"""What a change does to how nodes are partitioned, and to the GPU resources that they offer."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Impact, not_assessed
from gitopsd.providers.amd.changes.eviction import gpu_pods, is_gpu
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.partitions import Profile, profile_name, profiles_id, profiles_of
from gitopsd.providers.amd.releases import PLUGIN, RESOURCE_DOMAIN
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.configs import ADD_CONFIG, Absent, Configs
from gitopsd.providers.forecast.nodes import LIST_NODES, on_nodes, tolerates
from gitopsd.providers.forecast.offers import withdrawal, withdrawal_notes
from gitopsd.providers.wording import listed

WHOLE_GPU = f"{RESOURCE_DOMAIN}/gpu"
_SOME_PARTITION = "<partition>"
_PARTITION_LABEL = "amd.com/compute-memory-partition"
_CAN_PARTITION = "amd.com/compute-partitioning-supported"
_PASSING_TAINTS = ("amd-gpu-driver-upgrade", "amd-gpu-unhealthy", "amd-dcm")


class Side(NamedTuple):
    config: DeviceConfig
    configs: Configs
    node: Node

    @property
    def selected(self) -> str:
        return profile_name(self.config, self.node)

    @property
    def profile(self) -> Profile | Absent | None:
        """What the config manager applies; None where it applies nothing."""
        id = profiles_id(self.config)
        known = profiles_of(id, self.configs) if id and self.selected else {}
        if known is Absent.UNSEEN:
            return known
        return None if isinstance(known, Absent | str) else known.get(self.selected)

    def resources(self, kinds: Sequence[str]) -> list[str]:
        """What the device plugin offers of these kinds of partition."""
        tolerations = self.config.items(PLUGIN.section, PLUGIN.tolerations_field)
        if not (self.config.runs(PLUGIN) and tolerates(tolerations, self.node, _PASSING_TAINTS)):
            return []
        path = (PLUGIN.section, "devicePluginArguments", "resource_naming_strategy")
        if self.config.text(*path) == "mixed" and kinds:
            return [f"{RESOURCE_DOMAIN}/{kind}" for kind in kinds]
        return [WHOLE_GPU] if len(kinds) < 2 else []

    def partitions(self) -> list[str]:
        """The kinds that the node has now; none where its GPUs cannot be partitioned."""
        labels, profile = self.node.labels, self.profile
        offered = [name for name, count in self.node.devices.items() if count and is_gpu(name)]
        if named := sorted(name.partition("/")[2] for name in offered if "_nps" in name):
            return named
        if labels.get(_CAN_PARTITION) == "false":
            return []
        if isinstance(profile, Profile):
            return _kinds(profile)
        return [labels.get(_PARTITION_LABEL) or _SOME_PARTITION]


def traits(node: Node, config: DeviceConfig) -> Hashable:
    """Equal for nodes that fare alike under it."""
    labels = (node.labels.get(key) for key in (_PARTITION_LABEL, _CAN_PARTITION))
    offered = (name for name, count in node.devices.items() if count)
    return profile_name(config, node), node.taints, *labels, *offered


def offer_impacts(
    old: Side, new: Side, nodes: Sequence[Node], context: Context
) -> Iterator[Impact]:
    """For nodes that are alike before, and alike after."""
    was = old.partitions()
    earlier, wanted = old.profile, new.profile
    moved = (profiles_id(old.config), earlier) != (profiles_id(new.config), wanted)
    repartitions = False
    if wanted is not None and old.selected != new.selected:
        repartitions = wanted is Absent.UNSEEN or wanted != earlier
    elif wanted is not None and moved and Absent.UNSEEN in (earlier, wanted):
        reason = (
            f'{new.config}: the partition profile "{new.selected}" is in a ConfigMap out of sight'
        )
        yield not_assessed(reason, ADD_CONFIG)
    elif wanted is not None:
        repartitions = wanted != earlier
    becomes = was
    if repartitions:
        becomes = _kinds(wanted) if isinstance(wanted, Profile) else [_SOME_PARTITION]
        yield repartition(old.selected, new.selected, nodes, context)
    left = dict.fromkeys(new.resources(becomes), 0)
    lost = [name for name in old.resources(was) if name not in left]
    if lost and (repartitions or not new.config.runs(PLUGIN)):
        yield Impact(notes=tuple(withdrawal_notes(lost, left, nodes, context)))
    elif lost:
        why = f"they offer {listed(list(left))} instead" if left else "the device plugin cannot run"
        reason = (
            f"{new.config}: nodes stop offering {listed(lost)}, so new pods stay Pending: {why}"
        )
        yield withdrawal(reason, lost, left, nodes, context)


def on_unknown_nodes(old: Side, new: Side) -> Iterator[Impact]:
    """Where no node is known, any profile may be in use."""
    ids = [profiles_id(side.config) for side in (old, new)]
    if ids[0] and ids[1]:
        was, now = profiles_of(ids[0], old.configs), profiles_of(ids[1], new.configs)
        only_added = isinstance(was, dict) and isinstance(now, dict) and was.items() <= now.items()
        if not only_added and (ids[0], was) != (ids[1], now):
            reason = f"{new.config}: its partition profiles change, and no node is known"
            yield not_assessed(reason, LIST_NODES)


def repartition(old: str, new: str, nodes: Sequence[Node], context: Context) -> Impact:
    what = f"goes from {old or 'none'} to {new}" if old != new else f'"{new}" changes'
    hit, pods = on_nodes(nodes, ["withdraw-gpus"]), gpu_pods(nodes, context)
    note = "the config manager evicts no pod, and fails on a GPU in use: empty those nodes first"
    return Impact(
        disruptive=True,
        reasons=(
            f"the partition profile {what}: GPUs are repartitioned, which no GPU pod survives",
        ),
        notes=(note,) if pods else (),
        nodes=hit,
        pods=pods,
        at_once=len(hit) or None,
    )


def _kinds(profile: Profile) -> list[str]:
    return sorted({kind for kind, _ in profile.shares})
