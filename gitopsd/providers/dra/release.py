"""Facts of the NVIDIA DRA driver, as of v0.5."""

from typing import NamedTuple

DRIVER = "gpu.nvidia.com"
API_VERSION = "resource.nvidia.com/v1beta1"


class Device(NamedTuple):
    device_class: str
    config_kind: str


DEVICES = {
    "gpu": Device("gpu.nvidia.com", "GpuConfig"),
    "mig": Device("mig.nvidia.com", "MigDeviceConfig"),
}


class Strategy(NamedTuple):
    gate: str
    settings: str
    """The field of `sharing` that tunes it."""


STRATEGIES = {
    "TimeSlicing": Strategy("TimeSlicingSettings", "timeSlicingConfig"),
    "MPS": Strategy("MPSSupport", "mpsConfig"),
}
INTERVALS = ("Default", "Short", "Medium", "Long")
SMALLEST_MEMORY_LIMIT = 2**20

ALPHA_GATES = (
    "TimeSlicingSettings",
    "MPSSupport",
    "PassthroughSupport",
    "DynamicMIG",
    "NVMLDeviceHealthCheck",
    "DeviceMetadata",
    "FabricManagerPartitioning",
    "HostManagedIMEXDaemon",
    "DRAListTypeAttributes",
    "ConsumableShares",
)
"""Off by default."""
BETA_GATES = ("IMEXDaemonsWithDNSNames", "ComputeDomainCliques", "CrashOnNVLinkFabricErrors")
"""On by default."""
LOGGING_GATES = ("ContextualLogging", "LoggingAlphaOptions", "LoggingBetaOptions")

EXCLUSIVE_GATES = (
    ("DynamicMIG", "PassthroughSupport"),
    ("DynamicMIG", "NVMLDeviceHealthCheck"),
    ("DynamicMIG", "MPSSupport"),
    ("PassthroughSupport", "NVMLDeviceHealthCheck"),
)
GATE_NEEDS = {
    "ComputeDomainCliques": "IMEXDaemonsWithDNSNames",
    "DeviceMetadata": "PassthroughSupport",
}
