"""Labels on Git's Nodes that the operator will not leave in place."""

from collections.abc import Iterator

from gitopsd.model.desired import DesiredSet
from gitopsd.model.findings import Finding
from gitopsd.model.objects import NODE, labels_of
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.checks.survey import Survey
from gitopsd.providers.nvidia.daemonsets.prediction import DELEGATING_POLICY, workload_of
from gitopsd.providers.nvidia.names import DEPLOY, WORKLOAD_LABEL
from gitopsd.providers.nvidia.site import has_operands

_FOR_VMS = "sandbox-device-plugin kata-sandbox-device-plugin sandbox-validator cc-manager"
_SWITCHES = {
    "container": """driver gpu-feature-discovery container-toolkit device-plugin dcgm dcgm-exporter
        node-status-exporter operator-validator""".split(),  # noqa: SIM905
    "vm-passthrough": f"{_FOR_VMS} vfio-manager kata-manager".split(),
    "vm-vgpu": f"{_FOR_VMS} vgpu-manager vgpu-device-manager".split(),
}
"""The operands of each workload. The operator takes the others' labels off a node."""
_ALL = sorted({name for names in _SWITCHES.values() for name in names})


def check_node_labels(found: Survey, objects: DesiredSet, context: Context) -> Iterator[Finding]:
    """Each healing would start the operand's pod, and the operator would stop it again."""
    declared = objects.of_kind(NODE) if found.policy is not DELEGATING_POLICY else ()
    nodes = {node.name: node for node in context.nodes} if declared else {}
    for desired in (desired for desired in declared if desired.id.name in nodes):
        node = nodes[desired.id.name]
        workload = workload_of(node, found.prediction.spec)
        own, cause, by = _SWITCHES.get(workload, _ALL), f"{workload} workloads", WORKLOAD_LABEL
        if not has_operands(node):
            own, cause, by = [], "no operands", f"{DEPLOY}operands"
        for key in (DEPLOY + name for name in _ALL if name not in own):
            if labels_of(desired.body).get(key) == "true":
                yield desired.finding(
                    "nvidia/deploy-label",
                    ("metadata", "labels", key),
                    f"{desired.id.name} runs {cause}, so the operator removes {key}: "
                    "that operand would start and stop on its GPUs again and again",
                    f"Remove the label, or change {by}.",
                )
