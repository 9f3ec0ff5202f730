"""AmdGPU: one DeviceConfig, or one for each pool."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from gitopsd.model.desired import Desired, Expansion, Mount
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import FieldPath, dig, merge_patch
from gitopsd.model.findings import Finding
from gitopsd.model.helm.spec import ChartRef, Declared, Install
from gitopsd.model.objects import VERSION_LABEL
from gitopsd.model.record import Json, Strict
from gitopsd.model.schema.validation import validate
from gitopsd.providers.amd.labels import is_dns_name
from gitopsd.providers.amd.releases import spelled
from gitopsd.providers.kubernetes.manifests import without_nulls

DEFAULT_NAMESPACE = "kube-amd-gpu"
RELEASE = "amd-gpu-operator"
_CHART = ChartRef("https://rocm.github.io/gpu-operator", "gpu-operator-charts", "")
_NO_DEVICE_CONFIG = {"crds": {"defaultCR": {"install": False, "upgrade": False}}}
_UNLESS_SERVED = {"resource.k8s.io/v1": {"draDriver": {"deviceClass": {"create": False}}}}
"""Helm claims to know this API whatever the cluster's version."""


class Pool(Strict):
    name: str = Field(description="The name of its DeviceConfig. A rename unloads the driver.")
    selector: dict[str, str] = Field({}, description="Node labels, added to config.selector.")
    config: dict[str, Any] = Field({}, description="A merge patch on the shared config.")


class AmdGPUSpec(Strict):
    operator_version: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$",
        description="The release of the operator that runs, such as v1.5.1.",
    )
    install: Install | None = None
    config: dict[str, Any] = Field({}, description="The spec of a DeviceConfig.")
    pools: list[Pool] = Field([], description="One DeviceConfig each.")


def expand(definition: Document) -> Expansion:
    spec, findings = validate(AmdGPUSpec, definition)
    if spec is None:
        return Expansion(findings=findings)
    if faults := list(_name_faults(definition, spec)):
        return Expansion(findings=[*findings, *faults])
    pools: list[FieldPath] = [("spec", "pools", index) for index in range(len(spec.pools))]
    objects = [_device_config(definition, spec, pool) for pool in pools or [()]]
    return Expansion(objects, [*findings, *declared(definition)[1]] if spec.install else findings)


def declared(definition: Document) -> tuple[Declared | None, list[Finding]]:
    """AMD's chart, less the DeviceConfig that it would make."""
    from gitopsd.providers.installs.declaring import operator_chart

    spec, _ = validate(AmdGPUSpec, definition)
    if spec is None or spec.install is None:
        return None, []
    version = spec.operator_version or ""
    chart = _CHART._replace(version=spelled(version) or version)
    namespace = definition.id.namespace or DEFAULT_NAMESPACE
    found, findings = operator_chart(definition, spec.install, chart, RELEASE, namespace)
    found = found and found._replace(forced=_NO_DEVICE_CONFIG, unless_served=_UNLESS_SERVED)
    return found, findings


def _name_faults(definition: Document, spec: AmdGPUSpec) -> Iterator[Finding]:
    seen = set()
    for index, pool in enumerate(spec.pools):
        path = ("spec", "pools", index, "name")
        if pool.name in seen:
            message = f'two pools are called "{pool.name}"'
            yield definition.finding("amd/pool-name", path, message, "Rename one, or merge them.")
        elif not is_dns_name(pool.name):
            message = f'"{pool.name}" cannot be the name of a DeviceConfig'
            hint = "Use lower-case letters, digits and dashes."
            yield definition.finding("amd/pool-name", path, message, hint)
        seen.add(pool.name)


def _device_config(definition: Document, spec: AmdGPUSpec, pool: FieldPath) -> Desired:
    """Reads the document itself: a null in a pool takes a shared setting away."""
    name = (*pool, "name") if pool else ("metadata", "name")
    config = dig(definition.body, "spec", "config", default={})
    mounts = [Mount(("spec",), ("spec", "config"))]
    if pool:
        config = merge_patch(config, dig(definition.body, *pool, "config", default={}))
        if selector := dig(definition.body, *pool, "selector"):
            config = merge_patch(config, {"selector": selector})
        mounts[:0] = [
            Mount(("spec", "selector"), (*pool, "selector")),
            Mount(("spec",), (*pool, "config")),
        ]
    mounts += [
        Mount(("metadata", "name"), name),
        Mount(("metadata", "namespace"), ("metadata", "namespace")),
        Mount(("metadata", "labels", VERSION_LABEL), ("spec", "operatorVersion")),
    ]
    metadata = {
        "name": dig(definition.body, *name),
        "namespace": definition.id.namespace or DEFAULT_NAMESPACE,
        "labels": {VERSION_LABEL: spec.operator_version} if spec.operator_version else None,
    }
    body: Json = {
        "apiVersion": "amd.com/v1alpha1",
        "kind": "DeviceConfig",
        "metadata": metadata,
        "spec": config,
    }
    return Desired(without_nulls(body), definition, tuple(mounts))
