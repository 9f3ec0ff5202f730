"""The objects by which other tools install a chart, read as chart releases."""

from collections.abc import Callable, Mapping

from gitopsd.deployers import argo, flux, k3s
from gitopsd.deployers.reading import Surroundings
from gitopsd.model.charts import ChartRelease
from gitopsd.model.documents import Document
from gitopsd.model.objects import Kind

READERS: Mapping[Kind, Callable[[Document, Surroundings], list[ChartRelease]]] = {
    flux.HELM_RELEASE: flux.releases,
    argo.APPLICATION: argo.releases,
    k3s.HELM_CHART: k3s.releases,
}


def releases_of(document: Document, around: Surroundings) -> list[ChartRelease]:
    """Empty for an object of any other kind."""
    read = READERS.get(document.id.type)
    return read(document, around) if read else []
