"""The shortest AmdGPUs that want the DeviceConfigs of a running cluster."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gitopsd.model.fields.paths import FieldPath, with_value
from gitopsd.model.live import Query, whole
from gitopsd.model.objects import (
    ADOPT_ANNOTATION,
    API_VERSION,
    annotations_of,
    canonical,
)
from gitopsd.model.ownership import HELM_RELEASE, tool_of
from gitopsd.model.record import Json
from gitopsd.providers.amd.checks.references import named
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.definition import RELEASE
from gitopsd.providers.amd.models import SCHEMAS
from gitopsd.providers.amd.releases import DEVICE_CONFIG
from gitopsd.providers.amd.running import is_operator, labelled_version, running_version
from gitopsd.providers.base import Imported
from gitopsd.providers.context import Context
from gitopsd.providers.imported_configs import as_manifest, config_maps
from gitopsd.providers.installs.importing import Vendors, with_install

# A default, but nobody guesses that a bare `driver` section switches the driver on.
_SPELLED_OUT = ("spec", "driver", "enable")


def import_definitions(context: Context, *, install: bool = False) -> Imported:
    groups: dict[tuple[str, str | None], list[DeviceConfig]] = defaultdict(list)
    configs = [
        DeviceConfig(body, running_version(context) or labelled_version(body))
        for body in context.select(Query(DEVICE_CONFIG, whole))
        if not body["metadata"].get("deletionTimestamp")
    ]
    configs.sort(key=lambda config: config.id)
    for config in configs:
        groups[config.id.namespace, config.version].append(config)
    steps = [step for config in configs if not install for step in _handover(config)]
    steps += (step for config in configs for step in _pinning(config, context))
    ids = [one.id for config in configs for one in named(config) if one.id.name]
    documents = [_definition(group, context) for group in groups.values()]
    for index, definition in enumerate(documents if install else ()):
        vendors = Vendors(is_operator, RELEASE, _own_values)
        documents[index], more = with_install(definition, vendors, context)
        steps += more
    documents += map(as_manifest, config_maps(ids, context))
    return Imported(documents, list(dict.fromkeys(steps)))


def _own_values(values: Json) -> Json:
    return {key: value for key, value in values.items() if key not in ("crds", "deviceConfig")}


def _definition(configs: Sequence[DeviceConfig], context: Context) -> Json:
    first = configs[0]
    metadata: Json = {"name": first.id.name, "namespace": first.id.namespace}
    if any(tool_of(config.body) for config in configs):
        metadata["annotations"] = {ADOPT_ANNOTATION: "true"}
    specs = {config.id.name: _pinned_spec(config, context) for config in configs}
    shared = _common(list(specs.values()))
    pools = [_pool(name, _beyond(spec, shared)) for name, spec in specs.items()]
    spec = {"operatorVersion": first.version, "config": shared, "pools": pools[1:] and pools}
    return {
        "apiVersion": API_VERSION,
        "kind": "AmdGPU",
        "metadata": metadata,
        "spec": {key: value for key, value in spec.items() if value},
    }


def _unpinned_versions(config: DeviceConfig, context: Context) -> list[str] | None:
    """What its nodes run where it names no version, with "" for a node that does not tell."""
    if config.driver_version or not config.loads_driver:
        return None
    nodes = config.select(context.nodes)
    return sorted({node.labels.get(config.version_label, "") for node in nodes})


def _pinned_spec(config: DeviceConfig, context: Context) -> Json:
    """Only a version that every node has: another would start a rollout."""
    spec = _shortest_spec(config)
    match _unpinned_versions(config, context):
        case [version] if version:
            spec = with_value(spec, ("driver", "version"), version)
    return spec


def _shortest_spec(config: DeviceConfig) -> Json:
    """Without each field that the CRD would fill in again as it is."""

    def stored(body: Json) -> str:
        return canonical(SCHEMAS.with_defaults(body, config.version)["spec"])

    header = {key: config.body[key] for key in ("apiVersion", "kind")}
    body = {**header, "metadata": {"name": config.id.name}, "spec": config.fields()}
    wanted = stored(body)
    for path in _fields(body["spec"], ("spec",)):
        shorter = with_value(body, path, None)
        if path != _SPELLED_OUT and stored(shorter) == wanted:
            body = shorter
    return dict(body["spec"])


def _fields(value: Json, path: FieldPath) -> Iterator[FieldPath]:
    """Parents first: a whole section can be a default."""
    for key, child in value.items():
        yield (*path, key)
        if isinstance(child, dict):
            yield from _fields(child, (*path, key))


def _common(specs: Sequence[Json]) -> Json:
    shared = {}
    for key, value in specs[0].items():
        values = [spec.get(key) for spec in specs]
        if len({canonical(one) for one in values}) == 1:
            shared[key] = value
        elif all(isinstance(one, dict) for one in values):
            shared[key] = _common([spec[key] for spec in specs])
            if not shared[key]:
                del shared[key]
    return shared


def _beyond(spec: Json, shared: Json) -> Json:
    return {
        key: _beyond(value, shared[key]) if key in shared else value
        for key, value in spec.items()
        if canonical(value) != canonical(shared.get(key))
    }


def _pool(name: str, config: Json) -> Json:
    pool: Json = {"name": name}
    if config.get("selector"):
        pool["selector"] = config.pop("selector")
    return {**pool, "config": config} if config else pool


def _handover(config: DeviceConfig) -> Iterator[str]:
    owner = tool_of(config.body)
    if owner == "Helm":
        release = annotations_of(config.body).get(HELM_RELEASE)
        yield (
            f"Helm made DeviceConfig {config}. After the first sync, set "
            "crds.defaultCR.install=false and crds.defaultCR.upgrade=false in the values of "
            f"{f'release {release}' if release else 'its release'}, so that no upgrade rewrites it."
        )
        yield (
            "Do not `helm uninstall` the AMD GPU operator: its hook deletes every DeviceConfig, "
            "which unloads their drivers."
        )
    elif owner:
        yield (
            f"{owner} manages DeviceConfig {config}. Switch its pruning off before you remove it "
            "there: a deletion unloads the driver."
        )


def _pinning(config: DeviceConfig, context: Context) -> Iterator[str]:
    if config.version is None:
        yield "No running AMD GPU operator was found: set operatorVersion in the AmdGPU."
    match _unpinned_versions(config, context):
        case [version] if version:
            yield (
                f"DeviceConfig {config} has no driver.version. It is pinned here to {version}, "
                "which all its nodes have: the first plan shows that field, and touches no node."
            )
        case [*versions]:
            known = ", ".join(filter(None, versions))
            have = f" Its nodes have {known}." if known else ""
            yield f"DeviceConfig {config} has no driver.version: pin it in a later commit.{have}"
