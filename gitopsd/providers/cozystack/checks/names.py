"""Package names in a platform's lists and overrides, which Cozystack compares exactly."""

from collections.abc import Iterable, Iterator

from gitopsd.model.fields.paths import FieldPath, dig, format_path, leaves, overlaps
from gitopsd.model.findings import Finding, Severity, nearest
from gitopsd.model.objects import canonical
from gitopsd.providers.cozystack.catalog import ALWAYS, PREFIX, REQUESTED_AS
from gitopsd.providers.cozystack.components import emitted_spec
from gitopsd.providers.cozystack.expansion import OVERRIDES
from gitopsd.providers.cozystack.packages import PLATFORM, list_at, map_at
from gitopsd.providers.cozystack.releases import RELEASES
from gitopsd.providers.cozystack.scene import Platform, Scene
from gitopsd.providers.cozystack.values import DISABLED, ENABLED, Values, text


def nearest_package(name: str, known: Iterable[str]) -> str | None:
    """The shared prefix would make any two names look alike."""
    short = {each.removeprefix(PREFIX): each for each in known}
    match = nearest(name.rpartition(".")[2], short)
    return short[match] if match else None


def spelling_hint(name: str, known: Iterable[str]) -> str:
    if elsewhere := [release.version for release in reversed(RELEASES) if name in release.sources]:
        return f"It exists in release {elsewhere[0]}."
    if match := nearest_package(name, known):
        return f'Did you mean "{match}"?'
    return "`kubectl get packagesources` lists the names, which start with cozystack."


def listed_names(scene: Scene) -> Iterator[Finding]:
    platform = scene.platform
    if platform is None:
        return
    for path in (ENABLED, DISABLED):
        for index, entry in enumerate(list_at(platform.values.given, *path)):
            name, place = text(entry), (*path, index)
            if name not in scene.release.sources:
                message = f'{format_path(path)} names "{name}", which is no package of a bundle'
                hint = spelling_hint(name, scene.release.sources)
                severity = _severity(scene, name)
                yield platform.finding("cozystack/unknown-package", place, message, hint, severity)
            elif idle := _without_effect(platform.values, path, name):
                message = f"{name} in {format_path(path)} has no effect: {idle[0]}"
                yield platform.finding("cozystack/no-effect", place, message, idle[1], "warning")


def _severity(scene: Scene, name: str) -> Severity:
    """A name that the cluster knows, or that a release without tables may, is no typo."""
    unsure = scene.unknown_release and name.startswith(PREFIX)
    return "warning" if unsure or name in scene.sources else "error"


def _without_effect(values: Values, path: FieldPath, name: str) -> tuple[str, str] | None:
    offer = values.release.sources[name].offer
    if path == DISABLED:
        why = values.not_offered(name)
        return (why, "Remove the entry.") if why else None
    if why := values.obstacle(name):
        by_hand = "Write a Package of this name instead."
        return why, by_hand if offer is None else "Remove the entry, or change that."
    # isp-full-generic lists one by itself, and a user who replaces that list repeats it.
    if offer and offer.when == ALWAYS and name not in list_at(values.stock, *ENABLED):
        return f"the {offer.bundle} bundle emits it anyway", "Remove the entry."
    if name in REQUESTED_AS:
        return f"it comes with {REQUESTED_AS[name]}", "Remove the entry."
    return None


def overrides(scene: Scene) -> Iterator[Finding]:
    platform = scene.platform
    if platform is None or platform.delivery is None:
        return
    definition, values = platform.package.document, platform.values
    for name in map_at(definition.body, *OVERRIDES):
        place = (*OVERRIDES, name)
        if name in values.emitted:
            yield from _conflicts(platform, name) if platform.by_helm else ()
        elif name in scene.release.sources:
            message = f"the override of {name} has no effect: {values.obstacle(name)}"
            hint = "Remove the override, or have the package emitted."
            yield definition.finding("cozystack/no-effect", place, message, hint, "warning")
        else:
            message = f'overrides names "{name}", which is no package of a bundle'
            hint = spelling_hint(name, scene.release.sources)
            hint = "Set the platform's own values in spec.values." if name == PLATFORM else hint
            yield definition.finding("cozystack/unknown-package", place, message, hint)


def _conflicts(platform: Platform, name: str) -> Iterator[Finding]:
    """The API server refuses an unforced apply that changes one of Helm's fields."""
    definition = platform.package.document
    spec, mounts = emitted_spec(platform.values, name)
    for path, value in leaves(map_at(definition.body, *OVERRIDES, name)):
        written = dig(spec, *path)
        if written is None or value == {} or canonical(value) == canonical(written):
            continue
        sources = [m.source for m in mounts if overlaps(m.target, ("spec", *path))]
        way = f"Set {format_path(sources[0])} in spec.values" if sources else "Remove the override"
        yield definition.finding(
            "cozystack/override-conflict",
            (*OVERRIDES, name, *path),
            f"the override changes {format_path(path)} of {name}, which Helm writes under "
            "delivery platform",
            f"{way}, or use delivery: packages. Here an override can only add fields.",
        )
