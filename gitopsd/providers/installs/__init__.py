"""Definitions that install a chart: HelmChart, and an operator's with `install`."""

from typing import TYPE_CHECKING

from pydantic import BaseModel

from gitopsd.model.desired import Expansion
from gitopsd.model.documents import Document
from gitopsd.model.objects import HELM_CHART
from gitopsd.providers.base import Provider

if TYPE_CHECKING:
    from gitopsd.model.helm.spec import Declared


class HelmChartProvider(Provider):
    """A HelmChart has no objects but its chart's."""

    definitions = frozenset({HELM_CHART.kind})

    def definition_model(self, kind: str) -> type[BaseModel]:
        from gitopsd.model.helm.spec import HelmChartSpec

        return HelmChartSpec

    def expand(self, definition: Document) -> Expansion:
        from gitopsd.providers.installs.declaring import helm_chart

        return Expansion((), helm_chart(definition)[1])

    def declared_chart(self, definition: Document) -> "Declared | None":
        from gitopsd.providers.installs.declaring import helm_chart

        return helm_chart(definition)[0]
