"""Which drivers each generation of GPUs takes, and the systems that NVIDIA has images for."""

import re
from collections.abc import Mapping
from typing import NamedTuple

Version = tuple[int, ...]
FIRST_OPEN_BRANCH = 515
OPEN_BY_DEFAULT_FROM = 560
"""Before this branch, `auto` means the proprietary modules."""


class Generation(NamedTuple):
    name: str
    first: Version = ()
    last_branch: int | None = None
    modules: str = ""
    """`open` or `proprietary`, where it takes only one."""


_FAMILIES = {
    "kepler": Generation("Kepler", (), 470, "proprietary"),
    "maxwell": Generation("Maxwell", (), 580, "proprietary"),
    "pascal": Generation("Pascal", (), 580, "proprietary"),
    "volta": Generation("Volta", (), 580, "proprietary"),
    "turing": Generation("Turing", (410,)),
    "ampere": Generation("Ampere", (450,)),
    "ada-lovelace": Generation("Ada Lovelace", (520,)),
    "hopper": Generation("Hopper", (520,)),
    "blackwell": Generation("Blackwell", (570,), modules="open"),
}
_CAPABILITIES = {
    "3": "kepler",
    "5": "maxwell",
    "6": "pascal",
    "7.0": "volta",
    "7.2": "volta",
    "7.5": "turing",
    "8": "ampere",
    "8.9": "ada-lovelace",
    "9": "hopper",
    "10": "blackwell",
    "12": "blackwell",
}
_PRODUCTS = {
    "GH200": Generation("GH200", (520,), modules="open"),
    "B200": Generation("B200", (570, 133, 20), modules="open"),
}
"""Those that ask for more than their generation does."""

# The first and last branch of each tag, from the release jobs of NVIDIA/gpu-driver-container.
_SYSTEMS: Mapping[str, tuple[int, int | None]] = {
    r"ubuntu18\.04": (0, 525),
    r"ubuntu20\.04": (0, 580),
    r"ubuntu22\.04": (0, None),
    r"ubuntu24\.04": (535, None),
    r"ubuntu26\.04": (595, None),
    r"centos7": (0, 550),
    r"rhcos4\.\d+|rhel(8|9|10)(\.\d+)?|rocky(8|9|10)": (0, None),
}


def generation_of(labels: Mapping[str, str]) -> Generation | None:
    """None without the labels of feature discovery, which needs a working driver to set them."""
    for word in labels.get("nvidia.com/gpu.product", "").split("-"):
        if word in _PRODUCTS:
            return _PRODUCTS[word]
    # The capability comes first: older plugins call Ada `ampere`, and Blackwell `undefined`.
    major, minor = (labels.get(f"nvidia.com/gpu.compute.{part}", "") for part in ("major", "minor"))
    family = _CAPABILITIES.get(f"{major}.{minor}") or _CAPABILITIES.get(major)
    return _FAMILIES.get(family or labels.get("nvidia.com/gpu.family", "").lower())


def version_in(image: str) -> Version:
    """The driver version that an image's tag begins with. Empty for a digest or a free name."""
    tag = image.partition("@")[0].rpartition("/")[2].partition(":")[2]
    numbers = re.match(r"\d{3}(\.\d{1,9}){0,2}(?!\w)", tag)
    return tuple(map(int, numbers[0].split("."))) if numbers else ()


def is_published(system: str, version: Version) -> bool:
    """Whether NVIDIA builds that driver's branch for a system such as `ubuntu22.04`."""
    return any(
        not version or first <= version[0] <= (last or version[0])
        for pattern, (first, last) in _SYSTEMS.items()
        if re.fullmatch(pattern, system)
    )
