"""GpuSharing: a ResourceClaimTemplate for one shared GPU or MIG device."""

from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from gitopsd.model.desired import Desired, Expansion, Mount
from gitopsd.model.documents import Document
from gitopsd.model.objects import ADOPT_ANNOTATION, PRUNE_ANNOTATION
from gitopsd.model.paths import dig, merge_patch
from gitopsd.model.record import Strict
from gitopsd.model.validation import validate
from gitopsd.providers.dra.release import API_VERSION, DEVICES, DRIVER
from gitopsd.providers.dra.shapes import GPU_SHARING
from gitopsd.providers.kubernetes.manifests import normalize

_PASSED_ON = (ADOPT_ANNOTATION, PRUNE_ANNOTATION)
_PARAMETERS = ("spec", "spec", "devices", "config", 0, "opaque", "parameters")
_MOUNTS = (
    Mount((*_PARAMETERS, "sharing"), ("spec", "sharing")),
    Mount(("metadata", "name"), ("metadata", "name")),
    Mount(("metadata", "namespace"), ("metadata", "namespace")),
    *(Mount(path, path) for path in (("metadata", "annotations", key) for key in _PASSED_ON)),
)


class GpuSharingSpec(Strict):
    device: Literal["gpu", "mig"] = Field("gpu", description="A whole GPU, or a MIG slice.")
    # Judged after expansion, by the rules that hand-written claims get.
    sharing: Annotated[Any, WithJsonSchema(GPU_SHARING)] = None


def expand(definition: Document) -> Expansion:
    spec, findings = validate(GpuSharingSpec, definition)
    # The name and annotations end up on an object, so they are judged as a manifest's.
    header = Document({**definition.body, "spec": {}}, definition.origin)
    findings += normalize(header).findings
    if spec is None:
        return Expansion(findings=findings)
    device = DEVICES[spec.device]
    parameters = {"apiVersion": API_VERSION, "kind": device.config_kind, "sharing": spec.sharing}
    opaque = {"driver": DRIVER, "parameters": merge_patch({}, parameters)}
    devices = {
        "requests": [{"name": spec.device, "exactly": {"deviceClassName": device.device_class}}],
        "config": [{"requests": [spec.device], "opaque": opaque}],
    }
    annotations = {key: dig(definition.body, "metadata", "annotations", key) for key in _PASSED_ON}
    metadata = {
        "name": definition.id.name,
        "namespace": definition.id.namespace or "default",
        "annotations": merge_patch({}, annotations) or None,
    }
    body = {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaimTemplate",
        "metadata": merge_patch({}, metadata),
        "spec": {"spec": {"devices": devices}},
    }
    return Expansion([Desired(body, definition, _MOUNTS)], findings)
