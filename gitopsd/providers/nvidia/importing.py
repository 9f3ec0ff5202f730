"""A running ClusterPolicy and its NVIDIADrivers as the shortest NvidiaGPU."""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import yaml
from pydantic import ValidationError

from gitopsd.model.documents import Document, Nowhere
from gitopsd.model.fields.paths import dig, with_value
from gitopsd.model.live import Query, Unreadable, whole
from gitopsd.model.objects import (
    ADOPT_ANNOTATION,
    API_VERSION,
    CONFIG_MAP,
    VERSION_LABEL,
    Kind,
    ObjectId,
    annotations_of,
    canonical,
    labels_of,
)
from gitopsd.model.ownership import FLUX_RELEASE_NAMESPACE, HELM_NAMESPACE, HELM_RELEASE, tool_of
from gitopsd.model.record import Json
from gitopsd.providers.base import Imported
from gitopsd.providers.context import Context
from gitopsd.providers.imported_configs import as_manifest, config_maps
from gitopsd.providers.installs.importing import Vendors, with_install
from gitopsd.providers.nvidia.chart.mapping import default_spec
from gitopsd.providers.nvidia.checks.references import references
from gitopsd.providers.nvidia.daemonsets.prediction import uses_pools
from gitopsd.providers.nvidia.definition import TimeSlicing
from gitopsd.providers.nvidia.expansion import SLICING_KEY, expand, slicing_data, slicing_name
from gitopsd.providers.nvidia.inheritance import inherited_spec
from gitopsd.providers.nvidia.models import SCHEMAS
from gitopsd.providers.nvidia.names import (
    CLUSTER_POLICY,
    DEFINITION,
    NVIDIA_DRIVER,
    OPERATOR,
    USUAL_NAMESPACE,
)
from gitopsd.providers.nvidia.releases import NEWEST, find_release
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import (
    labelled_version,
    live_policies,
    operator_namespace,
    running_version,
)
from gitopsd.providers.wording import listed

_CHART_CONFIGS = ("devicePlugin", "migManager", "dcgmExporter")
_OPERATORS_VALUES = """operator nfd node-feature-discovery platform psa nameOverride driver.manager
    validator.repository validator.image validator.version gpuCluster draDriver"""
_COZYSTACK_NAMESPACE = "cozy-gpu-operator"


def definitions_for(context: Context, *, install: bool = False) -> Imported:
    policies = live_policies(context)
    if not policies or _made_by_cozystack(policies[0].body):
        return Imported()
    live = _whole(CLUSTER_POLICY, context)[policies[0].name]
    version = running_version(context) or labelled_version(live) or NEWEST.version
    namespace = operator_namespace(context) or annotations_of(live).get(HELM_NAMESPACE)
    metadata: Json = {"name": policies[0].name, "namespace": namespace or USUAL_NAMESPACE}
    pools = _whole(NVIDIA_DRIVER, context)
    drivers = [pools[name] for name in sorted(pools)] if uses_pools(Section.spec_of(live)) else []
    if any(map(tool_of, (live, *drivers))):
        metadata["annotations"] = {ADOPT_ANNOTATION: "true"}
    spec = {"operatorVersion": version, "policy": _policy_patch(live, version)}
    definition = {"apiVersion": API_VERSION, "kind": DEFINITION, "metadata": metadata, "spec": spec}
    definition = _with_time_slicing(definition, context)
    documents = _with_pools(definition, live, drivers, version)
    named = _named(documents[0], (live, *drivers))
    configs = config_maps(named, context)
    steps = list(_handover(live, drivers, configs, version))
    if install:
        vendors = Vendors(lambda id: id.name == OPERATOR, OPERATOR, _own_values)
        documents[0], steps = with_install(documents[0], vendors, context)
    steps += _left_out(named)
    if len(policies) > 1:
        ignored = listed([policy.name for policy in policies[1:]])
        steps.append(f"Delete the ClusterPolicies that the operator ignores: {ignored}.")
    return Imported([*documents, *map(as_manifest, configs)], steps)


