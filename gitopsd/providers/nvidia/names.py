"""Kinds, labels and annotations that NVIDIA's operator defines."""

from gitopsd.model.objects import Kind

CLUSTER_POLICY = Kind("nvidia.com", "ClusterPolicy")
NVIDIA_DRIVER = Kind("nvidia.com", "NVIDIADriver")
DEFINITION = "NvidiaGPU"
DOMAIN = "nvidia.com"
OPERATOR = "gpu-operator"
"""The name of its Deployment."""
USUAL_NAMESPACE = "gpu-operator"

CHART_LABEL = "helm.sh/chart"
GPU_PRESENT = "nvidia.com/gpu.present"
WORKLOAD_LABEL = "nvidia.com/gpu.workload.config"
UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"
SKIP_UPGRADE = "nvidia.com/gpu-driver-upgrade.skip"
HASH_ANNOTATION = "nvidia.com/last-applied-hash"
MIG_CONFIG = "nvidia.com/mig.config"
PLUGIN_CONFIG = "nvidia.com/device-plugin.config"
DEPLOY = "nvidia.com/gpu.deploy."
"""Begins the node labels that switch one operand, or all `operands`, on or off."""

WHOLE_GPU = "nvidia.com/gpu"
MIG_PREFIX = "nvidia.com/mig-"


def is_container_gpu(resource: str) -> bool:
    """The operator's own rule. NVIDIA's network cards have other names in the same domain."""
    return resource.startswith((WHOLE_GPU, MIG_PREFIX))
