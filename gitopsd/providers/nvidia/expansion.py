"""An NvidiaGPU as a ClusterPolicy, a time-slicing ConfigMap and NVIDIADrivers."""

from collections.abc import Iterator, Sequence

import yaml

from gitopsd.model.desired import Desired, Expansion, Mount
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig, merge_patch
from gitopsd.model.findings import Finding, errors
from gitopsd.model.objects import VERSION_LABEL, digest
from gitopsd.model.record import Json
from gitopsd.model.schema.validation import validate
from gitopsd.providers.kubernetes.manifests import without_nulls
from gitopsd.providers.nvidia.chart.mapping import default_spec
from gitopsd.providers.nvidia.definition import DriverPool, NvidiaGPUSpec, TimeSlicing
from gitopsd.providers.nvidia.inheritance import INHERITED, RENAMED, pool_spec
from gitopsd.providers.nvidia.names import DEFINITION, PLUGIN_CONFIG, USUAL_NAMESPACE
from gitopsd.providers.nvidia.releases import NEWEST, find_release, spelled

SLICING_KEY = "any"
_NEVER_LENT = ("default", "nodeSelector", "nodeAffinity")
_UNSHARED = "version: v1\n"
_POLICY = ("spec", "policy")
_SLICING = ("spec", "timeSlicing")
_POOLS = ("spec", "driverPools")
_VERSION = Mount(("metadata", "labels", VERSION_LABEL), ("spec", "operatorVersion"))
_NAME = Mount(("metadata", "name"), ("metadata", "name"))


def expand(definition: Document, defaults: Json | None = None) -> Expansion:
    """`defaults` stands in for the ClusterPolicy spec of the release's table."""
    wanted, findings = validate(NvidiaGPUSpec, definition)
    if wanted is None:
        return Expansion(findings=findings)
    version = spelled(wanted.operator_version or NEWEST.version)
    findings = [*findings, *_contradictions(definition, wanted, version)]
    if errors(findings):
        return Expansion(findings=findings)

    # From the document, since the model has lost the nulls that remove defaults.
    patch = dig(definition.body, *_POLICY, default={})
    spec = merge_patch(defaults or default_spec(version), patch)
    mounts = [Mount(("spec",), _POLICY), _VERSION, _NAME]
    others = []
    if _slices(wanted):
        others.append(_slicing_config(definition, wanted))
        config = {"name": others[0].id.name, "default": SLICING_KEY}
        spec = merge_patch(spec, {"devicePlugin": {"config": config}})
        mounts.insert(0, Mount(("spec", "devicePlugin", "config"), _SLICING))
    if wanted.driver_pools:
        spec = merge_patch(spec, {"driver": {"useNvidiaDriverCRD": True}})
        mounts.insert(0, Mount(("spec", "driver", "useNvidiaDriverCRD"), _POOLS))
        indexes, lender = range(len(wanted.driver_pools)), _lender(wanted.driver_pools)
        others += [_pool(definition, index, spec, version, lender) for index in indexes]
    body = {
        "apiVersion": "nvidia.com/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": definition.id.name, "labels": {VERSION_LABEL: version}},
        "spec": without_nulls(spec),
    }
    return Expansion([Desired(body, definition, mounts), *others], findings)


def slicing_data(slicing: TimeSlicing) -> dict[str, str]:
    """The device plugin's configuration file."""
    options = slicing.model_dump(
        by_alias=True, exclude_defaults=True, exclude={"replicas", "resources"}
    )
    resources = [{"name": name, "replicas": slicing.replicas} for name in slicing.resources]
    config = {"version": "v1", "sharing": {"timeSlicing": {**options, "resources": resources}}}
    return {SLICING_KEY: yaml.safe_dump(config, sort_keys=False)}


def slicing_name(definition_name: str, data: dict[str, str]) -> str:
    """The plugin reads its file once, and only a new name restarts it."""
    return f"{definition_name}-time-slicing-{digest(data)[:10]}"


def pool_slicing_keys(definition: Document) -> Iterator[tuple[int, str, str]]:
    """Of each pool with time-slicing of its own: its place, its name and its ConfigMap key."""
    pools = dig(definition.body, *_POOLS) if definition.body["kind"] == DEFINITION else None
    for index, pool in enumerate(pools or ()):
        if pool.get("timeSlicing"):
            key = dig(pool, "nodeSelector", PLUGIN_CONFIG, default=pool["name"])
            yield index, pool["name"], key


def _slices(wanted: NvidiaGPUSpec) -> bool:
    return bool(wanted.time_slicing) or any(pool.time_slicing for pool in wanted.driver_pools)


