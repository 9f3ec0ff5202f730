"""A release of NVIDIA's chart as a ClusterPolicy, an NVIDIADriver and ConfigMaps."""

from collections.abc import Iterator
from functools import cache
from typing import ClassVar

from gitopsd.model.charts import VALUES, ChartRelease
from gitopsd.model.desired import Desired, Expansion, Mount
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.findings import Finding
from gitopsd.model.impact import Impact, not_assessed
from gitopsd.model.objects import VERSION_LABEL
from gitopsd.model.record import Json
from gitopsd.providers.charts import WRITER, Chart, Rendered, differences
from gitopsd.providers.charts.ignored import Vocabulary
from gitopsd.providers.charts.template import holds, mounts, path_of
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.chart import mapping
from gitopsd.providers.nvidia.chart.defaults import default_values
from gitopsd.providers.nvidia.chart.mapping import V24_9, V26_7, table_of
from gitopsd.providers.nvidia.names import CLUSTER_POLICY, USUAL_NAMESPACE
from gitopsd.providers.nvidia.releases import RELEASES
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import running_version
from gitopsd.providers.versions import Numbers, numbers

POLICY_NAME = "cluster-policy"
_POOL = "driver.nvidiaDriverCRD.enabled driver.nvidiaDriverCRD.deployDefaultCR"
_CONFIG = "devicePlugin.config"
_REFUSALS = (
    (V26_7, "gpuCluster.deployCR clusterPolicy.deployCR"),
    (V26_7, "gpuCluster.deployCR driver.enabled !driver.nvidiaDriverCRD.enabled"),
    (V26_7, f"{_CONFIG}.create !{_CONFIG}.data"),
    *(
        ((), f"{section}.config.create {section}.config.data !{section}.config.name")
        for section in ("devicePlugin", "migManager", "dcgmExporter")
    ),
)
"""From which release on the chart fails, and on which values."""


class NvidiaChart(Chart):
    title = "NVIDIA's GPU operator"
    releases = RELEASES
    optional = frozenset({"gdrcopy", "nfd"})
    unassessed: ClassVar = {
        "nfd node-feature-discovery": "how the GPU nodes get their labels",
        "operator.repository operator.image operator.version": "the operator's own image",
        "operator.env platform": "how the operator runs",
        "extraObjects": "objects that are templates themselves",
        "gpuCluster draDriver": "the GPUCluster and its DRA driver",
    }

    def running_version(self, context: Context) -> str | None:
        return running_version(context)

    def defaults(self, version: str) -> Json:
        return default_values(RELEASES.closest(version))

    def vocabulary(self, version: str) -> Vocabulary:
        return vocabulary(table_of(version))

    def objects(self, release: ChartRelease, version: str, installed: Rendered | None) -> Expansion:
        values, table = self.values(release, version), table_of(version)
        made = list(_config_maps(release, values, version))
        if table < V26_7 or holds("clusterPolicy.deployCR", values):
            body = policy(values, version, release.name)
            made.append(Desired(body, release.as_document, mounts(mapping.POLICY, table), WRITER))
        if holds(_POOL, values) and (table < (25, 10, 1) or holds("driver.enabled", values)):
            body = {
                "apiVersion": "nvidia.com/v1alpha1",
                "kind": "NVIDIADriver",
                "metadata": {"name": "default"},
                "spec": mapping.pool_spec(values, version),
            }
            made.append(Desired(body, release.as_document, mounts(mapping.POOL, table), WRITER))
        return Expansion(made, list(_refusals(release, values, table)))

    def explain(self, before: Rendered, after: Rendered) -> Iterator[Impact]:
        was, becomes = before.version or "", after.version or ""
        old, new = self.values(before.release, was), self.values(after.release, becomes)
        changed = differences(old, new)
        if holds("gpuCluster.deployCR", new) and (changed or was != becomes):
            reason = "the release has a GPUCluster, whose pods gitopsd does not predict"
            hint = "Compare the output of helm template before and after the change."
            yield not_assessed(reason, hint, after.release.locate(next(iter(changed), ())))
        if was != becomes and not any(each.id.type == CLUSTER_POLICY for each in after.objects):
            reason = (
                f"the operator moves from {was} to {becomes} under resources that the chart "
                "does not write, which can restart their drivers"
            )
            hint = "Plan for a restart of every driver that the operator manages."
            yield not_assessed(reason, hint, after.release.locate())
        elif was != becomes:
            yield Impact(notes=tuple(_bump_notes(old, new, before, after)))


