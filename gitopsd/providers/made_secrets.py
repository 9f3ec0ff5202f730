"""Secrets that are not in Git, but that an object in Git has a controller make."""

from gitopsd.model.desired import DesiredSet
from gitopsd.model.fields.paths import FieldPath, dig
from gitopsd.model.objects import SECRET, Kind, ObjectId

_MAKERS: dict[Kind, FieldPath] = {
    Kind("external-secrets.io", "ExternalSecret"): ("spec", "target", "name"),
    Kind("bitnami.com", "SealedSecret"): ("metadata", "name"),
    Kind("cert-manager.io", "Certificate"): ("spec", "secretName"),
}


def will_be_made(id: ObjectId, objects: DesiredSet) -> bool:
    """Refusing the commit would keep it from ever being made. An empty namespace means any."""
    return id.type == SECRET and any(
        id.namespace in ("", maker.id.namespace)
        and dig(maker.body, *path, default=maker.id.name) == id.name
        for kind, path in _MAKERS.items()
        for maker in objects.of_kind(kind)
    )
