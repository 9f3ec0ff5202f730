"""Packages that the Cozystack operator could not install."""

from collections.abc import Iterator, Sequence

from gitopsd.model.desired import Desired
from gitopsd.model.findings import Finding, Severity, suggest
from gitopsd.providers.cozystack import live
from gitopsd.providers.cozystack.catalog import PREFIX, UNINSTALLED_COMPONENTS, Source, Variant
from gitopsd.providers.cozystack.checks.names import nearest_package, spelling_hint
from gitopsd.providers.cozystack.dependencies import chains_to, dependants
from gitopsd.providers.cozystack.packages import (
    GPU_OPERATOR,
    HAMI,
    NAME,
    PLATFORM,
    VARIANT,
    map_at,
    variant_of,
)
from gitopsd.providers.cozystack.scene import Scene
from gitopsd.providers.cozystack.values import DISABLED

_CHAINS_SHOWN = 3


def known_to_a_source(scene: Scene) -> Iterator[Finding]:
    severity: Severity = "warning" if scene.unknown_release else "error"
    if scene.platform and scene.platform.delivery is None:
        presets = dict.fromkeys(scene.release.presets, Variant((), ("platform",)))
        source = scene.sources.get(PLATFORM, Source(None, presets))
        yield from _variant_and_components(scene.platform.package, source, severity)
    for name, package in scene.packages.items():
        if name in scene.sources:
            yield from _variant_and_components(package, scene.sources[name], severity)
        elif found := _unknown_name(scene, package, severity):
            yield found


def _unknown_name(scene: Scene, package: Desired, severity: Severity) -> Finding | None:
    """Anyone can add PackageSources, under a prefix of their own."""
    name, known = package.id.name, [*scene.sources, PLATFORM]
    prefix = name.rpartition(".")[0]
    looks_like_ours = not prefix or nearest_package(prefix, [PREFIX.rstrip(".")])
    if not (looks_like_ours and nearest_package(name, known)):
        if not looks_like_ours and not live.installed_sources(scene.context):
            return None
        severity = "warning"
    message = f'no PackageSource is named "{name}", so this Package installs nothing'
    hint = spelling_hint(name, known)
    return package.finding("cozystack/unknown-package", NAME, message, hint, severity)


def _variant_and_components(
    package: Desired, source: Source, severity: Severity
) -> Iterator[Finding]:
    name, variant = package.id.name, variant_of(package.body)
    if variant not in source.variants:
        message = f'{name} has no variant "{variant}"'
        hint = suggest(variant, list(source.variants))
        yield package.finding("cozystack/unknown-variant", VARIANT, message, hint, severity)
        return
    known = [*source.variants[variant].components, *UNINSTALLED_COMPONENTS.get(name, ())]
    for component in map_at(package.body, "spec", "components"):
        if component not in known:
            elsewhere = any(component in other.components for other in source.variants.values())
            yield package.finding(
                "cozystack/unknown-component",
                ("spec", "components", component),
                f'variant {variant} of {name} has no component "{component}", so its settings '
                "are ignored",
                suggest(component, known) if known and not elsewhere else "Remove it.",
                "warning" if elsewhere else severity,
            )


def dependencies(scene: Scene) -> Iterator[Finding]:
    platform, packages = scene.platform, scene.packages
    needed_by = dependants({name: each.body for name, each in packages.items()}, scene.sources)
    for need in sorted(needed_by.keys() - packages.keys()):
        chains = chains_to(need, needed_by)
        disabled = platform.values.names(DISABLED) if platform else []
        if platform and need in disabled:
            yield platform.finding(
                "cozystack/disabled-dependency",
                (*DISABLED, disabled.index(need)),
                f"{need} is disabled, but {_waiting(chains)}",
                "Enable it again, disable those too, or list it in their ignoreDependencies.",
                "warning" if _disabled_already(scene, need) else "error",
            )
        elif not _provided_elsewhere(scene, need):
            yield from _missing(scene, need, chains)


def _disabled_already(scene: Scene, name: str) -> bool:
    """The live Packages alone would not show it, since Helm leaves a disabled one in place."""
    running = live.running_values(scene.context)
    return running is not None and name in running.names(DISABLED)


def _provided_elsewhere(scene: Scene, name: str) -> bool:
    running = None if scene.platform else live.running_values(scene.context)
    return name in live.packages(scene.context) or bool(running and name in running.emitted)


def _missing(scene: Scene, need: str, chains: Sequence[tuple[str, ...]]) -> Iterator[Finding]:
    first, platform = scene.packages[chains[0][0]], scene.platform
    message = f"nothing provides {need}, but {_waiting(chains)}"
    obstacle = platform and need in scene.release.sources and platform.values.obstacle(need)
    hint = f"It is not emitted because {obstacle}. Change that, or add" if obstacle else "Add"
    hint += " a Package of this name."
    if (first.id.name, need) == (HAMI, GPU_OPERATOR):
        severity: Severity = "error" if platform else "warning"
        yield first.finding("cozystack/hami-without-gpu-operator", NAME, message, hint, severity)
    # Without a platform in sight, the intent is only some of the cluster's Packages.
    elif platform or PLATFORM in live.packages(scene.context):
        yield first.finding("cozystack/missing-dependency", NAME, message, hint, "warning")


def _waiting(chains: Sequence[tuple[str, ...]]) -> str:
    inner = {chain[1] for chain in chains}
    whole = sorted((chain for chain in chains if chain[0] not in inner), key=len, reverse=True)
    shown = "; ".join(" -> ".join(chain) for chain in whole[:_CHAINS_SHOWN])
    count = "1 package needs" if len(chains) == 1 else f"{len(chains)} packages need"
    return f"{count} it: {shown}{'; and more' if len(whole) > _CHAINS_SHOWN else ''}"
