"""Each NVIDIA node's driver as the operator's upgrade controller sees it, and how to steer that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gitopsd.model.fields.paths import dig
from gitopsd.model.fleet import Node
from gitopsd.model.live import Query
from gitopsd.model.objects import POD, Kind, ObjectId, labels_of
from gitopsd.model.record import Json
from gitopsd.model.rollout.drivers import Driver, Edit, Levers, OperatorStep
from gitopsd.model.rollout.state import HOLD_LABEL
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.changes.running import REVISION, DriverPod, list_driver_pods
from gitopsd.providers.nvidia.changes.upgrades import scope_of
from gitopsd.providers.nvidia.daemonsets.components import DRIVER
from gitopsd.providers.nvidia.names import DOMAIN, NVIDIA_DRIVER, SKIP_UPGRADE, UPGRADE_STATE
from gitopsd.providers.nvidia.queries import OPERANDS
from gitopsd.providers.nvidia.site import has_gpu
from gitopsd.providers.rollout import occupied

CONTROLLER_REVISION = Kind("apps", "ControllerRevision")
_WAS_CORDONED = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable"
_STEPS: Mapping[str, OperatorStep] = {
    "": "unknown",
    "upgrade-done": "settled",
    "upgrade-required": "asked",
    "upgrade-failed": "failed",
}
_LEVERS = Levers(
    start=Edit({SKIP_UPGRADE: None}),
    hold=Edit({SKIP_UPGRADE: "true"}),
    keep_cordon=Edit(annotations={_WAS_CORDONED: "true"}),
    forget=Edit({UPGRADE_STATE: None}, {_WAS_CORDONED: None}),
)


class _Revision(NamedTuple):
    number: int
    daemon_set: str
    hash: str


class _DaemonSet(NamedTuple):
    scope: str
    namespace: str
    selector: Mapping[str, str]
    revision: str


def drivers(context: Context) -> Iterator[Driver]:
    """The operator upgrades a pod whose revision is not its DaemonSet's newest."""
    nodes = [node for node in context.nodes if has_gpu(node) or HOLD_LABEL in node.labels]
    if not nodes:
        return
    daemon_sets, pods = dict(_daemon_sets(context)), list_driver_pods(context)
    for driver in occupied(nodes, DOMAIN, context):
        node, pod = driver.node, pods.get(driver.node.name)
        state = node.labels.get(UPGRADE_STATE, "")
        step = _STEPS.get(state, "working")
        source = daemon_sets.get(pod.daemon_set if pod else "")
        source = source or _awaited(node, pod, list(daemon_sets.values()))
        stuck = pod and source and step == "failed" and pod.revision != source.revision
        yield replace(
            driver,
            scope=source.scope if source else "",
            goal=source.revision if source else "",
            running=pod.revision if pod else "",
            ready=bool(pod and pod.ready),
            step=step,
            held=node.labels.get(SKIP_UPGRADE) == "true",
            detail=_detail(state, pod),
            stuck_pod=ObjectId(*POD, pod.namespace, pod.name) if pod and stuck else None,
            namespace=source.namespace if source else "",
            levers=_LEVERS,
        )


def _awaited(node: Node, pod: DriverPod | None, known: Sequence[_DaemonSet]) -> _DaemonSet | None:
    """For a node between two driver pods. One that never had any has nothing to upgrade."""
    had_one = pod or UPGRADE_STATE in node.labels or HOLD_LABEL in node.labels
    return next((each for each in known if had_one and node.matches(each.selector)), None)


def _detail(state: str, pod: DriverPod | None) -> str:
    if pod is None:
        return "it has no driver pod"
    return pod.fault or state or "the operator does not manage its upgrades; is autoUpgrade on?"


def _daemon_sets(context: Context) -> Iterator[tuple[str, _DaemonSet]]:
    for each in context.select(OPERANDS):
        metadata, spec = each.body["metadata"], dig(each.body, "spec", "template", "spec")
        if not any(container["name"] == DRIVER.main.name for container in spec["containers"]):
            continue
        name, namespace = metadata["name"], metadata["namespace"]
        revisions = context.select(Query(CONTROLLER_REVISION, _revision, namespace))
        newest = max((one for one in revisions if one.daemon_set == name), default=None)
        pool = each.owner[1] if each.owner and each.owner[0] == NVIDIA_DRIVER.kind else ""
        selector = spec.get("nodeSelector", {})
        yield name, _DaemonSet(scope_of(pool), namespace, selector, newest.hash if newest else "")


def _revision(body: Json) -> _Revision:
    owner = dig(body, "metadata", "ownerReferences", 0, "name", default="")
    return _Revision(body["revision"], owner, labels_of(body).get(REVISION, ""))
