"""The HelmChart of k3s and RKE2."""

import re

from gitopsd.deployers.assignments import typed
from gitopsd.deployers.reading import Gathered, Surroundings, items_at
from gitopsd.model.charts import ChartRelease
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import dig
from gitopsd.model.objects import Kind

HELM_CHART = Kind("helm.cattle.io", "HelmChart")
HELM_CHART_CONFIG = Kind("helm.cattle.io", "HelmChartConfig")
_ARCHIVE = re.compile(r"(.+?)-(v?\d+\.\d+\.\d+)\.tgz")


def releases(document: Document, around: Surroundings) -> list[ChartRelease]:
    found, id = Gathered(document, around), document.id
    _add_values(found)
    if config := found.find(HELM_CHART_CONFIG, id.namespace, id.name):
        _add_values(Gathered(config, around, found.sources, found.unread, found.inputs))
    given = dig(document.body, "spec", "set")
    for key, value in given.items() if isinstance(given, dict) else ():
        path = ("spec", "set", key)
        found.add_assignment(key, typed(value) if isinstance(value, str) else value, path)
    if content := dig(document.body, "spec", "chartContent"):
        reason = "the chart is an archive inside the object"
        found.miss(reason, "Name a published chart.", ("spec", "chartContent"), content)
    chart, version = found.text("spec", "chart") or id.name, found.text("spec", "version")
    if archive := _ARCHIVE.fullmatch(chart):
        chart, version = archive.groups()
    release = ChartRelease(
        document,
        chart,
        found.text("spec", "repo"),
        version,
        found.at("spec", "version"),
        name=id.name,
        namespace=found.text("spec", "targetNamespace") or id.namespace,
        sources=found.sources,
        unread=found.unread,
        inputs=found.inputs,
    )
    return [release]


def _add_values(found: Gathered) -> None:
    found.add_block("spec", "valuesContent")
    found.add_map("spec", "values")
    for path in items_at(found.document, "spec", "valuesSecrets"):
        found.entry(path, "Secret", found.text(*path, "name"), "")
