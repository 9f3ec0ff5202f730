"""What pods need, and what Kubernetes deletes by itself along with a workload."""

from collections.abc import Iterator
from typing import Any

from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.objects import CONFIG_MAP, SECRET, Kind, ObjectId
from gitopsd.model.record import Json

SERVICE_ACCOUNT = Kind("", "ServiceAccount")
NEEDED_BY_PODS = (CONFIG_MAP, SECRET, SERVICE_ACCOUNT)

_STATEFUL_SET = Kind("apps", "StatefulSet")
_REFERENCES = {
    "configMap": CONFIG_MAP,
    "configMapRef": CONFIG_MAP,
    "configMapKeyRef": CONFIG_MAP,
    "secret": SECRET,
    "secretRef": SECRET,
    "secretKeyRef": SECRET,
    "nodePublishSecretRef": SECRET,
    "imagePullSecrets": SECRET,
}
_TIME_TO_LIVE: tuple[FieldPath, ...] = (
    ("spec", "ttlSecondsAfterFinished"),  # Job, JobSet, RayJob and Volcano
    ("spec", "runPolicy", "ttlSecondsAfterFinished"),  # Kubeflow
    ("spec", "ttlStrategy"),  # Argo Workflows
)


def needed_by(pod_spec: Json) -> Iterator[tuple[Kind, str]]:
    """The objects of its namespace without which such a pod cannot start."""
    if (account := pod_spec.get("serviceAccountName", "default")) != "default":
        yield SERVICE_ACCOUNT, account
    yield from _references("", pod_spec)


def _references(key: str, value: Any) -> Iterator[tuple[Kind, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _references(key, item)
    elif isinstance(value, dict) and key not in _REFERENCES:
        for inner, child in value.items():
            yield from _references(inner, child)
    elif isinstance(value, dict) and not value.get("optional"):
        yield _REFERENCES[key], value.get("secretName") or value.get("name", "")


def deletes_claims(before: Json, after: Json | None) -> bool:
    """Whether a StatefulSet takes volume claims with it as it shrinks, or goes (no `after`)."""
    if ObjectId.of(before).type != _STATEFUL_SET or not dig(before, "spec", "volumeClaimTemplates"):
        return False
    policy = dig(after or before, "spec", "persistentVolumeClaimRetentionPolicy")
    if after is None:
        return bool(dig(policy, "whenDeleted") == "Delete")
    old, new = (dig(body, "spec", "replicas") for body in (before, after))
    shrinks = isinstance(old, int) and isinstance(new, int) and new < old
    return shrinks and dig(policy, "whenScaled") == "Delete"


def deletes_itself(body: Json) -> bool:
    """Whether it is removed some time after it has run. Made again, it would run again."""
    return any(dig(body, *path) is not None for path in _TIME_TO_LIVE)
