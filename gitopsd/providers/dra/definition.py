"""GpuSharing: a ResourceClaimTemplate for one shared GPU or MIG device."""

from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from gitopsd.model.desired import Desired, Expansion, Mount
from gitopsd.model.documents import Document
from gitopsd.model.fields.paths import merge_patch
from gitopsd.model.record import Strict
from gitopsd.model.schema.validation import validate
from gitopsd.providers.dra.release import API_VERSION, DEVICES, DRIVER
from gitopsd.providers.dra.shapes import GPU_SHARING

_PARAMETERS = ("spec", "spec", "devices", "config", 0, "opaque", "parameters")
_MOUNTS = (
    Mount((*_PARAMETERS, "sharing"), ("spec", "sharing")),
    Mount(("metadata", "name"), ("metadata", "name")),
    Mount(("metadata", "namespace"), ("metadata", "namespace")),
)


class GpuSharingSpec(Strict):
    device: Literal["gpu", "mig"] = Field("gpu", description="A whole GPU, or a MIG slice.")
    # Judged after expansion, by the rules that hand-written claims get.
    sharing: Annotated[Any, WithJsonSchema(GPU_SHARING)] = None


def expand(definition: Document) -> Expansion:
    spec, findings = validate(GpuSharingSpec, definition)
    if spec is None:
        return Expansion(findings=findings)
    device = DEVICES[spec.device]
    parameters = {"apiVersion": API_VERSION, "kind": device.config_kind, "sharing": spec.sharing}
    opaque = {"driver": DRIVER, "parameters": merge_patch({}, parameters)}
    devices = {
        "requests": [{"name": spec.device, "exactly": {"deviceClassName": device.device_class}}],
        "config": [{"requests": [spec.device], "opaque": opaque}],
    }
    body = {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaimTemplate",
        "metadata": {"name": definition.id.name, "namespace": definition.id.namespace or "default"},
        "spec": {"spec": {"devices": devices}},
    }
    return Expansion([Desired(body, definition, _MOUNTS)], findings)
