"""From the gpu-operator Package to the ClusterPolicy that its chart makes."""

from collections.abc import Iterator

from gitopsd.model.desired import Desired, Mount
from gitopsd.model.paths import FieldPath, dig, merge_patch, starts_with, with_value
from gitopsd.model.record import Json
from gitopsd.providers.cozystack import chart
from gitopsd.providers.cozystack.packages import is_switched_off, map_at, values_path, variant_of
from gitopsd.providers.nvidia.releases import default_spec

COMPONENT = "gpu-operator"
CHART_VALUES: FieldPath = (*values_path(COMPONENT), "gpu-operator")
_QUOTED_NUMBER = ("daemonsets", "rollingUpdate", "maxUnavailable")


def cluster_policy(package: Json | None) -> Json | None:
    """None where the Package installs nothing."""
    if package is None or is_switched_off(package, COMPONENT):
        return None
    variant = chart.VARIANTS.get(variant_of(package))
    if variant is None:
        return None
    stock = merge_patch(merge_patch(default_spec(chart.OPERATOR_VERSION), chart.COMMON), variant)
    return {
        "apiVersion": "nvidia.com/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": chart.POLICY_NAME, "labels": chart.POLICY_LABELS},
        "spec": _with_values(stock, map_at(package, *CHART_VALUES)),
    }


def _with_values(stock: Json, values: Json) -> Json:
    spec = stock
    for source, target in chart.LANDS_AT.items():
        parent = map_at(values, *source[:-1])
        if source[-1] not in parent:
            continue
        value = merge_patch(dig(stock, *target), parent[str(source[-1])])
        if target == _QUOTED_NUMBER and type(value) is int:
            value = str(value)
        kept = value or target in chart.WRITTEN_WHEN_EMPTY
        spec = with_value(spec, target, value if kept else None)
    for section in chart.ONLY_WITH_A_NAME:
        if not dig(spec, section, "config", "name"):
            spec = with_value(spec, (section, "config"), None)
    labels = ("daemonsets", "labels")
    labelled: Json = with_value(spec, labels, map_at(spec, *labels) | map_at(stock, *labels))
    return labelled


def desired_policy(package: Desired) -> Desired | None:
    """With mounts that lead through the Package to the lines that set its values."""
    body = cluster_policy(package.body)
    if body is None:
        return None
    routes = [*chart.RENAMED.items(), ((), ())]
    mounts = [
        mount
        for source, target in routes
        for mount in _through(package, (*CHART_VALUES, *source), ("spec", *target))
    ]
    return Desired(body, package.document, mounts, writer="helm-controller")


def _through(package: Desired, path: FieldPath, target: FieldPath) -> Iterator[Mount]:
    for mount in package.mounts:
        if starts_with(path, mount.target):
            yield Mount(target, (*mount.source, *path[len(mount.target) :]))
        elif starts_with(mount.target, path):
            yield Mount((*target, *mount.target[len(path) :]), mount.source)
