"""What a policy does to each DaemonSet that is not a driver. The order of steps is the
operator's, because it decides which env entry wins and where it stands."""

import posixpath
from collections.abc import Callable, Mapping

from gitopsd.providers.nvidia.daemonsets import components
from gitopsd.providers.nvidia.daemonsets.components import Component, config_manager
from gitopsd.providers.nvidia.daemonsets.daemonset import Operand
from gitopsd.providers.nvidia.daemonsets.images import resolve_image
from gitopsd.providers.nvidia.daemonsets.shaping import (
    add_driver_manager,
    begin,
    cdi_enabled,
    finish,
)
from gitopsd.providers.nvidia.daemonsets.toolkit import OWN_CDI_PREFIX, shape_toolkit
from gitopsd.providers.nvidia.releases import KUBELET_ROOT, TOOLKIT_INSTALL_DIR
from gitopsd.providers.nvidia.section import Section
from gitopsd.providers.nvidia.site import Site

DEFAULT_MIG_CONFIG = "default-mig-parted-config"
_MPS_ROOT = "/run/nvidia/mps"


def service(component: Component, spec: Section, site: Site) -> Operand:
    operand = Operand(component, spec, site, component.name)
    begin(operand)
    operand.main.image = resolve_image(operand, operand.section, component.image_variable)
    if not site.release.env_comes_last and component is not components.MPS:
        _own_env(operand)
    _SHAPES.get(component.name, _own_env)(operand)
    operand.add_pull_secrets(operand.section)
    finish(operand)
    return operand


def _own_env(operand: Operand) -> None:
    operand.set_env(operand.main, operand.section)


def _last_env(operand: Operand) -> None:
    """Older operators have set it already, and overwritten what they set themselves."""
    if operand.site.release.env_comes_last:
        _own_env(operand)


def _validator(operand: Operand) -> None:
    _own_env(operand)
    if not operand.spec["devicePlugin"].enabled(True):
        operand.init_containers.pop()
    validator = operand.section
    optional = {
        "VALIDATOR_IMAGE_PULL_SECRETS": ",".join(validator["imagePullSecrets"].texts()),
        "VALIDATOR_RUNTIME_CLASS": operand.pod.get("runtimeClassName"),
    }
    for container in operand.init_containers:
        subject = container.name.removesuffix("-validation")
        if subject not in ("cuda", "plugin"):
            continue
        container.env["VALIDATOR_IMAGE"] = container.image
        container.env["VALIDATOR_IMAGE_PULL_POLICY"] = validator["imagePullPolicy"].text()
        container.env.update({name: value for name, value in optional.items() if value})
        if subject == "plugin":
            container.env["MIG_STRATEGY"] = operand.spec["mig"]["strategy"].text()
        operand.set_env(container, validator[subject])


def _sandbox_validator(operand: Operand) -> None:
    _own_env(operand)
    workload = operand.spec["sandboxWorkloads"]["defaultWorkload"].text("container")
    subjects = ("vfioPCI", "vgpuManager", "vgpuDevices")
    for container, subject in zip(operand.init_containers[1:], subjects, strict=True):
        container.env["DEFAULT_GPU_WORKLOAD_CONFIG"] = workload
        operand.set_env(container, operand.section[subject])
    if not operand.spec["ccManager"].enabled():
        operand.init_containers.pop(0)


def _plugin(operand: Operand) -> None:
    spec, env, release = operand.spec, operand.main.env, operand.site.release
    if spec["gds"].enabled():
        env.update(GDS_ENABLED="true", MOFED_ENABLED="true")
    if spec["gdrcopy"].enabled() and release.plugin_knows_gdrcopy:
        env["GDRCOPY_ENABLED"] = "true"
    _add_plugin_config(operand, "nvidia-device-plugin")
    _set_mig_strategy(operand)
    if cdi_enabled(spec, operand.site):
        strategy = "cdi-annotations,cdi-cri" if release.prefers_cdi else "envvar,cdi-annotations"
        env.update(CDI_ENABLED="true", DEVICE_LIST_STRATEGY=strategy)
        env["CDI_ANNOTATION_PREFIX"] = "cdi.k8s.io/" if release.prefers_cdi else OWN_CDI_PREFIX
        _set_cdi_hook(operand)
    env["MPS_ROOT"] = _mount_mps_root(operand)
    _last_env(operand)


def _mps(operand: Operand) -> None:
    mounts = operand.add_init(components.MPS_MOUNTS, sized_by=operand.section)
    mounts.image, mounts.pull_policy = operand.main.image, operand.main.pull_policy
    _add_plugin_config(operand, "/usr/bin/mps-control-daemon")
    _set_mig_strategy(operand)
    _mount_mps_root(operand)


def _gfd(operand: Operand) -> None:
    if operand.site.openshift and operand.site.release.labels_without_api:
        operand.main.env["USE_NODE_FEATURE_API"] = "false"
    _own_env(operand)
    _add_plugin_config(operand, "gpu-feature-discovery")
    _set_mig_strategy(operand)


