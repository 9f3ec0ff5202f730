"""What a change does to the GPU resources that container nodes offer."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gitopsd.model.fleet import Node
from gitopsd.model.impact import Effect, Impact, combined, not_assessed
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.configs import ADD_CONFIG, Absent
from gitopsd.providers.forecast.nodes import LIST_NODES, on_nodes
from gitopsd.providers.forecast.offers import count_notes, where, withdrawal, withdrawal_notes
from gitopsd.providers.nvidia.changes.eviction import gpu_pods
from gitopsd.providers.nvidia.daemonsets.components import MIG, MPS, PLUGIN, TOOLKIT
from gitopsd.providers.nvidia.names import MIG_CONFIG, MIG_PREFIX, PLUGIN_CONFIG
from gitopsd.providers.nvidia.offers import layouts
from gitopsd.providers.nvidia.offers.layouts import Layout
from gitopsd.providers.nvidia.offers.offer import (
    MIG_STATE,
    Broken,
    Offer,
    Stack,
    Unseen,
    offered_now,
)
from gitopsd.providers.wording import listed

_FINDS_GPUS = ("CONFIG_FILE", "NVIDIA_VISIBLE_DEVICES", "DEVICE_DISCOVERY_STRATEGY")
_ANY_MIG = MIG_PREFIX + layouts.ANY_PROFILE


class Side(NamedTuple):
    stack: Stack
    node: Node

    def outcome(self) -> Hashable:
        """Differs between two sides if a node's pods can tell them apart."""
        stack, node = self
        mps, plugin = stack.operands.get(MPS.name), stack.plugin_config(node)
        return (
            stack.layout(node),
            repr(stack.offer(node, _hardware(self))),
            stack.runs(TOOLKIT, node),
            _discovery(stack),
            repr(mps.template()) if mps and getattr(plugin, "mps", False) else None,
        )


@dataclass(frozen=True)
class OfferChange:
    """For nodes that are alike before, and alike after."""

    old: Side
    new: Side
    nodes: Sequence[Node]
    context: Context

    def impact(self) -> Impact | None:
        if self.old.outcome() == self.new.outcome():
            return None
        was = _hardware(self.old)
        wanted = self.new.stack.layout(self.new.node)
        stays = wanted == self.old.stack.layout(self.old.node)
        becomes = was if stays or not (layout := _known(wanted)) else layout
        before, after = (
            self.old.stack.offer(self.old.node, was),
            self.new.stack.offer(self.new.node, becomes),
        )
        parts = [
            *(() if stays else self._layout(was, wanted)),
            *self._resources(before, after, repartitions=not layouts.alike(was, becomes)),
            *self._software(before, after),
        ]
        return combined(parts) if parts else None

    def _layout(self, was: Layout, wanted: Layout | Unseen | Broken | None) -> Iterator[Impact]:
        earlier = self.old.stack.layout(self.old.node)
        old, new = (side.stack.layout_name(side.node) for side in (self.old, self.new))
        unseen = next((each for each in (wanted, earlier) if isinstance(each, Unseen)), None)
        if unseen and old == new and not isinstance(wanted, Broken):
            yield _unseen(unseen, "MIG layout")
        elif wanted is None or isinstance(wanted, Broken):
            problem = wanted.problem if wanted else "the MIG manager no longer looks after them"
            if isinstance(earlier, Unseen) or not layouts.is_whole(was):
                reason = f"nodes lose their MIG devices at their next reboot: {problem}"
                yield Impact(
                    disruptive=True,
                    reasons=(reason,),
                    nodes=on_nodes(self.nodes, ["withdraw-gpus"]),
                )
            elif wanted:
                yield Impact(notes=(f"the GPUs of {where(self.nodes)} stay whole: {problem}",))
        elif unseen or not layouts.alike(was, _known(wanted) or was):
            yield self._repartition(old, new)

    def _repartition(self, old: str, new: str) -> Impact:
        manager = self.new.stack.operands[MIG.name]
        reboots = manager.main.env.get("WITH_REBOOT") == "true"
        return repartition(old, new, self.nodes, self.context, reboots=reboots)

    def _resources(self, before: Offer, after: Offer, *, repartitions: bool) -> Iterator[Impact]:
        if before == after:
            return
        now = offered_now(self.old.node)
        unseen = after.unseen or (None if now else before.unseen)
        if unseen and before.unseen != after.unseen and before.resources and after.resources:
            yield _unseen(unseen, "device plugin configuration")
            return
        # With its sharing out of sight, a live node's names cannot be compared with ours.
        had = now if before.unseen and now else [*before.resources, *now]
        had = [*before.resources] if after.unseen else had
        lost = sorted({name for name in had if not _is_among(name, after)})
        if lost and repartitions:
            yield Impact(
                notes=tuple(withdrawal_notes(lost, after.resources, self.nodes, self.context))
            )
        elif lost:
            why = after.obstacle or f"they offer {listed(sorted(after.resources))} instead"
            reason = f"nodes stop offering {listed(lost)}, so new pods stay Pending: {why}"
            yield withdrawal(reason, lost, after.resources, self.nodes, self.context)
        if not before.unseen and (
            notes := count_notes(before.resources, after.resources, self.nodes)
        ):
            yield Impact(notes=notes)

    def _software(self, before: Offer, after: Offer) -> Iterator[Impact]:
        old, new = self.old.stack, self.new.stack
        if old.runs(TOOLKIT, self.old.node) and not new.runs(TOOLKIT, self.new.node):
            reason = (
                "the container toolkit is removed, so no new GPU pod starts on a node "
                "whose host has no toolkit of its own"
            )
            yield withdrawal(reason, sorted(before.resources), {}, self.nodes, self.context)
        if before.resources and (reason := self._mps(before, after)):
            yield _stops_pods(reason, self.nodes, ["withdraw-gpus"], self.context)
        if after.config.one_only and not before.config.one_only:
            yield Impact(
                notes=(
                    f"on {where(self.nodes)}, a container can no longer ask for two shared GPUs",
                )
            )
        if before.resources and after.resources and _discovery(old) != _discovery(new):
            yield not_assessed(
                "the device plugin's arguments or variables change which GPUs it finds",
                "Set these through mig.strategy and devicePlugin.config, which are assessed.",
            )

    def _mps(self, before: Offer, after: Offer) -> str:
        old, new = (side.stack.operands.get(MPS.name) for side in (self.old, self.new))
        if not before.config.mps:
            return (
                "MPS takes the GPUs for itself, and fails where pods use them"
                if after.config.mps and after.resources
                else ""
            )
        rolls = not (old and new) or (
            old.template() != new.template() and new.strategy["type"] != "OnDelete"
        )
        if rolls or before.config != after.config:
            return "the MPS control daemon stops or restarts, which ends the pods that use it"
        return ""


