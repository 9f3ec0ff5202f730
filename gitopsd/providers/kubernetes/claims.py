"""PersistentVolumeClaims that are pending by design."""

from collections.abc import Iterable

from gitopsd.model.fields.paths import dig
from gitopsd.model.health import Health
from gitopsd.model.live import Query, Unreadable
from gitopsd.model.objects import Kind, ObjectId, annotations_of
from gitopsd.model.record import Json
from gitopsd.providers.context import Context

VOLUME_CLAIM = Kind("", "PersistentVolumeClaim")
_STORAGE_CLASS = Kind("storage.k8s.io", "StorageClass")
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_AWAITS_POD = Health.model_construct(state="healthy", message="it is bound once a pod uses it")


def awaiting_a_pod(ids: Iterable[ObjectId], context: Context) -> dict[ObjectId, Health]:
    """Of these objects, the claims whose class binds only for a first consumer, and has none."""
    claims = {id for id in ids if id.type == VOLUME_CLAIM}
    try:
        late = set(context.select(Query(_STORAGE_CLASS, _binding_late))) if claims else set()
        namespaces = {id.namespace for id in claims} if late else ()
        unused = [
            one for ns in namespaces for one in context.select(Query(VOLUME_CLAIM, _unused, ns))
        ]
    except Unreadable:
        return {}
    return {id: _AWAITS_POD for id, class_name in unused if id in claims and class_name in late}


def _binding_late(body: Json) -> str | None:
    late = body.get("volumeBindingMode") == "WaitForFirstConsumer"
    return body["metadata"]["name"] if late else None


def _unused(body: Json) -> tuple[ObjectId, str] | None:
    """A claim for which the scheduler has picked a node, or which names a volume, should bind."""
    pending = dig(body, "status", "phase", default="Pending") == "Pending"
    taken = _SELECTED_NODE in annotations_of(body) or dig(body, "spec", "volumeName")
    if not pending or taken or dig(body, "metadata", "deletionTimestamp"):
        return None
    return ObjectId.of(body), dig(body, "spec", "storageClassName", default="")
