"""MIG layouts: how a node's GPUs are partitioned."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from gitopsd.model.fleet import Node
from gitopsd.providers.forecast.configs import parsed
from gitopsd.providers.nvidia.names import MIG_PREFIX, WHOLE_GPU

FILE = "config.yaml"
BUILT_IN = "default-mig-parted-config"
DISABLED = "all-disabled"
ANY_PROFILE = "*"


class Group(NamedTuple):
    """GPUs that are partitioned alike."""

    profiles: tuple[tuple[str, int], ...] | None
    """With a count, which is 0 where the hardware decides. None: MIG is off."""
    devices: tuple[int, ...] = ()
    """Empty for all."""
    models: tuple[str, ...] = ()
    """The PCI IDs that it applies to; empty for any."""


Layout = tuple[Group, ...]
WHOLE: Layout = (Group(None),)
SOME_PROFILE: Layout = (Group((("<profile>", 0),)),)
"""Stands in for a layout of which only the name is known."""


def built_in(name: str) -> Layout | None:
    """Without a file of one's own, the manager names its layouts after their profile."""
    fixed = {DISABLED: WHOLE, "all-enabled": (Group(()),), "all-balanced": _all(ANY_PROFILE)}
    profile = re.fullmatch(r"all-(\d+g\.\d+gb[-.\w]*)", name)
    return _all(profile[1]) if profile else fixed.get(name)


def _all(*profiles: str) -> Layout:
    return (Group(tuple((profile, 0) for profile in sorted(profiles))),)


@lru_cache(maxsize=16)
def layouts_in(text: str) -> Mapping[str, Layout] | str:
    """By name, or what is wrong with the file."""
    from gitopsd.providers.nvidia.offers.files import MigFile, MigGroup

    def group(given: MigGroup) -> Group:
        counts = (given.mig_devices or {}).items()
        profiles = tuple(sorted((name.replace("+", "."), n) for name, n in counts if n))
        models = (
            [given.device_filter] if isinstance(given.device_filter, str) else given.device_filter
        )
        devices = () if given.devices == "all" else tuple(sorted(given.devices))
        return Group(profiles if given.mig_enabled else None, devices, tuple(sorted(models)))

    file = parsed(MigFile, text)
    if isinstance(file, str):
        return file
    return {str(name): tuple(map(group, groups)) for name, groups in file.mig_configs.items()}


def observed(node: Node) -> Layout:
    """What a node's resources and labels show, where no layout is known to be applied."""
    offered = [name.removesuffix(".shared") for name, count in node.devices.items() if count]
    profiles = [name.removeprefix(MIG_PREFIX) for name in offered if name.startswith(MIG_PREFIX)]
    if profiles:
        return (*_all(*profiles), *(WHOLE if WHOLE_GPU in offered else ()))
    single = re.search(r"-MIG-(\d+g\.\d+gb[.\w]*)", node.labels.get("nvidia.com/gpu.product", ""))
    return _all(single[1]) if single else WHOLE


def is_whole(layout: Layout) -> bool:
    return all(group.profiles is None for group in layout)


def alike(one: Layout, other: Layout) -> bool:
    if set(one) == set(other) or (is_whole(one) and is_whole(other)):
        return True
    # A built-in layout fills each GPU, which a file that names the same profile is taken to do.
    uncounted = [
        tuple(
            group._replace(
                profiles=group.profiles and tuple((name, 0) for name, _ in group.profiles)
            )
            for group in layout
        )
        for layout in (one, other)
    ]
    return uncounted[0] == other or uncounted[1] == one


def resources(layout: Layout, strategy: str) -> dict[str, int]:
    """What the plugin offers of it and pods can use, for each GPU.

    Under `none` a GPU in MIG mode is still listed, but CUDA finds no device in it.
    """
    offered: dict[str, int] = {}
    # A node does not show its PCI ID, so the groups of each model are one possibility.
    for models in {group.models for group in layout}:
        groups = [group for group in layout if group.models == models]
        if strategy == "single" and not _uniform(groups):
            continue
        for group in groups:
            if group.profiles is None:
                offered[WHOLE_GPU] = 1
            elif strategy != "none":
                for name, count in group.profiles:
                    offered[WHOLE_GPU if strategy == "single" else MIG_PREFIX + name] = count
    return offered


def _uniform(groups: list[Group]) -> bool:
    kinds = {None if g.profiles is None else tuple(name for name, _ in g.profiles) for g in groups}
    only = next(iter(kinds))
    return len(kinds) == 1 and (only is None or (len(only) == 1 and only != (ANY_PROFILE,)))
