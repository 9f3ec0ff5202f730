"""From the gpu-operator Package to the ClusterPolicy that its chart makes."""

from collections.abc import Iterator
from functools import reduce

from gitopsd.model.desired import Desired, Mount
from gitopsd.model.fields.paths import FieldPath, merge_patch, starts_with
from gitopsd.model.record import Json
from gitopsd.providers.charts import template
from gitopsd.providers.cozystack import chart
from gitopsd.providers.cozystack.packages import is_switched_off, map_at, values_path, variant_of
from gitopsd.providers.nvidia.chart.defaults import default_values
from gitopsd.providers.nvidia.chart.mapping import POLICY, table_of
from gitopsd.providers.nvidia.chart.rendering import policy
from gitopsd.providers.nvidia.releases import RELEASES

COMPONENT = "gpu-operator"
CHART_VALUES: FieldPath = (*values_path(COMPONENT), "gpu-operator")


def cluster_policy(package: Json | None) -> Json | None:
    """None where the Package installs nothing."""
    if package is None or is_switched_off(package, COMPONENT):
        return None
    variant = chart.VARIANTS.get(variant_of(package))
    if variant is None:
        return None
    defaults = default_values(RELEASES.closest(chart.OPERATOR_VERSION))
    values = reduce(merge_patch, (chart.COMMON, variant, map_at(package, *CHART_VALUES)), defaults)
    return policy(values, chart.OPERATOR_VERSION, chart.RELEASE_NAME)


def desired_policy(package: Desired) -> Desired | None:
    """With mounts that lead through the Package to the lines that set its values."""
    body = cluster_policy(package.body)
    if body is None:
        return None
    mounts = [
        mount
        for route in template.mounts(POLICY, table_of(chart.OPERATOR_VERSION), CHART_VALUES)
        for mount in _through(package, route.source, route.target)
    ]
    return Desired(body, package.document, mounts, writer="helm-controller")


def _through(package: Desired, path: FieldPath, target: FieldPath) -> Iterator[Mount]:
    for mount in package.mounts:
        if starts_with(path, mount.target):
            yield Mount(target, (*mount.source, *path[len(mount.target) :]))
        elif starts_with(mount.target, path):
            yield Mount((*target, *mount.target[len(path) :]), mount.source)