def _own_values(values: Json) -> Json:
    """Those that reach more than the ClusterPolicy, and the ConfigMaps that are imported."""
    kept: Json = {}
    for path in (tuple(name.split(".")) for name in _OPERATORS_VALUES.split()):
        if (value := dig(values, *path)) is not None:
            kept = with_value(kept, path, value)
    return kept


def _whole(kind: Kind, context: Context) -> dict[str, Json]:
    return {body["metadata"]["name"]: body for body in context.select(Query(kind, whole))}


def _made_by_cozystack(policy: Json) -> bool:
    namespaces = (
        annotations_of(policy).get(HELM_NAMESPACE),
        labels_of(policy).get(FLUX_RELEASE_NAMESPACE),
    )
    return _COZYSTACK_NAMESPACE in namespaces


def _defaulted(like: Json, spec: Json, version: str) -> Json:
    """The spec as the API server would store it in a resource of that kind."""
    body = {"apiVersion": like["apiVersion"], "kind": like["kind"], "metadata": {"name": "-"}}
    stored: Json = SCHEMAS.with_defaults({**body, "spec": spec}, version)["spec"]
    return stored


def _shortest_patch(base: Json, live: Json, version: str) -> Json:
    return _difference(_defaulted(live, base, version), _defaulted(live, live["spec"], version))


def _difference(base: Json, target: Json) -> Json:
    """The merge patch from one to the other."""
    patch: Json = {key: None for key in base if key not in target}
    for key, value in target.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            if nested := _difference(base[key], value):
                patch[key] = nested
        elif canonical(value) != canonical(base.get(key)):
            patch[key] = value
    return patch


def _policy_patch(live: Json, version: str) -> Any:
    patch = _shortest_patch(default_spec(version), live, version)
    driver = Section.spec_of(live)["driver"]
    if driver.enabled(True) and driver["version"].value:
        return with_value(patch, ("driver", "version"), driver["version"].value)
    return patch


def _plugin_file(body: Json) -> str:
    return str(dig(body, "data", SLICING_KEY, default=""))


def _with_time_slicing(definition: Json, context: Context) -> Json:
    """Only for a ConfigMap that `timeSlicing` made: any other name would change the policy."""
    path = ("spec", "policy", "devicePlugin", "config")
    config, metadata = Section(dig(definition, *path)), definition["metadata"]
    name = config["name"].text()
    ours = re.fullmatch(r"[a-z0-9.-]+-time-slicing-[0-9a-f]{10}", name)
    if not ours or config["default"].text() != SLICING_KEY:
        return definition
    query = Query(CONFIG_MAP, _plugin_file, metadata["namespace"], fields=f"metadata.name={name}")
    try:
        file = yaml.safe_load(next(iter(context.select(query)), ""))
        settings = Section(dig(file, "sharing", "timeSlicing"))
        resources = [resource["name"].value for resource in settings["resources"].items()]
        replicas = settings["resources"][0]["replicas"].value
        fields = {**settings.mapping(), "resources": resources, "replicas": replicas}
        slicing = TimeSlicing.model_validate(fields)
    except (Unreadable, yaml.YAMLError, ValidationError):
        return definition
    if slicing_name(metadata["name"], slicing_data(slicing)) != name:
        return definition
    short = slicing.model_dump(by_alias=True, exclude_defaults=True)
    return _without(with_value(definition, ("spec", "timeSlicing"), short), path)


def _without(document: Json, path: tuple[str, ...]) -> Json:
    """Also drops the section that this leaves empty."""
    rest: Json = with_value(document, path, None)
    return rest if dig(rest, *path[:-1]) else with_value(rest, path[:-1], None)


