"""The DaemonSets that install a kernel driver: one for each group of nodes that needs its own."""

import re
from collections.abc import Callable, Sequence

from gitopsd.model.fleet import Node
from gitopsd.model.objects import SECRET
from gitopsd.model.record import Json
from gitopsd.providers.nvidia.daemonsets import components
from gitopsd.providers.nvidia.daemonsets.components import DRIVER, VGPU_MANAGER, Component
from gitopsd.providers.nvidia.daemonsets.daemonset import MOFED_SOURCES, Container, Operand
from gitopsd.providers.nvidia.daemonsets.images import set_driver_image
from gitopsd.providers.nvidia.daemonsets.shaping import add_driver_manager, begin, finish
from gitopsd.providers.nvidia.inheritance import as_policy
from gitopsd.providers.nvidia.releases import STARTUP_PROBE
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import UNKNOWN, Site, selector_of

_SIDECARS = (
    ("gds", components.GDS, "nv-fs-ctr-run-with-dtk"),
    ("gdrcopy", components.GDRCOPY, "gdrcopy-ctr-run-with-dtk"),
)
_STARTUP_CHECK = ["sh", "/usr/local/bin/startup-probe.sh"]
_GDS_NEEDS_OPEN_MODULES = (2, 17, 5)


def policy_drivers(component: Component, spec: Section, site: Site) -> list[Operand]:
    """`component` is the driver or the vGPU manager."""
    operands = []
    precompiled = component is DRIVER and _precompiled(spec)
    builds = _builds_with_toolkit(spec, site)
    for key, nodes in _grouped(site.nodes, _variant(precompiled, builds)).items():
        operand = Operand(component, spec, site, component.name, nodes)
        if precompiled:
            system = min(f"{node.os}{node.os_version}" or UNKNOWN for node in nodes)
            operand.name += f"-{_kernel_in_name(key)}-{system}"
            operand.app = component.name
        elif key:
            operand.name += f"-{key}"
        _shape(operand, key, precompiled)
        if component is DRIVER:
            _refuse_probes(operand)
        if component is DRIVER and not site.release.has_module_type:
            _require_open_modules(operand)
        operands.append(operand)
    return operands


def pool_drivers(pool: Json, nodes: Sequence[Node], policy: Section, site: Site) -> list[Operand]:
    own, name = Section.spec_of(pool), pool["metadata"]["name"]
    shared = {key: policy[key].value for key in ("hostPaths", "sandboxWorkloads")}
    spec = Section({**as_policy(own.mapping()), **shared})
    driver_type = own["driverType"].text("gpu")
    precompiled = _precompiled(spec)
    operands = []
    for tag, alike in _grouped(nodes, site.os_tag).items():
        variant = _variant(precompiled, _builds_with_toolkit(spec, site))
        for key, group in _grouped(alike, variant).items():
            app = _pool_app(f"nvidia-{driver_type}-driver-{tag}", name, key, site)
            operand = Operand(DRIVER, spec, site, app, group, pool=name)
            _shape(operand, key, precompiled)
            operand.pod["nodeSelector"] = selector_of(pool)
            _require_open_modules(operand)
            operands.append(operand)
    return operands


def module_type(driver: Operand) -> str:
    """`open`, `proprietary`, or `auto` where each node's installer decides."""
    if driver.site.release.has_module_type:
        return driver.section["kernelModuleType"].text("auto")
    return "open" if driver.section["useOpenKernelModules"].flag() else "proprietary"


def _precompiled(spec: Section) -> bool:
    return spec["driver"]["usePrecompiled"].flag()


def _builds_with_toolkit(spec: Section, site: Site) -> bool:
    wanted = spec["operator"]["use_ocp_driver_toolkit"].flag(True) and not _precompiled(spec)
    possible = site.openshift and site.toolkit_images and any(node.ostree for node in site.nodes)
    return wanted and bool(possible)


def _variant(precompiled: bool, builds: bool) -> Callable[[Node], str | None]:
    """What tells apart nodes that cannot share a DaemonSet. None: the node gets no driver."""
    if precompiled:
        return lambda node: node.kernel or UNKNOWN
    return lambda node: (node.ostree or None) if builds else ""


def _grouped(nodes: Sequence[Node], key: Callable[[Node], str | None]) -> dict[str, list[Node]]:
    groups: dict[str, list[Node]] = {}
    for node in nodes:
        if (name := key(node)) is not None:
            groups.setdefault(name, []).append(node)
    return dict(sorted(groups.items()))


