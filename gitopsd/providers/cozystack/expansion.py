"""From a CozystackPlatform, or a platform Package, to the Packages that it stands for."""

from gitopsd.model.desired import Desired, Expansion, Mount
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig, merge_patch, with_value
from gitopsd.model.objects import VERSION_LABEL
from gitopsd.model.record import Json
from gitopsd.model.schema.validation import validate
from gitopsd.providers.cozystack.catalog import REQUESTED_AS
from gitopsd.providers.cozystack.components import emitted_spec
from gitopsd.providers.cozystack.definition import CozystackPlatformSpec
from gitopsd.providers.cozystack.guards import refusals
from gitopsd.providers.cozystack.packages import (
    NAME,
    PLATFORM,
    PLATFORM_VALUES,
    RELEASE,
    VARIANT,
    map_at,
    package,
)
from gitopsd.providers.cozystack.releases import BUNDLES, closest_release
from gitopsd.providers.cozystack.values import ENABLED, Values

HELM = "helm-controller"
VALUES: FieldPath = ("spec", "values")
OVERRIDES: FieldPath = ("spec", "overrides")
_KEEP = {"helm.sh/resource-policy": "keep"}


def expand(definition: Document) -> Expansion:
    spec, findings = validate(CozystackPlatformSpec, definition)
    if spec is None:
        return Expansion(findings=findings)
    values = values_of(definition)
    if refused := refusals(values):
        stops = (definition.finding(c, (*VALUES, *at), text, hint) for c, at, text, hint in refused)
        return Expansion(findings=[*findings, *stops])
    by_helm = spec.delivery == "platform"
    platform = package(
        PLATFORM, _platform_spec(definition, values, by_helm), labels={VERSION_LABEL: spec.release}
    )
    mounts = [Mount(PLATFORM_VALUES, VALUES), Mount(RELEASE, ("spec", "release"))]
    if by_helm:
        mounts.append(Mount(VARIANT, VARIANT))
    children = [_child(definition, values, name, by_helm) for name in values.emitted]
    return Expansion([Desired(platform, definition, mounts), *children], findings)


def values_of(definition: Document) -> Values:
    """Of a valid definition. Read from the document, since the model drops nulls."""
    spec = definition.body["spec"]
    return Values(closest_release(spec["release"]), spec["variant"], map_at(spec, "values"))


def _platform_spec(definition: Document, values: Values, by_helm: bool) -> Json:
    if by_helm or (values.preset == "default" and not values.bundles):
        variant, given = values.preset, dig(definition.body, *VALUES)
    else:
        variant, given = "default", _with_bundles_off(values)
    spec: Json = with_value({"variant": variant}, PLATFORM_VALUES[1:], given)
    return spec


def _with_bundles_off(values: Values) -> Json:
    """The platform release still makes the Secret that every child takes its settings from."""
    given = values.given
    bundles = map_at(given, "bundles")
    bundles = bundles | {name: map_at(bundles, name) | {"enabled": False} for name in BUNDLES}
    bundles["system"]["variant"] = values.system
    kept = given | {"bundles": bundles}
    if values.preset != "default":
        migrations = map_at(given, "migrations")
        kept["migrations"] = migrations | {"enabled": dig(migrations, "enabled", default=True)}
    return kept


def emitted_by(platform: Desired, values: Values) -> list[Desired]:
    """What Helm makes of a hand-written platform Package."""
    children = []
    for name in values.emitted:
        spec, mounts = _emit(values, name, PLATFORM_VALUES)
        children.append(Desired(package(name, spec), platform.document, mounts, writer=HELM))
    return children


def _child(definition: Document, values: Values, name: str, by_helm: bool) -> Desired:
    spec, mounts = _emit(values, name, VALUES)
    override = map_at(definition.body, *OVERRIDES, name)
    if by_helm:
        # An unforced apply can add fields, but not take Helm's away.
        override = merge_patch({}, override)
    beaten = [mount for mount in mounts if dig({"spec": override}, *mount.target) is not None]
    winning = [mount for mount in mounts if mount not in beaten]
    return Desired(
        package(name, merge_patch(spec, override) if override else spec, annotations=_KEEP),
        definition,
        (*winning, Mount(("spec",), (*OVERRIDES, name)), *beaten),
        writer=HELM if by_helm else None,
        overlay=package(name, override) if by_helm and override else None,
    )


def _emit(values: Values, name: str, root: FieldPath) -> tuple[Json, list[Mount]]:
    spec, mounts = emitted_spec(values, name)
    request, requests = REQUESTED_AS.get(name, name), values.names(ENABLED)
    if request in requests:
        mounts.append(Mount(NAME, (*ENABLED, requests.index(request))))
    return spec, [Mount(target, (*root, *source)) for target, source in mounts]
