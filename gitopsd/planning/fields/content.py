"""The part of a live object that Git can have a say in."""

from gitopsd.model.objects import digest
from gitopsd.model.record import Json

_SERVER_METADATA = frozenset(
    {"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink"}
)
# The first holds a Secret in plain text; the second moves in a DaemonSet's dry run.
_HIDDEN_ANNOTATIONS = frozenset(
    {"kubectl.kubernetes.io/last-applied-configuration", "deprecated.daemonset.template.generation"}
)


def content(body: Json) -> Json:
    metadata = {key: v for key, v in body["metadata"].items() if key not in _SERVER_METADATA}
    annotations = metadata.pop("annotations", None) or {}
    if shown := {key: v for key, v in annotations.items() if key not in _HIDDEN_ANNOTATIONS}:
        metadata["annotations"] = shown
    rest = {key: value for key, value in body.items() if key != "status"}
    return rest | {"metadata": metadata}


def live_digest(body: Json) -> str:
    return digest((body["metadata"].get("uid"), content(body)))
