"""Chart releases and what their changes do, in few words."""

from gitopsd.model.charts import ChartRelease, OneLine, Values
from gitopsd.model.documents import Document
from gitopsd.model.findings import Location
from gitopsd.model.impact import combined
from gitopsd.providers import helm, pipeline
from tests.providers.nvidia.support import node, offline
from tests.support import manifest

NVIDIA, AMD = "gpu-operator", "gpu-operator-charts"
VERSION_LINE = Location("release.yaml", 7)


def source(body, file="values.yaml", line=1):
    return Values(body, OneLine(Location(file, line)))


def release(version, values=None, chart=NVIDIA, **more):
    body = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "gpu", "flux")
    document = Document(body, OneLine(Location("release.yaml", 1)))
    given = {"name": NVIDIA, "namespace": NVIDIA, "sources": [source(values or {})], **more}
    return ChartRelease(document, chart, version=version, version_at=VERSION_LINE, **given)


def render(*args, **kwargs):
    return helm.render(release(*args, **kwargs), offline())


def change(before, after, context=None):
    context = context or offline(node())
    old = helm.render(before, context)
    new = helm.render(after, context, old)
    states = ({each.id: each.body for each in side.objects} for side in (old, new))
    return combined([helm.compare(old, new), *pipeline.impacts(*states, context).values()])
