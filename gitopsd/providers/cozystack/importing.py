"""From a running Cozystack to the shortest intent that wants it as it is.

Each candidate definition is expanded and compared with the cluster, so import and expansion
cannot disagree.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from gitopsd.model.documents import Document, Nowhere
from gitopsd.model.fields.paths import FieldPath, dig, merge_patch, with_value
from gitopsd.model.live import Query, whole
from gitopsd.model.objects import (
    ADOPT_ANNOTATION,
    API_VERSION,
    canonical,
)
from gitopsd.model.ownership import tool_of
from gitopsd.model.record import Json
from gitopsd.providers.base import Imported
from gitopsd.providers.context import Context
from gitopsd.providers.cozystack import live
from gitopsd.providers.cozystack.expansion import expand
from gitopsd.providers.cozystack.packages import (
    PACKAGE,
    PLATFORM,
    PLATFORM_VALUES,
    additions,
    map_at,
    package,
)
from gitopsd.providers.cozystack.releases import BUNDLES, RELEASES, closest_release
from gitopsd.providers.cozystack.values import SYSTEM_VARIANT, Values
from gitopsd.providers.wording import listed

_ADOPT = {ADOPT_ANNOTATION: "true"}


@dataclass(frozen=True)
class Fit:
    """A definition that gives the running platform Package."""

    definition: Json
    by_helm: bool
    emitted: frozenset[str]
    differing: list[str]
    """Children whose Helm fields are not what the values give."""
    absent: list[str]


def definitions_for(context: Context) -> Imported:
    running = {
        body["metadata"]["name"]: body | {"spec": map_at(body, "spec")}
        for body in context.select(Query(PACKAGE, whole))
    }
    platform = running.pop(PLATFORM, None)
    if platform is None:
        return _by_hand(running)
    version = live.version_of(platform, context)
    releases = [version] if version else RELEASES.versions[::-1]
    specs = (spec for release in releases for spec in _candidates(platform, release))
    fits = [fit for spec in specs if (fit := _fit(spec, platform, running))]
    if not fits:
        emitted = Values.of(platform, live.release_of(platform, context)).emitted
        return _by_hand(
            {PLATFORM: platform} | {n: b for n, b in running.items() if n not in emitted}
        )
    best = min(fits, key=lambda fit: _cost(fit, running))
    others = {name: body for name, body in running.items() if name not in best.emitted}
    rest = _by_hand(others)
    owned = [platform, *(() if best.by_helm else (running[name] for name in sorted(best.emitted)))]
    taken = [body for body in owned if _owner(body)]
    definition = with_value(best.definition, ("metadata", "annotations"), _ADOPT if taken else None)
    steps = [*_steps(best, guessed=version is None), *_handover(taken), *rest.steps]
    return Imported([definition, *rest.documents], steps)


def _candidates(platform: Json, release: str) -> Iterator[Json]:
    values = Values.of(platform, closest_release(release))
    verbatim = {
        "release": release,
        "variant": values.preset,
        "delivery": "platform" if values.bundles else "packages",
    }
    yield with_value(verbatim, ("values",), dig(platform, *PLATFORM_VALUES))
    if values.bundles:
        return
    # With delivery packages the live values no longer say which bundles were on.
    presets = ["default", *([values.system] if values.system in values.release.presets else [])]
    for preset, switches in product(presets, product((True, False), repeat=len(BUNDLES))):
        given = _without_the_obvious(values, preset, dict(zip(BUNDLES, switches, strict=True)))
        yield with_value(verbatim | {"variant": preset}, ("values",), given or None)


def _without_the_obvious(values: Values, preset: str, switches: Mapping[str, bool]) -> Json:
    stock = Values(values.release, preset, {}).stock
    if preset != "default":
        stock = stock | {"migrations": {"enabled": True}}
    paths: list[FieldPath] = [SYSTEM_VARIANT, ("migrations", "enabled")]
    given = values.given
    for bundle, on in switches.items():
        paths.append(("bundles", bundle, "enabled"))
        given = with_value(given, paths[-1], on)
    for path in paths:
        if dig(given, *path) == dig(stock, *path):
            given = _without(given, path)
    return given


def _without(value: Json, path: FieldPath) -> Json:
    """Takes along the maps that this leaves empty."""
    value = with_value(value, path, None)
    return _without(value, path[:-1]) if path[:-1] and dig(value, *path[:-1]) == {} else value


def _fit(spec: Json, platform: Json, running: Mapping[str, Json]) -> Fit | None:
    definition = {
        "apiVersion": API_VERSION,
        "kind": "CozystackPlatform",
        "metadata": {"name": "platform"},
        "spec": spec,
    }
    objects = expand(Document(definition, Nowhere())).objects
    wanted = {each.id.name: each.body["spec"] for each in objects}
    by_helm = spec["delivery"] == "platform"
    if not _same(wanted.pop(PLATFORM, None), platform["spec"]):
        return None
    absent = sorted(wanted.keys() - running.keys())
    if absent and not by_helm:
        return None
    overrides, differing = {}, []
    for name in sorted(wanted.keys() & running.keys()):
        actual = running[name]["spec"]
        override = additions(actual, wanted[name]) if by_helm else _patch(wanted[name], actual)
        if override:
            overrides[name] = override
        if not _same(merge_patch(wanted[name], override), actual):
            differing.append(name)
    definition = with_value(definition, ("spec", "overrides"), overrides or None)
    return Fit(definition, by_helm, frozenset(wanted), differing, absent)


def _same(one: Any, other: Any) -> bool:
    return canonical(one) == canonical(other)


def _patch(base: Json, wanted: Json) -> Json:
    """The merge patch from one to the other."""
    patch: Json = dict.fromkeys(sorted(base.keys() - wanted.keys()))
    for key, value in wanted.items():
        if not _same(base.get(key), value):
            nested = isinstance(value, dict) and isinstance(base.get(key), dict)
            patch[key] = _patch(base[key], value) if nested else value
    return patch


def _cost(fit: Fit, running: Mapping[str, Json]) -> tuple[int, int]:
    others = [body for name, body in running.items() if name not in fit.emitted]
    length = len(canonical(fit.definition)) + sum(len(canonical(body)) for body in others)
    return len(fit.differing) + len(fit.absent), length


def _steps(fit: Fit, guessed: bool) -> Iterator[str]:
    if guessed:
        yield (
            f"Check `release: {fit.definition['spec']['release']}`: the cluster does not say which "
            "Cozystack release runs, and this one fits its Packages best."
        )
    if fit.by_helm:
        yield (
            "Cozystack's platform release keeps writing the bundles' Packages (`delivery: "
            f"platform`). Stop anything else that applies {PLATFORM}."
        )
    if fit.differing:
        yield (
            f"These differ from what the platform values give, and will show as drift: "
            f"{listed(fit.differing)}. Look for a hand edit, or the ConfigMap "
            "cozy-system/cozystack."
        )


def _by_hand(packages: Mapping[str, Json]) -> Imported:
    bodies = [body for _, body in sorted(packages.items())]
    documents = [
        package(body["metadata"]["name"], body["spec"], annotations=_ADOPT if _owner(body) else {})
        for body in bodies
    ]
    return Imported(documents, list(_handover(bodies)))


def _owner(body: Json) -> str | None:
    return "the platform release" if live.made_by_platform(body) else tool_of(body)


def _handover(bodies: list[Json]) -> Iterator[str]:
    for owner in dict.fromkeys(filter(None, map(_owner, bodies))):
        names = listed([body["metadata"]["name"] for body in bodies if _owner(body) == owner])
        if owner == "the platform release":
            advice = "It no longer emits them, so nothing else has to be done."
        else:
            advice = f"Stop {owner} from applying them first, without letting it delete them."
        yield f"{ADOPT_ANNOTATION} takes these Packages over from {owner}: {names}. {advice}"
