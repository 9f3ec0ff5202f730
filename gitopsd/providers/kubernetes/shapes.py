"""Partial schemas of built-in kinds: the places where people forget the quotes.

The API server answers those mistakes with HTTP 500, and without the text as typed.
"""

from gitopsd.model.objects import CONFIG_MAP, DAEMON_SET, DEPLOYMENT, POD, SECRET, Kind
from gitopsd.model.openapi import FREE_FORM
from gitopsd.model.record import Json

_ANY: Json = {FREE_FORM: True}
_TEXT: Json = {"type": "string"}
_BOOLEAN: Json = {"type": "boolean"}


def _some(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, FREE_FORM: True}


def _only(**fields: Json) -> Json:
    return {"type": "object", "properties": fields}


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}


def _map(value: Json) -> Json:
    return {"type": "object", "additionalProperties": value}


_TEXTS = _map(_TEXT)
_BYTES = _map({"type": "string", "format": "byte"})
_ENVELOPE = dict.fromkeys(("apiVersion", "kind", "metadata"), _ANY)
_CONTAINERS = _list(
    _some(
        name=_TEXT,
        image=_TEXT,
        command=_list(_TEXT),
        args=_list(_TEXT),
        env=_list(_some(name=_TEXT, value=_TEXT)),
    )
)
_POD_SPEC = _some(
    containers=_CONTAINERS,
    initContainers=_CONTAINERS,
    nodeSelector=_TEXTS,
    tolerations=_list(_some(value=_TEXT)),
)
_MARKS = _some(labels=_TEXTS, annotations=_TEXTS)
_TEMPLATE = _some(metadata=_MARKS, spec=_POD_SPEC)
_WORKLOAD = _some(spec=_some(selector=_some(matchLabels=_TEXTS), template=_TEMPLATE))

METADATA = _only(
    name=_TEXT,
    generateName=_TEXT,
    namespace=_TEXT,
    labels=_TEXTS,
    annotations=_TEXTS,
    finalizers=_list(_TEXT),
    ownerReferences=_list(_some()),
)

SHAPES: dict[Kind, Json] = {
    CONFIG_MAP: _only(**_ENVELOPE, data=_TEXTS, binaryData=_BYTES, immutable=_BOOLEAN),
    SECRET: _only(**_ENVELOPE, type=_TEXT, data=_BYTES, stringData=_TEXTS, immutable=_BOOLEAN),
    POD: _some(spec=_POD_SPEC),
    Kind("", "Service"): _some(spec=_some(selector=_TEXTS)),
    Kind("", "PodTemplate"): _some(template=_TEMPLATE),
    Kind("", "ReplicationController"): _some(spec=_some(selector=_TEXTS, template=_TEMPLATE)),
    DEPLOYMENT: _WORKLOAD,
    DAEMON_SET: _WORKLOAD,
    Kind("apps", "ReplicaSet"): _WORKLOAD,
    Kind("apps", "StatefulSet"): _WORKLOAD,
    Kind("batch", "Job"): _WORKLOAD,
    Kind("batch", "CronJob"): _some(spec=_some(jobTemplate=_WORKLOAD)),
    Kind("storage.k8s.io", "StorageClass"): _some(parameters=_TEXTS),
}