def _exporter(operand: Operand) -> None:
    section, env = operand.section, operand.main.env
    operand.annotations = {**section["annotations"].text_map(), **operand.annotations}
    operand.pod["hostPID"] = section["hostPID"].flag()
    if operand.spec["dcgm"].enabled(True):
        env["DCGM_REMOTE_HOSTENGINE_INFO"] = "nvidia-dcgm:5555"
    if section["hpcJobMapping"].enabled():
        folder = section["hpcJobMapping"]["directory"].text("/var/lib/dcgm-exporter/job-mapping")
        env["DCGM_HPC_JOB_MAPPING_DIR"] = folder
        operand.mount_host("hpc-job-mapping", folder)
    for switch, name in (("enablePodLabels", "LABELS"), ("enablePodUID", "UID")):
        if section[switch].flag():
            env[f"DCGM_EXPORTER_KUBERNETES_ENABLE_POD_{name}"] = "true"
    if patterns := section["podLabelAllowlistRegex"].texts():
        env["DCGM_EXPORTER_KUBERNETES_POD_LABEL_ALLOWLIST_REGEX"] = ",".join(patterns)
    if operand.mount_config(section["config"]["name"], "metrics-config"):
        env["DCGM_EXPORTER_COLLECTORS"] = "/etc/dcgm-exporter/dcgm-metrics.csv"
    kubelet = operand.spec["hostPaths"]["kubeletRootDir"].text(KUBELET_ROOT)
    if operand.site.release.mounts_kubelet_root:
        operand.mount_host("pod-gpu-resources", posixpath.normpath(f"{kubelet}/pod-resources"))
    _last_env(operand)


def _mig(operand: Operand) -> None:
    section, env = operand.section, operand.main.env
    layouts = section["config"]["name"]
    named = operand.mount_config(layouts, "mig-parted-config", default=DEFAULT_MIG_CONFIG)
    if named or not operand.site.release.generates_mig_config:
        env["CONFIG_FILE"] = "/mig-parted-config/config.yaml"
    else:
        env["DEFAULT_CONFIG_FILE"] = "/mig-parted-config/config-default.yaml"
    clients = section["gpuClientsConfig"]["name"]
    operand.mount_config(clients, "gpu-clients", default="default-gpu-clients")
    if cdi_enabled(operand.spec, operand.site):
        env["CDI_ENABLED"] = "true"
        _set_cdi_hook(operand)
    _last_env(operand)


def _vgpu_devices(operand: Operand) -> None:
    _own_env(operand)
    config = operand.section["config"]
    operand.mount_config(config["name"], "vgpu-config", default="default-vgpu-devices-config")
    operand.main.env["DEFAULT_VGPU_CONFIG"] = config["default"].text("default")


def _vfio(operand: Operand) -> None:
    section = operand.section["driverManager"]
    manager = add_driver_manager(operand, components.SANDBOX_DRIVER_MANAGER, section)
    operand.set_env(manager, section)
    _own_env(operand)


def _cc_manager(operand: Operand) -> None:
    if mode := operand.section["defaultMode"].text():
        operand.main.env["DEFAULT_CC_MODE"] = mode
    _last_env(operand)


def _add_plugin_config(operand: Operand, process: str) -> None:
    plugin = operand.spec["devicePlugin"]
    if not operand.mount_config(plugin["config"]["name"]):
        return
    operand.main.env["CONFIG_FILE"] = "/config/config.yaml"
    sidecar = operand.add(config_manager(process))
    sidecar.set_resources(operand.section)
    for container in (operand.add_init(config_manager(""), sized_by=operand.section), sidecar):
        container.image = resolve_image(operand, plugin, components.PLUGIN.image_variable)
        container.set_pull_policy(plugin)
        container.env["DEFAULT_CONFIG"] = plugin["config"]["default"].text()
        container.env["FALLBACK_STRATEGIES"] = "empty"


def _set_mig_strategy(operand: Operand) -> None:
    strategy = operand.spec["mig"]["strategy"].text()
    if strategy:
        operand.main.env["MIG_STRATEGY"] = strategy
    if strategy != "none":
        operand.main.env["NVIDIA_MIG_MONITOR_DEVICES"] = "all"


def _set_cdi_hook(operand: Operand) -> None:
    toolkit = operand.spec["toolkit"]
    if toolkit.enabled(True):
        hook = f"{toolkit['installDir'].text(TOOLKIT_INSTALL_DIR)}/toolkit/nvidia-cdi-hook"
        operand.main.env["NVIDIA_CDI_HOOK_PATH"] = posixpath.normpath(hook)


def _mount_mps_root(operand: Operand) -> str:
    root = operand.section["mps"]["root"].text(_MPS_ROOT)
    if root != _MPS_ROOT:
        operand.mount_host("mps-root", root)
    return root


_SHAPES: Mapping[str, Callable[[Operand], None]] = {
    components.TOOLKIT.name: shape_toolkit,
    components.VALIDATOR.name: _validator,
    components.PLUGIN.name: _plugin,
    components.MPS.name: _mps,
    components.EXPORTER.name: _exporter,
    components.GFD.name: _gfd,
    components.MIG.name: _mig,
    components.VGPU_DEVICES.name: _vgpu_devices,
    components.SANDBOX_VALIDATOR.name: _sandbox_validator,
    components.VFIO.name: _vfio,
    components.CC_MANAGER.name: _cc_manager,
}
