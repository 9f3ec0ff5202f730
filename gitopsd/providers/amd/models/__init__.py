"""The schema of DeviceConfig."""

from gitopsd.model.objects import Kind
from gitopsd.providers.amd.models import common, exporter, spec
from gitopsd.providers.amd.models.spec import DeviceConfigSpec
from gitopsd.providers.amd.releases import RELEASES
from gitopsd.providers.kubernetes.custom import Patch, Resource, Schemas
from gitopsd.providers.kubernetes.models import MEANINGS

SCHEMAS = Schemas(
    resources=[
        Resource(
            Kind("amd.com", "DeviceConfig"),
            "v1alpha1",
            "deviceconfigs",
            DeviceConfigSpec,
            short_names=["gpue"],
        )
    ],
    releases=RELEASES,
    patches=[
        Patch("AmdGPU", ("config",), [DeviceConfigSpec]),
        Patch("AmdGPU", ("pools", 0, "config"), [DeviceConfigSpec]),
    ],
    meanings={
        **MEANINGS,
        common.IMAGE: "an image in lower case, such as docker.io/rocm/exporter:v1.3.0",
        common.DRIVER_IMAGE: "an image repository such as registry.example.com/amdgpu_kmod",
        common.ABSOLUTE_PATH: "an absolute path",
        exporter.INTERVAL: "a duration with one unit, such as 90s",
        exporter.LABEL_NAME: "the name of a Prometheus label",
        spec.TIMEOUT: "a duration in h, m and s, such as 1h30m",
        spec.LIFETIME: "a duration such as 24h or 1h30m",
    },
)
