"""Whether a driver can run on its nodes: on their GPUs, and on their operating system."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gitopsd.model.desired import Desired
from gitopsd.model.fields.paths import format_path
from gitopsd.model.findings import Finding
from gitopsd.model.fleet import Node
from gitopsd.providers.nvidia import hardware
from gitopsd.providers.nvidia.changes.upgrades import driver_nodes, named
from gitopsd.providers.nvidia.checks.survey import finding
from gitopsd.providers.nvidia.daemonsets.components import DRIVER
from gitopsd.providers.nvidia.daemonsets.daemonset import Fault, Operand
from gitopsd.providers.nvidia.daemonsets.drivers import module_type
from gitopsd.providers.nvidia.daemonsets.prediction import Prediction
from gitopsd.providers.nvidia.hardware import Generation, Version
from gitopsd.providers.nvidia.names import NVIDIA_DRIVER
from gitopsd.providers.wording import listed

_NVIDIAS_IMAGE = "nvcr.io/nvidia/driver:"


def check_compatibility(resource: Desired, prediction: Prediction) -> Iterator[Finding]:
    """Of a ClusterPolicy's own driver, or of an NVIDIADriver."""
    pool = resource.id.name if resource.id.type == NVIDIA_DRIVER else ""
    for driver in prediction.of(pool):
        if driver.component is DRIVER and not driver.halts:
            nodes = named(driver_nodes(driver, prediction))
            version = hardware.version_in(driver.main.image)
            faults = (*_on_gpus(driver, version, nodes), *_on_systems(driver, version, nodes))
            yield from (finding(resource, fault) for fault in faults)


def _on_gpus(driver: Operand, version: Version, nodes: Sequence[Node]) -> Iterator[Fault]:
    groups: dict[Generation, list[str]] = defaultdict(list)
    for node in nodes:
        if generation := hardware.generation_of(node.labels):
            groups[generation].append(node.name)
    if version and version[0] < hardware.FIRST_OPEN_BRANCH and _modules(driver, version) == "open":
        problem = f"driver {_shown(version)} has no open kernel modules"
        yield _module_fault(driver, problem, "proprietary")
    for generation, names in groups.items():
        gpus = f"the {generation.name} GPUs of {listed(names)}"
        yield from _branch(driver, version, generation, gpus)
        yield from _module_type(driver, version, generation, gpus)


def _branch(driver: Operand, version: Version, gpu: Generation, gpus: str) -> Iterator[Fault]:
    # A precompiled driver names only its branch, and gets the newest of it.
    if version and version < gpu.first[: len(version)]:
        need = f"{_shown(gpu.first)} or later"
    elif version and gpu.last_branch and version[0] > gpu.last_branch:
        need = f"branch {gpu.last_branch} or earlier"
    else:
        return
    yield Fault(
        "nvidia/driver-branch",
        driver.section["version"].path,
        f"driver {_shown(version)} cannot run {gpus}, which need {need}",
        f"Choose {need}, or give those nodes a driver pool of their own.",
    )


def _module_type(driver: Operand, version: Version, gpu: Generation, gpus: str) -> Iterator[Fault]:
    given = _modules(driver, version)
    if gpu.modules and given in ("open", "proprietary") and given != gpu.modules:
        problem = f"the {given} kernel modules cannot run {gpus}, which need the {gpu.modules} ones"
        yield _module_fault(driver, problem, gpu.modules)
    elif gpu.modules == "proprietary" and (gds := driver.spec["gds"]).enabled():
        yield Fault(
            "nvidia/gds-needs-open-modules",
            gds["enabled"].path,
            f"{format_path(gds['enabled'].path)} needs the open kernel modules from GDS 2.17.5 on, "
            f"which cannot run {gpus}",
            "Give those nodes a driver pool without GDS.",
            certain=False,
        )


def _modules(driver: Operand, version: Version) -> str:
    given = module_type(driver)
    if driver.site.release.has_module_type:
        given = driver.main.env.get("KERNEL_MODULE_TYPE", given)
    is_old = bool(version) and version[0] < hardware.OPEN_BY_DEFAULT_FROM
    return "proprietary" if given == "auto" and is_old else given


def _module_fault(driver: Operand, problem: str, needed: str) -> Fault:
    field, value = "kernelModuleType", needed
    if not driver.site.release.has_module_type:
        field, value = "useOpenKernelModules", str(needed == "open").lower()
    hint = f"Set the driver's {field} to {value}, or give those nodes a driver pool of their own."
    return Fault("nvidia/kernel-modules", driver.section[field].path, problem, hint)


def _on_systems(driver: Operand, version: Version, nodes: Sequence[Node]) -> Iterator[Fault]:
    """Another repository may hold a build of the user's own."""
    if not driver.main.untagged_image.startswith(_NVIDIAS_IMAGE):
        return
    for system, alike in driver.site.nodes_by_tag(nodes).items():
        if not hardware.is_published(system, version):
            yield Fault(
                "nvidia/unpublished-image",
                driver.section["version"].path,
                f"NVIDIA is not known to publish {driver.main.untagged_image}-{system}, "
                f"which {listed([node.name for node in alike])} would pull",
                "Where the system brings its own driver, set driver.enabled to false. "
                "Otherwise build the image, and name it in driver.repository.",
                certain=False,
            )


def _shown(version: Version) -> str:
    """NVIDIA pads the last part: 580.82.07."""
    return ".".join(f"{part:02}" for part in version)
