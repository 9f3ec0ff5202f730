"""The config manager's file, and whether the profiles that nodes select are in it."""

from collections import defaultdict
from collections.abc import Iterator

from gitopsd.model.desired import Desired, DesiredSet
from gitopsd.model.findings import Finding
from gitopsd.providers.amd.config import DeviceConfig
from gitopsd.providers.amd.partitions import (
    FILE,
    PROFILE_LABEL,
    profile_name,
    profiles_id,
    profiles_of,
)
from gitopsd.providers.context import Context
from gitopsd.providers.forecast.configs import Absent, Configs
from gitopsd.providers.wording import listed


def check_profiles(
    desired: Desired, config: DeviceConfig, objects: DesiredSet, context: Context
) -> Iterator[Finding]:
    id = profiles_id(config)
    known = profiles_of(id, Configs.of(objects, context)) if id else Absent.UNSEEN
    if id is None or isinstance(known, Absent):
        return
    in_git = objects.get(id)
    place, path = (in_git, ("data", FILE)) if in_git else (desired, ("spec", "configManager"))
    if isinstance(known, str):
        message = f"the config manager refuses {FILE} of ConfigMap {id.name}: {known}"
        hint = "Write it as JSON, with the profiles under `gpu-config-profiles`."
        yield place.finding("amd/partition-profile", path, message, hint)
        return
    lacking: dict[str, list[str]] = defaultdict(list)
    for node in config.select(context.nodes):
        if (name := profile_name(config, node)) and name not in known:
            lacking[name].append(node.name)
    for name, nodes in sorted(lacking.items()):
        yield place.finding(
            "amd/partition-profile",
            path,
            f'the profile "{name}", which {listed(nodes)} selects with {PROFILE_LABEL}, '
            f"is not in ConfigMap {id.name}",
            f"Add it, or relabel the nodes. It has: {listed(sorted(known)) or 'none'}.",
        )
