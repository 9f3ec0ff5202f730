"""Platform values that do not do what they seem to."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache
from typing import Any

from gitopsd.model.fields.paths import FieldPath, dig, format_path, leaves
from gitopsd.model.findings import Finding, Severity, nearest, suggest
from gitopsd.providers.cozystack import releases
from gitopsd.providers.cozystack.catalog import GENERIC
from gitopsd.providers.cozystack.components import ENDPOINT, STAGE_CNI_PLUGINS, URL, whole_number
from gitopsd.providers.cozystack.packages import RELEASE, keys_by_parent
from gitopsd.providers.cozystack.releases import Release
from gitopsd.providers.cozystack.scene import Platform, Scene
from gitopsd.providers.cozystack.values import text

_RATIO = ("resources", "cpuAllocationRatio")
_FULLY_KNOWN = ("bundles", "gpu")
_FREE_FORM = (("gpu", "vgpuManager"),)
# The chart does as well without these.
_NULL_SAFE = frozenset({"encryption", "gpu", "gpuOperatorVariant", "ingressName"})


def known_release(scene: Scene) -> Iterator[Finding]:
    if scene.platform and (version := scene.unknown_release):
        yield scene.platform.package.finding(
            "cozystack/unknown-release",
            RELEASE,
            f'release "{version}" is not known: it is expanded as {scene.release.name}, and the '
            "impact of changes counts as unknown",
            f"The known releases are {', '.join(reversed(releases.RELEASES.versions))}.",
            "warning",
        )


@cache
def _sections(release: Release) -> dict[FieldPath, set[str]]:
    """The keys of each map of values whose keys are fixed."""
    paths = [path for path, _ in leaves(release.defaults)]
    paths += [(*at, key) for at, keys in releases.OTHER_VALUES.items() for key in keys.split()]
    return keys_by_parent([*paths, *([STAGE_CNI_PLUGINS] if release.stages_cni_plugins else [])])


def keys(scene: Scene) -> Iterator[Finding]:
    if platform := scene.platform:
        for section, known in _sections(scene.release).items():
            given = dig(platform.values.given, *section)
            for key in given if isinstance(given, dict) else ():
                if key not in known and (found := _unknown_key(platform, section, key)):
                    yield found


def _unknown_key(platform: Platform, section: FieldPath, key: str) -> Finding | None:
    release = platform.values.release
    sections = _sections(release)
    homes = [path for path, known in sections.items() if key in known]
    match = nearest(key, sections[section])
    severity: Severity = "warning"
    if key in _sections(releases.RELEASES.newest).get(section, ()):
        hint = f"Release {releases.RELEASES.newest.version} reads it. Remove it, or upgrade."
    elif match and SequenceMatcher(None, key.lower(), match.lower()).ratio() >= 0.85:
        hint, severity = f'Did you mean "{match}"?', "error"
    elif section in _FREE_FORM:
        return None
    elif len(homes) == 1:
        hint = f"Move it to {format_path((*homes[0], key))}."
        severity = "error" if homes[0] and homes[0][0] in _FULLY_KNOWN else "warning"
    elif match or (section and section[0] in _FULLY_KNOWN):
        hint = suggest(key, sorted(sections[section]))
    else:
        return None
    path = (*section, key)
    message = f"{format_path(path)} is not a value of Cozystack {release.name}, so it is ignored"
    return platform.finding("cozystack/unknown-value", path, message, hint, severity)


def types(scene: Scene) -> Iterator[Finding]:
    if platform := scene.platform:
        stock = platform.values.stock
        for path, value in leaves(platform.values.given):
            if found := _wrong_type(platform, path, value, dig(stock, *path)):
                yield found


def _wrong_type(platform: Platform, path: FieldPath, value: Any, stock: Any) -> Finding | None:
    name = format_path(path)
    is_switch = isinstance(stock, bool) or path[-1:] == ("enabled",)
    if is_switch and isinstance(value, str) and value.lower() in ("false", "no", "off", "0"):
        message = f'{name} is the text "{value}", which Cozystack takes as true'
        return platform.finding("cozystack/quoted-boolean", path, message, "Write false, unquoted.")
    if path == _RATIO and value and whole_number(value) is None:
        message = f"{name} must be a number"
        return platform.finding("cozystack/value-type", path, message, "Write one, such as 10.")
    if value is None and stock and not isinstance(stock, list) and _NULL_SAFE.isdisjoint(path):
        return platform.finding(
            "cozystack/empty-value",
            path,
            f"{name} is empty, which removes Cozystack's default for it",
            "Remove the key to keep the default, or give it a value.",
            "error" if isinstance(stock, dict) else "warning",
        )
    return None


def endpoint(scene: Scene) -> Iterator[Finding]:
    platform = scene.platform
    if not platform or platform.values.system != GENERIC or not platform.values.get(*ENDPOINT):
        return
    url = URL.match(text(platform.values.get(*ENDPOINT)))
    if not url or not url[1]:
        problem, hint = "is not a URL", "Write it as https://HOST:6443."
    elif url[1].startswith("[") and platform.by_helm:
        problem, hint = "is an IPv6 address, which Cozystack cuts short", "Use a DNS name."
    else:
        return
    message = f"publishing.apiServerEndpoint {problem}, so Cilium would not find the API server"
    yield platform.finding("cozystack/api-server-endpoint", ENDPOINT, message, hint)
