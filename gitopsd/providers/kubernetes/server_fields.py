"""Takes out of a manifest what the cluster, not its author, puts there."""

from collections.abc import Set
from typing import Any

from gitopsd.model.fields.paths import FieldPath, dig, with_value
from gitopsd.model.fields.patterns import EVERY, Pattern, matches
from gitopsd.model.objects import (
    NAMESPACE,
    SYNC_LABEL,
    SYNC_NAMESPACE_LABEL,
    TAINTS_ANNOTATION,
    Kind,
)
from gitopsd.model.record import Json

_SERVER_METADATA = frozenset(
    {"uid", "resourceVersion", "generation", "selfLink", "managedFields"}
    | {"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"}
)
_NEVER_WANTED = frozenset(
    {
        SYNC_LABEL,
        SYNC_NAMESPACE_LABEL,
        TAINTS_ANNOTATION,
        "kubectl.kubernetes.io/last-applied-configuration",
        "deployment.kubernetes.io/revision",
        "deprecated.daemonset.template.generation",
    }
)
# An author may mean the rest, so it goes only from a manifest that was read from a cluster.
_EXPORTED_METADATA = _SERVER_METADATA | {"finalizers", "ownerReferences", "generateName"}
_JOB_LABELS = frozenset(
    prefix + name
    for prefix in ("", "batch.kubernetes.io/")
    for name in ("controller-uid", "job-name")
)
_EXPORTED_MARKS = _NEVER_WANTED | {
    "kubernetes.io/metadata.name",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
    "meta.helm.sh/release-name",
    "meta.helm.sh/release-namespace",
    "argocd.argoproj.io/tracking-id",
    *(
        f"{tool}.toolkit.fluxcd.io/{key}"
        for tool in ("helm", "kustomize")
        for key in ("name", "namespace")
    ),
}
_CA_BUNDLES = (("webhooks", EVERY, "clientConfig", "caBundle"),)
_FILLED_LATER: dict[str, tuple[Pattern, ...]] = {
    "APIService": (("spec", "caBundle"),),
    "CustomResourceDefinition": (("spec", "conversion", "webhook", "clientConfig", "caBundle"),),
    "MutatingWebhookConfiguration": _CA_BUNDLES,
    "ValidatingWebhookConfiguration": _CA_BUNDLES,
    "PersistentVolumeClaim": (("spec", "volumeName"),),
    "Service": (("spec", "clusterIP"),),
}
_PLACEHOLDERS = ("", "Cg==")
"""The second is a line break in base64, which kubebuilder writes for a CA to come."""
_JOB = Kind("batch", "Job")
_SERVICE = Kind("", "Service")
_TEMPLATES: tuple[FieldPath, ...] = (
    ("spec", "template"),
    ("spec", "jobTemplate", "spec", "template"),
    ("spec", "jobTemplate"),
)


def without_server_fields(kind: Kind, body: Json) -> Json:
    """Also without empty values in metadata. Returns the body itself where it is clean."""
    given = body["metadata"]
    if given.get("uid") or given.get("resourceVersion"):
        body = _without_allocations(kind, body)
        metadata = _metadata(body["metadata"], _EXPORTED_METADATA, _EXPORTED_MARKS)
    else:
        metadata = _metadata(given, _SERVER_METADATA, _NEVER_WANTED)
    if metadata != given or "status" in body:
        body = {**_lacking(body, {"status"}), "metadata": metadata}
    if kind.group in ("apps", "batch"):
        for template in _TEMPLATES:
            body = _without_keys(body, (*template, "metadata"), {"creationTimestamp"})
    return body


def without_placeholders(kind: Kind, body: Json) -> Json:
    """Without the empty fields that a controller fills, and that would be fought over."""
    if kind.kind == "ClusterRole" and body.get("aggregationRule") and not body.get("rules", True):
        return _lacking(body, {"rules"})
    for pattern in _FILLED_LATER.get(kind.kind, ()):
        for path in matches(pattern, body):
            if dig(body, *path) in _PLACEHOLDERS:
                body = with_value(body, path, None)
    return body


def _metadata(given: Json, fields: Set[str], marks: Set[str]) -> Json:
    metadata = {}
    for key, value in given.items():
        if key in ("labels", "annotations") and isinstance(value, dict):
            value = {k: v for k, v in value.items() if v is not None and k not in marks} or None
        if value is not None and key not in fields and (key, value) != ("namespace", ""):
            metadata[key] = value
    return metadata


def _without_allocations(kind: Kind, body: Json) -> Json:
    """What the server chose for one object, and would refuse on another."""
    if kind == _SERVICE and dig(body, "spec", "clusterIP") != "None":
        return _without_keys(body, ("spec",), {"clusterIP", "clusterIPs"})
    if kind == NAMESPACE:
        return _without_keys(body, ("spec",), {"finalizers"})
    if kind == _JOB and not dig(body, "spec", "manualSelector"):
        body = _without_keys(body, ("spec",), {"selector"})
        body = _without_keys(body, ("spec", "template", "metadata", "labels"), _JOB_LABELS)
        return _without_keys(body, ("metadata", "labels"), _JOB_LABELS)
    return body


def _without_keys(body: Json, path: FieldPath, keys: Set[str]) -> Json:
    """A map that this empties goes too."""
    value: Any = dig(body, *path)
    if not isinstance(value, dict) or keys.isdisjoint(value):
        return body
    trimmed: Json = with_value(body, path, _lacking(value, keys) or None)
    return trimmed


def _lacking(value: Json, keys: Set[str]) -> Json:
    return {key: child for key, child in value.items() if key not in keys}
