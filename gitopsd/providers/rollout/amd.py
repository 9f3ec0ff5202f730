"""Each AMD node's driver. With the upgrade policy off, KMM loads what a node's label names."""

from collections.abc import Iterator
from dataclasses import replace

from gitopsd.model.fields.paths import dig
from gitopsd.model.live import Query, whole
from gitopsd.model.rollout.drivers import Driver, Edit, Levers, OperatorStep
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.releases import DEVICE_CONFIG, RESOURCE_DOMAIN
from gitopsd.providers.context import Context
from gitopsd.providers.rollout import occupied

_MODULE_READY = "kmm.node.kubernetes.io/{namespace}.{name}.ready"


def drivers(context: Context) -> Iterator[Driver]:
    for body in context.select(Query(DEVICE_CONFIG, whole)):
        config = DeviceConfig(body, None)
        if config.loads_driver:
            for driver in occupied(config.select(context.nodes), RESOURCE_DOMAIN, context):
                yield _observed(driver, config)


def _observed(driver: Driver, config: DeviceConfig) -> Driver:
    labels, goal = driver.node.labels, config.driver_version
    named = labels.get(config.version_label, "")
    module = dig(config.body, "status", "nodeModuleStatus", driver.node.name)
    image = str(dig(module, "containerImage", default=""))
    ready_label = _MODULE_READY.format(namespace=config.id.namespace, name=config.id.name)
    loaded = ready_label in labels and image.endswith((f"-{named}", f":{named}"))
    step: OperatorStep = "settled" if named == goal else "asked"
    return replace(
        driver,
        scope=str(config.id),
        goal=f"{config.id} {goal}",
        running=named and f"{config.id} {named}",
        ready=loaded,
        # Under its own policy the operator passes over a cordoned node, and takes the others.
        step="unknown" if config.has_upgrade_policy else step,
        held=named != goal,
        detail=_detail(config, named, loaded),
        namespace=config.id.namespace,
        levers=Levers(start=Edit({config.version_label: goal})),
    )


def _detail(config: DeviceConfig, named: str, loaded: bool) -> str:
    if config.has_upgrade_policy:
        return "driver.upgradePolicy is on, so the operator upgrades it"
    return "" if loaded else f"KMM has not loaded driver {named}".strip()
