"""`install` in an NvidiaGPU: NVIDIA's chart, less the resources that the definition makes."""

from collections.abc import Iterator
from dataclasses import replace

from gitopsd.model.desired import Expansion
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig, format_path, leaves, merge_patch, with_value
from gitopsd.model.findings import Finding
from gitopsd.model.helm.rendered import RenderedChart
from gitopsd.model.helm.spec import ChartRef
from gitopsd.model.objects import ObjectId
from gitopsd.model.record import Json
from gitopsd.model.schema.validation import validate
from gitopsd.providers.charts import differences
from gitopsd.providers.installs.declaring import Read, operator_chart
from gitopsd.providers.nvidia import expansion
from gitopsd.providers.nvidia.chart import mapping
from gitopsd.providers.nvidia.chart.defaults import default_values
from gitopsd.providers.nvidia.definition import NvidiaGPUSpec
from gitopsd.providers.nvidia.names import CHART_LABEL, CLUSTER_POLICY, USUAL_NAMESPACE
from gitopsd.providers.nvidia.releases import RELEASES, spelled

REPOSITORY = "https://helm.ngc.nvidia.com/nvidia"
_VALUES = ("spec", "install", "values")


def declared(definition: Document) -> Read:
    spec, _ = validate(NvidiaGPUSpec, definition)
    if spec is None or spec.install is None:
        return None, []
    chart = ChartRef(REPOSITORY, mapping.NAME, spelled(spec.operator_version or ""))
    namespace = definition.id.namespace or USUAL_NAMESPACE
    return operator_chart(definition, spec.install, chart, mapping.NAME, namespace)


def expand(definition: Document, chart: RenderedChart | None) -> Expansion:
    version = spelled(str(dig(definition.body, "spec", "operatorVersion", default="")))
    # For a release that the tables lack, the chart itself says what its defaults are.
    own = _policy_of(chart) if chart and not RELEASES.exact(version) else None
    made, (release, findings) = expansion.expand(definition, own), declared(definition)
    if release is None or not made.objects:
        return Expansion(made.objects, [*made.findings, *findings])
    policy, *others = made.objects
    # With this label, the forecast knows that operator and policy change together.
    label = ("metadata", "labels", CHART_LABEL), f"{mapping.NAME}-{version}"
    policy = replace(policy, body=with_value(policy.body, *label))
    lost = _without_effect(definition, policy.body["spec"], version)
    return Expansion([policy, *others], [*made.findings, *lost])


def _policy_of(chart: RenderedChart) -> Json | None:
    specs = (b.get("spec") for b, _ in chart.objects if ObjectId.of(b).type == CLUSTER_POLICY)
    return next(specs, None)


def _without_effect(definition: Document, spec: Json, version: str) -> Iterator[Finding]:
    """Values that are meant for the chart's own ClusterPolicy, and that ours does not follow."""
    defaults = default_values(RELEASES.closest(version))
    plain = mapping.policy_spec(defaults, version)
    for path, value in leaves(dig(definition.body, *_VALUES, default={})):
        one = with_value({}, path, value) if path and value is not None else {}
        meant = mapping.policy_spec(merge_patch(defaults, one), version)
        lost = (p for p in differences(plain, meant) if dig(meant, *p) != dig(spec, *p))
        if field := next(lost, None):
            yield definition.finding(
                "nvidia/install-values",
                (*_VALUES, *path),
                f"{format_path(path)} is a value for the chart's ClusterPolicy, which is left out",
                f"Set spec.policy.{format_path(field)} to the same.",
            )