def _slicing_config(definition: Document, wanted: NvidiaGPUSpec) -> Desired:
    data = slicing_data(wanted.time_slicing) if wanted.time_slicing else {SLICING_KEY: _UNSHARED}
    mounts = [Mount(("data", SLICING_KEY), _SLICING)]
    for index, _, key in pool_slicing_keys(definition):
        if slicing := wanted.driver_pools[index].time_slicing:
            data[key] = slicing_data(slicing)[SLICING_KEY]
            mounts.append(Mount(("data", key), (*_POOLS, index, "timeSlicing")))
    name = slicing_name(definition.id.name, data)
    metadata = {"name": name, "namespace": definition.id.namespace or USUAL_NAMESPACE}
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
    namespace = Mount(("metadata", "namespace"), ("metadata", "namespace"))
    return Desired(body, definition, (*mounts, namespace))


def _pool(
    definition: Document, index: int, policy: Json, version: str, lender: int | None
) -> Desired:
    here: FieldPath = (*_POOLS, index)
    pool = dig(definition.body, *here)
    patch, sources = pool.get("driver") or {}, [(*here, "driver")]
    if lender is not None and not _names_image(policy, patch):
        sources.append((*_POOLS, lender, "driver"))
        lent = dig(definition.body, *sources[1])
        patch = _patched({key: lent[key] for key in lent if key not in _NEVER_LENT}, patch)
    spec = pool_spec(policy, patch, find_release(version) or NEWEST)
    if pool.get("nodeSelector"):
        spec["nodeSelector"] = pool["nodeSelector"]
    body = {
        "apiVersion": "nvidia.com/v1alpha1",
        "kind": "NVIDIADriver",
        "metadata": {"name": pool["name"], "labels": {VERSION_LABEL: version}},
        "spec": without_nulls(spec),
    }
    mounts = (
        Mount(("spec", "nodeSelector"), (*here, "nodeSelector")),
        *(Mount(("spec",), source) for source in sources),
        *(Mount(("spec", *field), (*here, "driver", *name)) for field, name in RENAMED.items()),
        *(Mount(("spec", *field), (*_POLICY, *source)) for field, source in INHERITED.items()),
        Mount(("metadata", "name"), (*here, "name")),
        _VERSION,
    )
    return Desired(body, definition, mounts)


def _lender(pools: Sequence[DriverPool]) -> int | None:
    """The pool that stands in for `policy.driver` where that names no image, as after an import."""
    able = (index for index, pool in enumerate(pools) if pool.driver.get("repository"))
    return min(able, key=lambda index: pools[index].driver.get("default") is not True, default=None)


def _names_image(policy: Json, patch: Json) -> bool:
    driver = merge_patch(policy.get("driver"), patch)
    return bool(driver.get("repository")) or "/" in str(driver.get("image", ""))


def _patched(first: Json, second: Json) -> Json:
    """Two merge patches as one. Its nulls stay."""
    maps = (key for key in second if all(isinstance(p.get(key), dict) for p in (first, second)))
    return first | second | {key: _patched(first[key], second[key]) for key in maps}


def _contradictions(definition: Document, wanted: NvidiaGPUSpec, version: str) -> Iterator[Finding]:
    if wanted.operator_version is None:
        yield definition.finding(
            "nvidia/unpinned-operator",
            ("spec",),
            f"operatorVersion is not set, so the defaults of {version} are used",
            "Set spec.operatorVersion to the operator that runs: an upgrade of gitopsd may "
            "otherwise change every default.",
            "warning",
        )
    if _slices(wanted) and dig(wanted.policy, "devicePlugin", "config", "name"):
        yield definition.finding(
            "nvidia/time-slicing-conflict",
            (*_POLICY, "devicePlugin", "config", "name"),
            "timeSlicing and policy.devicePlugin.config.name both configure the device plugin",
            "Remove one. Your own ConfigMap can hold the time-slicing settings too.",
        )
    taken = {SLICING_KEY}
    for index, name, key in pool_slicing_keys(definition):
        if key in taken:
            yield definition.finding(
                "nvidia/time-slicing-conflict",
                (*_POOLS, index, "timeSlicing"),
                f'the time-slicing of pool {name} needs the key "{key}", which is taken',
                f"Select the pool by {PLUGIN_CONFIG}, with a value of its own.",
            )
        taken.add(key)
    names = [pool.name for pool in wanted.driver_pools]
    first = {name: index for index, name in reversed(list(enumerate(names)))}
    paced_alone = (find_release(version) or NEWEST).pools_upgrade_alone
    for index, pool in enumerate(wanted.driver_pools):
        if first[pool.name] != index:
            yield definition.finding(
                "nvidia/duplicate-pool",
                (*_POOLS, index, "name"),
                f'two driver pools are named "{pool.name}"',
                "Give each pool its own name.",
            )
        if "upgradePolicy" in pool.driver and not paced_alone:
            yield definition.finding(
                "nvidia/pool-upgrade-policy",
                (*_POOLS, index, "driver", "upgradePolicy"),
                f"under operator {version} all driver pools share one upgrade policy",
                f"Move it to policy.driver.upgradePolicy, or run operator {NEWEST.version}.",
            )
