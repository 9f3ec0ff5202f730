"""What a vendor says of its operator's Helm chart, and what rendering a release gives."""

from collections.abc import Sequence
from dataclasses import dataclass

from gitopsd.model.charts import ChartRelease
from gitopsd.model.desired import Desired, Expansion
from gitopsd.model.findings import Finding
from gitopsd.model.impact import Impact
from gitopsd.providers.context import Context
from gitopsd.providers.versions import Releases, Versioned

WRITER = "helm"


@dataclass(frozen=True)
class Rendered:
    release: ChartRelease
    version: str | None = None
    """The operator's release, such as `v26.3.3`. None for any other chart, and where no table
    fits: then there are no objects."""
    objects: Sequence[Desired] = ()
    """Those that steer the operator, and their ConfigMaps. Each has a `writer`."""
    findings: Sequence[Finding] = ()


class Chart:
    """The mapping from an operator chart's values to what it renders."""

    title: str
    releases: Releases[Versioned]

    def running_version(self, context: Context) -> str | None:
        raise NotImplementedError

    def render(self, release: ChartRelease, version: str, installed: Rendered | None) -> Expansion:
        """`version` is one that `releases` finds. `installed` is what an upgrade starts from."""
        raise NotImplementedError

    def compare(self, before: Rendered, after: Rendered) -> list[Impact]:
        """What a change of the release does, apart from the change of its objects."""
        raise NotImplementedError
