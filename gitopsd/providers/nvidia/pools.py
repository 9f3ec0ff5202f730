"""Which live resource gives each NVIDIA node its driver."""

from collections.abc import Iterator

from gitopsd.model.fleet import Pool
from gitopsd.providers.context import Context
from gitopsd.providers.nvidia.names import DOMAIN
from gitopsd.providers.nvidia.queries import POOLS
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import has_gpu, live_policies, selector_of

_RUNNING = "nvidia.com/cuda.driver-version.full"


def pools(context: Context) -> Iterator[Pool]:
    nodes = [node for node in context.nodes if has_gpu(node)]
    if not nodes:
        return
    policy = next(iter(live_policies(context)), None)
    driver = Section.spec_of(policy.body if policy else {})["driver"]
    by_pools = driver["useNvidiaDriverCRD"].flag()
    # The default pool, which has no selector, takes only the nodes that no other has.
    for pool in sorted(context.select(POOLS), key=lambda one: not selector_of(one.body)):
        selector = selector_of(pool.body)
        members = [node for node in nodes if by_pools and node.matches(selector)]
        nodes = [node for node in nodes if not (by_pools and node.matches(selector))]
        version = Section.spec_of(pool.body)["version"].text()
        yield Pool(f"NVIDIADriver {pool.name}", DOMAIN, members, version, _RUNNING)
    if policy and not by_pools:
        version = driver["version"].text() if driver.enabled(True) else ""
        yield Pool(f"ClusterPolicy {policy.name}", DOMAIN, nodes, version, _RUNNING)
    else:
        yield Pool("NVIDIA, in no pool", DOMAIN, nodes, "", _RUNNING)