def _with_pools(definition: Json, live: Json, drivers: Sequence[Json], version: str) -> list[Json]:
    if not drivers:
        return [definition]
    inherited = inherited_spec(live["spec"], find_release(version) or NEWEST)
    pools = []
    for driver in drivers:
        patch = _shortest_patch(inherited, driver, version)
        pool = {"name": driver["metadata"]["name"], "nodeSelector": patch.pop("nodeSelector", None)}
        pools.append({key: value for key, value in {**pool, "driver": patch}.items() if value})
    pooled = with_value(definition, ("spec", "driverPools"), pools)
    pooled = _without(pooled, ("spec", "policy", "driver", "useNvidiaDriverCRD"))
    made = [each.body for each in expand(Document(pooled, Nowhere())).objects][-len(drivers) :]
    stored = [
        [_defaulted(body, body.get("spec", {}), version) for body in side]
        for side in (made, drivers)
    ]
    if canonical(stored[0]) == canonical(stored[1]):
        return [pooled]
    return [definition, *(_manifest(driver, version) for driver in drivers)]


def _manifest(driver: Json, version: str) -> Json:
    """For an NVIDIADriver that no pool can express."""
    metadata: Json = {"name": driver["metadata"]["name"], "labels": {VERSION_LABEL: version}}
    if tool_of(driver):
        metadata["annotations"] = {ADOPT_ANNOTATION: "true"}
    return {**{key: driver[key] for key in ("apiVersion", "kind", "spec")}, "metadata": metadata}


def _handover(
    live: Json, drivers: Sequence[Json], configs: Sequence[Json], version: str
) -> Iterator[str]:
    owners = set(filter(None, map(tool_of, (live, *drivers))))
    for owner in sorted(owners - {"Helm"}):
        yield (
            f"Before the first sync, switch off pruning of the NVIDIA resources in {owner}, then "
            "remove them from its source: deleting a ClusterPolicy removes every driver."
        )
    if "Helm" not in owners:
        return
    yield (
        "Sync first. gitopsd then marks the ClusterPolicy helm.sh/resource-policy: keep, "
        "without which Helm would delete it, and every driver with it."
    )
    values = ["clusterPolicy.deployCR=false"]
    if "Helm" in map(tool_of, drivers):
        values.append("driver.nvidiaDriverCRD.deployDefaultCR=false")
    helms = {body["metadata"]["name"] for body in configs if tool_of(body) == "Helm"}
    mounting = (it for it in _CHART_CONFIGS if dig(live, "spec", it, "config", "name") in helms)
    values += [f"{section}.config.create=false" for section in mounting]
    if not (find_release(version) or NEWEST).chart_can_omit_policy:
        yield (
            f"The chart of {version} always renders the ClusterPolicy: run no `helm upgrade`, "
            "which would fail halfway or change the driver, except one to "
            f"{NEWEST.version} with {' and '.join(values)}."
        )
    elif FLUX_RELEASE_NAMESPACE in labels_of(live):
        yield f"Then set {' and '.join(values)} in the values of the Flux HelmRelease."
    else:
        marks = annotations_of(live)
        words = ["helm", "upgrade", marks.get(HELM_RELEASE, "gpu-operator"), "nvidia/gpu-operator"]
        words += ["-n", marks.get(HELM_NAMESPACE, USUAL_NAMESPACE), "--version", version]
        words += ["--reset-then-reuse-values", "--set", ",".join(values)]
        yield f"Then take it out of the Helm release: {shlex.join(words)}"
    yield (
        "Never `helm uninstall` the release. That deletes the operator, and whatever is still in "
        "the release, whichever annotations it has. With operator.cleanupCRD its hook also deletes "
        "the ClusterPolicy CRD, and so every driver."
    )


def _named(definition: Json, resources: Sequence[Json]) -> list[ObjectId]:
    """What the resources need, and the definition does not make."""
    made = {each.id.name for each in expand(Document(definition, Nowhere())).objects}
    named = {id for body in resources for id in references(body) if id.name not in made}
    return [id._replace(namespace=definition["metadata"]["namespace"]) for id in sorted(named)]


def _left_out(named: Sequence[ObjectId]) -> Iterator[str]:
    if secrets := [str(id) for id in named if id.type != CONFIG_MAP]:
        yield f"The policy names {listed(secrets)}. Secrets are not imported: add them encrypted."
