"""The Secrets, ConfigMaps and CRDs that a DeviceConfig needs."""

from collections.abc import Iterator
from typing import NamedTuple

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.fields.paths import FieldPath, format_path
from gitopsd.model.findings import Finding, Severity
from gitopsd.model.live import Query, Unreadable
from gitopsd.model.objects import CRD, SECRET, Kind, ObjectId
from gitopsd.model.record import Json
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.releases import EXPORTER, Reference
from gitopsd.providers.context import Context
from gitopsd.providers.made_secrets import will_be_made

_SERVICE_MONITOR = Kind("monitoring.coreos.com", "ServiceMonitor")
_SERVICE_MONITOR_CRD = ObjectId(*CRD, "", "servicemonitors.monitoring.coreos.com")


class Named(NamedTuple):
    reference: Reference
    path: FieldPath
    id: ObjectId
    """Its name is empty where the reference has none."""


def named(config: DeviceConfig) -> Iterator[Named]:
    for reference in config.release.references:
        listed = [(*reference.path, index) for index in range(len(config.items(*reference.path)))]
        for path in listed or [reference.path]:
            if config.has(*path):
                id = ObjectId(*reference.kind, config.id.namespace, config.text(*path, "name"))
                yield Named(reference, ("spec", *path), id)


def check_references(
    desired: Desired, config: DeviceConfig, objects: DesiredSet, context: Context
) -> Iterator[Finding]:
    for one in named(config):
        if not _in_use(config, one.reference):
            continue
        if one.id.name:
            yield from _check_exists(desired, one, objects, context)
        elif not one.reference.name_optional:
            message = f"{format_path(one.path)} names no Secret, which stops the operator"
            hint = "Give it a name, or remove it."
            yield desired.finding("amd/unnamed-reference", one.path, message, hint)
    yield from _check_service_monitor(desired, config, objects, context)


def _in_use(config: DeviceConfig, reference: Reference) -> bool:
    match reference.path[0]:
        case "commonConfig":
            return True
        case "driver":
            return config.loads_driver
        case "remediationWorkflow":
            return config.remediates
        case "metricsExporter" if reference.path[1] == "rbacConfig":
            return config.runs(EXPORTER) and config.is_on("metricsExporter", "rbacConfig")
        case section:
            return any(operand.section == section for operand in config.operands)


def _check_exists(
    desired: Desired, one: Named, objects: DesiredSet, context: Context
) -> Iterator[Finding]:
    id, path = one.id, (*one.path, "name")
    if objects.get(id) or will_be_made(id, objects):
        return
    exists = _exists(id, context)
    # Secrets are rarely kept in Git, so only a cluster can say that one is missing.
    if exists or (exists is None and id.type == SECRET):
        return
    absence = "is not in Git" if exists is None else "does not exist"
    outcome = "the operator stops" if one.reference.checked else "its pods may not start"
    message = f"{id.kind} {id.namespace}/{id.name} {absence}; without it {outcome}"
    hint = f"Create it in namespace {id.namespace}, or correct {format_path(path)}."
    severity: Severity = "error" if exists is False and one.reference.checked else "warning"
    yield desired.finding("amd/missing-reference", path, message, hint, severity)


def _name(body: Json) -> str:
    return str(body["metadata"]["name"])


def _exists(id: ObjectId, context: Context) -> bool | None:
    """None where no cluster can be asked."""
    if context.live is None:
        return None
    try:
        return id.name in context.select(Query(id.type, _name, id.namespace, metadata_only=True))
    except Unreadable:
        return None


def _check_service_monitor(
    desired: Desired, config: DeviceConfig, objects: DesiredSet, context: Context
) -> Iterator[Finding]:
    path = ("metricsExporter", "prometheus", "serviceMonitor")
    if not (context.live and config.runs(EXPORTER) and config.is_on(*path)):
        return
    if not objects.get(_SERVICE_MONITOR_CRD) and not context.live.serves(_SERVICE_MONITOR):
        yield desired.finding(
            "amd/no-service-monitor-crd",
            ("spec", *path, "enable"),
            "the cluster has no ServiceMonitor CRD; without it the operator stops",
            "Install the Prometheus operator's CRDs first, or set enable: false.",
        )
