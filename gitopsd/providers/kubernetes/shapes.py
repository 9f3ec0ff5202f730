"""Partial schemas of built-in kinds: the places where people forget the quotes.

The API server answers those mistakes with HTTP 500, and without the text as typed.
"""

from gitopsd.model.objects import CONFIG_MAP, DAEMON_SET, DEPLOYMENT, POD, SECRET, Kind
from gitopsd.model.record import Json
from gitopsd.model.schema.openapi import FREE_FORM

_ANY: Json = {FREE_FORM: True}
TEXT: Json = {"type": "string"}
BOOLEAN: Json = {"type": "boolean"}


def some(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, FREE_FORM: True}


def _only(**fields: Json) -> Json:
    return {"type": "object", "properties": fields}


def list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


def map_of(value: Json) -> Json:
    return {"type": "object", "additionalProperties": value}


_TEXTS = map_of(TEXT)
_BYTES = map_of({"type": "string", "format": "byte"})
_ENVELOPE = dict.fromkeys(("apiVersion", "kind", "metadata"), _ANY)
_CONTAINERS = list_of(
    some(
        name=TEXT,
        image=TEXT,
        command=list_of(TEXT),
        args=list_of(TEXT),
        env=list_of(some(name=TEXT, value=TEXT)),
    )
)
_POD_SPEC = some(
    containers=_CONTAINERS,
    initContainers=_CONTAINERS,
    nodeSelector=_TEXTS,
    tolerations=list_of(some(value=TEXT)),
)
_MARKS = some(labels=_TEXTS, annotations=_TEXTS)
_TEMPLATE = some(metadata=_MARKS, spec=_POD_SPEC)
_WORKLOAD = some(spec=some(selector=some(matchLabels=_TEXTS), template=_TEMPLATE))

METADATA = _only(
    name=TEXT,
    generateName=TEXT,
    namespace=TEXT,
    labels=_TEXTS,
    annotations=_TEXTS,
    finalizers=list_of(TEXT),
    ownerReferences=list_of(some()),
)

SHAPES: dict[Kind, Json] = {
    CONFIG_MAP: _only(**_ENVELOPE, data=_TEXTS, binaryData=_BYTES, immutable=BOOLEAN),
    SECRET: _only(**_ENVELOPE, type=TEXT, data=_BYTES, stringData=_TEXTS, immutable=BOOLEAN),
    POD: some(spec=_POD_SPEC),
    Kind("", "Service"): some(spec=some(selector=_TEXTS)),
    Kind("", "PodTemplate"): some(template=_TEMPLATE),
    Kind("", "ReplicationController"): some(spec=some(selector=_TEXTS, template=_TEMPLATE)),
    DEPLOYMENT: _WORKLOAD,
    DAEMON_SET: _WORKLOAD,
    Kind("apps", "ReplicaSet"): _WORKLOAD,
    Kind("apps", "StatefulSet"): _WORKLOAD,
    Kind("batch", "Job"): _WORKLOAD,
    Kind("batch", "CronJob"): some(spec=some(jobTemplate=_WORKLOAD)),
    Kind("storage.k8s.io", "StorageClass"): some(parameters=_TEXTS),
}
