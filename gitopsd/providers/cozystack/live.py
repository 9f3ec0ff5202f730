"""What this provider reads from the cluster, reduced to the fields that it uses."""

from collections.abc import Mapping
from typing import NamedTuple

from gitopsd.model import ownership
from gitopsd.model.fields.paths import dig
from gitopsd.model.health import HealthState
from gitopsd.model.live import Query, Unreadable
from gitopsd.model.objects import (
    CONFIG_MAP,
    SYNC_LABEL,
    Kind,
    annotations_of,
    labels_of,
)
from gitopsd.model.record import Json
from gitopsd.providers.context import Context
from gitopsd.providers.cozystack import chart
from gitopsd.providers.cozystack.catalog import Source, Variant
from gitopsd.providers.cozystack.packages import (
    PACKAGE,
    PACKAGE_SOURCE,
    PLATFORM,
    RELEASE,
    list_at,
    map_at,
    package,
)
from gitopsd.providers.cozystack.releases import LEGACY_KEYS, RELEASES, Release, closest_release
from gitopsd.providers.cozystack.values import Values
from gitopsd.providers.nvidia.names import CLUSTER_POLICY

HELM_RELEASE = Kind("helm.toolkit.fluxcd.io", "HelmRelease")
PACKAGE_LABEL = "cozystack.io/package"
_WAITING = ("Progressing", "ProgressingWithRetry", "DependencyNotReady", "SourceNotReady")


class HelmRelease(NamedTuple):
    package: str
    namespace: str
    name: str
    state: HealthState
    message: str


class Policy(NamedTuple):
    name: str
    from_cozystack: bool


class VirtualMachine(NamedTuple):
    name: str
    """With its namespace."""
    devices: frozenset[str]


def condition(body: Json, type: str) -> Json:
    conditions = list_at(body, "status", "conditions")
    return next((each for each in conditions if dig(each, "type") == type), {})


def made_by_platform(body: Json) -> bool:
    """Helm's marks outlast its hold: it may have stopped emitting the Package."""
    return annotations_of(body).get(ownership.HELM_RELEASE) == "cozystack-platform"


def is_synced(body: Json) -> bool:
    return SYNC_LABEL in labels_of(body)


def is_cozystacks_policy(body: Json) -> bool:
    namespace = annotations_of(body).get(ownership.HELM_NAMESPACE)
    if namespace:
        return namespace == chart.NAMESPACE
    return chart.CHART_LABEL.items() <= labels_of(body).items() and not is_synced(body)


def _package(body: Json) -> Json:
    owners = {k: v for k, v in annotations_of(body).items() if k == ownership.HELM_RELEASE}
    name = body["metadata"]["name"]
    return package(name, map_at(body, "spec"), labels=labels_of(body), annotations=owners)


def read_source(body: Json) -> tuple[str, Source]:
    def variant(entry: Json) -> Variant:
        installed = (c for c in list_at(entry, "components") if dig(c, "install") is not None)
        needs = tuple(map(str, list_at(entry, "dependsOn")))
        return Variant(needs, tuple(str(component.get("name")) for component in installed))

    variants = {str(dig(each, "name")): variant(each) for each in list_at(body, "spec", "variants")}
    return body["metadata"]["name"], Source(None, variants)


def _release_state(body: Json) -> tuple[HealthState, str]:
    ready, generation = condition(body, "Ready"), dig(body, "metadata", "generation")
    if dig(body, "spec", "suspend"):
        return "unknown", "it is suspended, so changes do not reach it"
    observed = ready.get("observedGeneration") or dig(body, "status", "observedGeneration")
    if not ready or (observed or generation) != generation:
        return "progressing", "Flux has not reconciled it yet"
    if ready.get("status") == "True":
        return "healthy", ""
    failed = ready.get("status") == "False" and ready.get("reason") not in _WAITING
    stalled = condition(body, "Stalled").get("status") == "True"
    return "failed" if failed or stalled else "progressing", ready.get("message", "")


def _helm_release(body: Json) -> HelmRelease:
    namespace, name = body["metadata"]["namespace"], body["metadata"]["name"]
    return HelmRelease(labels_of(body)[PACKAGE_LABEL], namespace, name, *_release_state(body))


def _policy(body: Json) -> Policy:
    return Policy(body["metadata"]["name"], is_cozystacks_policy(body))


def _own_policy(body: Json) -> Json | None:
    if not is_cozystacks_policy(body):
        return None
    metadata = {key: value for key, value in body["metadata"].items() if key != "managedFields"}
    return body | {"metadata": metadata}


def _legacy_settings(body: Json) -> dict[str, str]:
    return {key: value for key, value in map_at(body, "data").items() if key in LEGACY_KEYS}


def _virtual_machine(body: Json) -> VirtualMachine | None:
    devices = map_at(body, "spec", "domain", "devices")
    held = (*list_at(devices, "gpus"), *list_at(devices, "hostDevices"))
    if not held or dig(body, "status", "phase") in ("Succeeded", "Failed"):
        return None
    name = f"{body['metadata']['namespace']}/{body['metadata']['name']}"
    return VirtualMachine(name, frozenset(dig(each, "deviceName", default="") for each in held))


PACKAGES = Query(PACKAGE, _package)
SOURCES = Query(PACKAGE_SOURCE, read_source)
HELM_RELEASES = Query(HELM_RELEASE, _helm_release, labels=PACKAGE_LABEL)
POLICIES = Query(CLUSTER_POLICY, _policy, metadata_only=True)
OWN_POLICIES = Query(CLUSTER_POLICY, _own_policy)
LEGACY_SETTINGS = Query(
    CONFIG_MAP, _legacy_settings, namespace="cozy-system", fields="metadata.name=cozystack"
)
VIRTUAL_MACHINES = Query(Kind("kubevirt.io", "VirtualMachineInstance"), _virtual_machine)


def packages(context: Context) -> Mapping[str, Json]:
    return {body["metadata"]["name"]: body for body in context.select(PACKAGES)}


def installed_sources(context: Context) -> Mapping[str, Source]:
    """Empty where they cannot be read: the tables then stand in."""
    try:
        return dict(context.select(SOURCES))
    except Unreadable:
        return {}


def running_release(context: Context) -> Release | None:
    """The newest release whose every PackageSource is installed.

    Image tags cannot tell: builds of the main branch carry the tag of the last release.
    """
    installed = installed_sources(context).keys()
    return next((each for each in reversed(RELEASES) if each.sources.keys() <= installed), None)


def version_of(body: Json, context: Context) -> str | None:
    label = dig(body, *RELEASE)
    if isinstance(label, str) and label:
        return label
    running = running_release(context)
    return running.name if running else None


def release_of(platform: Json | None, context: Context) -> Release:
    return closest_release(version_of(platform or {}, context) or "")


def platform_values(platform: Json | None, context: Context) -> Values | None:
    return Values.of(platform, release_of(platform, context)) if platform else None


def running_values(context: Context) -> Values | None:
    return platform_values(packages(context).get(PLATFORM), context)
