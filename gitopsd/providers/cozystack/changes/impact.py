"""What a change of Packages does: to the GPUs, to VMs, and to what an uninstall takes along."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from gitopsd.model.fields.paths import merge_patch
from gitopsd.model.impact import Impact, combined, not_assessed
from gitopsd.model.objects import ObjectId, canonical
from gitopsd.model.record import Json
from gitopsd.providers.base import State
from gitopsd.providers.context import Context
from gitopsd.providers.cozystack import live
from gitopsd.providers.cozystack.catalog import LOSSES, Source
from gitopsd.providers.cozystack.changes.gpu_impact import operator_impact, wiring_impact
from gitopsd.providers.cozystack.components import emitted_spec
from gitopsd.providers.cozystack.dependencies import dependants, installed_components
from gitopsd.providers.cozystack.guards import refusals
from gitopsd.providers.cozystack.packages import (
    GPU_OPERATOR,
    KUBEVIRT,
    PACKAGE,
    PLATFORM,
    additions,
    map_at,
    package,
    package_id,
)
from gitopsd.providers.cozystack.releases import unknown_release
from gitopsd.providers.wording import listed


@dataclass(frozen=True)
class Side:
    """The Packages before or after a change."""

    platform: Json | None
    packages: Mapping[str, Json]
    from_helm: Mapping[str, Json]
    """The spec of each Package that the platform release emits."""
    bundles_on: bool
    sources: Mapping[str, Source]


def impact(before: State, after: State, context: Context) -> dict[ObjectId, Impact]:
    if _specs(before) == _specs(after):
        return {}
    shift = Shift(_side(before, context), _side(after, context), context)
    impacts = {package_id(name): each for name, each in shift.impacts()}
    old, new = shift.old, shift.new
    if _spec(old.platform) != _spec(new.platform):
        # Where Helm writes a child, the platform Package is the write that causes its change.
        caused = [each for id, each in impacts.items() if id.name in shift.children]
        impacts[package_id(PLATFORM)] = combined([*_platform_impacts(old, new), *caused])
    return {id: each for id, each in impacts.items() if id in before or id in after}


def _spec(body: Json | None) -> str | None:
    return canonical(map_at(body, "spec")) if body else None


def _specs(state: State) -> dict[ObjectId, str | None]:
    return {id: _spec(body) for id, body in state.items() if id.type == PACKAGE}


def _side(state: State, context: Context) -> Side:
    packages = {id.name: body for id, body in state.items() if id.type == PACKAGE}
    platform = packages.pop(PLATFORM, None)
    values = live.platform_values(platform, context)
    from_helm = {}
    if values and not refusals(values):
        from_helm = {name: emitted_spec(values, name)[0] for name in values.emitted}
    sources = {**live.release_of(platform, context).sources, **live.installed_sources(context)}
    return Side(platform, packages, from_helm, bool(values and values.bundles), sources)


@dataclass(frozen=True)
class Shift:
    """Both sides, with the children that neither lists, as those of a hand-written platform."""

    old: Side
    new: Side
    context: Context

    @cached_property
    def children(self) -> set[str]:
        return {*self.old.from_helm, *self.new.from_helm}

    @cached_property
    def was(self) -> dict[str, Json]:
        emitted = {name: package(name, spec) for name, spec in self.old.from_helm.items()}
        running = {n: body for n, body in live.packages(self.context).items() if n in self.children}
        return {**emitted, **running, **self.old.packages}

    @cached_property
    def will_be(self) -> dict[str, Json]:
        packages = dict(self.new.packages)
        for name, spec in self.new.from_helm.items():
            if not self._is_foretold(name):
                # Helm leaves alone the fields that it never wrote.
                current = map_at(self.was.get(name), "spec")
                foreign = additions(current, self.old.from_helm.get(name, {}))
                packages[name] = package(name, merge_patch(foreign, spec))
        return packages

    def _is_foretold(self, name: str) -> bool:
        """Whether the new state already holds what Helm will make of this child."""
        listed = self.new.packages.get(name)
        changes = _spec(listed) != _spec(self.old.packages.get(name))
        return bool(listed) and (
            changes or self.old.from_helm.get(name) == self.new.from_helm[name]
        )

    def impacts(self) -> Iterator[tuple[str, Impact]]:
        for name in sorted({*self.was, *self.will_be}):
            if self._is_left_running(name):
                note = f"{name} is no longer emitted, but keeps running until it is deleted"
                yield name, Impact(notes=(note,))
            elif _spec(self.was.get(name)) != _spec(self.will_be.get(name)):
                yield name, combined(self._of_package(name))

    def _is_left_running(self, name: str) -> bool:
        before, after = self.was.get(name), self.will_be.get(name)
        if before is None or name in self.new.from_helm:
            return False
        if after:
            return name in self.old.from_helm and self.new.bundles_on and before == after
        lingers = live.made_by_platform(before) and not live.is_synced(before)
        return name in self.old.from_helm or lingers

    def _of_package(self, name: str) -> Iterator[Impact]:
        before, after = self.was.get(name), self.will_be.get(name)
        if name == GPU_OPERATOR:
            yield operator_impact(before, after, self.context)
        if before is None:
            return
        if name == KUBEVIRT:
            yield wiring_impact(before, after, self.context)
        if name in (GPU_OPERATOR, KUBEVIRT) and (version := unknown_release(self.new.platform)):
            reason = f"the impact on {name} is unknown: there are no tables for Cozystack {version}"
            yield not_assessed(reason, "Upgrade gitopsd to a version that knows this release.")
        yield self._uninstall(name, before, after)
        if after is None and (waiting := self._dependants(name)):
            note = (
                f"Without {name}, these stay installed but get no more changes: {listed(waiting)}"
            )
            yield Impact(notes=(note,))

    def _dependants(self, name: str) -> list[str]:
        others = {n: b for n, b in live.packages(self.context).items() if n not in self.was}
        return dependants(others | self.will_be, self.new.sources).get(name, [])

    def _uninstall(self, name: str, before: Json, after: Json | None) -> Impact:
        kept = installed_components(after, self.new.sources) if after else []
        gone = [each for each in installed_components(before, self.old.sources) if each not in kept]
        if after and not gone:
            return Impact()
        action = "changing" if after else "deleting"
        sentence = f"{action} {name} uninstalls {', '.join(gone) or 'whatever it installed'}"
        losses = dict.fromkeys(LOSSES[each] for each in gone if each in LOSSES)
        if not losses:
            return Impact(notes=(sentence,))
        reason = f"{sentence}, which can remove {' and '.join(losses)}"
        return Impact(disruptive=True, needs_approval=True, reasons=(reason,))


def _platform_impacts(old: Side, new: Side) -> Iterator[Impact]:
    if old.platform and not new.platform:
        reason = (
            f"deleting {PLATFORM} removes the PackageSources and the platform settings that every "
            "other Package relies on"
        )
    elif old.platform and old.bundles_on != new.bundles_on:
        giver, taker = ("Helm", "gitopsd") if old.bundles_on else ("gitopsd", "Helm")
        reason = f"the delivery changes: the Packages pass from {giver} to {taker}, none is deleted"
    else:
        return
    yield Impact(disruptive=True, needs_approval=True, reasons=(reason,))
