"""Whether a DeviceConfig works. Its `Ready` only says that the operator wrote its children."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from gitopsd.model.clock import now
from gitopsd.model.fields.paths import dig
from gitopsd.model.health import Health, HealthState, NodeProgress
from gitopsd.model.record import Json
from gitopsd.providers.amd.changes.remedies import remedies
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.releases import EXPORTER, NODE_DONE, NODE_FAILED, NODE_WAITING, PLUGIN
from gitopsd.providers.wording import listed

_TIME_TO_REACT = timedelta(minutes=1)
_COUNTERS = ("availableNumber", "desiredNumber")


def health_of(config: DeviceConfig) -> Health:
    nodes = _nodes(config)
    state, message = _verdict(config, nodes)
    return Health(state=state, message=message, nodes=nodes, remedies=remedies(config, nodes))


def _verdict(config: DeviceConfig, nodes: Sequence[NodeProgress]) -> tuple[HealthState, str]:
    body = config.body
    if dig(body, "metadata", "deletionTimestamp"):
        return "progressing", "being deleted; it goes once the driver is unloaded"
    if stuck := [f"{node.name} ({node.detail})" for node in nodes if node.state == "stuck"]:
        return "failed", f"the driver rollout is stuck on {listed(stuck, 5)}"
    error = _condition(body, "Error")
    if error.get("status") == "True" and not _just_edited(body):
        return "failed", str(error.get("message") or error.get("reason") or "the operator failed")
    if not dig(body, "status"):
        return "progressing", "the AMD GPU operator has not reported on it yet"
    current = dig(body, "status", "observedGeneration") == dig(body, "metadata", "generation")
    if not current or _condition(body, "Ready").get("status") != "True":
        return "progressing", "the operator has not completed the current spec; see its log"
    done = sum(node.state == "done" for node in nodes)
    if done < len(nodes):
        driver = f"driver {config.driver_version}".strip()
        return "progressing", f"{done} of {len(nodes)} nodes have {driver}{_why_idle(config)}"
    if lacking := _lacking(config):
        return "progressing", ", ".join(lacking)
    return "healthy", ""


def _why_idle(config: DeviceConfig) -> str:
    if not config.has_upgrade_policy:
        return "; with no upgrade policy, a node keeps its driver until it is relabelled"
    return "; maxUnavailableNodes lets no further node start" if config.upgrades_stall else ""


def _entries(value: Any) -> list[Json]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _condition(body: Json, name: str) -> Json:
    conditions = _entries(dig(body, "status", "conditions"))
    return next((condition for condition in conditions if condition.get("type") == name), {})


def _just_edited(body: Json) -> bool:
    """Conditions carry no generation, so right after a fix the old Error looks current."""
    writes = _entries(dig(body, "metadata", "managedFields"))
    edited, reported = (
        max((w.get("time", "") for w in writes if dig(w, "fieldsV1", part)), default="")
        for part in ("f:spec", "f:status")
    )
    return bool("" < reported < edited) and now() - datetime.fromisoformat(edited) < _TIME_TO_REACT


def _nodes(config: DeviceConfig) -> tuple[NodeProgress, ...]:
    modules = dig(config.body, "status", "nodeModuleStatus")
    # With the driver off, v1.3 leaves nodes in Install-In-Progress for ever.
    if not config.loads_driver or not isinstance(modules, dict):
        return ()
    return tuple(_node(name, modules[name], config.driver_version) for name in sorted(modules))


def _node(name: str, module: Any, version: str) -> NodeProgress:
    word = str(dig(module, "status", default=""))
    image = str(dig(module, "containerImage", default=""))
    if word in NODE_FAILED:
        return NodeProgress(name=name, state="stuck", detail=word)
    if word == NODE_WAITING:
        return NodeProgress(name=name, state="waiting", detail=word)
    if word not in NODE_DONE or not image:
        detail = "no driver loaded yet" if word in NODE_DONE else word
        return NodeProgress(name=name, state="working", detail=detail)
    if version and not image.endswith((f"-{version}", f":{version}")):
        return NodeProgress(name=name, state="waiting", detail=f"has {image.rpartition(':')[2]}")
    return NodeProgress(name=name, state="done", detail=word)


def _lacking(config: DeviceConfig) -> list[str]:
    """The counters of a part that is off are never reset, so they are not read."""
    parts = {
        "driver": config.loads_driver,
        "devicePlugin": config.runs(PLUGIN),
        "metricsExporter": config.runs(EXPORTER),
    }
    counts = {
        part: [dig(config.body, "status", part, n, default=0) for n in _COUNTERS]
        for part, is_on in parts.items()
        if is_on
    }
    return [
        f"{part}: {available} of {desired} available"
        for part, (available, desired) in counts.items()
        if available != desired
    ]
