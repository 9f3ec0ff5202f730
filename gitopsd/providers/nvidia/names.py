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
