"""The device plugin's configuration: time-slicing and MPS."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from gitopsd.providers.forecast.configs import parsed
from gitopsd.providers.nvidia.names import DOMAIN


class PluginConfig(NamedTuple):
    mig_strategy: str = ""
    """It counts only where the policy sets none."""
    replicas: tuple[tuple[str, int], ...] = ()
    renames: bool = False
    mps: bool = False
    one_only: bool = False
    """A container that asks for more than one replica is refused."""

    def shared(self, resources: Mapping[str, int]) -> dict[str, int]:
        replicas = dict(self.replicas)
        return {
            f"{name}.shared" if self.renames and name in replicas else name: count
            * replicas.get(name, 1)
            for name, count in resources.items()
        }


@lru_cache(maxsize=128)
def plugin_config(text: str) -> PluginConfig | str:
    """Or why the plugin refuses it. It ignores `rename` and `devices`, and so does this."""
    from gitopsd.providers.nvidia.offers.files import PluginFile

    file = parsed(PluginFile, text)
    if isinstance(file, str):
        return file
    strategy = (file.flags and file.flags.mig_strategy) or ""
    sharing = file.sharing and (file.sharing.mps or file.sharing.time_slicing)
    if not (file.sharing and sharing):
        return PluginConfig(strategy)
    mps, limited = file.sharing.mps is not None, sharing.fail_requests_greater_than_one
    replicas = tuple(
        (f"{DOMAIN}/{each.name.removeprefix(f'{DOMAIN}/')}", each.replicas)
        for each in sharing.resources
    )
    return PluginConfig(
        strategy, replicas, sharing.rename_by_default, mps, mps if limited is None else limited
    )
