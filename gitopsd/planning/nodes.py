"""A Node's taints are one list to the server, of which Git owns only the items that it names."""

from gitopsd.model.fields.paths import dig, with_value
from gitopsd.model.objects import TAINTS_ANNOTATION, annotations_of
from gitopsd.model.record import Json


def with_others_taints(manifest: Json, live: Json | None) -> Json:
    """An annotation remembers which are Git's, so that one that leaves Git leaves the Node."""
    given = dig(manifest, "spec", "taints", default=[])
    earlier = annotations_of(live).get(TAINTS_ANNOTATION) if live else None
    if not isinstance(given, list) or (not given and earlier is None):
        bare: Json = with_value(manifest, ("spec", "taints"), given or None)
        return bare
    ours = {_identity(taint): taint for taint in given}
    dropped = set((earlier or "").split(",")) - ours.keys()
    present = {_identity(taint): taint for taint in dig(live, "spec", "taints", default=())}
    taints = [taint for key, taint in (present | ours).items() if key not in dropped]
    marked = with_value(manifest, ("metadata", "annotations", TAINTS_ANNOTATION), ",".join(ours))
    merged: Json = with_value(marked, ("spec", "taints"), taints)
    return merged


def _identity(taint: Json) -> str:
    return f"{dig(taint, 'key')}:{dig(taint, 'effect')}"
