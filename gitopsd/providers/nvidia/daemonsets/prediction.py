"""All that the operator makes of a ClusterPolicy and the NVIDIADrivers beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from gitopsd.model.fields.paths import dig
from gitopsd.model.fleet import Node
from gitopsd.model.record import Json
from gitopsd.providers.nvidia.daemonsets.components import (
    COMPONENTS,
    DRIVER,
    VGPU_MANAGER,
    Component,
)
from gitopsd.providers.nvidia.daemonsets.daemonset import Fault, Operand
from gitopsd.providers.nvidia.daemonsets.drivers import policy_drivers, pool_drivers
from gitopsd.providers.nvidia.daemonsets.services import service
from gitopsd.providers.nvidia.daemonsets.shaping import cdi_enabled, nri_enabled
from gitopsd.providers.nvidia.names import WORKLOAD_LABEL
from gitopsd.providers.nvidia.releases import NEWEST, Release
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import Site, selector_of

WORKLOADS = ("container", "vm-passthrough", "vm-vgpu")
DELEGATING_POLICY: Json = {
    "apiVersion": "nvidia.com/v1",
    "kind": "ClusterPolicy",
    "metadata": {"name": ""},
    "spec": {"driver": {"useNvidiaDriverCRD": True}},
}
"""Stands in for the policy of NVIDIADrivers where that is out of sight."""


@dataclass(frozen=True)
class Prediction:
    """Works out each part when it is first asked for: the health of a pool needs only its own."""

    spec: Section
    site: Site
    pools: Sequence[Json] = ()
    _by_pool: dict[str, list[Operand]] = field(default_factory=dict)

    @cached_property
    def own(self) -> Sequence[Operand]:
        """What the policy asks for, in the operator's order, whether or not it can be made."""
        return [
            operand
            for component in COMPONENTS
            if self.site.nodes and switched_on(component, self.spec, self.site.release)
            if component.name not in self.site.release.retired
            for operand in _operands(component, self.spec, self.site)
        ]

    @property
    def pooled(self) -> Sequence[Operand]:
        return [operand for pool in self.pools for operand in self.of(pool["metadata"]["name"])]

    @cached_property
    def _shares(self) -> dict[str, list[Node]]:
        return divide(self.site.nodes, self.pools)[0]

    @property
    def halted_at(self) -> Operand | None:
        return next((operand for operand in self.own if operand.halts), None)

    @property
    def made(self) -> list[Operand]:
        """NVIDIADrivers have a controller of their own, which a policy's fault does not stop."""
        own = takewhile(lambda operand: not operand.halts, self.own)
        return [*own, *(operand for operand in self.pooled if not operand.halts)]

    def reaches(self, component: Component) -> bool:
        halt = self.halted_at
        return halt is None or COMPONENTS.index(component) < COMPONENTS.index(halt.component)

    def of(self, pool: str) -> list[Operand]:
        """An NVIDIADriver's; with no name, the policy's."""
        if not pool:
            return list(self.own)
        if pool not in self._by_pool:
            self._by_pool[pool] = [
                operand
                for body in self.pools
                if body["metadata"]["name"] == pool
                for operand in pool_drivers(body, self._shares[pool], self.spec, self.site)
            ]
        return self._by_pool[pool]


def predict(policy: Json, pools: Sequence[Json], site: Site) -> Prediction:
    spec = Section.spec_of(policy)
    return Prediction(spec, site, pools if uses_pools(spec) else ())


def _operands(component: Component, spec: Section, site: Site) -> list[Operand]:
    if component in (DRIVER, VGPU_MANAGER):
        return [] if uses_pools(spec) else policy_drivers(component, spec, site)
    return [service(component, spec, site)]


def switched_on(component: Component, spec: Section, release: Release = NEWEST) -> bool:
    sandbox = spec["sandboxWorkloads"]
    if component.sandbox and not sandbox.enabled():
        return False
    if release.has_sandbox_modes and component.mode not in ("", sandbox["mode"].text("kubevirt")):
        return False
    return component.enabled is None or spec[component.section].enabled(component.enabled)


def uses_pools(spec: Section) -> bool:
    return spec["driver"]["useNvidiaDriverCRD"].flag()


def is_default_pool(pool: Json) -> bool:
    return Section.spec_of(pool)["default"].flag()


def divide(
    nodes: Sequence[Node], pools: Sequence[Json]
) -> tuple[dict[str, list[Node]], list[Node]]:
    """The nodes of each pool, and those of none.

    The default pool takes what no other selects. Of overlapping ones, the narrowest wins.
    """

    def rank(pool: Json) -> tuple[bool, int, str]:
        return is_default_pool(pool), -len(selector_of(pool)), pool["metadata"]["name"]

    shares, left = {}, list(nodes)
    for pool in sorted(pools, key=rank):
        selector, unclaimed, left = selector_of(pool), left, []
        share = shares[pool["metadata"]["name"]] = list[Node]()
        for node in unclaimed:
            (share if node.matches(selector) else left).append(node)
    return shares, left


def workload_of(node: Node, spec: Section) -> str:
    # Asked for every node, so it makes no Section on the usual path.
    if dig(spec.value, "sandboxWorkloads", "enabled") is not True:
        return "container"
    default = spec["sandboxWorkloads"]["defaultWorkload"].text("container")
    label = node.labels.get(WORKLOAD_LABEL, "")
    return label if label in WORKLOADS else default


def startup_faults(spec: Section, site: Site) -> Iterator[Fault]:
    """A running operator applies these; once restarted, it refuses the whole policy."""
    if not nri_enabled(spec):
        return
    needed = {"cdi": cdi_enabled(spec, site)}
    if site.release.nri_needs_toolkit:
        needed["toolkit"] = spec["toolkit"].enabled(True)
    for section in (name for name, enabled in needed.items() if not enabled):
        yield Fault(
            code="nvidia/nri",
            path=("cdi", "nriPluginEnabled"),
            message=f"the NRI plugin needs {'CDI' if section == 'cdi' else 'the toolkit'}, "
            f"but {section}.enabled is false: the operator refuses the whole policy "
            "when it next starts",
            hint=f"Set {section}.enabled to true, or cdi.nriPluginEnabled to false.",
        )
