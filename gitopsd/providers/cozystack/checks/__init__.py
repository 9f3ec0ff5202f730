"""What Cozystack accepts, and then fails on or silently ignores."""

from collections.abc import Iterator

from gitopsd.model.findings import Finding
from gitopsd.providers.cozystack.checks import cluster, gpu, names, packages, values
from gitopsd.providers.cozystack.scene import Scene

# Rules that need the cluster come last, so that a refused read loses none of the others.
_RULES = (
    values.known_release,
    values.keys,
    values.types,
    values.endpoint,
    names.listed_names,
    names.overrides,
    packages.known_to_a_source,
    gpu.hami,
    gpu.vgpu_manager,
    gpu.unreached_values,
    gpu.second_policy,
    packages.dependencies,
    cluster.delivery,
    cluster.second_writer,
    cluster.left_running,
    cluster.ouroboros,
    gpu.derived_policy,
    gpu.live_policy,
    gpu.node_labels,
    cluster.legacy_config_map,
)


def check(scene: Scene) -> Iterator[Finding]:
    if scene.platform and scene.refusals:
        yield from (scene.platform.finding(*refusal) for refusal in scene.refusals)
        return
    for rule in _RULES:
        yield from rule(scene)
