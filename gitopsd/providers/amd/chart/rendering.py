"""A release of AMD's chart as its default DeviceConfig."""

from collections.abc import Iterator
from functools import cache
from typing import ClassVar

from gitopsd.model.charts import VALUES, ChartRelease
from gitopsd.model.desired import Desired, Expansion, Mount
from gitopsd.model.fields.paths import dig, starts_with
from gitopsd.model.impact import Impact, not_assessed
from gitopsd.model.objects import VERSION_LABEL
from gitopsd.model.record import Json
from gitopsd.model.schema.mismatches import named
from gitopsd.providers.amd.chart import mapping
from gitopsd.providers.amd.chart.defaults import default_values
from gitopsd.providers.amd.chart.mapping import ROOT, V1_3, table_of
from gitopsd.providers.amd.releases import RELEASES
from gitopsd.providers.amd.running import running_version
from gitopsd.providers.charts import WRITER, Chart, Rendered, differences
from gitopsd.providers.charts.ignored import Vocabulary
from gitopsd.providers.charts.template import holds, path_of
from gitopsd.providers.context import Context
from gitopsd.providers.versions import Numbers

_ON_INSTALL, _ON_UPGRADE = "crds.defaultCR.install", "crds.defaultCR.upgrade"
_USUAL_NAMESPACE = "kube-amd-gpu"


class AmdChart(Chart):
    title = "AMD's GPU operator"
    releases = RELEASES
    optional = frozenset({"deviceConfig"})
    unassessed: ClassVar = {
        "node-feature-discovery installdefaultNFDRule": "how the GPU nodes get their labels",
        "kmm": "what loads the kernel module",
        "controllerManager.manager.image": "the operator's own image",
        "defaultDCMConfigMap": "how GPUs are partitioned",
        "draDriver.deviceClass": "the DeviceClass of the GPUs",
    }

    def running_version(self, context: Context) -> str | None:
        return running_version(context)

    def defaults(self, version: str) -> Json:
        return default_values(version)

    def vocabulary(self, version: str) -> Vocabulary:
        return _vocabulary(table_of(version))

    def objects(self, release: ChartRelease, version: str, installed: Rendered | None) -> Expansion:
        values = self.values(release, version)
        if _is_rewritten(release, values, upgrade=installed is not None):
            wanted = table_of(version) >= V1_3 and dig(values, *ROOT) is not None
            specs = [mapping.config_spec(values, version)] if wanted else []
        else:
            # Its annotation keeps Helm from deleting what the install made.
            specs = [kept.body["spec"] for kept in installed.objects] if installed else []
        metadata = {
            "name": "default",
            "namespace": release.namespace or _USUAL_NAMESPACE,
            # The chart sets no label. This one tells the rules which operator reads the object.
            "labels": {VERSION_LABEL: version},
            "annotations": {"helm.sh/resource-policy": "keep"},
        }
        head = {"apiVersion": "amd.com/v1alpha1", "kind": "DeviceConfig", "metadata": metadata}
        mounts = [Mount(("spec",), (VALUES, *ROOT))]
        document = release.as_document
        return Expansion([Desired({**head, "spec": s}, document, mounts, WRITER) for s in specs])

    def explain(self, before: Rendered, after: Rendered) -> Iterator[Impact]:
        was, becomes, release = before.version or "", after.version or "", after.release
        old, new = self.values(before.release, was), self.values(release, becomes)
        if was != becomes:
            note = f"the chart moves from {was} to {becomes}, which restarts the operator and KMM"
            yield Impact(notes=(note,))
        if RELEASES.closest(was).driver_defaults != RELEASES.closest(becomes).driver_defaults:
            reason = (
                f"between {was} and {becomes} the default driver and the default of "
                "rebootRequired change, for every DeviceConfig that leaves them out"
            )
            hint = "Set driver.version and rebootRequired in each DeviceConfig first."
            yield not_assessed(reason, hint, release.locate())
        if release.always_installs or not before.objects:
            return
        changed = [path for path in differences(old, new) if starts_with(path, ROOT)]
        if changed and not holds(_ON_UPGRADE, new):
            note = (
                f"the change of {named(changed[0])} does not reach the cluster: the chart writes "
                f"its DeviceConfig on install alone, unless {_ON_UPGRADE} is true"
            )
            yield Impact(notes=(note,))
        elif holds(_ON_UPGRADE, new) and not holds(_ON_UPGRADE, old):
            reason = (
                f"{_ON_UPGRADE} makes the chart rewrite its DeviceConfig, with every value "
                "that has changed since the install"
            )
            hint = "Compare the live DeviceConfig with the values."
            yield not_assessed(reason, hint, release.locate(path_of(_ON_UPGRADE)))


@cache
def _vocabulary(release: Numbers) -> Vocabulary:
    return Vocabulary([*mapping.DEVICE_CONFIG, *mapping.OTHER_VALUES], release)


def _is_rewritten(release: ChartRelease, values: Json, *, upgrade: bool) -> bool:
    """A release seen by itself may have been upgraded since its install."""
    if release.always_installs:
        return holds(_ON_INSTALL, values)
    return holds(_ON_UPGRADE, values) or (holds(_ON_INSTALL, values) and not upgrade)
