"""The shortest AmdGPUs that want the DeviceConfigs of a running cluster."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gitopsd.model.live import Query
from gitopsd.model.objects import (
    ADOPT_ANNOTATION,
    API_VERSION,
    annotations_of,
    canonical,
    labels_of,
)
from gitopsd.model.paths import FieldPath, dig, with_value
from gitopsd.model.record import Json
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.releases import DEVICE_CONFIG
from gitopsd.providers.amd.running import labelled_version, running_version
from gitopsd.providers.base import Imported
from gitopsd.providers.context import Context

_OWNER_MARKS = {
    "meta.helm.sh/release-name": "Helm",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
}
# A default, but nobody guesses that a bare `driver` section switches the driver on.
_SPELLED_OUT = ("spec", "driver", "enable")


def _without_status(body: Json) -> Json | None:
    metadata = body["metadata"]
    if metadata.get("deletionTimestamp"):
        return None
    kept = {key: metadata.get(key) for key in ("name", "namespace", "labels", "annotations")}
    kept["managedFields"] = [
        {"manager": one.get("manager")} for one in metadata.get("managedFields", ())
    ]
    return {**{key: body.get(key) for key in ("apiVersion", "kind", "spec")}, "metadata": kept}


DEVICE_CONFIGS = Query(DEVICE_CONFIG, _without_status)


def import_definitions(context: Context) -> Imported:
    groups: dict[tuple[str, str | None], list[DeviceConfig]] = defaultdict(list)
    configs = [
        DeviceConfig(body, running_version(context) or labelled_version(body))
        for body in context.select(DEVICE_CONFIGS)
    ]
    configs.sort(key=lambda config: config.id)
    for config in configs:
        groups[config.id.namespace, config.version].append(config)
    steps = (step for config in configs for step in _steps(config, context))
    return Imported([_definition(group) for group in groups.values()], list(dict.fromkeys(steps)))


def _definition(configs: Sequence[DeviceConfig]) -> Json:
    first = configs[0]
    metadata: Json = {"name": first.id.name, "namespace": first.id.namespace}
    if any(_owner(config) for config in configs):
        metadata["annotations"] = {ADOPT_ANNOTATION: "true"}
    specs = {config.id.name: _shortest_spec(config) for config in configs}
    shared = _common(list(specs.values()))
    pools = [_pool(name, _beyond(spec, shared)) for name, spec in specs.items()]
    spec = {"operatorVersion": first.version, "config": shared, "pools": pools[1:] and pools}
    return {
        "apiVersion": API_VERSION,
        "kind": "AmdGPU",
        "metadata": metadata,
        "spec": {key: value for key, value in spec.items() if value},
    }


def _shortest_spec(config: DeviceConfig) -> Json:
    """Without each field that the CRD would fill in again as it is."""
    # The schema's models are slow to import, and only this command needs them here.
    from gitopsd.providers.schema import with_defaults

    def stored(body: Json) -> str:
        return canonical(with_defaults(body, config.version)["spec"])

    body = {**config.body, "spec": config.fields()}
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


def _owner(config: DeviceConfig) -> str | None:
    marks = {**labels_of(config.body), **annotations_of(config.body)}
    if marks.get("app.kubernetes.io/managed-by") == "Helm":
        return "Helm"
    if {"manager": "argocd-controller"} in config.body["metadata"]["managedFields"]:
        return "Argo CD"
    return next((owner for mark, owner in _OWNER_MARKS.items() if mark in marks), None)


def _steps(config: DeviceConfig, context: Context) -> Iterator[str]:
    owner = _owner(config)
    if owner == "Helm":
        release = dig(config.body, "metadata", "annotations", "meta.helm.sh/release-name")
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
    if config.version is None:
        yield "No running AMD GPU operator was found: set operatorVersion in the AmdGPU."
    if config.loads_driver and not config.driver_version:
        loaded = {node.labels.get(config.version_label, "") for node in context.nodes} - {""}
        have = f" Its nodes have {', '.join(sorted(loaded))}." if loaded else ""
        yield f"DeviceConfig {config} has no driver.version: pin it in a commit of its own.{have}"
