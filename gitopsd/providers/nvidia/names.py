"""Kinds, labels and annotations that NVIDIA's operator defines."""

from collections.abc import Sequence

from gitopsd.model.objects import Kind

CLUSTER_POLICY = Kind("nvidia.com", "ClusterPolicy")
NVIDIA_DRIVER = Kind("nvidia.com", "NVIDIADriver")
DEFINITION = "NvidiaGPU"
DOMAIN = "nvidia.com"
USUAL_NAMESPACE = "gpu-operator"

GPU_PRESENT = "nvidia.com/gpu.present"
WORKLOAD_LABEL = "nvidia.com/gpu.workload.config"
UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"
SKIP_UPGRADE = "nvidia.com/gpu-driver-upgrade.skip"
HASH_ANNOTATION = "nvidia.com/last-applied-hash"


def listed(names: Sequence[str], limit: int = 8) -> str:
    """For a message about a fleet of any size."""
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
