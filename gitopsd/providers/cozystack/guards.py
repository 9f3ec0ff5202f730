"""The values on which Cozystack's platform chart refuses to render."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from gitopsd.model.fields.paths import FieldPath, dig, format_path
from gitopsd.model.findings import nearest
from gitopsd.providers.cozystack.catalog import KNOWN_SYSTEMS, OWN_DATA_PLANE
from gitopsd.providers.cozystack.components import STAGE_CNI_PLUGINS, stages_cni_plugins
from gitopsd.providers.cozystack.values import GPU_VARIANT, SYSTEM_VARIANT, Values, text


class Refusal(NamedTuple):
    code: str
    path: FieldPath
    """Into the platform values."""
    message: str
    hint: str


_SYSTEM_SWITCH: FieldPath = ("bundles", "system", "enabled")

# In the chart's order: a bundle, the system variants that it runs on, and its two guards.
_BUNDLE_GUARDS = (
    ("paas", KNOWN_SYSTEMS, "cozystack/paas-system-variant", "cozystack/paas-needs-system"),
    ("naas", KNOWN_SYSTEMS, "cozystack/naas-system-variant", "cozystack/naas-needs-system"),
    ("iaas", OWN_DATA_PLANE, "cozystack/iaas-system-variant", "cozystack/iaas-needs-system"),
)

_CONTAINER_BY_HAND = """\
Remove gpuOperatorVariant, keep cozystack.gpu-operator out of bundles.enabledPackages, \
and add this Package:

apiVersion: cozystack.io/v1alpha1
kind: Package
metadata:
  name: cozystack.gpu-operator
spec:
  variant: container"""


def refusals(values: Values) -> list[Refusal]:
    """Every value of the wrong shape, or else the first guard that applies."""
    misshapen = list(_misshapen(values.given, values.release.defaults, ()))
    return misshapen or list(_guards(values))[:1]


def _misshapen(value: Any, default: Any, path: FieldPath) -> Iterator[Refusal]:
    if isinstance(value, dict) and isinstance(default, dict):
        for key in default:
            yield from _misshapen(value.get(key), default[key], (*path, key))
    elif value and isinstance(default, dict | list) and type(value) is not type(default):
        if isinstance(default, list):
            shape, hint = "a list", 'Put each entry on a line of its own, after "- ".'
        else:
            shape, hint = "a map", f"Nest its keys under it: {', '.join(default) or 'key: value'}."
        yield Refusal("cozystack/value-type", path, f"{format_path(path)} must be {shape}", hint)


def _guards(values: Values) -> Iterator[Refusal]:
    has_multus = "system" in values.bundles and values.system in OWN_DATA_PLANE
    if values.release.stages_cni_plugins and has_multus and stages_cni_plugins(values) is None:
        got = text(values.get(*STAGE_CNI_PLUGINS))
        yield Refusal(
            "cozystack/stage-cni-plugins",
            STAGE_CNI_PLUGINS,
            f'networking.stageCniPlugins: expected a boolean, got "{got}"',
            "Write true or false, or remove the key, which means true.",
        )
    yield from _bundle_guards(values)
    if "iaas" in values.bundles and values.gpu_variant not in values.release.gpu_variants:
        yield _gpu_variant(values)


def _bundle_guards(values: Values) -> Iterator[Refusal]:
    for bundle, systems, wrong_system, no_system in _BUNDLE_GUARDS:
        if bundle not in values.bundles:
            continue
        switch = ("bundles", bundle, "enabled")
        if values.system not in systems:
            allowed = _either([f"'{system}'" for system in systems], ", or ")
            suspects = [switch, SYSTEM_VARIANT][:: 1 if values.system in KNOWN_SYSTEMS else -1]
            yield Refusal(
                wrong_system,
                _first_written(values, *suspects),
                f"bundles.{bundle}.enabled can only be true when bundles.system.variant is "
                + allowed,
                f'The system variant is "{values.system}". Change it, or set '
                f"bundles.{bundle}.enabled: false.",
            )
        if values.release.needs_system_bundle and "system" not in values.bundles:
            yield Refusal(
                no_system,
                _first_written(values, _SYSTEM_SWITCH, switch),
                f"bundles.{bundle}.enabled requires bundles.system.enabled: its packages need "
                "those of the system bundle",
                f"Set bundles.system.enabled: true, or bundles.{bundle}.enabled: false. On a "
                "cluster that brings its own network and storage, use variant isp-hosted.",
            )


def _gpu_variant(values: Values) -> Refusal:
    release, got = values.release, values.gpu_variant
    allowed = _either([f'"{variant}"' for variant in release.gpu_variants], " or ")
    message = f'bundles.iaas.gpuOperatorVariant must be {allowed}, got "{got}"'
    if got == "container":
        message += f": the bundle offers it in release next, but not in {release.name}"
        hint = _CONTAINER_BY_HAND
    elif match := nearest(got, release.gpu_variants):
        hint = f'Did you mean "{match}"?'
    else:
        hint = 'Choose one of these; "default" passes whole cards through to VMs.'
    return Refusal("cozystack/gpu-operator-variant", GPU_VARIANT, message, hint)


def _either(choices: list[str], last_of_many: str) -> str:
    return ", ".join(choices[:-1]) + (last_of_many if len(choices) > 2 else " or ") + choices[-1]


def _first_written(values: Values, *paths: FieldPath) -> FieldPath:
    """A preset has no line to point at."""
    return next((path for path in paths if dig(values.given, *path) is not None), paths[0])
