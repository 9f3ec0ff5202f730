"""What a vendor says of its operator's Helm chart, and what rendering a release gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from gitopsd.model.charts import VALUES, ChartRelease
from gitopsd.model.desired import Desired, Expansion
from gitopsd.model.fields.paths import FieldPath, dig, leaves, merge_patch, overlaps
from gitopsd.model.findings import Finding
from gitopsd.model.impact import Impact, not_assessed
from gitopsd.model.record import Json
from gitopsd.model.schema.mismatches import named, shown
from gitopsd.providers.charts.ignored import Vocabulary
from gitopsd.providers.charts.template import path_of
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
    """The mapping from an operator chart's values to what it renders.

    Each `version` is one that `releases` finds.
    """

    title: str
    releases: Releases[Versioned]
    unassessed: ClassVar[Mapping[str, str]]
    """Values that reach GPU software by another way than the objects, with what they set."""
    optional: frozenset[str] = frozenset()
    """The sections at the top of the values that the templates can do without."""

    def running_version(self, context: Context) -> str | None:
        raise NotImplementedError

    def defaults(self, version: str) -> Json:
        raise NotImplementedError

    def vocabulary(self, version: str) -> Vocabulary:
        raise NotImplementedError

    def objects(self, release: ChartRelease, version: str, installed: Rendered | None) -> Expansion:
        """`installed` is what an upgrade starts from; None for an install."""
        raise NotImplementedError

    def explain(self, before: Rendered, after: Rendered) -> Iterator[Impact]:
        """What a change of the release does that the change of its objects does not show."""
        raise NotImplementedError

    def values(self, release: ChartRelease, version: str) -> Json:
        """Those in force."""
        emptied = self._emptied(release, version)
        given = {key: value for key, value in release.values.items() if (key,) not in emptied}
        merged: Json = merge_patch(self.defaults(version), given)
        return merged

    def render(self, release: ChartRelease, version: str, installed: Rendered | None) -> Expansion:
        made = self.objects(release, version, installed)
        return Expansion(made.objects, [*self._warnings(release, version), *made.findings])

    def compare(self, before: Rendered, after: Rendered) -> Iterator[Impact]:
        yield from self.explain(before, after)
        release = after.release
        old, new = (self.values(side.release, after.version or "") for side in (before, after))
        changed = differences(old, new)
        for values, subject in self.unassessed.items():
            hit = (p for p in changed if any(overlaps(p, path_of(v)) for v in values.split()))
            if path := next(hit, None):
                reason = f"{named(path)} changes {subject}, which gitopsd does not follow"
                hint = "Compare the output of helm template before and after the change."
                yield not_assessed(reason, hint, release.locate(path))
        was = self._emptied(before.release, after.version or "")
        for path in (p for p in self._emptied(release, after.version or "") if p not in was):
            reason = f"{named(path)} is null, on which the chart may fail"
            yield not_assessed(reason, "Remove the key.", release.locate(path))

    def _emptied(self, release: ChartRelease, version: str) -> list[FieldPath]:
        """Sections set to null. Helm fails on them, unless a tool on the way drops the null."""
        sections, defaults = self.vocabulary(version).sections, self.defaults(version)
        return [
            (key,)
            for key, value in release.values.items()
            if value is None and (key,) in sections and key in defaults and key not in self.optional
        ]

    def _warnings(self, release: ChartRelease, version: str) -> Iterator[Finding]:
        def warning(code: str, path: FieldPath, message: str, hint: str) -> Finding:
            return release.as_document.finding(code, (VALUES, *path), message, hint, "warning")

        values = self.values(release, version)
        for it in self.vocabulary(version).ignored(release.values, self.defaults(version)):
            message = f"chart {version} ignores {named(it.path)}"
            if it.meant:
                message += _in_force(it.meant, dig(release.values, *it.path), values)
            yield warning("chart/ignored-value", it.path, message, it.hint)
        for path in self._emptied(release, version):
            message = f"{named(path)} is null: Helm drops the whole section, and the chart fails"
            yield warning("chart/null-section", path, message, "Remove the key.")


def differences(old: Json, new: Json) -> list[FieldPath]:
    """The paths of the values that differ. What is false or empty equals what is absent."""
    before, after = dict(leaves(old)), dict(leaves(new))
    return [p for p in after | before if (before.get(p) or None) != (after.get(p) or None)]


def _in_force(meant: FieldPath, given: object, values: Json) -> str:
    """Of a map, the first of the user's entries that differs from what counts."""
    entries = [((*meant, *path), value) for path, value in leaves(given)]
    path = next((path for path, value in entries if dig(values, *path) != value), entries[0][0])
    value = dig(values, *path)
    if isinstance(value, dict | list):
        return f", so {named(path)} is unchanged"
    return f", so {named(path)} is {'not set' if value in (None, '') else shown(value)}"