def _kernel_in_name(kernel: str) -> str:
    return (
        re.sub(r"(x86_64|aarch64)(_64k)?", "", kernel).replace("_", ".").removesuffix(".").lower()
    )


def _pool_app(prefix: str, pool: str, variant: str, site: Site) -> str:
    """Ends in a hash of the NVIDIADriver's UID; until it has one, in its name."""
    uid = site.pool_uids.get(pool)
    if uid is None:
        return "-".join(filter(None, (prefix, pool, _kernel_in_name(variant))))
    fnv = 0x811C9DC5
    for byte in (f"{uid}-{variant}" if variant else uid).encode():
        fnv = (fnv ^ byte) * 0x01000193 % 2**32
    suffix = "".join("456789bcdf"[int(digit)] for digit in str(fnv))
    return f"{prefix[: 62 - len(suffix)]}-{suffix}"


def _shape(operand: Operand, variant: str, precompiled: bool) -> None:
    begin(operand)
    if operand.component is VGPU_MANAGER:
        _shape_vgpu_manager(operand)
    else:
        _shape_driver(operand, variant if precompiled else "")
    if variant and not precompiled:
        _add_builder(operand, variant)
    finish(operand)


def _shape_vgpu_manager(operand: Operand) -> None:
    section, main = operand.section, operand.main
    template = components.SANDBOX_DRIVER_MANAGER
    manager = add_driver_manager(operand, template, section["driverManager"])
    operand.set_env(manager, section["driverManager"])
    set_driver_image(operand, main, section, VGPU_MANAGER.image_variable)
    operand.add_pull_secrets(section)
    if operand.site.openshift:
        main.env["OPENSHIFT_VERSION"] = operand.site.openshift
    operand.set_env(main, section)
    operand.mount_config(section["kernelModuleConfig"]["name"], halts=True)


def _shape_driver(operand: Operand, kernel: str) -> None:
    driver, main = operand.section, operand.main
    rdma = {"GPU_DIRECT_RDMA_ENABLED": "true"} if driver["rdma"].enabled() else {}
    mofed = {"USE_HOST_MOFED": "true"} if rdma and driver["rdma"]["useHostMofed"].flag() else {}
    manager = add_driver_manager(operand, components.DRIVER_MANAGER, driver["manager"])
    manager.env.update(rdma | mofed)
    operand.set_env(manager, driver["manager"])

    set_driver_image(operand, main, driver, DRIVER.image_variable, kernel)
    operand.add_pull_secrets(driver)
    _set_startup_probe(main, driver["startupProbe"])
    if operand.site.release.has_module_type:
        main.env["KERNEL_MODULE_TYPE"] = module_type(operand)
    if module_type(operand) == "open":
        main.env["OPEN_KERNEL_MODULES_ENABLED"] = "true"
    for feature in ("gdrcopy", "gds"):
        if operand.spec[feature].enabled() and operand.site.release.driver_knows_features:
            main.env[f"{feature.upper()}_ENABLED"] = "true"
    main.env.update(rdma | mofed)
    operand.set_env(main, driver)
    _mount_configs(operand)
    if not kernel:
        _prepare_compiling(operand)
    if operand.pool:
        _keep_unused(operand, precompiled=bool(kernel))

    if rdma:
        peermem = _add_sidecar(operand, components.PEERMEM, driver)
        peermem.image, peermem.untagged_image = main.image, main.untagged_image
        peermem.env.update(mofed)
    for feature, template, _ in _SIDECARS:
        if operand.spec[feature].enabled():
            _add_feature(operand, feature, template, precompiled=bool(kernel))


def _set_startup_probe(main: Container, given: Section) -> None:
    usual = {"successThreshold": 1, **STARTUP_PROBE}
    timings = {name: given[name].number(0) or seconds for name, seconds in usual.items()}
    if timings != usual:
        main.more["startupProbe"] = {"exec": {"command": _STARTUP_CHECK}, **timings}


def _mount_configs(operand: Operand) -> None:
    driver = operand.section
    operand.mount_config(driver["virtualTopology"]["config"], "topology-config")
    operand.mount_config(driver["kernelModuleConfig"]["name"], halts=True)
    licensing = driver["licensingConfig"]
    files = ["gridd.conf", *["client_configuration_token.tok"] * licensing["nlsEnabled"].flag()]
    items = [{"key": name, "path": name} for name in files]
    if secret := operand.need(licensing["secretName"], SECRET):
        operand.volumes["licensing-config"] = {"secret": {"secretName": secret, "items": items}}
    elif config := operand.need(licensing["configMapName"]):
        operand.volumes["licensing-config"] = {"configMap": {"name": config, "items": items}}


