"""The operator's releases, and the defaults that all of them share."""

from gitopsd.providers.nvidia.releases.history import RELEASES
from gitopsd.providers.nvidia.releases.release import Release
from gitopsd.providers.versions import is_exact

__all__ = ["RELEASES", "Release"]

NEWEST = RELEASES.newest

TOLERATIONS = [{"effect": "NoSchedule", "key": "nvidia.com/gpu", "operator": "Exists"}]
PRIORITY_CLASS = "system-node-critical"
STARTUP_PROBE = {
    "failureThreshold": 120,
    "initialDelaySeconds": 60,
    "periodSeconds": 10,
    "timeoutSeconds": 60,
}
DRIVER_INSTALL_DIR = "/run/nvidia/driver"
TOOLKIT_INSTALL_DIR = "/usr/local/nvidia"
KUBELET_ROOT = "/var/lib/kubelet"

find_release = RELEASES.find


def spelled(version: str) -> str:
    """With the `v` that the chart writes and OLM leaves out."""
    return f"v{version.removeprefix('v')}" if is_exact(version) else version