def repartition(
    old: str, new: str, nodes: Sequence[Node], context: Context, *, reboots: bool = False
) -> Impact:
    what = f"goes from {old or 'none'} to {new}" if old != new else f'"{new}" changes'
    reason = f"the MIG layout {what}: GPUs are repartitioned, which no GPU pod survives"
    effects: list[Effect] = ["withdraw-gpus", "reboot"] if reboots else ["withdraw-gpus"]
    impact = _stops_pods(reason, nodes, effects, context)
    note = "the MIG manager evicts no pod, and fails on a GPU in use: empty those nodes first"
    return impact.model_copy(update={"notes": (note,)}) if impact.pods else impact


def on_unknown_nodes(old: Stack, new: Stack, context: Context) -> Impact | None:
    """Where no node is known, any layout or plugin configuration may be in use."""
    if context.live:  # It has none, so none is harmed.
        return None
    known, name = old.layouts(), old.config_name(PLUGIN)
    data = old.configs.data(name, old.namespace) if name else Absent.MISSING
    selections = [
        *({MIG_CONFIG: key} for key in (known if isinstance(known, dict) else ["all-1g.10gb"])),
        *({PLUGIN_CONFIG: key} for key in (() if isinstance(data, Absent) else data)),
    ]
    notes: list[str] = []
    for node in (Node("", labels) for labels in selections):
        impact = OfferChange(Side(old, node), Side(new, node), [node], context).impact()
        if impact and impact.disruptive:
            return not_assessed(
                "it changes what nodes with a MIG layout or a device plugin configuration offer, "
                "and no node is known",
                LIST_NODES,
            )
        notes += impact.notes if impact else ()
    return Impact(notes=tuple(dict.fromkeys(notes))) if notes else None


def _stops_pods(
    reason: str, nodes: Sequence[Node], effects: list[Effect], context: Context
) -> Impact:
    hit = on_nodes(nodes, effects)
    return Impact(
        disruptive=True,
        reasons=(reason,),
        nodes=hit,
        pods=gpu_pods(nodes, context),
        at_once=len(hit) or None,
    )


def _known(layout: Layout | Unseen | Broken | None) -> Layout | None:
    return None if isinstance(layout, Unseen | Broken) else layout


def _hardware(side: Side) -> Layout:
    """How the node's GPUs are partitioned now."""
    stack, node = side
    wanted = stack.layout(node)
    applied = MIG_CONFIG in node.labels and node.labels.get(MIG_STATE) != "failed"
    if applied and (layout := _known(wanted)):
        return layout
    if isinstance(wanted, Unseen) and not offered_now(node):
        return layouts.built_in(wanted.entry) or layouts.SOME_PROFILE
    return layouts.observed(node)


def _is_among(name: str, offer: Offer) -> bool:
    return name in offer.resources or (name.startswith(MIG_PREFIX) and _ANY_MIG in offer.resources)


def _discovery(stack: Stack) -> Hashable:
    plugin = stack.operands.get(PLUGIN.name)
    if plugin is None:
        return None
    env = plugin.section["env"].items()
    own = sorted(
        (e["name"].text(), e["value"].text()) for e in env if e["name"].text() in _FINDS_GPUS
    )
    return tuple(plugin.main.args), tuple(own)


def _unseen(entry: Unseen, what: str) -> Impact:
    reason = f'the {what} "{entry.entry}" is in ConfigMap {entry.config_map}, which is out of sight'
    return not_assessed(reason, ADD_CONFIG)
