"""Which live DeviceConfig gives each AMD node its driver."""

from collections.abc import Iterator

from gitopsd.model.fleet import Pool
from gitopsd.model.live import Query, whole
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.releases import DEVICE_CONFIG, RESOURCE_DOMAIN
from gitopsd.providers.context import Context


def pools(context: Context) -> Iterator[Pool]:
    nodes = {node.name: node for node in context.nodes}
    for body in context.select(Query(DEVICE_CONFIG, whole)):
        config = DeviceConfig(body, None)
        members = [nodes.pop(node.name) for node in config.select(nodes.values())]
        name = f"DeviceConfig {body['metadata']['name']}"
        version = config.driver_version if config.loads_driver else ""
        yield Pool(name, RESOURCE_DOMAIN, members, version, config.version_label)
    others = [node for node in nodes.values() if node.devices.get(f"{RESOURCE_DOMAIN}/gpu")]
    yield Pool("AMD, in no pool", RESOURCE_DOMAIN, others)
