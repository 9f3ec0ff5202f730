"""The Packages that a cluster's intent comes to, however they were written."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.fields.paths import FieldPath
from gitopsd.model.findings import Finding, Severity
from gitopsd.providers.context import Context
from gitopsd.providers.cozystack import expansion, live
from gitopsd.providers.cozystack.catalog import Source
from gitopsd.providers.cozystack.guards import Refusal, refusals
from gitopsd.providers.cozystack.packages import (
    PACKAGE,
    PACKAGE_SOURCE,
    PLATFORM,
    PLATFORM_VALUES,
    package_id,
)
from gitopsd.providers.cozystack.releases import Release, unknown_release
from gitopsd.providers.cozystack.values import Values


@dataclass(frozen=True)
class Platform:
    """A CozystackPlatform, or a platform Package written by hand."""

    package: Desired
    values: Values
    delivery: str | None
    """None for a hand-written one."""

    @property
    def by_helm(self) -> bool:
        """Whether the platform release, and not gitopsd, writes the emitted Packages."""
        return self.delivery != "packages" and bool(self.values.bundles)

    def finding(
        self, code: str, path: FieldPath, message: str, hint: str, severity: Severity = "error"
    ) -> Finding:
        """At a platform value. It names the Package, as the same fault found live would."""
        return self.package.finding(code, (*PLATFORM_VALUES, *path), message, hint, severity)


@dataclass(frozen=True)
class Scene:
    objects: DesiredSet
    context: Context

    @cached_property
    def platform(self) -> Platform | None:
        package = self.objects.get(package_id(PLATFORM))
        if package is None:
            return None
        if package.document.is_ours:
            delivery = package.document.body["spec"].get("delivery") or "packages"
            return Platform(package, expansion.values_of(package.document), delivery)
        release = live.release_of(package.body, self.context)
        return Platform(package, Values.of(package.body, release), None)

    @cached_property
    def refusals(self) -> list[Refusal]:
        return refusals(self.platform.values) if self.platform else []

    @cached_property
    def release(self) -> Release:
        platform = self.platform
        return platform.values.release if platform else live.release_of(None, self.context)

    @property
    def unknown_release(self) -> str | None:
        return unknown_release(self.platform.package.body) if self.platform else None

    @cached_property
    def own_sources(self) -> Mapping[str, Source]:
        """The PackageSources in the intent."""
        return dict(live.read_source(each.body) for each in self.objects.of_kind(PACKAGE_SOURCE))

    @cached_property
    def sources(self) -> Mapping[str, Source]:
        """Real PackageSources know better than the tables."""
        return {**self.release.sources, **live.installed_sources(self.context), **self.own_sources}

    @cached_property
    def packages(self) -> Mapping[str, Desired]:
        """By name: all but the platform Package, with those that a hand-written one emits."""
        packages = list(self.objects.of_kind(PACKAGE))
        if self.platform and self.platform.delivery is None and not self.refusals:
            packages[:0] = expansion.emitted_by(self.platform.package, self.platform.values)
        return {each.id.name: each for each in packages if each.id.name != PLATFORM}
