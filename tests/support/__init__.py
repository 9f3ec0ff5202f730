"""Helpers for tests. They reach the cluster and Git by other means than the product does."""

from gitopsd.sandbox.fleet import gpu_node, gpu_pod, simulated_fleet
from gitopsd.sandbox.kube import KubeError
from tests.support.manifests import config_map, deployment, manifest, secret
from tests.support.waiting import eventually

__all__ = [
    "KubeError",
    "config_map",
    "deployment",
    "eventually",
    "gpu_node",
    "gpu_pod",
    "manifest",
    "secret",
    "simulated_fleet",
]
