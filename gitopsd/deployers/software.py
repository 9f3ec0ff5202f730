"""Which charts, images and texts have to do with the software that runs GPUs."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from gitopsd.model.fields.paths import scalars_of

_WORDS = """gpu-operator gpu_operator gpuoperator nvidia.com/v1 amd.com/v1 mellanox.com/v1 nvdp
    device-plugin device_plugin dra-driver network-operator feature-discovery nfd.k8s-sigs.io
    nfd.openshift.io kernel-module-management kmm.sigs nvidia-driver nvidia-container nvidia-open
    kmod-nvidia nvidia-vgpu amdgpu amd-gpu mig-parted mig-manager nvidia_driver_version
    nvidia.com/mig.config nvidia.com/gpu.deploy nvidia.com/gpu.workload project-hami""".split()  # noqa: SIM905
_NAMING_KEYS = frozenset({"chart", "chartName", "image", "repository", "path"})


class KnownChart(NamedTuple):
    role: Literal["operator", "companion"]
    """A companion sits beside an operator or in its place. Its changes are not assessed."""
    title: str
    definition: str = ""
    """For an operator: the kind of definition that its provider expands."""


_NVIDIA = KnownChart("operator", "NVIDIA's GPU operator", "NvidiaGPU")
_AMD = KnownChart("operator", "AMD's GPU operator", "AmdGPU")
_BY_NAME = {
    r"gpu-operator-charts|(amd|rocm)-gpu-operator(-charts?)?": _AMD,
    r"(nvidia-)?gpu-operator": _NVIDIA,
}
_COMPANIONS = {
    r".*(nvidia|gpu|amd|k8s|rdma|sriov).*device-plugin.*|nvdp|amd-gpu|hami.*": "a device plugin",
    r".*dra-driver.*": "a DRA driver",
    r"((nvidia|amd|sriov)-)?network-operator(-charts?)?": "a network operator",
    r"(gpu|node)-feature-discovery.*|nfd(-operator)?": "the source of the nodes' GPU labels",
    r"kmm|kernel-module-management.*": "the loader of kernel modules",
    r".*dcgm.*|(amd-)?device-metrics-exporter.*": "a GPU exporter",
    r".*gpu-operator.*|.*(nvidia|amdgpu|gpu)-(driver|installer).*|.*container-toolkit.*"
    r"|.*mig-(manager|parted).*|nvidia-vgpu.*": "GPU software",
}


@lru_cache(maxsize=4096)
def identify(chart: str, repository: str = "") -> KnownChart | None:
    """None for a chart that has nothing to do with GPUs. Mirrors keep a name, but not a host."""
    reference = re.sub(r"(@sha256)?:[^/]*$", "", chart.strip().lower().rstrip("/"))
    folder, _, name = reference[-300:].rpartition("/")
    for pattern, known in _BY_NAME.items():
        if re.fullmatch(pattern, name):
            from_amd = re.search(r"\b(rocm|amd)\b", f"{repository.lower()}/{folder}")
            return _AMD if from_amd and name == "gpu-operator" else known
    titles = (title for pattern, title in _COMPANIONS.items() if re.fullmatch(pattern, name))
    return next((KnownChart("companion", title) for title in titles), None)


def mentions(text: str) -> bool:
    """A quick test that errs towards yes, for what cannot be read as an object."""
    lowered = text.lower()
    return any(word in lowered for word in _WORDS)


def within(values: Any) -> Iterator[Any]:
    """The parts of another chart's values that install GPU software, as an umbrella's do."""
    for key, part in values.items() if isinstance(values, dict) else ():
        if identify(key):
            yield part
        elif isinstance(part, list):
            yield from filter(_names_software, part)
        elif _is_collection(part):
            yield from within(part)
        elif _names_software({key: part}):
            yield part


def _is_collection(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else ()
    return len(items) > 2 and all(isinstance(item, dict) for item in items)


def _names_software(value: Any) -> bool:
    return any(
        (path and path[-1] in _NAMING_KEYS and identify(str(scalar)))
        or any(isinstance(step, str) and "gpu-operator" in step for step in path[:-1])
        for path, scalar in scalars_of(value)
    )
