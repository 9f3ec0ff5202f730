"""The operator and the nodes that a policy meets: live, else as the facts declare them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gitopsd.model.fields.paths import dig
from gitopsd.model.fleet import Node
from gitopsd.model.objects import VERSION_LABEL
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.names import DEPLOY, GPU_PRESENT, is_container_gpu
from gitopsd.providers.nvidia.queries import (
    DRIVER_TOOLKIT,
    OPENSHIFT,
    OPERATORS,
    POLICIES,
    POOLS,
    Operator,
    Resource,
)
from gitopsd.providers.nvidia.releases import NEWEST, Release, find_release, spelled
from gitopsd.providers.nvidia.section import Section

UNKNOWN = "unknown"
_AMD_GPU = "feature.node.kubernetes.io/amd-gpu"
_NVIDIA_LABELS = (
    GPU_PRESENT,
    *(f"feature.node.kubernetes.io/pci-{bus}10de.present" for bus in ("", "0300_", "0302_")),
)


@dataclass(frozen=True)
class Site:
    version: str = NEWEST.version
    release: Release = NEWEST
    nodes: Sequence[Node] = ()
    """The GPU nodes. An assumed one has no name."""
    runtime: str = "containerd"
    openshift: str = ""
    toolkit_images: Mapping[str, str] = field(default_factory=dict)
    """OpenShift's Driver Toolkit, by OSTree version."""
    operator_env: Mapping[str, str] = field(default_factory=dict)
    awaits_operator: bool = False
    """The cluster runs none, and the facts do not say which images it will bring."""
    has_every_image: bool = False
    """OLM installs it, whose bundle names an image for each component."""
    pool_uids: Mapping[str, str] = field(default_factory=dict)

    @property
    def known_release(self) -> bool:
        return find_release(self.version) is not None

    def os_tag(self, node: Node) -> str:
        return self.release.os_tag(node.os, node.os_version) if node.os else UNKNOWN

    def nodes_by_tag(self, nodes: Iterable[Node]) -> dict[str, list[Node]]:
        """Sorted, and without nodes whose system is unknown."""
        tags: dict[str, list[Node]] = {}
        for node in nodes:
            if node.os:
                tags.setdefault(self.os_tag(node), []).append(node)
        return dict(sorted(tags.items()))

    def assuming_nodes(self, pools: Iterable[Json] = ()) -> "Site":
        """Where no node is known, one for each pool's selector, so that none goes unexamined."""
        if self.nodes:
            return self
        selectors = dict.fromkeys(tuple(sorted(selector_of(pool).items())) for pool in pools)
        return replace(self, nodes=[Node("", dict(labels)) for labels in selectors or [()]])


def selector_of(pool: Json) -> dict[str, str]:
    return Section.spec_of(pool)["nodeSelector"].text_map()


def running_operator(context: Context) -> Operator | None:
    return min(context.select(OPERATORS), key=lambda found: found.namespace, default=None)


def live_policies(context: Context) -> list[Resource]:
    """The one that the operator obeys comes first."""
    return sorted(
        context.select(POLICIES),
        key=lambda policy: (policy.body["metadata"].get("creationTimestamp", ""), policy.name),
    )


def operator_namespace(context: Context) -> str:
    """Empty where the cluster does not tell."""
    operator = running_operator(context)
    if operator:
        return operator.namespace
    reported = (policy.body["status"]["namespace"] for policy in live_policies(context))
    return next(filter(None, reported), "")


def labelled_version(body: Json) -> str | None:
    return spelled(Section(dig(body, "metadata", "labels", VERSION_LABEL)).text()) or None


def running_version(context: Context) -> str | None:
    operator = running_operator(context)
    return operator.version if operator else None


def operator_version(body: Json, context: Context) -> str | None:
    return labelled_version(body) or running_version(context)


def mismatch(body: Json, context: Context) -> str:
    """Says so where another operator runs than the one that a resource is written for."""
    wanted, running = labelled_version(body), running_version(context)
    if not (wanted and running) or wanted == running:
        return ""
    return f"the {body['kind']} is written for NVIDIA GPU operator {wanted}, but {running} runs"


def site_of(version: str | None, context: Context) -> Site:
    version = version or NEWEST.version
    release = find_release(version) or NEWEST
    nodes = [node for node in context.nodes if has_gpu(node)]
    openshift = next(iter(context.select(OPENSHIFT)), context.facts.openshift or "")
    streams = context.select(DRIVER_TOOLKIT) if openshift else ()
    operator = running_operator(context)
    assumed_env = {**_chart_env(version, release), **context.facts.nvidia_operator_env}
    declares_env = "nvidia_operator_env" in context.facts.model_fields_set
    return Site(
        version=version,
        release=release,
        nodes=nodes,
        runtime="cri-o" if openshift else _runtime(nodes, context),
        openshift=openshift,
        toolkit_images=next(iter(streams), context.facts.driver_toolkit),
        operator_env=operator.images if operator else assumed_env,
        awaits_operator=bool(context.live and not operator and not declares_env),
        has_every_image=bool(openshift and not operator and not declares_env),
        pool_uids={pool.name: pool.body["metadata"]["uid"] for pool in context.select(POOLS)},
    )


def has_operands(node: Node) -> bool:
    return node.labels.get(f"{DEPLOY}operands") != "false"


def has_gpu(node: Node) -> bool:
    if any(node.labels.get(label) == "true" for label in _NVIDIA_LABELS):
        return True
    if node.declared:
        return _AMD_GPU not in node.labels and GPU_PRESENT not in node.labels
    return any(is_container_gpu(name) and count for name, count in node.devices.items())


def _runtime(nodes: Sequence[Node], context: Context) -> str:
    """The operator prefers containerd where nodes differ."""
    found = {node.runtime for node in nodes}
    known = (runtime for runtime in ("containerd", "cri-o", "docker") if runtime in found)
    return next(known, context.facts.runtime or "containerd")


def _chart_env(version: str, release: Release) -> dict[str, str]:
    manager = f"nvcr.io/nvidia/cloud-native/k8s-driver-manager:{release.tags['k8s-driver-manager']}"
    images = {
        "DRIVER_MANAGER_IMAGE": manager,
        "VALIDATOR_IMAGE": f"nvcr.io/nvidia/gpu-operator:{version}",
    }
    return {name: images[name] for name in release.chart_env}
