"""The NVIDIA resources of an intent, with what the operator will make of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.fields.paths import format_path
from gitopsd.model.findings import Finding, Severity
from gitopsd.model.objects import SYNC_LABEL, labels_of
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.daemonsets.daemonset import Fault, Operand
from gitopsd.providers.nvidia.daemonsets.prediction import DELEGATING_POLICY, Prediction, predict
from gitopsd.providers.nvidia.inheritance import driver_path
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, NVIDIA_DRIVER
from gitopsd.providers.nvidia.queries import POOLS
from gitopsd.providers.nvidia.site import (
    Site,
    labelled_version,
    live_policies,
    running_version,
    site_of,
)


@dataclass(frozen=True)
class Survey:
    policies: Sequence[Desired]
    pools: Sequence[Desired]
    policy: Json
    """The intent's first, else the cluster's."""
    all_pools: Sequence[Json]
    """With those that only the cluster has."""
    site: Site
    """As known, with no node assumed."""
    prediction: Prediction


def survey(objects: DesiredSet, context: Context) -> Survey | None:
    policies, pools = objects.of_kind(CLUSTER_POLICY), objects.of_kind(NVIDIA_DRIVER)
    if not policies and not pools:
        return None
    live = () if policies else live_policies(context)
    policy = next((each.body for each in (*policies, *live)), DELEGATING_POLICY)
    all_pools = [*(pool.body for pool in pools), *_foreign_pools(pools, context)]
    labelled = (labelled_version(each.body) for each in (*policies, *pools))
    site = site_of(next(filter(None, labelled), None) or running_version(context), context)
    prediction = predict(policy, all_pools, site.assuming_nodes(all_pools))
    return Survey(policies, pools, policy, all_pools, site, prediction)


def _foreign_pools(wanted: Sequence[Desired], context: Context) -> Iterator[Json]:
    """One that a Sync made and this intent lacks is on its way out, as after a rename."""
    names = {pool.id.name for pool in wanted}
    for pool in context.select(POOLS):
        if pool.name not in names and SYNC_LABEL not in labels_of(pool.body):
            yield pool.body


def faults_of(operands: Iterable[Operand]) -> list[Fault]:
    """Once each, though many DaemonSets share the validator's image."""
    return list(dict.fromkeys(fault for operand in operands for fault in operand.faults))


def finding(desired: Desired, fault: Fault, severity: Severity = "error") -> Finding:
    path, message = fault.path, fault.message
    if desired.id.type == NVIDIA_DRIVER:
        path = driver_path(path)
        own = format_path(path) or "spec"
        message = (
            f"driver pool {desired.id.name}: {message.replace(format_path(fault.path), own, 1)}"
        )
    severity = severity if fault.certain else "warning"
    return desired.finding(fault.code, ("spec", *path), message, fault.hint, severity)