@cache
def vocabulary(release: Numbers) -> Vocabulary:
    return Vocabulary([*mapping.POLICY, *mapping.POOL, *mapping.OTHER_VALUES], release)


def policy(values: Json, version: str, instance: str) -> Json:
    """`values` include the chart's defaults."""
    labels = {**_labels(values, version, instance), "app.kubernetes.io/component": mapping.NAME}
    metadata: Json = {"name": POLICY_NAME, "labels": labels}
    if holds("operator.cleanupCRD", values):
        metadata["annotations"] = {"helm.sh/resource-policy": "keep"}
    spec = mapping.policy_spec(values, version)
    return {
        "apiVersion": "nvidia.com/v1",
        "kind": "ClusterPolicy",
        "metadata": metadata,
        "spec": spec,
    }


def _labels(values: Json, version: str, instance: str) -> dict[str, str]:
    return {
        **mapping.chart_labels(values, version),
        "app.kubernetes.io/name": Section(values)["nameOverride"].text(mapping.NAME),
        "app.kubernetes.io/instance": instance or mapping.NAME,
        "app.kubernetes.io/managed-by": "Helm",
        VERSION_LABEL: version,
        **Section(values)["operator"]["labels"].text_map(),
    }


def _config_maps(release: ChartRelease, values: Json, version: str) -> Iterator[Desired]:
    for section in ("dcgmExporter", "migManager", "devicePlugin"):
        config = Section(values)[section]["config"]
        data = config["data"].value
        if not (config["create"].value and data and config["name"].text()):
            continue
        if section == "dcgmExporter":
            if table_of(version) < V24_9:
                continue
            data = {"dcgm-metrics.csv": config["data"].text().rstrip("\n") + "\n"}
        metadata = {
            "name": config["name"].text(),
            "namespace": release.namespace or USUAL_NAMESPACE,
            "labels": _labels(values, version, release.name),
        }
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
        source: FieldPath = (VALUES, *config.path)
        routes = [Mount(("data",), (*source, "data")), Mount((), source)]
        yield Desired(body, release.as_document, routes, WRITER)


def _refusals(release: ChartRelease, values: Json, table: Numbers) -> Iterator[Finding]:
    for since, needs in _REFUSALS:
        if table >= since and holds(needs, values):
            first, *others = needs.split()
            rest = [f"{o.lstrip('!')} is {'not ' * o.startswith('!')}set" for o in others]
            yield release.as_document.finding(
                "chart/refused",
                (VALUES, *path_of(first)),
                f"the chart fails where {first} is set and {' and '.join(rest)}",
                "Change one of these values.",
            )


def _bump_notes(old: Json, new: Json, before: Rendered, after: Rendered) -> Iterator[str]:
    was, becomes = before.version or "", after.version or ""
    move = f"the chart moves from {was} to {becomes}"
    if numbers(becomes) < numbers(was) or numbers(becomes)[0] - numbers(was)[0] > 1:
        yield f"{move}: NVIDIA supports upgrades only, within a major release or to the next"
    drivers = [Section(values)["driver"] for values in (old, new)]
    if not all(str(driver["enabled"].value).lower() == "true" for driver in drivers):
        yield f"{move}, which restarts the operator and its DaemonSets"
        return
    first, second = (driver["version"].text() for driver in drivers)
    pinned = dig(after.release.values, "driver", "version") is not None
    if not pinned and not (RELEASES.exact(was) and RELEASES.exact(becomes)):
        yield f"{move}, and its default driver may move too: pin driver.version to keep it"
    elif first != second:
        whose = "driver.version" if pinned else "its default driver"
        advice = "" if pinned else ": pin driver.version to keep it"
        yield f"{move}, and {whose} from {first} to {second}{advice}"
    elif not holds("driver.nvidiaDriverCRD.enabled", new):
        yield (
            f"{move}: the driver stays {'pinned ' * pinned}at {second}, but its pods change all "
            "the same, as the chart's version is one of their labels"
        )
    else:
        yield f"{move}; the default driver pool stays at {second}"
