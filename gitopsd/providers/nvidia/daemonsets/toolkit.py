"""The container toolkit's DaemonSet, which depends on the nodes' container runtime."""

import posixpath
from typing import NamedTuple

from gitopsd.providers.nvidia.daemonsets.daemonset import Operand
from gitopsd.providers.nvidia.daemonsets.shaping import cdi_enabled, nri_enabled, runtime_class
from gitopsd.providers.nvidia.releases import TOOLKIT_INSTALL_DIR


class _Runtime(NamedTuple):
    name: str
    config: str
    drop_in: str = ""
    socket: str = ""


OWN_CDI_PREFIX = "nvidia.cdi.k8s.io/"
_RUNTIMES = {
    "containerd": _Runtime(
        "containerd",
        "/etc/containerd/config.toml",
        "/etc/containerd/conf.d/99-nvidia.toml",
        "/run/containerd/containerd.sock",
    ),
    "cri-o": _Runtime("crio", "/etc/crio/config.toml", "/etc/crio/crio.conf.d/99-nvidia.conf"),
    "docker": _Runtime("docker", "/etc/docker/daemon.json", socket="/var/run/docker.sock"),
}


def shape_toolkit(operand: Operand) -> None:
    spec, env, runtime = operand.spec, operand.main.env, _RUNTIMES[operand.site.runtime]
    if not operand.site.release.writes_drop_ins:
        whole = runtime.drop_in if runtime.name == "crio" else runtime.config
        runtime = runtime._replace(config=whole, drop_in="")
    if not operand.site.release.prefers_cdi:
        _offer_cdi(operand)
    elif cdi_enabled(spec, operand.site):
        env.update(CDI_ENABLED="true", NVIDIA_RUNTIME_SET_AS_DEFAULT="false")
        env.update(NVIDIA_CONTAINER_RUNTIME_MODE="cdi", CRIO_CONFIG_MODE="config")
        if nri_enabled(spec):
            env["ENABLE_NRI_PLUGIN"] = "true"
    elif runtime.name == "crio":
        env["CRIO_CONFIG_MODE"] = "hook"
    env["ROOT"] = operand.section["installDir"].text(TOOLKIT_INSTALL_DIR)
    operand.mount_host("toolkit-install-dir", env["ROOT"])
    operand.set_env(operand.main, operand.section)
    env["RUNTIME"] = runtime.name
    if not nri_enabled(spec) or operand.site.release.nri_configures_runtime:
        _configure_runtime(operand, runtime)
    if nri_enabled(spec):
        socket = env.get("NRI_SOCKET") or "/var/run/nri/nri.sock"
        env["NRI_SOCKET"] = _mount(operand, "nri-socket", socket, "nri-sock-dir")


def _offer_cdi(operand: Operand) -> None:
    """CDI as a runtime class beside the usual one, and as the default only on request."""
    env = operand.main.env
    if cdi_enabled(operand.spec, operand.site):
        env["CDI_ENABLED"] = "true"
        env["NVIDIA_CONTAINER_RUNTIME_MODES_CDI_ANNOTATION_PREFIXES"] = OWN_CDI_PREFIX
        env["CRIO_CONFIG_MODE"] = "config"
        if operand.spec["cdi"]["default"].flag():
            env["NVIDIA_CONTAINER_RUNTIME_MODE"] = "cdi"


def _configure_runtime(operand: Operand, runtime: _Runtime) -> None:
    """A user's env gives paths on the host, which become mounts and paths in the container."""
    env, name, own = operand.main.env, runtime.name, runtime.name.upper()
    if name == "containerd":
        env["CONTAINERD_RUNTIME_CLASS"] = runtime_class(operand.spec)
    config = env.get(f"{own}_CONFIG") or env.get("RUNTIME_CONFIG") or runtime.config
    inside = _mount(operand, f"{name}-config", config, "config-dir")
    env["RUNTIME_CONFIG"] = env[f"{own}_CONFIG"] = inside
    if runtime.drop_in:
        drop_in = env.get("RUNTIME_DROP_IN_CONFIG") or runtime.drop_in
        inside = _mount(operand, f"{name}-drop-in-config", drop_in, "config-dir.d")
        env.update(RUNTIME_DROP_IN_CONFIG=inside, RUNTIME_DROP_IN_CONFIG_HOST_PATH=drop_in)
    if sources := env.get("RUNTIME_CONFIG_SOURCE"):
        env["RUNTIME_CONFIG_SOURCE"] = ",".join(map(_under_host, sources.split(",")))
    if runtime.socket:
        socket = env.get(f"{own}_SOCKET") or runtime.socket
        inside = _mount(operand, f"{name}-socket", socket, "sock-dir")
        env["RUNTIME_SOCKET"] = env[f"{own}_SOCKET"] = inside


def _mount(operand: Operand, volume: str, host_file: str, folder: str) -> str:
    operand.mount_host(volume, posixpath.dirname(host_file))
    return f"/runtime/{folder}/{posixpath.basename(host_file)}"


def _under_host(source: str) -> str:
    kind, equals, path = source.partition("=")
    return f"file={posixpath.normpath(f'/host/{path}')}" if kind == "file" and equals else source