def _prepare_compiling(operand: Operand) -> None:
    driver = operand.section
    operand.mount_config(driver["repoConfig"]["configMapName"], halts=True)
    operand.mount_config(driver["certConfig"]["name"], halts=True)
    _add_secret_env(operand)
    if operand.site.openshift:
        operand.main.env["OPENSHIFT_VERSION"] = operand.site.openshift


def _add_secret_env(operand: Operand) -> None:
    if secret := operand.need(operand.section["secretEnv"], SECRET, halts=True):
        operand.main.more["envFrom"] = [{"secretRef": {"name": secret}}]


def _keep_unused(operand: Operand, *, precompiled: bool) -> None:
    """Settings that a ClusterPolicy's driver drops as unused still restart a pool's."""
    driver = operand.section
    if driver["rdma"]["useHostMofed"].flag() and not driver["rdma"].enabled():
        operand.mount_host(MOFED_SOURCES, "/usr/src")
    if precompiled:
        _add_secret_env(operand)
        names = driver["repoConfig"]["configMapName"].text(), driver["certConfig"]["name"].text()
        if any(names) and operand.site.release.digests_pool_spec:
            operand.digested = repr(names)


def _add_sidecar(operand: Operand, template: components.Template, section: Section) -> Container:
    sidecar = operand.add(template)
    sidecar.set_pull_policy(section)
    if operand.site.release.sizes_sidecars:
        sidecar.set_resources(operand.spec["driver"])
    return sidecar


def _add_feature(
    operand: Operand, feature: str, template: components.Template, precompiled: bool
) -> None:
    section = operand.spec[feature]
    if precompiled:
        operand.fail(
            code="nvidia/precompiled-conflict",
            at=section["enabled"],
            problem="cannot be combined with a precompiled driver",
            hint=f"Switch off {feature} or usePrecompiled.",
        )
    sidecar = _add_sidecar(operand, template, section)
    set_driver_image(operand, sidecar, section, f"{feature.upper()}_IMAGE")
    operand.add_pull_secrets(section)
    operand.set_env(sidecar, section)


def _add_builder(operand: Operand, ostree: str) -> None:
    """OpenShift's Driver Toolkit compiles the driver in a sidecar."""
    main = operand.main
    builder = _add_sidecar(operand, components.DRIVER_BUILDER, Section(None))
    builder.env["RHCOS_VERSION"] = ostree
    main.args = ["nv-ctr-run-with-dtk"]
    for feature, template, argument in _SIDECARS:
        if operand.spec[feature].enabled():
            builder.env[f"{feature.upper()}_ENABLED"] = "true"
        for sidecar in operand.containers:
            if sidecar.template is template:
                sidecar.args = [argument]
    builder.image = operand.site.toolkit_images.get(ostree, "")
    if not builder.image:
        builder.image, builder.untagged_image = main.image, main.untagged_image
        main.env.update(RHCOS_IMAGE_MISSING="true", RHCOS_VERSION=ostree)
        builder.env["RHCOS_IMAGE_MISSING"] = "true"


def _require_open_modules(operand: Operand) -> None:
    gds = operand.spec["gds"]
    numbers = re.fullmatch(r"v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})", gds["version"].text())
    old = numbers and tuple(map(int, numbers.groups())) < _GDS_NEEDS_OPEN_MODULES
    if gds.enabled() and not old and module_type(operand) != "open":
        modern = operand.site.release.has_module_type
        setting = "kernelModuleType to open" if modern else "useOpenKernelModules to true"
        operand.fail(
            code="nvidia/gds-needs-open-modules",
            at=gds["enabled"],
            problem="needs the open kernel modules" + " in a driver pool" * bool(operand.pool),
            hint=f"Set the driver's {setting}.",
        )


def _refuse_probes(operand: Operand) -> None:
    for probe in ("livenessProbe", "readinessProbe"):
        if operand.section[probe].value is not None:
            operand.fail(
                code="nvidia/driver-probe",
                at=operand.section[probe],
                problem="makes the operator panic on every pass: it applies nothing, "
                "while its status still says ready",
                hint="Remove it. Only startupProbe works.",
            )
